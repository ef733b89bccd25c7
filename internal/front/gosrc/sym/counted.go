package sym

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Counted is the header of a loop `for i := first; i < limit; i += step`, or of one of its mirror images.
//
// An OpFor counts upwards by a positive step and never wraps, and that is what lets it be pipelined. Go's loop is the
// same if it is regular: its step is positive, and the limit leaves room for one more step. Where constants do not
// decide that, the loop still becomes one OpFor, whose counter j gives i = j·scale + shift. If the loop turns out to be
// regular, j is i. For the other case, see countFirst and restart.
//
// A launch mostly proves that a loop is regular, and then the optimiser leaves the plain OpFor.
type Counted struct {
	*Machine
	First, Limit, By *ir.Value // By is the step
	Down             bool      // the loop has > or >=, and -=
	Inclusive        bool      // it has <= or >=
}

// greatest returns the greatest value of the counter's type.
func (l *Counted) greatest() int64 { return math.MaxInt64 >> (64 - l.First.Type.Elem.Bits()) }

func (l *Counted) and(x, y *ir.Value) *ir.Value {
	return l.Typed.Binary(typed.And, typed.Of(x), typed.Of(y)).IR
}

func (l *Counted) constant(n int64) *ir.Value { return l.Int(l.First.Type, n) }

// Regular returns whether the counter moves towards the limit and cannot wrap.
func (l *Counted) Regular() *ir.Value {
	advances := l.Cmp(ir.Gt, l.By, l.constant(0))
	if l.Down { // the least value is kept out, since it has no mirror image
		least := l.constant(-l.greatest() - 1)
		return l.and(advances, l.and(l.Cmp(ir.Gt, l.First, least), l.Cmp(ir.Gt, l.Limit, l.Arith(ir.OpAdd, least, l.By))))
	}
	room := l.Arith(ir.OpSub, l.constant(l.greatest()), l.By)
	if !l.Inclusive {
		if n, known := l.By.ConstInt(); known && n == 1 {
			return advances
		}
		room = l.Arith(ir.OpAdd, room, l.constant(1))
	}
	return l.and(advances, l.Cmp(ir.Le, l.Limit, room))
}

// mirror turns a counter that falls into one that rises, and back.
func (l *Counted) mirror(v *ir.Value) *ir.Value {
	if l.Down {
		return l.Arith(ir.OpNeg, v)
	}
	return v
}

// end returns the value that the OpFor of a regular loop stays below.
func (l *Counted) end() *ir.Value {
	if l.Inclusive {
		return l.Arith(ir.OpAdd, l.mirror(l.Limit), l.constant(1))
	}
	return l.mirror(l.Limit)
}

// holds returns the loop's condition for a value of the counter.
func (l *Counted) holds(i *ir.Value) *ir.Value {
	low, high := i, l.Limit
	if l.Down {
		low, high = high, low
	}
	if l.Inclusive {
		return l.Cmp(ir.Le, low, high)
	}
	return l.Cmp(ir.Lt, low, high)
}

// Build returns the variables that the loop assigns. An iteration asks for the counter only if it runs, so that those
// after a break compute nothing.
func (l *Counted) Build(regular *ir.Value, iteration func(counter func() *ir.Value)) carried {
	if regular.IsTrue() {
		return l.CountedLoop(l.mirror(l.First), l.end(), l.By, func(i *ir.Value) {
			iteration(func() *ir.Value { return l.mirror(i) })
		})
	}
	// Package safety knows the shapes that follow: selects and an if on regular, or a while whose test starts with !regular.
	regular = l.Flagged(ir.OpBitcast, ir.Likely, regular)
	outer, inner := l.Block, &ir.Block{}
	later := l.Func.NewBlock(l.First.Type, l.First.Type).Params // stand for what depends on the body
	scale, shift := later[0], later[1]
	l.Block = inner
	state := l.CountedLoop(shift, shift, shift, func(j *ir.Value) {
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
	if l.Alive().Value.Is(true) && !loop.ContainsCode(ir.OpExit) && !loop.ContainsCode(ir.OpAssert) {
		place(l.countFirst(regular))
	} else {
		l.setCarried(state, l.restart(regular, loop, place))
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
func (l *Counted) countFirst(regular *ir.Value) run {
	least, first := l.constant(-l.greatest()-1), l.mirror(l.First)
	nonzero := l.Arith(ir.OpOr, l.By, l.constant(l.greatest()/2+1))
	unit := l.Arith(ir.OpAnd, nonzero, l.Arith(ir.OpNeg, nonzero))
	end := l.end()
	to := l.If(regular, func() []*ir.Value { return []*ir.Value{end} }, func() []*ir.Value {
		return l.While([]*ir.Value{l.First, least}, func(v []*ir.Value) []*ir.Value {
			return []*ir.Value{l.holds(v[0]), v[0], v[1]}
		}, func(v []*ir.Value) []*ir.Value {
			return []*ir.Value{l.Arith(ir.OpAdd, v[0], l.mirror(l.By)), l.Arith(ir.OpAdd, v[1], unit)}
		})[1:]
	})[0]
	scale := l.Arith(ir.OpAShr, l.By, l.Arith(ir.OpPopCount, l.Arith(ir.OpSub, unit, l.constant(1))))
	shift := l.Arith(ir.OpSub, first, l.Arith(ir.OpMul, least, scale))
	return run{
		from: l.Select(regular, first, least), to: to, step: l.Select(regular, l.By, unit),
		scale: l.Select(regular, l.constant(1), scale), shift: l.Select(regular, l.constant(0), shift),
	}
}

// restart is for a loop that may be left long before its condition fails. If it is irregular, it makes one iteration
// at a time, in a while whose results restart returns. Where that while stays, no producer warp can run ahead of it.
//
//	for at := first; ; at += step {
//		for j := 0; j < 1 && at < limit; j++ { i := at + j; … }
//		if at >= limit { break }
//	}
func (l *Counted) restart(regular *ir.Value, loop *ir.Op, place func(run)) []*ir.Value {
	init := append([]*ir.Value{l.First}, loop.Init()...)
	return l.While(init, func(carried []*ir.Value) []*ir.Value {
		at, zero := carried[0], l.constant(0)
		holds := l.holds(at)
		copy(loop.Init(), carried[1:])
		place(run{
			from: l.Select(regular, l.mirror(l.First), zero), to: l.Select(regular, l.end(), l.Convert(ir.OpZExt, holds, at.Type.Elem)),
			step: l.Arith(ir.OpSMax, l.By, l.constant(1)), scale: l.constant(1), shift: l.Select(regular, zero, l.mirror(at)),
		})
		again := l.and(l.and(l.Not(regular), holds), l.Alive().Value.IR)
		return append([]*ir.Value{again, l.Arith(ir.OpAdd, at, l.mirror(l.By))}, loop.Results...)
	}, func(passed []*ir.Value) []*ir.Value { return passed })[1:]
}
