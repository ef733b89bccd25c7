package safety

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// origins gives the parameters that each pointer may derive from. Among them, nil stands for an integer.
type origins map[*ir.Value][]*ir.Value

// only returns the parameter that p always derives from, or nil.
func (o origins) only(p *ir.Value) *ir.Value {
	if len(o[p]) != 1 {
		return nil
	}
	return o[p][0]
}

// Origins returns a function that gives the parameters from which a pointer or a view of f may derive, with nil for an integer.
func Origins(f *ir.Func) func(address *ir.Value) []*ir.Value {
	found := findOrigins(f)
	return func(address *ir.Value) []*ir.Value {
		if address.Is(ir.OpView) {
			address = address.Def.Args[0]
		}
		return found[address]
	}
}

// findOrigins floods the parameters along the flow of pointers.
func findOrigins(f *ir.Func) origins {
	next, found := map[*ir.Value][]*ir.Value{}, origins{}
	for op := range f.All() {
		flow(op, func(from, to *ir.Value) { next[from] = append(next[from], to) })
	}
	var reach func(v, origin *ir.Value)
	reach = func(v, origin *ir.Value) {
		if slices.Contains(found[v], origin) {
			return
		}
		found[v] = append(found[v], origin)
		for _, to := range next[v] {
			reach(to, origin)
		}
	}
	for _, param := range f.Body.Params {
		if param.Type.Elem == ir.Ptr {
			reach(param, param)
		}
	}
	for _, foreign := range next[nil] {
		reach(foreign, nil)
	}
	return found
}

// flow visits the pointers that op defines, each with the pointers that it may come from, or with nil if there are none.
func flow(op *ir.Op, visit func(from, to *ir.Value)) {
	for _, ch := range channels(op) {
		for _, from := range ch.sources {
			for _, to := range ch.targets {
				for i, v := range to.values() {
					if v.Type.Elem == ir.Ptr {
						visit(from.values()[i], v)
					}
				}
			}
		}
	}
	if len(op.Blocks) > 0 {
		return
	}
	for _, result := range op.Results {
		if result.Type.Elem != ir.Ptr {
			continue
		}
		if bits, known := result.Const(); known && bits == 0 {
			continue // null is inside nothing
		}
		if !passesPointers(op) {
			visit(nil, result)
			continue
		}
		for _, arg := range op.Args {
			if arg.Type.Elem == ir.Ptr {
				visit(arg, result)
			}
		}
	}
}

func passesPointers(op *ir.Op) bool {
	switch op.Code {
	case ir.OpAddPtr, ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpSlice, ir.OpGather, ir.OpSelect, ir.OpConcat:
		return true
	}
	return op.Code == ir.OpBitcast && op.Args[0].Type.Elem == ir.Ptr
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
