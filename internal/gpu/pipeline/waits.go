package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// WaitForDots puts the wait for each asynchronous dot just before the first op that needs its result, or that might keep
// the assembler from seeing that the dot's registers are left alone:
//
//	s = dot …; t = dot …; work; use s   =>   s = dot …; t = dot …; work; s' = dot.wait<pending=1> s; use s'
//
// A dot whose left operand comes from the iteration before is awaited right after the next reduction, which in attention is
// long enough to hide it. The ops that overwrite that operand can then fill the gaps in the arithmetic that follows. If a rescale
// comes after that reduction, a wide dot hides its branch too.
func WaitForDots(f *ir.Func, c plan.Config) { waitForDots(f, f.Body, c, f.UseCounts()) }

func waitForDots(f *ir.Func, block *ir.Block, c plan.Config, uses []int) {
	b, awaited := &ir.Builder{Func: f, Block: block}, ir.Mapping{}
	var started []*ir.Value // the results of the dots in flight, which end in this order
	leave := func(pending int) {
		for ; len(started) > pending; started = started[1:] {
			awaited[started[0]] = waitForDot(b, started[0], len(started)-1)
		}
	}
	old := block.Ops
	block.Ops = nil
	for place, op := range old {
		if n := len(started); n > 0 && plan.Continues(c, op, uses) && op.Args[2] == started[n-1] {
			started = started[:n-1] // its wait will do for both
		}
		leave(mayStayInFlight(op, started))
		op.ReplaceUses(awaited)
		for _, inner := range op.Blocks {
			waitForDots(f, inner, c, uses)
		}
		block.Ops = append(block.Ops, op)
		switch {
		case plan.IsAsyncDot(c, op):
			started = append(started, op.Result())
		case slices.ContainsFunc(started, func(sum *ir.Value) bool { return sum.Def.Args[0].Def == nil && isHidden(sum, old, place) }):
			leave(0)
		}
	}
	leave(0)
	block.Yields = awaited.All(block.Yields)
}

// wideDot is the columns from which a dot takes longer than a reduction of the rows of its left operand.
const wideDot = 80

// isHidden reports whether the op at a place is the last that a delayed dot should run beside.
func isHidden(sum *ir.Value, ops []*ir.Op, place int) bool {
	wide := sum.Type.Shape.Dim(sum.Type.Shape.Rank()-1) >= wideDot
	rescales := func(op *ir.Op) bool { return wide && async.Is(op, async.Rescale) }
	reduces := func(op *ir.Op) bool { return op.Code == ir.OpReduce }
	if rescales(ops[place]) {
		return slices.ContainsFunc(ops[:place], reduces)
	}
	if !reduces(ops[place]) {
		return false
	}
	rest := ops[place+1:]
	next := slices.IndexFunc(rest, func(op *ir.Op) bool { return rescales(op) || reduces(op) })
	return next < 0 || reduces(rest[next])
}

// mayStayInFlight returns how many of the latest dots need not have ended before op.
func mayStayInFlight(op *ir.Op, started []*ir.Value) (n int) {
	if op.Effects()&ir.Writes != 0 || op.IsLoop() || op.Code == ir.OpIf {
		return 0
	}
	for n < len(started) && !slices.Contains(op.Args, started[len(started)-1-n]) {
		n++
	}
	return n
}

func waitForDot(b *ir.Builder, sum *ir.Value, pending int) *ir.Value {
	return async.Op{Code: async.DotWait, Pending: pending}.Value(b, sum.Type, sum)
}

// finishChain adds the wait for the last dot of a loop whose dots run on into the next iteration, and changes its results to suit.
func finishChain(b *ir.Builder, loop, chained *ir.Op, results []*ir.Value) {
	place := slices.Index(loop.Next(), chained.Result())
	results[place] = waitForDot(b, results[place], 0)
}
