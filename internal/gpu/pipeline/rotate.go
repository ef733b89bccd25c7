package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/ir"
)

// Rotate delays the second dot of each planned loop by one iteration. It then starts right after the first dot, and runs
// during the arithmetic on that one's result:
//
//	s = q·k[j]; p = f(s); acc = p·v[j] + g(acc, s)   =>   s = q·k[j]; acc = p·v[j−1] + acc; p = f(s); acc = g(acc, s)
//
// The first iteration, less its second dot, goes before the loop, and the last one's second dot after it.
func Rotate(f *ir.Func, rotations map[*ir.Op]*schedule.Rotation) {
	ir.Rewrite(f, func(r *ir.Rewriter, loop *ir.Op) {
		if planned := rotations[loop]; planned != nil {
			load, dot := planned.Late[0], planned.Late[len(planned.Late)-1]
			t := rotation{&r.Builder, planned, loop, dot.Args[0], slices.Concat(load.Args[1:], dot.Args[:1], dot.Args[2:])}
			r.Replace(loop, t.emit()...)
		}
	})
}

type rotation struct {
	*ir.Builder
	*schedule.Rotation
	loop   *ir.Op
	left   *ir.Value   // the late dot's left operand
	passed []*ir.Value // what the late ops need of their own iteration
}

func (t rotation) emit() []*ir.Value {
	loop, n := t.loop, len(t.loop.Init())
	return t.If(runs(t.Builder, loop), func() []*ir.Value {
		second := t.Select(goesOn(t.Builder, loop, loop.From()), t.Arith(ir.OpAdd, loop.From(), loop.Step()), loop.To())
		all := t.For(second, loop.To(), loop.Step(), t.iteration(loop.From(), loop.Init(), nil), func(i *ir.Value, all []*ir.Value) []*ir.Value {
			return t.iteration(i, all[:n], all[n:])
		})
		all[t.Accumulator] = t.late(all[n:])
		return all[:n]
	}, loop.Init)
}

// late emits the late ops of the iteration that passed on the given values.
func (t rotation) late(passed []*ir.Value) (sum *ir.Value) {
	m := ir.Mapping{}
	m.Set(t.passed, passed)
	for _, op := range t.Late {
		sum = t.Copy(op, m)[0]
	}
	return sum
}

// iteration emits all but the late ops of one iteration, with those of the one before if that passed anything on. It
// returns what is carried, in which the accumulator's place is idle, and then what is passed on.
func (t rotation) iteration(i *ir.Value, carried, passed []*ir.Value) []*ir.Value {
	body, m := t.loop.Body(), ir.Mapping{t.loop.Counter(): i}
	m.Set(t.loop.Carried(), carried)
	// The left operand is made last, when the dot that reads the one before has ended, so that both can share registers.
	leftLast := slices.Contains(body.Ops, t.left.Def) && !slices.ContainsFunc(body.Ops, func(op *ir.Op) bool {
		return !slices.Contains(t.Late, op) && slices.Contains(op.Inputs(), t.left)
	})
	for _, op := range body.Ops {
		if !slices.Contains(t.Late, op) && (op != t.left.Def || !leftLast) {
			t.Copy(op, m)
		}
		if op == t.First && passed != nil {
			m[t.loop.Carried()[t.Accumulator]] = t.late(passed)
		}
	}
	if leftLast {
		t.Copy(t.left.Def, m)
	}
	m[t.loop.Next()[t.Accumulator]] = t.loop.Init()[t.Accumulator]
	return m.All(slices.Concat(t.loop.Next(), t.passed))
}
