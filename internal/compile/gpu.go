package compile

import (
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
)

// gpuFamilies are the GPU targets, by the prefix of their names. All families share the lowering, and differ in their writers.
var gpuFamilies = []struct {
	prefix   string
	examples []string
	parse    func(name string) (*target.Target, error)
}{
	{"sm_", []string{"sm_80", "sm_90"}, target.Parse},
	{"gfx", []string{"gfx942", "gfx1100"}, target.ParseAMD},
	{"vulkan", []string{"vulkan"}, target.ParseSPIRV},
	{"opencl", []string{"opencl"}, target.ParseSPIRV},
	{"visa-", []string{"visa-dg2", "visa-pvc"}, target.ParseIntel},
}

// Writer turns thread IR into a target's text or binary.
type Writer = func(*thread.Kernel, *target.Target) ([]byte, error)

// GPUTargets returns the names of some targets of each family.
func GPUTargets() (names []string) {
	for _, f := range gpuFamilies {
		names = append(names, f.examples...)
	}
	return names
}

// GPUFamily returns the prefix that a target's name shares with its family, or "" if it names no GPU.
func GPUFamily(name string) string {
	for _, f := range gpuFamilies {
		if strings.HasPrefix(name, f.prefix) {
			return f.prefix
		}
	}
	return ""
}

// GPUTarget returns a new description of the GPU target with the given name.
func GPUTarget(name string) (*target.Target, error) {
	for _, f := range gpuFamilies {
		if strings.HasPrefix(name, f.prefix) {
			return f.parse(name)
		}
	}
	return nil, fmt.Errorf("unknown GPU target %q; the targets are %s and their kin", name, strings.Join(GPUTargets(), ", "))
}

// Lower optimises u and returns its thread IR. It uses u.Func up.
func (u *Unit) Lower(t *target.Target) (*thread.Kernel, error) {
	if err := u.Optimize(t); err != nil {
		return nil, err
	}
	return u.lower(t)
}

func (u *Unit) lower(t *target.Target) (*thread.Kernel, error) {
	return generate(u, "the GPU lowering", func() (*thread.Kernel, error) {
		k, err := lower.Lower(u.Func, t, lower.Options{
			Warps: u.Options.Warps, WarpsHinted: u.Options.WarpsHinted, Stages: u.Options.Stages, StagesHinted: u.Options.StagesHinted,
			MaxRegisters: u.Options.MaxRegisters, Start: u.Options.Start, Cores: u.Options.Cores,
			Overlap: u.Options.Overlap, Lead: u.Options.Lead, Settled: u.Options.Settled,
			Watch: u.afterPass, WatchPlan: u.WatchPlan, Choices: u.choices,
		})
		if err != nil {
			return nil, err
		}
		if u.Aborts() {
			k.Aborts = &thread.Aborts{Record: len(k.Func.Body.Params) - 1, Messages: u.Report.Assertions()}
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

// generate runs a stage of a back end, and names the kernel in its error.
func generate[T any](u *Unit, stage string, run func() (T, error)) (result T, err error) {
	err = Guard(u.name, stage, func() (err error) {
		result, err = run()
		if err != nil {
			return u.named(err)
		}
		return nil
	})
	return result, err
}
