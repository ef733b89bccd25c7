package compile

import (
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/device/driver/hsaco"
	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/amdgcn"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
	"github.com/tilego/tilego/internal/gpu/write/spirv"
	"github.com/tilego/tilego/internal/gpu/write/visa"
	"github.com/tilego/tilego/internal/ir"
)

// gpuFamily is the GPU targets whose names have one prefix. All families share the lowering, and differ in their writers.
type gpuFamily struct {
	prefix           string
	examples         []string
	parse            func(name string) (*target.Target, error)
	assembly, binary Writer
}

// Writer turns thread IR into a target's text or binary.
type Writer = func(*thread.Kernel, *target.Target) ([]byte, error)

var gpuFamilies = []gpuFamily{
	{"sm_", []string{"sm_80", "sm_90"}, target.Parse, ptx.Write, ptx.Write},
	{"gfx", []string{"gfx942", "gfx1100"}, target.ParseAMD, amdgcn.Write, CodeObject},
	{"vulkan", []string{"vulkan"}, target.ParseSPIRV, spirv.WriteText, spirv.Write},
	{"opencl", []string{"opencl"}, target.ParseSPIRV, spirv.WriteText, spirv.Write},
	{"visa-", []string{"visa-dg2", "visa-pvc"}, target.ParseIntel, visa.Write, visa.Wrap},
}

// CodeObject is the Writer of what ROCm loads.
func CodeObject(k *thread.Kernel, t *target.Target) ([]byte, error) {
	module, err := amdgcn.Write(k, t)
	if err != nil {
		return nil, err
	}
	return hsaco.Build(module, t.AMD)
}

func gpuExamples() (names []string) {
	for _, f := range gpuFamilies {
		names = append(names, f.examples...)
	}
	return names
}

func gpuFamilyOf(name string) *gpuFamily {
	for i, f := range gpuFamilies {
		if strings.HasPrefix(name, f.prefix) {
			return &gpuFamilies[i]
		}
	}
	return nil
}

// GPUTarget returns a new description of the GPU target with the given name.
func GPUTarget(name string) (*target.Target, error) {
	f := gpuFamilyOf(name)
	if f == nil {
		return nil, fmt.Errorf("unknown GPU target %q; the targets are %s and their kin", name, strings.Join(gpuExamples(), ", "))
	}
	return f.parse(name)
}

// Lower optimises u and returns its thread IR. It uses u.Func up.
func (u *Unit) Lower(t *target.Target) (*thread.Kernel, error) {
	if err := u.Optimize(); err != nil {
		return nil, err
	}
	return u.lower(t)
}

func (u *Unit) lower(t *target.Target) (*thread.Kernel, error) {
	return generate(u, "the GPU lowering", func() (*thread.Kernel, error) {
		k, err := lower.Lower(u.Func, t, lower.Options{Warps: u.Options.Warps, Stages: u.Options.Stages, Verify: u.Options.Verify, Choices: u.choices})
		if err != nil {
			return nil, err
		}
		if err := k.Fits(t); err != nil || !u.Options.Verify {
			return k, err
		}
		if err := thread.Verify(k, t); err != nil {
			panic(fmt.Errorf("bad thread IR afterwards: %w", err))
		}
		return k, nil
	})
}

// Write runs a writer on u's thread IR.
func (u *Unit) Write(write Writer, k *thread.Kernel, t *target.Target) ([]byte, error) {
	return generate(u, "the writer for "+t.Name, func() ([]byte, error) { return write(k, t) })
}

func findGPU(name string) (emitter, error) {
	f := gpuFamilyOf(name)
	if f == nil {
		return nil, nil
	}
	t, err := f.parse(name)
	if err != nil {
		return nil, err
	}
	return func(u *Unit, form Form) ([]byte, error) {
		k, err := u.lower(t)
		switch {
		case err != nil:
			return nil, err
		case form == ThreadIR:
			return []byte(k.Header() + ir.Print(k.Func)), nil
		case form == Assembly:
			return u.Write(f.assembly, k, t)
		}
		return u.Write(f.binary, k, t)
	}, nil
}
