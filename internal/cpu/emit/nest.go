package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// nest emits the loops that the ops of a step share. Reductions and scans along the rows carry their running values round
// the innermost loops. Those along another axis keep them in their results, unless the plan holds them in registers.
type nest struct {
	*evaluator
	ahead []region // prefetched over the whole nest

	columns map[*ir.Value]vectors // the running values of the reductions that are held, over a whole row
}

func emitNest(e *evaluator) {
	s := e.step
	n, last := nest{e, regionsAhead(e), map[*ir.Value]vectors{}}, len(s.Sizes)-1
	if last == 0 {
		n.row([]coord{{}})
		return
	}
	over := e.overAll
	if s.Unrolled {
		over = overEach
	}
	over(s.Sizes[:last-1], func(outer []coord) {
		n.rows(outer)
		for i, t := range s.Trees {
			if t != nil {
				tree{combiner{e, s.Ops[i]}, t}.finish(outer)
			}
		}
	})
}

// rows emits the rows that share the given outer coordinates.
func (n nest) rows(outer []coord) {
	s, last := n.step, len(outer)+1
	count := s.Sizes[last] / n.ISA.Lanes
	var running []*ir.Value
	for _, v := range s.Held {
		running = append(running, slices.Repeat(combiner{n.evaluator, v.Def}.initial(), count)...)
	}
	row := func(i coord, running []*ir.Value) []*ir.Value {
		running = slices.Clone(running)
		for j, v := range s.Held {
			n.columns[v] = running[j*count:][:count]
		}
		n.row(append(slices.Clone(outer), i, coord{}))
		return running
	}
	if s.Unrolled {
		for i := range s.Sizes[last-1] {
			running = row(coord{n: i}, running)
		}
	} else {
		// Each of the rows of an iteration has running values of its own, so that none waits for another.
		step, size := max(s.RowsAtOnce, 1), len(running)
		all := n.loop(n.long(0), n.long(s.Sizes[last-1]), step, slices.Repeat(running, step), func(i *ir.Value, all []*ir.Value) (next []*ir.Value) {
			for j := range step {
				next = append(next, row(coord{i, j}, all[j*size:][:size])...)
			}
			return next
		})
		running = slices.Clone(all[:size])
		for i := size; i < len(all); i++ {
			running[i%size] = combiner{n.evaluator, s.Held[i%size/count].Def}.combine(running[i%size:][:1], all[i:][:1])[0]
		}
	}
	for j, v := range s.Held {
		n.keep(v, alongRow(append(slices.Clone(outer), coord{}), &chunk{lanes: n.ISA.Lanes, count: count}), running[j*count:][:count])
	}
}

// row emits the row that starts at the given coordinates, and the ends of its reductions.
func (n nest) row(start []coord) {
	s, last := n.step, len(start)-1
	var carried []*ir.Value
	for _, op := range s.Ops {
		if plan.RunsAlongRows(op) {
			carried = append(carried, combiner{n.evaluator, op}.initial()...)
		}
	}
	carried = walkRow(n.evaluator, s.Loop, start, carried, n.chunk)
	for i, op := range s.Ops {
		if !plan.RunsAlongRows(op) {
			continue
		}
		c, running := combiner{n.evaluator, op}, carried[:len(op.Args)]
		if s.Trees[i] != nil {
			tree{c, s.Trees[i]}.put(start[last-1], running)
		} else if op.Code == ir.OpReduce {
			for j, total := range c.reduceLanes(running, min(s.Loop.Size, n.ISA.Lanes)) {
				n.keep(op.Results[j], &index{coords: start[:last]}, vectors{total})
			}
		}
		carried = carried[len(op.Args):]
	}
}

// chunk emits every op of the nest on one chunk.
func (n nest) chunk(at *index, carried []*ir.Value) (next []*ir.Value) {
	ops := n.step.Ops
	n.prefetch(at)
	if r := at.chunk.run; r != nil {
		// First, so that selects on the same masks fold wherever they stand.
		for _, op := range ops {
			if op.Code == ir.OpLoad || op.Code == ir.OpStore {
				r.assumeMask(op, at)
			}
		}
	}
	for _, op := range ops {
		switch c := (combiner{n.evaluator, op}); {
		case op.Code == ir.OpStore:
			store(n.evaluator, op, at)
		case op.Code == ir.OpReduce && n.columns[op.Result()] != nil:
			running := n.columns[op.Result()][at.chunk.absolute.n/n.ISA.Lanes:]
			for _, term := range n.termsOf(op) {
				for u := range at.chunk.count {
					running[u] = c.combine(running[u:u+1], c.column([]vectors{n.eval(term, at)}, u))[0]
				}
			}
		case plan.RunsAcrossRows(op):
			c.across(at)
		case op.Code == ir.OpReduce:
			next = append(next, c.reduceAlong(at, carried[len(next):][:len(op.Args)])...)
		case op.Code == ir.OpScan:
			next = append(next, c.scanAlong(at, carried[len(next):][:len(op.Args)])...)
		default:
			n.eval(op.Result(), at)
		}
	}
	// A result may lie where an operand did, so all reads come first.
	for _, op := range ops {
		for _, v := range op.Results {
			if b := n.plan.Of(v).Buffer; b != nil && op.Code != ir.OpReduce {
				n.scratch.write(b, at, n.eval(v, at))
			}
		}
	}
	return next
}

// termsOf returns the tiles that a reduction of one tile takes in turn. Two products that are still fusable were terms of one
// sum until package prepare took its row apart, so each may fuse with the running value.
func (n nest) termsOf(reduce *ir.Op) []*ir.Value {
	x := reduce.Args[0]
	isApart := func(term *ir.Value) bool { return !term.Is(ir.OpMul) || !term.Def.Has(ir.Fusable) }
	if code, _ := reduce.Combiner(); code != ir.OpAdd || !x.Is(ir.OpAdd) || !n.plan.Of(x).Inline || slices.ContainsFunc(x.Def.Args, isApart) {
		return reduce.Args
	}
	return x.Def.Args
}

// prefetch asks for a chunk's share of the regions, if it is a whole iteration of the main loop.
func (n nest) prefetch(at *index) {
	s := n.step
	last, length := len(s.Sizes)-1, s.Loop.Unroll*n.ISA.Lanes
	if len(n.ahead) == 0 || at.chunk.count != s.Loop.Unroll {
		return
	}
	part, parts := coord{v: n.quotient(n.number(at.chunk.absolute), length)}, max(s.Sizes[last]/length, 1)
	for axis, size := range slices.Backward(s.Sizes[:last]) {
		part, parts = n.advance(part, at.coords[axis], parts), parts*size
	}
	for _, r := range n.ahead {
		r.prefetch(n.builder, n.number(part), parts)
	}
}
