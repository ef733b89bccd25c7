package device

import (
	"context"
	"errors"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/gpu/sim"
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
	return &host{compile: func(u *compile.Unit) (module, error) {
		k, err := u.Lower(t)
		return interpreted{u.Name(), "the simulator", func(ctx context.Context, inv *invocation, args []uint64) error {
			return sim.Run(ctx, k, t, inv.grid, args, inv.memory)
		}}, err
	}}, describeSim(name), nil
}
