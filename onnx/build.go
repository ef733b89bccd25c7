package onnx

import (
	"slices"

	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx/internal/ops"
	"github.com/tilego/tilego/onnx/internal/proto"
)

// value is what a name in the file stands for.
type value struct {
	block    *block // that computes it
	constant *graph.Tensor
	stored   proto.DataType // of a constant

	// A sequence is no value of a graph, since its length may depend on shapes. Each op that takes it makes it again.
	sequence *step
}

// seed stands for the number from which a run's random numbers follow.
var seed = &value{}

// block is a graph with its functions inlined, and each step after those that it needs.
type block struct {
	outer           *block
	params, results []*value
	declared        []proto.Value // the types of the results
	steps           []*step
	captured        []*value // from outer blocks
}

func (b *block) use(values ...*value) {
	for _, v := range values {
		if b.outer != nil && v.constant == nil && v.block != b {
			b.captured = append(b.captured, v)
		}
	}
}

// step is a use of an op.
type step struct {
	ops.Node
	op              *ops.Op
	label           string
	inputs, outputs []*value // an input that is left out is nil
	bodies          map[string]*block
	needs           []*value // all that it and its bodies read, but for constants
	remade          int      // how many steps make the sequence that it takes
}

func (s *step) need(values ...*value) {
	for _, v := range values {
		switch {
		case v == nil || v.constant != nil:
		case v.sequence != nil:
			s.needs, s.remade = append(s.needs, v.sequence.needs...), v.sequence.remade+1
		default:
			s.needs = append(s.needs, v)
		}
	}
}

// distinct drops the values that come again.
func distinct(values []*value) []*value {
	seen := map[*value]bool{}
	return slices.DeleteFunc(values, func(v *value) bool {
		again := seen[v]
		seen[v] = true
		return again
	})
}

// frame has the values of the file in one graph.
type frame struct {
	g      *graph.Graph
	values map[*value]graph.Value
}

func newFrame(g *graph.Graph) frame { return frame{g, map[*value]graph.Value{}} }

func (f frame) set(values []*value, to []graph.Value) {
	for i, v := range values {
		f.values[v] = to[i]
	}
}

func (f frame) get(values []*value) []graph.Value {
	list := make([]graph.Value, len(values))
	for i, v := range values {
		if v != nil && v.constant != nil {
			list[i] = f.g.Constant(v.constant)
		} else {
			list[i] = f.values[v]
		}
	}
	return list
}

// run adds a block to the graph. Each step is built only when the shapes of what it reads are known.
func (f frame) run(b *block, args []graph.Value) []graph.Value {
	f.set(b.params, args)
	for _, s := range b.steps {
		f.g.Label(s.label)
		f.set(s.outputs, f.g.Late(len(s.outputs), f.get(s.needs), s.build))
	}
	return f.get(b.results)
}

func (s *step) build(g *graph.Graph, needs []graph.Value) ([]graph.Value, error) {
	f := newFrame(g)
	f.set(s.needs, needs)
	return f.apply(s)
}

func (f frame) apply(s *step) (results []graph.Value, err error) {
	call := &ops.Call{Node: &s.Node, Graph: f.g, Inputs: f.get(s.inputs), Seed: f.values[seed]}
	if s.op.TakesSequence {
		call.Sequence, err = f.apply(s.inputs[0].sequence)
		if err != nil {
			return nil, err
		}
	}
	if len(s.bodies) > 0 {
		call.Bodies = map[string]ops.Body{}
	}
	for name, b := range s.bodies {
		call.Bodies[name] = ops.Body{Inputs: len(b.params), Outputs: b.declared, Build: func(seeded graph.Value, args []graph.Value) []graph.Value {
			inner := newFrame(f.g)
			inner.set(b.captured, f.get(b.captured))
			inner.values[seed] = seeded
			defer f.g.Label(s.label)
			return inner.run(b, args)
		}}
	}
	return s.op.Apply(call)
}
