package exec

import (
	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/device"
)

// prefersPairs reports whether a device is a CPU that multiplies int16 faster than narrow floats. NEON takes four instructions
// for such pairs.
func prefersPairs(info device.Info) bool {
	isa := compile.CPUSet(info.Target)
	return isa != nil && isa.Arch == vec.AMD64 && !isa.Tiles && !isa.DotHalves
}
