package exec

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/codegen"
	"github.com/tilego/tilego/internal/graph/fuse"
)

// A plan that multiplies one row by weights is bound by memory, which the small kernels between its products would leave idle.
// So those let the next product start at once. It loads its own weights, and some of the one after it, before it waits for them.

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

// weightsAhead returns what each product of one row should fetch: about as much as memory can give during the kernels before it,
// but for the first, which its own weights cover.
func (p *plan) weightsAhead(kernels []*fuse.Kernel) map[*fuse.Kernel]codegen.Ahead {
	const eachKernel, most = 64 << 10, 128 << 10 // bytes for each unit
	ahead, small := map[*fuse.Kernel]codegen.Ahead{}, 0
	for i, k := range kernels {
		if k.MatVec == 0 {
			small++
			continue
		}
		next := slices.IndexFunc(kernels[i+1:], func(k *fuse.Kernel) bool { return k.MatVec > 0 })
		if next >= 0 && small > 1 && p.machine.Producer {
			kernels[i+1+next].Walk(func(e *fuse.Expr) {
				if e.Kind == fuse.Unpack && e.Args[0].Address.IsAffine() {
					b := e.Args[0].Buffer
					ahead[k] = codegen.Ahead{Buffer: b, Bytes: min(b.Bytes(), min((small-1)*eachKernel, most)*p.machine.Units)}
				}
			})
		}
		small = 0
	}
	return ahead
}
