package plan

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/ir"
)

// Rows says how a step that goes along several rows of a tile at once gets their addresses. Such a group is a strip.
type Rows struct {
	Value  *ir.Value
	Source RowSource
	Axis   int     // the squeezed axis along which the rows of a strip follow each other
	Kind   ir.Kind // in memory
	Loop   RowLoop // that computes a row

	Strip Span // for the rows that are computed; it is small enough to stay in the L1 cache
	Pitch int  // the bytes from one of those to the next
	Table Span // for the address of each row of a strip
}

// RowSource says where the rows of a strip are.
type RowSource uint8

// The sources of rows.
const (
	Stored   RowSource = iota // in the value's buffer
	Computed                  // in the strip
	Loaded                    // where they lie, if the load is contiguous and its mask leaves a row whole; else in the strip
)

func (s RowSource) String() string { return [...]string{"stored", "computed", "loaded"}[s] }

// rowsFor returns the rows of the first argument of a transposition, a pack or a microkernel.
func rowsFor(p *Plan, op *ir.Op, scratch *arena) *Rows {
	v, lanes := withoutReshapes(p, op.Args[0]), p.ISA.Lanes
	r := &Rows{Value: v, Kind: StoredAs(v.Type.Elem), Loop: rowLoopOf(p, v)}
	count := lanes
	switch attr := op.Attr.(type) {
	case matmul.Microkernel:
		r.Axis, count = attr.RowAxis(), attr.Block.Rows
	case matmul.Pack:
		r.Axis = attr.RowAxis()
		if !attr.Transposed {
			count = attr.Instruction.Group()
		}
	default:
		r.Axis = p.Facts.Map(op.Result()).Follow(affine.AlongRows(op.Result())).Axis
	}
	r.Table = scratch.take(8 * count)
	if !p.isInline(v) {
		return r
	}
	r.Source = Computed
	if v.Is(ir.OpLoad) {
		r.Source = Loaded
	}
	// An odd number of cache lines, so that the rows fall in different sets of the cache.
	r.Pitch = RoundUp(RoundUp(r.Loop.Size, lanes)*r.Kind.Bytes(), CacheLine) | CacheLine
	r.Strip = scratch.take(count * r.Pitch)
	return r
}

// withoutReshapes returns what is under the inline reshapes of v that only add or drop axes of size 1.
func withoutReshapes(p *Plan, v *ir.Value) *ir.Value {
	for p.isInline(v) && v.Is(ir.OpReshape) && p.Facts.Map(v).IsIdentity() {
		v = v.Def.Args[0]
	}
	return v
}
