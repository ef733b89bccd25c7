package exec

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/fuse"
)

// Profile is the launches of the runs whose context has it, in order. It is for one goroutine.
type Profile struct {
	Launches []Launch
	places   map[*step]int
}

// Launch is one kernel of a plan.
type Launch struct {
	*Outline
	Buffers  []*fuse.Buffer
	Source   string
	Programs int
	Count    int           // how often it ran, which is more than once in a loop
	Time     time.Duration // of all those
}

type profileKey struct{}

// With returns a context under which runs launch their kernels one by one, and time them.
func (p *Profile) With(ctx context.Context) context.Context {
	return context.WithValue(ctx, profileKey{}, p)
}

func profileOf(ctx context.Context) *Profile {
	p, _ := ctx.Value(profileKey{}).(*Profile)
	return p
}

func (p *Profile) launch(ctx context.Context, plan *plan, b *binding, s *device.Stream) (err error) {
	var events []*device.Event
	defer func() {
		for _, e := range events {
			err = errors.Join(err, e.Close())
		}
	}()
	mark := func(err error) error {
		if err != nil {
			return err
		}
		e, err := s.Record()
		if err == nil {
			events = append(events, e)
		}
		return err
	}
	err = mark(copyAll(s, b.before...))
	for _, call := range b.calls {
		if err == nil {
			err = mark(call.Launch(s))
		}
	}
	if err == nil {
		err = copyAll(s, slices.Concat(b.updates, b.after)...)
	}
	for i := 0; i < len(plan.steps) && err == nil; i++ {
		var elapsed time.Duration
		elapsed, err = events[i+1].Since(ctx, events[i])
		p.add(plan.steps[i], elapsed)
	}
	return err
}

func (p *Profile) add(s *step, elapsed time.Duration) {
	if p.places == nil {
		p.places = map[*step]int{}
	}
	if _, ok := p.places[s]; !ok {
		p.places[s], p.Launches = len(p.Launches), append(p.Launches, Launch{Outline: s.outline, Buffers: s.buffers(), Source: s.Source, Programs: s.Programs})
	}
	l := &p.Launches[p.places[s]]
	l.Count++
	l.Time += elapsed
}
