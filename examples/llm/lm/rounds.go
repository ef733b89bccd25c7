package lm

import (
	"context"

	"github.com/tilego/tilego/graph"
)

// rounds lets a step's graph run many times on the same inputs, so that a GPU does not wait for the host after each token.
// Each round takes in the tokens that the one before has chosen, at the next position.
type rounds struct {
	number  value        // of this round in its step
	choices *graph.State // the tokens of a burst of rounds, [rounds, sequences]
}

// newRounds adds the first input of a graph, which is a step's first tick and its most rounds. A clock ticks once in each round.
// Each step starts past all the ticks of the one before, since that may have ended early.
func newRounds(g *graph.Graph, burst, sequences int) rounds {
	first, clock := g.Input("rounds", graph.Int64, 2).Slice(0, 0, 1).Reshape(), g.State("clock", graph.Scalar[int64](0))
	now := clock.Get().Max(first)
	clock.Set(now.Add(1))
	return rounds{now.Sub(first).Convert(graph.Int32), g.State("choices", graph.FromSlice(make([]int32, burst*sequences), burst, sequences))}
}

// row returns where the choices of a round are kept.
func (r rounds) row(number value) value { return number.Rem(r.choices.Get().Shape()[0]) }

// begin returns this round's inputs, from those of the first.
func (r rounds) begin(tokens, positions, lengths value) (_, _, _ value) {
	tokens = r.number.Equal(0).Where(tokens, r.choices.Get().Gather(r.row(r.number.Sub(1)), tokens.Indices(0)))
	return tokens, positions.Less(0).Where(positions, positions.Add(r.number)), lengths.Add(r.number)
}

// end keeps this round's tokens, and returns those of its burst.
func (r rounds) end(chosen value) value {
	r.choices.Set(r.choices.Get().Scatter(graph.Replace, chosen, r.row(r.number), chosen.Indices(0)))
	return r.choices.Get()
}

// repeat runs the rounds of a step, and gives more the outputs of each burst until it has had enough.
func (m *Model) repeat(ctx context.Context, inputs []*graph.Tensor, more func([]*graph.Tensor) bool) error {
	rounds, err := graph.ToSlice[int64](ctx, inputs[0])
	if err != nil {
		return err
	}
	return m.graph.RepeatWhile(ctx, int(rounds[1]), m.batch.Burst, more, inputs...)
}
