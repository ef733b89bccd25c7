package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// convert returns t in another layout, by the cheapest means: renaming registers, choosing among them, shuffles, or
// shared memory.
func (l *lowering) convert(t tile, to layout.Layout) tile {
	from, wanted := t.Threads(), to.Threads()
	inThread, inWarp := true, true
	for i, bit := range from {
		if bit != layout.None && bit != wanted[i] {
			inThread, inWarp = false, inWarp && i < len(t.Lanes) && slices.Contains(to.Lanes, bit)
		}
	}
	chosen := layout.Without(t.Regs, to.Regs)
	switch {
	case inThread && len(chosen) <= maxChosenBits:
		return l.fillShape(t.shape, t.element(), to, func(index int) *ir.Value { return l.choose(t, index, chosen, wanted) })
	case inWarp && len(chosen) == 0 && t.Len() <= maxShuffles:
		places := make([]int, len(to.Lanes))
		for i, bit := range to.Lanes {
			if bit != layout.None {
				places[i] = layout.Extract(1<<bit, t.Lanes)
			}
		}
		lane := l.linear(l.tid, places)
		return l.fillShape(t.shape, t.element(), to, func(index int) *ir.Value { return l.shuffle(thread.ShuffleIndex, t.at(index), lane) })
	}
	return l.exchange(t, to)
}

// Beyond these, wide accesses to shared memory take fewer instructions.
const (
	maxChosenBits = 3
	maxShuffles   = 16
)

// choose selects among the registers of t that differ from index in the given bits, by the thread's own.
func (l *lowering) choose(t tile, index int, bits, threads []int) *ir.Value {
	if len(bits) == 0 {
		return t.at(index)
	}
	clear := l.threadIs(1<<slices.Index(threads, bits[0]), 0)
	return l.pick(clear, l.choose(t, index, bits[1:], threads), l.choose(t, index|1<<bits[0], bits[1:], threads))
}

// exchange passes t through shared memory, in several rounds if it is large. Only the owners of elements are heard.
func (l *lowering) exchange(t tile, to layout.Layout) tile {
	n, size := t.shape.Bits(), sizeOf(t.element())
	rounds := roundBits(t.Layout, to, n, n-layout.Log(l.scratchBytes/size))
	held := layout.Without(layout.Span(0, n), rounds)
	s := stored{shape: t.shape, element: t.element(), buffer: l.claim(size<<len(held), 16)}
	s.addr, s.Shared = s.buffer.addr, layout.Between(t.Layout, to, held, n, size)

	meet := l.barrier
	if slices.Equal(t.Warps, to.Warps) && len(layout.Without(t.Warps, rounds)) == len(t.Warps) {
		meet = l.SyncWarp
	}
	result, mask := l.fillShape(t.shape, s.element, to, func(int) *ir.Value { return nil }), layout.Mask(rounds)
	for round := range 1 << len(rounds) {
		place := layout.Deposit(round, rounds)
		turn := func(in layout.Layout) (*ir.Value, func(int) bool) {
			on := l.threadIs(layout.Extract(mask, in.Threads()), layout.Extract(place, in.Threads()))
			return on, func(index int) bool { return (index^place)&mask&layout.Mask(in.Regs) == 0 }
		}
		if !t.shape.Holds(place) {
			continue
		} else if round > 0 {
			meet()
		}
		on, wanted := turn(t.Layout)
		l.write(s, t, on, wanted)
		meet()
		on, wanted = turn(to)
		r := l.read(s, to)
		for reg, old := range result.regs {
			if index := to.Index(reg); !wanted(index) || !t.shape.Holds(index) {
				continue
			} else if result.regs[reg] = r.at(index); old != nil {
				result.regs[reg] = l.pick(on, result.regs[reg], old)
			}
		}
	}
	l.release(s.buffer)
	return result
}

// roundBits picks count of the n bits of an index to number the rounds of an exchange. Bits of registers leave no thread
// idle, and high bits spare the vectors.
func roundBits(from, to layout.Layout, n, count int) []int {
	all := layout.Span(0, n)
	slices.Reverse(all)
	cost := func(bit int) (cost int) {
		for _, in := range []layout.Layout{from, to} {
			if slices.Contains(in.Lanes, bit) || slices.Contains(in.Regs[:min(len(in.Regs), 3)], bit) {
				cost += 3
			} else if slices.Contains(in.Warps, bit) {
				cost++
			}
		}
		return cost
	}
	slices.SortStableFunc(all, func(a, b int) int { return cost(a) - cost(b) })
	return all[:max(count, 0)]
}
