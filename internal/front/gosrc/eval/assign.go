package eval

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
)

// assign runs an assignment or a short declaration.
func assign(c *compiler, s *ast.AssignStmt) {
	if s.Tok != token.ASSIGN && s.Tok != token.DEFINE {
		update(c, s.Lhs[0], s.Tok+token.ADD-token.ADD_ASSIGN, s.TokPos, func(sym.Value) sym.Value { return c.expr(s.Rhs[0]) })
		return
	}
	assignAll(c, s.Lhs, func() []sym.Value { return c.exprs(s.Rhs, len(s.Lhs)) })
}

// assignAll evaluates the indices and pointers on the left, then the right, and only then assigns, from left to right.
func assignAll(c *compiler, left []ast.Expr, right func() []sym.Value) {
	c.Frame.Operands = nil
	places := make([]sym.Place, len(left))
	for i, e := range left {
		if _, simple := ast.Unparen(e).(*ast.Ident); !simple && e != nil {
			places[i] = c.place(e)
		}
	}
	for i, v := range right() {
		if places[i].Variable != nil {
			store(c, places[i], left[i], v)
		} else {
			bind(c, left[i], v)
		}
	}
}

// bind declares or assigns one operand on the left of a statement.
func bind(c *compiler, e ast.Expr, v sym.Value) {
	id, _ := ast.Unparen(e).(*ast.Ident)
	if e == nil || id != nil && id.Name == "_" {
		return
	}
	if obj, declares := c.Frame.Fn.Info.Defs[id].(*types.Var); declares {
		v.Open = false
		c.Declare(obj, v)
	} else {
		store(c, c.place(e), e, v)
	}
}

func update(c *compiler, e ast.Expr, op token.Token, at token.Pos, operand func(old sym.Value) sym.Value) {
	p := c.place(e)
	y := operand(c.ValueAt(p))
	c.At(at)
	store(c, p, e, operate(c, op, c.ValueAt(p), y))
}

func declareVariables(c *compiler, spec *ast.ValueSpec) {
	if len(spec.Values) > 0 {
		for i, v := range c.exprs(spec.Values, len(spec.Names)) {
			bind(c, spec.Names[i], v)
		}
		return
	}
	for _, name := range spec.Names {
		bind(c, name, c.Zero(c.typeOf(spec.Type)))
	}
}

// store assigns v to the place that e names.
func store(c *compiler, p sym.Place, e ast.Expr, v sym.Value) {
	if p.Variable.ReadOnly {
		c.At(e.Pos())
		c.Fail(diag.Advise(c.Errorf("a kernel cannot change the elements of a slice, unless it is cut from an array"), "use an array"))
	}
	var replace func(old sym.Value, path []int) sym.Value
	replace = func(old sym.Value, path []int) sym.Value {
		if len(path) == 0 {
			return conform(c, v, old, p.Variable, e)
		}
		c.Steps += len(old.Parts) / 16
		old.Parts = slices.Clone(old.Parts)
		old.Parts[path[0]] = replace(old.Parts[path[0]], path[1:])
		return old
	}
	if p.Variable.Value.Form != sym.PoisonForm {
		c.Set(p.Variable, replace(p.Variable.Value, p.Path))
	}
}

// conform broadcasts v to the shapes of the old value that it replaces.
func conform(c *compiler, v, old sym.Value, holder *sym.Variable, e ast.Expr) sym.Value {
	c.Spend()
	switch {
	case v.Form != old.Form || old.Open || len(v.Parts) != len(old.Parts):
		return v
	case v.Form == sym.NumberForm:
		if !v.Shape().BroadcastsTo(old.Shape()) {
			failShape(c, v, old.Shape(), holder, e)
		}
		return v.With(c.Broadcast(v.IR, old.Shape()))
	case v.Form == sym.RecordForm || v.Form == sym.PointerForm:
		parts := make([]sym.Value, len(v.Parts))
		for i := range parts {
			parts[i] = conform(c, v.Parts[i], old.Parts[i], holder, e)
		}
		v.Parts = parts
	}
	return v
}

func failShape(c *compiler, v sym.Value, want ir.Shape, holder *sym.Variable, e ast.Expr) {
	c.At(e.Pos())
	err := c.Errorf("cannot assign shape %v to %s, which has shape %v", v.Shape(), c.Text(e, holder.Name()), want)
	switch grows := want.BroadcastsTo(v.Shape()); {
	case holder.Obj == nil || holder.Obj.Kind() != types.LocalVar || !grows:
		diag.Advise(err, "a variable keeps the shape it was declared with: declare a new one")
	case holder.Value.Form != sym.NumberForm:
		err.Note(c.Position(holder.Obj.Pos()), "declare it with tl.Broadcast(…, %s)", v.Shape().List())
	case holder.Value.IsZero() || want.Rank() == 0 && holder.Value.IR.Def == nil:
		err.Note(c.Position(holder.Obj.Pos()), "declare it with tl.Zeros[%s](%s)", load.ElemName(v.Elem()), v.Shape().List())
	default:
		err.Note(c.Position(holder.Obj.Pos()), "declare it with tl.Full(…, %s)", v.Shape().List())
	}
	c.Set(holder, sym.Value{Form: sym.PoisonForm})
	c.Fail(err)
}
