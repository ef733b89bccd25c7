package provenance

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// tagger gives pointers a tag: an integer of their shape that goes wherever they go.
type tagger struct {
	f       *ir.Func
	kind    ir.Kind
	follows func(p *ir.Value) bool  // which pointers get one
	initial func(p *ir.Value) int64 // the tag of any other, and of one made from an integer
	counts  bool                    // whether the offsets that move a pointer are added to its tag
	tags    map[*ir.Value]*ir.Value
}

// AddTags makes f compute which origin each element has, of the pointers with several. It returns those tags by pointer.
// The tag of a parameter is its ID, and that of an integer is −1.
func (o Origins) AddTags(f *ir.Func) map[*ir.Value]*ir.Value {
	t := tagger{f: f, kind: ir.I32, tags: map[*ir.Value]*ir.Value{}}
	t.follows = func(p *ir.Value) bool { return len(o[p]) > 1 }
	t.initial = func(p *ir.Value) int64 {
		if origin := o.Only(p); origin != nil {
			return int64(origin.ID)
		}
		return -1
	}
	t.block(f.Body)
	return t.tags
}

// AddIndices makes f compute how many elements a pointer is from its origin, if that may be one of those followed.
// It returns those indices by pointer.
func (o Origins) AddIndices(f *ir.Func, followed []*ir.Value) map[*ir.Value]*ir.Value {
	t := tagger{f: f, kind: ir.I64, counts: true, tags: map[*ir.Value]*ir.Value{}, initial: func(*ir.Value) int64 { return 0 }}
	t.follows = func(p *ir.Value) bool {
		return slices.ContainsFunc(o[p], func(origin *ir.Value) bool { return origin != p && slices.Contains(followed, origin) })
	}
	t.block(f.Body)
	return t.tags
}

func (t tagger) tagOf(b *ir.Builder, p *ir.Value) *ir.Value {
	if tag := t.tags[p]; tag != nil {
		return tag
	}
	return b.Int(p.Type.WithElem(t.kind), t.initial(p))
}

func (t tagger) block(block *ir.Block) {
	b, old := &ir.Builder{Func: t.f, Block: block}, block.Ops
	block.Ops = nil
	for _, op := range old {
		b.Pos = op.Pos
		if len(op.Blocks) > 0 {
			t.extend(b, op)
		} else if len(op.Results) == 1 && t.follows(op.Result()) && passesPointers(op) {
			t.tags[op.Result()] = t.mirror(b, op)
		}
		block.Ops = append(block.Ops, op)
	}
}

// mirror does to tags what op does to pointers.
func (t tagger) mirror(b *ir.Builder, op *ir.Op) *ir.Value {
	if op.Code == ir.OpAddPtr && t.counts {
		return b.Arith(ir.OpAdd, t.tagOf(b, op.Args[0]), b.Convert(ir.OpSExt, op.Args[1], t.kind))
	}
	if op.Code == ir.OpAddPtr || op.Code == ir.OpBitcast {
		return t.tagOf(b, op.Args[0])
	}
	args := slices.Clone(op.Args)
	for i, arg := range args {
		if arg.Type.Elem == ir.Ptr {
			args[i] = t.tagOf(b, arg)
		}
	}
	return b.Value(op.Code, op.Result().Type.WithElem(t.kind), op.Attr, args...)
}

// extend makes an op with blocks pass on a tag with each pointer that has one.
func (t tagger) extend(b *ir.Builder, op *ir.Op) {
	all := channels(op)
	places := make([][]int, len(all))
	for n, ch := range all {
		for i, v := range ch.targets[0].values() {
			if t.follows(v) {
				places[n] = append(places[n], i)
			}
		}
		for _, to := range ch.targets {
			to.grow(places[n], func(p *ir.Value) *ir.Value {
				t.tags[p] = t.f.NewValue(p.Type.WithElem(t.kind))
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
