package tile

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Zero returns one zero of t's element type.
func (b *Builder) Zero(t ir.Type) *ir.Value { return b.Const(t.Element(), 0) }

// Imm emits a binary op on x and a constant.
func (b *Builder) Imm(code ir.Code, x *ir.Value, n int) *ir.Value {
	return b.Arith(code, x, b.Int(x.Type, int64(n)))
}

// AddImm returns x + n.
func (b *Builder) AddImm(x *ir.Value, n int) *ir.Value {
	if n == 0 {
		return x
	}
	return b.Imm(ir.OpAdd, x, n)
}

// CmpImm compares x with a constant.
func (b *Builder) CmpImm(pred ir.Pred, x *ir.Value, n int) *ir.Value {
	return b.Cmp(pred, x, b.Int(x.Type, int64(n)))
}

// Clamp returns the i32 from 0 to most that is nearest to the i64 n.
func (b *Builder) Clamp(n *ir.Value, most int) *ir.Value {
	n = b.Select(b.CmpImm(ir.Lt, n, most), n, b.Int(n.Type, int64(most)))
	return b.Select(b.CmpImm(ir.Gt, n, 0), b.Convert(ir.OpNarrow, n, ir.I32), b.I32(0))
}

// And returns the conjunction of conditions.
func (b *Builder) And(conditions ...*ir.Value) (all *ir.Value) {
	for _, c := range conditions {
		switch {
		case c == nil || c.IsTrue():
		case all == nil:
			all = c
		default:
			all = b.Arith(ir.OpAnd, all, c)
		}
	}
	return all
}

// Pick is Select under a condition that may be nil.
func (b *Builder) Pick(condition, x, otherwise *ir.Value) *ir.Value {
	if condition == nil || x == otherwise {
		return x
	}
	return b.Select(condition, x, otherwise)
}

// Lane returns the thread's number in its warp.
func (b *Builder) Lane() *ir.Value { return b.Imm(ir.OpAnd, b.Thread, b.Target.WarpSize-1) }

// ThreadIs returns whether the masked bits of the thread's number are as wanted.
func (b *Builder) ThreadIs(mask, want int) *ir.Value {
	if mask == 0 {
		return nil
	}
	return b.CmpImm(ir.Eq, b.Imm(ir.OpAnd, b.Thread, mask), want)
}

// Owns returns whether the thread is the first of those that hold its elements, and so the one to write them.
func (b *Builder) Owns(in layout.Layout) *ir.Value { return b.ThreadIs(in.Copies(), 0) }

// Linear returns the XOR of images[i] over the set bits i of x. Bits that move equally far move together.
func (b *Builder) Linear(x *ir.Value, images []int) *ir.Value {
	const width = 32
	var byShift [2 * width]int
	for i, image := range images {
		for rest := uint(image); rest != 0; rest &= rest - 1 {
			byShift[width+bits.TrailingZeros(rest)-i] |= 1 << i
		}
	}
	var sum *ir.Value
	for i, mask := range byShift {
		if mask == 0 {
			continue
		}
		term := b.Imm(ir.OpAnd, x, mask)
		if i > width {
			term = b.Imm(ir.OpShl, term, i-width)
		} else if i < width {
			term = b.Imm(ir.OpLShr, term, width-i)
		}
		if sum != nil {
			term = b.Arith(ir.OpXor, sum, term)
		}
		sum = term
	}
	if sum == nil {
		return b.I32(0)
	}
	return sum
}

// ThreadPart returns the number that the thread's bits make among the listed bits of an index.
func (b *Builder) ThreadPart(in layout.Layout, list []int) *ir.Value {
	images := in.Threads()
	for i, bit := range images {
		images[i] = 0
		if place := slices.Index(list, bit); place >= 0 {
			images[i] = 1 << place
		}
	}
	return b.Linear(b.Thread, images)
}
