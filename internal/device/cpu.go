package device

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/vec"
)

// listCPU calls the best instruction set plain "cpu".
func listCPU() []Info {
	sets := cpu.Supported()
	if len(sets) == 0 {
		return []Info{{Name: "cpu", Model: "the interpreter, since this processor has none of AVX2 with FMA, AVX-512 and NEON", Units: 1}}
	}
	var infos []Info
	for _, isa := range sets {
		infos = append(infos, describeCPU(isa))
	}
	infos[0].Name = "cpu"
	return infos
}

func describeCPU(isa *vec.ISA) Info {
	cores := runtime.GOMAXPROCS(0)
	return Info{Name: "cpu:" + isa.Name, Model: fmt.Sprintf("%d-core CPU", cores), Target: compile.CPUTarget(isa), Units: cores}
}

func openCPU(set string) (backend, Info, error) {
	sets := cpu.Supported()
	switch {
	case set == "" && len(sets) == 0:
		return &host{compile: interpret}, listCPU()[0], nil
	case set == "":
		return native(sets[0]), listCPU()[0], nil
	}
	names := []string{"cpu"}
	for _, isa := range sets {
		if isa.Name == set {
			return native(isa), describeCPU(isa), nil
		}
		names = append(names, "cpu:"+isa.Name)
	}
	return nil, Info{}, fmt.Errorf("this processor runs only %s", strings.Join(names, ", "))
}

func native(isa *vec.ISA) backend {
	return &host{compile: func(u *compile.Unit) (module, error) {
		if err := u.Optimize(); err != nil {
			return nil, err
		}
		k, err := u.Native(isa)
		return nativeModule{k}, err
	}}
}

type nativeModule struct{ kernel *cpu.Kernel }

func (m nativeModule) prepare(inv *invocation) (launch, error) {
	return &task{args: inv.args, atomic: inv.grid == [3]int{1, 1, 1}, run: func(ctx context.Context, args []uint64) error {
		return m.kernel.Run(ctx, inv.grid, args)
	}}, nil
}

func (m nativeModule) close() error { return m.kernel.Close() }
