package schedule

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// Rotation delays the second dot of a loop like attention's by one iteration, so that it runs during the arithmetic on
// the first dot's result.
type Rotation struct {
	First       *ir.Op   // the dot that the late ops come to follow
	Late        []*ir.Op // the load of the second dot's right operand, its transpositions, and that dot
	Accumulator int      // the place of that dot's sum among the carried values
}

// rotationsOf plans each innermost loop with two dots of a warp group.
func rotationsOf(k *kernel) (rotations map[*ir.Op]*Rotation, refused plan.Notes) {
	rotations = map[*ir.Op]*Rotation{}
	for loop := range k.Func.All() {
		if loop.Code != ir.OpFor || !loop.IsInnermostLoop() {
			continue
		}
		dots := slices.DeleteFunc(slices.Clone(loop.Body().Ops), func(op *ir.Op) bool { return !plan.IsAsyncDot(k.Config, op) })
		if len(dots) != 2 || isMaskedEdge(loop, dots[0]) {
			continue
		}
		r, why := rotationOf(k, loop, dots[0], dots[1])
		refused.Add(dots[1], "this dot is not delayed to run beside the next iteration's arithmetic", why)
		if why == "" {
			rotations[loop] = r
		}
	}
	return rotations, refused
}

// HoldsAllDots reports whether the threads have registers for the results of all of a loop's dots at once.
func HoldsAllDots(c plan.Config, loop *ir.Op) bool {
	bytes := 0
	for _, op := range BodyOf(loop).Ops {
		if op.Code == ir.OpDot && !op.Args[2].Is(ir.OpDot) {
			bytes += layout.Bytes(op.Result())
		}
	}
	return bytes/4/c.Threads() <= c.Target.RegisterLimit(1<<c.Machine.Warps)*3/4
}

// isMaskedEdge reports whether a loop carries on from another, and masks a dot's result. It then has the few iterations
// at an edge, which would not repay a copy of its code.
func isMaskedEdge(loop, dot *ir.Op) bool {
	return slices.ContainsFunc(loop.Init(), func(v *ir.Value) bool { return v.Is(ir.OpFor) || v.Is(ir.OpIf) }) &&
		loop.Contains(func(op *ir.Op) bool { return op.Code == ir.OpSelect && op.Result().Type == dot.Result().Type })
}

func rotationOf(k *kernel, loop, first, second *ir.Op) (*Rotation, plan.Reason) {
	ops, left := loop.Body().Ops, second.Args[0]
	r := &Rotation{First: first, Late: []*ir.Op{second}, Accumulator: slices.Index(loop.Next(), second.Result())}
	registers := (layout.Bytes(first.Result()) + layout.Bytes(second.Result()) + layout.Bytes(left)) / 4 / k.Threads()
	switch {
	case slices.ContainsFunc(ops, alwaysWrites):
		return nil, "the loop writes to memory"
	case left.Def == nil || !left.Def.Code.IsElementwise():
		return nil, "its left operand is no result of arithmetic"
	case r.Accumulator < 0 || k.Uses[second.Result().ID] != 1:
		return nil, "its result is used in the same iteration"
	case registers > k.Target.MaxRegisters*3/4:
		return nil, plan.Because("both dots together would take %d registers of each thread", registers)
	}
	for _, op := range ops[:slices.Index(ops, first)+1] {
		if slices.Contains(op.Inputs(), loop.Carried()[r.Accumulator]) {
			return nil, "its sum is needed before the first dot"
		}
	}
	const notLoaded plan.Reason = "its right operand is not a tile of a tensor that the loop loads for it alone"
	for v := second.Args[1]; !r.Late[0].IsLoad(); v = v.Def.Args[0] {
		_, transposes := layout.Transposition(v.Def)
		if !transposes && !v.Is(ir.OpViewLoad) || k.Uses[v.ID] != 1 || !slices.Contains(ops, v.Def) {
			return nil, notLoaded
		}
		r.Late = slices.Insert(r.Late, 0, v.Def)
	}
	if view := r.Late[0].Args[0]; slices.Contains(ops, view.Def) {
		return nil, notLoaded
	}
	if !k.Memory.ReadOnly(r.Late[0]) {
		return nil, "the kernel may write its right operand"
	}
	return r, ""
}

// alwaysWrites reports whether op writes other than under a condition, as the report of a failed check does.
func alwaysWrites(op *ir.Op) bool { return op.Code != ir.OpIf && op.Effects()&ir.Writes != 0 }
