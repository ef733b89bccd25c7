package exec

import "slices"

// A plan that multiplies one row by weights is bound by memory, which the small kernels between its products would leave idle.
// So those let the next product start at once. It loads its weights before it waits for them.

// settled has a bit for each of a step's tensors, which is set for the constants of a kernel that loads them first.
func (s *step) settled() (bits uint64) {
	if s.kernel.MatVec == 0 {
		return 0
	}
	for i, b := range s.buffers() {
		if b.Constant {
			bits |= 1 << i
		}
	}
	return bits
}

// markLeaders finds the small steps before a product of one row.
func (p *plan) markLeaders() {
	leads := false
	for _, s := range slices.Backward(p.steps) {
		s.leads = leads && s.kernel.MatVec == 0 && s.Programs <= p.machine.Units
		leads = s.leads || s.kernel.MatVec > 0
	}
}
