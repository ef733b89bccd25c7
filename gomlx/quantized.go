package gomlx

import (
	"cmp"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

// quantization is a compute.Quantization whose scale and zero point are two of an op's arguments.
type quantization struct {
	compute.Quantization
	present bool
	first   int
}

func (q *quantization) add(from *compute.Quantization, all args) args {
	q.Quantization, q.present, q.first = *cmp.Or(from, new(compute.Quantization)), from != nil, len(all)
	return append(all, optional{q.Scale}, optional{q.ZeroPoint})
}

func (q *quantization) shapes(in []shapes.Shape) *shapeinference.QuantizationShapes {
	if !q.present {
		return nil
	}
	return &shapeinference.QuantizationShapes{
		Scheme: q.Scheme, Scale: in[q.first], ZeroPoint: in[q.first+1], BlockAxis: q.BlockAxis, BlockSize: q.BlockSize,
		GGMLType: q.GGMLType, QuantizedDType: q.QuantizedDType, PackedDType: q.PackedDType,
	}
}

type blocks = shapeinference.BlockParamLayout

// blocksOf returns how the scales of activations lie, in the terms of those of weights.
func blocksOf(l shapeinference.ActivationParamLayout) blocks {
	const all = 1 << 30
	b := blocks{Present: l.Present(), RowBlockSize: all, ColBlockSize: all, NumColBlocks: 1}
	if l.Kind == shapeinference.ActParamPerRow || l.Kind == shapeinference.ActParamPerRowColBlock {
		b.RowBlockSize = 1
	}
	if l.Kind == shapeinference.ActParamPerColBlock || l.Kind == shapeinference.ActParamPerRowColBlock {
		b.ColBlockSize, b.NumColBlocks = l.ColBlockSize, l.NumColBlocks
	}
	return b
}

// perElement returns a scale or a zero point for each column of some rows, as float32.
func perElement(x graph.Value, b blocks, rows graph.Value, columns int) graph.Value {
	column := x.Graph().Iota(rows.Elem(), 0, columns)
	return x.Reshape(-1).Gather(rows.Div(b.RowBlockSize).Mul(b.NumColBlocks).Add(column.Div(b.ColBlockSize))).Convert(graph.Float32)
}

func lookUp(table [16]float32, codes graph.Value) graph.Value {
	return codes.Graph().Constant(graph.FromSlice(table[:])).Gather(codes.Convert(graph.Int32).And(15))
}

// decode returns the values of a matrix of codes, which are the given rows of what was quantised: as float32, unless there is no scheme.
func (q *quantization) decode(in []graph.Value, codes, rows graph.Value, scales, zeros blocks) graph.Value {
	if q.PackedDType != dtypes.InvalidDType {
		codes = split(codes, 8, q.PackedDType).MergeAxes(1, 2)
	}
	if !present(codes) {
		return codes
	}
	columns := codes.Shape()[1]
	switch q.Scheme {
	case compute.QuantNone:
		return codes
	case compute.QuantGGML:
		return decodeGGML(codes, q.GGMLType)
	case compute.QuantNF4:
		codes = lookUp(compute.NF4LookupTable, codes)
	case compute.QuantFP4:
		codes = lookUp(compute.FP4E2M1LookupTable, codes)
	}
	values := codes.Convert(graph.Float32)
	if zero := in[q.first+1]; present(zero) {
		values = values.Sub(perElement(zero, zeros, rows, columns))
	}
	return values.Mul(perElement(in[q.first], scales, rows, columns))
}

func (f *function) QuantizedGather(table, indices compute.Value, how *compute.Quantization) (compute.Value, error) {
	var q quantization
	var info shapeinference.QuantizedGatherInfo
	return f.one(compute.OpTypeQuantizedGather, q.add(how, args{table, indices}), func(in []shapes.Shape) (_ shapes.Shape, err error) {
		info, err = shapeinference.QuantizedGatherWithInfo(in[0], in[1], q.shapes(in))
		return info.OutputShape, err
	}, func(x []graph.Value) graph.Value {
		batch := x[1].Shape()[:x[1].Rank()-1]
		rows := asIndex(x[1]).Reshape(product(batch), 1).Min(x[0].Shape()[0] - 1).Max(0)
		values := q.decode(x, x[0].Gather(rows, x[0].Indices(1)), rows, info.ScaleLayout, info.ZeroPointLayout)
		return values.Reshape(append(batch, info.K)...).Convert(elems[info.OutputShape.DType])
	})
}

// quantizedDense decodes its operands, and multiplies floats.
type quantizedDense struct {
	compute.FusedQuantizedDenseConfig
	shapeinference.QuantizedDenseInfo
	weights, input, output quantization
}

func newQuantizedDense(config compute.FusedQuantizedDenseConfig, all args) (*quantizedDense, args) {
	d := &quantizedDense{FusedQuantizedDenseConfig: config}
	all = d.weights.add(config.WeightQuantization, all)
	all = d.input.add(config.XQuantization, all)
	return d, d.output.add(config.OutputQuantization, all)
}

func (d *quantizedDense) shapes(in []shapes.Shape) shapeinference.QuantizedDenseConfigShapes {
	return shapeinference.QuantizedDenseConfigShapes{
		WeightQuantization: d.weights.shapes(in), XQuantization: d.input.shapes(in), OutputQuantization: d.output.shapes(in),
		QuantizedMatmul: d.QuantizedMatmul, Activation: d.Activation, WeightLayout: d.WeightLayout,
	}
}

// layer returns the weights, which are the second argument, as float32.
func (d *quantizedDense) layer(in []graph.Value) dense {
	return denseOf(d.weights.decode(in, in[1], in[1].Indices(0), d.WeightScaleLayout, d.WeightZeroPointLayout), d.WeightLayout)
}

func (d *quantizedDense) forward(in []graph.Value) graph.Value {
	batch, bias := in[0].Shape()[:in[0].Rank()-1], in[2]
	x := in[0].Reshape(product(batch), in[0].Shape()[len(batch)])
	rows := x.Indices(0)
	if d.input.present {
		x = d.input.decode(in, x, rows, blocksOf(d.XScaleLayout), blocksOf(d.XZeroPointLayout))
	}
	y := d.layer(in).apply(x.Convert(graph.Float32), graph.Value{})
	if bias.Elem() == graph.Int32 { // which counts in the steps of both operands, whose scales are the same for all terms
		steps := perElement(in[d.input.first], blocksOf(d.XScaleLayout), rows, 1)
		bias = bias.Convert(graph.Float32).Mul(steps).Mul(in[d.weights.first].Reshape(-1).Convert(graph.Float32))
	}
	if present(bias) {
		y = y.Add(wide(bias))
	}
	y = activate(y, d.Activation)
	if d.output.present {
		y = y.Div(perElement(in[d.output.first], blocksOf(d.OutputScaleLayout), rows, d.N)).RoundToEven()
		if zero := in[d.output.first+1]; present(zero) {
			y = y.Add(perElement(zero, blocksOf(d.OutputZeroPointLayout), rows, d.N)).RoundToEven()
		}
	}
	return y.Convert(elems[d.OutputShape.DType]).Reshape(append(batch, d.N)...)
}

func (f *function) FusedQuantizedDense(x, weights, bias compute.Value, config compute.FusedQuantizedDenseConfig) (compute.Value, error) {
	d, all := newQuantizedDense(config, args{x, weights, optional{bias}})
	return f.one(compute.OpTypeFusedQuantizedDense, all, func(in []shapes.Shape) (_ shapes.Shape, err error) {
		d.QuantizedDenseInfo, err = shapeinference.FusedQuantizedDenseWithInfo(in[0], in[1], in[2], d.shapes(in))
		return d.OutputShape, err
	}, d.forward)
}

func (f *function) FusedQuantizedDenseVJP(
	x, weights, bias, y, gradient compute.Value, config compute.FusedQuantizedDenseConfig,
) (dx, dBias compute.Value, err error) {
	d, all := newQuantizedDense(config, args{optional{x}, weights, optional{bias}, optional{y}, gradient})
	return two(f.many(compute.OpTypeFusedQuantizedDenseVJP, all, func(in []shapes.Shape) ([]shapes.Shape, error) {
		dx, dBias, err := shapeinference.FusedQuantizedDenseVJP(in[0], in[1], in[2], in[3], in[4], d.shapes(in))
		if err == nil {
			d.QuantizedDenseInfo, err = shapeinference.FusedQuantizedDenseWithInfo(dx, in[1], in[2], d.shapes(in))
		}
		return []shapes.Shape{dx, dBias}, err
	}, func(in []graph.Value) []graph.Value {
		layer, elem := d.layer(in), in[4].Elem()
		var before graph.Value // the activation
		if d.Activation.Type.VJPRequiresInput() {
			before = layer.apply(wide(in[0]), in[2])
		}
		dx, dy := layer.back(throughActivation(in[3], before, in[4], d.Activation))
		return []graph.Value{dx.Convert(elem), dy.Sum(0).Squeeze(0).Convert(elem)}
	}))
}
