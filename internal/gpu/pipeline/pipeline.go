// Package pipeline rewrites tile IR into the dialect of package async, so that loads run ahead of the work that needs them
// and dots run beside other work. Package schedule has said where; each pass here only carries that out. [Prefetch] turns
//
//	for k { a = load(k); acc = dot(a, b, acc) }
//
// into
//
//	copy load(0) to slot 0
//	for k { wait for slot k%2; copy load(k+1) to the other slot; acc = dot(read slot k%2, b, acc) }
//
// The result verifies, prints and parses, and means what the kernel meant.
package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/ir"
)

var i32 = ir.Scalar(ir.I32)

// ring is a planned ring that has been allocated.
type ring struct {
	*schedule.Ring
	value *ir.Value
}

func allocate(b *ir.Builder, r *schedule.Ring) ring {
	multicast := slices.ContainsFunc(r.Tiles, func(t schedule.RingTile) bool { return t.Multicast })
	return ring{r, async.Op{Code: async.RingAlloc, TMA: r.TMA, Multicast: multicast, Slots: r.Slots, Bytes: r.SlotBytes}.Value(b, i32)}
}

func (r ring) free(b *ir.Builder) { async.Op{Code: async.RingFree}.Do(b, r.value) }

// copy starts to copy x to one of the tiles of a slot.
func (r ring) copy(b *ir.Builder, slot *ir.Value, tile int, x *ir.Value) {
	t := r.Tiles[tile]
	async.Op{Code: async.RingCopy, Offset: t.Offset, Axis: t.Axis, Multicast: t.Multicast}.Do(b, r.value, slot, x)
}

func (r ring) read(b *ir.Builder, slot *ir.Value, tile int) *ir.Value {
	t := r.Tiles[tile]
	return async.Op{Code: async.RingRead, Offset: t.Offset, Axis: t.Axis}.Value(b, t.Type, r.value, slot)
}

// next returns the slot after one, and whether that is the first again.
func (r ring) next(b *ir.Builder, slot *ir.Value) (next, wrapped *ir.Value) {
	wrapped = b.Cmp(ir.Eq, slot, b.Int(i32, int64(r.Slots-1)))
	return b.Select(wrapped, b.Int(i32, 0), b.Arith(ir.OpAdd, slot, b.Int(i32, 1))), wrapped
}

// filledBytes returns how many bytes arrive in a slot, which has gaps between its tiles.
func (r ring) filledBytes() (bytes int) {
	for _, t := range r.Tiles {
		size := layout.ElementBytes(t.Type)
		bytes += size * ir.ShapeOf(layout.Filled(t.Type.Shape.Dims(), t.Axis, size, t.Multicast)...).Size()
	}
	return bytes
}

// runs returns whether a counted loop has any iterations.
func runs(b *ir.Builder, loop *ir.Op) *ir.Value {
	return b.Arith(ir.OpAnd, b.Cmp(ir.Lt, loop.From(), loop.To()), b.Cmp(ir.Gt, loop.Step(), b.Int(loop.Step().Type, 0)))
}

// goesOn returns whether a loop has another iteration after the one with counter i. It cannot overflow, as i + step might.
func goesOn(b *ir.Builder, loop *ir.Op, i *ir.Value) *ir.Value {
	return b.Cmp(ir.UGt, b.Arith(ir.OpSub, loop.To(), i), loop.Step())
}
