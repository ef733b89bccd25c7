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

// MarshalText returns the tuning file.
func (t *Tuning) MarshalText() ([]byte, error) { return t.file.Text(), nil }

// UnmarshalText adds the choices of a tuning file to t.
func (t *Tuning) UnmarshalText(text []byte) error { return t.file.Parse(text) }
