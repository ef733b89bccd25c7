// Package tune finds the fastest way to launch a kernel, and keeps the answers in a text file:
//
//	tilego tuning 1
//	NVIDIA H100 80GB HBM3, sm_90 | MatMul | F16[512,512] F16[512,64] F16[512,64] bk=64 | bm=128 bn=128 warps=8
//
// Here bk was fixed and the last three were tuned. The line answers any later search that offers all four values in one
// candidate and varies nothing else.
//
// A search compiles its candidates in parallel, since that is most of its cost, and then times them one at a time with
// the device's events. A kernel may change its arguments, and its speed may depend on them, so every trial runs on
// a fresh copy of what it may write. The caller's tensors are only read.
package tune

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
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
	configs := make([]Config, len(s.Candidates))
	for i, c := range s.Candidates {
		configs[i] = c.Config
	}
	return checkConfigs(s.Kernel.Name(), configs)
}

func checkConfigs(kernel string, configs []Config) error {
	if len(configs) == 0 {
		return fmt.Errorf("%s: no candidates to choose from", kernel)
	}
	for _, config := range configs {
		for name := range config {
			if name == "" || strings.ContainsAny(name, "=,| \t\r\n") {
				return fmt.Errorf("%s: %q is no name for a tuned value", kernel, name)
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
	if err := s.check(); err != nil {
		return nil, best, err
	}
	ctx, cancel := s.Stream.WhileOpen(ctx)
	defer cancel()
	trials = make([]Trial, len(s.Candidates))
	InParallel(len(trials), func(i int) {
		t := &trials[i]
		t.Config, t.Refused = s.Candidates[i].Config, ctx.Err()
		if t.Refused == nil {
			t.Call, t.Refused = s.bind(s.Candidates[i])
		}
	})
	if ctx.Err() != nil {
		return nil, best, context.Cause(ctx)
	}
	scratch, err := newScratch(ctx, s.Stream, trials)
	if err != nil {
		return nil, best, err
	}
	defer func() { err = cmp.Or(err, scratch.close()) }()
	for i := range trials {
		t := &trials[i]
		if t.Refused == nil {
			t.Time, err = s.try(ctx, scratch, s.Candidates[i])
			if err != nil {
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

func (s Search) try(ctx context.Context, scratch *scratch, c Candidate) (time.Duration, error) {
	call, err := s.bind(scratch.redirect(c))
	if err != nil {
		return 0, err
	}
	return scratch.time(ctx, call.Launch)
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
