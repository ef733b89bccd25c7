package tilego_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tilego/tilego"
)

const notPositive = "-1 is not positive"

// double queues the doubling of in's first number, and returns the result's tensor, whose second number means nothing.
func (r rig) double(s *tilego.Stream, in *tilego.Tensor[int32], delay int) *tilego.Tensor[int32] {
	r.Helper()
	out := r.ints(7, 7)
	if err := r.kernel("Double").Launch(s, tilego.Grid{1}, out, in, delay); err != nil {
		r.Error(err)
	}
	return out
}

func first(ctx context.Context, s *tilego.Stream, x *tilego.Tensor[int32]) (int32, error) {
	got := make([]int32, x.Len())
	err := x.Read(ctx, s, got)
	return got[0], err
}

func (r rig) starts(x *tilego.Tensor[int32], want int32) {
	r.Helper()
	if got, err := first(r.Context(), r.s, x); got != want || err != nil {
		r.Errorf("got %d, %v; want %d", got, err, want)
	}
}

func (r rig) spoiled(x *tilego.Tensor[int32], want string) {
	r.Helper()
	r.fails(second(first(r.Context(), r.s, x)), want)
}

func elsewhere(do func()) {
	var group sync.WaitGroup
	group.Go(do)
	group.Wait()
}

func TestFailureFollowsTheData(t *testing.T) {
	everywhere(t, func(r rig) {
		other := must(r.dev.NewStream())
		bad, good := r.double(other, r.ints(-1), 0), r.double(other, r.ints(2), 0)
		r.ok(r.s.Await(must(other.Record())))
		derived, copied := r.double(r.s, bad, 0), r.ints(0, 0)
		r.ok(copied.CopyFrom(r.s, derived))
		for range 2 {
			for _, x := range []*tilego.Tensor[int32]{copied, derived, bad, must(bad.Slice(0, 1, 2))} {
				r.spoiled(x, notPositive)
			}
			r.starts(good, 4)
		}
		r.fails(other.Close(), notPositive)
		r.spoiled(r.double(r.s, bad, 0), notPositive)
	})
}

func TestOverwritingMendsATensor(t *testing.T) {
	everywhere(t, func(r rig) {
		spoil := func() *tilego.Tensor[int32] {
			x := r.double(r.s, r.ints(-1), 0)
			r.spoiled(x, notPositive)
			return x
		}
		x := spoil()
		r.ok(must(x.Slice(0, 0, 1)).Write(r.Context(), r.s, []int32{5}))
		r.starts(must(x.Slice(0, 0, 1)), 5)
		r.spoiled(x, notPositive)

		r.ok(x.CopyFrom(r.s, r.ints(6, 6)))
		r.starts(x, 6)

		x = spoil()
		r.ok(r.kernel("Double").Launch(r.s, tilego.Grid{1}, x, r.ints(4), 0))
		r.starts(x, 8)

		// A launch that was queued in ignorance may have counted on the first to write the rest.
		x = r.double(r.s, r.ints(-1), 0)
		r.ok(r.kernel("Race").Launch(r.s, tilego.Grid{1}, x))
		r.spoiled(x, notPositive)
	})
}

func TestOnlyASecondTryMendsATensor(t *testing.T) {
	everywhere(t, func(r rig) {
		spoilElsewhere := func(x *tilego.Tensor[int32]) {
			elsewhere(func() {
				_ = r.kernel("Double").Launch(r.s, tilego.Grid{1}, x, r.ints(-1), 0) // the wait tells
				r.fails(r.s.Wait(r.Context()), notPositive)
			})
		}
		// A pool hands a tensor from a request that has failed to the next.
		x := r.ints(0, 0)
		spoilElsewhere(x)
		r.ok(r.kernel("Double").Launch(r.s, tilego.Grid{1}, x, r.ints(4), 0))
		r.starts(x, 8)

		spoilElsewhere(x)
		r.ok(r.kernel("Race").Launch(r.s, tilego.Grid{1}, x)) // stores one element
		r.spoiled(x, notPositive)

		x = r.ints(0, 0, 0, 0)
		spoilElsewhere(x)
		r.ok(must(x.Strided(0, []int{2}, []int{3})).Write(r.Context(), r.s, []int32{1, 1}))
		r.spoiled(must(x.Slice(0, 1, 3)), notPositive)

		pinned, _, err := tilego.Pinned[int32](r.dev, 2)
		if err != nil {
			return // not every Vulkan driver has them
		}
		spoilElsewhere(pinned)
		r.ok(x.Close())
		x = r.ints(0, 0)
		r.ok(x.CopyFrom(r.s, pinned))
		r.spoiled(x, notPositive)
	})
}

func TestFailureSparesWhatWasOnlyRead(t *testing.T) {
	everywhere(t, func(r rig) {
		weights, out := r.ints(-1), r.ints(0, 0)
		own, next := must(out.Slice(0, 0, 1)), must(out.Slice(0, 1, 2))
		r.ok(r.kernel("Choose").Launch(r.s, tilego.Grid{1}, own, weights, r.ints(1)))
		r.spoiled(own, notPositive)
		r.starts(weights, -1)
		r.starts(next, 0)
	})
}

func TestAllWorkAfterAFailedEventFails(t *testing.T) {
	everywhere(t, func(r rig) {
		other := must(r.dev.NewStream())
		r.ok(r.kernel("Positive").Launch(other, tilego.Grid{1}, r.ints(-1)))
		elsewhere(func() { r.fails(other.Wait(r.Context()), notPositive) })
		r.ok(r.s.Await(must(other.Record())))
		var x, y *tilego.Tensor[int32]
		elsewhere(func() { x, y = r.double(r.s, r.ints(1), 0), r.double(r.s, r.ints(1), 0) })
		elsewhere(func() { r.spoiled(x, notPositive) })
		elsewhere(func() { r.spoiled(y, notPositive) })
		r.fails(r.s.Wait(r.Context()), notPositive)
		r.starts(r.double(r.s, r.ints(1), 0), 2)
		_ = r.dev.Close() // with the failures of goroutines that have ended
	})
}

func TestFailureEndsLaterLaunchesThatWaitForItsLock(t *testing.T) {
	everywhere(t, func(r rig) {
		if r.dev.Info().Target == "" {
			return // the interpreter finds the deadlock by itself
		}
		lock, count := r.ints(0), r.ints(0)
		call := must(r.straying().kernel("Stuck").Bind(tilego.Grid{9}, lock, count))
		for range 600 { // past some checkpoints
			if err := call.Launch(r.s); err != nil {
				r.fails(err, "the count is 2")
			}
		}
		_ = r.s.Wait(r.Context()) // unless a launch has told already
		r.spoiled(count, "the count is 2")
		r.fails(call.Launch(r.s), "the count is 2")

		r.ok(errors.Join(lock.Write(r.Context(), r.s, []int32{0}), count.Write(r.Context(), r.s, []int32{-100})))
		r.ok(call.Launch(r.s))
		r.starts(count, -91)
	})
}

func TestNobodyTakesAnothersFailure(t *testing.T) {
	everywhere(t, func(r rig) {
		r.ok(r.kernel("Positive").Launch(r.s, tilego.Grid{1}, r.ints(-1)))
		elsewhere(func() { r.fails(r.s.Wait(r.Context()), notPositive) })
		r.fails(r.s.Wait(r.Context()), notPositive)
		r.ok(r.s.Wait(r.Context()))

		bad := r.double(r.s, r.ints(-1), 0)
		elsewhere(func() { r.starts(r.double(r.s, r.ints(3), 0), 6) })
		r.spoiled(bad, notPositive)
	})
}

func TestFailedCheckReachesWhoeverReadsItsResult(t *testing.T) {
	everywhere(t, func(r rig) {
		other := must(r.dev.NewStream())
		r.ok(r.kernel("Positive").Launch(other, tilego.Grid{1}, r.ints(-1)))
		result := r.double(other, r.ints(1), 0)
		elsewhere(func() {
			r.starts(r.double(other, r.ints(3), 0), 6)
			r.spoiled(result, notPositive)
		})
		r.spoiled(result, notPositive)
		r.starts(result, 2)
	})
}

func TestEventCarriesAFailure(t *testing.T) {
	everywhere(t, func(r rig) {
		other := must(r.dev.NewStream())
		start := must(other.Record())
		r.double(other, r.ints(-1), 0)
		end := must(other.Record())
		r.ok(r.s.Await(end))
		r.fails(r.s.Wait(r.Context()), notPositive)
		r.fails(second(end.Since(r.Context(), start)), notPositive)
		r.fails(other.Close(), notPositive)
	})
}

func TestGraphKeepsFailuresApartOnTwoStreams(t *testing.T) {
	everywhere(t, func(r rig) {
		in, other := r.ints(-1), must(r.dev.NewStream())
		graph := must(r.dev.Capture(func(s *tilego.Stream) error { return r.kernel("Positive").Launch(s, tilego.Grid{1}, in) }))
		for range 20 {
			r.ok(errors.Join(graph.Launch(r.s), graph.Launch(other)))
			r.fails(r.s.Wait(r.Context()), notPositive)
			r.fails(other.Wait(r.Context()), notPositive)
		}
		r.ok(in.Write(r.Context(), r.s, []int32{1}))
		r.ok(errors.Join(graph.Launch(r.s), graph.Launch(other), r.s.Wait(r.Context()), other.Close()))
	})
}

func TestCloseLosesNothing(t *testing.T) {
	everywhere(t, func(r rig) {
		var text strings.Builder
		r.dev.SetOutput(&text)
		queue := func(n int32) *tilego.Stream {
			s := must(r.dev.NewStream())
			r.ok(r.kernel("Say").Launch(s, tilego.Grid{1}, n))
			r.double(s, r.ints(-n), 0)
			return s
		}
		r.fails(queue(1).Close(), notPositive)
		kept := queue(2)
		queue(3)
		runtime.GC()
		err := r.dev.Close()
		r.fails(err, "-2 is not positive")
		r.fails(err, "-3 is not positive")
		if _, ok := errors.AsType[*tilego.AssertionError](err); !ok {
			r.Errorf("got a %T", err)
		}
		for _, want := range []string{"1 from 0\n", "2 from 0\n", "3 from 0\n"} {
			if strings.Count(text.String(), want) != 1 {
				r.Errorf("printed %q, want %q once", text.String(), want)
			}
		}
		runtime.KeepAlive(kept)
	})
}

func TestReadAndWriteWaitForEveryStream(t *testing.T) {
	everywhere(t, func(r rig) {
		other, in := must(r.dev.NewStream()), r.ints(3)
		r.starts(r.double(other, in, 20000), 6)

		r.double(other, in, 20000)
		out := r.double(other, in, 0)
		r.ok(in.Write(r.Context(), r.s, []int32{-1}))
		r.starts(out, 6)
	})
}

var hostDevices = []string{"cpu", "interp", "sim:sm_90"}

func TestDeadlineEndsOnlyTheWait(t *testing.T) {
	r, flag := on(t, "cpu"), []int32{0}
	out := r.ints(0)
	r.ok(r.kernel("Forever").Launch(r.s, tilego.Grid{1}, out, must(tilego.Wrap(r.dev, flag))))
	later := r.double(r.s, out, 0)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	for _, err := range []error{r.s.Wait(ctx), second(first(ctx, r.s, later)), out.Write(ctx, r.s, []int32{9})} {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
	flag[0] = 1
	r.starts(later, 2)
}

func TestClosingStopsAnEndlessKernel(t *testing.T) {
	for _, name := range hostDevices {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := on(t, name)
			forever, s, out := r.kernel("Forever").With(tilego.Options{AllowRaces: true}), must(r.dev.NewStream()), r.ints(0)
			r.ok(forever.Launch(s, tilego.Grid{1}, out, r.ints(0)))
			dropped := r.double(s, r.ints(1), 0)
			if err := s.Close(); !errors.Is(err, tilego.ErrClosed) {
				t.Errorf("closing the stream gave %v", err)
			}
			r.spoiled(out, "abandoned")
			r.spoiled(dropped, "abandoned")
			r.starts(r.double(r.s, r.ints(1), 0), 2)

			r.ok(forever.Launch(r.s, tilego.Grid{1000}, r.ints(0), r.ints(0)))
			if err := r.dev.Close(); !errors.Is(err, tilego.ErrClosed) {
				t.Errorf("closing the device gave %v", err)
			}
		})
	}
}

// TestSharedStreamsUnderStress checks that a nil error comes only with the right value, and that only a request's own
// failure or deadline gives it an error.
func TestSharedStreamsUnderStress(t *testing.T) {
	everywhere(t, func(r rig) {
		const goroutines, rounds = 8, 40
		shared := []*tilego.Stream{r.s, must(r.dev.NewStream()), must(r.dev.NewStream())}
		var group sync.WaitGroup
		for g := range uint64(goroutines) {
			group.Go(func() {
				random := rand.New(rand.NewPCG(17, g))
				for range rounds {
					r.request(random, shared, g%2 == 0)
				}
			})
		}
		group.Wait()
		_ = r.dev.Close() // with the failures whose waits gave up
	})
}

// request doubles a number a few times, on streams chosen at random, and checks what it reads. One that hops on to a
// stream of its own awaits events, and so depends on all the work before those.
func (r rig) request(random *rand.Rand, shared []*tilego.Stream, hops bool) {
	pick := func() *tilego.Stream { return shared[random.IntN(len(shared))] }
	want, s := 1+random.Int32N(1000), pick()
	if random.IntN(4) == 0 {
		want = -want
	}
	if random.IntN(4) == 0 {
		s = must(r.dev.NewStream())
		defer s.Close()
	}
	x := r.ints(want)
	for range 1 + random.IntN(3) {
		x, want = r.double(s, x, random.IntN(300)), 2*want
		if hops && random.IntN(3) == 0 {
			next := must(r.dev.NewStream())
			defer next.Close()
			must(0, next.Await(must(s.Record())))
			s = next
		}
	}

	ctx, hurried := r.Context(), random.IntN(3) == 0
	if hurried {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(200))*time.Microsecond)
		defer cancel()
	}
	if random.IntN(3) == 0 && s.Wait(ctx) == nil && want < 0 {
		r.Errorf("a wait for %d missed its failure", want)
	}
	got, err := first(ctx, pick(), x)
	_, failed := errors.AsType[*tilego.AssertionError](err)
	switch {
	case hurried && errors.Is(err, context.DeadlineExceeded), hops && failed:
	case want < 0 && !failed, want > 0 && (err != nil || got != want):
		r.Errorf("got %d, %v; want %d", got, err, want)
	}
}
