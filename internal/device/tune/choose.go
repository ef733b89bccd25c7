package tune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/device"
)

// Choice is a search among ways to do work of any number of launches.
type Choice struct {
	Stream   *device.Stream
	Problem  string // a name, and then words for what the answer depends on
	Configs  []Config
	Trial    func(s *device.Stream, i int) error // queues the work with a Config
	Progress func(done, total int)               // may be nil
}

// Choose returns the place of the Config that f has chosen. If that is none of them, it searches and remembers.
func (f *File) Choose(ctx context.Context, c Choice) (int, error) {
	name, rest, _ := strings.Cut(squeeze(c.Problem), " ")
	if name == "" || strings.ContainsAny(c.Problem, "|=\x00") {
		return 0, fmt.Errorf("%q is no name for a problem, which needs a word and may have no | or =", c.Problem)
	}
	if err := checkConfigs(name, c.Configs); err != nil || len(c.Configs) == 1 {
		return 0, err
	}
	var entries []entry
	for _, d := range deviceNames(c.Stream.Device()) {
		entries = append(entries, entry{problem: strings.Join([]string{d, name, rest}, separator)})
		f.mu.Lock()
		saved, known := f.entries[entries[len(entries)-1].key()]
		f.mu.Unlock()
		if i := slices.IndexFunc(c.Configs, func(config Config) bool { return maps.Equal(config, saved.tuned) }); known && i >= 0 {
			return i, nil
		}
	}
	best, err := c.fastest(ctx)
	if err != nil {
		return 0, fmt.Errorf("tuning %s: %w", name, err)
	}
	entries[0].tuned = maps.Clone(c.Configs[best])
	f.mu.Lock()
	defer f.mu.Unlock()
	f.set(entries[0])
	return best, nil
}

// fastest runs the trials once the caller's stream is done, on a stream of their own.
func (c Choice) fastest(ctx context.Context) (best int, err error) {
	ctx, cancel := c.Stream.WhileOpen(ctx)
	defer cancel()
	if err := c.Stream.Wait(ctx); err != nil {
		return 0, err
	}
	stream, err := c.Stream.Device().NewStream()
	if err != nil {
		return 0, err
	}
	s := &scratch{stream: stream}
	defer func() { err = cmp.Or(err, s.close()) }()
	trials := make([]Trial, len(c.Configs))
	for i := range trials {
		trials[i].Time, err = s.time(ctx, func(s *device.Stream) error { return c.Trial(s, i) })
		if err != nil {
			return 0, fmt.Errorf("with %v: %w", c.Configs[i], err)
		}
		if trials[i].Time < trials[best].Time {
			best = i
		}
		if c.Progress != nil {
			c.Progress(i+1, len(trials))
		}
	}
	return best, nil
}
