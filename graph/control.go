package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/eval"
	"github.com/tilego/tilego/internal/graph/prim"
)

// question is what the function of a Late has asked about values.
type question struct {
	answers []*prim.Array // to the questions that it has yet to ask again
	wanted  *prim.Node    // the first with no answer
}

var errLater = errors.New("the value is not known yet")

// Late builds part of a graph when the types and sizes of args are known: at once if they are, and otherwise for each plan.
// So build sees no size that is [Any]. It may also ask for values, with [Value.Known] or [Value.Ints], which is how a
// shape comes from data:
//
//	out := g.Late(1, []graph.Value{x, n}, func(g *graph.Graph, args []graph.Value) ([]graph.Value, error) {
//		n, err := args[1].Ints()
//		if err != nil {
//			return nil, err
//		}
//		return []graph.Value{args[0].Slice(0, 0, n[0])}, nil
//	})
//
// Build returns that many results. It may use only its own graph and its arguments, must do the same whenever
// it is given the same, and may be called from several goroutines at once. The types of the results may be unknown:
// such a value can be an output, or an argument of Late, If and While, and [Value.As] declares its type for other ops.
func (g *Graph) Late(results int, args []Value, build func(g *Graph, args []Value) ([]Value, error)) []Value {
	if results < 0 || build == nil {
		g.fail("want a function and its number of results")
	}
	nodes, origin, label := g.useAll(args), g.here(), g.origin
	if g.err != nil {
		return g.results(Value{g: g}, make([]prim.Type, max(results, 0)))
	}
	expand := func(args []*prim.Node, answers []*prim.Array) (prim.Expansion, error) {
		inner := &Graph{scope: &scope{}, origin: label, late: &question{answers: answers}}
		values, err := build(inner, inner.values(args))
		if inner.late.wanted != nil {
			return prim.Expansion{Wanted: inner.late.wanted}, nil
		}
		if err == nil && len(values) != results {
			err = fmt.Errorf("got %d results, want %d", len(values), results)
		}
		if err != nil && inner.err == nil {
			return prim.Expansion{}, origin.Wrap(err)
		}
		nodes := inner.useAll(values)
		return prim.Expansion{Results: nodes, Checks: inner.scope.checks}, inner.err
	}
	if !slices.ContainsFunc(nodes, func(n *prim.Node) bool { return !n.IsStatic() }) {
		var e prim.Expansion
		e, g.err = expand(nodes, nil)
		if g.err == nil && e.Wanted == nil {
			g.scope.checks = append(g.scope.checks, e.Checks...)
			return g.values(e.Results)
		}
	}
	return g.results(g.node(prim.Late, &prim.Attr{Expand: expand}, nodes...), make([]prim.Type, results))
}

// results returns the results of a node that has several.
func (g *Graph) results(tuple Value, types []prim.Type) []Value {
	values := make([]Value, len(types))
	for i, t := range types {
		values[i] = g.node(prim.Result, &prim.Attr{Size: i, Type: t}, tuple.node)
	}
	return values
}

// whenStatic is Late for an op of this package, which has one result of a known type, and whose mistakes are its caller's.
func whenStatic(elem Elem, shape []int, args []Value, build func(args []Value) Value) Value {
	g := args[0].Graph()
	origin := g.origin
	g.origin = g.here()
	defer func() { g.origin = origin }()
	result := g.Late(1, args, func(_ *Graph, args []Value) ([]Value, error) { return []Value{build(args)}, nil })[0]
	if result.Elem() == 0 {
		return result.As(elem, shape...)
	}
	return result
}

// withShape returns what build makes of x once x has no size that is Any. Shape is what is known of the result's until then.
func (x Value) withShape(shape []int, build func(x Value) Value) Value {
	switch {
	case !x.typed():
		return x.failed()
	case x.node.IsStatic():
		return build(x)
	}
	return whenStatic(x.Elem(), shape, []Value{x}, func(args []Value) Value { return build(args[0]) })
}

// As declares x's type, which is checked when it is known. The result has just this type, so that a size of [Any] also
// frees a loop to change it.
func (x Value) As(elem Elem, shape ...int) Value {
	if t := typeOf(elem, shape); x.node == nil || !t.Equal(x.node.Type) || !t.Elem.Valid() {
		return op(prim.Expect, &prim.Attr{Type: t}, x)
	}
	return x
}

// Known returns x's value, if that follows from constants. In the function of a [Graph.Late], any value can be had:
// the function must then return the error that it gets, and is called again when the model has run that far.
// There is a plan for each value, so this is for sizes and choices.
func (x Value) Known() (*Tensor, error) {
	g := x.Graph()
	n := g.use(x)
	if g.err != nil {
		return nil, g.err
	}
	var t Tensor
	switch q := g.late; {
	case n.Constant:
		a, err := eval.Constant(n)
		if err != nil {
			return nil, err
		}
		t.value.Array = *a
	case q == nil || g.scope.outer != nil:
		return nil, fmt.Errorf("the value of %v depends on the inputs; ask for it in a Late", x)
	case len(q.answers) == 0:
		q.wanted, g.err = n, errLater
		return nil, errLater
	default:
		t.value.Array, q.answers = *q.answers[0], q.answers[1:]
	}
	return &t, nil
}

// Ints is Known for integers or bools, in row-major order.
func (x Value) Ints() ([]int, error) {
	t, err := x.Known()
	if err != nil {
		return nil, err
	}
	if t.Elem().IsFloat() {
		return nil, fmt.Errorf("want integers, got %v", t.value.Type)
	}
	ints := make([]int, t.Len())
	for i := range ints {
		ints[i] = int(t.value.Elem.Int(t.value.At(i)))
	}
	return ints, nil
}

// block builds a function in an inner scope.
func (g *Graph) block(s *scope, build func() []Value) *prim.Func {
	g.scope, s.checks = s, nil
	defer func() { g.scope = s.outer }()
	results := g.useAll(build())
	return &prim.Func{Results: results, Checks: s.checks}
}

// If gives the results of then where the scalar cond is true, and else those of otherwise. Only that branch runs.
// Their results may differ in shape.
func (g *Graph) If(cond Value, then, otherwise func() []Value) []Value {
	if then == nil || otherwise == nil {
		g.fail("a branch is nil")
		return nil
	}
	test, inner := g.use(cond), &scope{outer: g.scope}
	first, second := g.block(inner, then), g.block(inner, otherwise)
	first.Params, second.Params = inner.params, inner.params
	if len(first.Results) != len(second.Results) {
		g.fail("one branch has %d results, and the other %d", len(first.Results), len(second.Results))
	}
	types := make([]prim.Type, len(first.Results))
	for i := range types {
		if g.err == nil {
			types[i] = first.Results[i].Join(second.Results[i].Type)
		}
	}
	node := g.node(prim.If, &prim.Attr{Funcs: []*prim.Func{first, second}}, append([]*prim.Node{test}, inner.captured...)...)
	return g.keep(node, types, len(first.Checks)+len(second.Checks) > 0)
}

// keep returns the results of an If or a While. One that has checks runs even if nothing uses those.
func (g *Graph) keep(node Value, types []prim.Type, hasChecks bool) []Value {
	if hasChecks && g.err == nil {
		g.scope.checks = append(g.scope.checks, node.node)
	}
	return g.results(node, types)
}

// While starts with the values initial, and replaces them by what body makes of them for as long as cond gives true.
// They keep their types: use [Value.As] on an initial value to let a size change.
func (g *Graph) While(initial []Value, cond func([]Value) Value, body func([]Value) []Value) []Value {
	if cond == nil || body == nil {
		g.fail("the condition or the body is nil")
	}
	args, types := g.useAll(initial), make([]prim.Type, len(initial))
	if g.err != nil {
		return g.results(Value{g: g}, types)
	}
	carried := make([]*prim.Node, len(initial))
	for i, arg := range args {
		types[i], carried[i] = arg.Type, prim.NewParam(arg.Type)
	}
	test, inner := g.use(cond(slices.Clone(initial)).As(Bool)), &scope{outer: g.scope}
	f := g.block(inner, func() []Value {
		next := slices.Clone(body(g.values(carried)))
		if len(next) != len(carried) {
			return []Value{g.fail("the body gives %d values for %d", len(next), len(carried))}
		}
		for i, t := range types {
			if t.Elem != prim.Unknown {
				next[i] = next[i].As(Elem(t.Elem), t.Shape...)
			}
		}
		return append([]Value{cond(slices.Clone(next)).As(Bool)}, next...)
	})
	f.Params = append(carried, inner.params...)
	attr := &prim.Attr{Funcs: []*prim.Func{f}, Size: len(initial)}
	return g.keep(g.node(prim.While, attr, slices.Concat([]*prim.Node{test}, args, inner.captured)...), types, len(f.Checks) > 0)
}
