package lm

import (
	"math"

	"github.com/tilego/tilego/graph"
)

// The columns of the input "sampling".
const (
	penalty = iota
	temperature
	topK
	topP
	minP
	numKnobs
)

// choose returns each sequence's next token, and the logits of its last few. The shapes of the inputs say what a step needs, so
// a plan has only that: see step.
func (n *network) choose(x, head value) (tokens, logits value) {
	args := []value{
		x, head, n.lengths,
		n.g.Input("sampling", graph.Float32, graph.Any, numKnobs), n.g.Input("seeds", graph.Uint64, graph.Any, 1),
		n.g.Input("history", graph.Int32, graph.Any, graph.Any), n.g.Input("sizes", graph.Uint8, 0, graph.Any, graph.Any),
	}
	results := n.g.Late(2, args, func(_ *graph.Graph, args []value) ([]value, error) {
		x, head, lengths, knobs, seeds, history := args[0], args[1], args[2], args[3], args[4], args[5]
		wanted, ranked := args[6].Shape()[1], args[6].Shape()[2]
		logits := n.share.gather(linear(lastOf(x, max(wanted, 1)), head))
		scores := lastOf(logits, 1).Squeeze(1)
		if history.Shape()[1] > 0 {
			scores = penalize(scores, history, knobs.Slice(1, penalty, penalty+1))
		}
		if seeds.Shape()[0] > 0 {
			scores = perturb(scores, knobs, ranked, seeds, lengths)
		}
		return []value{greatest(scores), lastOf(logits, wanted)}, nil
	})
	return results[0].As(graph.Int32, graph.Any, 1), results[1]
}

func lastOf(x value, count int) value { return x.Slice(1, x.Shape()[1]-count, x.Shape()[1]) }

// greatest is ArgMax in one pass: it takes the greatest of numbers that have a score's order in their high half, and its column
// below that.
func greatest(scores value) value {
	bits := scores.Bitcast(graph.Int32)
	order := bits.Xor(bits.ShiftRight(31).And(math.MaxInt32)).Convert(graph.Int64)
	return order.ShiftLeft(32).Or(scores.Indices(1).Xor(math.MaxInt32)).Reduce(graph.Maximum, 1).Convert(graph.Int32).Xor(math.MaxInt32)
}

func penalize(logits, history, by value) value {
	g := logits.Graph()
	seen := g.Scalar(graph.Bool, false).Broadcast(logits.Shape()...).Scatter(graph.Replace, g.Scalar(graph.Bool, true), history.Indices(0), history)
	return seen.Where(logits.Less(0).Where(logits.Mul(by), logits.Div(by)), logits)
}

// perturb returns scores whose greatest is a sample: the logits of the tokens that are kept, with Gumbel noise added.
// The noise depends only on the seed, the position and the token. If any sequence has a top-k or a top-p, so many are ranked.
func perturb(logits, knobs value, ranked int, seeds, positions value) value {
	knob := func(column int) value { return knobs.Slice(1, column, column+1) }
	never, heat := math.Inf(-1), knob(temperature)
	top := logits.Reduce(graph.Maximum, 1)
	least := top.Add(knob(minP).Log().Mul(heat))
	if ranked > 0 {
		best, _ := logits.TopK(1, ranked)
		kept := best.Indices(1).Convert(graph.Float32).Less(knob(topK))
		p := kept.Where(best.Sub(top).Div(heat), never).Softmax(1)
		kept = kept.And(p.Scan(graph.Sum, 1).Sub(p).Less(knob(topP)))
		least = knob(topK).Greater(0).Where(least.Max(kept.Where(best, top).Reduce(graph.Minimum, 1)), least)
	}
	counter := positions.ExpandDims(1).Convert(graph.Uint64).ShiftLeft(32).Or(logits.Indices(1).Convert(graph.Uint64))
	uniform := graph.RandomBits(seeds, counter).ShiftRight(9).Convert(graph.Float32).Add(0.5).Mul(0x1p-23)
	noisy := logits.Sub(top).Div(heat).Sub(uniform.Log().Neg().Log())
	return heat.Greater(0).Where(logits.GreaterEqual(least).Where(noisy, never), logits)
}
