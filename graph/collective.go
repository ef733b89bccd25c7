package graph

import (
	"slices"

	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/internal/device/ranks"
	"github.com/tilego/tilego/internal/graph/exchange"
	"github.com/tilego/tilego/internal/graph/prim"
)

// AllReduce combines the x of all the ranks of a group, by [Sum], [Product], [Minimum] or [Maximum].
//
// A model with collectives is compiled for the group's device. All ranks run it together, one run at a time, and use the results
// of the same collectives. Small ones are joined, and kernels that do not need a result run while it is on its way.
func (x Value) AllReduce(group *collective.Group, how Combine) Value {
	return x.exchanged(group, x.reduction(ranks.AllReduce, how))
}

// FromRank is a broadcast: it gives each rank the x of one.
func (x Value) FromRank(group *collective.Group, from int) Value {
	return x.exchanged(group, ranks.Op{Kind: ranks.Broadcast, From: from})
}

// SendRecv sends x to one rank, and returns what another has sent, which has the same shape.
func (x Value) SendRecv(group *collective.Group, from, to int) Value {
	return x.exchanged(group, ranks.Op{Kind: ranks.SendRecv, From: from, To: to})
}

// AllGather joins the x of all ranks along an axis.
func (x Value) AllGather(group *collective.Group, axis int) Value {
	return x.regrouped(group, ranks.Op{Kind: ranks.AllGather}, nil, &axis)
}

// ReduceScatter combines as [Value.AllReduce] does, cuts the result into equal parts along an axis, and gives part i to rank i.
func (x Value) ReduceScatter(group *collective.Group, how Combine, axis int) Value {
	return x.regrouped(group, x.reduction(ranks.ReduceScatter, how), &axis, nil)
}

// AllToAll cuts x into equal parts along one axis, and sends part i to rank i, which joins those that it gets along another.
func (x Value) AllToAll(group *collective.Group, cut, join int) Value {
	return x.regrouped(group, ranks.Op{Kind: ranks.AllToAll}, &cut, &join)
}

func (x Value) reduction(kind ranks.Kind, how Combine) ranks.Op {
	i := slices.Index([]Combine{ranks.Sum: Sum, ranks.Product: Product, ranks.Min: Minimum, ranks.Max: Maximum}, how)
	if i < 0 {
		x.Graph().fail("ranks can combine only by Sum, Product, Minimum or Maximum")
	} else if x.typed() {
		if err := ranks.CanReduce(x.node.Elem.Typed()); err != nil {
			x.g.fail("%w", err)
		}
	}
	return ranks.Op{Kind: kind, Reduction: ranks.Reduction(i)}
}

func (x Value) canExchange(group *collective.Group, op ranks.Op) bool {
	switch {
	case group == nil || group.Device() == nil:
		x.Graph().fail("the group is nil")
	case min(op.From, op.To) < 0 || max(op.From, op.To) >= group.Size():
		x.Graph().fail("the group has only ranks 0 to %d", group.Size()-1)
	}
	return x.typed()
}

// exchanged adds a collective whose result has the shape of x.
func (x Value) exchanged(group *collective.Group, op ranks.Op) Value {
	return x.regrouped(group, op, nil, nil)
}

// regrouped adds a collective that sends a part of one axis to each rank, and joins the ranks' parts along another. Either may
// be nil. In memory the parts follow one another, so they are moved to and from a first axis.
func (x Value) regrouped(group *collective.Group, op ranks.Op, cut, join *int) Value {
	if !x.canExchange(group, op) {
		return x.failed()
	}
	for _, axis := range []*int{cut, join} {
		if axis != nil {
			*axis, _ = x.axis(*axis)
		}
	}
	size, shape := group.Size(), x.Shape()
	if x.g.err != nil || size == 1 {
		return x
	}
	if cut != nil && shape[*cut] != Any {
		shape[*cut] /= size
	}
	if join != nil && shape[*join] != Any {
		shape[*join] *= size
	}
	c := exchange.New((*ranks.Group)(group), op)
	return x.withShape(shape, func(x Value) Value {
		part := x.Shape()
		if cut != nil {
			if part[*cut]%size != 0 {
				return x.g.fail("axis %d of %v cannot be cut into equal parts for %d ranks", *cut, x, size)
			}
			part[*cut] /= size
			x = x.SplitAxis(*cut, size, part[*cut]).moveAxis(*cut, 0)
		}
		if join != nil {
			part = slices.Insert(part, 0, size)
		}
		launch := c.Launch(typeOf(x.Elem(), part))
		y := x.g.results(x.g.node(prim.Kernel, &prim.Attr{Launch: launch}, x.g.use(x)), launch.Results)[0]
		if join != nil {
			y = y.moveAxis(0, *join).MergeAxes(*join, *join+1)
		}
		return y
	})
}

func (x Value) moveAxis(from, to int) Value {
	if !x.typed() {
		return x.failed()
	}
	return x.Transpose(slices.Insert(slices.Delete(upTo(x.Rank()), from, from+1), to, from)...)
}
