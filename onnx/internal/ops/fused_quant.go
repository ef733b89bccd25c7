package ops

import (
	"slices"

	"github.com/tilego/tilego/graph"
)

// fusedQuantOps are what ONNX Runtime's quantisers write, besides the standard ops.
var fusedQuantOps = table{
	"QuantizeLinear":   quantOps["QuantizeLinear"],
	"DequantizeLinear": quantOps["DequantizeLinear"],

	"DynamicQuantizeMatMul": op(3, 5, "", func(c *Call) value {
		a := c.quantizeByRange(c.in(0))
		return c.plus(c.scaledMatMul(a[0], c.in(1), a[1], c.in(2), &a[2], c.zeroPoint(3)), 4)
	}),
	"MatMulIntegerToFloat": op(4, 7, "", func(c *Call) value {
		return c.plus(c.scaledMatMul(c.in(0), c.in(1), c.in(2), c.in(3), c.zeroPoint(4), c.zeroPoint(5)), 6).Convert(c.in(2).Elem())
	}),
	"QGemm":                op(1, 9, "alpha transA transB", quantizedGemm),
	"MatMulNBits":          op(3, 6, "K N accuracy_level bits block_size", matMulNBits),
	"GatherBlockQuantized": op(3, 4, "bits block_size gather_axis quantize_axis", gatherBlockQuantized).with(takesPacked),
	"DynamicQuantizeLSTM":  tuple(3, 12, 3, recurrentAttributes+"input_forget", quantizedLSTM),

	"QLinearAdd":               op(2, 8, "", func(c *Call) value { return c.requantize(c.real(0).Add(c.real(3)), 6, c.in(0)) }),
	"QLinearMul":               op(2, 8, "", func(c *Call) value { return c.requantize(c.real(0).Mul(c.real(3)), 6, c.in(0)) }),
	"QLinearSigmoid":           qLinear("", func(_ *Call, x value) value { return x.Sigmoid() }),
	"QLinearLeakyRelu":         qLinear("alpha", func(c *Call, x value) value { return leakyReLU(x, c.float("alpha", 0.01)) }),
	"QLinearAveragePool":       qLinear(windowAttributes+"ceil_mode channels_last count_include_pad", averagePool),
	"QLinearGlobalAveragePool": qLinear("channels_last", func(c *Call, x value) value { return x.Mean(c.space(x)...) }),
	"QLinearSoftmax":           qLinear("axis opset", qLinearSoftmax),
	"QLinearConcat":            op(5, many, "axis", qLinearConcat),
}

func takesPacked(o *Op) { o.TakesPacked = true }

func (c *Call) scaledMatMul(a, b, scaleA, scaleB value, zeroA, zeroB *value) value {
	return c.integerMatMul(a, b, zeroA, zeroB).Convert(graph.Float32).Mul(widened(perRow(scaleA)).Mul(widened(scaleB)))
}

// real returns the numbers that an input stands for, by the scale and the zero point that follow it.
func (c *Call) real(input int) value {
	return c.dequantize(c.in(input), c.in(input+1), c.zeroPoint(input+2))
}

// requantize quantises x to the type of model, by an input that is a scale and the zero point that follows it.
func (c *Call) requantize(x value, scale int, model value) value {
	return c.quantize(x.Div(c.in(scale).Reshape()), c.zeroPoint(scale+1), model.Elem())
}

func qLinear(attributes string, f func(*Call, value) value) *Op {
	return op(2, 5, attributes, func(c *Call) value {
		if c.flag("channels_last") {
			return c.requantize(c.moveAxis(f(c, c.moveAxis(c.real(0), -1, 1)), 1, -1), 3, c.in(0))
		}
		return c.requantize(f(c, c.real(0)), 3, c.in(0))
	})
}

func qLinearSoftmax(c *Call, x value) value {
	if c.int("opset", 13) >= 13 {
		return x.Softmax(c.int("axis", -1))
	}
	return c.flatten(x, c.int("axis", -1)).Softmax(1).Reshape(x.Shape()...)
}

func qLinearConcat(c *Call) value {
	var parts []value
	for input := 2; input < len(c.Inputs); input += 3 {
		parts = append(parts, c.real(input))
	}
	return c.requantize(concat(c.int("axis", 0), parts), 0, c.in(1))
}

func quantizedGemm(c *Call) value {
	sums := c.integerMatMul(c.transposed(0, "transA"), c.transposed(3, "transB"), c.zeroPoint(2), c.zeroPoint(5))
	y := c.plus(sums, 6).Convert(graph.Float32).Mul(scaled(c.in(1).Mul(c.in(4)), c.float("alpha", 1)))
	if !c.has(7) {
		return y
	}
	return c.requantize(y, 7, c.in(8))
}

// unpacked gives a byte to each of the first count integers that are packed in the bytes along the last axis.
func (c *Call) unpacked(x value, count int) value {
	bits := c.size("bits", 4)
	c.require(8%bits == 0 && x.Elem() == graph.Uint8, "integers of %d bits in %v are not supported", bits, x)
	shifts := c.Graph.Iota(graph.Uint8, 0, 8/bits).Mul(bits)
	return x.ExpandDims(-1).ShiftRight(shifts).And(1<<bits-1).MergeAxes(-2, -1).Slice(-1, 0, count)
}

func matMulNBits(c *Call) value {
	c.require(!c.has(4), "g_idx is not supported")
	a, k, n, block := c.in(0), c.size("K", 0), c.size("N", 0), c.size("block_size", 0)
	blocks := ceilDiv(k, block)
	codes := c.unpacked(c.in(1).Reshape(n, blocks, -1), block).Convert(graph.Float32)
	zeros := like(codes, 1<<(c.size("bits", 4)-1))
	switch {
	case c.has(3) && c.in(3).Elem() == graph.Uint8:
		zeros = c.unpacked(c.in(3).Reshape(n, -1), blocks).ExpandDims(2)
	case c.has(3):
		zeros = c.in(3).Reshape(n, blocks, 1)
	}
	weights := codes.Sub(zeros.Convert(graph.Float32)).Mul(widened(c.in(2)).Reshape(n, blocks, 1)).MergeAxes(1, 2).Slice(1, 0, k)
	return c.plus(a.MatMulTo(widened(a).Elem(), weights.Convert(a.Elem()).Transpose()), 5).Convert(a.Elem())
}

func gatherBlockQuantized(c *Call) value {
	codes, scales := c.in(0), c.in(2)
	zeros, axis := like(codes, 0).Broadcast(scales.Shape()...), c.axis(c.int("quantize_axis", 1), codes.Rank())
	if c.has(3) {
		zeros = c.in(3)
	}
	if !c.WasPacked[0] && codes.Elem() == graph.Uint8 {
		bits := c.size("bits", 4)
		codes = c.unpacked(codes, c.dim(codes, -1)*8/bits)
		if c.has(3) {
			zeros = c.unpacked(zeros, c.dim(scales, -1))
		} else {
			zeros = zeros.Add(1 << (bits - 1))
		}
	}
	// The rows are picked first, so that the whole table is never dequantised.
	from := c.axis(c.int("gather_axis", 0), codes.Rank())
	index := c.in(1).Less(0).Where(c.in(1).Add(c.dim(codes, from)), c.in(1))
	rows := func(x value) value { return c.pick(x, from, index).Convert(graph.Float32) }
	blocks := func(x value) value {
		return rows(c.repeat(x, axis, c.size("block_size", 128), true).Slice(axis, 0, c.dim(codes, axis)))
	}
	return rows(codes).Sub(blocks(zeros)).Mul(blocks(scales)).Convert(scales.Elem())
}

// quantizedLSTM dequantises the weights, and leaves the activations as they are.
func quantizedLSTM(c *Call) []value {
	plain := *c
	plain.Inputs = slices.Clone(c.Inputs)
	for i := range 2 {
		weights := c.in(1 + i).Convert(graph.Float32)
		each := func(input int) value { return c.in(input).Convert(graph.Float32).Reshape(c.dim(weights, 0), 1, -1) }
		plain.Inputs[1+i] = weights.Sub(each(9 + 2*i)).Mul(each(8 + 2*i)).Transpose()
	}
	return lstm(&plain)
}
