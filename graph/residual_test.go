package graph_test

import (
	"testing"

	"github.com/tilego/tilego/graph"
)

// A product's result may take the place of what it adds, but not if it also multiplies that, or adds it transposed.
func TestResiduals(t *testing.T) {
	const width = 256
	n := newNetwork()
	x := n.linear(n.g.Input("x", graph.Float32, width, width), width).ReLU()
	x = x.Add(n.linear(n.linear(x, 32).ReLU(), width))
	x = x.Add(n.linear(x, width))
	x = x.Transpose(1, 0).Add(n.linear(n.linear(x, 32).ReLU(), width))
	images := n.conv(x.Reshape(2, 32, 32, 32), 32, 3, 1, 1).ReLU()
	images = images.Add(n.conv(images, 32, 3, 1, 1))
	agree(t, compile(t, n.g, open(t, "cpu"), images), compile(t, n.g, open(t, "interp"), images), 1e-4, n.numbers(1, width, width))
}
