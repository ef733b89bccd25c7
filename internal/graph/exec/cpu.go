package exec

import (
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
)

// prefersPairs reports whether a device is a CPU that multiplies int16 faster than narrow floats. NEON takes four instructions
// for such pairs.
func prefersPairs(info device.Info) bool {
	isa := compile.CPUSet(info.Target)
	return isa != nil && isa.Arch == vec.AMD64 && !isa.Tiles && !isa.DotHalves
}

// streamed has a bit for each of a step's tensors, which is set for the constants of a product that only streams through them.
func (s *step) streamed() (bits uint64) {
	if !streamsWeights(s.kernel) {
		return 0
	}
	for i, b := range s.buffers() {
		if b.Constant {
			bits |= 1 << i
		}
	}
	return bits
}

// streamsWeights reports whether k is a CPU's product of a few rows with one constant matrix, whose programs read that in order.
func streamsWeights(k *fuse.Kernel) bool {
	const few = 8
	e := k.Anchor
	if e == nil || e.Kind != fuse.Product || e.M.Size > few {
		return false
	}
	hasBatch := slices.ContainsFunc(k.Rows, func(v *index.Atom) bool { return v != e.M && v != e.N })
	if w := e.Args[1]; w.Kind == fuse.Unpack {
		return !hasBatch && w.Packing.Strip != nil && w.Args[0].Address.IsAffine()
	}
	return !hasBatch && e.Panel != nil && e.Args[1].Address.IsAffine()
}
