//go:build !amd64 && !(darwin && arm64)

package host

import (
	"os"
	"strings"
)

// processorName returns the register that tells an Arm core's maker and model, where Linux shows it. Arm has no brand string.
func processorName() string {
	id, err := os.ReadFile("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1")
	if err != nil {
		return ""
	}
	return "Arm CPU " + strings.Replace(string(id), "0x00000000", "0x", 1)
}
