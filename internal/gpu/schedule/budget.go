package schedule

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
)

// Budget says how one attempt at a kernel may spend shared memory. What conversions and dots need beside the rings is known
// only after emitting, so a kernel that overflows is planned again with less.
type Budget struct {
	Rings      int  // bytes
	Deep       int  // bytes of a ring with more than two slots that all threads fill
	Scratch    int  // bytes of one conversion or store
	NoProducer bool // even the shallowest rings of a producer have been found not to fit
	Frugal     bool // nothing runs ahead, and each dot gives up its shared memory when it ends
}

// Bounds on the scratch space, which is the shared memory that a conversion between layouts takes at once.
const (
	minScratch = 2 << 10
	maxScratch = 32 << 10
)

// FullBudget returns the budget of the first attempt.
func FullBudget(t *target.Target) Budget {
	return Budget{Rings: t.SharedBytes - minScratch, Deep: t.SharedBytes, Scratch: maxScratch}
}

// Less returns the budget to try after a kernel with the given schedule has needed excess bytes too many.
func (b Budget) Less(s *Schedule, excess int) Budget {
	isDeep := func(r *Ring) bool { return r.Slots > 2 }
	if s.Producer != nil && s.Scratch > minScratch && !slices.ContainsFunc(s.Rings, isDeep) { // smaller rings would lose the producer
		b.Scratch = s.Scratch / 2
		return b
	}
	b.Rings, b.Frugal = s.RingBytes-excess, s.RingBytes == 0
	return b
}

// ForPrograms returns the budget to try after a kernel has needed so many bytes that a core holds fewer of its programs than
// the depth of its rings counted on.
func (b Budget) ForPrograms(s *Schedule, bytes int) (tighter Budget, ok bool) {
	if s.Share == 0 || bytes <= s.Share || b.Deep < s.RingBytes {
		return b, false
	}
	b.Deep = s.RingBytes - (bytes - s.Share)
	return b, true
}

// MostScratch returns the scratch space of a kernel that has no rings.
func MostScratch(t *target.Target) int { return scratchWithin(t.SharedBytes / 2) }

// scratchBeside returns the scratch space of a kernel whose rings take the given bytes.
func (b Budget) scratchBeside(t *target.Target, rings int) int {
	if b.Frugal {
		return scratchWithin(t.SharedBytes / 8)
	}
	return min(b.Scratch, MostScratch(t), scratchWithin(t.SharedBytes-rings-minScratch/4))
}

// scratchWithin rounds room down to a power of two.
func scratchWithin(room int) int { return 1 << (layout.Log(min(room, maxScratch)+1) - 1) }
