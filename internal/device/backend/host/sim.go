package host

import (
	"context"
	"errors"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/opt/report"
)

// listedSimulations are the targets that List offers, and so those that tests run on. Any other can be opened too.
var listedSimulations = []string{"sm_80", "sm_90"}

// ListSim lists some simulated GPUs.
func ListSim() (infos []backend.Info) {
	for _, name := range listedSimulations {
		_, info, err := OpenSim(name)
		info.Missing = err
		infos = append(infos, info)
	}
	return infos
}

// OpenSim takes the name of a GPU's target.
func OpenSim(name string) (backend.Backend, backend.Info, error) {
	if name == "" {
		return nil, backend.Info{}, errors.New("name the GPU to simulate, as in sim:sm_90")
	}
	t, err := compile.GPUTarget(name)
	if err != nil {
		return nil, backend.Info{}, err
	}
	b, info := Simulator(t, sim.Run)
	info.Name, info.Target = "sim:"+name, name
	return b, info, nil
}

// Executor runs a launch of thread IR in the host's memory.
type Executor func(ctx context.Context, k *thread.Kernel, t *target.Target, grid [3]int, args []uint64, mem memory.Map) error

// Simulator returns a GPU whose code run executes.
func Simulator(t *target.Target, run Executor) (backend.Backend, backend.Info) {
	load := func(u *compile.Unit) (backend.Module, error) {
		if err := u.TranslatePTX(); err != nil {
			return nil, err
		}
		k, err := u.Lower(t)
		table := u.Report
		return interpreted{u.Name(), "the simulator", func(ctx context.Context, inv *backend.Invocation, args []uint64) error {
			return run(ctx, k, t, inv.Grid, args, slices.Concat(inv.Memory, logMemory(table, args)))
		}}, err
	}
	return loader(load), backend.Info{Name: "sim:" + t.Name, Model: "a simulated GPU", Target: t.Name, Units: 4, HostMemory: true}.Of(t)
}

// logMemory returns what the last arguments of a kernel that prints or asserts point at.
func logMemory(table *report.Table, args []uint64) memory.Map {
	if table == nil {
		return nil
	}
	log := args[len(args)-table.Params():]
	reach := memory.Map{{Name: "the failure record", Data: backend.ForeignBytes(log[0], report.FailureSize)}}
	if table.Prints() {
		reach = append(reach, memory.Buffer{Name: "the print buffer", Data: backend.ForeignBytes(log[1], report.PrintSize)})
	}
	return reach
}
