// Package emit writes a kernel out for a target, which needs no device.
//
// It is the only package that knows every writer. Devices import just their own, so a user's program does not link those
// that it could never run.
package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/target"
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

// Check reports whether f is one of the forms.
func (f Form) Check() error {
	if !slices.Contains([]Form{TileIR, ThreadIR, Assembly, Binary}, f) {
		return fmt.Errorf("unknown form %q; the forms are ir, thread, asm and bin", f)
	}
	return nil
}

// Target is a GPU or an instruction set.
type Target struct {
	Name   string
	Native bool // as for a device
	gpu    *target.Target
	isa    *vec.ISA
}

// Named returns the target with a name.
func Named(name string) (t Target, err error) {
	t = Target{Name: name, isa: compile.CPUSet(name)}
	switch {
	case t.isa != nil:
		t.Native = true
	case compile.GPUFamily(name) == "":
		err = fmt.Errorf("unknown target %q; the targets are %s and their kin", name, strings.Join(Targets(), ", "))
	default:
		t.gpu, err = compile.GPUTarget(name)
	}
	return t, err
}

// Of returns the target that a device compiles for.
func Of(d *device.Device) (Target, error) {
	switch info := d.Info(); {
	case info.Target == "":
		return Target{}, fmt.Errorf("device %s interprets kernels, and has no target", info.Name)
	case d.GPU() != nil:
		return Target{Name: info.Target, Native: info.Native, gpu: d.GPU()}, nil
	default:
		return Named(info.Target)
	}
}

// Write is [Target.Write] for the target with a name.
func Write(u *compile.Unit, name string, form Form) ([]byte, error) {
	t, err := Named(name)
	if err != nil {
		return nil, err
	}
	return t.Write(u, form)
}

// Write optimises u and writes it out.
func (t Target) Write(u *compile.Unit, form Form) ([]byte, error) {
	if err := form.Check(); err != nil {
		return nil, err
	}
	if t.gpu != nil && form != TileIR {
		return t.writeGPU(u, form)
	}
	if err := u.Optimize(t.gpu); err != nil {
		return nil, err
	}
	if form == TileIR {
		return []byte(ir.Print(u.Func)), nil
	}
	return writeCPU(u, t.isa, form)
}

// Explain is Write with every stage kept. The values are those of [compile.Unit.Explain].
func (t Target) Explain(u *compile.Unit, values ...uint64) (*compile.Explanation, error) {
	e, err := u.Explain(t.isa, t.gpu, t.writer(Assembly), values...)
	if err != nil || t.isa == nil {
		return e, err
	}
	text, err := writeCPU(u, t.isa, Assembly)
	e.Target = diag.Lines(string(text), nil)
	return e, err
}

func (t Target) writer(form Form) compile.Writer { return writers[compile.GPUFamily(t.Name)][form] }

func (t Target) writeGPU(u *compile.Unit, form Form) ([]byte, error) {
	k, err := u.Lower(t.gpu)
	switch {
	case err != nil:
		return nil, err
	case form == ThreadIR:
		return []byte(k.Header() + ir.Print(k.Func)), nil
	}
	return u.Write(t.writer(form), k, t.gpu)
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
		return assembly(u.Name(), code, isa.Arch), nil
	}
	return code.Bytes, nil
}
