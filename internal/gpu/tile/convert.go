package tile

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Beyond these, wide accesses to shared memory take fewer instructions than selects or shuffles.
const (
	maxSelectedBits = 3
	maxShuffles     = 16
)

// Convert returns x in another layout, by the cheapest means: renaming registers, selecting among them, shuffles, or
// shared memory.
func Convert(b *Builder, x Distributed, to layout.Layout) Distributed {
	from, wanted := x.Threads(), to.Threads()
	inThread, inWarp := true, true
	for i, bit := range from {
		if bit != layout.None && bit != wanted[i] {
			inThread, inWarp = false, inWarp && i < len(x.Lanes) && slices.Contains(to.Lanes, bit)
		}
	}
	selected := layout.Without(x.Regs, to.Regs)
	switch {
	case inThread && len(selected) <= maxSelectedBits:
		return Fill(b, x.Shape, x.Element(), to, func(index int) *ir.Value { return selectOwn(b, x, index, selected, wanted) })
	case inWarp && len(selected) == 0 && x.Len() <= maxShuffles:
		return shuffleInto(b, x, to)
	}
	return exchange(b, x, to)
}

// FromOwners gives every copy of an element the value that its owner has.
func FromOwners(b *Builder, x Distributed) Distributed {
	if x.Copies() == 0 {
		return x
	}
	return exchange(b, x, x.Layout)
}

// selectOwn selects among the registers of x that differ from index in the given bits, by what the thread's own bits
// stand for in the new layout.
func selectOwn(b *Builder, x Distributed, index int, bits, threads []int) *ir.Value {
	if len(bits) == 0 {
		return x.At(index)
	}
	isClear := b.ThreadIs(1<<slices.Index(threads, bits[0]), 0)
	return b.Pick(isClear, selectOwn(b, x, index, bits[1:], threads), selectOwn(b, x, index|1<<bits[0], bits[1:], threads))
}

func shuffleInto(b *Builder, x Distributed, to layout.Layout) Distributed {
	sources := make([]int, len(to.Lanes))
	for i, bit := range to.Lanes {
		if bit != layout.None {
			sources[i] = layout.Extract(1<<bit, x.Lanes)
		}
	}
	lane := b.Linear(b.Thread, sources)
	return Fill(b, x.Shape, x.Element(), to, func(index int) *ir.Value { return shuffle(b, thread.ShuffleIndex, x.At(index), lane) })
}

// exchange passes x through shared memory, in several rounds if it is larger than the scratch space.
func exchange(b *Builder, x Distributed, to layout.Layout) Distributed {
	n, size := x.Shape.Bits(), layout.ElementBytes(x.Element())
	rounds := roundBits(x.Layout, to, n, n-layout.Log(b.Scratch/size))
	held := layout.Without(layout.Span(0, n), rounds)
	s := NewShared(b, x.Shape, x.Element(), layout.Between(x.Layout, to, held, n, size), size<<len(held), 16)

	sync := b.Sync
	if slices.Equal(x.Warps, to.Warps) && len(layout.Without(x.Warps, rounds)) == len(x.Warps) {
		sync = b.SyncWarp // each warp reads only what it wrote
	}
	result, mask := Fill(b, x.Shape, s.Element, to, func(int) *ir.Value { return nil }), layout.Mask(rounds)
	for round := range 1 << len(rounds) {
		part := layout.Deposit(round, rounds)
		if !x.Shape.Holds(part) {
			continue
		}
		takesPart := func(in layout.Layout) *ir.Value {
			return b.ThreadIs(layout.Extract(mask, in.Threads()), layout.Extract(part, in.Threads()))
		}
		if round > 0 {
			sync()
		}
		s.WritePart(b, x, takesPart(x.Layout), mask&layout.Mask(x.Regs), part&layout.Mask(x.Regs))
		sync()
		on, read := takesPart(to), s.Reader(b, to)
		for reg, old := range result.Values {
			index := to.Index(reg)
			if (index^part)&mask&layout.Mask(to.Regs) != 0 || !x.Shape.Holds(index) {
				continue
			}
			result.Values[reg] = read(index)
			if old != nil {
				result.Values[reg] = b.Pick(on, result.Values[reg], old)
			}
		}
	}
	b.Release(s.Buffer)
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
