package gomlx

import (
	"slices"

	"github.com/tilego/tilego/graph"
)

// replay writes recorded functions into a graph.
type replay struct {
	g      *graph.Graph
	values map[*value]graph.Value

	elementwise bool // a function of scalars is applied to whole tensors
}

func newReplay(g *graph.Graph) *replay { return &replay{g: g, values: map[*value]graph.Value{}} }

func (r *replay) value(v *value) graph.Value {
	switch {
	case v == nil:
		return graph.Value{}
	case v.constant != nil:
		return unstore(r.g.Constant(v.constant), v.shape)
	}
	return r.values[v]
}

// call returns the results of a function.
func (r *replay) call(f *function, args []graph.Value) []graph.Value {
	for i, param := range f.params {
		r.values[param] = args[i]
	}
	for _, n := range f.nodes {
		args := each(n.args, r.value)
		r.g.Label(n.op.String())
		var results []graph.Value
		if n.control != nil {
			results = n.control(r, args)
		} else {
			results = r.whenStatic(n, args)
		}
		if r.g.Err() != nil {
			break
		}
		for i, v := range n.results {
			if v != nil && r.elementwise {
				r.values[v] = results[i]
			} else if v != nil {
				r.values[v] = results[i].As(elems[v.shape.DType], v.shape.Dimensions...)
			}
		}
	}
	return each(f.results, r.value)
}

// whenStatic builds a node now, or else for each plan.
func (r *replay) whenStatic(n *node, args []graph.Value) []graph.Value {
	// Late takes no absent values, so those are left out and put back.
	spread := func(values []graph.Value, places []*value) []graph.Value {
		all := make([]graph.Value, len(places))
		for i, place := range places {
			if place != nil {
				all[i], values = values[0], values[1:]
			}
		}
		return all
	}
	gather := func(all []graph.Value, places []*value) (values []graph.Value) {
		for i, place := range places {
			if place != nil {
				values = append(values, all[i])
			}
		}
		return values
	}
	count := len(slices.DeleteFunc(slices.Clone(n.results), func(v *value) bool { return v == nil }))
	return spread(r.g.Late(count, gather(args, n.args), func(g *graph.Graph, args []graph.Value) ([]graph.Value, error) {
		results := n.build(g, spread(args, n.args))
		if err := g.Err(); err != nil {
			return nil, err
		}
		return gather(results, n.results), nil
	}), n.results)
}
