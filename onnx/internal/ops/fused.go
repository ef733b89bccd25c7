package ops

import (
	"slices"

	"github.com/tilego/tilego/graph"
)

// fusedOps are what ONNX Runtime's optimiser makes of several standard ops. They are taken apart again, for the compiler to fuse.
var fusedOps = table{
	"Gelu":          unary(value.GELU),
	"BiasGelu":      op(2, 2, "", func(c *Call) value { return c.plus(c.in(0), 1).GELU().Convert(c.in(0).Elem()) }),
	"FastGelu":      op(1, 2, "", func(c *Call) value { return tanhGELU(c.plus(c.in(0), 1)).Convert(c.in(0).Elem()) }),
	"QuickGelu":     activation("alpha", func(c *Call, x value) value { return x.Mul(x.Mul(c.float("alpha", 1.702)).Sigmoid()) }),
	"BiasAdd":       op(3, 3, "", func(c *Call) value { return c.plus(c.in(0), 1, 2).Convert(c.in(0).Elem()) }),
	"BiasSplitGelu": op(2, 2, "", biasSplitGELU),

	"GroupNorm":                        op(3, 3, groupNormAttributes, func(c *Call) value { return c.fusedGroupNorm(c.in(0)) }),
	"SkipGroupNorm":                    tuple(4, 5, 2, groupNormAttributes, skipGroupNorm),
	"SkipLayerNormalization":           tuple(3, 5, 4, "epsilon", skipLayerNorm),
	"SkipSimplifiedLayerNormalization": tuple(3, 4, 4, "epsilon", skipRMSNorm),
	"EmbedLayerNormalization":          tuple(1, 9, 3, "epsilon mask_index_type", embedLayerNorm),

	"FusedMatMul":  op(2, 2, "alpha transA transB transBatchA transBatchB", fusedMatMul),
	"FusedGemm":    op(2, 3, "activation activation_alpha activation_beta alpha beta transA transB", fusedGemm),
	"FusedConv":    op(2, 4, windowAttributes+"activation activation_params group", fusedConv),
	"NhwcConv":     op(2, 3, windowAttributes+"group", channelsLastConv),
	"GemmFastGelu": op(2, 3, "", gemmFastGELU),
}

const groupNormAttributes = "activation channels_last epsilon groups"

// plus returns x, widened, and those of some inputs that are there.
func (c *Call) plus(x value, inputs ...int) value {
	x = widened(x)
	for _, input := range inputs {
		if c.has(input) {
			x = x.Add(widened(c.in(input)))
		}
	}
	return x
}

const fusedEpsilon = 1e-12

func skipLayerNorm(c *Call) []value {
	sum, epsilon := c.plus(c.in(0), 1, 4), c.float("epsilon", fusedEpsilon)
	y, elem := c.affine(sum.Normalize(epsilon, -1), 2, same), c.in(0).Elem()
	if !slices.Contains(c.Wanted[1:], true) {
		return []value{y.Convert(elem)}
	}
	return []value{y.Convert(elem), sum.Mean(-1), variance(sum, -1).Add(epsilon).Rsqrt(), sum.Convert(elem)}
}

func skipRMSNorm(c *Call) []value {
	sum, elem := c.plus(c.in(0), 1, 3), c.in(0).Elem()
	inverse := sum.Mul(sum).Mean(-1).Add(c.float("epsilon", fusedEpsilon)).Rsqrt()
	return []value{sum.Mul(inverse).Mul(widened(c.in(2))).Convert(elem), like(sum, 0).Broadcast(inverse.Shape()...), inverse, sum.Convert(elem)}
}

func embedLayerNorm(c *Call) []value {
	ids, elem := c.in(0), c.in(2).Elem()
	shape, positions := c.shape(ids, 2), ids.Indices(1)
	if c.has(8) {
		positions = c.in(8)
	}
	sum := widened(c.in(2).Take(0, ids)).Add(widened(c.in(3).Take(0, positions)))
	if c.has(1) {
		sum = sum.Add(widened(c.in(4).Take(0, c.in(1))))
	}
	lengths := c.Graph.Scalar(graph.Int32, 0).Broadcast(shape[0])
	if c.has(7) {
		lengths = c.in(7).Equal(1).Convert(graph.Int32).Sum(1).Squeeze(1)
	}
	return []value{c.affine(sum.Normalize(c.float("epsilon", fusedEpsilon), -1), 5, same).Convert(elem), lengths, sum.Convert(elem)}
}

func fusedMatMul(c *Call) value {
	var operands [2]value
	for i, name := range []string{"A", "B"} {
		x := c.in(i)
		if c.flag("transBatch" + name) {
			x = c.moveAxis(x, 0, -2)
		}
		if c.flag("trans"+name) && x.Rank() > 1 {
			x = x.Transpose()
		}
		operands[i] = x
	}
	return scaled(operands[0].MatMulTo(widened(c.in(0)).Elem(), operands[1]), c.float("alpha", 1)).Convert(c.in(0).Elem())
}

func (c *Call) activated(x value, alphas, betas []float64) value {
	for _, f := range c.activations(c.attribute("activation").Strings, alphas, betas) {
		x = f(x)
	}
	return x
}

func fusedGemm(c *Call) value {
	return c.activated(gemm(c), c.attribute("activation_alpha").Floats, c.attribute("activation_beta").Floats)
}

func fusedConv(c *Call) value {
	parameters := c.attribute("activation_params").Floats
	return c.activated(c.plus(conv(c), 3), parameters, parameters[min(len(parameters), 1):]).Convert(c.in(0).Elem())
}

func channelsLastConv(c *Call) value {
	x, weights := c.moveAxis(c.in(0), -1, 1), c.moveAxis(c.in(1), -1, 1)
	return c.moveAxis(c.biased(c.convolve(x, weights, widened(x).Elem()), 2), 1, -1).Convert(x.Elem())
}

func gemmFastGELU(c *Call) value {
	x := c.in(0)
	return tanhGELU(c.plus(x.MatMulTo(widened(x).Elem(), c.in(1)), 2)).Convert(x.Elem())
}

func biasSplitGELU(c *Call) value {
	half := c.dim(c.in(0), -1) / 2
	parts := c.cut(c.plus(c.in(0), 1), -1, half, half)
	return parts[0].Mul(parts[1].GELU()).Convert(c.in(0).Elem())
}

func (c *Call) fusedGroupNorm(x value) value {
	channels := -1
	if c.int("channels_last", 1) == 0 {
		channels = 1
	}
	y := c.groupNorm(c.moveAxis(widened(x), channels, 1), c.size("groups", 0))
	if c.flag("activation") {
		y = y.Mul(y.Sigmoid())
	}
	return c.moveAxis(y, 1, channels).Convert(c.in(0).Elem())
}

func skipGroupNorm(c *Call) []value {
	c.require(c.int("channels_last", 1) == 1, "the channels must be last")
	skip := c.in(3)
	if skip.Rank() == 2 { // a row for each image
		skip = skip.ExpandDims(1).ExpandDims(1)
	}
	sum := c.plus(c.in(0), 4).Add(widened(skip))
	return []value{c.fusedGroupNorm(sum), sum.Convert(c.in(0).Elem())}
}
