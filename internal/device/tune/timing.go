package tune

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tilego/tilego/internal/device"
)

// A candidate runs once to warm up, and then from minRuns to maxRuns times, as the budget allows.
const (
	minRuns = 3
	maxRuns = 100
	budget  = 30 * time.Millisecond
)

// time returns the median time of what launch queues.
func (s *scratch) time(ctx context.Context, launch func(*device.Stream) error) (time.Duration, error) {
	var times []time.Duration
	for start := time.Now(); len(times) <= minRuns || len(times) <= maxRuns && time.Since(start) < budget; {
		elapsed, err := s.once(ctx, launch)
		if err != nil {
			return 0, err
		}
		times = append(times, elapsed)
	}
	return Median(times[1:]), nil
}

func (s *scratch) once(ctx context.Context, launch func(*device.Stream) error) (time.Duration, error) {
	if err := cmp.Or(context.Cause(ctx), s.refill()); err != nil {
		return 0, err
	}
	start, err := s.stream.Record()
	if err != nil {
		return 0, err
	}
	defer start.Close()
	err = launch(s.stream)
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
