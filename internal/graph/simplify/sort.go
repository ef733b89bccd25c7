package simplify

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// expandSort writes a stable sort as a merge sort in which every element finds its own place. In a short run that is
// the number of elements before it. In a merge it is its place in its own run, plus what a binary search finds in the other.
func expandSort(b *builder, n *node) *node {
	const firstRun = 128
	axis, last := n.Attr.Axis, n.Rank()-1
	moved := b.moveAxis(sortKeys(b, n.Args[0], n.Attr.Descending), axis, last)
	size := moved.Shape[last]
	rows, run := moved.Len()/size, min(1<<bits.Len(uint(size-1)), firstRun)
	runs := (size + run - 1) / run

	// Padding is the greatest key and comes last, so it stays there.
	keys := b.pad(b.reshape(moved, rows, size), 1, 0, runs*run-size, moved.Elem.Identity(prim.Min))
	row, column := b.iota(prim.Int64, 0, rows, 1), b.iota(prim.Int64, 1, 1, runs*run)
	order := column
	moveTo := func(places *node) {
		keys = b.make(prim.Scatter, &prim.Attr{Combine: prim.Select}, b.full(keys.Type, 0), keys, row, places)
		order = b.make(prim.Scatter, &prim.Attr{Combine: prim.Select}, b.full(places.Type, 0), order, row, places)
	}

	mine, other := b.reshape(keys, rows, runs, run, 1), b.reshape(keys, rows, runs, 1, run)
	earlier := b.op(prim.Less, b.iota(prim.Int32, 1, 1, run), b.iota(prim.Int32, 0, run, 1))
	rank := b.reduce(b.convert(before(b, other, mine, earlier), prim.Int32), prim.Add, 3)
	moveTo(b.op(prim.Add, b.convert(b.reshape(rank, keys.Shape...), prim.Int64), b.op(prim.And, column, b.number(column, float64(-run)))))
	for ; run < size; run *= 2 {
		moveTo(mergedPlaces(b, keys, row, column, run))
	}
	return b.moveAxis(b.reshape(b.slice(order, 1, 0, size, 1), moved.Shape...), last, axis)
}

// before says where the key x sorts before y, given where it is the earlier of the two.
func before(b *builder, x, y, earlier *node) *node {
	return b.op(prim.Select, earlier, b.op(prim.LessEqual, x, y), b.op(prim.Less, x, y))
}

// mergedPlaces returns where each key goes when neighbouring sorted runs are merged.
func mergedPlaces(b *builder, keys, row, column *node, run int) *node {
	number := func(n int) *node { return b.number(column, float64(n)) }
	partner := b.op(prim.Xor, b.op(prim.And, column, number(-run)), number(run))
	earlier, count := b.op(prim.Less, partner, column), b.full(prim.Type{Elem: prim.Int64, Shape: keys.Shape}, 0)
	for _, step := range append(halvings(run), 1) {
		at := b.op(prim.Add, b.op(prim.Add, partner, count), number(step-1))
		passes := b.op(prim.And, b.op(prim.Less, at, number(keys.Shape[1])), before(b, b.op(prim.Gather, keys, row, at), keys, earlier))
		count = b.op(prim.Add, count, b.op(prim.Select, passes, number(step), number(0)))
	}
	return b.op(prim.Add, b.op(prim.And, column, number(^run)), count)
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
