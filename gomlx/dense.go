package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

// dense is a layer's weights as a matrix of inputs by outputs.
type dense struct {
	weights graph.Value
	outputs []int // the shape of what one input gives
	turned  bool  // the layer keeps them as outputs by inputs
}

func denseOf(weights graph.Value, layout compute.DenseLayout) dense {
	shape := weights.Shape()
	if layout == compute.DenseLayoutOutputsInput {
		outputs := shape[:len(shape)-1]
		return dense{weights.Reshape(product(outputs), shape[len(shape)-1]).Transpose(), outputs, true}
	}
	return dense{weights.Reshape(shape[0], product(shape[1:])), shape[1:], false}
}

// apply returns x·weights + bias, in at least float32.
func (d dense) apply(x, bias graph.Value) graph.Value {
	batch := x.Shape()[:x.Rank()-1]
	y := x.Reshape(product(batch), x.Shape()[len(batch)]).MatMulTo(wide(x).Elem(), d.weights)
	if present(bias) {
		y = y.Add(bias.Convert(y.Elem()).Reshape(-1))
	}
	return y.Reshape(slices.Concat(batch, d.outputs)...)
}

// back returns the gradient of the input, and that of the output as a matrix.
func (d dense) back(gradient graph.Value) (input, output graph.Value) {
	batch := gradient.Shape()[:gradient.Rank()-len(d.outputs)]
	output = gradient.Reshape(product(batch), product(d.outputs))
	return output.MatMul(d.weights.Transpose()).Reshape(append(batch, d.weights.Shape()[0])...), output
}

func (f *function) FusedDense(x, weights, bias compute.Value, config compute.DenseConfig) (compute.Value, error) {
	return f.one(compute.OpTypeFusedDense, args{x, weights, optional{bias}}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.FusedDense(in[0], in[1], in[2], config)
	}, func(x []graph.Value) graph.Value {
		return activate(denseOf(x[1], config.WeightLayout).apply(x[0], x[2]), config.Activation).Convert(x[0].Elem())
	})
}

func (f *function) FusedDenseVJP(x, weights, bias, y, gradient compute.Value, config compute.DenseConfig) (dx, dWeights, dBias compute.Value, err error) {
	return three(f.many(compute.OpTypeFusedDenseVJP, args{x, weights, optional{bias}, optional{y}, gradient}, func(in []shapes.Shape) ([]shapes.Shape, error) {
		dx, dWeights, dBias, err := shapeinference.FusedDenseVJP(in[0], in[1], in[2], in[3], in[4], config)
		return []shapes.Shape{dx, dWeights, dBias}, err
	}, func(in []graph.Value) []graph.Value {
		x, weights, bias, d := in[0], in[1], in[2], denseOf(in[1], config.WeightLayout)
		dx, dy := d.back(throughActivation(in[3], graph.Value{}, in[4], config.Activation).Convert(x.Elem()))
		left, right := x.Reshape(dy.Shape()[0], d.weights.Shape()[0]), dy
		if d.turned {
			left, right = right, left
		}
		if present(bias) {
			bias = dy.Sum(0).Reshape(bias.Shape()...)
		}
		return []graph.Value{dx, left.Transpose().MatMul(right).Reshape(weights.Shape()...), bias}
	}))
}

func (f *function) FusedAttentionQKVProjection(x, weights, biasQ, biasK, biasV compute.Value, querySize, keySize int) (q, k, v compute.Value, err error) {
	sizes, all := []int{querySize, keySize, keySize}, args{x, weights, optional{biasQ}, optional{biasK}, optional{biasV}}
	return three(f.many(compute.OpTypeFusedAttentionQKVProjection, all, func(in []shapes.Shape) ([]shapes.Shape, error) {
		joined, err := shapeinference.FusedDense(in[0], in[1], shapes.Invalid(), compute.DenseConfig{})
		if err != nil {
			return nil, err
		}
		if in[1].Rank() != 2 || slices.Min(sizes) <= 0 || joined.Dim(-1) != querySize+2*keySize {
			return nil, fmt.Errorf("the weights %s do not give sizes %v", in[1], sizes)
		}
		return each(sizes, func(size int) shapes.Shape {
			part := joined.Clone()
			part.Dimensions[part.Rank()-1] = size
			return part
		}), nil
	}, func(x []graph.Value) (parts []graph.Value) {
		joined, start := denseOf(x[1], compute.DenseLayoutInputOutputs).apply(x[0], graph.Value{}), 0
		for i, size := range sizes {
			part := joined.Slice(-1, start, start+size)
			if bias := x[2+i]; present(bias) {
				part = part.Add(wide(bias))
			}
			parts, start = append(parts, part.Convert(x[0].Elem())), start+size
		}
		return parts
	}))
}
