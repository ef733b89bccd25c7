package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// tree emits a [plan.Tree].
type tree struct {
	combiner
	*plan.Tree
}

func (t tree) slot(b *plan.Buffer, i coord) vec.Address {
	return t.offset(t.scratch.start(b.Span), i, t.ISA.Lanes*b.Kind.Bytes())
}

func (t tree) put(i coord, values []*ir.Value) {
	for j, b := range t.Buffers {
		t.Store(t.slot(b, i), t.scratch.toStored(values[j]), nil)
	}
}

func (t tree) get(i coord) []*ir.Value {
	values := make([]*ir.Value, len(t.Buffers))
	for j, b := range t.Buffers {
		values[j] = t.scratch.fromStored(t.Load(t.Vector(b.Kind), t.slot(b, i), nil), t.op.Args[j].Type.Elem)
	}
	return values
}

// finish keeps the totals of the rows that share the given outer coordinates.
func (t tree) finish(outer []coord) {
	lanes := t.ISA.Lanes
	nodes := t.Leaves - t.Leaves/lanes
	t.repeat(nodes, 1, func(i coord) {
		head := t.advance(coord{}, i, 2)
		x, y := t.get(head), t.get(head.plus(1))
		alternate := func(first int) []*ir.Value {
			picked := make([]*ir.Value, len(x))
			for j := range picked {
				picked[j] = t.Shuffle(x[j], y[j], func(lane int) int { return 2*lane + first })
			}
			return picked
		}
		t.put(i.plus(t.Leaves), t.combine(alternate(0), alternate(1)))
	})
	t.repeat(t.Leaves/lanes, 1, func(i coord) {
		along := &chunk{lanes: lanes, count: 1, position: t.advance(coord{}, i, lanes)}
		at := alongRow(append(slices.Clone(outer), coord{}), along)
		for j, totals := range t.get(i.plus(2 * nodes)) {
			t.keep(t.op.Results[j], at, vectors{totals})
		}
	})
}
