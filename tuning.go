package tilego

import (
	"context"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/tune"
)

// Config is one way to launch a kernel: values by name, such as the tile sizes that its constants take.
// The names "warps" and "stages" also set those [Options].
type Config map[string]int

// Tuning remembers the fastest Config for each kind of device, kernel, and set of shapes and types.
// The zero Tuning knows none yet. Its text is a small file to commit and embed, which `tilego tune` writes too.
type Tuning struct {
	// Progress, if set, is told after each candidate that has been tried.
	Progress func(done, total int)

	file tune.File
}

// Bind is [Kernel.Bind] with the fastest of configs. launch gives the grid and the arguments for a Config.
//
// Unless t has the answer, Bind compiles all the candidates in parallel, skips those that the device refuses, and times
// the others once s is done. Trials write to copies of the tensors, so these never change. A kernel that writes
// through addresses made from integers is therefore refused.
func (t *Tuning) Bind(ctx context.Context, s *Stream, k *Kernel, configs []Config, launch func(Config) (Grid, []any)) (*Call, error) {
	if s == nil {
		return nil, device.ErrNoStream
	}
	candidates := make([]tune.Candidate, len(configs))
	for i, config := range configs {
		grid, args := launch(config)
		l, err := k.describe(grid, args, nil)
		if err != nil {
			return nil, err
		}
		candidates[i] = tune.Candidate{Config: tune.Config(config), Grid: l.grid, Args: l.args}
	}
	search := tune.Search{Stream: s.inner(), Kernel: k.kernel, Options: k.options, Candidates: candidates, Progress: t.Progress}
	call, err := t.file.Bind(ctx, search)
	return (*Call)(call), publicError(err)
}

// Choose is for work of several launches. It returns the place of the fastest of configs for a problem, which is a name and
// then words for what the answer depends on, such as shapes.
//
// Unless t has the answer, Choose waits for s, and calls trial several times with each place. That queues the work on the
// stream that it is given, and should leave the caller's tensors as they are.
func (t *Tuning) Choose(ctx context.Context, s *Stream, problem string, configs []Config, trial func(s *Stream, i int) error) (int, error) {
	if s == nil {
		return 0, device.ErrNoStream
	}
	choice := tune.Choice{Stream: s.inner(), Problem: problem, Progress: t.Progress}
	choice.Trial = func(s *device.Stream, i int) error { return trial((*Stream)(s), i) }
	for _, config := range configs {
		choice.Configs = append(choice.Configs, tune.Config(config))
	}
	i, err := t.file.Choose(ctx, choice)
	return i, publicError(err)
}

// MarshalText returns the tuning file.
func (t *Tuning) MarshalText() ([]byte, error) { return t.file.Text(), nil }

// UnmarshalText adds the choices of a tuning file to t.
func (t *Tuning) UnmarshalText(text []byte) error { return t.file.Parse(text) }
