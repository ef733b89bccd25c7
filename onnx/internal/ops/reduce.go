package ops

import (
	"math"
	"slices"

	"github.com/tilego/tilego/graph"
)

var reduceOps = table{
	"ReduceSum":       reduction(by(graph.Sum)),
	"ReduceProd":      reduction(by(graph.Product)),
	"ReduceMax":       reduction(by(graph.Maximum)),
	"ReduceMin":       reduction(by(graph.Minimum)),
	"ReduceMean":      reduction(value.Mean),
	"ReduceL1":        reduction(func(x value, axes ...int) value { return x.Abs().Sum(axes...) }),
	"ReduceSumSquare": reduction(func(x value, axes ...int) value { return widened(x).Mul(widened(x)).Sum(axes...) }),
	"ReduceL2":        reduction(func(x value, axes ...int) value { return lpNorm(asFloat(x), 2, axes...) }),
	"ReduceLogSum":    reduction(func(x value, axes ...int) value { return asFloat(x).Sum(axes...).Log() }),
	"ReduceLogSumExp": reduction(logSumExp),
	"ArgMax":          op(1, 1, "axis keepdims select_last_index", func(c *Call) value { return c.arg(value.ArgMax) }),
	"ArgMin":          op(1, 1, "axis keepdims select_last_index", func(c *Call) value { return c.arg(value.ArgMin) }),
	"CumSum":          op(2, 2, "exclusive reverse", func(c *Call) value { return c.cumulate(graph.Sum, 0) }),
	"CumProd":         op(2, 2, "exclusive reverse", func(c *Call) value { return c.cumulate(graph.Product, 1) }),
	"LogCumSumExp":    activation("axis", logCumSumExp),
	"Softmax":         rowwise(value.Softmax),
	"LogSoftmax":      rowwise(logSoftmax),
	"Hardmax":         rowwise(func(x value, axis int) value { return x.Indices(axis).Equal(x.ArgMax(axis)).Convert(x.Elem()) }),

	"NegativeLogLikelihoodLoss": op(2, 3, "ignore_index reduction", func(c *Call) value { return c.likelihoodLoss(widened(c.in(0))) }),
	"SoftmaxCrossEntropyLoss": tuple(2, 3, 2, "ignore_index reduction", func(c *Call) []value {
		logs := logSoftmax(widened(c.in(0)), 1)
		return []value{c.likelihoodLoss(logs), logs.Convert(c.in(0).Elem())}
	}),
}

type reducer func(x value, axes ...int) value

func by(how graph.Combine) reducer {
	return func(x value, axes ...int) value { return x.Reduce(combining(how, x), axes...) }
}

func reduction(f reducer) *Op {
	return op(1, 2, "axes keepdims noop_with_empty_axes", func(c *Call) value {
		x, axes := c.in(0), c.list(1, "axes")
		if len(axes) == 0 && c.flag("noop_with_empty_axes") {
			return f(x.ExpandDims(0), 0).Squeeze(0).Convert(x.Elem())
		}
		if len(axes) == 0 {
			axes = span(0, x.Rank())
		}
		return c.keepDims(f(x, axes...).Convert(x.Elem()), axes...)
	})
}

func (c *Call) keepDims(x value, axes ...int) value {
	if c.int("keepdims", 1) != 0 {
		return x
	}
	return x.Squeeze(axes...)
}

func asFloat(x value) value {
	if !x.Elem().IsFloat() {
		return x.Convert(graph.Float64)
	}
	return widened(x)
}

func lpNorm(x value, p int, axes ...int) value {
	switch p {
	case 1:
		return x.Abs().Sum(axes...)
	case 2:
		return x.Mul(x).Sum(axes...).Sqrt()
	}
	return x.Abs().Pow(p).Sum(axes...).Pow(1 / float64(p))
}

func isFinite(x value) value { return x.Abs().Less(math.Inf(1)) }

func logSumExp(x value, axes ...int) value {
	x = asFloat(x)
	top := x.Reduce(graph.Maximum, axes...)
	top = isFinite(top).Where(top, 0)
	return x.Sub(top).Exp().Sum(axes...).Log().Add(top)
}

func (c *Call) arg(first func(value, int) value) value {
	x := c.in(0)
	axis := c.axisOf(x, 0)
	c.require(c.dim(x, axis) > 0, "axis %d of %v is empty", axis, x)
	if c.flag("select_last_index") {
		return c.keepDims(first(x.Reverse(axis), axis).Neg().Add(c.dim(x, axis)-1), axis)
	}
	return c.keepDims(first(x, axis), axis)
}

func (c *Call) cumulate(how graph.Combine, identity int) value {
	x, axis := c.in(0), c.knownInt(c.in(1))
	if c.flag("reverse") {
		x = x.Reverse(axis)
	}
	if c.flag("exclusive") {
		x = c.frame(x, axis, 1, -1, identity)
	}
	x = x.Scan(how, axis)
	if c.flag("reverse") {
		x = x.Reverse(axis)
	}
	return x
}

// logCumSumExp doubles the length of the sums with each step, since no one shift suits every prefix.
func logCumSumExp(c *Call, x value) value {
	axis := c.axisOf(x, 0)
	for distance := 1; distance < c.dim(x, axis); distance *= 2 {
		earlier := c.frame(x, axis, distance, -distance, math.Inf(-1))
		top := x.Max(earlier)
		x = isFinite(top).Where(top.Add(x.Sub(earlier).Abs().Neg().Exp().Log1p()), top)
	}
	return x
}

// logSoftmax keeps the 1 that the largest element adds out of the sum, so that a logarithm near zero is exact.
func logSoftmax(x value, axis int) value {
	shifted := widened(x).Sub(widened(x).Reduce(graph.Maximum, axis))
	return shifted.Sub(shiftedLogSumExp(shifted, axis)).Convert(x.Elem())
}

// shiftedLogSumExp is for rows whose greatest element is 0. It leaves out that term of 1, which would swallow small ones.
func shiftedLogSumExp(shifted value, axes ...int) value {
	isTop := shifted.Equal(0)
	return isTop.Where(0, shifted.Exp()).Sum(axes...).Add(isTop.Convert(shifted.Elem()).Sum(axes...).Sub(1)).Log1p()
}

// logOfSum is Log(ReduceSum(Exp(s))), given the sum and s. It makes a LogSoftmax that is spelt out as exact as the op.
func logOfSum(c *Call) value {
	x := c.in(0)
	if c.in(1).Rank() != x.Rank() {
		return x.Log()
	}
	shifted := widened(c.in(1))
	summed := slices.DeleteFunc(span(0, x.Rank()), func(axis int) bool { return c.dim(x, axis) == c.dim(shifted, axis) })
	if len(summed) == 0 || product(shifted.Shape()) == 0 {
		return x.Log()
	}
	return shifted.Equal(0).Reduce(graph.Or, summed...).Where(shiftedLogSumExp(shifted, summed...).Convert(x.Elem()), x.Log())
}

// rowwise returns the row of an op that before opset 13 took all axes from its own on as one.
func rowwise(f func(x value, axis int) value) *Op {
	return op(1, 1, "axis", func(c *Call) value {
		x := c.in(0)
		if c.Opset >= 13 {
			return f(x, c.axisOf(x, -1))
		}
		axis := c.axisOf(x, 1)
		if axis == x.Rank()-1 {
			return f(x, axis)
		}
		return f(c.flatten(x, axis), 1).Reshape(x.Shape()...)
	})
}

func (c *Call) likelihoodLoss(logs value) value {
	shape, target := c.leading(logs, 2), c.in(1).Convert(graph.Int64)
	c.require(slices.Equal(slices.Delete(shape, 1, 2), target.Shape()), "the scores are %v, and the labels %v", logs, target)
	counts := c.Graph.Scalar(graph.Bool, true).Broadcast(target.Shape()...)
	if c.Attributes["ignore_index"] != nil {
		counts = target.NotEqual(c.int("ignore_index", 0))
	}
	target = counts.Where(target, 0)
	weights := counts.Convert(logs.Elem())
	if c.has(2) {
		weights = counts.Where(widened(c.in(2)).Take(0, target), 0)
	}
	loss := counts.Where(logs.TakeAlong(1, target.ExpandDims(1)).Squeeze(1).Neg().Mul(weights), 0)
	switch c.choice("reduction", "mean", "sum", "none") {
	case "mean":
		loss = loss.Sum().Div(weights.Sum()).Reshape()
	case "sum":
		loss = loss.Sum().Reshape()
	}
	return loss.Convert(c.in(0).Elem())
}
