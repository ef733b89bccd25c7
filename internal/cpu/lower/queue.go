package lower

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// queue finishes the reductions of many lines together. It starts with each line's running vectors. A step takes two
// from its head, and puts one with half as many lanes for each line at its tail, so the totals come out last, side by
// side, for about one step a line.
type queue struct {
	*lowering
	op      *ir.Op
	lines   int       // rounded up to whole vectors
	buffers []*buffer // for each operand
}

// queueFor returns the queue of a reduction along the lines of a nest, or nil if a line is best finished by itself.
func (l *lowering) queueFor(op *ir.Op, sizes []int) *queue {
	last, lanes := len(sizes)-1, l.ISA.Lanes
	if op.Code != ir.OpReduce || !runsAlongLine(op) || last == 0 || 2*sizes[last-1] < lanes {
		return nil
	}
	if _, hasIdentity := identityOf(op); !hasIdentity && sizes[last] < lanes {
		return nil
	}
	q := &queue{lowering: l, op: op, lines: roundUp(sizes[last-1], lanes)}
	for _, x := range op.Args {
		kind := storedAs(x.Type.Elem)
		q.buffers = append(q.buffers, l.allocate(&buffer{span: span{0, 2 * q.lines * lanes * kind.Bytes()}, kind: kind}))
	}
	return q
}

func (q *queue) slot(b *buffer, i coord) vec.Address {
	return q.offset(q.startOf(b.span), i, q.ISA.Lanes*b.kind.Bytes())
}

func (q *queue) put(i coord, values []*ir.Value) {
	for j, b := range q.buffers {
		q.Store(q.slot(b, i), q.toStored(values[j]), nil)
	}
}

func (q *queue) get(i coord) []*ir.Value {
	values := make([]*ir.Value, len(q.buffers))
	for j, b := range q.buffers {
		values[j] = q.fromStored(q.Load(q.Vector(b.kind), q.slot(b, i), nil), q.op.Args[j].Type.Elem)
	}
	return values
}

// finish keeps the totals of the lines that share the given outer coordinates.
func (q *queue) finish(outer []coord) {
	lanes := q.ISA.Lanes
	steps := q.lines - q.lines/lanes
	q.repeat(steps, 1, func(i coord) {
		head := q.advance(coord{}, i, 2)
		x, y := q.get(head), q.get(head.plus(1))
		alternate := func(first int) []*ir.Value {
			picked := make([]*ir.Value, len(x))
			for j := range picked {
				picked[j] = q.Shuffle(x[j], y[j], func(lane int) int { return 2*lane + first })
			}
			return picked
		}
		q.put(i.plus(q.lines), q.combine(q.op, alternate(0), alternate(1)))
	})
	q.repeat(q.lines/lanes, 1, func(i coord) {
		along := &stretch{lanes: lanes, count: 1, position: q.advance(coord{}, i, lanes)}
		at := &index{coords: append(outer[:len(outer):len(outer)], coord{}), along: along, axis: len(outer), step: 1}
		for j, totals := range q.get(i.plus(2 * steps)) {
			q.keep(q.op.Results[j], at, vectors{totals})
		}
	})
}
