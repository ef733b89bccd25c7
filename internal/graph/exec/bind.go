package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/lru"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/graph/codegen"
	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/run"
)

// kernels has the generated kernels of all models, by their source.
var kernels = lru.Cache[string, device.Kernel]{Limit: 2048}

// coarse is a kernel that is not compiled again for each remainder of a length.
type coarse struct{ front.Kernel }

func (coarse) Coarse() {}

func kernelOf(source string) (*device.Kernel, error) {
	return kernels.Get(source, func() (*device.Kernel, error) {
		files, err := sourcesOf(source)
		if err != nil {
			return nil, err
		}
		loaded, err := gosrc.Load(files)
		if i := slices.IndexFunc(loaded, func(k front.Kernel) bool { return k.Name() == codegen.Name }); i >= 0 {
			return device.NewKernel(coarse{loaded[i]}), nil
		}
		return nil, cmp.Or(err, errors.New("the generated source has no kernel"))
	})
}

// address is a place on the device.
type address struct {
	buffer *device.Buffer
	offset int64
}

func addressOf(v device.View) address { return address{v.Buffer, v.Offset} }

func (a address) plus(bytes int) address { return address{a.buffer, a.offset + int64(bytes)} }

// view returns the row-major tensor at a.
func (a address) view(t prim.Type) device.View {
	v := a.buffer.RowMajor(t.Elem.Typed(), run.Int64s(t.Shape))
	v.Offset = a.offset
	return v
}

func (a address) bytes(n int) device.View {
	return a.view(prim.Type{Elem: prim.Uint8, Shape: []int{n}})
}

// bindAll binds the steps on all cores. Most of the time goes to compiling, so the first step with each source starts first,
// and those that would only wait for it come last.
func (p *plan) bindAll(ctx context.Context, locate func(*fuse.Buffer) address) ([]run.Launcher, error) {
	var first, repeats []int
	seen := map[string]bool{}
	for i, s := range p.steps {
		if seen[s.Source] {
			repeats = append(repeats, i)
		} else {
			first, seen[s.Source] = append(first, i), true
		}
	}
	order := append(first, repeats...)
	calls, errs := make([]run.Launcher, len(order)), make([]error, len(order))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(order)) {
		workers.Go(func() {
			for n := int(next.Add(1)) - 1; n < len(order) && ctx.Err() == nil; n = int(next.Add(1)) - 1 {
				i := order[n]
				calls[i], errs[i] = p.steps[i].bind(p.dev, locate)
			}
		})
	}
	workers.Wait()
	return calls, cmp.Or(context.Cause(ctx), cmp.Or(errs...))
}

func (s *step) bind(dev *device.Device, locate func(*fuse.Buffer) address) (run.Launcher, error) {
	if user := s.kernel.Call; user != nil {
		views := make([]any, len(s.kernel.Operand))
		for i, b := range s.kernel.Operand {
			views[i] = locate(b).view(b.Node.Type)
		}
		bind := user.Attr.Launch.Bind
		if early := user.Attr.Launch.BindEarly; early != nil {
			bind = func(views []any) (any, error) { return early(views, s.settled) }
		}
		call, err := bind(views)
		if err != nil {
			return nil, user.Origin.Wrap(err)
		}
		return call.(run.Launcher), nil
	}
	args := make([]device.Arg, len(s.Args))
	for i, arg := range s.Args {
		args[i] = device.Scalar(arg.Elem.Typed(), arg.Bits)
		if arg.Buffer != nil {
			at := locate(arg.Buffer).plus(arg.Offset * arg.Elem.Bytes())
			args[i].View = device.View{Buffer: at.buffer, Elem: arg.Elem.Typed(), Offset: at.offset, Sizes: arg.Sizes, Strides: arg.Strides}
		}
	}
	var call run.Launcher
	k, err := kernelOf(s.Source)
	if err == nil { // every access goes through a tensor, whose bounds hold without the checks
		options := compile.Options{Warps: s.Warps, Stages: s.Stages, Unchecked: true, Overlap: true, Lead: s.leads, Settled: s.settled}
		call, err = k.Bind(dev, [3]int{s.Programs, 1, 1}, args, device.Options{Options: options})
	}
	if err != nil && !errors.Is(err, device.ErrClosed) && !errors.Is(err, device.ErrOutOfMemory) {
		err = s.kernel.Root.Origin.Wrap(fmt.Errorf("cannot compile the kernel for %v: %w\n%s", s.kernel.Root.Type, err, s.Source))
	}
	return call, err
}
