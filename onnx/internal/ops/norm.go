package ops

var normOps = table{
	"BatchNormalization":        tuple(5, 5, 3, "epsilon momentum spatial training_mode", batchNorm),
	"InstanceNormalization":     op(3, 3, "epsilon", func(c *Call) value { return c.groupNorm(c.in(0), c.dim(c.in(0), 1)) }),
	"GroupNormalization":        op(3, 3, "epsilon num_groups stash_type", func(c *Call) value { return c.groupNorm(c.in(0), c.size("num_groups", 0)) }),
	"LayerNormalization":        tuple(2, 3, 3, "axis epsilon stash_type", layerNorm),
	"RMSNormalization":          op(2, 2, "axis epsilon stash_type", rmsNorm),
	"MeanVarianceNormalization": activation("axes epsilon", meanVarianceNorm),
	"LRN":                       activation("alpha beta bias size", localResponseNorm),
	"LpNormalization": activation("axis p", func(c *Call, x value) value {
		norm := lpNorm(x, c.size("p", 2), c.axisOf(x, -1))
		return norm.Equal(0).Where(0, x.Div(norm))
	}),

	// ONNX Runtime's optimiser writes this one in the standard domain.
	"SimplifiedLayerNormalization": op(2, 2, "axis epsilon stash_type", rmsNorm),
}

// affine returns x times one input, plus the next if there is one. Each is first given to place.
func (c *Call) affine(x value, scale int, place func(value) value) value {
	x = x.Mul(place(c.in(scale).Convert(x.Elem())))
	if c.has(scale + 1) {
		x = x.Add(place(c.in(scale + 1).Convert(x.Elem())))
	}
	return x
}

func same(x value) value { return x }

func variance(x value, axes ...int) value {
	centred := x.Sub(x.Mean(axes...))
	return centred.Mul(centred).Mean(axes...)
}

func batchNorm(c *Call) []value {
	x := widened(c.in(0))
	c.leading(x, 2)
	perChannel := func(input int) value {
		v := c.in(input).Convert(x.Elem())
		return v.Reshape(append(v.Shape(), ones(max(x.Rank()-1-v.Rank(), 0))...)...)
	}
	mean, spread := perChannel(3), perChannel(4)
	var running []value
	if c.flag("training_mode") {
		axes, momentum := append(span(2, x.Rank()), 0), c.float("momentum", 0.9)
		mean, spread = x.Mean(axes...), variance(x, axes...)
		for i, now := range []value{mean, spread} {
			old := c.in(3 + i)
			running = append(running, perChannel(3+i).Mul(momentum).Add(now.Mul(1-momentum)).Reshape(old.Shape()...).Convert(old.Elem()))
		}
	}
	scale := perChannel(1).Div(spread.Add(c.float("epsilon", 1e-5)).Sqrt())
	return append([]value{x.Sub(mean).Mul(scale).Add(perChannel(2)).Convert(c.in(0).Elem())}, running...)
}

func (c *Call) groupNorm(x value, groups int) value {
	shape := c.leading(x, 2)
	c.require(groups > 0 && shape[1]%groups == 0, "%v does not have %d groups of channels", x, groups)
	y := widened(x).SplitAxis(1, groups, shape[1]/groups).Normalize(c.float("epsilon", 1e-5), span(2, len(shape)+1)...).Reshape(shape...)
	return c.affine(y, 1, func(v value) value {
		if c.dim(v, 0) == groups { // before opset 21 there was one for each group
			v = c.repeat(v, 0, shape[1]/groups, true)
		}
		return along(v, 1, len(shape))
	}).Convert(x.Elem())
}

func layerNorm(c *Call) []value {
	x, epsilon := widened(c.in(0)), c.float("epsilon", 1e-5)
	axes := span(c.axisOf(x, -1), x.Rank())
	results := []value{c.affine(x.Normalize(epsilon, axes...), 1, same).Convert(c.in(0).Elem())}
	if c.wants(1) || c.wants(2) {
		stash := c.elem("stash_type", x.Elem())
		results = append(results, x.Mean(axes...).Convert(stash), variance(x, axes...).Add(epsilon).Rsqrt().Convert(stash))
	}
	return results
}

func rmsNorm(c *Call) value {
	x := widened(c.in(0))
	return c.affine(x.NormalizeRMS(c.float("epsilon", 1e-5), span(c.axisOf(x, -1), x.Rank())...), 1, same).Convert(c.in(1).Elem())
}

func meanVarianceNorm(c *Call, x value) value {
	axes := []int{0, 2, 3}
	if c.Attributes["axes"] != nil {
		axes = c.ints("axes")
	}
	return x.Sub(x.Mean(axes...)).Div(variance(x, axes...).Sqrt().Add(c.float("epsilon", 1e-9)))
}

func localResponseNorm(c *Call, x value) value {
	size := c.size("size", 0)
	sums := c.frame(x.Mul(x), 1, (size-1)/2, size/2, 0).Windows(1, size, 1, 1).Sum(-1).Squeeze(-1)
	return x.Div(sums.Mul(c.float("alpha", 1e-4) / float64(size)).Add(c.float("bias", 1)).Pow(c.float("beta", 0.75)))
}
