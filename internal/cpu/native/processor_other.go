//go:build !amd64 && !(darwin && arm64)

package native

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// aboutCore returns a file in which Linux describes the first core, or nothing.
func aboutCore(name string) string {
	text, _ := os.ReadFile("/sys/devices/system/cpu/cpu0/" + name)
	return strings.TrimSpace(string(text))
}

// processorName returns the register that tells an Arm core's maker and model. Arm has no brand string.
func processorName() string {
	id := aboutCore("regs/identification/midr_el1")
	if id == "" {
		return ""
	}
	return "Arm CPU " + strings.Replace(id, "0x00000000", "0x", 1)
}

// cacheSize returns the bytes of a core's data cache at a level, or 0.
func cacheSize(level int) int {
	const mostCaches = 4
	for i := range mostCaches {
		folder := fmt.Sprintf("cache/index%d/", i)
		if aboutCore(folder+"level") == strconv.Itoa(level) && aboutCore(folder+"type") != "Instruction" {
			kib, _ := strconv.Atoi(strings.TrimSuffix(aboutCore(folder+"size"), "K"))
			return kib << 10
		}
	}
	return 0
}
