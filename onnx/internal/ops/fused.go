package ops

import (
	"slices"

	"github.com/tilego/tilego/graph"
)

// fusedOps are what ONNX Runtime's optimiser makes of several standard ops. They are taken apart again, for the compiler to fuse.
var fusedOps = table{
	"Gelu":      unary(value.GELU),
	"BiasGelu":  op(2, 2, "", func(c *Call) value { return c.plus(c.in(0), 1).GELU().Convert(c.in(0).Elem()) }),
	"FastGelu":  op(1, 2, "", func(c *Call) value { return tanhGELU(c.plus(c.in(0), 1)).Convert(c.in(0).Elem()) }),
	"QuickGelu": activation("alpha", func(c *Call, x value) value { return x.Mul(x.Mul(c.float("alpha", 1.702)).Sigmoid()) }),
	"BiasAdd":   op(3, 3, "", func(c *Call) value { return c.plus(c.in(0), 1, 2).Convert(c.in(0).Elem()) }),

	"SkipLayerNormalization":           tuple(3, 5, 4, "epsilon", skipLayerNorm),
	"SkipSimplifiedLayerNormalization": tuple(3, 4, 4, "epsilon", skipRMSNorm),
	"EmbedLayerNormalization":          tuple(1, 9, 3, "epsilon mask_index_type", embedLayerNorm),

	"FusedMatMul": op(2, 2, "alpha transA transB transBatchA transBatchB", fusedMatMul),
	"FusedGemm":   op(2, 3, "activation activation_alpha activation_beta alpha beta transA transB", fusedGemm),
	"FusedConv":   op(2, 4, windowAttributes+"activation activation_params group", fusedConv),
}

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
