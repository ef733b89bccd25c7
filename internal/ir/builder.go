package ir

import (
	"math"

	"github.com/tilego/tilego/internal/diag"
)

// Builder appends ops to a block. It works out result types but checks nothing: that is for [Check] and [Verify].
type Builder struct {
	Func  *Func
	Block *Block
	Pos   diag.Pos // given to every new op

	// Simplify, if set, sees each new op before it is appended, and returns values to use instead, or nil.
	Simplify func(*Op) []*Value
}

// NewBuilder returns a builder at the end of f's body.
func NewBuilder(f *Func) *Builder { return &Builder{Func: f, Block: f.Body} }

// Emit gives op results of the given types, appends it, and returns the values that stand for them.
func (b *Builder) Emit(op *Op, results ...Type) []*Value {
	op.Pos, op.Results = b.Pos, b.Func.lists.take(len(results))
	for i, t := range results {
		op.Results[i] = b.Func.NewValue(t)
		op.Results[i].Def = op
	}
	if b.Simplify != nil {
		instead := b.Simplify(op)
		if instead != nil {
			return instead
		}
	}
	b.Block.Ops = append(b.Block.Ops, op)
	return op.Results
}

func (b *Builder) list(values []*Value) []*Value {
	return append(b.Func.lists.take(len(values))[:0], values...)
}

// Value emits an op with one result of type t.
func (b *Builder) Value(code Code, t Type, attr Attr, args ...*Value) *Value {
	return b.Emit(&Op{Code: code, Attr: attr, Args: b.list(args)}, t)[0]
}

// Do emits an op with no result.
func (b *Builder) Do(code Code, attr Attr, args ...*Value) {
	b.Emit(&Op{Code: code, Attr: attr, Args: b.list(args)})
}

// Arith emits an op whose result has the type of its first argument.
func (b *Builder) Arith(code Code, args ...*Value) *Value {
	return b.Value(code, args[0].Type, nil, args...)
}

// Flagged is Arith with flags.
func (b *Builder) Flagged(code Code, flags Flags, args ...*Value) *Value {
	return b.Emit(&Op{Code: code, Flags: flags, Args: b.list(args)}, args[0].Type)[0]
}

// Const returns a scalar or a tile of type t filled with the given bits.
func (b *Builder) Const(t Type, bits uint64) *Value {
	return b.Broadcast(b.Value(OpConst, t.Element(), Bits(t.Elem.Wrap(bits))), t.Shape)
}

// Int returns integers of type t that all equal n, wrapped to their width.
func (b *Builder) Int(t Type, n int64) *Value { return b.Const(t, uint64(n)) }

// Float returns floats of type t that all equal x, rounded to their kind.
func (b *Builder) Float(t Type, x float64) *Value {
	if t.Elem == F32 {
		return b.Const(t, uint64(math.Float32bits(float32(x))))
	}
	return b.Broadcast(b.Convert(OpFConvert, b.Const(Scalar(F64), math.Float64bits(x)), t.Elem), t.Shape)
}

// Bool returns a mask of the given shape.
func (b *Builder) Bool(shape Shape, value bool) *Value {
	if value {
		return b.Const(Type{Elem: I1, Shape: shape}, 1)
	}
	return b.Const(Type{Elem: I1, Shape: shape}, 0)
}

// Not flips every bit of x.
func (b *Builder) Not(x *Value) *Value { return b.Arith(OpXor, x, b.Int(x.Type, -1)) }

// Cmp compares x with y.
func (b *Builder) Cmp(pred Pred, x, y *Value) *Value {
	return b.Value(OpCmp, x.Type.WithElem(I1), pred, x, y)
}

// Select picks x where cond holds and y elsewhere. It broadcasts cond.
func (b *Builder) Select(cond, x, y *Value) *Value {
	return b.Value(OpSelect, x.Type, nil, b.Broadcast(cond, x.Type.Shape), x, y)
}

// Convert emits a conversion to numbers of kind to, unless x already is such.
func (b *Builder) Convert(code Code, x *Value, to Kind) *Value {
	if x.Type.Elem == to {
		return x
	}
	return b.Value(code, x.Type.WithElem(to), nil, x)
}

// Resize narrows the integer x to kind to, or widens it with extend, which is OpSExt or OpZExt.
func (b *Builder) Resize(extend Code, x *Value, to Kind) *Value {
	if to < x.Type.Elem {
		return b.Convert(OpNarrow, x, to)
	}
	return b.Convert(extend, x, to)
}

// Iota returns each element's index along axis.
func (b *Builder) Iota(shape Shape, axis int) *Value {
	return b.Value(OpIota, Type{Elem: I32, Shape: shape}, Axis(axis))
}

// Broadcast repeats x to fill shape, unless it does already.
func (b *Builder) Broadcast(x *Value, shape Shape) *Value { return b.reshaped(OpBroadcast, x, shape) }

// Reshape gives x's elements another shape, unless they have it already.
func (b *Builder) Reshape(x *Value, shape Shape) *Value { return b.reshaped(OpReshape, x, shape) }

func (b *Builder) reshaped(code Code, x *Value, shape Shape) *Value {
	if x.Type.Shape == shape {
		return x
	}
	return b.Value(code, x.Type.WithShape(shape), nil, x)
}

// Permute returns x with axis order[i] as its axis i.
func (b *Builder) Permute(x *Value, order ...int) *Value {
	return b.Value(OpPermute, x.Type.WithShape(x.Type.Shape.permuted(order)), PermOf(order...), x)
}

// Slice returns the part of x from start up to end along axis.
func (b *Builder) Slice(x *Value, axis, start, end int) *Value {
	return b.Value(OpSlice, x.Type.WithShape(x.Type.Shape.WithDim(axis, end-start)), Cut{axis, start}, x)
}

// Concat joins parts along axis.
func (b *Builder) Concat(axis int, parts ...*Value) *Value {
	t, total := parts[0].Type, 0
	for _, part := range parts {
		total += part.Type.Shape.Dim(axis)
	}
	return b.Value(OpConcat, t.WithShape(t.Shape.WithDim(axis, total)), Axis(axis), parts...)
}

// Gather picks from x along axis.
func (b *Builder) Gather(x, index *Value, axis int) *Value {
	return b.Value(OpGather, x.Type.WithShape(index.Type.Shape), Axis(axis), x, index)
}

// Dot returns acc + x·y.
func (b *Builder) Dot(x, y, acc *Value, flags Flags) *Value {
	return b.Emit(&Op{Code: OpDot, Flags: flags, Args: []*Value{x, y, acc}}, acc.Type)[0]
}

// Load reads through p. A nil mask is true and a nil fill is zero.
func (b *Builder) Load(p, mask, fill *Value) *Value {
	if mask == nil {
		mask = b.Bool(p.Type.Shape, true)
	}
	if fill == nil {
		fill = b.Const(p.Type.Loaded(), 0)
	}
	return b.Value(OpLoad, fill.Type, nil, p, mask, fill)
}

// Store writes x through p. A nil mask is true.
func (b *Builder) Store(p, x, mask *Value) {
	if mask == nil {
		mask = b.Bool(p.Type.Shape, true)
	}
	b.Do(OpStore, nil, p, x, mask)
}
