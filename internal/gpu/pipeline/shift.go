package pipeline

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// Shift turns each planned load into two of aligned vectors, which can run ahead like any others. With rows of 64 f16,
//
//	x = load p + cols, cols < n
//
// becomes, where s is how many elements p is into its vector,
//
//	body = load p − s + cols; tail = load p − s + 64 + (0…7); x = shift body, tail, s, n
//
// The masks let through just the vectors that hold an element which the load wants.
func Shift(f *ir.Func, shifts map[*ir.Op]*plan.Shift, vectorBytes int) {
	facts := analysis.Analyze(f)
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if s := shifts[op]; s != nil {
			r.Replace(op, shifter{&r.Builder, facts, vectorBytes / op.Result().Type.Elem.Bytes(), ir.Mapping{}}.shifted(op, s))
		}
	})
}

// CanShift reports whether the first pointer of each row, and its mask, can be worked out without the others.
func CanShift(s *plan.Shift) bool {
	rows, known := sampling{axis: s.Axis}, map[sampled]bool{}
	return rows.can(s.Pointers.Pointers, known) && rows.can(s.Mask, known)
}

type shifter struct {
	*ir.Builder
	facts  *analysis.Facts
	vector int // in elements
	known  ir.Mapping
}

func (b shifter) with(code ir.Code, x *ir.Value, n int) *ir.Value {
	return b.Arith(code, x, b.Int(x.Type, int64(n)))
}

func (b shifter) shifted(load *ir.Op, s *plan.Shift) *ir.Value {
	t := load.Result().Type
	length, known := t.Shape.Dim(s.Axis), map[sampled]*ir.Value{}
	firstOfRows := func(v *ir.Value) *ir.Value { return sampling{s.Axis, length}.of(b.Builder, v, known) }
	shift := b.with(ir.OpAnd, firstOfRows(b.residue(s.Pointers.Pointers)), b.vector-1)
	zero := b.Int(shift.Type, 0)

	count := b.Int(i32, int64(length))
	for _, l := range s.Limits {
		count = b.Arith(ir.OpSMin, count, countBelow(b.Builder, l, corner{Builder: b.Builder, known: ir.Mapping{}}.of(l.Index), length))
	}
	on := b.Arith(ir.OpAnd, firstOfRows(s.Mask), b.Broadcast(b.Cmp(ir.Gt, count, b.Int(i32, 0)), shift.Type.Shape))
	counts := b.Broadcast(count, shift.Type.Shape)
	end := b.Select(on, b.with(ir.OpAnd, b.Arith(ir.OpAdd, shift, b.with(ir.OpAdd, counts, b.vector-1)), -b.vector), zero)

	start := b.Arith(ir.OpAddPtr, firstOfRows(s.Pointers.Pointers), b.Arith(ir.OpSub, zero, shift))
	part := func(from, n int) *ir.Value {
		shape := t.Shape.WithDim(s.Axis, n)
		places := b.with(ir.OpAdd, b.Iota(shape, s.Axis), from)
		x := b.Load(b.Arith(ir.OpAddPtr, b.Broadcast(start, shape), places), b.Cmp(ir.Lt, places, b.Broadcast(end, shape)), nil)
		x.Def.Flags = load.Flags | ir.Overhangs
		return x
	}
	fill := load.Fill()
	if fill.Type.IsTile() {
		fill = fill.Splat()
	}
	if fill.IsZero() { // the rows that are not read need no more filling
		on = b.Bool(on.Type.Shape, true)
	}
	return async.Op{Code: async.Shift, Axis: s.Axis}.Value(b.Builder, t, part(0, length), part(length, b.vector), shift, b.Select(on, counts, zero), fill)
}

// residue returns an i32 that equals an index, or an address in elements, modulo the elements of a vector. It leaves out
// the terms that are multiples of that, so a loop that steps by whole vectors finds each row's shift once.
func (b shifter) residue(v *ir.Value) *ir.Value {
	if b.known[v] != nil {
		return b.known[v]
	}
	op, t, size := v.Def, v.Type.WithElem(ir.I32), 1
	if v.Type.Elem == ir.Ptr {
		t, size = ir.Type{Elem: ir.I32, Shape: v.Type.Shape}, v.Type.Pointee.Bytes()
	}
	_, transposes := layout.Transposition(op)
	switch {
	case v.Type.IsScalar() && b.facts.Of(v).Divisibility[0] >= int64(b.vector*size):
		b.known[v] = b.Int(t, 0)
	case v.Is(ir.OpAddPtr), v.Is(ir.OpAdd):
		b.known[v] = b.Arith(ir.OpAdd, b.residue(op.Args[0]), b.residue(op.Args[1]))
	case v.Is(ir.OpSub), v.Is(ir.OpMul):
		b.known[v] = b.Arith(op.Code, b.residue(op.Args[0]), b.residue(op.Args[1]))
	case v.Is(ir.OpSExt) && op.Args[0].Type.Elem == ir.I32:
		b.known[v] = b.residue(op.Args[0])
	case v.Is(ir.OpBroadcast), transposes:
		b.known[v] = b.Value(op.Code, t, op.Attr, b.residue(op.Args[0]))
	case v.Type.Elem == ir.Ptr:
		address := b.Value(ir.OpBitcast, ir.Type{Elem: ir.I64, Shape: t.Shape}, nil, v)
		b.known[v] = b.with(ir.OpLShr, b.Convert(ir.OpNarrow, address, ir.I32), layout.Log(size))
	default:
		b.known[v] = b.Resize(ir.OpSExt, v, ir.I32)
	}
	return b.known[v]
}
