package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// step is a part of a block that runs to its end before the next starts: a nest of loops that ops share, or one op.
type step struct {
	ops     []*ir.Op
	sizes   []int // the extents of a nest; nil for any other step
	reads   []read
	blocks  []*sequence // the op's
	errands []errand
	open    bool // more ops may join the nest
}

// read is the use of a kept value, directly or through lazy ones.
type read struct {
	v       *ir.Value
	aligned bool // each element is wanted only for the same element of the step
}

// sequence is the steps of a block.
type sequence struct {
	block  *ir.Block
	steps  []*step
	yields []read
}

// scheduler puts each op in the open nest of its shape, and closes a nest when something needs all of its results.
type scheduler struct {
	*plan
	steps  []*step
	open   []*step // none depends on another
	pinned bool    // a lanewise barrier stands in the first open nest, so no other step may access memory before it runs
}

func (p *plan) schedule(block *ir.Block) *sequence {
	s := scheduler{plan: p}
	for _, op := range block.Ops {
		if p.isUsed(op) && (len(op.Results) == 0 || p.of(op.Result()).kept) {
			s.add(op)
		}
	}
	s.closeAll()
	seq := &sequence{block: block, steps: s.steps}
	var r reader
	for _, v := range block.Yields {
		r.stored(v, false)
	}
	seq.yields = r.reads
	p.markStored(seq.yields, nil)
	return seq
}

func (s *scheduler) add(op *ir.Op) {
	if op.Code == ir.OpBarrier {
		if s.pinned = op.Has(ir.Lanewise) && len(s.open) == 1; !s.pinned {
			s.closeAll()
		}
		return
	}
	if isControl(op) {
		s.closeAll() // first, since its blocks must find no nest of this one open
	}
	next := &step{ops: []*ir.Op{op}, sizes: s.nestOf(op)}
	next.reads = s.readsOf(next)
	mayAccess := op.Effects() != 0 || slices.ContainsFunc(op.Args, s.isLazy)
	if ordersLoads(op) || s.pinned && mayAccess && !slices.Equal(s.open[0].sizes, next.sizes) {
		s.closeAll()
	}
	for _, r := range next.reads {
		if from := s.of(r.v).step; from != nil && from.open && (!r.aligned || r.v.Is(ir.OpReduce) || !slices.Equal(from.sizes, next.sizes)) {
			s.close(from)
		}
	}
	home := next
	if i := slices.IndexFunc(s.open, func(nest *step) bool { return slices.Equal(nest.sizes, next.sizes) }); i >= 0 {
		home = s.open[i]
		home.ops, home.reads = append(home.ops, op), append(home.reads, next.reads...)
	} else if next.open = next.sizes != nil && !ordersLoads(op); next.open {
		s.open = append(s.open, next)
	} else {
		s.steps = append(s.steps, next)
	}
	for _, v := range op.Results {
		s.of(v).step = home
	}
	s.markStored(next.reads, home)
}

func isControl(op *ir.Op) bool {
	return op.Code == ir.OpFor || op.Code == ir.OpWhile || op.Code == ir.OpIf
}

func (p *plan) markStored(reads []read, reader *step) {
	for _, r := range reads {
		if place := p.of(r.v); place.step != reader || reader == nil {
			place.stored = true
		}
	}
}

func (s *scheduler) close(nest *step) {
	nest.open, s.pinned = false, s.pinned && nest != s.open[0]
	s.steps = append(s.steps, nest)
	s.open = slices.DeleteFunc(s.open, func(other *step) bool { return other == nest })
}

func (s *scheduler) closeAll() {
	for len(s.open) > 0 {
		s.close(s.open[0])
	}
}

// nestOf returns the extents of the nest that can run op, or nil.
func (p *plan) nestOf(op *ir.Op) []int {
	var over *ir.Value
	switch {
	case op.Code == ir.OpReduce || op.Code == ir.OpScan || op.Code == ir.OpStore:
		over = op.Args[0]
	case p.transposes(op):
		return nil
	case op.Code.IsElementwise() || op.Code == ir.OpLoad || op.Code == ir.OpIota,
		len(op.Results) == 1 && p.facts.of(op.Result()).reindexing != nil:
		over = op.Result()
	}
	if over == nil || isSingle(over) {
		return nil
	}
	return extents(over.Type.Shape)
}

// readsOf returns what a step of one op reads, and schedules the op's blocks.
func (p *plan) readsOf(s *step) []read {
	op, r := s.ops[0], reader{plan: p}
	r.args(op, s.sizes != nil)
	for _, block := range op.Blocks {
		if op.Code == ir.OpReduce || op.Code == ir.OpScan {
			for _, inner := range block.Ops {
				for _, arg := range inner.Args {
					r.stored(arg, false)
				}
			}
			for _, v := range block.Yields {
				r.stored(v, false)
			}
			continue
		}
		seq := p.schedule(block)
		s.blocks = append(s.blocks, seq)
		r.outside(seq)
	}
	return r.reads
}

// reader collects reads.
type reader struct {
	plan  *plan
	reads []read
	seen  map[read]bool
}

func (r *reader) isNew(found read) bool {
	if r.seen[found] {
		return false
	}
	if r.seen == nil {
		r.seen = map[read]bool{}
	}
	r.seen[found] = true
	return true
}

func (r *reader) stored(v *ir.Value, aligned bool) { r.reads = append(r.reads, read{v, aligned}) }

func (r *reader) value(v *ir.Value, aligned bool) {
	switch {
	case !r.isNew(read{v, aligned}):
	case r.plan.isLazy(v):
		r.args(v.Def, aligned)
	default:
		r.stored(v, aligned && !isSingle(v))
	}
}

func (r *reader) args(op *ir.Op, aligned bool) {
	if len(op.Results) == 1 && op.Code != ir.OpGather {
		if how := r.plan.facts.of(op.Result()).reindexing; how != nil && !how.isIdentity() {
			aligned = false
		}
	}
	for i, arg := range op.Args {
		if wantOf(op, i, use{}).whole {
			r.stored(arg, op.Code == ir.OpDot)
		} else {
			r.value(arg, aligned)
		}
	}
}

// outside adds what a block reads of the values around it.
func (r *reader) outside(seq *sequence) {
	own := map[*step]bool{}
	add := func(reads []read) {
		for _, found := range reads {
			if !own[r.plan.of(found.v).step] && !isSingle(found.v) {
				r.stored(found.v, false)
			}
		}
	}
	for _, s := range seq.steps {
		own[s] = true
		add(s.reads)
	}
	add(seq.yields)
}
