// Package gpt is GPT-2, written with GoMLX's own layers.
package gpt

import (
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/layers"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/layers/attention"
	"github.com/gomlx/gomlx/ml/layers/norm"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/model/initializer"
)

// Config has a model's sizes.
type Config struct {
	Vocabulary, Context, Width, Heads, Layers int
}

// Logits returns the scores of each next token, for tokens of shape [batch, length].
func (c Config) Logits(scope *model.Scope, tokens *graph.Node) *graph.Node {
	scope = scope.WithInitializer(initializer.RandomNormalFn(scope, 0.02))
	table := func(name string, rows int) *graph.Node {
		return scope.VariableWithShape(name, shapes.Make(dtypes.Float32, rows, c.Width)).NodeValue(tokens.Graph())
	}
	words, places := table("words", c.Vocabulary), graph.Slice(table("places", c.Context), graph.AxisRange(0, tokens.Shape().Dim(1)))
	x := graph.Add(graph.Gather(words, graph.InsertAxes(tokens, -1)), graph.InsertAxes(places, 0))
	for i := range c.Layers {
		x = c.block(scope.In("block%d", i), x)
	}
	return graph.Einsum("btw,vw->btv", normalize(scope.In("last"), x), words)
}

func (c Config) block(scope *model.Scope, x *graph.Node) *graph.Node {
	first, second := scope.In("attention"), scope.In("mlp")
	x = graph.Add(x, attention.SelfAttention(first, normalize(first, x), c.Heads, c.Width/c.Heads).WithCausalMask(true).Done())
	hidden := layers.NewDense(second.In("up"), normalize(second, x), 4*c.Width).WithBias(true).Done()
	return graph.Add(x, layers.NewDense(second.In("down"), activation.Apply(activation.TypeGeluApprox, hidden), c.Width).WithBias(true).Done())
}

func normalize(scope *model.Scope, x *graph.Node) *graph.Node {
	return norm.LayerNorm(scope, x, -1).Epsilon(1e-5).Done()
}
