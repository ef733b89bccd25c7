package ops

import (
	"context"
	"math"
	"slices"

	"github.com/tilego/tilego/graph"
)

var randomOps = table{
	"RandomUniform":     random(0, "high low shape", uniform),
	"RandomUniformLike": random(1, "high low", uniform),
	"RandomNormal":      random(0, "mean scale shape", normal),
	"RandomNormalLike":  random(1, "mean scale", normal),
	"Bernoulli":         random(1, "", func(c *Call, shape []int) value { return c.draw(0, shape).Less(c.in(0).Convert(graph.Float32)) }),
	"Multinomial":       op(1, 1, "dtype sample_size seed", multinomial).with(isRandom),
	"Dropout":           tuple(1, 3, 2, "ratio seed", dropout).with(func(o *Op) { o.isRandom = mayTrain }),
}

func isRandom(o *Op) { o.isRandom = func(*Node) bool { return true } }

// random returns the row of an op whose shape and type are those of its input, if it has one.
func random(inputs int, attributes string, f func(c *Call, shape []int) value) *Op {
	return op(inputs, inputs, attributes+" dtype seed", func(c *Call) value {
		if inputs == 0 {
			return f(c, c.ints("shape")).Convert(c.elem("dtype", graph.Float32))
		}
		return f(c, c.in(0).Shape()).Convert(c.elem("dtype", c.in(0).Elem()))
	}).with(isRandom)
}

// mix makes one seed of two numbers.
func mix(seed value, other any) value { return seed.Add(1).Mul(uint64(0x9E3779B97F4A7C15)).Add(other) }

// draw returns Float32s from 0 up to 1, which differ with the run, the node and the stream.
func (c *Call) draw(stream int, shape []int) value {
	seed := mix(c.Seed, 2*c.Number+stream)
	if c.Name == "Dropout" {
		seed = mix(seed, uint64(c.int("seed", 0)))
	} else {
		seed = mix(seed, math.Float64bits(c.float("seed", 0)))
	}
	counters := c.reshape(c.Graph.Iota(graph.Uint64, 0, product(shape)), shape...)
	return graph.RandomBits(seed, counters).ShiftRight(8).Convert(graph.Float32).Mul(0x1p-24)
}

func uniform(c *Call, shape []int) value {
	low := c.float("low", 0)
	return c.draw(0, shape).Mul(c.float("high", 1) - low).Add(low)
}

// normal is by the method of Box and Muller.
func normal(c *Call, shape []int) value {
	radius := c.draw(0, shape).Neg().Log1p().Mul(-2).Sqrt()
	return radius.Mul(c.draw(1, shape).Mul(2 * math.Pi).Cos()).Mul(c.float("scale", 1)).Add(c.float("mean", 0))
}

func multinomial(c *Call) value {
	sums := c.in(0).Convert(graph.Float32).Softmax(1).Scan(graph.Sum, 1).ExpandDims(1)
	targets := c.draw(0, []int{c.shape(sums, 3)[0], c.size("sample_size", 1), 1}).Mul(sums.Reduce(graph.Maximum, 2))
	return sums.LessEqual(targets).Convert(c.elem("dtype", graph.Int32)).Sum(2).Squeeze(2)
}

// mayTrain reports whether a Dropout has a training mode that is not false in the file.
func mayTrain(n *Node) bool {
	if len(n.Present) < 3 || !n.Present[2] {
		return false
	}
	if n.Constants[2] == nil {
		return true
	}
	mode, err := graph.ToSlice[bool](context.Background(), n.Constants[2])
	return err != nil || slices.Contains(mode, true)
}

func dropout(c *Call) []value {
	x, kept := c.in(0), c.Graph.Scalar(graph.Bool, true).Broadcast(c.in(0).Shape()...)
	if c.has(2) && c.knownInt(c.in(2)) != 0 {
		ratio := c.Graph.Scalar(graph.Float32, 0.5)
		if c.has(1) {
			ratio = c.in(1).Reshape()
		}
		wide := widened(x)
		kept = c.draw(0, x.Shape()).GreaterEqual(ratio.Convert(graph.Float32))
		x = kept.Where(wide.Div(ratio.Convert(wide.Elem()).Neg().Add(1)), 0).Convert(x.Elem())
	}
	if c.Opset < 10 {
		kept = kept.Convert(x.Elem())
	}
	return []value{x, kept}
}
