package gomlx

import (
	"cmp"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

// factor is an operand of a general product, with the axes that are summed over and those of its batch.
type factor struct {
	graph.Value
	terms, batch []int
}

// dot returns a product whose axes are the batch, what is left of x's, and what is left of y's.
func dot(elem graph.Elem, x, y factor) graph.Value {
	if !present(x.Value) || !present(y.Value) {
		return x.Value
	}
	rows, columns := others(x.Rank(), x.terms, x.batch), others(y.Rank(), y.terms, y.batch)
	batch := pick(x.Shape(), x.batch)
	if !slices.Equal(batch, pick(y.Shape(), y.batch)) || !slices.Equal(pick(x.Shape(), x.terms), pick(y.Shape(), y.terms)) {
		return fail(x.Value, "the sizes of %v and %v mismatch", x, y)
	}
	matrices := func(x factor, rows, columns []int) graph.Value {
		shape := append(slices.Clone(batch), product(pick(x.Shape(), rows)), product(pick(x.Shape(), columns)))
		return transpose(x.Value, slices.Concat(x.batch, rows, columns)...).Reshape(shape...)
	}
	result := matrices(x, rows, x.terms).MatMulTo(elem, matrices(y, y.terms, columns))
	return result.Reshape(slices.Concat(batch, pick(x.Shape(), rows), pick(y.Shape(), columns))...)
}

func (f *function) DotGeneral(
	x compute.Value, xTerms, xBatch []int, y compute.Value, yTerms, yBatch []int, config compute.DotGeneralConfig,
) (compute.Value, error) {
	var sum, out graph.Elem
	return f.one(compute.OpTypeDotGeneral, args{x, y}, func(in []shapes.Shape) (shapes.Shape, error) {
		shape, err := shapeinference.DotGeneral(in[0], xTerms, xBatch, in[1], yTerms, yBatch, config)
		counted := func(axes []int, of shapes.Shape) []int {
			return each(axes, func(axis int) int { return fromEnd(axis, of.Rank()) })
		}
		xTerms, xBatch, yTerms, yBatch = counted(xTerms, in[0]), counted(xBatch, in[0]), counted(yTerms, in[1]), counted(yBatch, in[1])
		sum, out = elems[cmp.Or(config.AccumulatorDType, in[0].DType)], elems[shape.DType]
		return shape, err
	}, func(in []graph.Value) graph.Value {
		x, y, elem := in[0], in[1], sum
		if x.Elem().IsFloat() != sum.IsFloat() {
			x, y = x.Convert(sum), y.Convert(sum)
		}
		if sum.IsFloat() && out.IsFloat() && out.Bytes() > sum.Bytes() {
			elem = out // narrow floats are summed in float32 anyway
		}
		return dot(elem, factor{x, xTerms, xBatch}, factor{y, yTerms, yBatch}).Convert(out)
	})
}

func (f *function) ConvGeneral(
	x, kernel compute.Value, axes compute.ConvolveAxesConfig, strides []int, paddings [][2]int, spacings, dilations []int,
	channelGroups, batchGroups int,
) (compute.Value, error) {
	axes, channelGroups, batchGroups = axes.Clone(), max(channelGroups, 1), max(batchGroups, 1)
	space := len(axes.InputSpatial)
	w := newWindow(space, nil, strides, spacings, dilations, paddings)
	return f.one(compute.OpTypeConvGeneral, args{x, kernel}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.ConvGeneral(in[0], in[1], axes, w.strides, w.paddings, w.spacings, w.dilations, channelGroups, batchGroups)
	}, func(in []graph.Value) graph.Value {
		x := in[0].Transpose(append([]int{axes.InputBatch, axes.InputChannels}, axes.InputSpatial...)...)
		weights := in[1].Transpose(append([]int{axes.KernelOutputChannels, axes.KernelInputChannels}, axes.KernelSpatial...)...)
		if batchGroups > 1 { // each part of the batch becomes a group of channels
			x = x.SplitAxis(0, batchGroups, x.Shape()[0]/batchGroups).Transpose(append([]int{1, 0}, upTo(space + 3)[2:]...)...).MergeAxes(1, 2)
		}
		options := graph.ConvOptions{Strides: w.strides, Dilations: w.dilations, Groups: channelGroups * batchGroups}
		for i, padding := range w.paddings {
			x = pad(x, 2+i, min(padding[0], 0), min(padding[1], 0), w.spacings[i]-1, 0)
			options.Before, options.After = append(options.Before, max(padding[0], 0)), append(options.After, max(padding[1], 0))
		}
		return x.Conv(weights, options).Transpose(inverse(append([]int{axes.OutputBatch, axes.OutputChannels}, axes.OutputSpatial...))...)
	})
}
