package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/onnx/internal/ops"
	"github.com/tilego/tilego/onnx/internal/proto"
)

// Limits on a model with its functions inlined.
const (
	maxNodes = 1 << 19
	maxPorts = 1 << 14
	maxCalls = 64 // within each other
)

// linker resolves names, inlines functions and reads weights. It starts from the outputs, so nodes may come in any order,
// and what is not used is not looked at.
type linker struct {
	files     *folder
	functions map[[3]string]*proto.Function
	tensors   map[*proto.Tensor]*graph.Tensor
	lacks     map[string]string // each with the first thing that needs it
	nodes     int
	loops     int // around what is being linked
	steps     int
	isRandom  bool
	err       error
}

// scope has the names of a graph, or of one call of a function.
type scope struct {
	outer   *scope
	block   *block
	values  map[string]*value
	weights map[string]*proto.Tensor
	makers  map[string]*proto.Node
	started map[*proto.Node]bool

	opsets     map[string]int
	attributes map[string]*proto.Attribute // of the function's call
	calls      int
}

func link(file *proto.Model, files *folder) (*Model, error) {
	l := &linker{files: files, functions: map[[3]string]*proto.Function{}, tensors: map[*proto.Tensor]*graph.Tensor{}, lacks: map[string]string{}}
	for _, f := range file.Functions {
		l.functions[[3]string{f.Domain, f.Name, f.Overload}] = f
	}
	hasDefault := map[string]bool{}
	for _, t := range file.Graph.Initializers {
		hasDefault[t.Name] = true
	}
	file.Graph.Inputs = slices.DeleteFunc(file.Graph.Inputs, func(in proto.Value) bool { return hasDefault[in.Name] })
	m := &Model{name: file.Graph.Name, inputs: l.ports(file.Graph.Inputs, true), outputs: l.ports(file.Graph.Outputs, false)}
	m.main = l.graph(file.Graph, &scope{opsets: file.Opsets})
	m.isRandom = l.isRandom
	if l.err != nil {
		return nil, l.err
	}
	if len(l.lacks) > 0 {
		return nil, lackError(l.lacks)
	}
	return m, nil
}

type lackError map[string]string

func (lackError) Unwrap() error { return errors.ErrUnsupported }

func (e lackError) Error() string {
	lines := []string{"the model needs what is not supported:"}
	for _, lack := range slices.Sorted(maps.Keys(e)) {
		lines = append(lines, fmt.Sprintf("%s, for %s", lack, e[lack]))
	}
	return strings.Join(lines, "\n\t")
}

func (l *linker) lack(user, format string, args ...any) {
	what := fmt.Sprintf(format, args...)
	l.lacks[what] = cmp.Or(l.lacks[what], user)
}

func (l *linker) fail(format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf(format, args...)
	}
}

func (l *linker) ports(declared []proto.Value, areInputs bool) []Port {
	if len(declared) > maxPorts {
		l.fail("it has more than %d inputs or outputs", maxPorts)
	}
	ports := make([]Port, len(declared))
	for i, v := range declared {
		user := "output " + v.Name
		if areInputs {
			user = "input " + v.Name
		}
		switch {
		case v.Kind != "tensor" && v.Kind != "":
			l.lack(user, "%s types", v.Kind)
		case v.Type != 0 && v.Type.Elem() == 0:
			l.lack(user, "element type %v", v.Type)
		case areInputs && (v.Type == 0 || !v.HasShape):
			l.lack(user, "inputs of no declared type or rank")
		}
		ports[i] = Port{Name: v.Name}
		if v.HasShape {
			ports[i] = Port{v.Name, v.Type.Elem(), v.Shape, v.Axes}
		}
	}
	return ports
}

// within returns a scope for some nodes, which sees the names of s.
func (l *linker) within(s *scope, b *block, nodes []*proto.Node) *scope {
	inner := &scope{
		outer: s, block: b, opsets: s.opsets, attributes: s.attributes, calls: s.calls,
		values: map[string]*value{}, weights: map[string]*proto.Tensor{}, makers: map[string]*proto.Node{}, started: map[*proto.Node]bool{},
	}
	l.count(len(nodes))
	for _, n := range nodes {
		for _, name := range n.Outputs {
			if name != "" && inner.makers[name] != nil {
				l.fail("two nodes make %q", name)
			}
			inner.makers[name] = n
		}
	}
	return inner
}

func (l *linker) count(nodes int) {
	l.nodes += nodes << min(2*l.loops, 20) // a loop's body may be built four times
	if l.nodes > maxNodes {
		l.fail("it has more than %d nodes, counting each use of a function and the first steps of each loop", maxNodes)
	}
}

func (l *linker) graph(g *proto.Graph, outer *scope) *block {
	b := &block{outer: outer.block, declared: g.Outputs}
	s := l.within(outer, b, g.Nodes)
	l.count(len(g.Initializers) + len(g.Inputs))
	if g.HasSparse {
		l.lack("graph "+g.Name, "sparse weights")
		return b
	}
	for _, t := range g.Initializers {
		s.weights[t.Name] = t
	}
	for _, in := range g.Inputs {
		s.values[in.Name] = &value{block: b}
		b.params = append(b.params, s.values[in.Name])
	}
	for _, out := range g.Outputs {
		result := l.resolve(s, out.Name)
		if result == nil {
			l.fail("an output of graph %q has no value", g.Name)
			break
		}
		l.wantPlain(result, "output "+out.Name)
		b.use(result)
		b.results = append(b.results, result)
	}
	b.captured = distinct(b.captured)
	return b
}

// resolve returns what a name stands for, after linking the node that makes it. It is nil for an input that is left out.
func (l *linker) resolve(s *scope, name string) *value {
	for ; s != nil && name != "" && l.err == nil; s = s.outer {
		if _, ok := s.values[name]; !ok && s.weights[name] != nil {
			s.values[name] = l.constant(s.weights[name], "weight "+name)
		} else if n := s.makers[name]; !ok && n != nil {
			l.node(s, n)
		}
		if v, ok := s.values[name]; ok {
			return v
		}
	}
	if name != "" {
		l.fail("nothing makes %q", name)
	}
	return nil
}

func (l *linker) constant(t *proto.Tensor, user string) *value {
	if t.Type.Elem() == 0 && !t.Type.IsPacked() {
		l.lack(user, "element type %v", t.Type)
		return &value{}
	}
	if l.tensors[t] == nil {
		tensor, err := l.files.tensor(t)
		if err != nil {
			l.fail("%s: %v", user, err)
		}
		l.tensors[t] = tensor
	}
	return &value{constant: l.tensors[t], stored: t.Type}
}

// wantPlain refuses what only a few ops can take.
func (l *linker) wantPlain(v *value, user string) {
	switch {
	case v == nil:
	case v.stored.IsPacked():
		l.lack(user, "element type %v", v.stored)
	case v.sequence != nil:
		l.lack(user, "sequence types")
	}
}

func (l *linker) node(s *scope, n *proto.Node) {
	label := fmt.Sprintf("%s (%s)", cmp.Or(n.Name, slices.Max(n.Outputs)), n.Op)
	if s.started[n] {
		l.fail("%s depends on itself", label)
		return
	}
	s.started[n] = true
	inputs := make([]*value, len(n.Inputs))
	for i, name := range n.Inputs {
		inputs[i] = l.resolve(s, name)
	}
	attributes := map[string]*proto.Attribute{}
	for _, a := range n.Attributes {
		if a.Ref == "" {
			attributes[a.Name] = a
		} else if given := s.attributes[a.Ref]; given != nil {
			attributes[a.Name] = given
		}
	}
	var outputs []*value
	switch f := l.functions[[3]string{n.Domain, n.Op, n.Overload}]; {
	case l.err != nil:
	case f != nil && ops.Find(n.Domain, n.Op) == nil:
		outputs = l.inline(s, f, inputs, attributes)
	case n.Domain == "" && n.Op == "Constant":
		outputs = []*value{l.literal(attributes, label)}
	case n.Domain == "" && n.Op == "Identity" && len(inputs) == 1:
		outputs = inputs
	default:
		if exponents := s.madeBy(n, "Log", "ReduceSum", "Exp"); exponents != "" {
			n = &proto.Node{Domain: ops.Idioms, Op: n.Op, Outputs: n.Outputs}
			inputs = append(inputs, l.resolve(s, exponents))
		}
		outputs = l.step(s, n, &step{label: label, inputs: inputs, Node: ops.Node{Opset: s.opsets[n.Domain], Attributes: attributes}})
	}
	for i, name := range n.Outputs {
		if i < len(outputs) {
			s.values[name] = outputs[i]
		} else if name != "" {
			l.fail("%s has too many outputs", label)
		}
	}
}

// madeBy follows first inputs from n through a chain of standard ops, and returns the name at its end, or "" if they are others.
func (s *scope) madeBy(n *proto.Node, chain ...string) (name string) {
	for _, op := range chain {
		if n == nil || n.Domain != "" || n.Op != op || len(n.Inputs) == 0 {
			return ""
		}
		name = n.Inputs[0]
		n = s.makers[name]
	}
	return name
}

func (l *linker) inline(caller *scope, f *proto.Function, inputs []*value, attributes map[string]*proto.Attribute) []*value {
	if caller.calls == maxCalls || len(inputs) > len(f.Inputs) {
		l.fail("function %s calls itself, or is given too many inputs", f.Name)
		return nil
	}
	for _, a := range f.Defaults {
		attributes[a.Name] = cmp.Or(attributes[a.Name], a)
	}
	opsets := maps.Clone(caller.opsets)
	maps.Copy(opsets, f.Opsets)
	s := l.within(&scope{opsets: opsets, attributes: attributes, calls: caller.calls + 1}, caller.block, f.Nodes)
	inputs = append(inputs, make([]*value, len(f.Inputs)-len(inputs))...)
	for i, name := range f.Inputs {
		s.values[name] = inputs[i]
	}
	outputs := make([]*value, len(f.Outputs))
	for i, name := range f.Outputs {
		outputs[i] = l.resolve(s, name)
	}
	return outputs
}

// literal returns the value of a Constant.
func (l *linker) literal(attributes map[string]*proto.Attribute, label string) *value {
	if len(attributes) != 1 {
		l.fail("%s needs one attribute", label)
	}
	for name, a := range attributes {
		ints, floats := make([]int64, len(a.Ints)), make([]float32, len(a.Floats))
		for i, n := range a.Ints {
			ints[i] = int64(n)
		}
		for i, x := range a.Floats {
			floats[i] = float32(x)
		}
		switch {
		case name == "value" && a.Tensor != nil:
			return l.constant(a.Tensor, label)
		case name == "value_int" && len(ints) == 1:
			return &value{constant: graph.Scalar(ints[0])}
		case name == "value_float" && len(floats) == 1:
			return &value{constant: graph.Scalar(floats[0])}
		case name == "value_ints":
			return &value{constant: graph.FromSlice(ints)}
		case name == "value_floats":
			return &value{constant: graph.FromSlice(floats)}
		}
		l.lack(label, "attribute %s of Constant", name)
	}
	return &value{}
}

// step adds an op to the scope's block, and returns its outputs.
func (l *linker) step(s *scope, n *proto.Node, st *step) []*value {
	st.op, st.bodies = ops.Find(n.Domain, n.Op), map[string]*block{}
	st.Name, st.Number = n.Op, l.steps
	l.steps++
	st.Tensors = map[string]*graph.Tensor{}
	for _, name := range n.Outputs {
		st.Wanted, st.outputs = append(st.Wanted, name != ""), append(st.outputs, &value{block: s.block})
	}
	for _, in := range st.inputs {
		st.need(in)
		st.Present = append(st.Present, in != nil)
		st.Constants = append(st.Constants, cmp.Or(in, &value{}).constant)
		st.WasPacked = append(st.WasPacked, in != nil && in.stored.IsPacked())
	}
	if n.Op == "Loop" || n.Op == "Scan" {
		l.loops++
		defer func() { l.loops-- }()
	}
	for _, name := range slices.Sorted(maps.Keys(st.Attributes)) {
		switch a := st.Attributes[name]; {
		case a.Graph != nil:
			st.bodies[name] = l.graph(a.Graph, s)
			st.need(st.bodies[name].captured...)
		case a.Tensor != nil:
			v := l.constant(a.Tensor, st.label)
			l.wantPlain(v, st.label)
			st.Tensors[name] = v.constant
		}
	}
	if st.op == nil {
		l.lack(st.label, "op %s", strings.TrimPrefix(n.Domain+"."+n.Op, "."))
		return st.outputs
	}
	l.check(n, st)
	if st.op.IsRandom(&st.Node) {
		l.isRandom = true
		st.need(seed)
	}
	st.needs = distinct(st.needs)
	l.count((len(st.needs) + st.remade) / 16) // a long chain of sequences costs its square
	if st.op.GivesSequence {
		return []*value{{sequence: st}}
	}
	s.block.use(st.needs...)
	s.block.steps = append(s.block.steps, st)
	return st.outputs
}

func (l *linker) check(n *proto.Node, st *step) {
	lacks, err := st.op.Check(n.Domain, &st.Node)
	if err != nil {
		l.fail("%s: %w", st.label, err)
	}
	for _, lack := range lacks {
		l.lack(st.label, "%s", lack)
	}
	for i, in := range st.inputs {
		switch {
		case in == nil:
		case i == 0 && st.op.TakesSequence && in.sequence == nil:
			l.lack(st.label, "sequence types")
		case i == 0 && st.op.TakesSequence, st.op.TakesPacked && in.stored.IsPacked():
		default:
			l.wantPlain(in, st.label)
		}
	}
}
