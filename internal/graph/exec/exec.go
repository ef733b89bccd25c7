// Package exec is the back end that runs a static function as fused kernels.
//
// A plan is the launches, and a place in one arena for each buffer between them. It owns no memory but its constants, which
// plans share. A run borrows a workspace, which is a stream and an arena, and so runs overlap freely. The first run of a
// plan in a workspace binds its launches to addresses, and from the second on they are one captured launch.
//
// A run waits for its work, so what it was given and what it gives back is not in use when it returns.
package exec

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"unique"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/codegen"
	"github.com/tilego/tilego/internal/graph/exchange"
	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/run"
	"github.com/tilego/tilego/internal/graph/simplify"
	"github.com/tilego/tilego/internal/tiling"
)

// Options are the user's choices.
type Options struct {
	Products prim.Elem // the type to which float32 operands of products are rounded, or Unknown
	Fast     bool      // or they may be cut to TF32
	Tuned    bool      // every plan takes the best tiles at once
}

// Backend holds what the plans of one model share. It is safe for use by many goroutines.
type Backend struct {
	Options
	dev       *device.Device
	machine   tiling.Machine
	constants constants
	history   codegen.History

	running chan struct{} // has a token for each workspace that is in use

	mu         sync.Mutex
	workspaces []*workspace     // those that are idle
	spares     []*device.Buffer // that held the results of earlier stages
	closed     bool
}

// New returns a back end for a device.
func New(dev *device.Device, o Options) *Backend {
	const overlapping = 4
	return &Backend{
		Options: o, dev: dev, machine: tiling.MachineOf(dev.Info()), constants: constants{turn: make(chan struct{}, 1)},
		running: make(chan struct{}, max(overlapping, runtime.GOMAXPROCS(0))),
	}
}

// Close frees the constants and the workspaces.
func (b *Backend) Close() error {
	b.mu.Lock()
	workspaces, spares := b.workspaces, b.spares
	b.workspaces, b.spares, b.closed = nil, nil, true
	b.mu.Unlock()
	err := b.constants.close()
	for _, w := range workspaces {
		err = cmp.Or(err, w.close())
	}
	for _, spare := range spares {
		err = cmp.Or(err, spare.Close())
	}
	return err
}

// plan is a static function as launches.
type plan struct {
	*Backend
	steps   []*step
	params  []*fuse.Buffer
	results []result
	wasted  float64 // see loss

	fixed   map[*fuse.Buffer]*constant
	offsets map[*fuse.Buffer]int // in the arena, of all other buffers but the parameters
	aliases map[*fuse.Buffer]*fuse.Buffer
	arena   int // its size

	mu       sync.Mutex
	bindings map[*workspace][]*binding
}

type result struct {
	place  run.Place
	known  *prim.Array  // if it needs no kernel
	buffer *fuse.Buffer // otherwise
}

// step is a launch of a generated kernel, or a call of a user's.
type step struct {
	codegen.Launch
	kernel *fuse.Kernel
	joined bool // it does the work of several
	leads  bool // it lets the next step start at once

	outline *Outline
	source  unique.Handle[string] // has all plans share one copy of Source

	settled uint64 // a bit for each of its buffers that no launch writes while it runs
}

// Plan makes the kernels' source and prepares the constants. The kernels are compiled by the first run.
func (b *Backend) Plan(ctx context.Context, f *prim.Func, places []run.Place) (run.Plan, error) {
	p, err := b.plan(ctx, f, places, b.Tuned)
	if err != nil || p.wasted == 0 {
		return p, err
	}
	m := &makeshift{tuned: func(ctx context.Context) (*plan, error) { return b.plan(ctx, f, places, true) }}
	m.current.Store(p)
	return m, nil
}

func (b *Backend) plan(ctx context.Context, f *prim.Func, places []run.Place, tuned bool) (_ *plan, err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = fmt.Errorf("internal error in the graph compiler, which is a bug in tilego: %v\n%s", bug, debug.Stack())
		}
	}()
	f = simplify.Func(f, simplify.Options{Units: b.machine.Units, CPU: !b.machine.GPU(), Products: b.Products})
	results, computed := make([]result, len(places)), &prim.Func{Params: f.Params}
	for i, n := range f.Results {
		results[i].place = places[i]
		if n.Op == prim.Const && n.Bytes() <= prim.Resident && places[i] == run.Host {
			results[i].known = n.Attr.Data
		} else {
			computed.Results = append(computed.Results, n)
		}
	}
	program := fuse.Func(computed, fuse.Options{
		GPU: b.machine.GPU(), Panels: b.dev.Info().Native && !b.machine.GPU(), Products: b.Products, Prepare: true, Pairs: prefersPairs(b.dev.Info()),
		InPlace: slices.ContainsFunc(places, func(place run.Place) bool { return place >= 0 }), Fast: b.Fast,
	})
	for i, buffers := 0, program.Results; i < len(results); i++ {
		if results[i].known == nil {
			results[i].buffer, buffers = buffers[0], buffers[1:]
		}
	}
	p, err := b.newPlan(program, results, tuned)
	if err != nil {
		return nil, err
	}
	if err := b.constants.resolve(ctx, p); err != nil {
		return nil, err
	}
	p.forgetGraph()
	return p, nil
}

func (b *Backend) newPlan(program *fuse.Program, results []result, tuned bool) (*plan, error) {
	p := &plan{Backend: b, params: program.Params, results: results, fixed: map[*fuse.Buffer]*constant{}, bindings: map[*workspace][]*binding{}}
	kernels := p.overwriteInPlace(exchange.Overlap(p.schedule(program.Kernels)))
	for _, k := range kernels {
		if k.Call != nil {
			p.steps = append(p.steps, &step{kernel: k})
			continue
		}
		launches, err := codegen.Kernel(k, codegen.Options{
			Machine: b.machine, History: &b.history, Tuned: tuned, Rough: b.Products != prim.Unknown, Fast: b.Fast,
		})
		if err != nil {
			return nil, err
		}
		for _, l := range launches {
			p.steps = append(p.steps, &step{Launch: l, kernel: k})
		}
	}
	p.joinUpdates()
	p.joinNeighbours()
	p.markLeaders()
	p.markSettled()
	p.placeBuffers()
	p.wasted = p.loss()
	return p, nil
}

// buffers returns all that a step touches.
func (s *step) buffers() []*fuse.Buffer {
	buffers := s.kernel.Operand
	for _, arg := range s.Args {
		if arg.Buffer != nil {
			buffers = append(buffers, arg.Buffer)
		}
	}
	return buffers
}
