// Package prim is the IR of tensor graphs: a few primitives, in terms of which package graph writes all else.
//
//	%1 = dot %x, %w : float32[?, 10]
//	%2 = reduce axes=[1] combine=max %1 : float32[?, 1]
//
// A node is its own value, and never changes once built, so graphs share nodes freely. A Func is all that its results
// and checks depend on. One table gives each op's name and the rule for its type, which allows for sizes that are Any.
// A Func is static if it has only plain ops, kernels and static types; package stage makes it so.
package prim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Node is an op and its result.
type Node struct {
	Op Op
	Type
	Args     []*Node
	Attr     *Attr
	Origin   *Origin
	Constant bool // it is plain ops of constants
}

// Attr is what an op needs besides its arguments. Each op's comment names the fields that it reads.
type Attr struct {
	Type Type
	Axis int
	Axes []int

	Start, Size, Step, Dilation, Extra int

	Combine    Op
	Descending bool
	Name       string
	Conv       *ConvAttr
	Data       *Array
	Funcs      []*Func
	Launch     *Launch

	// Expand builds a Late's nodes on arguments of static types. If it needs to know a value that is no constant, it
	// gives that as Wanted, and is called again later with one more answer.
	Expand func(args []*Node, answers []*Array) (Expansion, error)
}

// ConvAttr has a number for each axis of space. Low and High are how many zeros pad it.
type ConvAttr struct {
	Strides, Dilations, Low, High []int
	Groups                        int
	Unread                        int // for Patches: so many of the last channels count as zeros
}

// Expansion is what a Late stands for.
type Expansion struct {
	Results, Checks []*Node
	Wanted          *Node
}

// Launch is a call of a user's kernel.
type Launch struct {
	Name    string
	Results []Type

	// Bind returns a run.Launcher, given a device.View for each result and then for each argument.
	Bind func(views []any) (any, error)

	// BindEarly, if set, is Bind with a bit for each view that no launch writes once this one may start.
	BindEarly func(views []any, settled uint64) (any, error)

	Collective any // set by package exchange, if other ranks take part
}

// Func is a function of tensors.
type Func struct {
	Params, Results []*Node
	Checks          []*Node // Asserts, and the Ifs and Whiles that hold some
}

var noAttr = new(Attr)

// New returns a node, or an error that shows the types of its arguments. Attr and origin may be nil.
func New(op Op, attr *Attr, origin *Origin, args ...*Node) (*Node, error) {
	if attr == nil {
		attr = noAttr
	}
	t, err := infer(op, attr, args)
	if err != nil {
		if len(args) > 0 {
			err = fmt.Errorf("%w; got %s", err, joinTypes(args))
		}
		return nil, origin.Wrap(err)
	}
	constant := op == Const || (op.IsPlain() || op == Operand) && !slices.ContainsFunc(args, func(arg *Node) bool { return !arg.Constant })
	return &Node{Op: op, Type: t, Args: args, Attr: attr, Origin: origin, Constant: constant}, nil
}

// Must is New for a node that the compiler knows to be right.
func Must(op Op, attr *Attr, origin *Origin, args ...*Node) *Node {
	n, err := New(op, attr, origin, args...)
	if err != nil {
		panic(fmt.Errorf("%v: %w", op, err))
	}
	return n
}

// NewParam returns a parameter.
func NewParam(t Type) *Node { return Must(Param, &Attr{Type: t}, nil) }

// NewConst returns a constant.
func NewConst(a *Array) *Node { return Must(Const, &Attr{Data: a}, nil) }

func infer(op Op, attr *Attr, args []*Node) (Type, error) {
	info := &ops[op]
	if len(args) < info.args || len(args) > info.args && !info.variadic {
		return Type{}, fmt.Errorf("%v cannot take %d tensors", op, len(args))
	}
	if op.IsPlain() && slices.ContainsFunc(args, func(arg *Node) bool { return arg.Elem == Unknown }) {
		return Type{}, errors.New("the type of a late value is not known yet; declare it with As, or use it in another Late")
	}
	t, err := info.rule(args, attr)
	if err == nil && (op.IsPlain() || t.Elem != Unknown) {
		err = t.Check()
	}
	return t, err
}

func joinTypes(nodes []*Node) string {
	types := make([]string, len(nodes))
	for i, n := range nodes {
		types[i] = n.Type.String()
	}
	return strings.Join(types, ", ")
}

// With returns n's op on other arguments, which is n if they are the same.
func (n *Node) With(args []*Node) (*Node, error) {
	if slices.Equal(args, n.Args) {
		return n, nil
	}
	return New(n.Op, n.Attr, n.Origin, args...)
}

// Detached returns n without its arguments, so that to keep it does not keep them. N may be nil.
func (n *Node) Detached() *Node {
	if n == nil || len(n.Args) == 0 {
		return n
	}
	return &Node{Op: n.Op, Type: n.Type, Attr: n.Attr, Origin: n.Origin}
}

// Order returns all the nodes that roots depend on, each after its arguments.
func Order(roots ...*Node) (order []*Node) {
	seen := map[*Node]bool{}
	var visit func(n *Node)
	visit = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, arg := range n.Args {
			visit(arg)
		}
		order = append(order, n)
	}
	for _, root := range roots {
		visit(root)
	}
	return order
}

// Nodes returns the parameters, and then all other nodes, each after its arguments.
func (f *Func) Nodes() []*Node { return Order(slices.Concat(f.Params, f.Checks, f.Results)...) }

// AppendKey appends bytes that are equal only for the equal attributes of a plain op.
func (a *Attr) AppendKey(key []byte) []byte {
	if a == noAttr {
		return key
	}
	key = appendInts(a.Type.AppendKey(key), a.Axes)
	key = appendInts(key, []int{a.Axis, a.Start, a.Size, a.Step, a.Dilation, a.Extra, int(a.Combine), len(a.Name)})
	key = append(key, a.Name...)
	if a.Descending {
		key = append(key, 1)
	}
	if c := a.Conv; c != nil {
		key = binary.AppendVarint(appendInts(key, slices.Concat(c.Strides, c.Dilations, c.Low, c.High, []int{c.Unread})), int64(c.Groups))
	}
	return key
}
