package compile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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

// family is a set of targets with one back end.
type family struct {
	examples []string
	find     func(name string) (emitter, error) // gives nil for a name that is not the family's
}

// emitter writes out a unit that has been optimised.
type emitter func(*Unit, Form) ([]byte, error)

var families = []family{
	{gpuExamples(), findGPU},
	{slices.Sorted(maps.Keys(cpuTargets)), findCPU},
}

// Targets returns the names of some targets of each family.
func Targets() (names []string) {
	for _, f := range families {
		names = append(names, f.examples...)
	}
	return names
}

func emitterFor(target string, form Form) (emitter, error) {
	if !slices.Contains([]Form{TileIR, ThreadIR, Assembly, Binary}, form) {
		return nil, fmt.Errorf("unknown form %q; the forms are ir, thread, asm and bin", form)
	}
	for _, f := range families {
		if emit, err := f.find(target); emit != nil || err != nil {
			return emit, err
		}
	}
	return nil, fmt.Errorf("unknown target %q; the targets are %s and their kin", target, strings.Join(Targets(), ", "))
}

// CheckOutput reports whether Emit knows a target and a form.
func CheckOutput(target string, form Form) error {
	_, err := emitterFor(target, form)
	return err
}

// Emit optimises u and writes it out for a target.
func (u *Unit) Emit(target string, form Form) ([]byte, error) {
	emit, err := emitterFor(target, form)
	if err != nil {
		return nil, err
	}
	if err := u.Optimize(); err != nil {
		return nil, err
	}
	if form == TileIR {
		return []byte(ir.Print(u.Func)), nil
	}
	return emit(u, form)
}

// generate runs a stage of a back end, and names the kernel in its error.
func generate[T any](u *Unit, stage string, run func() (T, error)) (result T, err error) {
	err = Guard(u.name, stage, func() (err error) {
		if result, err = run(); err != nil {
			return u.named(err)
		}
		return nil
	})
	return result, err
}
