package opt_test

import (
	"context"
	"flag"
	"fmt"
	"testing"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/testing/randprog"
	"github.com/tilego/tilego/internal/testing/testenv"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random kernel")
	seeds     = flag.Uint64("seeds", 0, "how many random kernels to try, if not the usual few")
)

// forRandomKernels reports the first kernel on which check fails, shrunk.
func forRandomKernels(t *testing.T, check func(*randprog.Program) error) {
	t.Parallel()
	count := *seeds
	if count == 0 {
		count = 60
		if testenv.Thorough() {
			count = 150
		}
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		if check(randprog.Generate(seed)) != nil {
			small := randprog.Shrink(seed, func(p *randprog.Program) bool { return check(p) != nil })
			t.Fatalf("seed %d: %v\n%s\n%s", seed, check(small), small.Launch(), ir.Print(small.Func))
		}
	}
}

// interpreter returns a device that first lets prepare change the kernel and choose what to watch.
func interpreter(ctx context.Context, prepare func(*ir.Func, *interp.Options) error) randprog.Device {
	return func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error {
		var options interp.Options
		if err := prepare(f, &options); err != nil {
			return err
		}
		return interp.Run(ctx, f, grid, args, buffers, options)
	}
}

func TestPassesKeepMeaning(t *testing.T) {
	forRandomKernels(t, func(p *randprog.Program) error {
		want, err := p.Run(interpreter(t.Context(), func(*ir.Func, *interp.Options) error { return nil }))
		if err != nil {
			return err
		}
		got, err := p.Run(interpreter(t.Context(), func(f *ir.Func, _ *interp.Options) error {
			for name, run := range opt.Pipeline {
				run(f)
				if err := ir.Verify(f); err != nil {
					return fmt.Errorf("after %s: %w", name, err)
				}
			}
			return nil
		}))
		if err != nil {
			return err
		}
		return p.Compare(got, want)
	})
}

// TestFactsHold holds the analysis against every value that a kernel computes, as written and as optimised.
func TestFactsHold(t *testing.T) {
	forRandomKernels(t, func(p *randprog.Program) (broken error) {
		for _, pass := range []func(*ir.Func){func(*ir.Func) {}, optimize} {
			_, err := p.Run(interpreter(t.Context(), func(f *ir.Func, options *interp.Options) error {
				pass(f)
				facts := analysis.Analyze(f)
				options.OnValue = func(v *ir.Value, elements []uint64) {
					if what := untrue(facts.Of(v), v.Type, elements); what != "" && broken == nil {
						v.Name = "HERE"
						broken = fmt.Errorf("%s of %+v is untrue of %v in\n%s", what, facts.Of(v), elements[:min(len(elements), 64)], ir.Print(f))
					}
				}
				return nil
			}))
			if err != nil {
				return err
			}
		}
		return broken
	})
}

// untrue names a part of fact that does not hold of the elements.
func untrue(fact analysis.Fact, t ir.Type, elements []uint64) string {
	unit := uint64(1)
	if t.Elem == ir.Ptr {
		unit = uint64(t.Pointee.Bytes())
	}
	for _, x := range elements {
		if n := t.Elem.Signed(x); t.Elem.IsInt() && (n < fact.Min || n > fact.Max) {
			return "the range"
		}
	}
	for axis := range fact.Contiguity {
		stride, length := 1, 1
		if t.IsTile() {
			stride, length = t.Shape.Stride(axis), t.Shape.Dim(axis)
		}
		for i, x := range elements {
			at := int64(i / stride % length)
			inRun := at%fact.Contiguity[axis] != 0
			switch {
			case at%fact.Constancy[axis] != 0 && x != elements[i-stride]:
				return "the constancy"
			case !inRun && x%uint64(fact.Divisibility[axis]) != 0:
				return "the divisibility"
			case inRun && t.Elem.Wrap(x-elements[i-stride]-unit)%(unit<<32) != 0: // i32 offsets are taken not to wrap
				return "the contiguity"
			}
		}
	}
	return ""
}

// TestBarriersOrderAccesses watches every address of an optimised kernel, one program at a time.
func TestBarriersOrderAccesses(t *testing.T) {
	forRandomKernels(t, func(p *randprog.Program) error { return unordered(t.Context(), p, optimize) })
}

func TestAMissingBarrierIsSeen(t *testing.T) {
	for seed := range uint64(20) {
		if unordered(t.Context(), randprog.Generate(seed), opt.Clean) != nil {
			return
		}
	}
	t.Error("kernels with no implied barriers pass for ordered")
}

// unordered returns an error if two accesses meet with no barrier between them that orders them.
func unordered(ctx context.Context, p *randprog.Program, pass func(*ir.Func)) error {
	var w watcher
	_, err := p.Run(interpreter(ctx, func(f *ir.Func, options *interp.Options) error {
		pass(f)
		w = watcher{f: f, uses: f.UseCounts(), touches: map[uint64][]touch{}}
		options.OnAccess = w.access
		options.OnValue = func(v *ir.Value, _ []uint64) {
			if v == f.Body.Params[0] { // a program starts
				clear(w.touches)
			}
		}
		return nil
	}))
	if err != nil {
		return err
	}
	return w.err
}

// watcher holds the accesses since the last full barrier.
type watcher struct {
	f       *ir.Func
	uses    []int
	touches map[uint64][]touch // by address
	last    touch
	err     error
}

type touch struct {
	op       *ir.Op
	element  int
	run      int // counts the ops that have touched memory
	lanewise int // counts the lanewise barriers
}

func (w *watcher) access(op *ir.Op, element int, address uint64) {
	if op.Code == ir.OpBarrier {
		w.last.lanewise++
		if !op.Has(ir.Lanewise) {
			clear(w.touches)
		}
		return
	}
	if op != w.last.op || element <= w.last.element {
		w.last.run++
	}
	w.last.op, w.last.element = op, element
	for _, earlier := range w.touches[address] {
		if w.inAnyOrder(earlier.op, op) && earlier.op == op {
			return // it is known already
		}
		ordered := earlier.element == element && earlier.lanewise < w.last.lanewise
		if earlier.run != w.last.run && !ordered && !w.inAnyOrder(earlier.op, op) && w.err == nil {
			w.err = fmt.Errorf("element %d of a %v meets element %d of a %v in\n%s", earlier.element, earlier.op.Code, element, op.Code, ir.Print(w.f))
		}
	}
	w.touches[address] = append(w.touches[address], w.last)
}

func (w *watcher) inAnyOrder(a, b *ir.Op) bool {
	reads := func(op *ir.Op) bool { return op.Code == ir.OpLoad || op.Code == ir.OpViewLoad }
	if a.Code != ir.OpAtomic || b.Code != ir.OpAtomic {
		return reads(a) && reads(b)
	}
	update := a.Attr.(ir.Atomic).Update
	return update == b.Attr.(ir.Atomic).Update && update != ir.Exchange && w.uses[a.Result().ID]+w.uses[b.Result().ID] == 0
}

func optimize(f *ir.Func) { opt.Optimize(f, nil) }
