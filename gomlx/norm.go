package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

func checkFloats(x shapes.Shape, axes ...int) error {
	if !x.DType.IsFloat() {
		return notImplemented("elements of type %s", x.DType)
	}
	return checkAxes(x, axes...)
}

func (f *function) FusedSoftmax(x compute.Value, axis int) (compute.Value, error) {
	return f.one(compute.OpTypeFusedSoftmax, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		return in[0], checkFloats(in[0], axis)
	}, func(x []graph.Value) graph.Value { return x[0].Softmax(axis) })
}

// norm scales x to a mean square of 1 over some axes.
type norm struct {
	axes     []int
	epsilon  float64
	centered bool
}

func (n norm) mean(x graph.Value) graph.Value {
	if len(n.axes) == 0 {
		return x
	}
	return x.Mean(n.axes...)
}

// apply returns x normalised, and the factor that did it.
func (n norm) apply(x graph.Value) (y, factor graph.Value) {
	if n.centered {
		x = x.Sub(n.mean(x))
	}
	factor = n.mean(x.Mul(x)).Add(n.epsilon).Rsqrt()
	return x.Mul(factor), factor
}

// back returns the gradient of what was normalised, from that of y.
func (n norm) back(y, factor, gradient graph.Value) graph.Value {
	result := gradient.Sub(y.Mul(n.mean(gradient.Mul(y))))
	if n.centered {
		result = result.Sub(n.mean(gradient))
	}
	return result.Mul(factor)
}

// layerNorm is a norm with a scale and a bias along its own axes.
type layerNorm struct {
	norm
	compute.FusedLayerNormConfig
}

// check sets the norm, for x and its optional scale and bias.
func (n *layerNorm) check(x shapes.Shape, weights ...shapes.Shape) error {
	n.norm = norm{each(orAll(n.Axes, 1, -1), func(axis int) int { return fromEnd(axis, x.Rank()) }), n.Epsilon, !n.RMSNorm}
	slices.Sort(n.axes)
	if err := checkFloats(x, n.axes...); err != nil {
		return err
	}
	for _, w := range weights {
		if sizes := pick(x.Dimensions, n.axes); w.Ok() && (w.IsDynamic() || slices.Min(sizes) < 0 || w.Size() != product(sizes) || !w.DType.IsFloat()) {
			return notImplemented("a scale or a bias of shape %s for axes %v of %s", w, n.axes, x)
		}
	}
	return nil
}

func (n *layerNorm) widen(x graph.Value) graph.Value {
	if n.NormalizationDType == dtypes.Float64 {
		return x.Convert(graph.Float64)
	}
	return wide(x)
}

// weight returns a scale or a bias so that it broadcasts with x.
func (n *layerNorm) weight(w, x graph.Value) graph.Value {
	return spread(w.Convert(x.Elem()).Reshape(pick(x.Shape(), n.axes)...), x.Rank(), n.axes)
}

func (n *layerNorm) scaled(x, scale graph.Value) graph.Value {
	if !present(scale) {
		return x
	}
	return x.Mul(n.weight(scale, x).Add(n.GammaOffset))
}

func (f *function) FusedLayerNorm(x, scale, bias compute.Value, config compute.FusedLayerNormConfig) (compute.Value, error) {
	n := &layerNorm{FusedLayerNormConfig: config}
	return f.one(compute.OpTypeFusedLayerNorm, args{x, optional{scale}, optional{bias}}, func(in []shapes.Shape) (shapes.Shape, error) {
		return in[0], n.check(in[0], in[1:]...)
	}, func(x []graph.Value) graph.Value {
		y, _ := n.apply(n.widen(x[0]))
		y = n.scaled(y, x[1])
		if present(x[2]) {
			y = y.Add(n.weight(x[2], y))
		}
		return y.Convert(x[0].Elem())
	})
}

func (f *function) FusedLayerNormVJP(x, gradient, scale, bias compute.Value, config compute.FusedLayerNormConfig) (dx, dScale, dBias compute.Value, err error) {
	n := &layerNorm{FusedLayerNormConfig: config}
	return three(f.many(compute.OpTypeFusedLayerNormVJP, args{x, gradient, optional{scale}, optional{bias}}, func(in []shapes.Shape) ([]shapes.Shape, error) {
		if !sameType(in[0], in[1]) {
			return nil, fmt.Errorf("%s is no gradient of %s", in[1], in[0])
		}
		return []shapes.Shape{in[0], in[2], in[3]}, n.check(in[0], in[2:]...)
	}, func(x []graph.Value) []graph.Value {
		y, factor := n.apply(n.widen(x[0]))
		dy := n.widen(x[1])
		total := func(terms, weight graph.Value) graph.Value {
			if !present(weight) {
				return weight
			}
			batch := others(y.Rank(), n.axes)
			rows := terms.Transpose(slices.Concat(batch, n.axes)...).Reshape(product(pick(y.Shape(), batch)), product(weight.Shape()))
			return rows.Sum(0).Reshape(weight.Shape()...).Convert(weight.Elem())
		}
		return []graph.Value{n.back(y, factor, n.scaled(dy, x[2])).Convert(x[0].Elem()), total(dy.Mul(y), x[2]), total(dy, x[3])}
	}))
}

// batchNorm adds an op on x and vectors along its axis of features. Build gets those so that they broadcast, all widened.
// Its first result is like x, and the others are vectors.
func (f *function) batchNorm(
	op compute.OpType, args args, results int, epsilon float32, axis int, build func(n norm, x []graph.Value) []graph.Value,
) ([]compute.Value, error) {
	var n norm
	return f.many(op, args, func(in []shapes.Shape) ([]shapes.Shape, error) {
		axis = fromEnd(axis, in[0].Rank())
		if err := checkFloats(in[0], axis); err != nil {
			return nil, err
		}
		for _, shape := range in[1:] {
			if !sameType(shape, in[0]) && (shape.DType != in[0].DType || !slices.Equal(shape.Dimensions, in[0].Dimensions[axis:axis+1])) {
				return nil, fmt.Errorf("%s has no element for each feature of %s", shape, in[0])
			}
		}
		n = norm{others(in[0].Rank(), []int{axis}), float64(epsilon), true}
		return []shapes.Shape{in[0], in[1], in[1]}[:results], nil
	}, func(x []graph.Value) []graph.Value {
		out := build(n, each(x, func(v graph.Value) graph.Value {
			if v.Rank() == 1 {
				v = spread(v, x[0].Rank(), []int{axis})
			}
			return wide(v)
		}))
		for i := range out {
			out[i] = out[i].Reshape(x[min(i, 1)].Shape()...).Convert(x[0].Elem())
		}
		return out
	})
}

func (f *function) BatchNormForInference(x, scale, bias, mean, variance compute.Value, epsilon float32, axis int) (compute.Value, error) {
	all := args{x, scale, bias, mean, variance}
	results, err := f.batchNorm(compute.OpTypeBatchNormForInference, all, 1, epsilon, axis, func(n norm, x []graph.Value) []graph.Value {
		return []graph.Value{x[0].Sub(x[3]).Mul(x[4].Add(n.epsilon).Rsqrt().Mul(x[1])).Add(x[2])}
	})
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func (f *function) BatchNormForTraining(x, scale, bias compute.Value, epsilon float32, axis int) (y, mean, variance compute.Value, err error) {
	return three(f.batchNorm(compute.OpTypeBatchNormForTraining, args{x, scale, bias}, 3, epsilon, axis, func(n norm, x []graph.Value) []graph.Value {
		y, _ := n.apply(x[0])
		centered := x[0].Sub(n.mean(x[0]))
		return []graph.Value{y.Mul(x[1]).Add(x[2]), n.mean(x[0]), n.mean(centered.Mul(centered))}
	}))
}

func (f *function) BatchNormGradient(x, scale, mean, variance, gradient compute.Value, epsilon float32, axis int) (dx, dScale, dBias compute.Value, err error) {
	all := args{x, scale, mean, variance, gradient}
	return three(f.batchNorm(compute.OpTypeBatchNormGradient, all, 3, epsilon, axis, func(n norm, x []graph.Value) []graph.Value {
		factor, dy := x[3].Add(n.epsilon).Rsqrt(), x[4]
		y := x[0].Sub(x[2]).Mul(factor)
		return []graph.Value{n.back(y, factor.Mul(x[1]), dy), reduce(dy.Mul(y), graph.Sum, n.axes), reduce(dy, graph.Sum, n.axes)}
	}))
}
