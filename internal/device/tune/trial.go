package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tilego/tilego/internal/device"
)

// snapshot is a copy, on the device, of the memory that trials may change. Its streams are its own, so that nobody else's
// work is timed or abandoned, and so that the memory can be put back once a trial has been.
type snapshot struct {
	stream, restoring *device.Stream
	originals, copies []device.View
}

// save waits for the caller's stream and for all work on the trials' arguments, and copies what they may write.
func save(ctx context.Context, caller *device.Stream, trials []Trial) (s *snapshot, err error) {
	s = &snapshot{}
	var used []device.View
	for _, t := range trials {
		if t.Refused == nil {
			all, written := t.Call.Memory()
			used, s.originals = appendNew(used, all), appendNew(s.originals, written)
		}
	}
	if err := caller.WaitFor(ctx, used...); err != nil {
		return nil, err
	}
	if err := s.copyOriginals(ctx, caller.Device()); err != nil {
		return nil, errors.Join(fmt.Errorf("saving the arguments: %w", err), s.free())
	}
	return s, nil
}

func appendNew(views, more []device.View) []device.View {
	for _, v := range more {
		if !slices.ContainsFunc(views, func(old device.View) bool {
			return old.Buffer == v.Buffer && old.Offset == v.Offset && old.Len() == v.Len()
		}) {
			views = append(views, v)
		}
	}
	return views
}

func (s *snapshot) copyOriginals(ctx context.Context, d *device.Device) (err error) {
	if s.stream, err = d.NewStream(); err != nil {
		return err
	}
	if s.restoring, err = d.NewStream(); err != nil {
		return err
	}
	for _, original := range s.originals {
		saved, err := d.NewView(original.Elem, original.Sizes)
		if err != nil {
			return err
		}
		s.copies = append(s.copies, saved)
		if err := s.stream.Copy(saved, original); err != nil {
			return err
		}
	}
	return s.stream.WaitFor(ctx)
}

func (s *snapshot) restore(on *device.Stream) (err error) {
	for i, original := range s.originals {
		err = cmp.Or(err, on.Copy(original, s.copies[i]))
	}
	return err
}

// close stops any trial that still runs, and puts the memory back.
func (s *snapshot) close() error {
	_ = s.stream.Close() // the search has an error already if this has
	return cmp.Or(s.restore(s.restoring), s.restoring.WaitFor(context.Background()), s.free())
}

// free ignores the streams' failures. A copy fails only where its source was spoiled, and that stays with the tensor.
func (s *snapshot) free() (err error) {
	for _, stream := range []*device.Stream{s.stream, s.restoring} {
		if stream != nil {
			_ = stream.Close()
		}
	}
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
	if err := cmp.Or(context.Cause(ctx), s.restore(s.stream)); err != nil {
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
