package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"strings"
	"sync"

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
	model := cmp.Or(cpu.Name(), "CPU")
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
		return processor{native(sets[0])}, ListCPU()[0], cpu.Usable()
	}
	names := []string{"cpu"}
	for _, isa := range sets {
		if isa.Name == set {
			return processor{native(isa)}, describeCPU(isa), cpu.Usable()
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
		m := &nativeModule{kernels: map[int]*cpu.Kernel{1: k}, whole: taskOf(k, 1)}
		if cpu.MayDivide(u.Func) {
			m.divide = func(parts int) (*cpu.Kernel, error) { return u.NativeInParts(isa, parts) }
			m.tasks = map[int]task{}
		}
		return m, err
	}
}

type nativeModule struct {
	whole  task                                 // that each launch copies, unless it leaves cores idle
	divide func(parts int) (*cpu.Kernel, error) // nil if the kernel has no large products

	mutex   sync.Mutex
	kernels map[int]*cpu.Kernel // by the parts into which they cut a program
	tasks   map[int]task        // by the most parts that a launch has cores for
}

func taskOf(k *cpu.Kernel, parts int) task {
	t := task{run: func(ctx context.Context, inv *backend.Invocation, args []uint64) error {
		return k.Run(ctx, [3]int{inv.Grid[0] * parts, inv.Grid[1], inv.Grid[2]}, args)
	}}
	if parts == 1 {
		t.start = k.Start
	}
	return t
}

func (m *nativeModule) Prepare(inv *backend.Invocation) (backend.Launch, error) {
	chosen, err := m.taskFor(inv.Grid)
	if err != nil {
		return nil, err
	}
	t := backend.Reuse[task](inv)
	*t, t.inv = chosen, inv
	if inv.Grid != [3]int{1, 1, 1} {
		t.start = nil
	}
	return t, nil
}

// taskFor cuts the programs of a grid into as many parts as there are cores for and as pay, a power of two.
func (m *nativeModule) taskFor(grid [3]int) (task, error) {
	if m.divide == nil || slices.Min(grid[:]) < 1 {
		return m.whole, nil
	}
	room := runtime.GOMAXPROCS(0) / grid[0] / grid[1] / grid[2]
	if room < 2 {
		return m.whole, nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.inParts(1 << (bits.Len(uint(room)) - 1))
}

func (m *nativeModule) inParts(most int) (task, error) {
	if most == 1 || m.kernels == nil {
		return m.whole, nil
	}
	t, known := m.tasks[most]
	if known {
		return t, nil
	}
	k, err := m.divide(most)
	switch {
	case err != nil:
	case k != nil:
		m.kernels[most], t = k, taskOf(k, most)
	default:
		t, err = m.inParts(most / 2)
	}
	if err == nil {
		m.tasks[most] = t
	}
	return t, err
}

func (m *nativeModule) Close() (err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, k := range m.kernels {
		err = errors.Join(err, k.Close())
	}
	m.kernels = nil
	return err
}
