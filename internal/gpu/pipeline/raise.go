package pipeline

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// SpellOut returns the pointers and the mask of each wanted access. For a view it adds them, unused, to f.
func SpellOut(f *ir.Func, wanted func(*ir.Op) bool) map[*ir.Op]plan.Pointers {
	accesses := map[*ir.Op]plan.Pointers{}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch {
		case !wanted(op):
		case op.IsViewAccess():
			pointers, mask := r.Pointers(op.ViewAccess())
			accesses[op] = plan.Pointers{Pointers: pointers, Mask: mask}
		default:
			accesses[op] = plan.Pointers{Pointers: op.Args[0], Mask: op.Mask()}
		}
	})
	return accesses
}

// The two axes that move a window. Together they count the 2⁶⁰ multiples of 16 bytes, and addresses wrap.
const (
	shiftBits = 30
	shiftLog  = 4 // of the bytes in a step
)

// Raise turns each planned access into one to a view that a launch can describe to TMA. The view is just one tile large,
// and has two more axes, whose steps are 16 bytes and 2³⁴ bytes, to put that tile anywhere. With 64 rows,
//
//	load p + rows·stride + cols, rows < n
//
// becomes
//
//	skip = 64 − n; shift = (p − skip·stride − anchor) in steps of 16 bytes
//	viewload (anchor, sizes [2³⁰, 2³⁰, 64, width]) at [shift / 2³⁰, shift % 2³⁰, skip, 0]
//
// It starts so far into the view that just n rows are inside, and the view is moved back by as much.
func Raise(f *ir.Func, windows map[*ir.Op]*plan.Window) {
	views, head := map[*ir.Op]*ir.Value{}, ir.Builder{Func: f, Block: &ir.Block{}}
	for op := range f.All() {
		if w := windows[op]; w != nil {
			head.Pos = op.Pos
			views[op] = viewOf(&head, w)
		}
	}
	f.Body.Ops = append(head.Block.Ops, f.Body.Ops...)
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		w, view := windows[op], views[op]
		if w == nil {
			return
		}
		offsets, inside := offsetsOf(&r.Builder, w, view)
		if op.IsLoad() {
			r.Replace(op, r.ViewLoad(view, r.Const(op.Result().Type.Element(), 0), offsets, inside))
		} else {
			r.ViewStore(view, op.Args[1], offsets, inside)
			r.Replace(op)
		}
		r.Block.Ops[len(r.Block.Ops)-1].Flags = op.Flags
	})
}

var i64 = ir.Scalar(ir.I64)

func viewOf(b *ir.Builder, w *plan.Window) *ir.Value {
	number := func(n int) *ir.Value { return b.Int(i64, int64(n)) }
	t, stride := w.Pointers.Type, b.Int(i64, w.Stride.Scale)
	if w.Stride.Factor != nil {
		stride = b.Arith(ir.OpMul, b.Convert(ir.OpSExt, w.Stride.Factor, ir.I64), stride)
	}
	step := int64(1 << shiftLog / t.Pointee.Bytes())
	sizes := []*ir.Value{number(1 << shiftBits), number(1 << shiftBits), number(t.Shape.Dim(0)), number(t.Shape.Dim(1))}
	strides := []*ir.Value{b.Int(i64, step<<shiftBits), b.Int(i64, step), stride, stride}
	strides[2+w.Axis] = number(1)
	return b.View(w.Anchor, sizes, strides, t.Shape)
}

func offsetsOf(b *ir.Builder, w *plan.Window, view *ir.Value) (offsets []*ir.Value, inside ir.Axes) {
	with := func(code ir.Code, x *ir.Value, n int) *ir.Value { return b.Arith(code, x, b.Int(x.Type, int64(n))) }
	t, corner := w.Pointers.Type, corner{b, w.Unwrapped, ir.Mapping{}}
	skips := []*ir.Value{b.Int(i32, 0), b.Int(i32, 0)}
	inside = 1<<4 - 1
	skip := func(axis int, n *ir.Value) {
		if !inside.Has(2 + axis) {
			n = b.Arith(ir.OpSMax, skips[axis], n)
		}
		skips[axis] = n
		inside &^= 1 << (2 + axis)
	}
	for _, l := range w.Limits {
		length := t.Shape.Dim(l.Axis)
		skip(l.Axis, b.Arith(ir.OpSub, b.Int(i32, int64(length)), countBelow(b, l, corner.of(l.Index), length)))
	}
	for _, holds := range w.Conditions {
		skip(1-w.Axis, b.Select(corner.of(holds), b.Int(i32, 0), b.Int(i32, int64(t.Shape.Dim(1-w.Axis)))))
	}

	address := func(p *ir.Value) *ir.Value { return b.Value(ir.OpBitcast, i64, nil, p) }
	origin, strides := address(w.Anchor), ir.AccessOf(view, make([]*ir.Value, 4), 0).Strides
	for _, axis := range []int{1 - w.Axis, w.Axis} { // the rows most often stay the same in a loop
		multiple := 1
		if axis == w.Axis {
			multiple = 1 << shiftLog / t.Pointee.Bytes()
		}
		// This changes nothing, but lets the plan see that the offset is small and aligned.
		skips[axis] = b.Convert(ir.OpZExt, with(ir.OpAnd, skips[axis], 2*ir.MaxElements-multiple), ir.I64)
		origin = b.Arith(ir.OpAdd, origin, b.Arith(ir.OpMul, skips[axis], with(ir.OpMul, strides[2+axis], t.Pointee.Bytes())))
	}
	bytes := b.Arith(ir.OpSub, address(corner.of(w.Pointers)), origin)
	high, low := with(ir.OpLShr, bytes, shiftLog+shiftBits), with(ir.OpAnd, with(ir.OpLShr, bytes, shiftLog), 1<<shiftBits-1)
	return []*ir.Value{high, low, skips[0], skips[1]}, inside
}

// countBelow returns, as an i32, how many of length indices from start on are within a limit.
func countBelow(b *ir.Builder, l analysis.Limit, start *ir.Value, length int) *ir.Value {
	t := start.Type
	room := b.Arith(ir.OpSub, b.Arith(ir.OpSMax, l.Bound, start), start) // unsigned, it cannot overflow
	count := b.Convert(ir.OpNarrow, b.Arith(ir.OpUMin, room, b.Int(t, int64(length))), ir.I32)
	if l.Inclusive {
		count = b.Arith(ir.OpAdd, count, b.Convert(ir.OpZExt, b.Cmp(ir.Le, start, l.Bound), ir.I32))
		return b.Arith(ir.OpSMin, count, b.Int(i32, int64(length)))
	}
	return count
}

// corner emits the first elements of tiles that are made of scalars and iotas.
type corner struct {
	*ir.Builder
	unwrapped, known ir.Mapping
}

func (c corner) of(v *ir.Value) *ir.Value {
	v = c.unwrapped.Of(v)
	switch op := v.Def; {
	case v.Type.IsScalar() || c.known[v] != nil:
	case op.Code == ir.OpIota:
		c.known[v] = c.Int(i32, 0)
	case !op.Code.IsElementwise():
		c.known[v] = c.of(op.Args[0])
	default:
		var args []*ir.Value
		for _, arg := range op.Args {
			args = append(args, c.of(arg))
		}
		c.known[v] = c.Value(op.Code, v.Type.Element(), op.Attr, args...)
	}
	return c.known.Of(v)
}
