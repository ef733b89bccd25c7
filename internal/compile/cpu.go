package compile

import (
	"strings"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/vec"
)

// CPUTargets returns the names of the CPU targets.
func CPUTargets() (names []string) {
	for _, isa := range vec.Sets() {
		names = append(names, CPUTarget(isa))
	}
	return names
}

// CPUTarget returns the name of an instruction set's target. That leaves out NEON, which every arm64 has.
func CPUTarget(isa *vec.ISA) string {
	return strings.Replace(string(isa.Arch)+"-"+isa.Name, "-neon", "", 1)
}

// CPUSet returns the instruction set of a target, or nil if that is no CPU.
func CPUSet(target string) *vec.ISA {
	for _, isa := range vec.Sets() {
		if CPUTarget(isa) == target {
			return isa
		}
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

// NativeInParts is Native for a function from [cpu.Divide], or nil where that is.
func (u *Unit) NativeInParts(isa *vec.ISA, parts int) (*cpu.Kernel, error) {
	return generate(u, "the CPU back end", func() (*cpu.Kernel, error) {
		if f := cpu.Divide(u.Func, parts); f != nil {
			return cpu.Compile(f, isa, cpu.Options{})
		}
		return nil, nil
	})
}

// Listing returns the vector IR of a unit that has been optimised.
func (u *Unit) Listing(isa *vec.ISA) ([]byte, error) {
	return generate(u, "the CPU back end", func() ([]byte, error) { return cpu.Listing(u.Func, isa, u.cpuOptions()) })
}

func (u *Unit) cpuOptions() cpu.Options {
	return cpu.Options{Watch: u.afterPass, WatchPlan: u.WatchPlan, Notes: u.notes}
}
