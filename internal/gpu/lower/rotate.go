package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// rotate delays the last dot of a loop by one trip, where that dot only adds to what the loop carries and waits for
// arithmetic on an earlier dot's result. It then starts right after that earlier dot, and runs during the arithmetic:
//
//	s = q·k[j]; p = f(s); acc = p·v[j] + g(acc, s)   =>   s = q·k[j]; acc = p·v[j−1] + acc; p = f(s); acc = g(acc, s)
//
// The first trip, less its last dot, goes before the loop, and the last trip's dot after it.
func (d device) rotate(f *ir.Func) {
	counts := f.UseCounts()
	ir.Rewrite(f, func(r *ir.Rewriter, loop *ir.Op) {
		if t, ok := d.rotationOf(loop, counts); ok {
			t.Builder = &r.Builder
			r.Replace(loop, t.emit()...)
		}
	})
	d.clean(f)
}

type rotation struct {
	*ir.Builder
	loop   *ir.Op
	after  *ir.Op      // the dot that the late ops come to follow
	late   []*ir.Op    // the last dot, and the load of its right operand
	passed []*ir.Value // what they need of their own trip
	place  int         // of the accumulator among the carried values
}

func (d device) rotationOf(loop *ir.Op, counts []int) (t rotation, ok bool) {
	if loop.Code != ir.OpFor || contains(loop, isLoop) || loop.Effects()&ir.Writes != 0 {
		return t, false
	}
	body := loop.Blocks[0]
	dots := slices.DeleteFunc(slices.Clone(body.Ops), func(op *ir.Op) bool { return !d.isGroupDot(op) })
	if len(dots) != 2 {
		return t, false
	}
	// A masked loop that carries on from another has the few trips at an edge, which would not repay a copy of its code.
	if slices.ContainsFunc(loop.Init(), func(v *ir.Value) bool { return v.Is(ir.OpFor) || v.Is(ir.OpIf) }) &&
		contains(loop, func(op *ir.Op) bool { return op.Code == ir.OpSelect && op.Result().Type == dots[0].Result().Type }) {
		return t, false
	}
	dot := dots[1]
	t = rotation{loop: loop, after: dots[0], late: []*ir.Op{dot}, place: slices.Index(body.Yields, dot.Result())}
	for v := dot.Args[1]; !t.late[0].Code.IsAccess(); v = v.Def.Args[0] {
		if _, moves := transposes(v.Def); !moves && !v.Is(ir.OpViewLoad) || counts[v.ID] != 1 || !slices.Contains(body.Ops, v.Def) {
			return t, false
		}
		t.late = slices.Insert(t.late, 0, v.Def)
	}
	registers := (bytesOf(dots[0].Result()) + bytesOf(dot.Result()) + bytesOf(dot.Args[0])) / 4 / d.threads()
	if t.place < 0 || counts[dot.Result().ID] != 1 || registers > d.target.MaxRegisters*3/4 || slices.Contains(body.Ops, t.late[0].Args[0].Def) {
		return t, false
	}
	sum := body.Params[1+t.place]
	for _, op := range body.Ops[:slices.Index(body.Ops, t.after)+1] {
		if uses(op, func(v *ir.Value) bool { return v == sum }) {
			return t, false
		}
	}
	t.passed = slices.Concat(t.late[0].Args[1:], dot.Args[:1], dot.Args[2:])
	return t, dot.Args[0].Def != nil && dot.Args[0].Def.Code.IsElementwise()
}

// finish emits the late ops of the trip that passed on the given values.
func (t rotation) finish(passed []*ir.Value) (sum *ir.Value) {
	m := ir.Mapping{}
	m.Set(t.passed, passed)
	for _, op := range t.late {
		sum = t.Copy(op, m)[0]
	}
	return sum
}

// trip emits all but the late ops of one trip, with those of the trip before if that passed anything on. It returns what
// is carried, in which the accumulator's place is idle, and what is passed on.
func (t rotation) trip(i *ir.Value, carried, passed []*ir.Value) []*ir.Value {
	body, m := t.loop.Blocks[0], ir.Mapping{}
	m.Set(body.Params, append([]*ir.Value{i}, carried...))
	// The left operand is made last, when the dot that reads the one before has ended, so that both can share registers.
	left := t.late[len(t.late)-1].Args[0]
	last := slices.Contains(body.Ops, left.Def) && !slices.ContainsFunc(body.Ops, func(op *ir.Op) bool {
		return !slices.Contains(t.late, op) && uses(op, func(v *ir.Value) bool { return v == left })
	})
	for _, op := range body.Ops {
		if !slices.Contains(t.late, op) && (op != left.Def || !last) {
			t.Copy(op, m)
		}
		if op == t.after && passed != nil {
			m[body.Params[1+t.place]] = t.finish(passed)
		}
	}
	if last {
		t.Copy(left.Def, m)
	}
	m[body.Yields[t.place]] = t.loop.Args[3+t.place]
	return m.All(slices.Concat(body.Yields, t.passed))
}

func (t rotation) emit() []*ir.Value {
	from, to, step, init := t.loop.From(), t.loop.To(), t.loop.Step(), t.loop.Init()
	runs := t.Arith(ir.OpAnd, t.Cmp(ir.Lt, from, to), t.Cmp(ir.Gt, step, t.Int(step.Type, 0)))
	return t.If(runs, func() []*ir.Value {
		second := t.Select(t.Cmp(ir.UGt, t.Arith(ir.OpSub, to, from), step), t.Arith(ir.OpAdd, from, step), to)
		all := t.For(second, to, step, t.trip(from, init, nil), func(i *ir.Value, all []*ir.Value) []*ir.Value {
			return t.trip(i, all[:len(init)], all[len(init):])
		})
		results := slices.Clone(all[:len(init)])
		results[t.place] = t.finish(all[len(init):])
		return results
	}, func() []*ir.Value { return init })
}
