package eval

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// forLoop is a for statement whose first clause has run.
type forLoop struct {
	loop
	syntax *ast.ForStmt
	outer  *sym.Variable // the scope around the loop's own variables
}

func forStmt(c *compiler, s *ast.ForStmt, label string) {
	l := forLoop{loop{c, label, s.Body}, s, c.Scope}
	defer func() { c.Scope = l.outer }()
	if s.Init != nil {
		c.labelled(s.Init, "")
	}
	c.At(s.Pos())
	c.Enter(sym.LoopTarget, label)
	defer c.Frame.Leave()

	if s.Cond == nil || !l.asksToUnroll(s.Cond) {
		l.rollOrUnroll(l.roll, l.unroll)
	} else if !l.unroll() {
		c.At(s.Cond.Pos())
		c.FailUnknown(c.Errorf("this loop cannot be unrolled, since its condition is not known when compiling"), sym.Value{})
	}
}

func (l forLoop) roll() {
	start := l.Checkpoint()
	if !l.asCounted() {
		l.RollBack(start)
		l.asWhile()
	}
}

func (l forLoop) test() sym.Value {
	if l.syntax.Cond == nil {
		return l.Boolean(true)
	}
	defer l.At(l.syntax.For)
	return l.condition("for", l.syntax.Cond, func() sym.Value { return l.expr(l.syntax.Cond) })
}

// unroll reports whether the loop's end was known when compiling.
func (l forLoop) unroll() (known bool) {
	known = true
	l.repeat(func(int) bool {
		var cond sym.Value
		l.afterBreak(nil, func() { cond = l.test() })
		if !cond.Is(true) {
			known = cond.Is(false)
			return false
		}
		l.iterate(func() {})
		if alive := l.Alive().Value; l.syntax.Cond == nil && !alive.Is(true) && !alive.Is(false) {
			known = false
			return false
		}
		l.CopyScope(l.outer)
		counter, _, _ := l.stepOf()
		l.afterBreak(counter, func() { l.stmt(l.syntax.Post) })
		return true
	})
	return known
}

// afterBreak runs a clause of an unrolled loop unless a jump has ended the loop. After a run-time break the loop's
// counter no longer matters, so a clause that does nothing but step it needs no guard, and the counter stays known.
func (l forLoop) afterBreak(counter *sym.Variable, clause func()) {
	if _, known := l.Alive().Value.Known(); known {
		l.IfAlive(clause)
		return
	}
	start := l.Checkpoint()
	trial := l.Arm(clause)
	changesOthers := slices.ContainsFunc(trial.Changes, func(changed sym.Change) bool { return changed.Variable != counter })
	if changesOthers || !sym.IsHarmless(trial.Block) {
		l.RollBack(start)
		l.IfAlive(clause)
		return
	}
	l.Block.Ops = append(l.Block.Ops, trial.Block.Ops...)
	l.Apply(trial.Changes)
}

// stepOf matches a third clause that updates a variable of the first with an operator.
func (l forLoop) stepOf() (counter *sym.Variable, op token.Token, step ast.Expr) {
	var updated ast.Expr
	switch post := l.syntax.Post.(type) {
	case *ast.IncDecStmt:
		updated, op = post.X, post.Tok+token.ADD-token.INC
	case *ast.AssignStmt:
		if post.Tok != token.ASSIGN {
			updated, op, step = post.Lhs[0], post.Tok+token.ADD-token.ADD_ASSIGN, post.Rhs[0]
		}
	}
	id, _ := updated.(*ast.Ident)
	if obj := l.Frame.Fn.Info.Uses[id]; obj != nil && l.syntax.Init != nil && load.Within(obj.Pos(), l.syntax.Init) {
		return l.Lookup(obj), op, step
	}
	return nil, 0, nil
}

// asCounted emits a loop as an OpFor. It reports false, and must be undone, if the loop has another form, or its body
// turns out to change the counter, the limit or the step.
func (l forLoop) asCounted() bool {
	counter, op, stepExpr := l.stepOf()
	cond, _ := l.syntax.Cond.(*ast.BinaryExpr)
	if counter == nil || cond == nil {
		return false
	}
	compared, _ := cond.X.(*ast.Ident)
	up, down := op == token.ADD && (cond.Op == token.LSS || cond.Op == token.LEQ), op == token.SUB && (cond.Op == token.GTR || cond.Op == token.GEQ)
	first := counter.Value
	if !up && !down || l.Frame.Fn.Info.Uses[compared] != counter.Obj || first.Form != sym.NumberForm || first.Unsigned ||
		first.IR.Type != ir.Scalar(ir.I32) && first.IR.Type != ir.Scalar(ir.I64) {
		return false
	}

	header := sym.Counted{Machine: l.Machine, First: first.IR, By: l.one(first).IR, Down: down, Inclusive: cond.Op == token.LEQ || cond.Op == token.GEQ}
	before := len(l.Block.Ops)
	reads, ok := l.evaluateBounds(&header, cond.Y, stepExpr)
	if !ok || slices.Contains(reads, counter) {
		return false
	}
	readsMemory, regular := sym.EffectsOf(l.Block.Ops[before:]) != 0, header.Regular()
	if typed.Of(regular).IsZero() {
		return false
	}

	start, moved := len(l.Block.Ops), false
	state := header.Build(regular, func(i func() *ir.Value) {
		var own *sym.Variable
		l.iterate(func() { own = l.Declare(counter.Obj, first.With(i())) })
		moved = moved || own != nil && own.Assigned
	})
	if readsMemory && sym.EffectsOf(l.Block.Ops[start:])&ir.Writes != 0 {
		return false
	}
	return !moved && !slices.ContainsFunc(state, func(entry sym.Change) bool { return slices.Contains(reads, entry.Variable) })
}

// evaluateBounds emits the limit and the step before the loop, and returns the variables that they read.
// It reports false if Go would notice that they are evaluated once, or that the step is evaluated early.
func (l forLoop) evaluateBounds(header *sym.Counted, limit, step ast.Expr) (reads []*sym.Variable, ok bool) {
	outer := l.Reads
	l.Reads = &reads
	evaluate := func(e ast.Expr, result **ir.Value) *ir.Block {
		bound := l.Arm(func() {
			l.Frame.Operands = nil
			*result = l.expr(e).IR
		})
		ok = ok && len(bound.Changes) == 0 && sym.EffectsOf(bound.Block.Ops)&ir.Writes == 0 && (*result).Type.IsScalar()
		l.Block.Ops = append(l.Block.Ops, bound.Block.Ops...)
		return bound.Block
	}
	ok = true
	evaluate(limit, &header.Limit)
	if step != nil {
		rawLoads := l.RawLoads
		block := evaluate(step, &header.By)
		ok = ok && !sym.MayFail(block) && l.RawLoads == rawLoads
	}
	l.Reads = outer
	if outer != nil {
		*outer = append(*outer, reads...)
	}
	return reads, ok
}

func (l forLoop) asWhile() {
	l.WhileLoop(l.test, func() {
		l.iterate(func() {})
		l.IfAlive(func() { l.stmt(l.syntax.Post) })
	})
}
