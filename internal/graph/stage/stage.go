// Package stage specialises a function of tensors on the types of its arguments.
//
// With those static, each Late is built, arithmetic on shapes folds away, and an If on a constant is one of its branches.
// What is left is static, unless a shape or a branch depends on data. Then the function is cut in two:
//
//	n := mask.Sum()            // static part: gives n and mask
//	indices := Late(mask, n)   // rest: takes them, and is specialised in turn on the value of n
//
// A While also ends the static part, since its results may have any shapes.
package stage

import (
	"errors"
	"slices"

	"github.com/tilego/tilego/internal/graph/eval"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Stage is the first part of a function's work, and what remains.
type Stage struct {
	// Static takes the arguments that are no constants. It gives the function's results, or if there is a Rest, the values
	// that Loops and Rest need; and then, if there are Checks, the number of the first that fails, or −1.
	Static *prim.Func
	Checks []*prim.Node
	Loops  []Loop

	// Rest takes what Static gives before the checks, and then the results of each loop. It must be given constants
	// for the parameters that are Known.
	Rest  *prim.Func
	Known []bool
}

// Loop is a While whose arguments are ready.
type Loop struct {
	Body    *prim.Func
	Carried int
	Args    []int        // for each argument of the While, its place among Rest's parameters, or −1 if it is bound
	Bound   []*prim.Node // for each parameter of Body, the constant that it always is, or nil
}

// Of specialises f on args, each of which is a parameter of a static type, or is constant.
func Of(f *prim.Func, args []*prim.Node) (*Stage, error) {
	s := &splitter{
		values: map[*prim.Node]*prim.Node{}, tuples: map[*prim.Node][]*prim.Node{}, blocked: map[*prim.Node]bool{}, places: map[crossing]int{},
		Stage: Stage{Static: &prim.Func{}, Rest: &prim.Func{}},
	}
	for _, arg := range args {
		if !arg.Constant {
			s.Static.Params = append(s.Static.Params, arg)
		}
		s.values[arg] = arg
	}
	results := s.inline(f, args)
	if s.err != nil {
		return nil, s.err
	}
	if len(s.blocked)+len(s.Loops) == 0 {
		s.Rest, s.crossing = nil, results
	} else {
		s.Rest.Results = s.inRest(results)
		s.Rest.Params = append(s.Rest.Params, s.loopResults...)
		s.Known = append(s.Known, make([]bool, len(s.loopResults))...)
	}
	s.Static.Results = s.crossing
	if len(s.Checks) > 0 {
		s.Static.Results = append(s.Static.Results, firstFailure(s.Checks))
	}
	stage := s.Stage // a copy, so that the maps can be freed
	return &stage, nil
}

// ForgetGraph keeps only the types of Static's results and the messages of the checks, for when Static has been planned.
func (s *Stage) ForgetGraph() {
	detached := func(nodes []*prim.Node) (list []*prim.Node) {
		for _, n := range nodes {
			list = append(list, n.Detached())
		}
		return list
	}
	s.Static, s.Checks = &prim.Func{Results: detached(s.Static.Results)}, detached(s.Checks)
}

func firstFailure(checks []*prim.Node) *prim.Node {
	number := func(i int) *prim.Node { return prim.NewConst(prim.ScalarOf(prim.Int32, uint64(uint32(i)))) }
	first := number(-1)
	for i, check := range slices.Backward(checks) {
		first = prim.Must(prim.Select, nil, check.Origin, check.Args[0], first, number(i))
	}
	return first
}

type splitter struct {
	Stage
	values      map[*prim.Node]*prim.Node   // what each node has become
	tuples      map[*prim.Node][]*prim.Node // likewise for a node with several results that is gone
	blocked     map[*prim.Node]bool         // the new nodes that belong to Rest
	crossing    []*prim.Node                // the static values that Rest takes
	places      map[crossing]int            // where in that list each is
	loopResults []*prim.Node
	err         error
}

type crossing struct {
	node  *prim.Node
	known bool
}

func (s *splitter) inline(f *prim.Func, args []*prim.Node) []*prim.Node {
	for i, param := range f.Params {
		s.values[param] = args[i]
	}
	s.visitChecks(f.Checks)
	return s.visitAll(f.Results)
}

func (s *splitter) visitChecks(checks []*prim.Node) {
	for _, check := range s.visitAll(checks) {
		if s.blocked[check] {
			s.Rest.Checks = append(s.Rest.Checks, check)
		}
	}
}

func (s *splitter) visitAll(nodes []*prim.Node) []*prim.Node {
	values := make([]*prim.Node, len(nodes))
	for i, n := range nodes {
		values[i] = s.visit(n)
	}
	return values
}

func (s *splitter) visit(n *prim.Node) *prim.Node {
	if n.Constant {
		return n
	}
	if value, ok := s.values[n]; ok {
		return value
	}
	args := s.visitAll(n.Args)
	if s.err != nil {
		return nil
	}
	value, err := s.rebuild(n, args)
	if s.err == nil {
		s.err = err
	}
	s.values[n], s.values[value] = value, value
	return value
}

func (s *splitter) isBlocked(n *prim.Node) bool { return s.blocked[n] }

// rebuild returns what n is on its new arguments.
func (s *splitter) rebuild(n *prim.Node, args []*prim.Node) (*prim.Node, error) {
	if n.Op == prim.Result {
		if results, ok := s.tuples[n.Args[0]]; ok {
			return results[n.Attr.Size], nil
		}
	}
	if slices.ContainsFunc(args, s.isBlocked) {
		return s.postpone(n, n.Attr, s.inRest(args))
	}
	node, err := n.With(args)
	if err != nil {
		return nil, err
	}
	switch n.Op {
	case prim.Expect:
		return args[0], nil
	case prim.Assert:
		return node, s.check(node)
	case prim.Late:
		return s.expand(n, args)
	case prim.If:
		return s.branch(n, args)
	case prim.While:
		s.loop(n, args)
	}
	return eval.Fold(node), nil
}

// postpone puts n's op in Rest.
func (s *splitter) postpone(n *prim.Node, attr *prim.Attr, args []*prim.Node) (*prim.Node, error) {
	node := &prim.Node{Op: n.Op, Type: n.Type, Args: args, Attr: attr, Origin: n.Origin}
	s.blocked[node] = true
	return node, nil
}

// place returns the number of the parameter by which Rest takes a static value.
func (s *splitter) place(n *prim.Node, known bool) int {
	place, ok := s.places[crossing{n, known}]
	if !ok {
		place = len(s.crossing)
		s.places[crossing{n, known}] = place
		s.crossing, s.Known = append(s.crossing, n), append(s.Known, known)
		s.Rest.Params = append(s.Rest.Params, prim.NewParam(n.Type))
	}
	return place
}

func (s *splitter) param(n *prim.Node, known bool) *prim.Node {
	place := s.place(n, known)
	return s.Rest.Params[place]
}

// inRest returns values as Rest sees them.
func (s *splitter) inRest(values []*prim.Node) []*prim.Node {
	values = slices.Clone(values)
	for i, value := range values {
		if !value.Constant && !s.blocked[value] {
			values[i] = s.param(value, false)
		}
	}
	return values
}

func (s *splitter) check(n *prim.Node) error {
	if ok := n.Args[0]; ok.Op != prim.Const {
		s.Checks = append(s.Checks, n)
	} else if ok.Attr.Data.At(0) == 0 {
		return failure(n)
	}
	return nil
}

// Failure returns the error that the last result of Static stands for, if any.
func (s *Stage) Failure(result *prim.Array) error {
	if first := result.Elem.Int(result.At(0)); first >= 0 {
		return failure(s.Checks[first])
	}
	return nil
}

func failure(check *prim.Node) error { return check.Origin.Wrap(errors.New(check.Attr.Name)) }

func (s *splitter) expand(n *prim.Node, args []*prim.Node) (*prim.Node, error) {
	own := len(args) - n.Attr.Size
	var answers []*prim.Array
	for _, answer := range args[own:] {
		answers = append(answers, answer.Attr.Data)
	}
	e, err := n.Attr.Expand(args[:own], answers)
	if err != nil {
		return nil, err
	}
	if e.Wanted == nil {
		s.visitChecks(e.Checks)
		s.tuples[n] = s.visitAll(e.Results)
		return n, nil
	}
	wanted := s.visit(e.Wanted)
	if s.err != nil {
		return nil, s.err
	}
	again := *n.Attr
	again.Size++
	if !s.blocked[wanted] {
		return s.postpone(n, &again, append(s.inRest(args), s.param(wanted, true)))
	}
	// The answer must itself wait, so a Late of its own asks for it when it is ready.
	ask, _ := s.postpone(&prim.Node{Op: prim.Late, Origin: n.Origin}, &prim.Attr{Expand: valueOf}, []*prim.Node{wanted})
	answer, _ := s.postpone(&prim.Node{Op: prim.Result}, &prim.Attr{}, []*prim.Node{ask})
	return s.postpone(n, &again, append(s.inRest(args), answer))
}

// valueOf expands to the constant that its argument turns out to be.
func valueOf(args []*prim.Node, answers []*prim.Array) (prim.Expansion, error) {
	if len(answers) == 0 {
		return prim.Expansion{Wanted: args[0]}, nil
	}
	return prim.Expansion{Results: []*prim.Node{prim.NewConst(answers[0])}}, nil
}

func (s *splitter) branch(n *prim.Node, args []*prim.Node) (*prim.Node, error) {
	if !args[0].Constant {
		return s.postpone(n, n.Attr, append([]*prim.Node{s.param(args[0], true)}, s.inRest(args[1:])...))
	}
	cond, err := eval.Constant(args[0])
	if err != nil {
		return nil, err
	}
	s.tuples[n] = s.inline(n.Attr.Funcs[1-cond.At(0)], args[1:])
	return n, nil
}

func (s *splitter) loop(n *prim.Node, args []*prim.Node) {
	loop := Loop{Body: n.Attr.Funcs[0], Carried: n.Attr.Size, Bound: make([]*prim.Node, len(args)-1)}
	for i, arg := range args {
		if i > loop.Carried && arg.Constant {
			loop.Bound[i-1], loop.Args = arg, append(loop.Args, -1)
		} else {
			loop.Args = append(loop.Args, s.place(arg, false))
		}
	}
	s.Loops = append(s.Loops, loop)
	for _, carried := range loop.Body.Params[:loop.Carried] {
		result := prim.NewParam(carried.Type)
		s.blocked[result] = true
		s.tuples[n], s.loopResults = append(s.tuples[n], result), append(s.loopResults, result)
	}
}
