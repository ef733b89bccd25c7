// Package ranks runs collectives on a device's streams, through NCCL or MPI.
//
// A [Group] checks each op, has the other ranks agree to it (agree.go), and gives it to an engine as a joint call of package
// device. So an op is ordered, captured and traced like a launch. An engine knows one library, and keeps the deadline.
//
// The first failure ends a group. All its work that has not been seen to finish then counts as failed.
package ranks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/lifetime"
)

// ErrFailed is the cause of every error of a group that has failed.
var ErrFailed = errors.New("the group of ranks has failed")

var errClosed = fmt.Errorf("the group is %w", device.ErrClosed)

// engine is two communicators of one library: for the ops, and for agreeing on them.
type engine interface {
	// queue gives q the work of a call.
	queue(q backend.Queue, c *call) error

	// entered and left bracket each use of the group. The stream is nil unless work may have been queued.
	entered()
	left(*device.Stream)

	// look brings the group's failure up to date, before results are trusted.
	look()

	// close lets the work that is queued finish or fail, and frees the communicators.
	close() error
}

// Group is one rank's part of a group.
type Group struct {
	dev        *device.Device
	rank, size int
	timeout    time.Duration
	engine     engine // nil for a group of one
	graphs     *lifetime.Registry
	life       *lifetime.Resource

	alive   context.Context // ends with the first failure
	cancel  context.CancelCauseFunc
	failure atomic.Pointer[error]

	inUse     sync.Mutex // from Enter to Leave
	agreement agreement

	mu    sync.Mutex
	spare []*call
}

// newGroup has connect make the engine, unless the rank is alone.
func newGroup(ctx context.Context, dev *device.Device, rank, size int, timeout time.Duration, connect connector) (_ *Group, err error) {
	g := &Group{dev: dev, rank: rank, size: size, timeout: timeout}
	g.alive, g.cancel = context.WithCancelCause(context.Background())
	g.graphs = lifetime.NewRegistry(func() error { return nil })
	if size > 1 {
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("not all %d ranks came within %v", size, timeout))
		defer cancel()
		err = g.agreement.open(g)
		if err == nil {
			err = connect(ctx, g)
		}
	}
	if err == nil {
		g.life, err = dev.Adopt(g.close)
	}
	if err != nil {
		_ = g.fail(err) // so that closing waits for nobody
		return nil, errors.Join(fmt.Errorf("joining as rank %d of %d: %w", rank, size, err), g.close())
	}
	return g, nil
}

// connector sets a group's engine.
type connector func(context.Context, *Group) error

// Rank returns this process's number in the group.
func (g *Group) Rank() int { return g.rank }

// Size returns the number of ranks.
func (g *Group) Size() int { return g.size }

// Device returns the device of this rank.
func (g *Group) Device() *device.Device { return g.dev }

// Close waits for the group's work, and closes the graphs that have captured any.
func (g *Group) Close() error { return g.life.Close() }

func (g *Group) close() error {
	if !g.inUse.TryLock() {
		_ = g.fail(fmt.Errorf("it was %w during a call", device.ErrClosed)) // which that call returns
		g.inUse.Lock()
	}
	defer g.inUse.Unlock()
	defer g.cancel(errClosed)
	err := g.graphs.CloseAll()
	if g.engine != nil {
		err = cmp.Or(err, g.engine.close())
	}
	return cmp.Or(err, g.agreement.close())
}

// failure is why a group has ended.
type failure struct {
	rank  int
	cause error
}

func (f *failure) Error() string {
	return fmt.Sprintf("the group has failed on rank %d: %v", f.rank, f.cause)
}
func (f *failure) Unwrap() error        { return f.cause }
func (f *failure) Is(target error) bool { return target == ErrFailed }

// fail ends the group, and returns its first failure.
func (g *Group) fail(cause error) error {
	var err error = &failure{g.rank, cause}
	if g.failure.CompareAndSwap(nil, &err) {
		g.cancel(err)
	}
	return g.failed()
}

func (g *Group) failed() error {
	if err := g.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (g *Group) late(what any) error {
	return fmt.Errorf("%v did not finish within %v: another rank has died, is late, or has made another call", what, g.timeout)
}

// party is the side of a group that package device sees.
type party struct{ *Group }

func (p party) Life() *lifetime.Registry { return p.graphs }

func (p party) Fail(err error) { _ = p.fail(err) } // the stream tells it

func (p party) Err() error {
	p.engine.look()
	return p.failed()
}

func (p party) Enter(terms []device.Term) error {
	if !p.inUse.TryLock() {
		if p.life.Closed() {
			return errClosed
		}
		return errors.New("two goroutines are using the group at once, so the ranks cannot keep its calls in one order")
	}
	err := p.failed()
	if p.life.Closed() {
		err = errClosed
	}
	if err != nil {
		p.inUse.Unlock()
		return err
	}
	p.engine.entered()
	if err := p.agreement.reach(terms); err != nil {
		p.Leave(nil, err)
		return p.failed()
	}
	return nil
}

func (p party) Leave(s *device.Stream, err error) {
	if err != nil {
		_ = p.fail(err) // the caller has err
	}
	p.engine.left(s)
	p.inUse.Unlock()
}

// phase says how much of its ops a call does.
type phase uint8

const (
	whole  phase = iota
	start        // later work on the stream does not wait for them
	finish       // it does from here on
)

// call is some ops that go together.
type call struct {
	*device.Joint
	transfers []transfer
	phase     phase
	control   bool // it is the group's own, to agree on another
	slot      int

	// On the host, these are made on first use.
	task backend.Launch
	done chan error // takes the outcome from a start to its finish
}

func (c *call) String() string { return describe(&c.transfers[0].Op, len(c.transfers)) }

func describe(first fmt.Stringer, count int) string {
	if count > 1 {
		return fmt.Sprintf("%v and %d more", first, count-1)
	}
	return first.String()
}

func (g *Group) newCall(p device.Party, recycled bool) *call {
	c := &call{}
	var recycle func()
	if recycled {
		recycle = func() {
			c.transfers = slices.Delete(c.transfers, 0, len(c.transfers))
			g.mu.Lock()
			defer g.mu.Unlock()
			g.spare = append(g.spare, c)
		}
	}
	c.Joint = g.dev.NewJoint(p, func(q backend.Queue) error {
		if err := g.engine.queue(q, c); err != nil {
			return g.fail(err)
		}
		return nil
	}, recycle)
	return c
}

// callFor returns an empty call to be launched once on s.
func (g *Group) callFor(s *device.Stream) *call {
	g.mu.Lock()
	defer g.mu.Unlock()
	last := len(g.spare) - 1
	if last < 0 || s.Recording() {
		return g.newCall(party{g}, !s.Recording())
	}
	c := g.spare[last]
	g.spare = g.spare[:last]
	return c
}

func (g *Group) fill(c *call, ops ...Op) error {
	for _, o := range ops {
		c.transfers = append(c.transfers, transfer{Op: o})
	}
	for i := range c.transfers {
		t := &c.transfers[i]
		if err := cmp.Or(g.check(&t.Op), g.resolve(c.Joint, t)); err != nil {
			return fmt.Errorf("%v: %w", &t.Op, err)
		}
		if c.phase != finish && !c.control {
			g.require(c.Joint, &t.Op)
		}
	}
	return nil
}

// Queue queues an op on s. Once warm it allocates nothing.
func (g *Group) Queue(s *device.Stream, o Op) error {
	switch {
	case s == nil:
		return device.ErrNoStream
	case g.life.Closed():
		return errClosed
	case s.Device() != g.dev:
		return fmt.Errorf("the group is on device %s, and the stream on another, %s", g.dev.Info().Name, s.Device().Info().Name)
	}
	c := g.callFor(s)
	if err := g.fill(c, o); err != nil {
		return err
	}
	if g.size == 1 {
		return copyAlone(s, &c.transfers[0])
	}
	return c.Launch(s)
}

// copyAlone is what every op comes to with one rank.
func copyAlone(s *device.Stream, t *transfer) error {
	if t.dst.Address == t.src.Address {
		return nil
	}
	dst := t.Dst
	dst.Sizes, dst.Strides = t.Src.Sizes, t.Src.Strides
	return s.Copy(dst, t.Src)
}

// Bind returns a call that does several ops as one, in a group of more than one rank. None may use another's result.
func (g *Group) Bind(ops []Op) (*device.Call, error) { return g.bind(ops, whole, 0) }

// BindStart is Bind for a call that the stream does not wait for, until that of [Group.BindFinish] with the same ops and slot.
// Those that are under way at once on a stream have different slots, from 0 up to Slots.
func (g *Group) BindStart(ops []Op, slot int) (*device.Call, error) { return g.bind(ops, start, slot) }

// BindFinish is the other half of [Group.BindStart].
func (g *Group) BindFinish(ops []Op, slot int) (*device.Call, error) {
	return g.bind(ops, finish, slot)
}

// Slots bounds the calls that have started and not finished, and so the memory that they hold.
const Slots = 3

func (g *Group) bind(ops []Op, p phase, slot int) (*device.Call, error) {
	c := g.newCall(party{g}, false)
	c.phase, c.slot = p, slot
	return &c.Call, g.fill(c, ops...)
}
