package lm

import (
	"github.com/tilego/tilego/graph"
)

// mixExperts sends each token through the experts that it scores highest, and adds their results by those scores.
func (n *network) mixExperts(x value, in string) value {
	scores, chosen := linear(x, n.matrix(in+"gate.weight")).Softmax(-1).TopK(-1, n.Chosen)
	if n.Renormalize {
		scores = scores.Div(scores.Sum(-1))
	}
	args := []value{x, chosen.Convert(graph.Int32), n.experts(in, "gate_proj"), n.experts(in, "up_proj"), n.experts(in, "down_proj")}
	y := n.g.Late(1, args, func(_ *graph.Graph, args []value) ([]value, error) {
		x, chosen := args[0], args[1]
		y := throughExperts(x.MergeAxes(0, 1), chosen.MergeAxes(0, 1), args[2], args[3], args[4])
		return []value{y.Reshape(append(chosen.Shape(), -1)...)}, nil
	})[0].As(graph.Float32, graph.Any, graph.Any, n.Chosen, n.Width)
	return y.Mul(scores.ExpandDims(3)).Sum(2).Squeeze(2)
}

// throughExperts returns what each chosen expert makes of each token. Where experts have several tokens, those are sorted
// into batches with one expert each, which read its weights only once.
func throughExperts(x, chosen, gate, up, down value) value {
	const smallest, largest = 16, 128 // batches
	g, experts, each := x.Graph(), gate.Shape()[0], chosen.Shape()[1]
	jobs := x.Shape()[0] * each
	if jobs <= experts {
		return swiGLU(x.ExpandDims(1).ExpandDims(2), take(gate, chosen), take(up, chosen), take(down, chosen))
	}
	size := min(max(cover(jobs/experts), smallest), largest)
	batches := (jobs + experts*(size-1)) / size

	wants := chosen.Reshape(jobs, 1).Equal(g.Iota(graph.Int32, 0, experts)).Convert(graph.Int32)
	counts := wants.Sum(0).Add(size - 1).Div(size) // of each expert's batches
	ends := counts.Scan(graph.Sum, 1)
	places := wants.Mul(ends.Sub(counts).Mul(size).Add(wants.Scan(graph.Sum, 0)).Sub(1)).Sum(1).Squeeze(1)
	owners := ends.LessEqual(g.Iota(graph.Int32, 0, batches, 1)).Convert(graph.Int32).Sum(1).Squeeze(1).Min(experts - 1)
	sources := g.Scalar(graph.Int32, 0).Broadcast(batches*size).Scatter(graph.Replace, g.Iota(graph.Int32, 0, jobs).Div(each), places)

	y := swiGLU(take(x, sources.Reshape(batches, size)), take(gate, owners), take(up, owners), take(down, owners))
	return take(y.MergeAxes(0, 1), places)
}
