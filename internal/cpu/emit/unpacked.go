package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds the microkernels for a few rows, which read the right operand where it lies.

// downRows is alongRows for a right operand that is not packed. As it reads a line, it prefetches the same of the next operand.
func (k microkernel) downRows(sums []*ir.Value, a []vec.Address, origin corner, size matmul.Block) []*ir.Value {
	element, count := k.packing.Instruction.Sum.Bytes(), len(sums)
	column := k.with(ir.OpMul, k.number(origin.column), element)
	if k.panels != nil {
		sums = append(sums, k.add(k.panels.start, column))
	}
	return k.loop(k.long(0), k.long(k.packing.K), 1, sums, func(i *ir.Value, state []*ir.Value) []*ir.Value {
		next := each(state[count:], func(at *ir.Value) *ir.Value {
			for offset := 0; offset < size.Vectors*k.ISA.Lanes*element; offset += plan.CacheLine {
				k.Prefetch(vec.Address{Base: at, Disp: offset}, true)
			}
			return k.add(at, k.panels.pitch)
		})
		row := strips{k.evaluator, k.step.Panels}.fromTable(coord{v: i}).Base
		return append(k.accumulate(state[:count], a, []*ir.Value{k.add(row, column)}, coord{v: i}), next...)
	})[:count]
}

// innerProducts emits the dot whose operands both run along the depth. A block has a vector of partial sums for each pair of a
// left and a right row. Those wait in the stage until a vector's worth of columns can be added up together.
func (k microkernel) innerProducts() {
	p, lanes := k.packing, k.ISA.Lanes
	left, right := strips{k.evaluator, k.step.Rows}.from(make([]coord, 2), p.M, false), strips{k.evaluator, k.step.Panels}
	staged := func(row, column coord) vec.Address {
		return k.offset(k.offset(k.scratch.start(k.step.Stage), row, lanes*k.ISA.Bytes()), column, k.ISA.Bytes())
	}
	k.repeat(p.N, lanes, func(first coord) {
		k.repeat(lanes, p.Block.Vectors, func(j coord) {
			rows := right.from([]coord{k.advance(first, j, 1), {}}, p.Block.Vectors, p.N%lanes != 0)
			for i, sum := range k.partialSums(left, rows) {
				k.Store(staged(coord{n: i / len(rows)}, j.plus(i%len(rows))), sum, nil)
			}
		})
		k.repeat(p.M, 1, func(row coord) {
			at, size := corner{row: row, column: first}, matmul.Block{Rows: 1, Vectors: 1}
			total := k.totals(0, lanes, func(j int) vec.Address { return staged(row, coord{n: j}) })
			k.Store(k.places(k.result, at, size)[0], k.Arith(ir.OpAdd, k.firstSums(at, size)[0], total), nil)
		})
	})
}

// partialSums multiplies each left row by each right one, lane by lane. It prefetches the right rows that follow.
func (k microkernel) partialSums(left, right []vec.Address) []*ir.Value {
	const element = 4
	vector, lanes := k.Vector(ir.F32), k.ISA.Lanes
	step := func(i coord, mask *ir.Value, sums []*ir.Value) (next []*ir.Value) {
		var ys []*ir.Value
		for _, row := range right {
			ys = append(ys, k.Load(vector, indexed(row, i, element), mask))
		}
		for _, row := range left {
			x := k.Load(vector, indexed(row, i, element), mask)
			for _, y := range ys {
				next = append(next, k.Arith(ir.OpFMA, x, y, sums[len(next)]))
			}
		}
		return next
	}
	far := len(right)*k.packing.K*element > k.ISA.Caches.First/2
	const line = plan.CacheLine / element
	sums, done := slices.Repeat([]*ir.Value{k.Const(vector, 0)}, len(left)*len(right)), k.packing.K/line*line
	sums = k.loop(k.long(0), k.long(done), line, sums, func(i *ir.Value, sums []*ir.Value) []*ir.Value {
		if k.panels != nil {
			ahead := k.add(i, k.with(ir.OpMul, k.with(ir.OpAShr, k.panels.pitch, 2), len(right)))
			for _, row := range right {
				k.Prefetch(indexed(row, coord{v: ahead}, element), far)
			}
		}
		for at := 0; at < line; at += lanes {
			sums = step(coord{i, at}, nil, sums)
		}
		return sums
	})
	for ; done < k.packing.K; done += lanes {
		sums = step(coord{n: done}, k.FirstLanes(k.long(k.packing.K-done)), sums)
	}
	return sums
}

// totals adds up the lanes of count vectors, from the first on. Each vector's sum ends in a count-th of the result's lanes.
func (k microkernel) totals(first, count int, at func(i int) vec.Address) *ir.Value {
	if count == 1 {
		return k.Load(k.Vector(ir.F32), at(first), nil)
	}
	x, y := k.totals(first, count/2, at), k.totals(first+count/2, count/2, at)
	return k.Arith(ir.OpAdd, k.Shuffle(x, y, func(lane int) int { return 2 * lane }), k.Shuffle(x, y, func(lane int) int { return 2*lane + 1 }))
}
