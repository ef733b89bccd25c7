package emit

import (
	"math"

	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

const (
	leastSharing = 4 // dividends repay the reciprocal of their divisor

	// Within these bounds, and with dividends whose squares are finite, no step of a quotient overflows or underflows.
	maxDivisor  = 0x1p40
	minDividend = 0x1p-80
)

// byReciprocals emits an exact division of f32 in which a thread's elements share few divisors, or returns nil.
// With r the rounded reciprocal of y, one correction makes a product the rounded quotient (Markstein; Brisebarre, Muller and Raina):
//
//	x / y   =>   q = x·r; q − (q·y − x)·r
//
// A thread that has an operand out of range divides in the usual way.
func byReciprocals(e *emitter, op *ir.Op, args []tile.Distributed) []*ir.Value {
	if op.Code != ir.OpDiv || op.Has(ir.Approx) || op.Result().Type.Elem != ir.F32 || !e.Target.Arithmetic.SlowQuotients {
		return nil
	}
	var xs, ys []*ir.Value // without padding
	for reg, x := range args[0].Values {
		if args[0].Shape.Holds(args[0].Index(reg)) {
			xs, ys = append(xs, x), append(ys, args[1].Values[reg])
		}
	}
	dividends, divisors := distinct(xs), distinct(ys)
	if len(dividends) < leastSharing*len(divisors) {
		return nil
	}
	all := e.If(inRange(e, dividends, divisors), func() (quotients []*ir.Value) {
		reciprocals := ir.Mapping{}
		for _, y := range divisors {
			reciprocals[y] = e.Arith(ir.OpDiv, e.Float(y.Type, 1), y)
		}
		for reg, x := range xs {
			y, r := ys[reg], reciprocals[ys[reg]]
			q := e.Arith(ir.OpMul, x, r)
			excess := e.Arith(ir.OpFMA, q, y, e.Arith(ir.OpNeg, x))
			quotients = append(quotients, e.Arith(ir.OpFMA, excess, e.Arith(ir.OpNeg, r), q))
		}
		return quotients
	}, func() (quotients []*ir.Value) {
		for reg, x := range xs {
			quotients = append(quotients, e.Arith(ir.OpDiv, x, ys[reg]))
		}
		return quotients
	})
	return e.fill(op.Result(), args[0].Layout, func(int) (next *ir.Value) {
		next, all = all[0], all[1:]
		return next
	}).Values
}

// inRange lets a dividend be zero, whose sign only a positive divisor keeps right.
func inRange(e *emitter, dividends, divisors []*ir.Value) *ir.Value {
	float := func(x float64) *ir.Value { return e.Float(dividends[0].Type, x) }
	rank := func(x *ir.Value) *ir.Value { // unsigned, in the order of sizes, but with zeros last
		return e.AddImm(e.Imm(ir.OpShl, e.Pack(x), 1), -1)
	}
	least, squares := e.I32(-1), float(0)
	for _, x := range dividends {
		least, squares = e.Arith(ir.OpUMin, least, rank(x)), e.Arith(ir.OpFMA, x, x, squares)
	}
	ok := e.And(e.Cmp(ir.UGe, least, rank(float(minDividend))), e.Cmp(ir.Lt, squares, float(math.Inf(1))))
	for _, y := range divisors {
		ok = e.And(ok, e.Cmp(ir.Ge, y, float(1/maxDivisor)), e.Cmp(ir.Le, y, float(maxDivisor)))
	}
	return ok
}

func distinct(values []*ir.Value) (once []*ir.Value) {
	seen := map[*ir.Value]bool{}
	for _, v := range values {
		if !seen[v] {
			seen[v], once = true, append(once, v)
		}
	}
	return once
}
