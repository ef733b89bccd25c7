package device

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/lifetime"
	"github.com/tilego/tilego/internal/opt/report"
)

var errCapturing = errors.New("a graph holds only launches and copies: its stream cannot wait, mark events or be closed")

// Graph is a sequence of launches and copies that can be queued again as one.
type Graph struct {
	device *Device
	uses   lifetime.Uses
	kept   []any // keeps the collector from closing what it uses
	works  []*work
	joined *work // all of them as one, where the back end has graphs of its own
	life   *lifetime.Resource

	meetings meetings

	home atomic.Pointer[backlog] // the stream that uses the failure records of joined
}

// Capture returns the work that record queues on the stream that it is given. None of it runs.
func (d *Device) Capture(record func(*Stream) error) (*Graph, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	r := &recording{seen: map[*lifetime.Resource]bool{}}
	err := record(&Stream{device: d, recording: r})
	r.end()
	if err != nil {
		return nil, err
	}
	if err := r.uses.Acquire(); err != nil {
		return nil, err
	}
	defer r.uses.Release()

	g := &Graph{device: d, kept: r.kept, works: r.works, meetings: meetingsOf(r.works)}
	if err := g.meetings.enter(nil); err != nil {
		return nil, err
	}
	defer g.meetings.leave(nil, nil)
	free := func() error { return nil }
	if len(r.works) > 0 && !slices.ContainsFunc(r.works, goesAlone) && !sendsUnchecked(r.works) {
		switch b := d.backend.(type) {
		case backend.Capturer:
			free, err = g.join(b)
		case backend.Joiner:
			err = g.joinOnHost(b, r.uses)
		}
		if err != nil {
			return nil, err
		}
	}
	g.life = lifetime.Adopt(g, free, append(g.meetings.registries(), d.life)...)
	g.uses = append(lifetime.Uses{{Resource: g.life, ClosedError: func() error { return fmt.Errorf("the graph is %w", ErrClosed) }}}, r.uses...)
	return g, nil
}

// goesAlone reports whether work needs more of its stream's log than a record, and so cannot be joined.
func goesAlone(w *work) bool { return w.spins() || w.records > 0 && w.steps[0].report.Prints() }

// join makes the graph's works one launch of the back end. The arguments in that are fixed, so its kernels have failure
// records of the graph's own. It clears them as it starts, and each launch is followed by a copy of them to the stream's.
func (g *Graph) join(c backend.Capturer) (free func() error, err error) {
	joined := &work{effects: g.effects()}
	size := int64(joined.records * report.FailureSize)
	buffer, err := g.device.Alloc(2 * size)
	if err != nil {
		return nil, err
	}
	records, zeros := buffer.block.Part(0, size), buffer.block.Part(size, size)

	launch, destroy, err := c.Capture(func(q backend.Queue) (err error) {
		if size > 0 {
			err = q.Copy(records, zeros)
		}
		return cmp.Or(err, g.record(q, records.Address))
	})
	if err != nil {
		return nil, errors.Join(err, buffer.Close())
	}
	joined.run = func(q backend.Queue, log backend.Log) error {
		if err := q.Launch(launch, backend.Log{}); err != nil || size == 0 {
			return err
		}
		return q.Copy(backend.Block{Address: log.Args[0], Size: size}, records)
	}
	g.joined = joined
	return func() error { return cmp.Or(destroy(), buffer.Close()) }, nil
}

// joinOnHost makes the graph's works one item of the host's queue, unless they meet other devices.
func (g *Graph) joinOnHost(j backend.Joiner, uses lifetime.Uses) error {
	if len(g.meetings) > 0 {
		return nil
	}
	launch, err := j.Join(func(q backend.Queue) error { return g.record(q, 0) })
	g.joined = &work{effects: g.effects(), uses: uses, run: func(q backend.Queue, log backend.Log) error { return q.Launch(launch, log) }}
	return err
}

func (g *Graph) effects() *effects {
	var steps []step
	for _, w := range g.works {
		steps = append(steps, w.steps...)
	}
	return effectsOf(steps...)
}

// record queues the works, with failure records that follow one another from an address on.
func (g *Graph) record(q backend.Queue, records uint64) (err error) {
	for _, w := range g.works {
		err = cmp.Or(err, w.run(q, backend.Log{Args: [3]uint64{records}, Count: w.records}))
		records += uint64(w.records * report.FailureSize)
	}
	return err
}

// Launch queues the graph's work on s.
func (g *Graph) Launch(s *Stream) error {
	if err := s.owns("the graph", g.device); err != nil {
		return err
	}
	if s.recording != nil {
		return errors.New("a graph cannot be captured in another")
	}
	if err := s.checkOpen(); err != nil {
		return err
	}
	if err := g.uses.Acquire(); err != nil {
		return err
	}
	defer g.uses.Release()
	if err := g.meetings.enter(s); err != nil {
		return err
	}
	err := g.submit(s)
	g.meetings.leave(s, err)
	return err
}

func (g *Graph) submit(s *Stream) error {
	if g.joined != nil && (len(g.meetings) == 0 || s.checkInputs(g.joined) == nil) && (g.joined.records == 0 || s.backlog.host != nil || g.claim(s.backlog)) {
		return s.submit(g.joined, g)
	}
	for _, w := range g.works {
		if err := s.submitChecked(w, g); err != nil {
			return err
		}
	}
	return nil
}

// claim gives the graph's failure records to b, unless another stream that is still open has them: its launches would clear
// those of b.
func (g *Graph) claim(b *backlog) bool {
	home := g.home.Load()
	return home == b || (home == nil || home.life.Closed()) && g.home.CompareAndSwap(home, b)
}

// Close frees the graph, once the launches of it that are queued are done.
func (g *Graph) Close() error { return g.life.Close() }

// recording is the work that has been given to a stream of [Device.Capture].
type recording struct {
	mu    sync.Mutex
	ended bool
	works []*work
	uses  lifetime.Uses
	seen  map[*lifetime.Resource]bool
	pool  pool
	kept  []any
}

func (r *recording) note(w *work, owner any) error {
	if err := w.uses.Acquire(); err != nil {
		return err
	}
	defer w.uses.Release()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return errStreamClosed
	}
	r.works, r.kept = append(r.works, w), append(r.kept, owner)
	for _, one := range w.uses {
		if !r.seen[one.Resource] {
			r.seen[one.Resource], r.uses = true, append(r.uses, one)
		}
	}
	return nil
}

func (r *recording) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
}
