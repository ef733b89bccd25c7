package fuse

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// compute answers a request with n's own op, and asks n's arguments in turn.
func (f *fuser) compute(n *facts, r *request) {
	k := r.kernel
	if !n.isFree() {
		k.edges--
	}
	if !n.Op.IsView() && n.Op != prim.Const {
		k.Nodes = append(k.Nodes, n.Node)
	}
	var e *Expr
	switch op := n.Op; {
	case op == prim.Const:
		e = &Expr{Kind: Scalar, Bits: n.Attr.Data.At(0)}
	case op == prim.Iota:
		e = &Expr{Kind: Index, Access: Access{Address: r.at[n.Attr.Axis]}}
	case op.IsView(), op == prim.Scatter, op == prim.Operand && (n.view || n.Elem == n.Args[0].Elem):
		e = standIn(r.ask(n.args[0], through(n.Node, r.at)))
	case op.IsElementwise(), op == prim.Operand:
		e = &Expr{Op: op, Name: n.Attr.Name}
		if op == prim.Operand {
			e.Op = prim.Convert
		}
		for _, arg := range n.args {
			e.Args = append(e.Args, r.ask(arg, broadcast(r.at, arg.Shape)))
		}
	case op == prim.Pad:
		e = standIn(pad(n, r))
	case op == prim.Concat:
		e = standIn(concat(n, r))
	case op == prim.Gather:
		at, bounds := r.locate(n.args[0], n.args[1:], r.at)
		e = standIn(r.choose(n.args[0], at, bounds, func() *Expr { return &Expr{Kind: Scalar, Elem: n.Elem} }))
	case op == prim.Reduce:
		e = reduce(n, r)
	case op == prim.Scan:
		e = &Expr{Kind: Scan, Op: n.Attr.Combine, Args: []*Expr{r.askAlong(n.args[0], n.Attr.Axis)}}
	case op == prim.Sort:
		e = &Expr{Kind: Sort, Op: prim.Min, Args: []*Expr{r.askAlong(n.args[0], n.Rank()-1)}}
	case op == prim.Dot:
		e = f.product(n, r)
	case op == prim.Attention:
		e = attention(n, r)
	case op == prim.Weights:
		e = f.inMatVec(n, r)
	}
	e.Elem = n.Elem
	*r.expr = *e
}

// askAlong makes an axis the kernel's only column, and asks for x there.
func (r *request) askAlong(x *facts, axis int) *Expr {
	k, column := r.kernel, r.at[axis].Variables()
	column[0].Rigid, k.sealed, k.Columns, k.Rows = true, true, column, without(k.Rows, column)
	return r.ask(x, r.at)
}

func standIn(e *Expr) *Expr { return &Expr{Kind: same, Args: []*Expr{e}} }

// broadcast returns the index into a shape that is broadcast to the one that at indexes.
func broadcast(at []index.Form, shape []int) []index.Form {
	at = slices.Clone(at[len(at)-len(shape):])
	for axis, size := range shape {
		if size == 1 {
			at[axis] = index.Form{}
		}
	}
	return at
}

// through returns the index into the argument of a view.
func through(n *prim.Node, at []index.Form) []index.Form {
	a, shape := n.Attr, n.Args[0].Shape
	if n.Op == prim.Reshape {
		return index.Reshape(at, n.Shape, shape)
	}
	inner := slices.Clone(at)
	switch n.Op {
	case prim.Transpose:
		for i, axis := range a.Axes {
			inner[axis] = at[i]
		}
	case prim.Slice:
		inner[a.Axis] = index.Form{Const: a.Start}.Add(a.Step, at[a.Axis])
	case prim.Windows:
		last := len(at) - 1
		inner[a.Axis] = index.Form{}.Add(a.Step, at[a.Axis]).Add(a.Dilation, at[last])
		inner = inner[:last]
	}
	return broadcast(inner, shape)
}

// choose returns x's element at an index where the bounds hold, and elsewhere what otherwise gives.
func (s site) choose(x *facts, at []index.Form, bounds []index.Bound, otherwise func() *Expr) *Expr {
	if slices.ContainsFunc(bounds, index.Bound.Never) {
		return otherwise()
	}
	bounds = slices.DeleteFunc(bounds, index.Bound.Always)
	s.guards = slices.Concat(s.guards, bounds)
	value := s.ask(x, broadcast(at, x.Shape))
	if len(bounds) == 0 {
		return value
	}
	other := otherwise()
	if other == nil {
		return value
	}
	inside := &Expr{Kind: Inside, Elem: prim.Bool, Access: Access{Guards: bounds}}
	return &Expr{Op: prim.Select, Elem: x.Elem, Args: []*Expr{inside, value, other}}
}

func pad(n *facts, r *request) *Expr {
	a, x, at := n.Attr, n.args[0], slices.Clone(r.at)
	var between index.Form
	at[a.Axis], between = index.DivMod(at[a.Axis].Plus(-a.Start), a.Step)
	bounds := []index.Bound{{Form: at[a.Axis], Size: x.Shape[a.Axis]}, {Form: between, Size: 1}}
	return r.choose(x, at, bounds, func() *Expr { return r.ask(n.args[1], nil) })
}

func concat(n *facts, r *request) *Expr {
	axis := n.Attr.Axis
	var from func(part, start int) *Expr
	from = func(part, start int) *Expr {
		if part == len(n.args) {
			return nil
		}
		x, at := n.args[part], slices.Clone(r.at)
		at[axis] = at[axis].Plus(-start)
		return r.choose(x, at, []index.Bound{{Form: at[axis], Size: x.Shape[axis]}}, func() *Expr { return from(part+1, start+x.Shape[axis]) })
	}
	if e := from(0, 0); e != nil {
		return e
	}
	return &Expr{Kind: Scalar, Elem: n.Elem} // a guard keeps every element from being used
}

// locate returns the index into x that some tensors of indices give, and the bounds within which it is inside x.
func (s site) locate(x *facts, indices []*facts, at []index.Form) (inner []index.Form, bounds []index.Bound) {
	for axis, n := range indices {
		own := broadcast(at, n.Shape)
		f, ok := counted(n, own)
		if !ok {
			f = (&index.Atom{Kind: index.Data, Size: x.Shape[axis], Value: s.ask(n, own)}).Form()
		}
		inner, bounds = append(inner, f), append(bounds, index.Bound{Form: f, Size: x.Shape[axis]})
	}
	return inner, bounds
}

// counted returns an integer that comes from counting as a form, if it is one.
func counted(n *facts, at []index.Form) (f index.Form, ok bool) {
	if !n.isFree() || n.Elem != prim.Int32 && n.Elem != prim.Int64 {
		return f, false
	}
	switch op := n.Op; {
	case op == prim.Const:
		f, ok = index.Form{Const: int(n.Elem.Int(n.Attr.Data.At(0)))}, true
	case op == prim.Iota:
		f, ok = at[n.Attr.Axis], true
	case op.IsView():
		f, ok = counted(n.args[0], through(n.Node, at))
	case op == prim.Convert:
		f, ok = counted(n.args[0], at)
	case op == prim.Add, op == prim.Sub, op == prim.Mul:
		x, okX := counted(n.args[0], broadcast(at, n.Args[0].Shape))
		y, okY := counted(n.args[1], broadcast(at, n.Args[1].Shape))
		f, ok = combine(op, x.Resolved(), y.Resolved())
		ok = ok && okX && okY
	}
	low, high := f.Range()
	return f.Resolved(), ok && low > math.MinInt32/2 && high < math.MaxInt32/2
}

func combine(op prim.Op, x, y index.Form) (index.Form, bool) {
	switch {
	case op == prim.Add:
		return x.Add(1, y), true
	case op == prim.Sub:
		return x.Add(-1, y), true
	case len(x.Terms) == 0:
		return index.Form{}.Add(x.Const, y), true
	}
	return index.Form{}.Add(y.Const, x), len(y.Terms) == 0
}

// scatter makes the kernel that writes the updates. The one that copies what they go into is made next, and so runs first.
func (f *fuser) scatter(n *facts, reason string) {
	var shape []int
	for _, arg := range n.Args[1:] {
		shape, _ = prim.BroadcastShapes(shape, arg.Shape)
	}
	k := f.newKernel(n, shape, reason)
	k.sealed, k.Nodes = true, []*prim.Node{n.Node}
	s, at := site{kernel: k}, k.at
	inner, bounds := s.locate(n, n.args[2:], at)
	target := f.access(n, inner, slices.DeleteFunc(bounds, index.Bound.Always))
	k.Stores = []*Store{{Access: target, Value: s.ask(n.args[1], broadcast(at, n.Args[1].Shape)), Combine: n.Attr.Combine}}
}

func reduce(n *facts, r *request) *Expr {
	k, x := r.kernel, n.args[0]
	if len(k.Columns) == 0 {
		rows := VariablesOf(r.at...)
		k.Rows, k.Columns = rows, without(current(k.Rows), rows)
	}
	sizes := make([]int, len(n.Attr.Axes))
	for i, axis := range n.Attr.Axes {
		sizes[i] = x.Shape[axis]
	}
	if len(k.Columns) == 0 {
		k.Columns = []*index.Atom{index.NewVariable(prim.Product(sizes))}
	}
	var column index.Form
	for _, v := range k.Columns {
		column = v.Form().Add(v.Size, column)
	}
	at := slices.Clone(r.at)
	for i, f := range index.Unflatten(column.Resolved(), sizes) {
		at[n.Attr.Axes[i]] = f
	}
	return &Expr{Kind: Reduce, Op: n.Attr.Combine, Args: []*Expr{r.ask(x, at)}}
}

// fewRows is how many rows or columns a product may have for each element of its other operand to be read only once.
const fewRows = 16

func operandSite(k *Kernel, others int) site {
	if others <= fewRows {
		return site{kernel: k, role: inOperand}
	}
	return site{kernel: k, role: inWideOperand}
}

func newMatrix(at []index.Form, terms int, operands prim.Elem) *Matrix {
	return &Matrix{Row: at[len(at)-2], Column: at[len(at)-1], K: &index.Atom{Size: terms, Rigid: true}, Operands: operands}
}

// inBatch returns the index of a matrix's element, in the batch that at is in.
func inBatch(at []index.Form, x *facts, row, column index.Form) []index.Form {
	return broadcast(append(slices.Clone(at[:len(at)-2]), row, column), x.Shape)
}

func (f *fuser) product(n *facts, r *request) *Expr {
	k, left, right, last := r.kernel, n.args[0], n.args[1], n.Rank()-1
	m := newMatrix(r.at, left.Shape[left.Rank()-1], right.Elem)
	e := &Expr{Kind: Product, Matrix: m, Args: make([]*Expr, 2)}
	if r.role == inScores {
		k.Anchor.Scores = r.expr
	} else {
		k.Anchor = r.expr
	}
	if len(n.args) > 2 {
		return f.productInIntegers(n, r, e)
	}
	if left.Op == prim.Patches {
		image := layoutOf(left.args[0], left.Args[0].Rank())
		image.base.pinned = true
		m.Patches = &Patches{left.Attr.Conv, left.Attr.Axes, f.bufferOf(image.base), image.address.Const, left.Args[0].Shape, image.strides, r.at[0], false}
	} else {
		e.Args[0] = operandSite(k, n.Shape[last]).ask(left, inBatch(r.at, left, m.Row, m.K.Form()))
	}
	switch {
	case right.Op == prim.Weights:
		e.Args[1] = f.marked(right, k, m, inBatch(r.at, right, m.K.Form(), m.Column))
	case right.Constant && f.Prepare && r.role == inBody:
		e.Args[1] = f.weights(right, m, inBatch(r.at, right, m.K.Form(), m.Column))
	default:
		e.Args[1] = operandSite(k, n.Shape[last-1]).ask(right, inBatch(r.at, right, m.K.Form(), m.Column))
	}
	return e
}

func attention(n *facts, r *request) *Expr {
	k, scores, values := r.kernel, n.args[0], n.args[1]
	m := newMatrix(r.at, scores.Shape[scores.Rank()-1], values.Elem)
	m.Zeros, k.Anchor = n.Attr.Size == 1, r.expr
	e := &Expr{Kind: Attention, Matrix: m, Args: []*Expr{
		site{kernel: k, role: inScores}.ask(scores, inBatch(r.at, scores, m.Row, m.K.Form())),
		operandSite(k, n.Shape[n.Rank()-2]).ask(values, inBatch(r.at, values, m.K.Form(), m.Column)),
	}}
	if len(n.args) == 2 {
		return e
	}
	unmasked, bounds := n.args[2], n.args[3:]
	e.Args = append(e.Args, site{kernel: k, role: inScores}.ask(unmasked, inBatch(r.at, unmasked, m.Row, m.K.Form())))
	m.Group = &index.Atom{Size: bounds[0].Shape[bounds[0].Rank()-2], Rigid: true}
	for _, bound := range bounds {
		e.Args = append(e.Args, site{kernel: k, role: inWideOperand}.ask(bound, inBatch(r.at, bound, m.Group.Form(), index.Form{})))
	}
	return e
}
