package gosrc

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// target is something that a jump can leave. While it is alive, so are the targets around it.
type target struct {
	kind  targetKind
	label string
	alive *variable
}

type targetKind uint8

const (
	funcTarget   targetKind = iota // left by return
	loopTarget                     // left by break
	switchTarget                   // left by break
	tripTarget                     // one trip of a loop, left by continue
)

func (c *compiler) enter(kind targetKind, label string) *variable {
	alive := c.newVariable("the jump", c.boolean(true))
	c.frame.targets = append(c.frame.targets, target{kind, label, alive})
	return alive
}

func (f *frame) leave() { f.targets = f.targets[:len(f.targets)-1] }

// alive returns the flag that says whether the next statement runs.
func (c *compiler) alive() *variable { return c.frame.targets[len(c.frame.targets)-1].alive }

// jump leaves the innermost target that matches, and those inside it.
func (c *compiler) jump(label *ast.Ident, kinds ...targetKind) {
	for _, t := range slices.Backward(c.frame.targets) {
		c.set(t.alive, c.boolean(false))
		if slices.Contains(kinds, t.kind) && (label == nil || label.Name == t.label) {
			return
		}
	}
}

// ifAlive runs part unless a jump has been taken.
func (c *compiler) ifAlive(part func()) {
	switch alive := c.alive().value; {
	case c.exited || alive.Is(false):
	case alive.Is(true):
		part()
	default:
		running := c.arm(func() {
			c.revive()
			part()
		})
		c.try(func() { c.merge(alive, running, c.arm(nil)) })
	}
}

// revive records that no jump has been taken, in a block that runs only then.
func (c *compiler) revive() {
	for _, t := range c.frame.targets {
		if !t.alive.value.Is(true) {
			c.set(t.alive, c.boolean(true))
		}
	}
}

// rest is the statements that remain in a block, and then in the blocks around it, up to the nearest target.
type rest struct {
	list  []ast.Stmt
	scope *variable
	outer *rest
}

// block runs statements in a scope of their own, and then what comes after.
func (c *compiler) block(list []ast.Stmt, after *rest) {
	scope := c.scope
	c.proceed(&rest{list, scope, after})
	c.scope = scope
}

func (c *compiler) proceed(r *rest) {
	for ; r != nil; r = r.outer {
		c.scope = r.scope
		for i, s := range r.list {
			if !c.alive().value.Is(true) {
				remaining := &rest{r.list[i:], c.scope, r.outer}
				c.at(s.Pos())
				c.ifAlive(func() { c.proceed(remaining) })
				return
			}
			switch s := s.(type) {
			case *ast.BlockStmt:
				c.block(s.List, &rest{r.list[i+1:], c.scope, r.outer})
				return
			case *ast.IfStmt:
				c.ifStmt(s, &rest{r.list[i+1:], c.scope, r.outer})
				return
			}
			c.stmt(s)
		}
	}
}

// stmt runs a statement that holds no others, or that is a target. If it fails, what it declares stays undeclared.
func (c *compiler) stmt(s ast.Stmt) {
	if s != nil {
		c.try(func() { c.labelled(s, "") })
	}
}

func (c *compiler) labelled(s ast.Stmt, label string) {
	c.at(s.Pos())
	c.step()
	c.frame.operands = nil
	switch s := s.(type) {
	case *ast.ExprStmt:
		c.expr(s.X)
	case *ast.AssignStmt:
		c.assign(s)
	case *ast.IncDecStmt:
		c.update(s.X, s.Tok+token.ADD-token.INC, s.TokPos, c.one)
	case *ast.DeclStmt:
		if decl := s.Decl.(*ast.GenDecl); decl.Tok == token.VAR {
			for _, spec := range decl.Specs {
				c.declareVariables(spec.(*ast.ValueSpec))
			}
		}
	case *ast.ReturnStmt:
		c.returnStmt(s)
	case *ast.BranchStmt:
		if s.Tok == token.BREAK {
			c.jump(s.Label, loopTarget, switchTarget)
		} else if s.Tok == token.CONTINUE {
			c.jump(s.Label, tripTarget)
		}
	case *ast.LabeledStmt:
		c.labelled(s.Stmt, s.Label.Name)
	case *ast.SwitchStmt:
		c.switchStmt(s, label)
	case *ast.ForStmt:
		c.forStmt(s, label)
	case *ast.RangeStmt:
		c.rangeStmt(s, label)
	}
}

// one returns 1 in the type of x.
func (c *compiler) one(x value) value { return numberOf(c.typed.Int(x.Elem(), 1)) }

func (c *compiler) returnStmt(s *ast.ReturnStmt) {
	defer c.jump(nil, funcTarget)
	results := c.frame.results
	for i, v := range c.exprs(s.Results, len(results)) {
		c.set(results[i], v)
	}
	if c.isKernel && c.frame.depth == 1 && c.Block != c.Func.Body {
		c.Do(ir.OpExit, nil)
		c.exited = true
	}
}

// condition evaluates what decides a branch. After a mistake it is unknown, so that both arms are still checked.
func (c *compiler) condition(statement string, e ast.Expr, evaluate func() value) value {
	var cond value
	ok := c.try(func() {
		c.frame.operands = nil
		cond = evaluate()
		if c.at(e.Pos()); cond.Shape().Rank() > 0 {
			err := c.errorf("%s needs a scalar, but %s has shape %v", statement, c.text(e, "its condition"), cond.Shape())
			c.fail(advise(err, "choose between elements with tl.Where, or reduce the tile with tl.Any or tl.All"))
		}
	})
	if !ok {
		return signed(c.Func.NewValue(ir.Scalar(ir.I1)))
	}
	return cond
}

func (c *compiler) ifStmt(s *ast.IfStmt, after *rest) {
	c.step()
	c.stmt(s.Init)
	cond := c.condition("if", s.Cond, func() value { return c.expr(s.Cond) })
	c.at(s.Pos())
	c.branch(cond, after, func(after *rest) { c.block(s.Body.List, after) }, func(after *rest) {
		if s.Else == nil {
			c.proceed(after)
		} else {
			c.block([]ast.Stmt{s.Else}, after)
		}
	})
}

func (c *compiler) switchStmt(s *ast.SwitchStmt, label string) {
	scope := c.scope
	c.stmt(s.Init)
	tag := c.boolean(true)
	if s.Tag != nil {
		c.frame.operands = nil
		tag = c.expr(s.Tag)
	}
	clauses := s.Body.List
	body := func(i int) {
		for more := true; more; i++ {
			list := clauses[i].(*ast.CaseClause).Body
			c.block(list, nil)
			more = slices.ContainsFunc(list, func(s ast.Stmt) bool {
				branch, ok := s.(*ast.BranchStmt)
				return ok && branch.Tok == token.FALLTHROUGH
			})
		}
	}
	var choose func(i, fallback int)
	choose = func(i, fallback int) {
		switch {
		case i == len(clauses) && fallback >= 0:
			body(fallback)
		case i == len(clauses):
		case clauses[i].(*ast.CaseClause).List == nil:
			choose(i+1, i)
		default:
			c.branch(c.matches(s, tag, clauses[i].(*ast.CaseClause).List), nil, func(*rest) { body(i) }, func(*rest) { choose(i+1, fallback) })
		}
	}
	c.enter(switchTarget, label)
	choose(0, -1)
	c.frame.leave()
	c.scope = scope
}

// matches tries the values of a case in turn, as || does.
func (c *compiler) matches(s *ast.SwitchStmt, tag value, cases []ast.Expr) value {
	shown := s.Tag
	if shown == nil {
		shown = cases[0]
	}
	cond := c.condition("switch", shown, func() value {
		if s.Tag == nil {
			return c.expr(cases[0])
		}
		return c.operate(token.EQL, tag, c.expr(cases[0]))
	})
	if len(cases) == 1 {
		return cond
	}
	found := c.newVariable("the case", c.boolean(true))
	c.branch(cond, nil, func(*rest) {}, func(*rest) { c.set(found, c.matches(s, tag, cases[1:])) })
	return found.value
}
