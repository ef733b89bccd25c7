package lm

import (
	"context"

	"github.com/tilego/tilego/graph"
)

// rounds lets a step's graph run several times on the same inputs, so that a GPU does not wait for the host after each token.
// Each round takes in the tokens that the one before has chosen, at the next position.
type rounds struct {
	count           value
	number, choices *graph.State // of this round; and the tokens of each, [rounds, sequences]
}

// newRounds adds the first input of a graph.
func newRounds(g *graph.Graph, most, sequences int) rounds {
	return rounds{
		g.Input("rounds", graph.Int32), g.State("round", graph.Scalar[int32](0)),
		g.State("choices", graph.FromSlice(make([]int32, most*sequences), most, sequences)),
	}
}

// begin returns this round's inputs, from those of the first.
func (r rounds) begin(tokens, positions, lengths value) (_, _, _ value) {
	number := r.number.Get()
	tokens = number.Equal(0).Where(tokens, r.choices.Get().Gather(number.Sub(1), tokens.Indices(0)))
	return tokens, positions.Less(0).Where(positions, positions.Add(number)), lengths.Add(number)
}

// end keeps this round's tokens, and returns those of all rounds.
func (r rounds) end(chosen value) value {
	r.choices.Set(r.choices.Get().Scatter(graph.Replace, chosen, r.number.Get(), chosen.Indices(0)))
	r.number.Set(r.number.Get().Add(1).Rem(r.count))
	return r.choices.Get()
}

// repeat runs all the rounds of a step.
func (m *Model) repeat(ctx context.Context, inputs []*graph.Tensor) ([]*graph.Tensor, error) {
	count, err := graph.ToSlice[int32](ctx, inputs[0])
	if err != nil {
		return nil, err
	}
	return m.graph.Repeat(ctx, int(count[0]), inputs...)
}
