package bench

import (
	"io/fs"
	"strings"
	"testing/fstest"
	"time"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/tune"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/tool/bench/fixture"
	"github.com/tilego/tilego/internal/tool/emit"
	"github.com/tilego/tilego/kernels"
)

// effort says how long a measurement takes.
type effort struct {
	pause, warmUp, measure time.Duration
	warmUps, runs          int // the least of each
	rounds                 int // of the above, of which the best counts; the suite's finalists take turns
}

// The full efforts are the peers'. The quick ones only pick the candidates that get a full one.
var (
	quickOnCPU = effort{measure: 50 * time.Millisecond, runs: 3}
	fullOnCPU  = effort{measure: 170 * time.Millisecond, warmUps: 1, runs: 3, rounds: 3}
	quickOnGPU = effort{pause: 20 * time.Millisecond, measure: 12 * time.Millisecond, runs: 3}
	fullOnGPU  = effort{pause: 200 * time.Millisecond, warmUp: 10 * time.Millisecond, measure: 50 * time.Millisecond, warmUps: 1, runs: 3, rounds: 1}
)

// flushElements is the float32s that Triton's do_bench overwrites to empty the L2 cache.
const flushElements = 64_000_000

// timer returns the function that gives a call's median time on the rig's device.
func (r *rig) timer() (median func(*device.Call, effort) time.Duration, quick, full effort) {
	if r.device.OnHost() {
		return r.byClock, quickOnCPU, fullOnCPU
	}
	flush := r.overAll("Fill", r.tensor(f32, flushElements), 0.0)
	return func(call *device.Call, e effort) time.Duration { return r.byEvents(call, flush, e) }, quickOnGPU, fullOnGPU
}

// byClock times a launch and its wait, with warm caches.
func (r *rig) byClock(call *device.Call, e effort) time.Duration {
	for range e.warmUps {
		r.run(call)
	}
	r.wait()
	var times []time.Duration
	for began := time.Now(); len(times) < e.runs || time.Since(began) < e.measure && r.err == nil; {
		start := time.Now()
		r.run(call)
		r.wait()
		times = append(times, time.Since(start))
	}
	return tune.Median(times)
}

// byEvents times launches on the device, each after a flush of the cache. The pause lets the card cool.
func (r *rig) byEvents(call, flush *device.Call, e effort) time.Duration {
	if !r.device.Info().IdleSlows {
		time.Sleep(e.pause)
	} else {
		// A pause would lower this card's clock, so it is kept busy instead.
		for start := time.Now(); time.Since(start) < e.pause && r.err == nil; r.wait() {
			for range 20 {
				r.run(flush)
			}
		}
	}
	const trials = 3
	start := time.Now()
	for range trials {
		r.run(flush)
		r.run(call)
	}
	r.wait()
	each := max(time.Since(start)/trials, time.Microsecond)

	for range max(e.warmUps, int(e.warmUp/each)) {
		r.run(call)
	}
	var events []*device.Event
	record := func() {
		event, err := r.device.Stream().Record()
		r.fail(err)
		if err == nil {
			events = append(events, event)
		}
	}
	times := make([]time.Duration, max(e.runs, int(e.measure/each)))
	for range times {
		r.run(flush)
		record()
		r.run(call)
		record()
	}
	r.wait()
	for i := 0; i < len(times) && r.err == nil; i++ {
		times[i], r.err = events[2*i+1].Since(r.ctx, events[2*i])
	}
	for _, event := range events {
		r.fail(event.Close())
	}
	return tune.Median(times)
}

// launchTime returns the mean cost of queueing and running one small program, as the peers measure it.
func (r *rig) launchTime() time.Duration {
	x := r.tensor(f32, 1024)
	call, err := r.bind(launch{"Add", [3]int{1, 1, 1}, []any{x, x, x, 1024}}, nil)
	r.fail(err)
	r.run(call)
	r.wait()
	const batch, most = 100, 20000
	start, launches := time.Now(), 0
	for ; launches < most && time.Since(start) < time.Second; launches += batch {
		for range batch {
			r.run(call)
		}
	}
	r.wait()
	return time.Since(start) / time.Duration(launches)
}

// compileTime returns the median time from a kernel's source text to what the device loads, with nothing cached.
// For NVIDIA that is PTX.
func (r *rig) compileTime(names string, l launch, c tune.Config) time.Duration {
	files := fstest.MapFS{}
	for _, name := range append(strings.Fields(names), "assert.go") { // the last has the helpers that all kernels share
		text, err := fs.ReadFile(kernels.Source(), name)
		if err != nil {
			text, err = fs.ReadFile(fixture.Source(), name)
		}
		r.fail(err)
		files[name] = &fstest.MapFile{Data: text}
	}
	times := make([]time.Duration, 3)
	for i := range times {
		start := time.Now()
		r.fail(compileFor(r.device.Info().Target, files, l, optionsOf(c)))
		times[i] = time.Since(start)
	}
	return tune.Median(times)
}

func compileFor(target string, files fs.FS, l launch, options compile.Options) error {
	loaded, err := source.Load(files)
	if err != nil {
		return err
	}
	k, err := source.Find(loaded, l.kernel)
	if err != nil {
		return err
	}
	_, err = binaryFor(k, target, l, options)
	return err
}

// binaryFor returns what a device with the given target would load for a launch. The interpreter has no target, and loads nothing.
func binaryFor(k front.Kernel, target string, l launch, options compile.Options) ([]byte, error) {
	specialised, err := compile.Specialise(k, l.grid, device.Describe(l.arguments()), nil)
	if err != nil {
		return nil, err
	}
	unit, err := compile.Build(k, specialised.Spec(), options)
	if err != nil || target == "" {
		return nil, err
	}
	return emit.Write(unit, target, emit.Binary)
}
