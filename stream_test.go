package tilego_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tilego/tilego"
)

func TestClosingWaitsForQueuedWork(t *testing.T) {
	everywhere(t, func(r rig) {
		in, out := r.ints(1, 2, 3), r.ints(0, 0, 0)
		call := must(r.kernel("Scale").Bind(tilego.Grid{3}, out, in, 2, 1))
		for range 300 {
			r.ok(call.Launch(r.s))
		}
		r.ok(in.Close())
		r.ok(r.program.Close())
		r.fails(call.Launch(r.s), "argument in: the tensor is closed")
		r.fails(r.kernel("Scale").Launch(r.s, tilego.Grid{1}, out, out, 2, 1), "kernel Scale is closed")
		holds(r, out, 2, 4, 6)
	})
}

func TestCallKeepsWhatWasDropped(t *testing.T) {
	everywhere(t, func(r rig) {
		out := r.ints(0, 0)
		graph := must(r.dev.Capture(func(s *tilego.Stream) error {
			return must(must(tilego.Load(files)).Kernel("Scale")).Launch(s, tilego.Grid{2}, out, r.ints(4, 5), 2, 1)
		}))
		runtime.GC()
		runtime.GC()
		r.ok(graph.Launch(r.s))
		holds(r, out, 8, 10)
	})
}

func TestClosedDevice(t *testing.T) {
	everywhere(t, func(r rig) {
		x, s := r.ints(1), must(r.dev.NewStream())
		call := must(r.kernel("Count").Bind(tilego.Grid{2}, x, 1))
		r.ok(call.Launch(s))
		r.ok(r.dev.Close())
		for i, err := range []error{
			call.Launch(s), s.Wait(r.Context()), x.Read(r.Context(), r.s, []int32{0}),
			second(tilego.Zeros[bool](r.dev, 1)), second(r.dev.NewStream()), second(r.kernel("Count").Bind(tilego.Grid{1}, x, 1)),
		} {
			if !errors.Is(err, tilego.ErrClosed) {
				r.Errorf("use %d gave %v", i, err)
			}
		}
		r.ok(errors.Join(x.Close(), s.Close(), r.program.Close()))
	})
}

func TestManyGoroutines(t *testing.T) {
	everywhere(t, func(r rig) {
		const goroutines, rounds = 8, 25
		counter, k := r.ints(0), r.kernel("Count")
		var group sync.WaitGroup
		for g := range goroutines {
			group.Go(func() {
				own := must(r.dev.NewStream())
				for i := range rounds {
					private := r.ints(0)
					err := errors.Join(k.Launch(r.s, tilego.Grid{1 + i%2}, counter, 2-i%2), k.Launch(own, tilego.Grid{3}, private, g))
					if got := []int32{0}; err != nil || private.Read(r.Context(), own, got) != nil || got[0] != int32(3*g) {
						r.Errorf("goroutine %d got %v, %v", g, got, err)
					}
				}
				if err := own.Close(); err != nil {
					r.Error(err)
				}
			})
		}
		group.Wait()
		holds(r, counter, 2*goroutines*rounds)
	})
}

func TestEvents(t *testing.T) {
	everywhere(t, func(r rig) {
		x, other := r.ints(0), must(r.dev.NewStream())
		start := must(other.Record())
		r.ok(r.kernel("Count").Launch(other, tilego.Grid{500}, x, 1))
		end := must(other.Record())
		r.ok(r.s.Await(end))
		r.ok(r.kernel("Scale").Launch(r.s, tilego.Grid{1}, x, x, 2, 1))
		holds(r, x, 1000)
		forward, backward := must(end.Since(r.Context(), start)), must(start.Since(r.Context(), end))
		if forward < 0 || forward != -backward {
			r.Errorf("got %v one way and %v the other", forward, backward)
		}
		r.ok(end.Close())
		r.fails(r.s.Await(end), "the event is closed")
	})
}

func TestGraph(t *testing.T) {
	everywhere(t, func(r rig) {
		var text strings.Builder
		r.dev.SetOutput(&text)
		x, seen := r.ints(3), r.ints(0)
		graph := must(r.dev.Capture(func(s *tilego.Stream) error {
			r.fails(s.Wait(r.Context()), "cannot wait")
			return errors.Join(
				r.kernel("Count").Launch(s, tilego.Grid{2}, x, -1), seen.CopyFrom(s, x),
				r.kernel("Positive").Launch(s, tilego.Grid{1}, x), r.kernel("Say").Launch(s, tilego.Grid{1}, 7))
		}))
		holds(r, x, 3)
		r.ok(graph.Launch(r.s))
		holds(r, seen, 1)
		r.ok(graph.Launch(r.s))
		r.fails(r.s.Wait(r.Context()), "-1 is not positive")
		if want := "7 from 0\n7 from 0\n"; text.String() != want {
			r.Errorf("printed %q, want %q", text.String(), want)
		}
		r.ok(seen.Close())
		r.fails(graph.Launch(r.s), "the tensor is closed")
		holds(r, x, -1)
		r.ok(graph.Close())
		r.fails(graph.Launch(r.s), "the graph is closed")
	})
}

// A graph that does not print is one launch, in which each kernel still has a failure of its own.
func TestGraphAsOneLaunch(t *testing.T) {
	everywhere(t, func(r rig) {
		for _, programs := range []int{1, 3} {
			good, x, seen := r.ints(1), r.ints(int32(programs)+1), r.ints(0)
			graph := must(r.dev.Capture(func(s *tilego.Stream) error {
				return errors.Join(
					r.kernel("Positive").Launch(s, tilego.Grid{1}, good), r.kernel("Count").Launch(s, tilego.Grid{programs}, x, -1),
					seen.CopyFrom(s, x), r.kernel("Positive").Launch(s, tilego.Grid{1}, x))
			}))
			r.ok(errors.Join(graph.Launch(r.s), r.s.Wait(r.Context())))
			holds(r, seen, 1)
			r.ok(errors.Join(graph.Launch(r.s), graph.Close(), good.Close()))
			r.fails(r.s.Wait(r.Context()), fmt.Sprint(1-programs, " is not positive"))
			holds(r, seen, int32(1-programs))
		}
	})
}

func TestForeignStream(t *testing.T) {
	everywhere(t, func(r rig) {
		owner := must(r.dev.NewStream())
		if owner.Handle() == 0 {
			r.fails(second(r.dev.WrapStream(1)), "no foreign streams")
			return
		}
		x := r.ints(0)
		for _, handle := range []uintptr{owner.Handle(), 0} {
			wrapped := must(r.dev.WrapStream(handle))
			r.ok(r.kernel("Count").Launch(wrapped, tilego.Grid{3}, x, 1))
			r.ok(wrapped.Close())
		}
		r.ok(r.kernel("Count").Launch(owner, tilego.Grid{1}, x, 1))
		r.ok(owner.Close())
		holds(r, x, 7)
	})
}
