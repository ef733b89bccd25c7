package typed

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Builder makes one function.
type Builder struct {
	// IR has the current block and position, and emits what needs no sign or broadcast, such as loops and dots.
	// Its ops are folded too.
	IR *ir.Builder

	// Fail gets a *ShapeError or a *SizeError, and must not return. At first it panics with the error.
	Fail func(error)

	// Count is called for each op, so that a front end can bound its work.
	Count func()

	constants map[constantKey]*ir.Value
	prologue  []*ir.Op // the constants, which so are visible everywhere and equal only if identical
}

type constantKey struct {
	t    ir.Type
	bits uint64
}

// NewBuilder starts a function that has no parameters yet.
func NewBuilder(name string) *Builder {
	b := &Builder{IR: ir.NewBuilder(ir.NewFunc(name)), Fail: func(err error) { panic(err) }, Count: func() {}, constants: map[constantKey]*ir.Value{}}
	b.IR.Simplify = b.fold
	return b
}

// Finish returns the function. The builder cannot be used afterwards.
func (b *Builder) Finish() *ir.Func {
	f := b.IR.Func
	uses := f.UseCounts()
	used := slices.DeleteFunc(b.prologue, func(op *ir.Op) bool { return uses[op.Result().ID] == 0 })
	f.Body.Ops = append(used, f.Body.Ops...)
	return f
}

// Param adds a parameter that is a number.
func (b *Builder) Param(name string, elem Elem) Value {
	return Value{b.IR.Func.AddParam(name, ir.Scalar(elem.Kind)), elem.Unsigned}
}

// fold sees every new op, and computes it if its operands are constant scalars.
func (b *Builder) fold(op *ir.Op) []*ir.Value {
	b.Count()
	if op.Code == ir.OpConst {
		return []*ir.Value{b.constant(op.Result().Type, uint64(op.Attr.(ir.Bits)))}
	}
	if len(op.Results) == 0 {
		return nil
	}
	t := op.Result().Type
	b.CheckSize(t.Shape)
	// A division by zero stays, to be reported if it is ever reached.
	if !op.Code.IsElementwise() || op.Code == ir.OpMath || !t.IsScalar() || op.MayDivideByZero() {
		return nil
	}
	var bits [3]uint64
	for i, arg := range op.Args {
		n, known := arg.Const()
		if !known {
			return nil
		}
		bits[i] = n
	}
	return []*ir.Value{b.constant(t, scalar.Func(op)(bits[0], bits[1], bits[2]))}
}

func (b *Builder) constant(t ir.Type, bits uint64) *ir.Value {
	key := constantKey{t, t.Elem.Wrap(bits)}
	v := b.constants[key]
	if v == nil {
		v = b.IR.Func.NewValue(t)
		v.Def = &ir.Op{Code: ir.OpConst, Attr: ir.Bits(key.bits), Results: []*ir.Value{v}, Pos: b.IR.Pos}
		b.constants[key], b.prologue = v, append(b.prologue, v.Def)
	}
	return v
}

// Bits returns the scalar that has the given bits.
func (b *Builder) Bits(elem Elem, bits uint64) Value {
	return Value{b.constant(ir.Scalar(elem.Kind), bits), elem.Unsigned}
}

// Int returns n as a scalar of any type, wrapped or rounded to it.
func (b *Builder) Int(elem Elem, n int64) Value {
	if elem.Kind.IsFloat() {
		return b.Float(elem.Kind, float64(n))
	}
	return b.Bits(elem, uint64(n))
}

// Float returns x rounded to a kind of float.
func (b *Builder) Float(kind ir.Kind, x float64) Value {
	return b.Bits(Elem{Kind: kind}, scalar.FromFloat(kind, x))
}

// Bool returns a truth value.
func (b *Builder) Bool(holds bool) Value {
	if holds {
		return b.Bits(Elem{Kind: ir.I1}, 1)
	}
	return b.Bits(Elem{Kind: ir.I1}, 0)
}

// Greatest returns the greatest finite number of a type.
func (b *Builder) Greatest(elem Elem) Value {
	if elem.Kind.IsFloat() {
		return b.Bits(elem, scalar.FromFloatTowardZero(elem.Kind, math.MaxFloat64))
	}
	return b.Bits(elem, elem.Kind.Wrap(math.MaxUint64)>>bySign(elem.Unsigned, 1, 0))
}

// Least returns the least finite number of a type.
func (b *Builder) Least(elem Elem) Value {
	if elem.Kind.IsFloat() {
		return b.Neg(b.Greatest(elem))
	}
	return b.Not(b.Greatest(elem))
}

// CheckSize fails unless a tile can have the given shape.
func (b *Builder) CheckSize(shape ir.Shape) {
	if !shape.Valid() {
		b.Fail(&SizeError{shape})
	}
}

// Unify is [CommonShape] that fails if there is none.
func (b *Builder) Unify(x, y ir.Shape) ir.Shape {
	common, ok := CommonShape(x, y)
	if !ok {
		b.Fail(&ShapeError{x, y})
	}
	b.CheckSize(common)
	return common
}

// Broadcast repeats x to fill shape.
func (b *Builder) Broadcast(x Value, shape ir.Shape) Value {
	if !x.Shape().BroadcastsTo(shape) {
		b.Fail(&ShapeError{x.Shape(), shape})
	}
	return x.With(b.IR.Broadcast(x.IR, shape))
}

// Operands returns values broadcast to their common shape, as the arguments of an op.
func (b *Builder) Operands(values ...Value) []*ir.Value {
	var shape ir.Shape
	for _, v := range values {
		shape = b.Unify(shape, v.Shape())
	}
	operands := make([]*ir.Value, len(values))
	for i, v := range values {
		operands[i] = b.IR.Broadcast(v.IR, shape)
	}
	return operands
}
