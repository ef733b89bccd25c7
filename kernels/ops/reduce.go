package ops

import (
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// Reduction is a way to make one number of many.
type Reduction int

// The reductions. Max and Min give NaN if there is one. Of no numbers they give the least and the greatest value.
const (
	Sum  Reduction = library.Sum
	Mean Reduction = library.Average // of floats only
	Max  Reduction = library.Greatest
	Min  Reduction = library.Least
)

// Reduce reduces in along the axes on which out, which has the same rank, has size 1. The order of a sum is the same on
// every run.
func Reduce[T Number](s *tilego.Stream, out, in *tilego.Tensor[T], how Reduction) error {
	return plain("Reduce", s, list{out, in, how}, func(c *call) {
		to, from := arrayOf("out", out), arrayOf("in", in)
		if !c.ranked(0, anyRank, from) || !c.ranked(from.rank(), from.rank(), to) || !c.broadcasts(to, from.shape...) ||
			!c.require(how >= 0 && how < library.Reductions, "there is no reduction %d", how) || how == Mean && !c.floats(from) ||
			!c.apart(to, 0, from) || to.len() == 0 {
			return
		}
		c.reduceAxes(to, from, how)
	})
}

// reduceAxes is Reduce for an output that has elements.
func (c *call) reduceAxes(to, from array, how Reduction) {
	// The axes that are kept go first, and both kinds are in the order of memory.
	var kept, reduced []int
	for _, axis := range axesByStride(from) {
		if to.dim(axis) == from.dim(axis) {
			kept = append(kept, axis)
		} else {
			reduced = append(reduced, axis)
		}
	}
	to, from = to.permute(slices.Concat(kept, reduced)...), from.permute(slices.Concat(kept, reduced)...)
	for range reduced {
		to = to.at(len(kept), 0)
	}
	from = c.twoLast(from, len(kept))
	eachBatch(len(kept), 2, []array{to, from}, func(a []array) { c.reduce(a[0], a[1], how, a[1].dim(2)*a[1].dim(3)) })
}

// twoLast returns a with just two axes after the first n. It copies a if it must.
func (c *call) twoLast(a array, n int) array {
	const longest = 1 << 30 // whose tiles an int32 can count
	merged := func(a array) array {
		for axis := a.rank() - 2; axis >= n; axis-- {
			if a.merges(axis) && a.dim(axis)*a.dim(axis+1) <= longest {
				a = a.merge(axis)
			}
		}
		return a
	}
	a = merged(a)
	if a.rank() > n+2 {
		a, _ = c.packed(a).flatten(n, a.rank()-1)
	}
	for a.rank() < n+2 {
		a = a.insert(n)
	}
	return a
}

// reduce reduces the last two of in's four axes. A mean is over count elements.
func (c *call) reduce(out, in array, how Reduction, count int) {
	turned := in.strides[1] == 1 && in.dim(1) > 1 // a tile runs along memory
	rows, block := c.reductionTile(in.dim(1), in.dim(3), turned)
	programs, steps := in.dim(0)*cdiv(in.dim(1), rows), in.dim(2)*cdiv(in.dim(3), block)
	if !c.counts("elements along an axis", steps, in.dim(0), in.dim(1), in.dim(3)) {
		return
	}
	sum := widened(in.elem)
	launch := func(to array, how Reduction) {
		plan := tiling.Plan{Programs: programs * to.dim(2)}
		if c.GPU() {
			c.launch("Reduce", plan, to, in, number(sum, count), int(how), rows, block)
		} else {
			c.launch("ReduceInOrder", plan, to, in, number(sum, count), int(how), rows, block, turned)
		}
	}
	const leastSteps = 8 // that repay a second launch
	parts := min(c.choose(2, 8)*c.Units/programs, steps/leastSteps)
	if c.GPU() && steps > leastSteps/2 { // each step waits for memory, so idle units should take them
		parts = max(parts, min(2*c.Units/programs, steps))
	}
	if parts <= 1 || !c.GPU() && (programs >= c.Units || in.len() < leastShared) {
		launch(out.insert(2), how)
		return
	}
	partials, first := c.temporary(sum, in.dim(0), in.dim(1), parts), how
	if !c.GPU() && turned {
		partials = c.temporary(sum, in.dim(0), parts, in.dim(1)).transposed()
	}
	if how == Mean {
		first = Sum
	}
	launch(partials, first)
	c.reduce(out, partials.insert(2), how, count)
}

// leastShared is how many elements repay sharing a pass among a CPU's cores, if that takes another launch.
const leastShared = 64 << 10

// reductionTile returns how many of the kept and of the reduced elements a program takes in a step.
func (c *call) reductionTile(kept, reduced int, turned bool) (rows, block int) {
	if c.GPU() {
		const size, widest = 4096, 128
		block = min(tiling.Cover(reduced), size)
		if turned {
			block = min(block, size/min(tiling.Cover(kept), widest))
		}
		return min(size/block, tiling.Cover(kept)), block
	}
	if turned { // the running values are a tile, in the first cache
		const widest, narrowest, leastSize, few = 4096, 128, 1024, 256
		rows = min(c.rowWidth(kept), widest)
		if reduced <= few { // which are not worth cutting into parts
			rows = min(rows, c.rowWidth(max(cdiv(kept, c.Units), narrowest, leastShared/16/max(reduced, 1))))
		}
		return rows, min(max(leastSize/tiling.Cover(rows), 1), tiling.Cover(reduced))
	}
	const size, part, mostRows = 16384, 2048, 256
	if reduced > size/2 { // one row at a time, to read memory in order
		return 1, part
	}
	block = c.rowWidth(reduced)
	return min(size/tiling.Cover(block), mostRows, tiling.Cover(kept/(4*c.Units))), block
}

// number returns n as a float32 or a float64, or else the zero of an integer type. It gives a kernel its type parameter.
func number(elem front.Elem, n int) any {
	signed := map[ir.Kind][2]any{
		ir.I8: {int8(0), uint8(0)}, ir.I16: {int16(0), uint16(0)}, ir.I32: {int32(0), uint32(0)}, ir.I64: {int64(0), uint64(0)},
	}
	switch {
	case elem == f32:
		return float32(n)
	case elem == f64:
		return float64(n)
	case elem.Unsigned:
		return signed[elem.Kind][1]
	}
	return signed[elem.Kind][0]
}

// addParts sets out to the sum along the first axis of parts, which out lacks.
func (c *call) addParts(out, parts array) {
	if out.len() > 0 {
		parts = parts.move(0, out.rank()).insert(out.rank())
		eachBatch(out.rank(), 2, []array{out, parts}, func(a []array) { c.reduce(a[0], a[1], Sum, 1) })
	}
}
