package plan

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/ir"
)

// read is a step's use of a value that has a step of its own, directly or through inline ones.
type read struct {
	v       *ir.Value
	aligned bool // each element is wanted only for the same element of the step
}

// readsOf returns what a step of one op reads.
func readsOf(p *Plan, s *Step) []read {
	op, r := s.Ops[0], reader{plan: p, seen: map[read]bool{}}
	r.args(op, s.Kind == Nest)
	if combines(op) {
		for _, v := range op.Blocks[0].FreeValues() {
			r.stored(v, false)
		}
	}
	for _, block := range s.Blocks {
		r.outside(block)
	}
	return r.reads
}

// reader collects reads.
type reader struct {
	plan  *Plan
	reads []read
	seen  map[read]bool
}

func (r *reader) stored(v *ir.Value, aligned bool) { r.reads = append(r.reads, read{v, aligned}) }

func (r *reader) value(v *ir.Value, aligned bool) {
	if r.seen[read{v, aligned}] {
		return
	}
	r.seen[read{v, aligned}] = true
	if r.plan.isInline(v) {
		r.args(v.Def, aligned)
	} else {
		r.stored(v, aligned && !affine.IsSingle(v))
	}
}

func (r *reader) args(op *ir.Op, aligned bool) {
	if len(op.Results) == 1 && op.Code != ir.OpGather {
		if m := r.plan.Facts.Map(op.Result()); m != nil && !m.IsIdentity() {
			aligned = false
		}
	}
	for i, arg := range op.Args {
		if useOf(op, i, use{}).whole {
			r.stored(arg, matmul.IsMicrokernel(op))
		} else {
			r.value(arg, aligned)
		}
	}
}

// outside adds what a block reads of the values around it.
func (r *reader) outside(block *Block) {
	own := map[*Step]bool{}
	add := func(reads []read) {
		for _, found := range reads {
			if !own[r.plan.Of(found.v).Step] && !affine.IsSingle(found.v) {
				r.stored(found.v, false)
			}
		}
	}
	for _, s := range block.Steps {
		own[s] = true
		add(s.reads)
	}
	add(block.yields)
}
