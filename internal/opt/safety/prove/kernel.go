package prove

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// Kernel is what proofs know of a function.
type Kernel struct {
	Facts *analysis.Facts // nil before Analyze

	f        *ir.Func
	carried  map[*ir.Value]slot
	branches map[*ir.Value][]*ir.Op // by likely condition
	same     ir.Mapping             // what values are, given the likely conditions that have been taken for granted
}

// slot is the place of a value among those that a counted loop carries and gives, or −1 for its counter.
type slot struct {
	loop  *ir.Op
	index int
}

// NewKernel notes the loops and the likely conditions of f.
func NewKernel(f *ir.Func) *Kernel {
	k := &Kernel{f: f, carried: map[*ir.Value]slot{}, same: ir.Mapping{}}
	k.noteLoops()
	k.findBranches()
	return k
}

// Analyze must come before the first proof, and again after the function has gained values that a proof may meet.
func (k *Kernel) Analyze() {
	k.Facts = analysis.Analyze(k.f)
	k.noteLoops()
}

func (k *Kernel) noteLoops() {
	for op := range k.f.All() {
		if op.Code != ir.OpFor {
			continue
		}
		k.carried[op.Counter()] = slot{op, -1}
		for i, v := range op.Carried() {
			k.carried[v], k.carried[op.Results[i]] = slot{op, i}, slot{op, i}
		}
	}
}

// maxConjuncts bounds the work on a mask, whose parts may be shared.
const maxConjuncts = 64

// conjuncts returns conditions that all follow from c.
func (k *Kernel) conjuncts(c condition) (all []condition) {
	for pending, budget := []condition{c}, maxConjuncts; len(pending) > 0 && budget > 0; budget-- {
		c, pending = pending[0], pending[1:]
		c.element = k.unchanged(c.element)
		switch v := c.v; {
		case v.Is(ir.OpAnd) && c.holds, v.Is(ir.OpOr) && !c.holds:
			pending = append(pending, condition{c.arg(0), c.holds}, condition{c.arg(1), c.holds})
		case v.Is(ir.OpXor) && v.Def.Args[1].IsTrue():
			pending = append(pending, condition{c.arg(0), !c.holds})
		default:
			all = append(all, c)
		}
	}
	return all
}

// unchanged is source, but also looks through what a loop carries without changing it, and what is taken for granted.
func (k *Kernel) unchanged(e element) element {
	for {
		e = e.source()
		before := k.Before(e.v)
		if before == nil {
			return e
		}
		e = e.of(before)
	}
}

// Before returns an earlier value that v is sure to equal, or nil.
func (k *Kernel) Before(v *ir.Value) *ir.Value {
	if slot, carried := k.carried[v]; carried && slot.index >= 0 && slot.loop.Next()[slot.index] == slot.loop.Carried()[slot.index] {
		return slot.loop.Init()[slot.index]
	}
	return k.same[v]
}

// Earliest returns the first value that a scalar is sure to equal.
func (k *Kernel) Earliest(v *ir.Value) *ir.Value { return k.unchanged(element{v: v}).v }
