package lm

import (
	"fmt"

	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/graph"
)

type value = graph.Value

// network builds the graph of one step, in which each of some sequences takes in the same number of tokens.
// What passes between kernels is in elem, and what is within them in float32.
type network struct {
	checkpoint.Config
	weights
	share share
	g     *graph.Graph
	elem  graph.Elem
	rows  map[string]int // of each weight

	slots, pages, lengths value // each token's place in the cache; each sequence's pages, and its tokens so far
	cos, sin              value // [sequences, tokens, 1, pairs]
}

// build returns the hidden states after the last layer, [sequences, tokens, width], and the head that makes logits of them.
func (n *network) build(r rounds, caches []*graph.State) (x, head value) {
	input := func(name string) value { return n.g.Input(name, graph.Int32, graph.Any, graph.Any) }
	tokens, positions, lengths := r.begin(input("tokens"), input("positions"), n.g.Input("lengths", graph.Int32, graph.Any))
	n.pages, n.lengths = input("pages"), lengths
	page := n.pages.Gather(positions.Indices(0), positions.ShiftRight(pageBits))
	n.slots = positions.Less(0).Where(-1, page.Mul(pageSize).Add(positions.And(pageSize-1))).ExpandDims(2).ExpandDims(3).ExpandDims(4)
	angles := positions.Convert(graph.Float32).ExpandDims(2).ExpandDims(3).Mul(n.g.Constant(graph.FromSlice(n.Frequencies)))
	n.cos, n.sin = angles.Cos(), angles.Sin()

	head = n.matrix(checkpoint.Embedding)
	x = n.share.embed(head, tokens).Convert(n.elem)
	for i, cache := range caches {
		layer := fmt.Sprintf("model.layers.%d.", i)
		x = n.add(x, n.attend(n.normalize(x, layer+"input_layernorm"), layer+"self_attn.", cache))
		x = n.add(x, n.feedForward(n.normalize(x, layer+"post_attention_layernorm"), layer+"mlp."))
	}
	if !n.Tied {
		head = n.matrix(checkpoint.Head)
	}
	return n.normalize(x, "model.norm"), head
}

// add adds a block's result to the residual stream.
func (n *network) add(x, result value) value {
	return x.Convert(graph.Float32).Add(n.share.sum(result)).Convert(n.elem)
}

func (n *network) normalize(x value, name string) value {
	return x.NormalizeRMS(n.Epsilon, -1).Mul(n.vector(name + ".weight").Convert(x.Elem()))
}

// attend adds the tokens' keys and values to the cache, and lets each token see those up to its own.
func (n *network) attend(x value, in string, cache *graph.State) value {
	qkv := n.project(x, in+"q_proj.weight", in+"k_proj.weight", in+"v_proj.weight")
	for i, name := range []string{in + "q", in + "k", in + "v"} {
		qkv[i] = qkv[i].Convert(graph.Float32)
		if n.Biased() {
			qkv[i] = qkv[i].Add(n.vector(name + "_proj.bias"))
		}
		qkv[i] = qkv[i].SplitAxis(2, qkv[i].Shape()[2]/n.HeadSize, n.HeadSize)
		if i < 2 && n.NormalizesHeads() {
			qkv[i] = n.normalize(qkv[i], name+"_norm")
		}
	}
	q, kv := n.rotate(qkv[0]), n.rotate(qkv[1]).ExpandDims(2).Concat(2, qkv[2].ExpandDims(2))
	page, place := n.slots.ShiftRight(pageBits), n.slots.And(pageSize-1)
	cache.Set(cache.Get().Scatter(graph.Replace, kv.Convert(n.elem), page, kv.Indices(2), kv.Indices(3), place, kv.Indices(4)))
	y := q.Convert(n.elem).AttendPaged(cache.Get(), n.pages, n.lengths)
	return linear(y.MergeAxes(2, 3), n.matrix(in+"o_proj.weight"))
}

// rotate turns each pair (a, b) of a head's elements by its angle: to (a·cos − b·sin, b·cos + a·sin).
func (n *network) rotate(x value) value {
	pairs, within := x.SplitAxis(3, 2, n.HeadSize/2), 3
	if n.Interleaved {
		pairs, within = x.SplitAxis(3, n.HeadSize/2, 2), 4
	}
	sign := pairs.Indices(within).Convert(graph.Float32).Mul(2).Sub(1)
	return pairs.Mul(n.cos.ExpandDims(within)).Add(pairs.Reverse(within).Mul(sign).Mul(n.sin.ExpandDims(within))).MergeAxes(3, 4)
}

func (n *network) feedForward(x value, in string) value {
	if n.Experts > 0 {
		return n.mixExperts(x, in)
	}
	return swiGLU(x, n.matrix(in+"gate_proj.weight"), n.matrix(in+"up_proj.weight"), n.matrix(in+"down_proj.weight"))
}

func swiGLU(x, gate, up, down value) value {
	g := x.MatMul(gate.Transpose()).Convert(graph.Float32)
	g = g.Mul(g.Sigmoid()).Convert(x.Elem())
	return linear(g.Mul(x.MatMul(up.Transpose())), down)
}

func linear(x, w value) value { return x.MatMulTo(graph.Float32, w.Transpose()) }

// take is x.Take(0, index) for indices that need no check.
func take(x, index value) value {
	indices := []value{index}
	for axis := 1; axis < x.Rank(); axis++ {
		for i := range indices {
			indices[i] = indices[i].ExpandDims(indices[i].Rank())
		}
		indices = append(indices, x.Graph().Iota(graph.Int32, 0, x.Shape()[axis]))
	}
	return x.Gather(indices...)
}
