package simplify

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// longestRun is how many elements one program sorts.
const longestRun = 1 << 11

// slice(argsort(x), 0, k) => argsort(x) that stops after k
func sliceSort(b *builder, n *node) *node {
	x := n.Args[0]
	if x.Op != prim.ArgSort || n.Attr.Axis != x.Attr.Axis || n.Attr.Start != 0 || n.Attr.Step != 1 {
		return nil
	}
	first := *x.Attr
	first.Size = n.Attr.Size
	return b.make(prim.ArgSort, &first, x.Args[0])
}

// expandSort sorts records of 64 bits, which have a key in their high half and its index in the low. No two are equal, so
// any sort is stable. Wider keys are sorted by their low half, and then by their high.
func expandSort(b *builder, n *node) *node {
	axis, last := n.Attr.Axis, n.Rank()-1
	moved := b.moveAxis(sortKeys(b, n.Args[0], n.Attr.Descending), axis, last)
	size, count := moved.Shape[last], n.Shape[axis]
	keys := b.convert(b.reshape(moved, moved.Len()/size, size), prim.Int64)
	order := func(high *node, count int) *node {
		records := b.op(prim.Or, b.op(prim.Shl, high, b.number(keys, 32)), b.iota(prim.Int64, 0, size))
		return b.indexOf(b.least(records, count))
	}
	unsigned := func(half *node) *node { return b.op(prim.Xor, half, b.number(keys, 1<<31)) }
	ordered := func(half *node) *node {
		if moved.Elem.IsUnsigned() {
			return unsigned(half)
		}
		return half
	}
	var indices *node
	if moved.Elem.Bytes() < 8 {
		indices = order(ordered(keys), count)
	} else {
		byLow := order(unsigned(keys), size)
		indices = b.pick(byLow, order(ordered(b.op(prim.Shr, b.pick(keys, byLow), b.number(keys, 32))), count))
	}
	return b.moveAxis(b.reshape(indices, moved.WithDim(last, count).Shape...), last, axis)
}

func (b *builder) indexOf(records *node) *node {
	return b.op(prim.And, records, b.number(records, math.MaxUint32))
}

// pick takes some columns from each row of a matrix.
func (b *builder) pick(x, columns *node) *node {
	return b.op(prim.Gather, x, b.iota(prim.Int64, 0, x.Shape[0], 1), columns)
}

// inRuns cuts the rows of records into runs. Padding is the greatest, and so stays last.
func (b *builder) inRuns(records *node, run int) *node {
	rows, size := records.Shape[0], records.Shape[1]
	runs := (size + run - 1) / run
	return b.reshape(b.pad(records, 1, 0, runs*run-size, math.MaxInt64), rows, runs, run)
}

// least returns the first so many of each row of records, in order. If those are few, they lie in the runs that have the
// least minima, so two short sorts do for a long one.
func (b *builder) least(records *node, count int) *node {
	const few, worthLaunches = 16, 1 << 15
	rows, size := records.Shape[0], records.Shape[1]
	switch {
	case count == 1:
		return b.reduce(records, prim.Min, 1)
	case size < few*count || size <= longestRun && records.Len() < worthLaunches:
		return b.firstSorted(records, count)
	}
	run := 1
	for run*run*count < size {
		run *= 2
	}
	runs := b.inRuns(records, run)
	minima := b.reshape(b.reduce(runs, prim.Min, 2), runs.Shape[:2]...)
	best := b.op(prim.Div, b.indexOf(b.firstSorted(minima, count)), b.number(records, float64(run)))
	candidates := b.op(prim.Gather, runs, b.iota(prim.Int64, 0, rows, 1, 1), b.reshape(best, rows, count, 1), b.iota(prim.Int64, 0, run))
	return b.firstSorted(b.reshape(candidates, rows, count*run), count)
}

func (b *builder) firstSorted(records *node, count int) *node {
	return b.slice(b.sorted(records), 1, 0, count, 1)
}

// sorted sorts runs, and merges them in pairs. In a merge each record finds its own place: that in its run, plus what a
// binary search finds in the other.
func (b *builder) sorted(records *node) *node {
	rows, size := records.Shape[0], records.Shape[1]
	if size == 1 {
		return records
	}
	runs := b.op(prim.Sort, b.inRuns(records, min(size, longestRun)))
	records = b.slice(b.reshape(runs, rows, runs.Len()/rows), 1, 0, size, 1)
	for run := longestRun; run < size; run *= 2 {
		row, places := b.iota(prim.Int64, 0, rows, 1), b.mergedPlaces(records, run)
		records = b.make(prim.Scatter, &prim.Attr{Combine: prim.Select}, b.full(records.Type, 0), records, row, places)
	}
	return records
}

// mergedPlaces returns where each record goes when neighbouring sorted runs are merged.
func (b *builder) mergedPlaces(records *node, run int) *node {
	column := b.iota(prim.Int64, 0, records.Shape[1])
	number := func(n int) *node { return b.number(column, float64(n)) }
	partner := b.op(prim.Xor, b.op(prim.And, column, number(-run)), number(run))
	end := b.broadcast(partner, records.Shape) // of the partner's records that are known to be less
	for _, step := range append(halvings(run), 1) {
		at := b.op(prim.Add, end, number(step-1))
		passes := b.op(prim.And, b.op(prim.Less, at, number(records.Shape[1])), b.op(prim.Less, b.pick(records, at), records))
		end = b.op(prim.Add, end, b.op(prim.Select, passes, number(step), number(0)))
	}
	return b.op(prim.Add, b.op(prim.And, column, number(^run)), b.op(prim.Sub, end, partner))
}

// halvings returns n/2, n/4, … 1.
func halvings(n int) (steps []int) {
	for step := 1; step < n; step *= 2 {
		steps = append(steps, step)
	}
	slices.Reverse(steps)
	return steps
}

// sortKeys returns integers that ascend in the order that is wanted.
func sortKeys(b *builder, x *node, descending bool) *node {
	if x.Elem.IsFloat() {
		x = b.convert(x, carrier(x.Elem))
		integer := map[prim.Elem]prim.Elem{prim.Float32: prim.Int32, prim.Float64: prim.Int64}[x.Elem]
		greatest := b.scalar(integer, integer.Identity(prim.Min))
		magnitude := b.op(prim.And, b.bitcast(x, integer), greatest)
		signed := b.op(prim.Select, b.op(prim.Less, x, b.number(x, 0)), b.op(prim.Neg, magnitude), magnitude)
		x = b.op(prim.Select, b.op(prim.Equal, x, x), signed, greatest)
	}
	if descending {
		return b.op(prim.Xor, x, b.scalar(x.Elem, x.Elem.Identity(prim.And)))
	}
	return x
}
