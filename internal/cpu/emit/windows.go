package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds the part of the microkernel that reads [matmul.Windows].

// mostUnrolled is how many steps along the depth are written out, if a row of a window is no longer.
const mostUnrolled = 9

// windowsFrom returns where count rows of v start, from the given one on.
func (e *evaluator) windowsFrom(v *ir.Value, row coord, count int) (rows []vec.Address) {
	tile, starts := e.plan.Of(v.Def.Args[0]).Buffer, e.plan.Of(v.Def.Args[1]).Buffer
	for i := range count {
		start := e.Load(ir.Scalar(ir.I32), e.scratch.address(starts, []coord{row.plus(i)}), nil)
		rows = append(rows, e.scratch.address(tile, []coord{{v: e.Convert(ir.OpZExt, start, ir.I64)}}))
	}
	return rows
}

// walkWindows returns the sums of the block at a corner, after all of the depth.
func (k microkernel) walkWindows(sums []*ir.Value, rows []vec.Address, panels []*ir.Value, origin corner, whole bool) []*ir.Value {
	depth, interval := matmul.WindowsOf(k.step.Rows.Value).Walk, k.packing.Depth()
	prefetches := whole && len(k.ahead) > 0
	if prefetches {
		interval = max(k.prefetchInterval(), mostUnrolled)
	}
	count, parts := len(sums), countPieces(depth, interval)
	steps := func(piece matmul.Walk, at coord, state []*ir.Value) []*ir.Value {
		sums, panels := state[:count], state[count:]
		for step := range piece.Len() {
			k.lookAhead(panels, step)
			bytes := (at.n + piece.Offset(step) - step) * k.result.Kind.Bytes() // accumulate adds the step itself
			sums = k.accumulate(sums, each(rows, func(row vec.Address) vec.Address { return row.Plus(bytes) }), panels, coord{at.v, step})
		}
		return append(sums, k.advanced(panels, piece.Len())...)
	}
	start := slices.Concat(sums, panels, []*ir.Value{k.long(0)}) // the last counts the pieces
	return k.inPieces(depth, interval, coord{}, start, func(piece matmul.Walk, at coord, state []*ir.Value) []*ir.Value {
		last := len(state) - 1
		if prefetches {
			k.prefetch(origin, state[last], parts)
		}
		unroll := wholeUnroll
		if whole && piece[len(piece)-1].Count <= mostUnrolled {
			unroll = mostUnrolled
		}
		return append(k.inPieces(piece, unroll, at, state[:last], steps), k.with(ir.OpAdd, state[last], 1))
	})[:count]
}

// pieceBody emits the work on a piece of a walk, which starts at an offset, and returns the values that it carries to the next.
type pieceBody func(piece matmul.Walk, at coord, state []*ir.Value) []*ir.Value

// inPieces emits loops over the pieces of a walk, which have at most so many elements.
func (b *builder) inPieces(w matmul.Walk, most int, at coord, state []*ir.Value, body pieceBody) []*ir.Value {
	if w.Len() <= most {
		return body(w, at, state)
	}
	outer, inner := w[0], w[1:]
	n := stepsInPiece(w, most)
	piece := func(count int, at coord, state []*ir.Value) []*ir.Value {
		if count == 1 && len(inner) > 0 {
			return b.inPieces(inner, most, at, state, body)
		}
		return body(slices.Insert(slices.Clone(inner), 0, matmul.Level{Count: count, Stride: outer.Stride}), at, state)
	}
	looped, start := outer.Count-outer.Count%n, b.number(coord{v: at.v})
	switch {
	case looped == n:
		state = piece(n, at, state)
	case outer.Stride > 0: // the offset serves as the counter
		state = b.loop(start, b.with(ir.OpAdd, start, looped*outer.Stride), n*outer.Stride, state, func(i *ir.Value, state []*ir.Value) []*ir.Value {
			return piece(n, coord{i, at.n}, state)
		})
	default:
		state = b.loop(b.long(0), b.long(looped), n, state, func(i *ir.Value, state []*ir.Value) []*ir.Value {
			return piece(n, b.advance(at, coord{v: i}, outer.Stride), state)
		})
	}
	if looped < outer.Count {
		state = piece(outer.Count-looped, at.plus(looped*outer.Stride), state)
	}
	return state
}

// stepsInPiece returns how many steps of its outermost loop a piece of a walk takes: a divisor, unless those are all small.
func stepsInPiece(w matmul.Walk, most int) int {
	fitting := max(most/w[1:].Len(), 1)
	for n := fitting; 2*n > fitting; n-- {
		if w[0].Count%n == 0 {
			return n
		}
	}
	return fitting
}

func countPieces(w matmul.Walk, most int) int {
	switch {
	case w.Len() <= most:
		return 1
	case w[1:].Len() > most:
		return w[0].Count * countPieces(w[1:], most)
	}
	n := stepsInPiece(w, most)
	return (w[0].Count + n - 1) / n
}
