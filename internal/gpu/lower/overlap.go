package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// uses reports whether op, or anything inside it, has one of the wanted values as an operand.
func uses(op *ir.Op, wanted func(*ir.Value) bool) bool {
	return slices.ContainsFunc(op.Args, wanted) ||
		slices.ContainsFunc(op.Blocks, func(block *ir.Block) bool { return slices.ContainsFunc(outerValues(block), wanted) })
}

func (d device) isGroupDot(op *ir.Op) bool {
	if op.Code != ir.OpDot {
		return false
	}
	_, ok := d.productOf(op).(groupProduct)
	return ok
}

// settleLate puts the wait for each dot of a warp group just before the first op that needs its result, or that might
// keep the assembler from seeing that the dot's registers are left alone.
//
// A dot whose left operand comes from the trip before is awaited right after the next reduction, which in attention is long
// enough to hide it. The ops that overwrite that operand can then fill the gaps in the arithmetic that follows.
func (d device) settleLate(f *ir.Func, block *ir.Block) {
	b, m := ir.Builder{Func: f, Block: block}, ir.Mapping{}
	var started []*ir.Value
	wait := func(through int) {
		for range through + 1 {
			m[started[0]] = b.Value(ir.OpIntrinsic, started[0].Type, step{action: settle, count: len(started) - 1}, started[0])
			started = started[1:]
		}
	}
	old := block.Ops
	block.Ops = nil
	for _, op := range old {
		last, passes := len(started)-1, op.Effects()&ir.Writes == 0 && !isLoop(op) && op.Code != ir.OpIf
		for last >= 0 && passes && !slices.Contains(op.Args, started[last]) {
			last--
		}
		wait(last)
		substitute(op, m)
		for _, inner := range op.Blocks {
			d.settleLate(f, inner)
		}
		if block.Ops = append(block.Ops, op); d.isGroupDot(op) {
			started = append(started, op.Result())
		} else if op.Code == ir.OpReduce && slices.ContainsFunc(started, func(sum *ir.Value) bool { return sum.Def.Args[0].Def == nil }) {
			wait(len(started) - 1)
		}
	}
	wait(len(started) - 1)
	block.Yields = m.All(block.Yields)
}

// hidesWork reports whether ops end with the wait for a dot, and have a reduction to do while that runs.
func hidesWork(ops []*ir.Op) bool {
	return stepOf(ops[len(ops)-1]).action == settle && slices.ContainsFunc(ops, func(op *ir.Op) bool { return op.Code == ir.OpReduce })
}

func substitute(op *ir.Op, m ir.Mapping) {
	if len(m) == 0 {
		return
	}
	op.Args = m.All(op.Args)
	for _, block := range op.Blocks {
		for _, inner := range block.Ops {
			substitute(inner, m)
		}
		block.Yields = m.All(block.Yields)
	}
}

// source returns the tile of which v is a transpose, or v.
func source(v *ir.Value) *ir.Value {
	for {
		if _, ok := transposes(v.Def); !ok {
			return v
		}
		v = v.Def.Args[0]
	}
}

// chainOf returns the settle of a loop's only dot, if that does nothing but add to what the loop carries, and both its
// operands come from queues in a form that it can read. Such a dot need not finish before the next one starts.
func (d device) chainOf(loop *ir.Op, counts []int, axisOf func(load *ir.Op) (axis int, queued bool)) *ir.Op {
	body := loop.Blocks[0]
	var dots []*ir.Op
	for op := range body.All() {
		if op.Code == ir.OpDot {
			dots = append(dots, op)
		}
	}
	place := slices.IndexFunc(body.Yields, func(v *ir.Value) bool { return stepOf(v.Def).action == settle })
	if len(dots) != 1 || place < 0 || !loop.IsInnermostLoop() {
		return nil
	}
	dot, sum, carried := dots[0], body.Yields[place], body.Params[1+place]
	if sum.Def.Args[0].Def != dot || dot.Args[2] != carried || counts[carried.ID] != 1 || counts[sum.ID] != 1 {
		return nil
	}
	for side, v := range dot.Args[:2] {
		axis, queued := axisOf(source(v).Def)
		if !queued || !d.productOf(dot).(groupProduct).Transposes && axisIn(v, axis) != 1-side {
			return nil
		}
	}
	return sum.Def
}

// axisIn returns what an axis of source(v) has become in v.
func axisIn(v *ir.Value, axis int) int {
	if axes, ok := transposes(v.Def); ok {
		return axes[axisIn(v.Def.Args[0], axis)]
	}
	return axis
}

// arrivalAxis returns the axis along which v is contiguous as it comes from a ring or a view, or else its last.
func arrivalAxis(v *ir.Value) int {
	from := source(v)
	if s := stepOf(from.Def); s.action == take {
		return axisIn(v, s.ring.members[s.member].Axis)
	} else if from.Is(ir.OpViewLoad) {
		a := from.Def.ViewAccess()
		if axis := slices.IndexFunc(a.Strides[a.Leading():], isOne); axis >= 0 && a.Tile.Dim(axis) > 1 {
			return axisIn(v, axis)
		}
	}
	return v.Type.Shape.Rank() - 1
}

// running is what a dot that has been started still needs.
type running struct {
	sums    tile
	updated []int       // the registers of sums that it writes
	held    []*ir.Value // the registers that it reads
	buffers []*buffer
}

// settle waits for a dot, which may have come through a loop.
func (l *lowering) settle(op *ir.Op, pending int) {
	r := l.running[op.Args[0]]
	if r.updated == nil {
		r = &running{sums: l.home(op.Args[0])}
		for reg := range r.sums.regs {
			if r.sums.shape.Holds(r.sums.Index(reg)) {
				r.updated = append(r.updated, reg)
			}
		}
	}
	l.set(op.Result(), l.finish(r, pending))
}

func (l *lowering) finish(r *running, pending int) tile {
	sums := tile{r.sums.Layout, r.sums.shape, slices.Clone(r.sums.regs)}
	registers := make([]*ir.Value, len(r.updated))
	for i, reg := range r.updated {
		registers[i] = sums.regs[reg]
	}
	registers = l.GroupWait(pending, append(registers, r.held...)...)
	for i, reg := range r.updated {
		sums.regs[reg] = registers[i]
	}
	for _, b := range r.buffers {
		l.release(b)
	}
	return sums
}
