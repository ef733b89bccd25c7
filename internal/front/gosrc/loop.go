package gosrc

import (
	"go/ast"
	"go/token"
	"go/types"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// trip runs a loop's body once, unless a jump has ended the loop. start binds the loop's variables.
func (c *compiler) trip(label string, body *ast.BlockStmt, start func()) {
	scope := c.scope
	c.step()
	c.ifAlive(func() {
		start()
		c.enter(tripTarget, label)
		c.block(body.List, nil)
		c.frame.leave()
	})
	c.scope = scope
}

// rollOrUnroll compiles a loop to run at run time. If its body then needs something to be known that is not, it
// tries unroll instead, which reports whether the number of trips is known.
func (c *compiler) rollOrUnroll(roll func(), unroll func() bool) {
	start, scope, pos := c.checkpoint(), c.scope, c.Pos
	if c.unrollAll && unroll() {
		return
	}
	c.rollBack(start)
	c.scope, c.Pos = scope, pos
	if c.try(roll); c.unknowns == start.unknowns {
		return
	}
	failed, mistakes := c.checkpoint(), slices.Clone(c.errors)
	c.rollBack(start)
	if c.scope, c.Pos = scope, pos; !unroll() {
		c.rollBack(start)
		c.errors, c.failures, c.unknowns, c.refused = mistakes, failed.failures, failed.unknowns, failed.refused
	}
}

// unroll runs trips one after the other, for as long as next reports that there are more.
func (c *compiler) unroll(next func(trips int) bool) {
	failures, pos := c.failures, c.Pos
	for trips := 0; c.failures == failures && !c.alive().value.Is(false) && next(trips); trips++ {
		if c.Pos = pos; trips == maxTrips {
			c.fail(advise(c.errorf("this loop must be unrolled, but makes more than %d trips", maxTrips),
				"keep its counter out of sizes and array indices, so that it can run at run time"))
		}
	}
}

// countedLoop emits an OpFor, and returns the variables that it assigns.
func (c *compiler) countedLoop(from, to, step *ir.Value, trip func(counter *ir.Value)) carried {
	first, firstKnown := from.ConstInt()
	if limit, known := to.ConstInt(); known && firstKnown && limit <= first {
		return nil
	}
	var body *ir.Block
	state := c.settle(func(state carried) (changes []change) {
		body, changes = c.loopBlock(state, []ir.Type{from.Type}, func(block *ir.Block) { trip(block.Params[0]) })
		return changes
	})
	c.finish(&ir.Op{Code: ir.OpFor, Args: []*ir.Value{from, to, step}, Blocks: []*ir.Block{body}}, state)
	return state
}

func (c *compiler) rangeStmt(s *ast.RangeStmt, label string) {
	var count, sequence value
	if _, isInteger := c.frame.fn.info.TypeOf(s.X).Underlying().(*types.Basic); isInteger || c.typeOf(s.X).form == numberForm {
		count = c.expr(s.X)
	} else {
		sequence = c.sequence(s.X)
		count = c.integer(ir.I64, int64(len(sequence.parts)))
	}
	if c.at(s.X.Pos()); count.form != numberForm {
		c.failf("a kernel cannot range over a string")
	} else if count.Shape().Rank() > 0 {
		c.fail(advise(c.errorf("range needs a scalar, but %s has shape %v", c.text(s.X, "the count"), count.Shape()),
			"loop up to tl.ReduceMax of it, and mask the elements that are done"))
	}
	c.at(s.Pos())
	c.enter(loopTarget, label)
	defer c.frame.leave()

	n, known := count.Known()
	unroll := func() bool {
		c.unroll(func(i int) bool {
			more := known && (int64(i) < n || n < 0 && count.Unsigned)
			if more {
				c.trip(label, s.Body, func() {
					index := count.with(c.Int(count.IR.Type, int64(i)))
					if s.Value == nil {
						c.assignAll([]ast.Expr{s.Key}, func() []value { return []value{index} })
					} else {
						c.assignAll([]ast.Expr{s.Key, s.Value}, func() []value { return []value{index, c.elementOf(sequence, i)} })
					}
				})
			}
			return more
		})
		return known
	}
	if len(sequence.parts) > 0 || c.asksToUnroll(s.X) {
		if !unroll() {
			c.at(s.X.Pos())
			c.failUnknown(c.errorf("this loop cannot be unrolled, since its count is not known when compiling"), count)
		}
		return
	}
	c.rollOrUnroll(func() {
		kind := count.IR.Type.Elem
		wide := ir.Scalar(max(kind, ir.I32))
		if count.Unsigned && kind == ir.I32 {
			wide = ir.Scalar(ir.I64)
		}
		from, to := c.Int(wide, 0), c.typed.Convert(count.number, typed.Elem{Kind: wide.Elem}).IR
		if count.Unsigned && kind == ir.I64 { // the counter is signed, and no program lives to make 2⁶³ iterations
			to = c.Arith(ir.OpUMin, to, c.Int(wide, math.MaxInt64))
		}
		c.countedLoop(from, to, c.Int(wide, 1), func(i *ir.Value) {
			c.trip(label, s.Body, func() {
				c.assignAll([]ast.Expr{s.Key}, func() []value { return []value{count.with(c.Resize(ir.OpSExt, i, kind))} })
			})
		})
	}, unroll)
}

// asksToUnroll reports whether e holds a call of tl.Unroll.
func (c *compiler) asksToUnroll(e ast.Expr) bool {
	for node := range ast.Preorder(e) {
		if id, ok := node.(*ast.Ident); ok && id.Name == "Unroll" && c.frame.fn.info.Uses[id] == c.prelude.tl.Scope().Lookup(id.Name) {
			return true
		}
	}
	return false
}

func (c *compiler) forStmt(s *ast.ForStmt, label string) {
	scope := c.scope
	defer func() { c.scope = scope }()
	if s.Init != nil {
		c.labelled(s.Init, "")
	}
	c.at(s.Pos())
	c.enter(loopTarget, label)
	defer c.frame.leave()

	unroll := func() bool { return c.unrollFor(s, label, scope) }
	if s.Cond != nil && c.asksToUnroll(s.Cond) {
		if !unroll() {
			c.at(s.Cond.Pos())
			c.failUnknown(c.errorf("this loop cannot be unrolled, since its condition is not known when compiling"), value{})
		}
		return
	}
	c.rollOrUnroll(func() {
		if start := c.checkpoint(); !c.countedFor(s, label) {
			c.rollBack(start)
			c.whileLoop(s, label)
		}
	}, unroll)
}

func (c *compiler) loopCondition(s *ast.ForStmt) value {
	if s.Cond == nil {
		return c.boolean(true)
	}
	defer c.at(s.Pos())
	return c.condition("for", s.Cond, func() value { return c.expr(s.Cond) })
}

// unrollFor reports whether the loop's end was known when compiling. Its own variables are those inside outer.
func (c *compiler) unrollFor(s *ast.ForStmt, label string, outer *variable) (known bool) {
	known = true
	c.unroll(func(int) bool {
		var cond value
		c.afterBreak(nil, func() { cond = c.loopCondition(s) })
		if !cond.Is(true) {
			known = cond.Is(false)
			return false
		}
		c.trip(label, s.Body, func() {})
		if alive := c.alive().value; s.Cond == nil && !alive.Is(true) && !alive.Is(false) {
			known = false
			return false
		}
		c.renew(outer)
		counter, _, _ := c.stepOf(s)
		c.afterBreak(counter, func() { c.stmt(s.Post) })
		return true
	})
	return known
}

// renew gives the next trip its own copies of the loop's variables, as Go does.
func (c *compiler) renew(outer *variable) {
	if v := c.scope; v != outer {
		c.scope = v.outer
		c.renew(outer)
		c.declare(v.obj, v.value)
	}
}

// afterBreak runs a clause of an unrolled loop unless a jump has ended the loop. After a run-time break the loop's
// counter no longer matters, so a clause that does nothing but step it needs no guard, and the counter stays known.
func (c *compiler) afterBreak(counter *variable, clause func()) {
	if _, known := c.alive().value.Known(); known {
		c.ifAlive(clause)
		return
	}
	start := c.checkpoint()
	trial := c.arm(clause)
	changesOthers := slices.ContainsFunc(trial.changes, func(changed change) bool { return changed.variable != counter })
	if changesOthers || !isHarmless(trial.block) {
		c.rollBack(start)
		c.ifAlive(clause)
		return
	}
	c.Block.Ops = append(c.Block.Ops, trial.block.Ops...)
	c.apply(trial.changes)
}

// stepOf matches a third clause that updates a variable of the first with an operator.
func (c *compiler) stepOf(s *ast.ForStmt) (counter *variable, op token.Token, step ast.Expr) {
	var updated ast.Expr
	switch post := s.Post.(type) {
	case *ast.IncDecStmt:
		updated, op = post.X, post.Tok+token.ADD-token.INC
	case *ast.AssignStmt:
		if post.Tok != token.ASSIGN {
			updated, op, step = post.Lhs[0], post.Tok+token.ADD-token.ADD_ASSIGN, post.Rhs[0]
		}
	}
	id, _ := updated.(*ast.Ident)
	if obj := c.frame.fn.info.Uses[id]; obj != nil && s.Init != nil && within(obj.Pos(), s.Init) {
		return c.lookup(obj), op, step
	}
	return nil, 0, nil
}

func (c *compiler) whileLoop(s *ast.ForStmt, label string) {
	var test, body *ir.Block
	state := c.settle(func(state carried) []change {
		var tested, changes []change
		never := false
		test, tested = c.loopBlock(state, nil, func(block *ir.Block) {
			cond := c.newVariable("the condition", c.boolean(false))
			c.ifAlive(func() { c.set(cond, c.loopCondition(s)) })
			block.Yields, never = []*ir.Value{cond.value.IR}, cond.value.Is(false)
		})
		body, changes = c.loopBlock(state, nil, func(*ir.Block) {
			if !never {
				c.revive()
				c.trip(label, s.Body, func() {})
				c.ifAlive(func() { c.stmt(s.Post) })
			}
		})
		return append(tested, changes...)
	})
	c.finish(&ir.Op{Code: ir.OpWhile, Blocks: []*ir.Block{test, body}}, state)
}

func effectsOf(ops []*ir.Op) (effects ir.Effects) {
	for _, op := range ops {
		effects |= op.Effects()
	}
	return effects
}

// isHarmless reports whether a block may run where the source would skip it: it has no effect, cannot fail, and ends.
func isHarmless(block *ir.Block) bool { return effectsOf(block.Ops) == 0 && !mayFail(block) }

func mayFail(block *ir.Block) bool {
	for op := range block.All() {
		if op.Code == ir.OpWhile || op.Code == ir.OpGather || op.MayDivideByZero() {
			return true
		}
	}
	return false
}
