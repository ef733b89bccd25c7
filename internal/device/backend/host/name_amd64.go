package host

import (
	"encoding/binary"
	"strings"
	"sync"
)

// processorName returns the processor's brand string.
var processorName = sync.OnceValue(func() string {
	const extended, brand = 0x80000000, 0x80000002
	if cpuid(extended)[0] < brand+2 {
		return ""
	}
	var name []byte
	for leaf := range uint32(3) {
		for _, word := range cpuid(brand + leaf) {
			name = binary.LittleEndian.AppendUint32(name, word)
		}
	}
	text, _, _ := strings.Cut(string(name), "\x00")
	return text
})

// cpuid returns eax, ebx, ecx and edx.
func cpuid(leaf uint32) (registers [4]uint32)
