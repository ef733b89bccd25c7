package intrinsic

import (
	"math"

	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Func compiles a call of a function of package tl that has no body of its own.
type Func func(*Call) sym.Value

// LookUp returns what compiles a call of fn, or nil if fn has a body to inline.
func LookUp(fn *load.Function) Func {
	if !fn.Library {
		return nil
	}
	return intrinsics[fn.Name]
}

var intrinsics = map[string]Func{
	"SameType":          func(c *Call) sym.Value { return c.Boolean(c.typeArg(0) == c.typeArg(1)) },
	"BitSize":           func(c *Call) sym.Value { return c.Integer(ir.I32, int64(c.typeArg(0).Kind.Bits())) },
	"isNarrowFloat":     func(c *Call) sym.Value { return c.Boolean(c.typeArg(0).Kind.IsNarrowFloat()) },
	"Bitcast":           bitcast,
	"ConvertTowardZero": convertTowardZero,
	"MaxFinite":         func(c *Call) sym.Value { return sym.NumberOf(c.Typed.Greatest(c.typeArg(0))) },
	"MinFinite":         func(c *Call) sym.Value { return sym.NumberOf(c.Typed.Least(c.typeArg(0))) },
	"Inf":               infinity,
	"NaN":               func(c *Call) sym.Value { return sym.NumberOf(c.Typed.Float(c.typeArg(0).Kind, math.NaN())) },

	"ProgramID":    gridQuery(ir.OpProgramID),
	"NumPrograms":  gridQuery(ir.OpNumPrograms),
	"Unroll":       func(c *Call) sym.Value { return c.Args[0] },
	"Barrier":      barrier,
	"Printf":       printf,
	"Assert":       assert,
	"StaticAssert": staticAssert,
	"MultipleOf":   axisHint(func(h *ir.Hint) *[]int64 { return &h.Divisibility }),
	"Contiguous":   axisHint(func(h *ir.Hint) *[]int64 { return &h.Contiguity }),
	"Repeated":     axisHint(func(h *ir.Hint) *[]int64 { return &h.Constancy }),
	"Within":       rangeHint,
	"PTX":          inlinePTX(true),
	"VolatilePTX":  inlinePTX(false),

	"sizeOf":            sizeOf,
	"AssertApart":       assertApart(false),
	"AssertApartOrSame": assertApart(true),

	"TensorOf":       tensorOf,
	"Tensor.Dim":     dim,
	"Tensor.Dim64":   dim64,
	"Tensor.Stride":  stride,
	"Tensor.Base":    tensorBase,
	"Tensor.At":      fixAxes,
	"Tensor.At64":    fixAxes,
	"Tensor.Slice":   sliceTensor,
	"Tensor.Permute": permuteTensor,
	"Tensor.Tiles":   cutTiles,
	"Tensor.Elem":    tensorElem,
	"Tensor.Elem64":  tensorElem,

	"Tiles.Pad":       padTiles,
	"Tiles.Shift":     shiftTiles,
	"Tiles.Shift64":   shiftTiles,
	"Tiles.Streaming": streamTiles,
	"Tiles.Count":     countTiles,
	"Tiles.Load":      loadTile,
	"Tiles.Store":     storeTile,
	"Tiles.Elems":     tileElems,

	"PtrAt":         pointerAt,
	"Ptr.Address":   pointerAddress,
	"Ptr.Add":       changePointer(typed.Pointer.Add),
	"Ptr.Add64":     changePointer(typed.Pointer.Add),
	"Ptr.Mask":      changePointer(typed.Pointer.Masked),
	"Ptr.Pad":       changePointer(typed.Pointer.Padded),
	"Ptr.Streaming": flagPointer(ir.Streaming),
	"Ptr.Volatile":  flagPointer(ir.Volatile),
	"Ptr.Load":      loadPointer,
	"Ptr.Store":     storePointer,

	"AtomicAdd":  atomic(ir.Add),
	"AtomicMin":  atomic(ir.Min),
	"AtomicMax":  atomic(ir.Max),
	"AtomicAnd":  atomic(ir.And),
	"AtomicOr":   atomic(ir.Or),
	"AtomicXor":  atomic(ir.Xor),
	"AtomicSwap": atomic(ir.Exchange),
	"AtomicCAS":  compareAndSwap,

	"Iota":        indices,
	"indexAlong":  indexAlong,
	"Shape":       shapeOf,
	"Broadcast":   broadcastTile,
	"Reshape":     func(c *Call) sym.Value { return reshape(c, 0, 1) },
	"reshapeFrom": func(c *Call) sym.Value { return reshape(c, c.intArg(1), 2) },
	"ExpandDims":  expandDims,
	"Squeeze":     squeeze,
	"Permute":     permute,
	"Trans":       trans,
	"Slice":       slice,
	"Concat":      concat,
	"Gather":      gather,
	"Item":        item,

	"Where":        where,
	"Abs":          func(c *Call) sym.Value { return sym.NumberOf(c.Typed.Abs(c.Args[0].Number)) },
	"MulHigh":      elementwise(ir.OpUMulHi, 0),
	"LeadingZeros": elementwise(ir.OpClz, 0),
	"OnesCount":    elementwise(ir.OpPopCount, 0),
	"FMA":          elementwise(ir.OpFMA, 0),
	"Sqrt":         elementwise(ir.OpSqrt, 0),
	"FastSqrt":     elementwise(ir.OpSqrt, ir.Approx),
	"FastFMA":      elementwise(ir.OpFMA, ir.Approx),
	"FastDiv":      elementwise(ir.OpDiv, ir.Approx),
	"MinNum":       elementwise(ir.OpMinNum, 0),
	"MaxNum":       elementwise(ir.OpMaxNum, 0),
	"Floor":        elementwise(ir.OpFloor, 0),
	"Ceil":         elementwise(ir.OpCeil, 0),
	"Trunc":        elementwise(ir.OpTrunc, 0),
	"RoundToEven":  elementwise(ir.OpRoundEven, 0),
	"Signbit":      signbit,
	"Copysign":     copysign,
	"isNaN":        isNaN,
	"library":      mathFunction(0),
	"approximate":  mathFunction(ir.Approx),

	"Map":         mapElements,
	"Reduce":      reduce,
	"Scan":        scan(0),
	"ScanReverse": scan(ir.Reverse),
	"Histogram":   histogram,

	"Dot":        dot(false),
	"FastDot":    dot(true),
	"DotF16":     dot(false),
	"DotInt32":   dot(false),
	"DotFloat64": dot(false),
	"DotScaled":  dotScaled,
}
