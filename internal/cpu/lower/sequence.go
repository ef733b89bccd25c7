package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// lifetimes follows the buffers of a block's own values, from the step that writes each to the last that reads it.
type lifetimes struct {
	last    map[*ir.Value]int // the step; one past them all for a value that the block yields
	aligned map[*ir.Value]bool
	homes   map[*ir.Value]*buffer // where the block's yields are wanted
	tenants map[*buffer]*ir.Value // the parameters that are in those buffers when the block starts
	owned   []*ir.Value           // the values whose buffers are to be released
}

func (l *lowering) lifetimesOf(seq *sequence, to []*buffer) *lifetimes {
	t := &lifetimes{last: map[*ir.Value]int{}, aligned: map[*ir.Value]bool{}, homes: map[*ir.Value]*buffer{}, tenants: map[*buffer]*ir.Value{}}
	note := func(reads []read, i int) {
		for _, r := range reads {
			before, seen := t.last[r.v]
			t.last[r.v], t.aligned[r.v] = i, r.aligned && (!seen || before < i || t.aligned[r.v])
		}
	}
	for i, s := range seq.steps {
		note(s.reads, i)
	}
	note(seq.yields, len(seq.steps))
	for i, v := range seq.block.Yields {
		t.homes[v] = to[i]
	}
	for _, v := range seq.block.Params {
		if b := l.buffers[v.ID]; b != nil {
			t.tenants[b] = v
		}
	}
	return t
}

// canReplace reports whether step i may write a result over old as it goes.
func (t *lifetimes) canReplace(old, result *ir.Value, i int) bool {
	last, read := t.last[old]
	return !read || last < i || last == i && t.aligned[old] && !result.Is(ir.OpReduce) && !isAcross(result.Def)
}

// isAcross reports whether op is a reduction or a scan that keeps its running values in its results.
func isAcross(op *ir.Op) bool {
	return (op.Code == ir.OpReduce || op.Code == ir.OpScan) && !runsAlongLine(op)
}

// sequence emits a block's steps, puts the tiles that it yields in the given buffers, and returns the scalars.
func (l *lowering) sequence(seq *sequence, to []*buffer) []*ir.Value {
	l.shareErrands(seq)
	t := l.lifetimesOf(seq, to)
	releaseUpTo := func(i int) {
		t.owned = slices.DeleteFunc(t.owned, func(v *ir.Value) bool {
			if t.last[v] <= i {
				l.arena.release(l.buffers[v.ID].span)
			}
			return t.last[v] <= i
		})
	}
	for i, s := range seq.steps {
		for _, op := range s.ops {
			for _, v := range op.Results {
				if !isSingle(v) && (l.plan.of(v).stored || isAcross(op) || s.sizes == nil && op.Code != ir.OpAtomic) {
					l.buffers[v.ID] = l.house(v, s, i, t)
				}
			}
		}
		l.emit(s)
		releaseUpTo(i)
	}
	scalars := l.yield(seq.block.Yields, to)
	releaseUpTo(len(seq.steps))
	return scalars
}

// house finds a buffer for a result of step i: if it can, the one where the block must leave it, or that of an operand.
func (l *lowering) house(v *ir.Value, s *step, i int, t *lifetimes) *buffer {
	inPlace := s.sizes != nil || v.Is(ir.OpDot)
	if home := t.homes[v]; home != nil && inPlace && t.canReplace(t.tenants[home], v, i) {
		return home
	}
	b := l.layoutOf(v, s)
	for j, old := range t.owned {
		free := l.buffers[old.ID]
		if inPlace && t.last[old] == i && l.plan.of(old).step != s && t.canReplace(old, v, i) && free.padded && slices.Equal(free.strides, b.strides) {
			b.span, t.owned[j] = free.span, v
			return b
		}
	}
	t.owned = append(t.owned, v)
	return l.allocate(b)
}

func (l *lowering) layoutOf(v *ir.Value, s *step) *buffer {
	if p, ok := v.Def.Attr.(packing); ok {
		return &buffer{span: span{0, p.bytes()}}
	}
	if v.Is(ir.OpReshape) && s.sizes == nil || interleaves(v.Def) {
		return layOut(v.Type, 1)
	}
	return layOut(v.Type, l.ISA.Lanes)
}

// emit emits one step.
func (l *lowering) emit(s *step) {
	op := s.ops[0]
	l.step, l.Pos = s, op.Pos
	l.serial++
	_, packs := op.Attr.(packing)
	switch {
	case s.sizes != nil:
		l.nest(s)
	case len(s.blocks) > 0:
		l.control(s)
	case packs:
		l.pack(op)
	case l.plan.transposes(op):
		l.permute(op)
	case op.Code == ir.OpDot:
		l.dot(op)
	case op.Code == ir.OpConcat:
		l.concat(op)
	case op.Code == ir.OpAtomic || op.Code == ir.OpCAS:
		l.atomic(op)
	case op.Code == ir.OpHistogram:
		l.histogram(op)
	case op.Code == ir.OpExit:
		l.Do(ir.OpExit, nil)
	case op.Code == ir.OpStore:
		l.store(op, &index{})
	case isSingle(op.Result()):
		l.scalars[op.Result().ID] = l.compute(op, &index{})[0]
	default:
		l.reshape(op)
	}
}
