package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// shortenLoops leaves no loop that idles through its remaining iterations after a break. A front end writes such a loop as
//
//	for …, live = true { if live { …; yield …, next } else { yield …, live } }
//
// If next only compares the counter with something fixed, the loop gets an earlier end and loses its flag, so that it can
// still be pipelined. Any other becomes a while.
func shortenLoops(f *ir.Func, facts *analysis.Facts) {
	uses := f.UseCounts()
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		flag, yields := flagOf(op)
		if flag < 0 {
			return
		}
		body := op.Body()
		last := len(body.Ops) - 1
		body.Ops, body.Yields = append(body.Ops[:last], body.Ops[last].Blocks[0].Ops...), yields
		op.Counter().Hint = counterHint(op.Counter(), facts)
		if uses[op.Results[flag].ID] > 0 || !op.Init()[flag].IsTrue() || !endEarlier(&r.Builder, op, flag, facts) {
			r.Replace(op, toWhile(&r.Builder, op, flag)...)
		}
	})
}

// flagOf returns the carried value without which an iteration of op does nothing, or −1, and what an iteration yields with it.
func flagOf(op *ir.Op) (flag int, yields []*ir.Value) {
	if op.Code != ir.OpFor || len(op.Body().Ops) == 0 {
		return -1, nil
	}
	body := op.Body()
	last := len(body.Ops) - 1
	guard, carried := body.Ops[last], op.Carried()
	if guard.Code != ir.OpIf || slices.ContainsFunc(body.Ops[:last], (*ir.Op).MustRun) {
		return -1, nil
	}
	flag = slices.Index(carried, guard.Args[0])
	if flag < 0 || !passesOn(guard, guard.Blocks[1], op, flag) {
		return -1, nil
	}
	at := slices.Index(guard.Results, body.Yields[flag])
	if at < 0 || guard.Blocks[1].Yields[at] != carried[flag] && !isInt(guard.Blocks[1].Yields[at], 0) {
		return -1, nil
	}
	taken := ir.Mapping{}
	taken.Set(guard.Results, guard.Blocks[0].Yields)
	return flag, taken.All(body.Yields)
}

// passesOn reports whether an iteration that takes the given branch of an if does nothing there, and leaves all that the loop
// carries as it was, but for the flag.
func passesOn(choice *ir.Op, branch *ir.Block, loop *ir.Op, flag int) bool {
	taken := ir.Mapping{}
	taken.Set(choice.Results, branch.Yields)
	for i, v := range loop.Next() {
		if i != flag && taken.Of(v) != loop.Carried()[i] {
			return false
		}
	}
	return !slices.ContainsFunc(branch.Ops, (*ir.Op).MustRun)
}

// endEarlier makes a loop end where its flag would turn false, if the counter decides that.
func endEarlier(b *ir.Builder, loop *ir.Op, flag int, facts *analysis.Facts) bool {
	body := loop.Body()
	next := body.Yields[flag]
	step, ok := constantStep(loop, facts)
	if !ok || !next.Is(ir.OpCmp) {
		return false
	}
	iterations := analysis.LoopOf(loop)
	limit, ok := thresholdOf(next.Def, true, iterations, facts)
	if !ok || !limit.exact {
		return false
	}
	end := limit.emit(b, iterations)
	if choice, goesOn := leadingBreak(loop, flag); choice != nil {
		choice.Args[0] = b.Bool(ir.Shape{}, goesOn)
	} else {
		// The iteration that breaks still runs.
		end = b.Arith(ir.OpAdd, b.Arith(ir.OpSMax, end, widened(b, loop.From())), b.Int(end.Type, step))
	}
	loop.SetBounds(loop.From(), clampToLoop(b, end, loop), loop.Step())
	body.Yields[flag] = loop.Init()[flag]
	return true
}

// leadingBreak returns the if that keeps the iteration that breaks from doing anything, and its condition in the other iterations.
func leadingBreak(loop *ir.Op, flag int) (choice *ir.Op, goesOn bool) {
	body := loop.Body()
	next := body.Yields[flag].Def
	for _, op := range body.Ops {
		if op.Code != ir.OpIf || !op.Args[0].Is(ir.OpCmp) || !slices.Equal(op.Args[0].Def.Args, next.Args) {
			continue
		}
		idle, pred := op.Blocks[1], op.Args[0].Def.Attr
		goesOn = pred == next.Attr
		if !goesOn {
			idle = op.Blocks[0]
		}
		if (goesOn || pred == opposite(next.Attr.(ir.Pred))) && passesOn(op, idle, loop, flag) &&
			!slices.ContainsFunc(body.Ops, func(other *ir.Op) bool { return other != op && other.MustRun() }) {
			return op, goesOn
		}
	}
	return nil, false
}

// toWhile emits a while that runs the iterations of loop as long as its flag holds.
func toWhile(b *ir.Builder, loop *ir.Op, flag int) []*ir.Value {
	from, to, step, body := loop.From(), loop.To(), loop.Step(), loop.Body()
	counter := loop.Counter()
	starts := b.Arith(ir.OpAnd, b.Cmp(ir.Lt, from, to), b.Cmp(ir.Gt, step, b.Int(step.Type, 0)))
	init := append([]*ir.Value{starts, from}, loop.Init()...)
	test := b.NewBlock(ir.TypesOf(init), func(params []*ir.Value) []*ir.Value {
		return append([]*ir.Value{b.Arith(ir.OpAnd, params[0], params[2+flag])}, params[1:]...)
	})
	end := ir.Builder{Func: b.Func, Block: body, Pos: b.Pos}
	more := end.Cmp(ir.UGt, end.Arith(ir.OpSub, to, counter), step)
	body.Yields = append([]*ir.Value{more, end.Arith(ir.OpAdd, counter, step)}, body.Yields...)
	return b.Emit(&ir.Op{Code: ir.OpWhile, Args: init, Blocks: []*ir.Block{test, body}}, ir.TypesOf(body.Params)...)[1:]
}
