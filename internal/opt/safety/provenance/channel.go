package provenance

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Passed visits the results of an op with blocks, and the parameters of those, each with every value that it may be given.
func Passed(op *ir.Op, visit func(from, to *ir.Value)) {
	for _, ch := range channels(op) {
		for _, from := range ch.sources {
			for _, to := range ch.targets {
				for i, v := range to.values() {
					visit(from.values()[i], v)
				}
			}
		}
	}
}

// channel is how an op with blocks passes values on: each of its targets may get the values of each of its sources.
type channel struct{ sources, targets []run }

// run is a part of one of the lists of an op or its blocks.
type run struct {
	list       *[]*ir.Value
	start, end int
	block      *ir.Block // if the list is its yields
}

func (r run) values() []*ir.Value { return (*r.list)[r.start:r.end] }

// grow puts after the run a value for each of those at the given places.
func (r run) grow(places []int, companion func(*ir.Value) *ir.Value) {
	var added []*ir.Value
	for _, i := range places {
		added = append(added, companion(r.values()[i]))
	}
	*r.list = slices.Insert(slices.Clone(*r.list), r.end, added...)
}

func channels(op *ir.Op) []channel {
	if len(op.Blocks) == 0 {
		return nil
	}
	from := func(list *[]*ir.Value, start int) run { return run{list: list, start: start, end: len(*list)} }
	yields := func(block *ir.Block, start int) run { return run{&block.Yields, start, len(block.Yields), block} }
	first, last, results := op.Blocks[0], op.Blocks[len(op.Blocks)-1], from(&op.Results, 0)
	switch op.Code {
	case ir.OpFor:
		return []channel{{[]run{from(&op.Args, len(op.Bounds())), yields(first, 0)}, []run{from(&first.Params, 1), results}}}
	case ir.OpWhile:
		return []channel{
			{[]run{from(&op.Args, 0), yields(last, 0)}, []run{from(&first.Params, 0)}},
			{[]run{yields(first, 1)}, []run{from(&last.Params, 0), results}},
		}
	case ir.OpIf:
		return []channel{{[]run{yields(first, 0), yields(last, 0)}, []run{results}}}
	}
	// A combiner's second operands come first here, so that they are extended before those in front of them.
	left, right := run{list: &first.Params, end: len(op.Args)}, from(&first.Params, len(op.Args))
	return []channel{{[]run{from(&op.Args, 0), yields(first, 0)}, []run{right, left, results}}}
}
