package eval

import (
	"cmp"
	"go/ast"
	"go/token"
	"slices"

	"github.com/tilego/tilego/internal/front/gosrc/sym"
)

// switchCases is a switch statement whose tag has been evaluated.
type switchCases struct {
	*compiler
	syntax *ast.SwitchStmt
	tag    sym.Value
}

func switchStmt(c *compiler, s *ast.SwitchStmt, label string) {
	scope, cases := c.Scope, switchCases{compiler: c, syntax: s}
	c.stmt(s.Init)
	if s.Tag != nil {
		c.Frame.Operands = nil
		cases.tag = c.expr(s.Tag)
	}
	c.Enter(sym.SwitchTarget, label)
	cases.choose(0, -1)
	c.Frame.Leave()
	c.Scope = scope
}

func (s switchCases) clause(i int) *ast.CaseClause { return s.syntax.Body.List[i].(*ast.CaseClause) }

// choose tries the clauses from i on. fallback is the default clause among those before, or -1.
func (s switchCases) choose(i, fallback int) {
	switch tried := i == len(s.syntax.Body.List); {
	case tried && fallback >= 0:
		s.runFrom(fallback)
	case tried:
	case s.clause(i).List == nil:
		s.choose(i+1, i)
	default:
		s.branch(s.matches(s.clause(i).List), nil, func(*continuation) { s.runFrom(i) }, func(*continuation) { s.choose(i+1, fallback) })
	}
}

// runFrom runs a clause, and those that it falls through to.
func (s switchCases) runFrom(i int) {
	list := s.clause(i).Body
	s.block(list, nil)
	fallsThrough := slices.ContainsFunc(list, func(stmt ast.Stmt) bool {
		branch, ok := stmt.(*ast.BranchStmt)
		return ok && branch.Tok == token.FALLTHROUGH
	})
	if fallsThrough {
		s.runFrom(i + 1)
	}
}

// matches tries the values of a case in turn, as || does.
func (s switchCases) matches(values []ast.Expr) sym.Value {
	cond := s.condition("switch", cmp.Or(s.syntax.Tag, values[0]), func() sym.Value {
		if s.syntax.Tag == nil {
			return s.expr(values[0])
		}
		return operate(s.compiler, token.EQL, s.tag, s.expr(values[0]))
	})
	if len(values) == 1 {
		return cond
	}
	found := s.NewVariable("the case", s.Boolean(true))
	s.branch(cond, nil, func(*continuation) {}, func(*continuation) { s.Set(found, s.matches(values[1:])) })
	return found.Value
}
