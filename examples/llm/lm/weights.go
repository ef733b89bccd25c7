package lm

import (
	"cmp"
	"fmt"

	"github.com/tilego/tilego/examples/llm/checkpoint"
	"github.com/tilego/tilego/graph"
)

// weights puts a model's weights in its graph.
type weights interface {
	// stacked returns the rows of some weights as one tensor, in the given leading sizes if any, or false if their types differ.
	stacked(g *graph.Graph, elem graph.Elem, names []string, leading ...int) (value, bool)
}

// stored is the weights of a checkpoint. It keeps its first failure.
type stored struct {
	*checkpoint.Checkpoint
	share share
	err   error
}

func (s *stored) stacked(g *graph.Graph, elem graph.Elem, names []string, leading ...int) (value, bool) {
	parts := make([]checkpoint.Weight, len(names))
	for i, name := range names {
		w, err := s.Weight(name)
		if err == nil {
			w, err = s.share.cut(name, w)
		}
		parts[i], s.err = w, cmp.Or(s.err, err)
	}
	w, ok := checkpoint.Stack(parts...)
	if !ok {
		return value{}, false
	}
	return w.Value(g, elem, leading...), true
}

func (n *network) matrix(name string) value {
	w, _ := n.stacked(n.g, n.elem, []string{name})
	return w
}

func (n *network) vector(name string) value {
	w, _ := n.stacked(n.g, graph.Float32, []string{name})
	return w
}

// experts returns one matrix of each expert, [experts, rows, columns].
func (n *network) experts(in, matrix string) value {
	names := make([]string, n.Experts)
	for i := range names {
		names[i] = fmt.Sprintf("%sexperts.%d.%s.weight", in, i, matrix)
	}
	w, _ := n.stacked(n.g, n.elem, names, n.Experts, n.rows[names[0]])
	return w
}

// project multiplies x by several matrices, in one product as far as they have one type.
func (n *network) project(x value, names ...string) (results []value) {
	for count := len(names); count > 0; count-- {
		w, ok := n.stacked(n.g, n.elem, names[:count])
		if !ok && count > 1 {
			continue
		}
		y, start := x.MatMul(w.Transpose()), 0
		for _, name := range names[:count] {
			results, start = append(results, y.Slice(2, start, start+n.rows[name])), start+n.rows[name]
		}
		return append(results, n.project(x, names[count:]...)...)
	}
	return nil
}
