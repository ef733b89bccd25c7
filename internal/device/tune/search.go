// Package tune finds the fastest way to launch a kernel, and keeps the answers in a text file:
//
//	tilego tuning 1
//	NVIDIA H100 80GB HBM3, sm_90 | MatMul | F16[512,512] F16[512,64] F16[512,64] bk=64 | bm=128 bn=128 warps=8
//
// Here bk was fixed and the last three were tuned. The line answers any later search that offers all four values in one
// candidate and varies nothing else.
//
// A search compiles its candidates in parallel, since that is most of its cost, and then times them one at a time with
// the device's events. A kernel may change its arguments, and its speed may depend on them, so every trial starts from
// a copy of the memory as it was, and the search ends by putting that back.
package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tilego/tilego/internal/device"
)

// Candidate is one way to launch a kernel.
type Candidate struct {
	Config Config
	Grid   [3]int
	Args   []device.Arg
}

// Search is a choice to be made.
type Search struct {
	Stream     *device.Stream
	Kernel     *device.Kernel
	Options    device.Options
	Candidates []Candidate
	Progress   func(done, total int) // may be nil
}

// Trial is what became of a candidate.
type Trial struct {
	Config  Config
	Call    *device.Call
	Time    time.Duration
	Refused error // why it was not timed
}

func (s Search) check() error {
	if len(s.Candidates) == 0 {
		return fmt.Errorf("%s: no candidates to choose from", s.Kernel.Name())
	}
	for _, c := range s.Candidates {
		for name := range c.Config {
			if name == "" || strings.ContainsAny(name, "=,| \t\r\n") {
				return fmt.Errorf("%s: %q is no name for a tuned value", s.Kernel.Name(), name)
			}
		}
	}
	return nil
}

func (s Search) options(c Candidate) device.Options {
	options := s.Options
	options.Warps, options.Stages = c.Config.Or(Warps, options.Warps), c.Config.Or(Stages, options.Stages)
	return options
}

func (s Search) bind(c Candidate) (*device.Call, error) {
	return s.Kernel.Bind(s.Stream.Device(), c.Grid, c.Args, s.options(c))
}

// Run tries every candidate, and returns the trials and the fastest of them.
func (s Search) Run(ctx context.Context) (trials []Trial, best Trial, err error) {
	if err := cmp.Or(s.check(), s.Stream.Wait(ctx)); err != nil {
		return nil, best, err
	}
	trials = make([]Trial, len(s.Candidates))
	InParallel(len(trials), func(i int) {
		t := &trials[i]
		if t.Config, t.Refused = s.Candidates[i].Config, ctx.Err(); t.Refused == nil {
			t.Call, t.Refused = s.bind(s.Candidates[i])
		}
	})
	if ctx.Err() != nil {
		return nil, best, context.Cause(ctx)
	}
	saved := &snapshot{stream: s.Stream}
	defer func() { err = cmp.Or(err, saved.close(context.WithoutCancel(ctx))) }()
	for i := range trials {
		t := &trials[i]
		if t.Refused == nil {
			if t.Time, err = saved.time(ctx, t.Call); err != nil {
				return nil, best, fmt.Errorf("%s with %v: %w", s.Kernel.Name(), t.Config, err)
			}
			if best.Call == nil || t.Time < best.Time {
				best = *t
			}
		}
		if s.Progress != nil {
			s.Progress(i+1, len(trials))
		}
	}
	if best.Call == nil {
		return trials, best, fmt.Errorf("no candidate can be launched; with %v: %w", trials[0].Config, trials[0].Refused)
	}
	return trials, best, nil
}

// InParallel calls do for each number below count, on all cores.
func InParallel(count int, do func(i int)) {
	var group sync.WaitGroup
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i := range count {
		cores <- struct{}{}
		group.Go(func() {
			do(i)
			<-cores
		})
	}
	group.Wait()
}

// snapshot is a copy, on the device, of the memory that calls may change.
type snapshot struct {
	stream            *device.Stream
	originals, copies []device.View
}

// add extends the snapshot to the memory of call. What it covers already must have been restored.
func (s *snapshot) add(call *device.Call) error {
	for _, original := range call.Memory() {
		if slices.ContainsFunc(s.originals, func(v device.View) bool {
			return v.Buffer == original.Buffer && v.Offset == original.Offset && v.Len() == original.Len()
		}) {
			continue
		}
		saved, err := s.stream.Device().NewView(original.Elem, original.Sizes)
		if err != nil {
			return fmt.Errorf("saving the arguments: %w", err)
		}
		if err := s.stream.Copy(saved, original); err != nil {
			return err
		}
		s.originals, s.copies = append(s.originals, original), append(s.copies, saved)
	}
	return nil
}

func (s *snapshot) restore() (err error) {
	for i, original := range s.originals {
		err = cmp.Or(err, s.stream.Copy(original, s.copies[i]))
	}
	return err
}

func (s *snapshot) close(ctx context.Context) error {
	err := cmp.Or(s.restore(), s.stream.Wait(ctx))
	for _, saved := range s.copies {
		err = cmp.Or(err, saved.Buffer.Close())
	}
	return err
}

// A candidate runs once to warm up, and then from minRuns to maxRuns times, as the budget allows.
const (
	minRuns = 3
	maxRuns = 100
	budget  = 30 * time.Millisecond
)

// time returns the median time of a call.
func (s *snapshot) time(ctx context.Context, call *device.Call) (time.Duration, error) {
	// The copies must not be dropped by a cancelled wait, or restoring would spread zeros.
	if err := cmp.Or(s.restore(), s.add(call), s.stream.Wait(context.WithoutCancel(ctx))); err != nil {
		return 0, err
	}
	var times []time.Duration
	for start := time.Now(); len(times) <= minRuns || len(times) <= maxRuns && time.Since(start) < budget; {
		elapsed, err := s.once(ctx, call)
		if err != nil {
			return 0, err
		}
		times = append(times, elapsed)
	}
	return Median(times[1:]), nil
}

func (s *snapshot) once(ctx context.Context, call *device.Call) (time.Duration, error) {
	if err := cmp.Or(context.Cause(ctx), s.restore()); err != nil {
		return 0, err
	}
	start, err := s.stream.Record()
	if err != nil {
		return 0, err
	}
	defer start.Close()
	err = call.Launch(s.stream)
	end, recordErr := s.stream.Record()
	if recordErr != nil {
		return 0, errors.Join(err, recordErr)
	}
	defer end.Close()
	if err := cmp.Or(err, s.stream.Wait(ctx)); err != nil {
		return 0, err
	}
	return end.Since(ctx, start)
}

// Median returns the middle one of times, which it sorts.
func Median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
