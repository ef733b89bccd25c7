package tile

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Scan is like [Reduce], for a scan. It cuts the axis wherever its bits pass between registers, lanes and warps, and each
// of these levels scans the totals of the one below.
func Scan(b *Builder, op *ir.Op, outer ir.Mapping, operands []Distributed) []Distributed {
	combiner, t := newCombiner(b, op, outer, operands)
	c := scanner{combiner}
	if t.shape[op.Axis()] > 1 {
		first := c.level(t)
		before := c.prefixes(first.totals)
		for reg, x := range t.regs {
			if x != nil {
				t.regs[reg] = c.then(before[first.groupOf(t, reg)], first.within[reg])
			}
		}
	}
	return c.results(t)
}

type scanner struct{ *combiner }

// prefix is the combination of all that comes before some place. Where some is false, or if item is nil, nothing does.
type prefix struct {
	item
	some *ir.Value // nil for true
}

// then returns p followed by x.
func (c scanner) then(p prefix, x item) item {
	if p.item == nil || x == nil {
		return c.combine(p.item, x)
	}
	return c.either(p.some, c.combine(p.item, x), x)
}

// level is the scan within groups of elements that differ in the lowest few bits of the axis.
type level struct {
	bits   []int
	within []item   // by register: the combination of the group up to and with the element
	before []prefix // and without it
	totals items
}

// groupOf returns the register of the totals that holds a register's group.
func (v level) groupOf(t items, reg int) int {
	return v.totals.Reg(layout.Extract(t.Index(reg), layout.Without(layout.Span(0, t.shape.Bits()), v.bits)))
}

// prefixes returns what comes before each register's element.
func (c scanner) prefixes(t items) []prefix {
	if t.shape[c.op.Axis()] == 1 {
		return make([]prefix, t.Len())
	}
	v := c.level(t)
	outer := c.prefixes(v.totals)
	for reg, inner := range v.before {
		switch far := outer[v.groupOf(t, reg)]; {
		case far.item == nil || t.regs[reg] == nil:
		case inner.item == nil:
			v.before[reg] = far
		default:
			v.before[reg] = prefix{item: c.either(inner.some, c.then(far, inner.item), far.item)}
			if far.some != nil && inner.some != nil {
				v.before[reg].some = c.Arith(ir.OpOr, far.some, inner.some)
			}
		}
	}
	return v.before
}

// level scans the lowest bits of the axis that are all in registers, in neighbouring lanes, or in warps.
func (c scanner) level(t items) level {
	bits, n := t.shape.Axis(c.op.Axis()), 1
	if lane := slices.Index(t.Lanes, bits[0]); lane >= 0 {
		for n < len(bits) && slices.Index(t.Lanes, bits[n]) == lane+n {
			n++
		}
		return c.acrossLanes(t, bits[:n], lane)
	}
	own := t.Regs
	if !slices.Contains(own, bits[0]) {
		own = t.Warps
	}
	for n < len(bits) && slices.Contains(own, bits[n]) {
		n++
	}
	if slices.Contains(t.Regs, bits[0]) {
		return c.acrossRegs(t, bits[:n])
	}
	return c.acrossWarps(t, bits[:n])
}

// ordinal turns a place among the given bits into the place in the scan's order, and back.
func (c scanner) ordinal(place int, bits []int) int {
	if c.op.Has(ir.Reverse) {
		return 1<<len(bits) - 1 - place
	}
	return place
}

func (c scanner) acrossRegs(t items, bits []int) level {
	v := level{bits: bits, within: make([]item, t.Len()), before: make([]prefix, t.Len())}
	v.totals = c.without(t, bits, func(index int) (sum item) {
		for i := range 1 << len(bits) {
			reg := t.Reg(index | layout.Deposit(c.ordinal(i, bits), bits))
			v.before[reg].item, sum = sum, c.combine(sum, t.regs[reg])
			v.within[reg] = sum
		}
		return sum
	})
	return v
}

// place returns the thread's place among the given bits, in the scan's order.
func (c scanner) place(t items, bits []int) *ir.Value {
	return c.Imm(ir.OpXor, c.ThreadPart(t.Layout, bits), c.ordinal(0, bits))
}

func (c scanner) acrossLanes(t items, bits []int, lowest int) level {
	v := level{bits: bits, within: slices.Clone(t.regs), before: make([]prefix, t.Len())}
	place, earlier, count := c.place(t, bits), thread.ShuffleUp, 1<<len(bits)
	if c.op.Has(ir.Reverse) {
		earlier = thread.ShuffleDown
	}
	back := func(x item, step int) prefix {
		return prefix{c.shuffled(earlier, x, c.I32(step<<lowest)), c.CmpImm(ir.Ge, place, step)}
	}
	for reg, x := range v.within {
		for step := 1; step < count; step *= 2 {
			x = c.then(back(x, step), x)
		}
		v.within[reg], v.before[reg] = x, back(x, 1)
	}
	others := (c.Target.WarpSize - 1) &^ ((count - 1) << lowest)
	last := c.AddImm(c.Imm(ir.OpAnd, c.Thread, others), c.ordinal(count-1, bits)<<lowest)
	v.totals = c.without(t, bits, func(index int) item { return c.shuffled(thread.ShuffleIndex, v.within[t.Reg(index)], last) })
	return v
}

// acrossWarps gives each thread the elements of all warps, and lets it pick its own results.
func (c scanner) acrossWarps(t items, bits []int) level {
	to := layout.Layout{Regs: slices.Concat(t.Regs, bits), Lanes: t.Lanes, Warps: slices.Clone(t.Warps)}
	for _, bit := range bits {
		to.Warps[slices.Index(to.Warps, bit)] = layout.None
	}
	all, place := c.acrossRegs(c.converted(t, to), bits), c.place(t, bits)
	v := level{bits: bits, within: make([]item, t.Len()), before: make([]prefix, t.Len()), totals: all.totals}
	for reg := range t.regs {
		first := -1 // the first place that is not padding
		for i := range 1 << len(bits) {
			wide, mine := to.Reg(t.Index(reg)|layout.Deposit(c.ordinal(i, bits), bits)), c.CmpImm(ir.Eq, place, i)
			v.within[reg] = c.adopt(mine, all.within[wide], v.within[reg])
			v.before[reg].item = c.adopt(mine, all.before[wide].item, v.before[reg].item)
			if first < 0 && all.within[wide] != nil {
				first = i
			}
		}
		v.before[reg].some = c.CmpImm(ir.Gt, place, first)
	}
	return v
}

// adopt returns x where mine holds and old elsewhere. Either stands in for the other if that is nil.
func (c scanner) adopt(mine *ir.Value, x, old item) item {
	if x == nil || old == nil {
		return c.combine(x, old)
	}
	return c.either(mine, x, old)
}
