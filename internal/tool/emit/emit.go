// Package emit writes a kernel out for a target that is given by name, with no device.
//
// It is the only package that knows every writer. Devices import just their own, so a user's program does not link those
// that it could never run.
package emit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/write/amdgcn"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
	"github.com/tilego/tilego/internal/gpu/write/visa"
	"github.com/tilego/tilego/internal/ir"
)

// Form is how far along the way to a target a kernel is written out.
type Form string

// The forms.
const (
	TileIR   Form = "ir"     // after the optimiser
	ThreadIR Form = "thread" // for a CPU, the vector IR
	Assembly Form = "asm"
	Binary   Form = "bin" // what the device loads
)

// writers is keyed by [compile.GPUFamily].
var writers = map[string]map[Form]compile.Writer{
	"sm_":    {Assembly: ptx.Write, Binary: ptx.Write},
	"gfx":    {Assembly: amdgcn.Write, Binary: hsaco.Write},
	"vulkan": {Assembly: spirv.WriteText, Binary: spirv.Write},
	"opencl": {Assembly: spirv.WriteText, Binary: spirv.Write},
	"visa-":  {Assembly: visa.Write, Binary: visa.Wrap},
}

// Targets returns the names of some targets of each family.
func Targets() []string { return slices.Concat(compile.GPUTargets(), compile.CPUTargets()) }

// Check reports whether Write knows a target and a form.
func Check(target string, form Form) error {
	switch {
	case !slices.Contains([]Form{TileIR, ThreadIR, Assembly, Binary}, form):
		return fmt.Errorf("unknown form %q; the forms are ir, thread, asm and bin", form)
	case compile.CPUSet(target) != nil:
		return nil
	case compile.GPUFamily(target) == "":
		return fmt.Errorf("unknown target %q; the targets are %s and their kin", target, strings.Join(Targets(), ", "))
	}
	_, err := compile.GPUTarget(target)
	return err
}

// Write optimises u and writes it out for a target.
func Write(u *compile.Unit, target string, form Form) ([]byte, error) {
	if err := Check(target, form); err != nil {
		return nil, err
	}
	isa := compile.CPUSet(target)
	if isa == nil && form != TileIR {
		return writeGPU(u, target, form)
	}
	if err := u.Optimize(); err != nil {
		return nil, err
	}
	if form == TileIR {
		return []byte(ir.Print(u.Func)), nil
	}
	return writeCPU(u, isa, form)
}

// Explain is Write with every stage kept. The values are those of [compile.Unit.Explain].
func Explain(u *compile.Unit, target string, values ...uint64) (*compile.Explanation, error) {
	if err := Check(target, Assembly); err != nil {
		return nil, err
	}
	return u.Explain(target, writers[compile.GPUFamily(target)][Assembly], values...)
}

func writeGPU(u *compile.Unit, name string, form Form) ([]byte, error) {
	t, err := compile.GPUTarget(name)
	if err != nil {
		return nil, err
	}
	k, err := u.Lower(t)
	switch {
	case err != nil:
		return nil, err
	case form == ThreadIR:
		return []byte(k.Header() + ir.Print(k.Func)), nil
	}
	return u.Write(writers[compile.GPUFamily(name)][form], k, t)
}

func writeCPU(u *compile.Unit, isa *vec.ISA, form Form) ([]byte, error) {
	if form == ThreadIR {
		return u.Listing(isa)
	}
	code, err := u.Generate(isa)
	switch {
	case err != nil:
		return nil, err
	case form == Assembly:
		return fmt.Appendf(nil, "\t.text\n\t.balign 64\n%q:\n%s", u.Name(), ByteDirectives(code.Bytes)), nil
	}
	return code.Bytes, nil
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
