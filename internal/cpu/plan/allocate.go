package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/ir"
)

// allocate gives every tile that crosses steps its place in scratch memory, and returns how much that takes. Memory is used
// again as soon as its tile is dead, and a result overwrites an operand where that is safe.
func allocate(p *Plan) (bytes int) {
	a := &allocator{Plan: p}
	chooseSharing(p, &a.arena)
	choosePadding(p, &a.arena)
	a.block(p.Body, nil)
	return a.arena.peak
}

type allocator struct {
	*Plan
	arena arena
}

// lifetimes follows the buffers of a block's own values, from the step that writes each to the last that reads it.
type lifetimes struct {
	last         map[*ir.Value]int     // the step; one past them all for a value that the block yields
	aligned      map[*ir.Value]bool    // whether all of that step's reads are
	destinations map[*ir.Value]*Buffer // where the block's yields are wanted
	params       map[*Buffer]*ir.Value // what is in those buffers when the block starts
	owned        []*ir.Value           // the values whose buffers are to be released
}

func (a *allocator) lifetimesOf(b *Block, to []*Buffer) *lifetimes {
	t := &lifetimes{last: map[*ir.Value]int{}, aligned: map[*ir.Value]bool{}, destinations: map[*ir.Value]*Buffer{}, params: map[*Buffer]*ir.Value{}}
	note := func(reads []read, i int) {
		for _, r := range reads {
			before, seen := t.last[r.v]
			t.last[r.v], t.aligned[r.v] = i, r.aligned && (!seen || before < i || t.aligned[r.v])
		}
	}
	for i, s := range b.Steps {
		note(s.reads, i)
	}
	note(b.yields, len(b.Steps))
	for i, v := range b.Source.Yields {
		t.destinations[v] = to[i]
	}
	for _, v := range b.Source.Params {
		if buffer := a.Of(v).Buffer; buffer != nil {
			t.params[buffer] = v
		}
	}
	return t
}

// canOverwrite reports whether step i may write a result over old as it goes.
func (t *lifetimes) canOverwrite(old, result *ir.Value, i int) bool {
	last, read := t.last[old]
	return !read || last < i || last == i && t.aligned[old] && !result.Is(ir.OpReduce) && !RunsAcrossRows(result.Def)
}

// block places the tiles of a block whose yields go to the given buffers. Such a list has a nil for each scalar.
func (a *allocator) block(b *Block, to []*Buffer) {
	t := a.lifetimesOf(b, to)
	releaseUpTo := func(i int) {
		live := t.owned[:0]
		for _, v := range t.owned {
			if t.last[v] <= i {
				a.arena.release(a.Of(v).Buffer.Span)
			} else {
				live = append(live, v)
			}
		}
		t.owned = live
	}
	for i, s := range b.Steps {
		for _, op := range s.Ops {
			for _, v := range op.Results {
				if !affine.IsSingle(v) && s.Shared == nil && (a.Of(v).stored || RunsAcrossRows(op) || s.Kind != Nest && s.Kind != Atomic) {
					a.Of(v).Buffer = a.bufferFor(v, s, i, t)
				}
			}
		}
		for _, temporary := range a.step(s) {
			a.arena.release(temporary)
		}
		releaseUpTo(i)
	}
	b.Copies = a.yield(b.Source.Yields, to)
	releaseUpTo(len(b.Steps))
}

// bufferFor finds a buffer for a result of step i: if it can, the one where the block must leave it, or that of an operand.
func (a *allocator) bufferFor(v *ir.Value, s *Step, i int, t *lifetimes) *Buffer {
	inPlace := s.Kind == Nest || s.Kind == Dot
	if to := t.destinations[v]; to != nil && inPlace && t.canOverwrite(t.params[to], v, i) {
		return to
	}
	b := a.layoutOf(v, s)
	for j, old := range t.owned {
		free := a.Of(old).Buffer
		if inPlace && t.last[old] == i && a.Of(old).Step != s && t.canOverwrite(old, v, i) && free.Padded && slices.Equal(free.Strides, b.Strides) {
			b.Span, t.owned[j] = free.Span, v
			return b
		}
	}
	t.owned = append(t.owned, v)
	return a.arena.place(b)
}

func (a *allocator) layoutOf(v *ir.Value, s *Step) *Buffer {
	if pack, ok := v.Def.Attr.(matmul.Pack); ok && !pack.InPlace() {
		return &Buffer{Span: Span{End: packedBytes(v.Def)}}
	}
	if s.Kind == Rearrange && (v.Is(ir.OpReshape) || affine.Interleaves(v.Def)) {
		// With no gaps, since interleaved rows are written across and usually merged by a reshape.
		b := layOut(v.Type, 1)
		b.End += a.ISA.Lanes * b.Kind.Bytes() // see reshapeCopy
		return b
	}
	return layOut(v.Type, a.ISA.Lanes)
}

// step plans what a step needs of scratch memory besides its results, and returns the part that is free again afterwards.
func (a *allocator) step(s *Step) (temporaries []Span) {
	op := s.Ops[0]
	switch s.Kind {
	case Nest:
		s.Trees = make([]*Tree, len(s.Ops))
		for i, op := range s.Ops {
			s.Trees[i] = treeFor(op, s.Sizes, a.ISA.Lanes, &a.arena)
			if s.Trees[i] != nil {
				temporaries = append(temporaries, spansOf(s.Trees[i].Buffers)...)
			}
		}
	case Control:
		return spansOf(a.control(s))
	case Rearrange:
		s.Copies = rearrangingCopies(a.Plan, op)
	case Transpose, Pack:
		s.Rows = stripFor(a.Plan, op, &a.arena)
		return []Span{s.Rows.Table, s.Rows.Strip}
	case Dot:
		return operandsFor(a.Plan, s, &a.arena)
	case Histogram:
		s.Counts = a.arena.place(layOut(ir.Tile(ir.I32, op.Result().Type.Shape.Size()+1), a.ISA.Lanes))
		s.Stage = a.arena.take(max(s.Loop.Unroll, 1) * a.ISA.Bytes())
		return []Span{s.Counts.Span, s.Stage}
	}
	return temporaries
}

// control keeps the tiles that a loop carries, or an if yields, in the buffers of its results. A while needs a second set
// for what its body passes back to its test, which control returns.
func (a *allocator) control(s *Step) (carried []*Buffer) {
	op := s.Ops[0]
	results := a.buffersOf(op.Results)
	switch op.Code {
	case ir.OpIf:
		a.block(s.Blocks[0], results)
		a.block(s.Blocks[1], results)
	case ir.OpFor:
		s.Copies = copiesTo(a.Plan, results, op.Init())
		a.bind(op.Carried(), results)
		a.block(s.Blocks[0], results)
	case ir.OpWhile:
		carried = make([]*Buffer, len(op.Args))
		for i, v := range op.Args {
			if !affine.IsSingle(v) {
				carried[i] = a.arena.place(layOut(v.Type, a.ISA.Lanes))
			}
		}
		s.Copies = copiesTo(a.Plan, carried, op.Args)
		a.bind(op.Blocks[0].Params, carried)
		a.block(s.Blocks[0], append([]*Buffer{nil}, results...)) // the condition comes first
		a.bind(op.Blocks[1].Params, results)
		a.block(s.Blocks[1], carried)
	}
	return carried
}

// yield returns the copies that move what a block yields to the given buffers, all as if at once. A tile that an earlier
// copy would overwrite is first saved in a temporary buffer.
func (a *allocator) yield(values []*ir.Value, to []*Buffer) (copies []Copy) {
	from := a.buffersOf(values)
	var saved []Span
	for i, b := range from {
		if j := slices.Index(to, b); b != nil && j >= 0 && j < i && from[j] != b {
			temporary := *b
			temporary.Span = a.arena.take(b.Bytes())
			from[i], saved = &temporary, append(saved, temporary.Span)
			copies = append(copies, Copy{Value: values[i], From: b, To: from[i]})
		}
	}
	for i, v := range values {
		switch {
		case to[i] == nil || from[i] == to[i]:
		case slices.Equal(from[i].Strides, to[i].Strides):
			copies = append(copies, Copy{Value: v, From: from[i], To: to[i]})
		default:
			copies = append(copies, copyTo(a.Plan, to[i], v))
		}
	}
	for _, span := range saved {
		a.arena.release(span)
	}
	return copies
}

func (a *allocator) bind(params []*ir.Value, buffers []*Buffer) {
	for i, v := range params {
		a.Of(v).Buffer = buffers[i]
	}
}

func (a *allocator) buffersOf(values []*ir.Value) []*Buffer {
	buffers := make([]*Buffer, len(values))
	for i, v := range values {
		buffers[i] = a.Of(v).Buffer
	}
	return buffers
}

func spansOf(buffers []*Buffer) (spans []Span) {
	for _, b := range buffers {
		if b != nil {
			spans = append(spans, b.Span)
		}
	}
	return spans
}
