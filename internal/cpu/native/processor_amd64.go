package native

import (
	"encoding/binary"
	"strings"
)

const extendedLeaves = 0x80000000

// processorName returns the processor's brand string.
func processorName() string {
	const brand = extendedLeaves + 2
	if cpuid(extendedLeaves, 0)[0] < brand+2 {
		return ""
	}
	var name []byte
	for leaf := range uint32(3) {
		for _, word := range cpuid(brand+leaf, 0) {
			name = binary.LittleEndian.AppendUint32(name, word)
		}
	}
	text, _, _ := strings.Cut(string(name), "\x00")
	return text
}

// cacheSize returns the bytes of a core's data cache at a level, or 0. Intel and AMD list them alike, under different leaves.
func cacheSize(level int) int {
	const intel, amd, mostCaches, instructions = 4, extendedLeaves + 0x1d, 8, 2
	for _, leaf := range []uint32{intel, amd} {
		if cpuid(leaf&extendedLeaves, 0)[0] < leaf {
			continue
		}
		for i := range uint32(mostCaches) {
			r := cpuid(leaf, i)
			kind, ways, partitions, line, sets := r[0]&31, r[1]>>22+1, r[1]>>12&1023+1, r[1]&4095+1, r[2]+1
			if kind == 0 {
				break
			}
			if kind != instructions && int(r[0]>>5&7) == level {
				return int(ways * partitions * line * sets)
			}
		}
	}
	return 0
}

// cpuid returns eax, ebx, ecx and edx.
func cpuid(leaf, subleaf uint32) (registers [4]uint32)
