package gosrc

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// variable is one instance of a Go variable, and a link in the list of those in scope.
type variable struct {
	obj   *types.Var // nil for the compiler's own
	what  string     // names one of the compiler's own
	value value
	id    int // rises with the time of declaration
	outer *variable

	assigned bool // since its declaration, in any attempt
	readOnly bool // an element of a slice that no array holds
}

func (v *variable) name() string {
	if v.obj != nil && v.obj.Name() != "" {
		return v.obj.Name()
	}
	return v.what
}

// change is a variable with its old or its new value.
type change struct {
	variable *variable
	value    value
}

func (c *compiler) newVariable(what string, v value) *variable {
	c.born++
	return &variable{what: what, value: v, id: c.born}
}

// declare brings a variable into scope.
func (c *compiler) declare(obj *types.Var, v value) *variable {
	declared := c.newVariable("", v)
	declared.obj, declared.outer, c.scope = obj, c.scope, declared
	c.label(declared, v)
	return declared
}

// label names IR values after the first of the user's variables to hold them.
func (c *compiler) label(holder *variable, v value) {
	if v.form == numberForm && holder.obj != nil && holder.obj.Pkg() != c.prelude.tl && v.IR.Name == "" && !v.IR.Is(ir.OpConst) {
		v.IR.Name = strings.TrimLeft(holder.obj.Name(), "_")
	}
}

func (c *compiler) lookup(obj types.Object) *variable {
	for v := c.scope; v != nil; v = v.outer {
		if v.obj == obj {
			return v
		}
	}
	panic(badStmt) // its declaration had a mistake
}

func (c *compiler) read(v *variable) value {
	if c.reads != nil {
		*c.reads = append(*c.reads, v)
	}
	if v.value.form == poisonForm {
		panic(badStmt)
	}
	return v.value
}

func (c *compiler) set(v *variable, to value) {
	c.journal = append(c.journal, change{v, v.value})
	v.value, v.assigned = to, true
	c.label(v, to)
}

func (c *compiler) apply(changes []change) {
	for _, change := range changes {
		c.set(change.variable, change.value)
	}
}

func (c *compiler) undo(mark int) {
	for _, old := range slices.Backward(c.journal[mark:]) {
		old.variable.value = old.value
	}
	c.journal = c.journal[:mark]
}

// within emits into a block that may or may not run. It undoes what build assigns to the variables from outside,
// and returns that instead, oldest variable first. A block that ends the program changes nothing.
func (c *compiler) within(block *ir.Block, build func()) (changes []change) {
	outer, scope, pos, mark, born := c.Block, c.scope, c.Pos, len(c.journal), c.born
	c.Block = block
	build()
	for _, old := range c.journal[mark:] {
		if old.variable.id <= born && !c.exited {
			changes = append(changes, change{old.variable, old.variable.value})
		}
	}
	c.undo(mark)
	c.Block, c.scope, c.Pos, c.exited = outer, scope, pos, false
	return sortChanges(changes)
}

func sortChanges(changes []change) []change {
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.variable.id, b.variable.id) })
	return slices.CompactFunc(changes, func(a, b change) bool { return a.variable == b.variable })
}

// valueAfter returns what v would hold after sorted changes, and whether they include it.
func valueAfter(v *variable, changes []change) (value, bool) {
	if at, found := slices.BinarySearchFunc(changes, v.id, func(a change, id int) int { return a.variable.id - id }); found {
		return changes[at].value, true
	}
	return v.value, false
}

// place is a variable or a part of one.
type place struct {
	variable *variable
	path     []int
}

func (p place) part(index int) place { return place{p.variable, append(slices.Clip(p.path), index)} }

func (c *compiler) load(p place) value {
	v := c.read(p.variable)
	for _, index := range p.path {
		v = v.parts[index]
	}
	return v
}

// place evaluates an expression whose address is taken, or that is assigned to.
func (c *compiler) place(e ast.Expr) place {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if obj, ok := c.frame.fn.info.ObjectOf(e).(*types.Var); ok {
			return place{variable: c.lookup(obj)}
		}
	case *ast.StarExpr:
		return c.follow(c.expr(e.X))
	case *ast.SelectorExpr:
		if selection := c.frame.fn.info.Selections[e]; selection != nil {
			return c.field(c.place(e.X), selection.Index())
		}
	case *ast.IndexExpr:
		return c.elementPlace(e)
	}
	return place{variable: c.newVariable("the value", c.expr(e))}
}

// field follows a path of field numbers, through pointers too.
func (c *compiler) field(p place, path []int) place {
	for _, index := range path {
		p = c.indirect(p).part(index)
	}
	return p
}

// indirect returns what p points at if it holds a Go pointer, and else p.
func (c *compiler) indirect(p place) place {
	if v := c.load(p); v.form == addressForm || v.form == nilForm {
		return c.follow(c.operand(p))
	}
	return p
}

func (c *compiler) follow(address value) place {
	if address.form != addressForm {
		c.failf("this follows a nil pointer, or indexes a nil slice")
	}
	return *address.static.(*place)
}

func addressOf(p place) value { return value{form: addressForm, static: &p} }

// store assigns v to the place that e names.
func (c *compiler) store(p place, e ast.Expr, v value) {
	if p.variable.readOnly {
		c.at(e.Pos())
		c.fail(advise(c.errorf("a kernel cannot change the elements of a slice, unless it is cut from an array"), "use an array"))
	}
	var replace func(old value, path []int) value
	replace = func(old value, path []int) value {
		if len(path) == 0 {
			return c.conform(v, old, p.variable, e)
		}
		c.steps += len(old.parts) / 16
		old.parts = slices.Clone(old.parts)
		old.parts[path[0]] = replace(old.parts[path[0]], path[1:])
		return old
	}
	if p.variable.value.form != poisonForm {
		c.set(p.variable, replace(p.variable.value, p.path))
	}
}

// conform broadcasts v to the shapes of the old value that it replaces.
func (c *compiler) conform(v, old value, holder *variable, e ast.Expr) value {
	c.step()
	switch {
	case v.form != old.form || old.open || len(v.parts) != len(old.parts):
		return v
	case v.form == numberForm:
		if !v.Shape().BroadcastsTo(old.Shape()) {
			c.failShape(v, old.Shape(), holder, e)
		}
		return v.with(c.Broadcast(v.IR, old.Shape()))
	case v.form == recordForm || v.form == pointerForm:
		parts := make([]value, len(v.parts))
		for i := range parts {
			parts[i] = c.conform(v.parts[i], old.parts[i], holder, e)
		}
		v.parts = parts
	}
	return v
}

func (c *compiler) failShape(v value, want ir.Shape, holder *variable, e ast.Expr) {
	c.at(e.Pos())
	err := c.errorf("cannot assign shape %v to %s, which has shape %v", v.Shape(), c.text(e, holder.name()), want)
	switch grows := want.BroadcastsTo(v.Shape()); {
	case holder.obj == nil || holder.obj.Kind() != types.LocalVar || !grows:
		advise(err, "a variable keeps the shape it was declared with: declare a new one")
	case holder.value.form != numberForm:
		err.Note(c.position(holder.obj.Pos()), "declare it with tl.Broadcast(…, %s)", v.Shape().List())
	case holder.value.IsZero() || want.Rank() == 0 && holder.value.IR.Def == nil:
		err.Note(c.position(holder.obj.Pos()), "declare it with tl.Zeros[%s](%s)", elemName(v.Elem()), v.Shape().List())
	default:
		err.Note(c.position(holder.obj.Pos()), "declare it with tl.Full(…, %s)", v.Shape().List())
	}
	c.set(holder, value{form: poisonForm})
	c.fail(err)
}

// assign runs an assignment or a short declaration.
func (c *compiler) assign(s *ast.AssignStmt) {
	if s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
		c.update(s.Lhs[0], s.Tok+token.ADD-token.ADD_ASSIGN, s.TokPos, func(value) value { return c.expr(s.Rhs[0]) })
		return
	}
	c.assignAll(s.Lhs, func() []value { return c.exprs(s.Rhs, len(s.Lhs)) })
}

// assignAll evaluates the indices and pointers on the left, then the right, and only then assigns, from left to right.
func (c *compiler) assignAll(left []ast.Expr, right func() []value) {
	c.frame.operands = nil
	places := make([]place, len(left))
	for i, e := range left {
		if _, simple := ast.Unparen(e).(*ast.Ident); !simple && e != nil {
			places[i] = c.place(e)
		}
	}
	for i, v := range right() {
		if places[i].variable != nil {
			c.store(places[i], left[i], v)
		} else {
			c.bind(left[i], v)
		}
	}
}

// bind declares or assigns one operand on the left of a statement.
func (c *compiler) bind(e ast.Expr, v value) {
	id, _ := ast.Unparen(e).(*ast.Ident)
	if e == nil || id != nil && id.Name == "_" {
		return
	}
	if obj, declares := c.frame.fn.info.Defs[id].(*types.Var); declares {
		v.open = false
		c.declare(obj, v)
	} else {
		c.store(c.place(e), e, v)
	}
}

func (c *compiler) update(e ast.Expr, op token.Token, at token.Pos, operand func(old value) value) {
	p := c.place(e)
	y := operand(c.load(p))
	c.at(at)
	c.store(p, e, c.operate(op, c.load(p), y))
}

func (c *compiler) declareVariables(spec *ast.ValueSpec) {
	if len(spec.Values) > 0 {
		for i, v := range c.exprs(spec.Values, len(spec.Names)) {
			c.bind(spec.Names[i], v)
		}
		return
	}
	for _, name := range spec.Names {
		c.bind(name, c.zero(c.typeOf(spec.Type)))
	}
}
