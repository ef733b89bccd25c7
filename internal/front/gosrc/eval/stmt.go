package eval

import (
	"go/ast"
	"go/token"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
)

// continuation is the statements that remain in a block, and then in the blocks around it, up to the nearest target.
type continuation struct {
	list  []ast.Stmt
	scope *sym.Variable
	outer *continuation
}

// block runs statements in a scope of their own, and then what comes after.
func (c *compiler) block(list []ast.Stmt, after *continuation) {
	scope := c.Scope
	c.proceed(&continuation{list, scope, after})
	c.Scope = scope
}

func (c *compiler) proceed(r *continuation) {
	for ; r != nil; r = r.outer {
		c.Scope = r.scope
		for i, s := range r.list {
			if !c.Alive().Value.Is(true) {
				remaining := &continuation{r.list[i:], c.Scope, r.outer}
				c.At(s.Pos())
				c.IfAlive(func() { c.proceed(remaining) })
				return
			}
			switch s := s.(type) {
			case *ast.BlockStmt:
				c.block(s.List, &continuation{r.list[i+1:], c.Scope, r.outer})
				return
			case *ast.IfStmt:
				c.ifStmt(s, &continuation{r.list[i+1:], c.Scope, r.outer})
				return
			}
			c.stmt(s)
		}
	}
}

// stmt runs a statement that holds no others, or that is a target. If it fails, what it declares stays undeclared.
func (c *compiler) stmt(s ast.Stmt) {
	if s != nil {
		c.Try(func() { c.labelled(s, "") })
	}
}

func (c *compiler) labelled(s ast.Stmt, label string) {
	c.At(s.Pos())
	c.Spend()
	c.Frame.Operands = nil
	switch s := s.(type) {
	case *ast.ExprStmt:
		c.expr(s.X)
	case *ast.AssignStmt:
		assign(c, s)
	case *ast.IncDecStmt:
		update(c, s.X, s.Tok+token.ADD-token.INC, s.TokPos, c.one)
	case *ast.DeclStmt:
		if decl := s.Decl.(*ast.GenDecl); decl.Tok == token.VAR {
			for _, spec := range decl.Specs {
				declareVariables(c, spec.(*ast.ValueSpec))
			}
		}
	case *ast.ReturnStmt:
		c.returnStmt(s)
	case *ast.BranchStmt:
		if s.Tok == token.BREAK {
			c.Jump(s.Label, sym.LoopTarget, sym.SwitchTarget)
		} else if s.Tok == token.CONTINUE {
			c.Jump(s.Label, sym.IterationTarget)
		}
	case *ast.LabeledStmt:
		c.labelled(s.Stmt, s.Label.Name)
	case *ast.SwitchStmt:
		switchStmt(c, s, label)
	case *ast.ForStmt:
		forStmt(c, s, label)
	case *ast.RangeStmt:
		rangeStmt(c, s, label)
	}
}

// one returns 1 in the type of x.
func (c *compiler) one(x sym.Value) sym.Value { return sym.NumberOf(c.Typed.Int(x.Elem(), 1)) }

func (c *compiler) returnStmt(s *ast.ReturnStmt) {
	defer c.Jump(nil, sym.FuncTarget)
	results := c.Frame.Results
	for i, v := range c.exprs(s.Results, len(results)) {
		c.Set(results[i], v)
	}
	if c.isKernel && c.Frame.Depth == 1 && c.Block != c.Func.Body {
		c.Do(ir.OpExit, nil)
		c.Exited = true
	}
}

// condition evaluates what decides a branch. After a mistake it is unknown, so that both arms are still checked.
func (c *compiler) condition(statement string, e ast.Expr, evaluate func() sym.Value) sym.Value {
	var cond sym.Value
	ok := c.Try(func() {
		c.Frame.Operands = nil
		cond = evaluate()
		c.At(e.Pos())
		if cond.Shape().Rank() > 0 {
			err := c.Errorf("%s needs a scalar, but %s has shape %v", statement, c.Text(e, "its condition"), cond.Shape())
			c.Fail(diag.Advise(err, "choose between elements with tl.Where, or reduce the tile with tl.Any or tl.All"))
		}
	})
	if !ok {
		return sym.SignedOf(c.Func.NewValue(ir.Scalar(ir.I1)))
	}
	return cond
}

func (c *compiler) ifStmt(s *ast.IfStmt, after *continuation) {
	c.Spend()
	c.stmt(s.Init)
	cond := c.condition("if", s.Cond, func() sym.Value { return c.expr(s.Cond) })
	c.At(s.Pos())
	c.branch(cond, after, func(after *continuation) { c.block(s.Body.List, after) }, func(after *continuation) {
		if s.Else == nil {
			c.proceed(after)
		} else {
			c.block([]ast.Stmt{s.Else}, after)
		}
	})
}

// branch runs then or otherwise, and what comes after.
func (c *compiler) branch(cond sym.Value, after *continuation, then, otherwise func(after *continuation)) {
	switch {
	case cond.Is(true):
		then(after)
		return
	case cond.Is(false):
		otherwise(after)
		return
	}
	arms := [2]sym.Arm{c.Arm(func() { then(nil) }), c.Arm(func() { otherwise(nil) })}
	for i, a := range arms {
		if alive, _ := sym.ValueAfter(c.Alive(), a.Changes); alive.Is(false) && after != nil {
			other := &arms[1-i]
			other.Changes = c.InBlock(other.Block, func() {
				c.Apply(other.Changes)
				c.proceed(after)
			})
			after = nil
		}
	}
	c.Try(func() { c.Merge(cond, arms[0], arms[1]) })
	c.proceed(after)
}
