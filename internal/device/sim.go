package device

import (
	"context"
	"errors"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/opt/report"
)

// listedSimulations are the targets that List offers, and so those that tests run on. Any other can be opened too.
var listedSimulations = []string{"sm_80", "sm_90"}

func listSim() (infos []Info) {
	for _, name := range listedSimulations {
		infos = append(infos, describeSim(name))
	}
	return infos
}

func describeSim(target string) Info {
	return Info{Name: "sim:" + target, Model: "a simulated GPU", Target: target, Units: 4}
}

func openSim(name string) (backend, Info, error) {
	if name == "" {
		return nil, Info{}, errors.New("name the GPU to simulate, as in sim:sm_90")
	}
	t, err := compile.GPUTarget(name)
	if err != nil {
		return nil, Info{}, err
	}
	return simulating(t, sim.Run), describeSim(name), nil
}

// Executor runs a launch of thread IR in the host's memory.
type Executor func(ctx context.Context, k *thread.Kernel, t *target.Target, grid [3]int, args []uint64, mem memory.Map) error

// Simulate opens a device that is like sim but for its executor, so that tests can run what a writer makes.
func Simulate(t *target.Target, run Executor) (*Device, error) {
	return newDevice(simulating(t, run), describeSim(t.Name))
}

func simulating(t *target.Target, run Executor) backend {
	return &host{compile: func(u *compile.Unit) (module, error) {
		k, err := u.Lower(t)
		logs := u.Report != nil
		return interpreted{u.Name(), "the simulator", func(ctx context.Context, inv *invocation, args []uint64) error {
			reach := inv.memory
			if logs {
				log := foreignBytes(args[len(args)-len(logEntry{})], report.Size)
				reach = append(slices.Clip(reach), memory.Buffer{Name: "the log", Data: log})
			}
			return run(ctx, k, t, inv.grid, args, reach)
		}}, err
	}}
}
