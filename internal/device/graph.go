package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
)

// Graph is a sequence of launches and copies that can be queued again as one.
type Graph struct {
	device *Device
	uses   uses
	kept   []any
	log    *log
	replay func(queue) error // where the back end has no graphs of its own
	launch launch            // where it has
	life   *resource
}

// Capture returns the work that record queues on the stream that it is given. None of it runs.
func (d *Device) Capture(record func(*Stream) error) (*Graph, error) {
	r := &recording{seen: map[*resource]bool{}}
	s, err := d.newStream(func() (queue, error) { return r, nil })
	if err != nil {
		return nil, err
	}
	s.recording = r
	if err := cmp.Or(record(s), s.life.close()); err != nil {
		return nil, err
	}
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	if err := r.uses.acquire(); err != nil {
		return nil, err
	}
	defer r.uses.release()

	g := &Graph{device: d, kept: r.kept, log: s.log, replay: r.replay}
	free := func() error { return nil }
	if c, ok := d.backend.(capturer); ok && len(r.steps) > 0 {
		if g.launch, free, err = c.capture(r.replay); err != nil {
			return nil, err
		}
	}
	g.life = adopt(d.life, g, free)
	g.uses = append(uses{{g.life, func() error { return fmt.Errorf("the graph is %w", ErrClosed) }}}, r.uses...)
	return g, nil
}

// Launch queues the graph's work on s.
func (g *Graph) Launch(s *Stream) error {
	if err := s.enter("the graph", g.device); err != nil {
		return err
	}
	defer s.leave()
	if s.recording != nil {
		return errors.New("a graph cannot be captured in another")
	}
	if err := g.uses.acquire(); err != nil {
		return err
	}
	if g.log != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.willRead(g.log)
	}
	if g.launch != nil {
		return s.queue.launch(g.launch, logEntry{}, g.uses)
	}
	// The queue runs in order, so an empty launch at the end holds what the steps need.
	return cmp.Or(g.replay(s.queue), s.queue.launch(nil, logEntry{}, g.uses))
}

// Close frees the graph, once the launches of it that are queued are done.
func (g *Graph) Close() error { return g.life.close() }

// keep stops the collector from closing what a graph will need.
func (s *Stream) keep(owner any) {
	if r := s.recording; r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.kept = append(r.kept, owner)
	}
}

// recording is a queue that only notes its work.
type recording struct {
	mu    sync.Mutex
	steps []func(queue) error
	uses  uses
	seen  map[*resource]bool
	kept  []any
}

var errCapturing = errors.New("a graph holds only launches and copies: its stream cannot wait or mark events")

func (r *recording) launch(l launch, entry logEntry, u uses) error {
	return r.note(func(q queue) error { return q.launch(l, entry, nil) }, u)
}

func (r *recording) copy(dst, src block, u uses) error {
	return r.note(func(q queue) error { return q.copy(dst, src, nil) }, u)
}

func (r *recording) note(step func(queue) error, u uses) error {
	defer u.release()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, step)
	for _, one := range u {
		if !r.seen[one.resource] {
			r.seen[one.resource], r.uses = true, append(r.uses, one)
		}
	}
	return nil
}

func (r *recording) replay(q queue) error {
	for _, step := range r.steps {
		if err := step(q); err != nil {
			return err
		}
	}
	return nil
}

func (*recording) record() (marker, error)    { return nil, errCapturing }
func (*recording) await(marker) error         { return errCapturing }
func (*recording) wait(context.Context) error { return errCapturing }
func (*recording) close() error               { return nil }
