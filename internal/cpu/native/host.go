package native

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/tilego/tilego/internal/cpu/vec"
)

// Host returns the instruction sets that this processor runs, the best first. There may be none.
func Host() (sets []*vec.ISA) {
	for _, isa := range slices.Backward(vec.Sets()) {
		if canCall && string(isa.Arch) == runtime.GOARCH && runs(isa) {
			isa.Caches = vec.Caches{First: cmp.Or(caches().First, isa.Caches.First), Second: cmp.Or(caches().Second, isa.Caches.Second)}
			sets = append(sets, isa)
		}
	}
	if len(sets) > 1 && sets[0].DotHalves && cpu.X86.HasAMXTile { // where AMX is refused; see vec.Sets
		sets[0], sets[1] = sets[1], sets[0]
	}
	return sets
}

// Name returns what the processor calls itself, or nothing.
var Name = sync.OnceValue(func() string { return strings.Join(strings.Fields(processorName()), " ") })

var caches = sync.OnceValue(func() vec.Caches { return vec.Caches{First: cacheSize(1), Second: cacheSize(2)} })

// runs reports whether this processor has all that an instruction set of its family uses.
func runs(isa *vec.ISA) bool {
	if isa.Arch == vec.ARM64 {
		i8mm, bf16 := hasSquares()
		return (!isa.DotBytes || cpu.ARM64.HasASIMDDP) && (!isa.ByteSquares || i8mm) && (!isa.HalfSquares || bf16)
	}
	x86 := &cpu.X86
	vectors, vnni := x86.HasAVX2 && x86.HasFMA && x86.HasBMI2, x86.HasAVXVNNI // with those three come F16C and POPCNT
	if isa.Masks > 0 {
		vectors, vnni = vectors && x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL, x86.HasAVX512VNNI
	}
	return vectors && (!isa.DotQuads || vnni) && (!isa.DotHalves || x86.HasAVX512BF16) &&
		(!isa.Tiles || x86.HasAMXTile && x86.HasAMXBF16 && x86.HasAMXInt8 && mayUseTiles())
}
