package lower

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// flattenExchanges lays out as one line the tiles in which pairs of elements meet. Triton writes each stage of a sort or
// a flip as a reduction along an axis of size 2 that is broadcast back, in a tile whose lines may have only two
// elements. Along one line that is x[i] combined with x[i^stride], which fills the vectors.
func flattenExchanges(f *ir.Func) {
	lines := map[placed]*ir.Value{}
	flat := map[*ir.Value]bool{} // the tiles that only reshape such a line
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if len(op.Results) != 1 {
			return
		}
		v := op.Result()
		fl := flattener{&r.Builder, v.Type.Shape, lines}
		var line *ir.Value
		switch code, paired := pairing(op); {
		case paired:
			reduce := op.Args[0].Def
			x, index := fl.line(reduce.Args[0]), fl.index()
			partners := r.Arith(ir.OpXor, index, r.Int(index.Type, int64(fl.shape.Stride(reduce.Axis()))))
			line = r.Arith(code, x, r.Gather(x, partners, 0))
		case op.Code.IsElementwise() && (flat[op.Args[0]] || flat[op.Args[len(op.Args)-1]]):
			line = fl.line(v)
		default:
			return
		}
		reshaped := r.Reshape(line, fl.shape)
		flat[reshaped] = true
		r.Replace(op, reshaped)
	})
}

// pairing returns the op that combines a pair, if op gives both elements of each pair their combination.
func pairing(op *ir.Op) (code ir.Code, ok bool) {
	if op.Code != ir.OpBroadcast || !op.Args[0].Is(ir.OpReduce) {
		return code, false
	}
	reduce, shape := op.Args[0].Def, op.Result().Type.Shape
	if x := reduce.Args[0].Type; x.Shape != shape || !x.Elem.IsInt() || shape.Dim(reduce.Axis()) != 2 || bits.OnesCount(uint(shape.Size())) != 1 {
		return code, false
	}
	return reduce.Combiner()
}

// placed is a tile, broadcast to a shape, for use in a block.
type placed struct {
	v     *ir.Value
	shape ir.Shape
	block *ir.Block
}

// flattener makes lines of the tiles that broadcast to one shape, whose sizes are powers of two.
type flattener struct {
	*ir.Builder
	shape ir.Shape
	lines map[placed]*ir.Value
}

func (f flattener) index() *ir.Value { return f.Iota(ir.ShapeOf(f.shape.Size()), 0) }

func (f flattener) line(v *ir.Value) *ir.Value {
	key := placed{v, f.shape, f.Block}
	if f.lines[key] == nil {
		f.lines[key] = f.derive(v)
	}
	return f.lines[key]
}

func (f flattener) derive(v *ir.Value) *ir.Value {
	op, long := v.Def, ir.ShapeOf(f.shape.Size())
	switch {
	case v.Splat() != nil:
		return f.Broadcast(v.Splat(), long)
	case v.Is(ir.OpBroadcast):
		return f.line(op.Args[0])
	case v.Is(ir.OpIota):
		index := f.index()
		steps := f.Arith(ir.OpLShr, index, f.Int(index.Type, int64(bits.TrailingZeros(uint(f.shape.Stride(op.Axis()))))))
		return f.Arith(ir.OpAnd, steps, f.Int(index.Type, int64(v.Type.Shape.Dim(op.Axis())-1)))
	case v.Is(ir.OpReshape) && v.Type.Shape == f.shape:
		return f.Reshape(op.Args[0], long)
	case op != nil && op.Code.IsElementwise():
		return f.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: each(op.Args, f.line)}, v.Type.WithShape(long))[0]
	}
	return f.Reshape(f.Broadcast(v, f.shape), long)
}
