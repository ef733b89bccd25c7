package compile

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/vec"
)

var cpuTargets = map[string]func() *vec.ISA{"amd64-avx2": vec.AVX2, "amd64-avx512": vec.AVX512, "arm64": vec.NEON}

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
	return generate(u, "the CPU back end", func() (*cpu.Code, error) { return cpu.Generate(u.Func, isa) })
}

// Native returns a unit that has been optimised as code that this processor can run.
func (u *Unit) Native(isa *vec.ISA) (*cpu.Kernel, error) {
	return generate(u, "the CPU back end", func() (*cpu.Kernel, error) { return cpu.Compile(u.Func, isa) })
}

func findCPU(name string) (emitter, error) {
	isa := CPUSet(name)
	if isa == nil {
		return nil, nil
	}
	return func(u *Unit, form Form) ([]byte, error) {
		if form == ThreadIR {
			return generate(u, "the CPU back end", func() ([]byte, error) { return cpu.Listing(u.Func, isa) })
		}
		code, err := u.Generate(isa)
		switch {
		case err != nil:
			return nil, err
		case form == Assembly:
			return fmt.Appendf(nil, "\t.text\n\t.balign 64\n%q:\n%s", u.name, ByteDirectives(code.Bytes)), nil
		}
		return code.Bytes, nil
	}, nil
}

// ByteDirectives returns machine code as input for the GNU assembler, whose object file any disassembler reads.
func ByteDirectives(code []byte) (text []byte) {
	for line := range slices.Chunk(code, 16) {
		separator := "\t.byte "
		for _, b := range line {
			text, separator = strconv.AppendUint(append(text, separator+"0x"...), uint64(b), 16), ", "
		}
		text = append(text, '\n')
	}
	return text
}
