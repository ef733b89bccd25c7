package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

// lengths is for a model of text, whose inputs are int64[batch, length]. A new length costs what its first run takes over its second.
func (m model) lengths() row {
	m.run(m.inputs)
	random, seen := rand.New(rand.NewPCG(1, 1)), map[int]bool{}
	var costs []time.Duration
	var memory []int
	for i := range *runs {
		length := 1 + random.IntN(*longest)
		inputs := slices.Repeat([]*graph.Tensor{graph.FromSlice(slices.Repeat([]int64{1}, length), 1, length)}, len(m.inputs))
		_, first := m.run(inputs)
		if !seen[length] {
			_, second := m.run(inputs)
			costs, seen[length] = append(costs, first-second), true
		}
		if (i+1)%max(*runs/10, 1) == 0 {
			memory = append(memory, megabytes("VmRSS"))
		}
	}
	return row{"median_ms": quantile(costs, 0.5), "p90_ms": quantile(costs, 0.9), "most_ms": quantile(costs, 1), "mb_at_each_tenth": memory}
}

// layers first compiles the kernels, which would otherwise hide how the rest grows.
func layers(dev *tilego.Device) row {
	firstAnswer(dev, 2)
	few, many := firstAnswer(dev, 48), firstAnswer(dev, 480)
	return row{"layers_48_s": few.Seconds(), "layers_480_s": many.Seconds(), "ratio": many.Seconds() / few.Seconds()}
}

func firstAnswer(dev *tilego.Device, layers int) time.Duration {
	const length, width = 16, 64
	random := rand.New(rand.NewPCG(1, 1))
	noise := func(rows int) *graph.Tensor {
		data := make([]float32, rows*width)
		for i := range data {
			data[i] = (random.Float32() - 0.5) / 8
		}
		return graph.FromSlice(data, rows, width)
	}
	start, g := time.Now(), graph.New()
	linear := func(x graph.Value) graph.Value { return x.MatMul(g.Constant(noise(width))).Add(g.Constant(noise(1))) }
	norm := func(x graph.Value) graph.Value { return x.Div(x.Mul(x).Mean(-1).Add(1e-5).Sqrt().Reshape(length, 1)) }
	x := g.Input("x", graph.Float32, length, width)
	for range layers {
		attended := linear(x).MatMul(linear(x).Transpose(1, 0)).Softmax(-1).MatMul(linear(x))
		x = norm(x.Add(linear(attended)))
		x = norm(x.Add(linear(linear(x).GELU())))
	}
	m := must(g.Compile(dev, x))
	defer m.Close()
	must(m.Run(context.Background(), noise(length)))
	return time.Since(start)
}
