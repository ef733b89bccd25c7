package gosrc

import (
	"fmt"
	"go/ast"
	"math"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// intrinsic compiles a call of a function of package tl that has no body of its own.
type intrinsic func(*call) value

// intrinsics returns them all by name.
func intrinsics() map[string]intrinsic {
	return map[string]intrinsic{
		"SameType":          func(c *call) value { return c.boolean(c.typeArg(0) == c.typeArg(1)) },
		"BitSize":           func(c *call) value { return c.integer(ir.I32, int64(c.typeArg(0).Kind.Bits())) },
		"isNarrowFloat":     func(c *call) value { return c.boolean(c.typeArg(0).Kind.IsNarrowFloat()) },
		"Bitcast":           (*call).bitcast,
		"ConvertTowardZero": (*call).convertTowardZero,
		"MaxFinite":         func(c *call) value { return numberOf(c.typed.Greatest(c.typeArg(0))) },
		"MinFinite":         func(c *call) value { return numberOf(c.typed.Least(c.typeArg(0))) },
		"Inf":               float(math.Inf(1)),
		"NaN":               float(math.NaN()),

		"ProgramID":    gridQuery(ir.OpProgramID),
		"NumPrograms":  gridQuery(ir.OpNumPrograms),
		"Unroll":       func(c *call) value { return c.args[0] },
		"Barrier":      (*call).barrier,
		"Printf":       (*call).printf,
		"Assert":       (*call).assert,
		"StaticAssert": (*call).staticAssert,
		"MultipleOf":   axisHint(func(h *ir.Hint) *[]int64 { return &h.Divisibility }),
		"Contiguous":   axisHint(func(h *ir.Hint) *[]int64 { return &h.Contiguity }),
		"Repeated":     axisHint(func(h *ir.Hint) *[]int64 { return &h.Constancy }),
		"Within":       (*call).rangeHint,
		"PTX":          inlinePTX(true),
		"VolatilePTX":  inlinePTX(false),

		"TensorOf":       (*call).tensorOf,
		"Tensor.Dim":     (*call).dim,
		"Tensor.Dim64":   (*call).dim64,
		"Tensor.Stride":  (*call).stride,
		"Tensor.Base":    (*call).base,
		"Tensor.At":      (*call).fixAxes,
		"Tensor.At64":    (*call).fixAxes,
		"Tensor.Slice":   (*call).sliceTensor,
		"Tensor.Permute": (*call).permuteTensor,
		"Tensor.Tiles":   (*call).cutTiles,
		"Tensor.Elem":    (*call).tensorElem,
		"Tensor.Elem64":  (*call).tensorElem,

		"Tiles.Pad":       (*call).padTiles,
		"Tiles.Shift":     (*call).shiftTiles,
		"Tiles.Shift64":   (*call).shiftTiles,
		"Tiles.Streaming": (*call).streamTiles,
		"Tiles.Count":     (*call).countTiles,
		"Tiles.Load":      (*call).loadTile,
		"Tiles.Store":     (*call).storeTile,
		"Tiles.Elems":     (*call).tileElems,

		"PtrAt":         (*call).pointerAt,
		"Ptr.Address":   (*call).address,
		"Ptr.Add":       changePointer(typed.Pointer.Add),
		"Ptr.Add64":     changePointer(typed.Pointer.Add),
		"Ptr.Mask":      changePointer(typed.Pointer.Masked),
		"Ptr.Pad":       changePointer(typed.Pointer.Padded),
		"Ptr.Streaming": flagPointer(ir.Streaming),
		"Ptr.Volatile":  flagPointer(ir.Volatile),
		"Ptr.Load":      (*call).loadPointer,
		"Ptr.Store":     (*call).storePointer,

		"AtomicAdd":  atomic(ir.Add),
		"AtomicMin":  atomic(ir.Min),
		"AtomicMax":  atomic(ir.Max),
		"AtomicAnd":  atomic(ir.And),
		"AtomicOr":   atomic(ir.Or),
		"AtomicXor":  atomic(ir.Xor),
		"AtomicSwap": atomic(ir.Exchange),
		"AtomicCAS":  (*call).compareAndSwap,

		"Iota":        (*call).iota,
		"indexAlong":  (*call).indexAlong,
		"Shape":       (*call).shape,
		"Broadcast":   (*call).broadcastTile,
		"Reshape":     func(c *call) value { return c.reshape(0, 1) },
		"reshapeFrom": func(c *call) value { return c.reshape(c.intArg(1), 2) },
		"ExpandDims":  (*call).expandDims,
		"Squeeze":     (*call).squeeze,
		"Permute":     (*call).permute,
		"Trans":       (*call).trans,
		"Slice":       (*call).slice,
		"Concat":      (*call).concat,
		"Gather":      (*call).gather,
		"Item":        (*call).item,

		"Where":        (*call).where,
		"Abs":          func(c *call) value { return numberOf(c.typed.Abs(c.args[0].number)) },
		"MulHigh":      elementwise(ir.OpUMulHi, 0),
		"LeadingZeros": elementwise(ir.OpClz, 0),
		"OnesCount":    elementwise(ir.OpPopCount, 0),
		"FMA":          elementwise(ir.OpFMA, 0),
		"Sqrt":         elementwise(ir.OpSqrt, 0),
		"FastSqrt":     elementwise(ir.OpSqrt, ir.Approx),
		"FastDiv":      elementwise(ir.OpDiv, ir.Approx),
		"MinNum":       elementwise(ir.OpMinNum, 0),
		"MaxNum":       elementwise(ir.OpMaxNum, 0),
		"Floor":        elementwise(ir.OpFloor, 0),
		"Ceil":         elementwise(ir.OpCeil, 0),
		"Trunc":        elementwise(ir.OpTrunc, 0),
		"RoundToEven":  elementwise(ir.OpRoundEven, 0),
		"Signbit":      (*call).signbit,
		"Copysign":     (*call).copysign,
		"isNaN":        (*call).isNaN,
		"library":      mathFunction(0),
		"approximate":  mathFunction(ir.Approx),

		"Map":         (*call).mapElements,
		"Reduce":      (*call).reduce,
		"Scan":        scan(0),
		"ScanReverse": scan(ir.Reverse),
		"Histogram":   (*call).histogram,

		"Dot":        dot(false),
		"FastDot":    dot(true),
		"DotF16":     dot(false),
		"DotInt32":   dot(false),
		"DotFloat64": dot(false),
		"DotScaled":  (*call).dotScaled,
	}
}

// call is a call whose arguments have been evaluated. The variadic ones are one list.
type call struct {
	*compiler
	callee *closure
	args   []value
	syntax *ast.CallExpr
	name   string // of the function that the user called
}

// checkKnown refuses an argument for a tl.Const or a tl.Flag that is not known when compiling.
func (c *call) checkKnown(param int) {
	list := c.args[param : param+1]
	if c.callee.fn.signature.Variadic() && param == len(c.args)-1 {
		list = c.snapshot(c.args[param]).parts
	}
	for i, arg := range list {
		if _, known := arg.Known(); !known {
			name := c.callee.fn.signature.Params().At(param).Name()
			c.failUnknown(c.errorf("argument %s of %s must be known when compiling, but %s is not",
				name, c.name, c.argText(param+i, "this one")), arg)
		}
	}
}

// argText returns the source of an argument for a message.
func (c *call) argText(i int, fallback string) string {
	if c.syntax == nil || i >= len(c.syntax.Args) {
		return fallback
	}
	return c.text(c.syntax.Args[i], fallback)
}

// typeArg returns the type argument at a place in the declaration.
func (c *call) typeArg(index int) typed.Elem { return c.typeArgument(index).elem }

func (c *call) typeArgument(index int) *typ {
	bound := c.callee.types
	for bound.param.Index() != index {
		bound = bound.outer
	}
	return bound.arg
}

func (c *call) intArg(i int) int {
	n, _ := c.args[i].Known()
	return int(n)
}

func (c *call) intsArg(i int) []int {
	list := make([]int, len(c.args[i].parts))
	for j, part := range c.args[i].parts {
		n, _ := part.Known()
		list[j] = int(n)
	}
	return list
}

func (c *call) stringArg(i int) string {
	text, _ := c.args[i].static.(string)
	return text
}

func (c *call) shapeFrom(dims []int) ir.Shape {
	for _, size := range dims {
		if size < 1 {
			c.failf("%s needs sizes of 1 or more, but one is %d", c.name, size)
		}
	}
	shape := ir.ShapeOf(dims...)
	c.typed.CheckSize(shape)
	return shape
}

func (c *call) checkAxis(axis int, shape ir.Shape) int {
	switch {
	case shape.Rank() == 0:
		c.failf("%s needs a tile, but %s is a scalar", c.name, c.argText(0, "its operand"))
	case axis < 0 || axis >= shape.Rank():
		c.fail(advise(c.errorf("%s cannot work along axis %d of shape %v", c.name, axis, shape), "%s", axesOf(shape.Rank())))
	}
	return axis
}

func axesOf(rank int) string {
	if rank == 1 {
		return "the only axis is 0"
	}
	return fmt.Sprintf("the axes count from 0 to %d", rank-1)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// data refuses an operand that is not made of numbers and pointers alone.
func (c *call) data(v value) value {
	c.step()
	switch {
	case v.form == recordForm && len(v.parts) > 0:
		for _, part := range v.parts {
			c.data(part)
		}
	case v.form != numberForm && v.form != pointerForm:
		c.failf("%s takes numbers, a tl.Ptr that has been set, and structs and arrays of them", c.name)
	}
	return v
}

// tileArg returns an argument with all its numbers broadcast to one shape.
func (c *call) tileArg(i int) (value, ir.Shape) {
	shape := c.shapeOf(c.data(c.args[i]))
	return c.broadcast(c.args[i], shape), shape
}

// fit broadcasts an operand to a shape that it must not change.
func (c *call) fit(x value, shape ir.Shape, format string) number {
	if !x.Shape().BroadcastsTo(shape) {
		err := c.errorf(format, x.Shape(), shape)
		switch {
		case x.Shape().Rank() == 2 && shape == ir.ShapeOf(x.Shape().Dim(1), x.Shape().Dim(0)):
			advise(err, "swap its axes with tl.Trans")
		case x.Shape().Size() == 1:
			advise(err, "make it a scalar with tl.Item")
		case shape.Rank() == 0:
			advise(err, "reduce it to a scalar, or use a tile of indices")
		case x.Shape().Size() == shape.Size():
			advise(err, "give it that shape with tl.Reshape(…, %s)", shape.List())
		default:
			advise(err, "it must be a scalar, or have the same rank and sizes that are equal or 1")
		}
		c.fail(err)
	}
	return c.typed.Broadcast(x.number, shape)
}
