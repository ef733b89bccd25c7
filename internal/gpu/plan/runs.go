package plan

import (
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// runBound limits the neighbours that each thread holds of a class of tiles, for the sake of its widest type. Eight bf16
// make one vector, but if they are stored as f32 each of the two instructions writes half of every sector.
type runBound struct {
	level      int // of the accesses that have had a say, counting loops from 1; or 0 if there are none
	axis, bits int // along this axis, this many bits of the index; or no bound if bits is 0
}

// boundRuns lets the accesses in the deepest loops of each class bound it, since they are done most often.
func boundRuns(k *Kernel, l *layouts, block *ir.Block, level int) {
	for _, op := range block.Ops {
		for _, inner := range op.Blocks {
			if op.IsLoop() {
				boundRuns(k, l, inner, level+1)
			} else {
				boundRuns(k, l, inner, level)
			}
		}
		data := accessed(op)
		if data == nil || !l.needsClass(data) {
			continue
		}
		bound := &l.class(data).run
		if level > bound.level {
			*bound = runBound{level: level}
		}
		if axis, bits := longestRun(k, op); level == bound.level && bits > 0 && (bound.bits == 0 || bits < bound.bits) {
			bound.axis, bound.bits = axis, bits
		}
	}
}

// accessed returns what an op reads from memory or writes to it, or nil.
func accessed(op *ir.Op) *ir.Value {
	switch {
	case op.IsLoad() || async.Is(op, async.RingRead):
		return op.Result()
	case op.Code.IsAccess():
		return op.Args[1]
	}
	return nil
}

// longestRun returns the bits of the most neighbours that suit an access in whole vectors, or 0 for any other op.
func longestRun(k *Kernel, op *ir.Op) (axis, bits int) {
	if !op.Code.IsAccess() {
		return 0, 0
	}
	switch p := patternOf(k, op); {
	case p.size<<p.vector < k.Target.VectorBytes:
		return 0, 0
	case op.IsLoad():
		return p.axis, p.vector + 1 // the cache keeps the other half of a sector for the second instruction
	default:
		return p.axis, p.vector
	}
}

// coalescedFor is coalesced, within what the other users of a class of tiles ask.
func (p *pattern) coalescedFor(class *node, m layout.Machine) layout.Layout {
	bounded := *p
	if class.run.bits > 0 && class.run.axis == p.axis {
		bounded.vector = min(p.vector, class.run.bits)
	}
	return bounded.coalescedWith(class.deep, m)
}
