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

// tagger gives each pointer with several origins a tag: an i32 of its shape that goes wherever it goes, and says which
// parameter each element derives from. The tag of a parameter is its ID, and that of an integer is −1.
type tagger struct {
	f       *ir.Func
	origins origins
	tags    map[*ir.Value]*ir.Value
}

func (t tagger) mixed(v *ir.Value) bool { return len(t.origins[v]) > 1 }

func (t tagger) tagOf(b *ir.Builder, p *ir.Value) *ir.Value {
	if t.mixed(p) {
		return t.tags[p]
	}
	id := -1
	if origin := t.origins.only(p); origin != nil {
		id = origin.ID
	}
	return b.Int(p.Type.WithElem(ir.I32), int64(id))
}

func (t tagger) block(block *ir.Block) {
	b, old := &ir.Builder{Func: t.f, Block: block}, block.Ops
	block.Ops = nil
	for _, op := range old {
		b.Pos = op.Pos
		if len(op.Blocks) > 0 {
			t.extend(b, op)
		} else if len(op.Results) == 1 && t.mixed(op.Result()) {
			t.tags[op.Result()] = t.mirror(b, op)
		}
		block.Ops = append(block.Ops, op)
	}
}

// mirror does to tags what op does to pointers.
func (t tagger) mirror(b *ir.Builder, op *ir.Op) *ir.Value {
	if op.Code == ir.OpAddPtr || op.Code == ir.OpBitcast {
		return t.tags[op.Args[0]]
	}
	args := slices.Clone(op.Args)
	for i, arg := range args {
		if arg.Type.Elem == ir.Ptr {
			args[i] = t.tagOf(b, arg)
		}
	}
	return b.Value(op.Code, op.Result().Type.WithElem(ir.I32), op.Attr, args...)
}

// extend makes an op with blocks pass on a tag with each pointer that has one.
func (t tagger) extend(b *ir.Builder, op *ir.Op) {
	all := channels(op)
	places := make([][]int, len(all))
	for n, ch := range all {
		for i, v := range ch.targets[0].values() {
			if t.mixed(v) {
				places[n] = append(places[n], i)
			}
		}
		for _, to := range ch.targets {
			to.grow(places[n], func(p *ir.Value) *ir.Value {
				t.tags[p] = t.f.NewValue(p.Type.WithElem(ir.I32))
				t.tags[p].Def = p.Def
				return t.tags[p]
			})
		}
	}
	for _, inner := range op.Blocks {
		t.block(inner)
	}
	for n, ch := range all {
		for _, from := range ch.sources {
			at := *b
			if from.block != nil {
				at.Block = from.block
			}
			from.grow(places[n], func(p *ir.Value) *ir.Value { return t.tagOf(&at, p) })
		}
	}
}

// grow puts after the run a value for each of those at the given places.
func (r run) grow(places []int, companion func(*ir.Value) *ir.Value) {
	var added []*ir.Value
	for _, i := range places {
		added = append(added, companion(r.values()[i]))
	}
	*r.list = slices.Insert(slices.Clone(*r.list), r.end, added...)
}
