package prepare

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// FlattenExchanges lays out as one row the tiles in which pairs of elements meet. Triton writes each stage of a sort or
// a flip as a reduction along an axis of size 2 that is broadcast back, in a tile whose rows may have only two
// elements. Along one row that is x[i] combined with x[i^stride], which fills the vectors.
func FlattenExchanges(f *ir.Func) {
	rows := map[rowKey]*ir.Value{}
	flat := map[*ir.Value]bool{} // the tiles that only reshape such a row
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if len(op.Results) != 1 {
			return
		}
		v := op.Result()
		fl := flattener{&r.Builder, v.Type.Shape, rows}
		var row *ir.Value
		switch code, paired := pairing(op); {
		case paired:
			reduce := op.Args[0].Def
			x, index := fl.row(reduce.Args[0]), fl.index()
			partners := r.Arith(ir.OpXor, index, r.Int(index.Type, int64(fl.shape.Stride(reduce.Axis()))))
			row = r.Arith(code, x, r.Gather(x, partners, 0))
		case op.Code.IsElementwise() && (flat[op.Args[0]] || flat[op.Args[len(op.Args)-1]]):
			row = fl.row(v)
		default:
			return
		}
		reshaped := r.Reshape(row, fl.shape)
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

// rowKey is a tile, broadcast to a shape, for use in a block.
type rowKey struct {
	v     *ir.Value
	shape ir.Shape
	block *ir.Block
}

// flattener makes rows of the tiles that broadcast to one shape, whose sizes are powers of two.
type flattener struct {
	*ir.Builder
	shape ir.Shape
	rows  map[rowKey]*ir.Value
}

func (f flattener) index() *ir.Value { return f.Iota(ir.ShapeOf(f.shape.Size()), 0) }

// row returns v, broadcast to the shape, as one row.
func (f flattener) row(v *ir.Value) *ir.Value {
	key := rowKey{v, f.shape, f.Block}
	if f.rows[key] == nil {
		f.rows[key] = f.derive(v)
	}
	return f.rows[key]
}

// derive makes a row from the definition of v, so that its indices keep their slopes.
func (f flattener) derive(v *ir.Value) *ir.Value {
	op, long := v.Def, ir.ShapeOf(f.shape.Size())
	switch {
	case v.Splat() != nil:
		return f.Broadcast(v.Splat(), long)
	case v.Is(ir.OpBroadcast):
		return f.row(op.Args[0])
	case v.Is(ir.OpIota):
		index := f.index()
		steps := f.Arith(ir.OpLShr, index, f.Int(index.Type, int64(bits.TrailingZeros(uint(f.shape.Stride(op.Axis()))))))
		return f.Arith(ir.OpAnd, steps, f.Int(index.Type, int64(v.Type.Shape.Dim(op.Axis())-1)))
	case v.Is(ir.OpReshape) && v.Type.Shape == f.shape:
		return f.Reshape(op.Args[0], long)
	case op != nil && op.Code.IsElementwise():
		args := make([]*ir.Value, len(op.Args))
		for i, arg := range op.Args {
			args[i] = f.row(arg)
		}
		return f.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: args}, v.Type.WithShape(long))[0]
	}
	return f.Reshape(f.Broadcast(v, f.shape), long)
}
