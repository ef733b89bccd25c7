package host

import (
	"cmp"
	"context"
	"errors"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/interp"
)

// ListInterp lists the interpreter.
func ListInterp() []backend.Info {
	return []backend.Info{{Name: "interp", Model: "the reference interpreter", Units: 1, HostMemory: true}}
}

// OpenInterp opens the interpreter.
func OpenInterp(suffix string) (backend.Backend, backend.Info, error) {
	if suffix != "" {
		return nil, backend.Info{}, errors.New("there is only one interpreter")
	}
	return loader(interpret), ListInterp()[0], nil
}

// interpret runs a kernel as it was written. No pass has touched it, so it is a reference for all of them.
func interpret(u *compile.Unit) (backend.Module, error) {
	return interpreted{u.Name(), "the interpreter", func(ctx context.Context, inv *backend.Invocation, args []uint64) (err error) {
		options := interp.Options{Output: inv.Output, Races: inv.Races, Trace: inv.Trace, TraceProgram: inv.TraceProgram}
		var blocks []backend.Block
		options.Alloc = func(size int64) ([]byte, error) {
			block, err := backend.HostAlloc(size)
			blocks = append(blocks, block)
			return block.Host, err
		}
		defer func() {
			for _, block := range blocks {
				if block.Free != nil {
					err = cmp.Or(err, block.Free())
				}
			}
		}()
		return interp.Run(ctx, u.Func, inv.Grid, args, inv.Memory, options)
	}}, u.TranslatePTX()
}
