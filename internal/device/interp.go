package device

import (
	"context"
	"errors"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/interp"
)

func listInterp() []Info {
	return []Info{{Name: "interp", Model: "the reference interpreter", Units: 1}}
}

func openInterp(suffix string) (backend, Info, error) {
	if suffix != "" {
		return nil, Info{}, errors.New("there is only one interpreter")
	}
	return &host{compile: interpret}, listInterp()[0], nil
}

// interpret runs a kernel as it was written. No pass has touched it, so it is a reference for all of them.
func interpret(u *compile.Unit) (module, error) {
	return interpreted{u.Name(), "the interpreter", func(ctx context.Context, inv *invocation, args []uint64) error {
		options := interp.Options{Output: inv.output, Races: inv.options.Races}
		if trace := inv.options.Trace; trace != nil {
			options.Trace, options.TraceProgram = trace.Out, trace.Program
		}
		return interp.Run(ctx, u.Func, inv.grid, args, inv.memory, options)
	}}, nil
}
