package gomlx

import (
	"math"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

const (
	seluScale = 1.0507009873554804934193349852946
	seluAlpha = 1.6732632423543772848170429916717
	geluScale = 0.7978845608028654 // √(2/π)
	geluCubic = 0.044715
)

// geluTanh returns (1 + tanh(…))/2 of GELU's approximation.
func geluTanh(x graph.Value) graph.Value {
	return x.Mul(x).Mul(geluScale * geluCubic).Add(geluScale).Mul(x).Tanh().Mul(0.5).Add(0.5)
}

func oneMinus(x graph.Value) graph.Value { return x.Neg().Add(1) }

func halves(x graph.Value) (first, second graph.Value) {
	half := x.Shape()[x.Rank()-1] / 2
	return x.Slice(-1, 0, half), x.Slice(-1, half, 2*half)
}

func activate(x graph.Value, config compute.ActivationConfig) graph.Value {
	switch config.Type {
	case compute.ActivationRelu:
		return x.ReLU()
	case compute.ActivationRelu2:
		return x.ReLU().Mul(x.ReLU())
	case compute.ActivationLeakyRelu:
		return x.GreaterEqual(0).Where(x, x.Mul(0.3))
	case compute.ActivationSigmoid:
		return x.Sigmoid()
	case compute.ActivationHardSigmoid:
		return x.Mul(0.2).Add(0.5).Min(1).Max(0)
	case compute.ActivationSelu:
		return x.Greater(0).Where(x, x.Expm1().Mul(seluAlpha)).Mul(seluScale)
	case compute.ActivationSilu:
		return x.Mul(x.Sigmoid())
	case compute.ActivationHardSwish:
		return x.Mul(x.Div(6).Add(0.5).Min(1).Max(0))
	case compute.ActivationTanh:
		return x.Tanh()
	case compute.ActivationGelu:
		return x.GELU()
	case compute.ActivationGeluApproximate:
		return x.Mul(geluTanh(x))
	case compute.ActivationSwiGLU:
		gate, up := halves(x)
		return gate.Mul(gate.Sigmoid()).Mul(up)
	case compute.ActivationSoftplus:
		beta := config.EffectiveBeta()
		return x.ReLU().Add(x.Abs().Mul(-beta).Exp().Log1p().Div(beta))
	}
	return x
}

// slope returns an activation's derivative. It needs x where GoMLX says so, and else its result y.
func slope(y, x graph.Value, config compute.ActivationConfig) graph.Value {
	number := func(like graph.Value, n float64) graph.Value { return like.Graph().Scalar(like.Elem(), n) }
	switch config.Type {
	case compute.ActivationRelu2:
		return y.ReLU().Sqrt().Mul(2)
	case compute.ActivationLeakyRelu:
		return y.GreaterEqual(0).Where(number(y, 1), 0.3)
	case compute.ActivationSigmoid:
		return y.Mul(oneMinus(y))
	case compute.ActivationHardSigmoid:
		return y.Greater(0).And(y.Less(1)).Where(number(y, 0.2), 0)
	case compute.ActivationSelu:
		return y.Greater(0).Where(seluScale, y.Add(seluScale*seluAlpha))
	case compute.ActivationTanh:
		return oneMinus(y.Mul(y))
	case compute.ActivationSilu:
		return x.Mul(oneMinus(x.Sigmoid())).Add(1).Mul(x.Sigmoid())
	case compute.ActivationHardSwish:
		return x.LessEqual(-3).Where(0, x.GreaterEqual(3).Where(1, x.Div(3).Add(0.5)))
	case compute.ActivationGelu:
		density := x.Mul(x).Mul(-0.5).Exp().Mul(1 / math.Sqrt(2*math.Pi))
		return x.Mul(1 / math.Sqrt2).Erf().Mul(0.5).Add(0.5).Add(x.Mul(density))
	case compute.ActivationGeluApproximate:
		t, inner := geluTanh(x), x.Mul(x).Mul(6*geluScale*geluCubic).Add(2*geluScale)
		return x.Mul(inner).Mul(oneMinus(t)).Add(1).Mul(t)
	default:
		return x.Mul(config.EffectiveBeta()).Sigmoid()
	}
}

// throughActivation returns the gradient of an activation's argument x, from that of its result y. One of those two may be absent.
func throughActivation(y, x, gradient graph.Value, config compute.ActivationConfig) graph.Value {
	y, x, gradient = wide(y), wide(x), wide(gradient)
	if !present(y) && present(x) {
		y = activate(x, config)
	}
	switch config.Type {
	case compute.ActivationNone:
		return gradient
	case compute.ActivationRelu:
		return y.Greater(0).Where(gradient, 0)
	case compute.ActivationSwiGLU:
		gate, up := halves(x)
		silu := compute.ActivationConfig{Type: compute.ActivationSilu}
		return gradient.Mul(up).Mul(slope(y, gate, silu)).Concat(-1, gradient.Mul(activate(gate, silu)))
	}
	return gradient.Mul(slope(y, x, config))
}

func (f *function) FusedActivation(x compute.Value, config compute.ActivationConfig) (compute.Value, error) {
	return f.one(compute.OpTypeFusedActivation, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.FusedActivation(in[0], config)
	}, func(x []graph.Value) graph.Value { return activate(wide(x[0]), config).Convert(x[0].Elem()) })
}

func (f *function) FusedActivationVJP(y, x, gradient compute.Value, config compute.ActivationConfig) (compute.Value, error) {
	return f.one(compute.OpTypeFusedActivationVJP, args{optional{y}, optional{x}, gradient}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.FusedActivationVJP(in[0], in[1], in[2], config)
	}, func(x []graph.Value) graph.Value {
		return throughActivation(x[0], x[1], x[2], config).Convert(x[2].Elem())
	})
}
