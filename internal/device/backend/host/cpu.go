package host

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/device/backend"
)

// ListCPU calls the best instruction set plain "cpu".
func ListCPU() []backend.Info {
	sets := cpu.Supported()
	if len(sets) == 0 {
		const model = "the interpreter, since this processor has none of AVX2 with FMA, AVX-512 and NEON"
		return []backend.Info{{Name: "cpu", Model: model, Units: 1, Native: true, HostMemory: true}}
	}
	var infos []backend.Info
	for _, isa := range sets {
		infos = append(infos, describeCPU(isa))
	}
	infos[0].Name = "cpu"
	return infos
}

func describeCPU(isa *vec.ISA) backend.Info {
	cores := runtime.GOMAXPROCS(0)
	model := cmp.Or(strings.Join(strings.Fields(processorName()), " "), "CPU")
	return backend.Info{
		Name: "cpu:" + isa.Name, Model: model, Target: compile.CPUTarget(isa), Units: cores, Native: true, HostMemory: true, Missing: cpu.Usable(),
	}
}

// OpenCPU takes the name of an instruction set, or none for the best.
func OpenCPU(set string) (backend.Backend, backend.Info, error) {
	sets := cpu.Supported()
	switch {
	case set == "" && len(sets) == 0:
		return loader(interpret), ListCPU()[0], nil
	case set == "":
		return native(sets[0]), ListCPU()[0], cpu.Usable()
	}
	names := []string{"cpu"}
	for _, isa := range sets {
		if isa.Name == set {
			return native(isa), describeCPU(isa), cpu.Usable()
		}
		names = append(names, "cpu:"+isa.Name)
	}
	return nil, backend.Info{}, fmt.Errorf("this processor runs only %s", strings.Join(names, ", "))
}

func native(isa *vec.ISA) loader {
	return func(u *compile.Unit) (backend.Module, error) {
		if err := u.Optimize(nil); err != nil {
			return nil, err
		}
		k, err := u.Native(isa)
		run := func(ctx context.Context, inv *backend.Invocation, args []uint64) error {
			return k.Run(ctx, inv.Grid, args)
		}
		return &nativeModule{k, task{run: run, start: k.Start}}, err
	}
}

type nativeModule struct {
	kernel *cpu.Kernel
	task   task // that each launch copies
}

func (m *nativeModule) Prepare(inv *backend.Invocation) (backend.Launch, error) {
	t := backend.Reuse[task](inv)
	*t, t.inv = m.task, inv
	if inv.Grid != [3]int{1, 1, 1} {
		t.start = nil
	}
	return t, nil
}

func (m *nativeModule) Close() error { return m.kernel.Close() }
