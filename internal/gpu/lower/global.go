package lower

import (
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// vectors calls access with the indices of each run of registers that one instruction covers, leaving out padding.
func vectors(p pattern, in layout.Layout, access func(indices []int)) {
	group := p.vectorIn(in)
	indices := make([]int, 1<<len(group))
	for reg := range in.Len() {
		if first := in.Index(reg); first&layout.Mask(group) == 0 && p.shape.Holds(first) {
			for i := range indices {
				indices[i] = first | layout.Deposit(i, group)
			}
			access(indices)
		}
	}
}

func (l *lowering) wordsAt(t tile, indices []int) []*ir.Value { return l.toWords(t.atEach(indices)) }

func (l *lowering) flagsOf(op *ir.Op) (flags thread.Flags) {
	switch {
	case op.Has(ir.Volatile):
		return thread.Volatile
	case op.Has(ir.Streaming):
		return thread.Streaming
	case len(op.Results) > 0 && l.memory.ReadOnly(op):
		return thread.ReadOnly
	}
	return 0
}

func (l *lowering) load(op *ir.Op) {
	v, p := op.Result(), l.patternOf(op, l.facts)
	in := l.plan.layoutOf(v)
	if form, ok := l.blockFormOf(op, in); ok {
		l.set(v, l.blockLoad(op, in, form))
		return
	}
	if in.Copies() == 0 && !p.suits(in) {
		in = p.coalescedLike(in, l.machine)
	}
	if row := l.raggedRowOf(op, p, in); row != nil {
		l.set(v, row.load(op))
		return
	}
	l.set(v, l.scatteredLoad(op, in))
}

func (l *lowering) scatteredLoad(op *ir.Op, in layout.Layout) tile {
	v, p := op.Result(), l.patternOf(op, l.facts)
	var fill tile
	if isViewAccess(op) {
		pad := l.scalar(op.Args[1])
		fill = l.fill(v, in, func(int) *ir.Value { return pad })
	} else {
		fill = l.tile(op.Args[2], in)
	}
	locate, result := l.locate(op, in), l.fill(v, in, fill.at)
	vectors(p, in, func(indices []int) {
		pointer, on := locate(indices[0])
		var fills []*ir.Value
		if on != nil {
			fills = l.wordsAt(fill, indices)
		}
		kind, n := wordsFor(v.Type, len(indices))
		for i, x := range l.fromWords(l.LoadGlobal(l.flagsOf(op), kind, n, pointer, on, fills...), v.Type) {
			result.regs[in.Reg(indices[i])] = x
		}
	})
	if op.Has(ir.Volatile) {
		result = l.agree(result)
	}
	return result
}

// agree gives every copy of an element the value that its owner has.
func (l *lowering) agree(t tile) tile {
	if t.Copies() == 0 {
		return t
	}
	return l.exchange(t, t.Layout)
}

func (l *lowering) store(op *ir.Op) {
	p, in := l.patternOf(op, l.facts), l.plan.layoutOfAccess(op)
	if form, ok := l.blockFormOf(op, in); ok && in.Copies() == 0 {
		l.blockStore(op, l.tile(op.Args[1], in), form)
		return
	}
	if !p.suits(in) {
		if l.bulkStore(op, p, in) {
			return
		}
		in = p.coalescedLike(in, l.machine)
	}
	x := l.tile(op.Args[1], in)
	if row := l.raggedRowOf(op, p, in); row != nil {
		row.store(op, x)
		return
	}
	l.scatteredStore(op, x)
}

func (l *lowering) scatteredStore(op *ir.Op, x tile) {
	p, in := l.patternOf(op, l.facts), x.Layout
	locate, owner := l.locate(op, in), l.threadIs(in.Copies(), 0)
	vectors(p, in, func(indices []int) {
		pointer, on := locate(indices[0])
		l.StoreGlobal(l.flagsOf(op), pointer, l.both(on, owner), l.wordsAt(x, indices)...)
	})
}

// atomic lets each element's owner do the update. Barriers extend its order from that thread to the whole program.
func (l *lowering) atomic(op *ir.Op) {
	v, how, p := op.Result(), op.Attr.(ir.Atomic), l.patternOf(op, l.facts)
	in := l.plan.layoutOf(v)
	if !p.suits(in) {
		in = p.coalesced(l.machine)
	}
	x, locate, owner := l.tile(op.Args[len(op.Args)-2], in), l.locate(op, in), l.threadIs(in.Copies(), 0)
	expected := l.tile(op.Args[1], in)
	if how.Order&ir.Release != 0 {
		l.fullBarrier()
	}
	var old tile
	if l.uses[v.ID] == 0 && len(p.vectorIn(in)) == 1 {
		vectors(p, in, func(indices []int) {
			pointer, on := locate(indices[0])
			l.AtomicPair(how, v.Type.Elem, pointer, l.both(on, owner), l.Pack(x.at(indices[0]), x.at(indices[1])))
		})
	} else {
		old = l.fill(v, in, func(index int) *ir.Value {
			pointer, on := locate(index)
			if op.Code == ir.OpCAS {
				return l.CAS(how, pointer, l.both(on, owner), expected.at(index), x.at(index))
			}
			return l.Atomic(how, pointer, l.both(on, owner), x.at(index))
		})
	}
	if how.Order&ir.Acquire != 0 {
		l.fullBarrier()
	}
	if l.uses[v.ID] > 0 {
		l.set(v, l.agree(old))
	}
}
