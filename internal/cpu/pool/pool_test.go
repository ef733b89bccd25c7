package pool

import (
	"context"
	"errors"
	"io"
	"math"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/tilego/tilego/internal/cpu/native"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

var i32, i64 = ir.Scalar(ir.I32), ir.Scalar(ir.I64)

// program is a kernel whose one argument is an array of counters.
type program struct {
	*vec.Builder
	counters *ir.Value
}

func (p program) id(axis int) *ir.Value { return p.Value(ir.OpProgramID, i32, ir.Axis(axis)) }

func (p program) at(index *ir.Value) vec.Address {
	return vec.Address{Base: p.counters, Index: index, Scale: 8}
}

func (p program) counter(n int64) vec.Address { return p.at(p.Int(i64, n)) }

func (p program) increment(at vec.Address) { p.Atomic(ir.Add, at, p.Int(i64, 1)) }

// await spins while a counter is zero.
func (p program) await(at vec.Address) {
	p.While(nil, func([]*ir.Value) []*ir.Value {
		p.Poll()
		return []*ir.Value{p.Cmp(ir.Eq, p.LoadVolatile(i64, at, nil), p.Int(i64, 0))}
	}, func([]*ir.Value) []*ir.Value { return nil })
}

func compile(t testing.TB, emit func(p program)) *native.Code {
	sets := native.Host()
	if len(sets) == 0 {
		t.Skip("this processor has none of our instruction sets")
	}
	b := vec.NewBuilder(ir.NewBuilder(ir.NewFunc("test")), sets[0])
	emit(program{b, b.Func.AddParam("counters", i64)})
	code, err := native.Compile(b.Func, sets[0], nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = code.Close() })
	return code
}

func newCounters(t testing.TB, n int) ([]atomic.Int64, []uint64) {
	counters := make([]atomic.Int64, n+1)
	t.Cleanup(func() { runtime.KeepAlive(counters) })
	return counters, []uint64{uint64(uintptr(unsafe.Pointer(&counters[0])))}
}

func useCores(t testing.TB, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func countVisits(p program) {
	index := p.Int(i32, 0)
	for axis := 2; axis >= 0; axis-- {
		index = p.Arith(ir.OpAdd, p.Arith(ir.OpMul, index, p.Value(ir.OpNumPrograms, i32, ir.Axis(axis))), p.id(axis))
	}
	p.increment(p.at(index))
}

func TestEveryProgramRunsOnce(t *testing.T) {
	code := compile(t, countVisits)
	for _, cores := range []int{1, 2, 5} {
		useCores(t, cores)
		var launches sync.WaitGroup
		for _, grid := range [][3]int{{0, 4, 4}, {1, 1, 1}, {2, 1, 1}, {1, 1, 7}, {3, 5, 7}, {1, 900, 2}, {20011, 1, 1}} {
			const rounds = 20
			counters, args := newCounters(t, grid[0]*grid[1]*grid[2])
			launches.Go(func() {
				for range rounds {
					if err := Run(t.Context(), code, 0, grid, args); err != nil {
						t.Error(err)
					}
				}
				for i := range counters {
					if got, want := counters[i].Load(), int64(rounds*min(len(counters)-1-i, 1)); got != want {
						t.Errorf("on %d cores, program %d of %v ran %d times, want %d", cores, i, grid, got, want)
						return
					}
				}
			})
		}
		launches.Wait()
	}
}

func TestOnlyKernelsThatMayWaitRunInOrder(t *testing.T) {
	plainWhile := func(p program) {
		p.While(nil, func([]*ir.Value) []*ir.Value {
			p.Poll()
			return []*ir.Value{p.Cmp(ir.Eq, p.Load(i64, p.counter(0), nil), p.Int(i64, 1))}
		}, func([]*ir.Value) []*ir.Value { return nil })
		countVisits(p)
	}
	for want, emit := range map[int]func(p program){4: plainWhile, 1: func(p program) { p.await(p.counter(0)) }} {
		l := launch{code: compile(t, emit), workers: 4}
		l.divide(10)
		filled := map[int]bool{}
		for range l.workers {
			if own, ok := l.takeShare(); ok && l.shares[own].unclaimed() > 0 {
				filled[own] = true
			}
		}
		if _, fifth := l.takeShare(); fifth || len(filled) != want {
			t.Errorf("four workers took %d shares with programs, want %d; a fifth found one: %v", len(filled), want, fifth)
		}
	}
}

func TestCoreReturnsToItsShare(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const trials = 50
	returned := 0
	for range trials {
		crowded, empty := launch{shares: make([]share, 4)}, launch{shares: make([]share, 4)}
		for _, taken := range []int{0, 1, 3} {
			crowded.shares[taken].owned.Store(true)
		}
		first, _ := crowded.takeShare()
		if second, _ := empty.takeShare(); first == 2 && second == 2 {
			returned++
		}
	}
	if returned < trials/4 { // the collector, and on purpose the race detector, make a core forget
		t.Errorf("a core went back to its share %d times of %d", returned, trials)
	}
}

func TestBadLaunches(t *testing.T) {
	code := compile(t, countVisits)
	for _, grid := range [][3]int{{-1, 1, 1}, {0, 1, -1}, {math.MaxInt32, math.MaxInt32, math.MaxInt32}} {
		if Run(t.Context(), code, 0, grid, nil) == nil {
			t.Errorf("a grid of %v was launched", grid)
		}
	}
	if err := code.Close(); err != nil || Run(t.Context(), code, 0, [3]int{1, 1, 1}, nil) == nil {
		t.Errorf("closed code was launched, or closing it failed: %v", err)
	}
}

func TestProgramMayWaitForEarlierOne(t *testing.T) {
	useCores(t, 2)
	code := compile(t, func(p program) {
		p.await(p.at(p.id(0)))
		p.increment(p.at(p.id(0)).Plus(8))
	})
	counters, args := newCounters(t, 100)
	counters[0].Store(1)
	if err := Run(t.Context(), code, 0, [3]int{100, 1, 1}, args); err != nil || counters[100].Load() != 1 {
		t.Errorf("the chain ends in %d, want 1; error %v", counters[100].Load(), err)
	}
}

// blockedLaunch is a launch whose programs count themselves and then wait to be let go.
type blockedLaunch struct {
	code          *native.Code
	started, open *atomic.Int64
	result        chan error
}

func startBlocked(ctx context.Context, t *testing.T, programs int) *blockedLaunch {
	counters, args := newCounters(t, 2)
	g := &blockedLaunch{started: &counters[0], open: &counters[1], result: make(chan error, 1)}
	g.code = compile(t, func(p program) {
		p.increment(p.counter(0))
		p.await(p.counter(1))
	})
	t.Cleanup(func() { g.open.Store(1) })
	go func() { g.result <- Run(ctx, g.code, 0, [3]int{programs, 1, 1}, args) }()
	cores := int64(min(programs, runtime.GOMAXPROCS(0)))
	eventually(t, "every core has a program", func() bool { return g.started.Load() >= cores })
	return g
}

func (g *blockedLaunch) finish() error {
	g.open.Store(1)
	return <-g.result
}

func TestWorkersFollowGOMAXPROCS(t *testing.T) {
	for _, cores := range []int{3, 1, 2} {
		useCores(t, cores)
		g := startBlocked(t.Context(), t, 50)
		time.Sleep(10 * time.Millisecond)
		if got := g.started.Load(); got != int64(cores) {
			t.Errorf("%d programs run at once on %d cores", got, cores)
		}
		if err := g.finish(); err != nil {
			t.Error(err)
		}
		eventually(t, "the helpers sleep", func() bool {
			return !slices.ContainsFunc(*pool.helpers.Load(), func(h *helper) bool { return !h.asleep.Load() })
		})
	}
}

var errStop = errors.New("stop")

func TestCancellationStopsRunningPrograms(t *testing.T) {
	visit := compile(t, countVisits)
	for _, c := range []struct{ cores, programs int }{{1, 1}, {1, 9}, {3, 3}, {3, 1 << 20}} {
		useCores(t, c.cores)
		ctx, cancel := context.WithCancelCause(t.Context())
		g := startBlocked(ctx, t, c.programs)
		cancel(errStop)
		if err := <-g.result; !errors.Is(err, errStop) || g.started.Load() != int64(c.cores) {
			t.Errorf("%+v: %d programs started; the error is %v", c, g.started.Load(), err)
		}
		checkVisits(t, visit) // on the workers that abandoned their programs
	}
}

func checkVisits(t *testing.T, visit *native.Code) {
	t.Helper()
	const programs = 5000
	counters, args := newCounters(t, programs)
	if err := Run(t.Context(), visit, 0, [3]int{programs, 1, 1}, args); err != nil {
		t.Fatal(err)
	}
	for i := range programs {
		if got := counters[i].Load(); got != 1 {
			t.Fatalf("program %d ran %d times", i, got)
		}
	}
}

func TestEndlessLaunchLetsOthersRun(t *testing.T) {
	for _, cores := range []int{1, 3} {
		useCores(t, cores)
		g := startBlocked(t.Context(), t, 50)
		checkVisits(t, compile(t, countVisits))
		if err := g.finish(); err != nil {
			t.Error(err)
		}
	}
}

func TestMoreLaunchesThanTheBoardHolds(t *testing.T) {
	useCores(t, 3)
	const launches = 200
	visit := compile(t, countVisits)
	var callers sync.WaitGroup
	for programs := 2; programs < 3*len(board.places); programs++ {
		counters, args := newCounters(t, programs)
		callers.Go(func() {
			for done := int64(1); done <= launches; done++ {
				err := Run(t.Context(), visit, 0, [3]int{programs, 1, 1}, args)
				for i := range programs {
					if got := counters[i].Load(); err != nil || got != done {
						t.Errorf("program %d of %d ran %d times in %d launches; error %v", i, programs, got, done, err)
						return
					}
				}
			}
		})
	}
	callers.Wait()
}

func TestStartHandsOverLongProgram(t *testing.T) {
	code := compile(t, func(p program) {
		kept := vec.Address{Base: p.Scratch(), Disp: cacheLine}
		p.Store(kept, p.Int(i64, 7), nil)
		p.await(p.counter(1))
		p.Atomic(ir.Add, p.counter(0), p.LoadVolatile(i64, kept, nil))
	})
	for _, want := range []struct {
		err error
		sum int64
	}{{errStop, 0}, {nil, 7}} {
		counters, args := newCounters(t, 2)
		rest, err := Start(code, 2*keptScratch, args)
		if rest == nil || err != nil {
			t.Fatalf("a program that waits was not handed over; error %v", err)
		}
		runtime.GC()
		ctx, cancel := context.WithCancelCause(t.Context())
		result := make(chan error)
		go func() { result <- rest(ctx) }()
		time.Sleep(30 * time.Millisecond) // for it to pause on its new goroutine
		if want.err != nil {
			cancel(want.err)
		} else {
			counters[1].Store(1)
		}
		if err := <-result; !errors.Is(err, want.err) || counters[0].Load() != want.sum {
			t.Errorf("got %d and error %v, want %+v", counters[0].Load(), err, want)
		}
		cancel(nil)
	}
}

func TestLaunchesDoNotAllocate(t *testing.T) {
	code, ctx := compile(t, countVisits), t.Context()
	counters, args := newCounters(t, 1)
	const runs = 100
	allocs := testing.AllocsPerRun(runs, func() {
		rest, err := Start(code, 0, args)
		if rest != nil {
			err = rest(ctx)
		}
		if err != nil || Run(ctx, code, 0, [3]int{1, 1, 1}, args) != nil {
			t.Fatal("a launch failed")
		}
	})
	if got := counters[0].Load(); allocs != 0 || got != 2*(runs+1) {
		t.Errorf("%d programs ran, with %v allocations for each pair", got, allocs)
	}
}

// TestRuntimeGoesOnBesideKernels would hang if stopping the world had to wait for a kernel.
func TestRuntimeGoesOnBesideKernels(t *testing.T) {
	useCores(t, 2)
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	if trace.Start(io.Discard) == nil {
		defer trace.Stop()
	}
	g := startBlocked(t.Context(), t, 4)
	if err := g.code.Close(); err != nil {
		t.Error(err)
	}
	for range 10 {
		runtime.GC()
		runtime.Stack(make([]byte, 1<<16), true)
		time.Sleep(10 * time.Millisecond) // for the profiler's signal
	}
	if err := g.finish(); err != nil || g.started.Load() != 4 {
		t.Errorf("%d programs ran, want 4; the error is %v", g.started.Load(), err)
	}
}

func TestScratchIsAlignedAndPrivate(t *testing.T) {
	useCores(t, 3)
	for _, size := range []int{128, 1 << 16, 2 * keptScratch} {
		code := compile(t, func(p program) {
			last, id := vec.Address{Base: p.Scratch(), Disp: size - 4}, p.id(0)
			p.Store(last, id, nil)
			p.increment(p.counter(1))
			wrong := p.Arith(ir.OpOr, p.Cmp(ir.Ne, p.LoadVolatile(i32, last, nil), id),
				p.Cmp(ir.Ne, p.Arith(ir.OpAnd, p.Scratch(), p.Int(i64, cacheLine-1)), p.Int(i64, 0)))
			p.Atomic(ir.Add, p.counter(0), p.Convert(ir.OpZExt, wrong, ir.I64))
		})
		counters, args := newCounters(t, 2)
		if err := Run(t.Context(), code, size, [3]int{100000, 1, 1}, args); err != nil || counters[0].Load() != 0 {
			t.Errorf("%d programs found their %d bytes of scratch wrong; error %v", counters[0].Load(), size, err)
		}
	}
}

func BenchmarkLaunch(b *testing.B) {
	code := compile(b, func(program) {})
	_, args := newCounters(b, 1)
	for name, programs := range map[string]int{"one": 1, "few": 16, "many": 1 << 16} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := Run(b.Context(), code, 0, [3]int{programs, 1, 1}, args); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkWake reports how long after a launch begins a sleeping helper runs its first program.
func BenchmarkWake(b *testing.B) {
	useCores(b, 2)
	code := compile(b, func(p program) {
		p.increment(p.at(p.id(0)))
		p.await(p.counter(1))
	})
	counters, args := newCounters(b, 2)
	var times []time.Duration
	for b.Loop() {
		counters[1].Store(0)
		time.Sleep(5 * spinTime)
		start := time.Now()
		if err := Run(b.Context(), code, 0, [3]int{2, 1, 1}, args); err != nil {
			b.Fatal(err)
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "ns/op")
}
