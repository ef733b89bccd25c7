package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/ir"
)

// scheduler puts each op in the open nest of its shape, and closes a nest when something needs all of its results.
type scheduler struct {
	*Plan
	steps  []*Step
	open   []*Step // none depends on another
	pinned bool    // a lanewise barrier stands in the first open nest, so no other step may access memory before it runs
}

// schedule returns the steps of a block, in the order in which they run.
func schedule(p *Plan, block *ir.Block) *Block {
	s := scheduler{Plan: p}
	for _, op := range block.Ops {
		if isUsed(p, op) && (len(op.Results) == 0 || p.Of(op.Result()).hasStep) {
			s.add(op)
		}
	}
	s.closeAll()
	b := &Block{Source: block, Steps: s.steps}
	for _, v := range block.Yields {
		b.yields = append(b.yields, read{v: v})
		p.Of(v).stored = true
	}
	return b
}

func (s *scheduler) add(op *ir.Op) {
	if op.Code == ir.OpBarrier {
		s.pinned = op.Has(ir.Lanewise) && len(s.open) == 1
		if !s.pinned {
			s.closeAll()
		}
		return
	}
	if isControl(op) {
		s.closeAll() // first, since its blocks must find no nest of this one open
	}
	next := s.newStep(op)
	mayAccess := op.Effects() != 0 || slices.ContainsFunc(op.Args, s.isInline)
	if ordersLoads(op) || s.pinned && mayAccess && !slices.Equal(s.open[0].Sizes, next.Sizes) {
		s.closeAll()
	}
	for _, r := range next.reads {
		if from := s.Of(r.v).Step; from != nil && from.open && (!r.aligned || r.v.Is(ir.OpReduce) || !slices.Equal(from.Sizes, next.Sizes)) {
			s.close(from)
		}
	}
	home := s.fuse(next)
	for _, v := range op.Results {
		s.Of(v).Step = home
	}
	for _, r := range next.reads {
		if from := s.Of(r.v); from.Step != home {
			from.stored = true
		}
	}
}

// fuse adds a step of one op to the schedule, as part of an open nest if it can, and returns the step that has the op.
func (s *scheduler) fuse(next *Step) *Step {
	for _, nest := range s.open {
		if slices.Equal(nest.Sizes, next.Sizes) {
			nest.Ops, nest.reads = append(nest.Ops, next.Ops...), append(nest.reads, next.reads...)
			return nest
		}
	}
	next.open = next.Kind == Nest && !ordersLoads(next.Ops[0])
	if next.open {
		s.open = append(s.open, next)
	} else {
		s.steps = append(s.steps, next)
	}
	return next
}

func (s *scheduler) close(nest *Step) {
	nest.open, s.pinned = false, s.pinned && nest != s.open[0]
	s.steps = append(s.steps, nest)
	s.open = slices.DeleteFunc(s.open, func(other *Step) bool { return other == nest })
}

func (s *scheduler) closeAll() {
	for len(s.open) > 0 {
		s.close(s.open[0])
	}
}

// newStep returns a step for op alone, with its blocks scheduled.
func (s *scheduler) newStep(op *ir.Op) *Step {
	step := &Step{Kind: s.kindOf(op), Ops: []*ir.Op{op}}
	switch step.Kind {
	case Nest:
		step.Sizes = affine.Squeeze(loopsOver(op).Type.Shape)
	case Control:
		for _, block := range op.Blocks {
			step.Blocks = append(step.Blocks, schedule(s.Plan, block))
		}
	}
	step.reads = readsOf(s.Plan, step)
	return step
}

func (s *scheduler) kindOf(op *ir.Op) Kind {
	_, packs := op.Attr.(matmul.Pack)
	switch {
	case isControl(op):
		return Control
	case packs:
		return Pack
	case matmul.IsMicrokernel(op):
		return Dot
	case op.Code == ir.OpAtomic, op.Code == ir.OpCAS:
		return Atomic
	case op.Code == ir.OpHistogram:
		return Histogram
	case op.Code == ir.OpExit, affine.IsSingle(loopsOver(op)):
		return Scalar
	case transposes(s.Plan, op):
		return Transpose
	case op.Code == ir.OpConcat, op.Code == ir.OpReshape && s.Facts.Map(op.Result()) == nil:
		return Rearrange
	}
	return Nest
}

// loopsOver returns the tile whose elements op goes through.
func loopsOver(op *ir.Op) *ir.Value {
	if op.Code == ir.OpStore || combines(op) {
		return op.Args[0]
	}
	return op.Result()
}

func isControl(op *ir.Op) bool { return op.IsLoop() || op.Code == ir.OpIf }

func combines(op *ir.Op) bool { return op.Code == ir.OpReduce || op.Code == ir.OpScan }

// RunsAlongRows reports whether op is a reduction or a scan along the last squeezed axis. Its running values are in registers.
func RunsAlongRows(op *ir.Op) bool {
	return combines(op) && op.Args[0].Type.Shape.Stride(op.Axis()) == 1
}

// RunsAcrossRows reports whether op is a reduction or a scan along any other axis. Its running values are in its results.
func RunsAcrossRows(op *ir.Op) bool { return combines(op) && !RunsAlongRows(op) }
