package compile

import (
	"maps"
	"slices"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/vec"
)

var cpuTargets = map[string]func() *vec.ISA{"amd64-avx2": vec.AVX2, "amd64-avx512": vec.AVX512, "arm64": vec.NEON}

// CPUTargets returns the names of the CPU targets.
func CPUTargets() []string { return slices.Sorted(maps.Keys(cpuTargets)) }

// CPUTarget returns the name of an instruction set's target.
func CPUTarget(isa *vec.ISA) string {
	for name, other := range cpuTargets {
		if other().Name == isa.Name {
			return name
		}
	}
	return isa.Name
}

// CPUSet returns the instruction set of a target, or nil if that is no CPU.
func CPUSet(target string) *vec.ISA {
	if isa, ok := cpuTargets[target]; ok {
		return isa()
	}
	return nil
}

// Generate returns a unit that has been optimised as code for any instruction set.
func (u *Unit) Generate(isa *vec.ISA) (*cpu.Code, error) {
	return generate(u, "the CPU back end", func() (*cpu.Code, error) { return cpu.Generate(u.Func, isa, u.cpuOptions()) })
}

// Native returns a unit that has been optimised as code that this processor can run.
func (u *Unit) Native(isa *vec.ISA) (*cpu.Kernel, error) {
	return generate(u, "the CPU back end", func() (*cpu.Kernel, error) { return cpu.Compile(u.Func, isa, u.cpuOptions()) })
}

// Listing returns the vector IR of a unit that has been optimised.
func (u *Unit) Listing(isa *vec.ISA) ([]byte, error) {
	return generate(u, "the CPU back end", func() ([]byte, error) { return cpu.Listing(u.Func, isa, u.cpuOptions()) })
}

func (u *Unit) cpuOptions() cpu.Options {
	return cpu.Options{Watch: u.afterPass, WatchPlan: u.WatchPlan, Notes: u.notes}
}
