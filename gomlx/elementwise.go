package gomlx

import (
	"errors"
	"fmt"
	"math"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

func (f *function) unary(op compute.OpType, x compute.Value, apply func(graph.Value) graph.Value) (compute.Value, error) {
	return f.one(op, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		if op != compute.OpTypeIsFinite && op != compute.OpTypeIsNaN {
			return shapeinference.UnaryOp(op, in[0])
		}
		if !in[0].DType.IsFloat() {
			return shapes.Invalid(), fmt.Errorf("want floats, got %s", in[0])
		}
		return withDType(in[0], dtypes.Bool), nil
	}, func(x []graph.Value) graph.Value { return apply(x[0]) })
}

type binaryFunc = func(x graph.Value, y graph.Operand) graph.Value

func (f *function) binary(op compute.OpType, x, y compute.Value, apply binaryFunc) (compute.Value, error) {
	return f.broadcasting(op, args{x, y}, func(in []shapes.Shape) (shapes.Shape, error) {
		if shapeinference.ComparisonOperations.Has(op) {
			return shapeinference.ComparisonOp(op, in[0], in[1])
		}
		return shapeinference.BinaryOp(op, in[0], in[1])
	}, func(x []graph.Value) graph.Value { return apply(x[0], x[1]) })
}

// broadcasting adds an elementwise op. In GoMLX a dynamic axis never broadcasts, even if its size turns out to be 1.
func (f *function) broadcasting(
	op compute.OpType, args args, infer func([]shapes.Shape) (shapes.Shape, error), build func([]graph.Value) graph.Value,
) (compute.Value, error) {
	var declared []shapes.Shape
	return f.one(op, args, func(in []shapes.Shape) (shapes.Shape, error) {
		declared = in
		return infer(in)
	}, func(x []graph.Value) graph.Value {
		result := build(x)
		for i, shape := range declared {
			for axis, size := range shape.Dimensions {
				if size == shapes.DynamicDim && present(result) && x[i].Shape()[axis] != result.Shape()[axis] {
					return fail(result, "the sizes of dynamic axis %d mismatch: %v", axis, x)
				}
			}
		}
		return result
	})
}

func (f *function) Where(condition, then, otherwise compute.Value) (compute.Value, error) {
	return f.broadcasting(compute.OpTypeWhere, args{condition, then, otherwise}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Where(in[0], in[1], in[2])
	}, func(x []graph.Value) graph.Value { return x[0].Where(x[1], x[2]) })
}

func (f *function) Clamp(low, x, high compute.Value) (compute.Value, error) {
	x, err := f.Max(x, low)
	if err != nil {
		return nil, err
	}
	return f.Min(x, high)
}

func (f *function) Identity(x compute.Value) (compute.Value, error) {
	return f.one(compute.OpTypeIdentity, args{x}, likeFirst, func(x []graph.Value) graph.Value { return x[0] })
}

func (f *function) OptimizationBarrier(operands ...compute.Value) ([]compute.Value, error) {
	return f.many(compute.OpTypeOptimizationBarrier, operands, func(in []shapes.Shape) ([]shapes.Shape, error) {
		if len(in) == 0 {
			return nil, errors.New("want an operand")
		}
		return in, nil
	}, func(x []graph.Value) []graph.Value { return x })
}

func (f *function) SchedulingBarrier(x compute.Value, dependencies ...compute.Value) (compute.Value, error) {
	if result, ok, err := f.userResult(dependencies); ok {
		return result, err
	}
	return f.one(compute.OpTypeSchedulingBarrier, append(args{x}, dependencies...), likeFirst, func(x []graph.Value) graph.Value {
		return x[0].After(x[1:]...)
	})
}

func isFinite(x graph.Value) graph.Value { return x.Abs().Less(math.Inf(1)) }

// sign keeps zeros and NaN.
func sign(x graph.Value) graph.Value {
	if !x.Elem().IsUnsigned() {
		x = x.Less(0).Where(-1, x)
	}
	return x.Greater(0).Where(1, x)
}

// power squares and multiplies for integers.
func power(x graph.Value, exponent graph.Operand) graph.Value {
	if x.Elem().IsFloat() {
		return x.Pow(exponent)
	}
	y, result, square := exponent.(graph.Value), x.Graph().Scalar(x.Elem(), 1), x
	for bit := range 8 * x.Elem().Bytes() {
		result, square = y.ShiftRight(bit).And(1).Equal(1).Where(result.Mul(square), result), square.Mul(square)
	}
	return y.Less(0).And(x.Abs().NotEqual(1)).Where(0, result)
}

// shiftAs shifts to the right in a type of the same width, whose sign says what comes in.
func shiftAs(types map[int]graph.Elem) binaryFunc {
	return func(x graph.Value, n graph.Operand) graph.Value {
		elem := types[x.Elem().Bytes()]
		return x.Bitcast(elem).ShiftRight(n.(graph.Value).Bitcast(elem)).Bitcast(x.Elem())
	}
}

// totalOrder returns integers in the order −NaN < −∞ < −0 < +0 < +∞ < +NaN.
func totalOrder(x graph.Value) graph.Value {
	if !x.Elem().IsFloat() {
		return x
	}
	bits := x.Bitcast(signedOf[x.Elem().Bytes()])
	return bits.Less(0).Where(bits.Xor(x.Graph().Highest(bits.Elem())), bits)
}

func inTotalOrder(compare binaryFunc) binaryFunc {
	return func(x graph.Value, y graph.Operand) graph.Value {
		return compare(totalOrder(x), totalOrder(y.(graph.Value)))
	}
}

// wide returns narrow floats as float32.
func wide(x graph.Value) graph.Value {
	if x.Elem().IsFloat() && x.Elem().Bytes() < 4 {
		return x.Convert(graph.Float32)
	}
	return x
}
