package front

import (
	"fmt"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Format is the element format of a scaled dot's operand.
type Format uint8

// The formats, which are those of the OCP microscaling specification and the two 16-bit floats.
const (
	E4M3 Format = iota
	E5M2
	E2M3 // in the low six bits of a byte, as is the next
	E3M2
	E2M1 // two to a byte, the first in the low half
	BF16
	F16
)

var formats = [...]struct {
	name               string
	kind               ir.Kind // or I8 if the IR has none for it
	exponent, mantissa int64
}{
	E4M3: {name: "e4m3", kind: ir.F8E4M3},
	E5M2: {name: "e5m2", kind: ir.F8E5M2},
	E2M3: {"e2m3", ir.I8, 2, 3},
	E3M2: {"e3m2", ir.I8, 3, 2},
	E2M1: {"e2m1", ir.I8, 2, 1},
	BF16: {name: "bf16", kind: ir.BF16},
	F16:  {name: "f16", kind: ir.F16},
}

func (f Format) String() string { return formats[f].name }

// Scaled is an operand of [DotScaled].
type Scaled struct {
	Values *ir.Value // floats of the format, or integers that hold their bits
	Format Format

	// Scales is nil, or has a row for each row of the left operand or each column of the right one, and a column for each
	// run of the summed axis. An i8 n stands for 2ⁿ⁻¹²⁷, but 0 for zero and 255 for NaN. A float stands for itself.
	Scales *ir.Value

	PackOuter bool // E2M1 pairs lie along the axis that is not summed
}

// DotScaled returns acc + x·y, with each operand multiplied by its scales and rounded to bf16, or to f16 if one is F16.
func DotScaled(b *ir.Builder, x, y Scaled, acc *ir.Value) (*ir.Value, error) {
	kind, rank := ir.BF16, acc.Type.Shape.Rank()
	if x.Format == F16 || y.Format == F16 {
		kind = ir.F16
	}
	if rank < 2 || x.Values.Type.Shape.Rank() != rank || y.Values.Type.Shape.Rank() != rank {
		return nil, fmt.Errorf("cannot multiply %v by %v into %v", x.Values.Type, y.Values.Type, acc.Type)
	}
	left, err := x.dequantize(b, kind, rank-1, rank-2)
	if err != nil {
		return nil, err
	}
	right, err := y.dequantize(b, kind, rank-2, rank-1)
	if err != nil {
		return nil, err
	}
	return b.Dot(left, right, acc, 0), nil
}

func (s Scaled) dequantize(b *ir.Builder, kind ir.Kind, summed, outer int) (*ir.Value, error) {
	x, format := s.Values, formats[s.Format]
	switch from := x.Type.Elem; {
	case from == format.kind:
	case from.IsInt() && from.Bits() == format.kind.Bits():
		x = b.Convert(ir.OpBitcast, x, format.kind)
	default:
		return nil, fmt.Errorf("%v does not hold %v", x.Type, s.Format)
	}
	if s.Format == E2M1 && s.PackOuter {
		x = unpackNibbles(b, x, outer)
	} else if s.Format == E2M1 {
		x = unpackNibbles(b, x, summed)
	}
	if format.kind == ir.I8 {
		x = widenMinifloat(b, x, format.exponent, format.mantissa)
	}
	if s.Scales != nil {
		scales, err := spreadScales(b, s.Scales, x.Type.Shape, summed, outer)
		if err != nil {
			return nil, err
		}
		x = b.Arith(ir.OpMul, b.Convert(ir.OpFConvert, x, ir.F32), scales)
	}
	return b.Convert(ir.OpFConvert, x, kind), nil
}

// unpackNibbles doubles axis. Each nibble ends up in the low half of a byte, below bits that mean nothing.
func unpackNibbles(b *ir.Builder, x *ir.Value, axis int) *ir.Value {
	shape := x.Type.Shape
	x = b.Reshape(x, ir.ShapeOf(slices.Insert(shape.Dims(), axis+1, 1)...))
	pairs := b.Concat(axis+1, x, b.Arith(ir.OpLShr, x, b.Int(x.Type, 4)))
	return b.Reshape(pairs, shape.WithDim(axis, 2*shape.Dim(axis)))
}

// widenMinifloat lines the fields up with those of an f16, subnormals included, and then corrects the bias.
func widenMinifloat(b *ir.Builder, x *ir.Value, exponent, mantissa int64) *ir.Value {
	x = b.Convert(ir.OpZExt, x, ir.I16)
	field := func(mask, shift int64) *ir.Value {
		return b.Arith(ir.OpShl, b.Arith(ir.OpAnd, x, b.Int(x.Type, mask)), b.Int(x.Type, shift))
	}
	width, bias := exponent+mantissa, 1<<(exponent-1)-1
	half := b.Convert(ir.OpBitcast, b.Arith(ir.OpOr, field(1<<width-1, 10-mantissa), field(1<<width, 15-width)), ir.F16)
	wide := b.Convert(ir.OpFConvert, half, ir.F32)
	return b.Arith(ir.OpMul, wide, b.Float(wide.Type, math.Ldexp(1, 15-bias)))
}

// spreadScales returns the f32 scale of every element of an operand of the given shape.
func spreadScales(b *ir.Builder, scales *ir.Value, shape ir.Shape, summed, outer int) (*ir.Value, error) {
	t, last := scales.Type, shape.Rank()-1
	if t.Shape.Rank() != shape.Rank() || shape.Dim(summed)%t.Shape.Dim(last) != 0 || t.Elem != ir.I8 && !t.Elem.IsFloat() ||
		t.Shape != shape.WithDim(last-1, shape.Dim(outer)).WithDim(last, t.Shape.Dim(last)) {
		return nil, fmt.Errorf("%v cannot scale an operand of shape %v", t, shape)
	}
	if t.Elem == ir.I8 {
		power := b.Convert(ir.OpZExt, scales, ir.I32)
		scales = b.Convert(ir.OpBitcast, b.Arith(ir.OpShl, power, b.Int(power.Type, 23)), ir.F32)
		scales = b.Select(b.Cmp(ir.Eq, power, b.Int(power.Type, 255)), b.Float(scales.Type, math.NaN()), scales)
	}
	scales = b.Convert(ir.OpFConvert, scales, ir.F32)
	if summed != last {
		order := make([]int, last+1)
		for axis := range order {
			order[axis] = axis
		}
		order[summed], order[outer] = outer, summed
		scales = b.Permute(scales, order...)
	}
	runs := ir.ShapeOf(slices.Insert(scales.Type.Shape.Dims(), summed+1, 1)...)
	spread := b.Broadcast(b.Reshape(scales, runs), runs.WithDim(summed+1, shape.Dim(summed)/runs.Dim(summed)))
	return b.Reshape(spread, shape), nil
}
