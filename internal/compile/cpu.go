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

// Native returns a unit that has been optimised as code that this processor can run.
func (u *Unit) Native(isa *vec.ISA) (*cpu.Kernel, error) {
	return generate(u, "the CPU back end", func() (*cpu.Kernel, error) { return cpu.Compile(u.Func, isa) })
}

func findCPU(name string) (emitter, error) {
	isa, ok := cpuTargets[name]
	if !ok {
		return nil, nil
	}
	return func(u *Unit, form Form) ([]byte, error) {
		return generate(u, "the CPU back end", func() ([]byte, error) {
			code, err := cpu.Generate(u.Func, isa())
			switch {
			case err != nil:
				return nil, err
			case form == ThreadIR:
				return []byte(code.Listing()), nil
			case form == Assembly:
				return assemblerSource(u.name, code.Bytes()), nil
			}
			return code.Bytes(), nil
		})
	}, nil
}

// assemblerSource returns machine code as input for the GNU assembler, whose object file any disassembler reads.
func assemblerSource(name string, code []byte) []byte {
	text := fmt.Appendf(nil, "\t.text\n\t.balign 64\n%q:\n", name)
	for line := range slices.Chunk(code, 16) {
		separator := "\t.byte "
		for _, b := range line {
			text, separator = strconv.AppendUint(append(text, separator+"0x"...), uint64(b), 16), ", "
		}
		text = append(text, '\n')
	}
	return text
}
