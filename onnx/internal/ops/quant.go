package ops

import (
	"context"
	"slices"

	"github.com/tilego/tilego/graph"
)

var quantOps = table{
	"QuantizeLinear":        op(2, 3, "axis block_size output_dtype precision saturate", quantizeLinear),
	"DequantizeLinear":      op(2, 3, "axis block_size output_dtype", dequantizeLinear).with(takesPacked),
	"DynamicQuantizeLinear": tuple(1, 1, 3, "", func(c *Call) []value { return c.quantizeByRange(c.in(0)) }),
	"MatMulInteger":         op(2, 4, "", func(c *Call) value { return c.integerMatMul(c.in(0), c.in(1), c.zeroPoint(2), c.zeroPoint(3)) }),
	"ConvInteger":           op(2, 4, windowAttributes+"group", func(c *Call) value { return c.integerConv(c.in(0), c.in(1), c.zeroPoint(2), c.zeroPoint(3)) }),
	"QLinearMatMul":         op(8, 8, "", qLinearMatMul),
	"QLinearConv":           op(8, 9, windowAttributes+"group", qLinearConv),
}

// zeroPoint returns an input, or nil if it is left out or is all zeros in the file.
func (c *Call) zeroPoint(input int) *value {
	if !c.has(input) {
		return nil
	}
	if t := c.Constants[input]; t != nil {
		data, err := t.Bytes(context.Background())
		c.check(err)
		if !slices.ContainsFunc(data, func(b byte) bool { return b != 0 }) {
			return nil
		}
	}
	return &c.Inputs[input]
}

// spread shapes a scale or a zero point to broadcast with x: it is for all of x, for each place on an axis, or for each block.
func (c *Call) spread(p, x value) value {
	block := c.int("block_size", 0)
	if product(p.Shape()) == 1 {
		return p.Reshape()
	}
	axis := c.axisOf(x, 1)
	if block == 0 {
		return along(p, axis, x.Rank())
	}
	return c.repeat(p, axis, block, true).Slice(axis, 0, c.dim(x, axis))
}

// quantize rounds x, which has been divided by its scale, and saturates.
func (c *Call) quantize(x value, zero *value, to graph.Elem) value {
	x = widened(x)
	if to.IsInt() {
		x = x.RoundToEven()
	}
	if zero != nil {
		x = x.Add(c.spread(*zero, x).Convert(x.Elem()))
	}
	return c.cast(x, to)
}

func quantizeLinear(c *Call) value {
	to, precision := graph.Uint8, c.elem("precision", c.in(1).Elem())
	if c.has(2) {
		to = c.in(2).Elem()
	}
	x := c.in(0).Convert(precision)
	return c.quantize(x.Div(c.spread(c.in(1), x).Convert(precision)), c.zeroPoint(2), c.elem("output_dtype", to))
}

func (c *Call) dequantize(x, scale value, zero *value) value {
	y := x.Convert(graph.Float32)
	if zero != nil {
		y = y.Sub(c.spread(*zero, x).Convert(graph.Float32))
	}
	return y.Mul(c.spread(scale, x).Convert(graph.Float32))
}

func dequantizeLinear(c *Call) value {
	return c.dequantize(c.in(0), c.in(1), c.zeroPoint(2)).Convert(c.elem("output_dtype", c.in(1).Elem()))
}

// quantizeByRange returns x as Uint8, with the scale and the zero point that cover it and zero.
func (c *Call) quantizeByRange(x value) []value {
	low, high := x.Reduce(graph.Minimum).Reshape().Min(0), x.Reduce(graph.Maximum).Reshape().Max(0)
	scale := high.Equal(low).Where(1, high.Sub(low).Div(255))
	zero := low.Neg().Div(scale).RoundToEven().Convert(graph.Uint8)
	return []value{c.quantize(x.Div(scale), &zero, graph.Uint8), scale, zero}
}

// perRow shapes a vector that has a number for each row of a left operand.
func perRow(p value) value {
	switch {
	case product(p.Shape()) == 1:
		return p.Reshape()
	case p.Rank() == 1:
		return p.ExpandDims(1)
	}
	return p
}

// integerMatMul keeps the product on the narrow operands: (a − p)(b − q) = ab − p·Σb − q·Σ(a − p).
func (c *Call) integerMatMul(a, b value, zeroA, zeroB *value) value {
	switch {
	case b.Rank() == 1:
		return c.integerMatMul(a, b.ExpandDims(1), zeroA, zeroB).Squeeze(-1)
	case a.Rank() == 1:
		return c.integerMatMul(a.ExpandDims(0), b, zeroA, zeroB).Squeeze(-2)
	}
	y, rows := a.MatMulTo(graph.Int32, b), a.Convert(graph.Int32).Sum(-1)
	if zeroA != nil {
		p := perRow(*zeroA).Convert(graph.Int32)
		y, rows = y.Sub(p.Mul(b.Convert(graph.Int32).Sum(-2))), rows.Sub(p.Mul(c.dim(a, -1)))
	}
	if zeroB != nil {
		y = y.Sub(zeroB.Convert(graph.Int32).Mul(rows))
	}
	return y
}

// integerConv is integerMatMul for a convolution, whose padding counts as the zero point.
func (c *Call) integerConv(x, weights value, zeroX, zeroW *value) value {
	shape := c.leading(weights, 3)
	w, rank, groups := c.window(x, shape[2:]), len(shape), c.size("group", 1)
	options := graph.ConvOptions{Strides: w.strides, Dilations: w.dilations, Before: w.before, After: w.after, Groups: groups, Elem: graph.Int32}
	p := c.Graph.Scalar(graph.Int32, 0)
	if zeroX != nil {
		for i := range w.sizes {
			x = c.frame(x, 2+i, w.before[i], w.after[i], zeroX.Reshape())
		}
		p, options.Before, options.After = zeroX.Reshape().Convert(graph.Int32), nil, nil
	}
	y := x.Conv(weights, options)
	if zeroX != nil {
		y = y.Sub(p.Mul(along(weights.Convert(graph.Int32).Sum(span(1, rank)...), 1, rank)))
	}
	if zeroW != nil {
		sums := x.Conv(like(weights, 1).Broadcast(append([]int{groups}, shape[1:]...)...), options).Sub(p.Mul(product(shape[1:])))
		y = y.Sub(along(zeroW.Convert(graph.Int32), 1, rank).Mul(c.repeat(sums, 1, shape[0]/groups, true)))
	}
	return y
}

func qLinearMatMul(c *Call) value {
	sums := c.integerMatMul(c.in(0), c.in(3), c.zeroPoint(2), c.zeroPoint(5))
	scale := widened(perRow(c.in(1))).Mul(widened(c.in(4))).Div(widened(c.in(6)))
	return c.quantize(sums.Convert(graph.Float32).Mul(scale), c.zeroPoint(7), c.in(7).Elem())
}

func qLinearConv(c *Call) value {
	sums := c.biased(c.integerConv(c.in(0), c.in(3), c.zeroPoint(2), c.zeroPoint(5)), 8)
	scale := c.in(1).Mul(c.in(4)).Div(c.in(6))
	return c.quantize(sums.Convert(graph.Float32).Mul(along(scale, 1, c.in(0).Rank())), c.zeroPoint(7), c.in(7).Elem())
}
