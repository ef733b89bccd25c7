package exec

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
)

// A plan that multiplies one row by weights is bound by memory, which the small kernels between its products would leave idle.
// So those let the next product start at once. Each loads what it can before it waits for the launch before it.

// markLeaders finds the small steps before a product of one row.
func (p *plan) markLeaders() {
	leads := false
	for _, s := range slices.Backward(p.steps) {
		s.leads = leads && s.kernel.MatVec == 0 && s.Programs <= p.machine.Units
		leads = s.leads || s.kernel.MatVec > 0
	}
}

// markSettled finds the buffers that those steps and the products can read without waiting. A step starts only once the last
// before it that does not lead has waited, and so all before that one have ended. An earlier run may have written the arguments.
func (p *plan) markSettled() {
	ended, written := -1, map[*fuse.Buffer]int{} // how many steps have ended, and how many it takes to write each buffer
	for i, s := range p.steps {
		reads, writes := s.kernel.Buffers()
		own := slices.DeleteFunc(slices.Clone(s.buffers()), func(b *fuse.Buffer) bool { return slices.Contains(reads, b) }) // such as partial sums
		for _, b := range slices.Concat(writes, own) {
			written[cmp.Or(p.aliases[b], b)] = i + 1
		}
		for j, b := range s.buffers() {
			if (s.leads || s.kernel.MatVec > 0) && (b.Constant || written[cmp.Or(p.aliases[b], b)] <= ended) {
				s.settled |= 1 << j
			}
		}
		if !s.leads && s.Programs > 0 { // which a call lacks, and that may lead by itself
			ended = i
		}
	}
}
