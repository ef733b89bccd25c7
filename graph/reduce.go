package graph

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// Reduce combines x along some axes, or with none given along all. It keeps them with size 1, so that the result broadcasts
// with x; [Value.Squeeze] removes them. Narrow floats are carried in float32.
func (x Value) Reduce(how Combine, axes ...int) Value {
	axes, ok := x.axes(axes)
	if !ok {
		return x.failed()
	}
	slices.Sort(axes)
	return op(prim.Reduce, &prim.Attr{Axes: axes, Combine: prim.Op(how)}, x)
}

// Sum is Reduce by [Sum].
func (x Value) Sum(axes ...int) Value { return x.Reduce(Sum, axes...) }

// All is Reduce by [And].
func (x Value) All(axes ...int) Value { return x.Reduce(And, axes...) }

// Mean is the sum over the number of elements. Integers are summed in 64 bits.
func (x Value) Mean(axes ...int) Value {
	axes, ok := x.axes(axes)
	if !ok {
		return x.failed()
	}
	count := x.g.Scalar(Int64, 1)
	for _, axis := range axes {
		count = count.Mul(x.Dim(axis))
	}
	if x.Elem().IsInt() && x.Elem().Bytes() < 8 {
		return x.Convert(Int64).Sum(axes...).Div(count).Convert(x.Elem())
	}
	return x.wide(func(x Value) Value { return x.Sum(axes...).Div(count.Convert(x.Elem())) })
}

// ArgMax returns the first Int64 index of the greatest element along an axis, or of a NaN. It keeps the axis with size 1.
func (x Value) ArgMax(axis int) Value { return x.first(x.Reduce(Maximum, axis), axis) }

// ArgMin is ArgMax for the least.
func (x Value) ArgMin(axis int) Value { return x.first(x.Reduce(Minimum, axis), axis) }

func (x Value) first(extreme Value, axis int) Value {
	x.g.Assert(x.Dim(axis).Greater(0), "an empty axis has no greatest or least element")
	return x.Equal(extreme).Or(x.IsNaN()).Where(x.Indices(axis), math.MaxInt64).Reduce(Minimum, axis)
}

// Scan returns the running sums, or other combinations, along an axis. Each includes its own element.
func (x Value) Scan(how Combine, axis int) Value {
	return x.alongAxis(prim.Scan, prim.Attr{Axis: axis, Combine: prim.Op(how)})
}

// Softmax returns eˣ, scaled to sum to 1 along an axis.
func (x Value) Softmax(axis int) Value {
	return x.wide(func(x Value) Value {
		powers := x.Sub(x.Reduce(Maximum, axis)).Exp()
		return powers.Div(powers.Sum(axis))
	})
}

// LogSoftmax returns the logarithm of the softmax.
func (x Value) LogSoftmax(axis int) Value {
	return x.wide(func(x Value) Value {
		shifted := x.Sub(x.Reduce(Maximum, axis))
		return shifted.Sub(shifted.Exp().Sum(axis).Log())
	})
}

// Normalize returns (x − mean)/√(variance + epsilon) over some axes: a layer norm, before its scale and bias.
func (x Value) Normalize(epsilon float64, axes ...int) Value {
	return x.wide(func(x Value) Value { return x.Sub(x.Mean(axes...)).NormalizeRMS(epsilon, axes...) })
}

// NormalizeRMS returns x/√(mean(x²) + epsilon) over some axes.
func (x Value) NormalizeRMS(epsilon float64, axes ...int) Value {
	return x.wide(func(x Value) Value { return x.Mul(x.Mul(x).Mean(axes...).Add(epsilon).Rsqrt()) })
}
