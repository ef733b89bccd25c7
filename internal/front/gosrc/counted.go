package gosrc

import (
	"go/ast"
	"go/token"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// counted is the header of a loop `for i := first; i < limit; i += step`, or of one of its mirror images.
//
// An OpFor counts upwards by a positive step and never wraps, and that is what lets it be pipelined. Go's loop is the
// same if it is regular: its step is positive, and the limit leaves room for one more step. Where constants do not
// decide that, the loop still becomes one OpFor, whose counter j gives i = j·scale + shift. If the loop turns out to be
// regular, j is i. For the other case, see countFirst and restart.
//
// A launch mostly proves that a loop is regular, and then the optimiser leaves the plain OpFor.
type counted struct {
	*compiler
	first, limit, step *ir.Value
	down               bool // the loop has > or >=, and -=
	inclusive          bool // it has <= or >=
}

// countedFor emits a loop as an OpFor. It reports false, and must be undone, if the loop has another form, or its body
// turns out to change the counter, the limit or the step.
func (c *compiler) countedFor(s *ast.ForStmt, label string) bool {
	counter, op, stepExpr := c.stepOf(s)
	cond, _ := s.Cond.(*ast.BinaryExpr)
	if counter == nil || cond == nil {
		return false
	}
	compared, _ := cond.X.(*ast.Ident)
	up, down := op == token.ADD && (cond.Op == token.LSS || cond.Op == token.LEQ), op == token.SUB && (cond.Op == token.GTR || cond.Op == token.GEQ)
	first := counter.value
	if !up && !down || c.frame.fn.info.Uses[compared] != counter.obj || first.form != numberForm || first.Unsigned ||
		first.IR.Type != ir.Scalar(ir.I32) && first.IR.Type != ir.Scalar(ir.I64) {
		return false
	}

	l := counted{compiler: c, first: first.IR, step: c.one(first).IR, down: down, inclusive: cond.Op == token.LEQ || cond.Op == token.GEQ}
	before := len(c.Block.Ops)
	reads, ok := l.evaluateBounds(cond.Y, stepExpr)
	if !ok || slices.Contains(reads, counter) {
		return false
	}
	readsMemory, regular := effectsOf(c.Block.Ops[before:]) != 0, l.regular()
	if typed.Of(regular).IsZero() {
		return false
	}

	start, moved := len(c.Block.Ops), false
	state := l.emit(regular, func(i func() *ir.Value) {
		var own *variable
		c.trip(label, s.Body, func() { own = c.declare(counter.obj, first.with(i())) })
		moved = moved || own != nil && own.assigned
	})
	if readsMemory && effectsOf(c.Block.Ops[start:])&ir.Writes != 0 {
		return false
	}
	return !moved && !slices.ContainsFunc(state, func(entry change) bool { return slices.Contains(reads, entry.variable) })
}

// evaluateBounds emits the limit and the step before the loop, and returns the variables that they read.
// It reports false if Go would notice that they are evaluated once, or that the step is evaluated early.
func (l *counted) evaluateBounds(limit, step ast.Expr) (reads []*variable, ok bool) {
	outer := l.reads
	l.reads = &reads
	evaluate := func(e ast.Expr, result **ir.Value) *ir.Block {
		bound := l.arm(func() {
			l.frame.operands = nil
			*result = l.expr(e).IR
		})
		ok = ok && len(bound.changes) == 0 && effectsOf(bound.block.Ops)&ir.Writes == 0 && (*result).Type.IsScalar()
		l.Block.Ops = append(l.Block.Ops, bound.block.Ops...)
		return bound.block
	}
	ok = true
	evaluate(limit, &l.limit)
	if step != nil {
		rawLoads := l.rawLoads
		block := evaluate(step, &l.step)
		ok = ok && !mayFail(block) && l.rawLoads == rawLoads
	}
	l.reads = outer
	if outer != nil {
		*outer = append(*outer, reads...)
	}
	return reads, ok
}

// greatest returns the greatest value of the counter's type.
func (l *counted) greatest() int64 { return math.MaxInt64 >> (64 - l.first.Type.Elem.Bits()) }

func (l *counted) and(x, y *ir.Value) *ir.Value {
	return l.typed.Binary(typed.And, typed.Of(x), typed.Of(y)).IR
}

func (l *counted) number(n int64) *ir.Value { return l.Int(l.first.Type, n) }

// regular returns whether the counter moves towards the limit and cannot wrap.
func (l *counted) regular() *ir.Value {
	advances := l.Cmp(ir.Gt, l.step, l.number(0))
	if l.down { // the least value is kept out, since it has no mirror image
		least := l.number(-l.greatest() - 1)
		return l.and(advances, l.and(l.Cmp(ir.Gt, l.first, least), l.Cmp(ir.Gt, l.limit, l.Arith(ir.OpAdd, least, l.step))))
	}
	room := l.Arith(ir.OpSub, l.number(l.greatest()), l.step)
	if !l.inclusive {
		if n, known := l.step.ConstInt(); known && n == 1 {
			return advances
		}
		room = l.Arith(ir.OpAdd, room, l.number(1))
	}
	return l.and(advances, l.Cmp(ir.Le, l.limit, room))
}

// mirror turns a counter that falls into one that rises, and back.
func (l *counted) mirror(v *ir.Value) *ir.Value {
	if l.down {
		return l.Arith(ir.OpNeg, v)
	}
	return v
}

// end returns the value that the OpFor of a regular loop stays below.
func (l *counted) end() *ir.Value {
	if l.inclusive {
		return l.Arith(ir.OpAdd, l.mirror(l.limit), l.number(1))
	}
	return l.mirror(l.limit)
}

// holds returns the loop's condition for a value of the counter.
func (l *counted) holds(i *ir.Value) *ir.Value {
	low, high := i, l.limit
	if l.down {
		low, high = high, low
	}
	if l.inclusive {
		return l.Cmp(ir.Le, low, high)
	}
	return l.Cmp(ir.Lt, low, high)
}

// emit returns the variables that the loop assigns. An iteration asks for the counter only if it runs, so that those
// after a break compute nothing.
func (l *counted) emit(regular *ir.Value, iteration func(counter func() *ir.Value)) carried {
	if regular.IsTrue() {
		return l.countedLoop(l.mirror(l.first), l.end(), l.step, func(i *ir.Value) {
			iteration(func() *ir.Value { return l.mirror(i) })
		})
	}
	regular = l.Flagged(ir.OpBitcast, ir.Likely, regular)
	outer, inner := l.Block, &ir.Block{}
	later := l.Func.NewBlock(l.first.Type, l.first.Type).Params // stand for what depends on the body
	scale, shift := later[0], later[1]
	l.Block = inner
	state := l.countedLoop(shift, shift, shift, func(j *ir.Value) {
		iteration(func() *ir.Value { return l.mirror(l.Arith(ir.OpAdd, l.Arith(ir.OpMul, j, scale), shift)) })
	})
	l.Block = outer

	loop := inner.Ops[len(inner.Ops)-1]
	outer.Ops = append(outer.Ops, inner.Ops[:len(inner.Ops)-1]...)
	place := func(r run) {
		copy(loop.Bounds(), []*ir.Value{r.from, r.to, r.step})
		loop.Body().ReplaceUses(ir.Mapping{scale: r.scale, shift: r.shift})
		l.Block.Ops = append(l.Block.Ops, loop)
	}
	if l.alive().value.Is(true) && !loop.ContainsCode(ir.OpExit) && !loop.ContainsCode(ir.OpAssert) {
		place(l.countFirst(regular))
	} else {
		l.resume(state, l.restart(regular, loop, place))
	}
	return state
}

// run is the bounds of an OpFor, and how its counter gives Go's.
type run struct{ from, to, step, scale, shift *ir.Value }

// countFirst is for a loop that only its condition ends. If it is irregular, an empty copy of it counts its iterations:
//
//	to := least
//	for i := first; i < limit; i += step { to += unit }
//	for j := least; j < to; j += unit { i := first + (j-least)/unit*step; … }
//
// The unit is a power of two that divides the step, so that j is as well aligned as i. A loop that ends never has the
// same i twice, so to does not wrap.
func (l *counted) countFirst(regular *ir.Value) run {
	least, first := l.number(-l.greatest()-1), l.mirror(l.first)
	nonzero := l.Arith(ir.OpOr, l.step, l.number(l.greatest()/2+1))
	unit := l.Arith(ir.OpAnd, nonzero, l.Arith(ir.OpNeg, nonzero))
	end := l.end()
	to := l.If(regular, func() []*ir.Value { return []*ir.Value{end} }, func() []*ir.Value {
		return l.While([]*ir.Value{l.first, least}, func(v []*ir.Value) []*ir.Value {
			return []*ir.Value{l.holds(v[0]), v[0], v[1]}
		}, func(v []*ir.Value) []*ir.Value {
			return []*ir.Value{l.Arith(ir.OpAdd, v[0], l.mirror(l.step)), l.Arith(ir.OpAdd, v[1], unit)}
		})[1:]
	})[0]
	scale := l.Arith(ir.OpAShr, l.step, l.Arith(ir.OpPopCount, l.Arith(ir.OpSub, unit, l.number(1))))
	shift := l.Arith(ir.OpSub, first, l.Arith(ir.OpMul, least, scale))
	return run{
		from: l.Select(regular, first, least), to: to, step: l.Select(regular, l.step, unit),
		scale: l.Select(regular, l.number(1), scale), shift: l.Select(regular, l.number(0), shift),
	}
}

// restart is for a loop that may be left long before its condition fails. If it is irregular, it makes one iteration
// at a time, in a while whose results restart returns:
//
//	for at := first; ; at += step {
//		for j := 0; j < 1 && at < limit; j++ { i := at + j; … }
//		if at >= limit { break }
//	}
func (l *counted) restart(regular *ir.Value, loop *ir.Op, place func(run)) []*ir.Value {
	init := append([]*ir.Value{l.first}, loop.Init()...)
	return l.While(init, func(carried []*ir.Value) []*ir.Value {
		at, zero := carried[0], l.number(0)
		holds := l.holds(at)
		copy(loop.Init(), carried[1:])
		place(run{
			from: l.Select(regular, l.mirror(l.first), zero), to: l.Select(regular, l.end(), l.Convert(ir.OpZExt, holds, at.Type.Elem)),
			step: l.Arith(ir.OpSMax, l.step, l.number(1)), scale: l.number(1), shift: l.Select(regular, zero, l.mirror(at)),
		})
		again := l.and(l.and(l.Not(regular), holds), l.alive().value.IR)
		return append([]*ir.Value{again, l.Arith(ir.OpAdd, at, l.mirror(l.step))}, loop.Results...)
	}, func(passed []*ir.Value) []*ir.Value { return passed })[1:]
}
