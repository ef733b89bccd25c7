package graph

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/tilego/tilego/internal/graph/eval"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Graph holds expressions while they are built.
type Graph struct {
	err    error
	scope  *scope
	origin *prim.Origin // of all new nodes, or nil for their own Go lines
	inputs []input
	states []*State
	late   *question // set if this is the graph of a Late
}

type input struct {
	name string
	node *prim.Node
}

// scope is a graph's top level, or a branch or a body within it.
type scope struct {
	outer    *scope
	checks   []*prim.Node
	captured []*prim.Node // the outer scope's nodes that this one uses
	params   []*prim.Node // and what stands for each here
}

// New returns an empty graph.
func New() *Graph { return &Graph{scope: &scope{}} }

// Err returns the first mistake in building g. The ops that follow one do nothing.
func (g *Graph) Err() error { return g.err }

// Label names the ops that are built from now on, in errors and explanations, in place of their Go lines. An importer
// gives the names from its file. The empty label goes back to the lines.
func (g *Graph) Label(label string) {
	g.origin = nil
	if label != "" {
		g.origin = &prim.Origin{Label: label}
	}
}

func (g *Graph) here() *prim.Origin {
	if g.origin != nil {
		return g.origin
	}
	return prim.Here()
}

func (g *Graph) fail(format string, args ...any) Value {
	if g.err == nil {
		g.err = g.here().Wrap(fmt.Errorf(format, args...))
	}
	return Value{g: g}
}

// Value is a tensor in a graph. Its element type and rank are known, unless it is a result of [Graph.Late].
type Value struct {
	g     *Graph
	node  *prim.Node // nil after a mistake
	scope *scope
}

// Graph returns the graph that x belongs to.
func (x Value) Graph() *Graph {
	if x.g == nil {
		return &Graph{scope: &scope{}, err: errZeroValue}
	}
	return x.g
}

var errZeroValue = errors.New("a graph.Value is used that was never set")

func (x Value) typ() prim.Type {
	if x.node == nil {
		return prim.Type{}
	}
	return x.node.Type
}

// Elem returns the type of the elements, or zero if that is not known yet.
func (x Value) Elem() Elem { return Elem(x.typ().Elem) }

// Shape returns the size of each axis, which may be [Any].
func (x Value) Shape() []int { return slices.Clone(x.typ().Shape) }

// Rank returns the number of axes.
func (x Value) Rank() int { return x.typ().Rank() }

func (x Value) String() string { return x.typ().String() }

// use returns the node that stands for x in the current scope, or nil.
func (g *Graph) use(x Value) *prim.Node {
	switch {
	case g.err != nil:
	case x.g == nil:
		g.fail("%w", errZeroValue)
	case x.node == nil:
		g.err = x.g.err
	case x.g != g:
		g.fail("%v belongs to another graph; the function of a Late must take it as an argument", x)
	case x.node.Constant:
		return x.node
	default:
		n := g.scope.capture(x)
		if n == nil {
			g.fail("%v is used outside the branch or the loop that made it", x)
		}
		return n
	}
	return nil
}

func (s *scope) capture(x Value) *prim.Node {
	if s == nil {
		return nil
	}
	if s == x.scope {
		return x.node
	}
	n := s.outer.capture(x)
	if n == nil {
		return nil
	}
	if !slices.Contains(s.captured, n) {
		s.captured, s.params = append(s.captured, n), append(s.params, prim.NewParam(n.Type))
	}
	return s.params[slices.Index(s.captured, n)]
}

func (g *Graph) useAll(values []Value) []*prim.Node {
	nodes := make([]*prim.Node, len(values))
	for i, x := range values {
		nodes[i] = g.use(x)
	}
	return nodes
}

func (g *Graph) value(n *prim.Node) Value { return Value{g, n, g.scope} }

func (g *Graph) values(nodes []*prim.Node) []Value {
	values := make([]Value, len(nodes))
	for i, n := range nodes {
		values[i] = g.value(n)
	}
	return values
}

// node adds a primitive.
func (g *Graph) node(op prim.Op, attr *prim.Attr, args ...*prim.Node) Value {
	if g.err != nil {
		return Value{g: g}
	}
	n, err := prim.New(op, attr, g.here(), args...)
	if err != nil {
		g.err = err
		return Value{g: g}
	}
	return g.value(eval.Fold(n))
}

// op adds a primitive to the graph of its arguments.
func op(code prim.Op, attr *prim.Attr, args ...Value) Value {
	g := args[0].Graph()
	return g.node(code, attr, g.useAll(args)...)
}

// Input adds an input of the model. Sizes may be [Any].
func (g *Graph) Input(name string, elem Elem, shape ...int) Value {
	if !g.canDeclare(name) {
		return Value{g: g}
	}
	if err := typeOf(elem, shape).Check(); err != nil {
		return g.fail("%w", err)
	}
	x := g.value(prim.NewParam(typeOf(elem, shape)))
	g.inputs = append(g.inputs, input{name, x.node})
	return x
}

func (g *Graph) canDeclare(name string) bool {
	switch {
	case g.late != nil || g.scope.outer != nil:
		g.fail("%q must be declared at the top of a graph", name)
	case slices.ContainsFunc(g.inputs, func(in input) bool { return in.name == name }),
		slices.ContainsFunc(g.states, func(s *State) bool { return s.name == name }):
		g.fail("%q is declared twice", name)
	}
	return g.err == nil
}

// Constant adds a tensor in the host's memory, such as a weight. It is not copied, and must not change from now on.
func (g *Graph) Constant(t *Tensor) Value {
	if err := t.Err(); err != nil {
		return g.fail("%w", err)
	}
	if t.value.OnDevice() {
		return g.fail("a constant must be in the host's memory; make %v an input or a state", t)
	}
	return g.node(prim.Const, &prim.Attr{Data: &t.value.Array})
}

// Operand is a [Value], or a Go number or bool, which takes the element type of the other operand.
type Operand = any

// Scalar adds a constant with no axes from a Go number or bool. An integer type must hold it exactly.
func (g *Graph) Scalar(elem Elem, number any) Value {
	bits, ok := bitsOf(prim.Elem(elem), reflect.ValueOf(number))
	if !ok {
		return g.fail("%#v is no value of type %v", number, elem)
	}
	return g.node(prim.Const, &prim.Attr{Data: prim.ScalarOf(prim.Elem(elem), bits)})
}

func bitsOf(e prim.Elem, x reflect.Value) (bits uint64, ok bool) {
	switch {
	case !e.Valid():
		return 0, false
	case x.Kind() == reflect.Bool && x.Bool():
		return 1, e == prim.Bool
	case x.Kind() == reflect.Bool:
		return 0, e == prim.Bool
	case x.CanInt() && !e.IsFloat():
		bits = e.Kind().Wrap(uint64(x.Int()))
		return bits, e.Int(bits) == x.Int() && (x.Int() >= 0 || !e.IsUnsigned())
	case x.CanUint() && !e.IsFloat():
		return x.Uint(), e.Kind().Wrap(x.Uint()) == x.Uint() && e.Float(x.Uint()) >= 0
	case x.CanInt(), x.CanUint(), x.CanFloat():
		number := x.Convert(reflect.TypeFor[float64]()).Float()
		return e.Bits(number), e.IsFloat() || math.Abs(number) < 1<<63 && e.Float(e.Bits(number)) == number
	}
	return 0, false
}

// like returns an operand as a value, which for a Go number has x's element type.
func (x Value) like(y Operand) Value {
	if value, ok := y.(Value); ok {
		return value
	}
	if !x.typed() {
		return x.failed()
	}
	return x.g.Scalar(x.Elem(), y)
}

func (x Value) failed() Value { return Value{g: x.Graph()} }

// typed reports whether x's element type and rank are known, and keeps a mistake if not.
func (x Value) typed() bool {
	if x.node != nil && x.node.Elem == prim.Unknown {
		x.g.fail("the type of a late value is not known yet; declare it with As, or use it in another Late")
	}
	return x.node != nil && x.g.err == nil
}

// axis returns an axis of x counted from the start. After a mistake it returns false.
func (x Value) axis(axis int) (int, bool) {
	if !x.typed() {
		return 0, false
	}
	if axis < -x.Rank() || axis >= x.Rank() {
		x.g.fail("%v has no axis %d", x, axis)
		return 0, false
	}
	return (axis + x.Rank()) % x.Rank(), true
}

// axes is axis for a list, of which the empty one means all.
func (x Value) axes(list []int) ([]int, bool) {
	if len(list) == 0 {
		return upTo(x.Rank()), x.typed()
	}
	axes := make([]int, len(list))
	for i, axis := range list {
		var ok bool
		axes[i], ok = x.axis(axis)
		if !ok {
			return nil, false
		}
	}
	return axes, true
}

func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// Assert makes a run fail with a message unless all of ok is true.
func (g *Graph) Assert(ok Value, message string) {
	check := g.node(prim.Assert, &prim.Attr{Name: message}, g.use(ok.All().Reshape()))
	if g.err == nil {
		g.scope.checks = append(g.scope.checks, check.node)
	}
}

// State is a tensor that stays on the device from one run to the next, such as a cache of keys or a parameter in training.
type State struct {
	name       string
	initial    *Tensor
	first, now Value
}

// State adds a state. Each model starts with its own copy of an initial tensor in the host's memory, and works in place
// on one that is on its device, so that models can share it.
func (g *Graph) State(name string, initial *Tensor) *State {
	s := &State{name: name, initial: initial, now: Value{g: g}}
	if err := initial.Err(); err != nil {
		g.fail("%w", err)
	}
	if g.canDeclare(name) {
		s.first = g.value(prim.NewParam(initial.value.Type))
		s.now, g.states = s.first, append(g.states, s)
	}
	return s
}

// Get returns what was last set, or else what the state is when a run starts.
func (s *State) Get() Value { return s.now }

// Set gives the state a new value of the same type and shape, which the next run starts with.
func (s *State) Set(x Value) {
	g := s.now.Graph()
	if g.scope.outer != nil {
		g.fail("%q cannot be set in a branch or a loop; return the value from it", s.name)
	}
	if n := g.use(x); g.err == nil {
		s.now = g.value(n).As(s.first.Elem(), s.first.Shape()...)
	}
}
