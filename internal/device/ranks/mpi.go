//go:build !tilego_nogpu

package ranks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/backend/host"
	"github.com/tilego/tilego/internal/device/driver/mpi"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// mpiEngine runs ops as tasks of the host's queues.
type mpiEngine struct {
	group        *Group
	ops, control *mpiChannel
	started      [Slots]chan error // by the last start in each slot, for the finish that follows it
}

// mpiChannel is a communicator, whose calls run one at a time in the order in which they were queued, on whatever streams.
type mpiChannel struct {
	comm    *mpi.Comm
	running sync.Mutex
	packed  []byte // see reduce
	wide    []byte

	mu      sync.Mutex
	waiting []*call
}

func (p Place) joinMPI(ctx context.Context) (*mpi.Comm, error) {
	return mpi.Join(ctx, map[mpiFamily]mpi.Family{anyMPI: mpi.AnyFamily, mpich: mpi.MPICH, openMPI: mpi.OpenMPI}[p.mpi], p.Rank, p.Size)
}

func (p Place) connectMPI(ctx context.Context, g *Group) error {
	ops, err := p.joinMPI(ctx)
	if err != nil {
		return err
	}
	control, err := p.joinMPI(ctx)
	if err != nil {
		return errors.Join(err, ops.Close(ctx, true))
	}
	g.engine = &mpiEngine{group: g, ops: &mpiChannel{comm: ops}, control: &mpiChannel{comm: control}}
	return nil
}

func (*mpiEngine) entered()            {}
func (*mpiEngine) left(*device.Stream) {}
func (*mpiEngine) look()               {}

func (e *mpiEngine) channelOf(c *call) *mpiChannel {
	if c.control {
		return e.control
	}
	return e.ops
}

func (e *mpiEngine) queue(q backend.Queue, c *call) error {
	if c.task == nil {
		c.task = host.Task(func(ctx context.Context) error { return e.runPhase(ctx, c) })
		if c.phase == start {
			e.started[c.slot] = make(chan error, 1)
		}
		c.done = e.started[c.slot]
	}
	if ch := e.channelOf(c); c.phase != finish {
		ch.mu.Lock()
		ch.waiting = append(ch.waiting, c)
		ch.mu.Unlock()
	}
	return q.Launch(c.task, backend.Log{})
}

// runPhase keeps the tensors for good if the call fails, since another process may still be reading them.
func (e *mpiEngine) runPhase(ctx context.Context, c *call) error {
	if c.phase == finish {
		return <-c.done
	}
	c.Retain()
	if c.phase == start {
		go func() { c.done <- e.run(ctx, c) }()
		return nil
	}
	return e.run(ctx, c)
}

func (e *mpiEngine) run(abandoned context.Context, c *call) error {
	g, ch := e.group, e.channelOf(c)
	w := waiter{g, abandoned, time.Now().Add(g.timeout)}
	err := w.until(func() bool { return ch.isNext(c) })
	if err == nil {
		err = ch.run(w, c.transfers)
	}
	switch {
	case errors.Is(err, errLate) && c.control:
		<-g.alive.Done() // the agreement has the same deadline, and knows what it was about
		return g.fail(err)
	case errors.Is(err, errLate):
		return g.fail(g.late(c))
	case err != nil:
		return g.fail(err)
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.waiting = slices.Delete(ch.waiting, 0, 1)
	c.Release()
	return nil
}

// isNext takes nil to ask whether all calls are done.
func (ch *mpiChannel) isNext(c *call) bool {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return len(ch.waiting) == 0 || ch.waiting[0] == c
}

var errLate = errors.New("the deadline has passed")

// waiter has the reasons for which a call stops waiting.
type waiter struct {
	group     *Group
	abandoned context.Context
	deadline  time.Time
}

func (w waiter) reason() error {
	if time.Now().After(w.deadline) {
		return errLate
	}
	return cmp.Or(w.group.failed(), context.Cause(w.abandoned))
}

func (w waiter) until(done func() bool) error {
	for start := time.Now(); ; time.Sleep(min(time.Since(start)/10+time.Microsecond, time.Millisecond)) {
		if err := w.reason(); err != nil || done() {
			return err
		}
	}
}

func (e *mpiEngine) close() error {
	g := e.group
	w := waiter{g, context.Background(), time.Now().Add(g.timeout)}
	if err := w.until(func() bool { return e.ops.isNext(nil) }); errors.Is(err, errLate) {
		_ = g.fail(g.late("the last call")) // which its stream tells
	}
	for _, ch := range []*mpiChannel{e.ops, e.control} {
		ch.running.Lock()
		defer ch.running.Unlock()
	}
	ctx, cancel := g.closing()
	defer cancel()
	return cmp.Or(e.control.comm.Close(ctx, g.failed() != nil), e.ops.comm.Close(ctx, g.failed() != nil))
}

func (g *Group) closing() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), g.timeout, fmt.Errorf("the other ranks did not close the group within %v", g.timeout))
}

// run starts all the ops before it waits, but for reductions, which share their scratch memory.
func (ch *mpiChannel) run(w waiter, transfers []transfer) error {
	ch.running.Lock()
	defer ch.running.Unlock()
	for len(transfers) > 0 {
		count, err := 1, w.reason()
		switch t := &transfers[0]; {
		case err != nil, t.isEmpty():
		case t.Kind.reduces():
			count = packable(transfers)
			err = ch.reduce(w, transfers[:count])
		default:
			err = ch.move(w.group, t)
		}
		if err != nil {
			return cmp.Or(ch.comm.Wait(func() error { return err }), err)
		}
		transfers = transfers[count:]
	}
	return ch.comm.Wait(w.reason)
}

// countOf returns how many elements of some width there are in one of several equal parts.
func countOf(data []byte, width, parts int) (int, error) {
	count := len(data) / width / parts
	if count > math.MaxInt32 {
		return 0, fmt.Errorf("MPI moves at most 2³¹−1 elements between two ranks at once, not %d", count)
	}
	return count, nil
}

func (ch *mpiChannel) move(g *Group, t *transfer) error {
	dst, src, width, parts := t.dst.Host, t.src.Host, max(t.Src.Elem.Kind.Bytes(), t.Dst.Elem.Kind.Bytes()), 1
	unit := [...]mpi.Name{1: mpi.Uint8, 2: mpi.Uint16, 4: mpi.Uint32, 8: mpi.Uint64}[width]
	if t.Kind == AllToAll {
		parts = g.size
	}
	count, err := countOf(src, width, parts)
	switch {
	case err != nil:
		return err
	case t.Kind == AllGather:
		return ch.comm.AllGather(dst, src, count, unit)
	case t.Kind == AllToAll:
		return ch.comm.AllToAll(dst, src, count, unit)
	case t.Kind == Broadcast:
		if t.From == g.rank && t.dst.Address != t.src.Address {
			copy(dst, src)
		}
		return ch.comm.Broadcast(dst, count, unit, t.From)
	}
	received, err := countOf(dst, width, 1)
	if received > 0 {
		err = ch.comm.Recv(dst, received, unit, t.From)
	}
	if count > 0 && err == nil {
		err = ch.comm.Send(src, count, unit, t.To)
	}
	return err
}

// packable returns how many reductions at the start of a list are worth copying into one message.
func packable(transfers []transfer) int {
	const small = 256 << 10
	first := &transfers[0]
	for i := range transfers {
		t := &transfers[i]
		if t.Kind != AllReduce || t.Reduction != first.Reduction || t.Src.Elem != first.Src.Elem || t.src.Size > small {
			return max(i, 1)
		}
	}
	return len(transfers)
}

// reduce does one reduction, or several as one.
func (ch *mpiChannel) reduce(w waiter, transfers []transfer) error {
	first := &transfers[0]
	if len(transfers) == 1 {
		return ch.reduceWide(w, &first.Op, first.dst.Host, first.src.Host)
	}
	ch.packed = ch.packed[:0]
	for i := range transfers {
		ch.packed = append(ch.packed, transfers[i].src.Host...)
	}
	if err := ch.reduceWide(w, &first.Op, ch.packed, ch.packed); err != nil {
		return err
	}
	for i, rest := 0, ch.packed; i < len(transfers); i++ {
		rest = rest[copy(transfers[i].dst.Host, rest):]
	}
	return nil
}

// reduceWide reduces floats of 16 bits, which MPI lacks, as float32.
func (ch *mpiChannel) reduceWide(w waiter, o *Op, dst, src []byte) error {
	kind := o.Src.Elem.Kind
	if kind != ir.F16 && kind != ir.BF16 {
		return ch.reduceAs(w, o, o.Src.Elem, dst, src)
	}
	ch.wide = slices.Grow(ch.wide[:0], 2*(len(src)+len(dst)))[:2*(len(src)+len(dst))]
	wideSrc, wideDst := ch.wide[:2*len(src)], ch.wide[2*len(src):]
	widen(wideSrc, src, kind)
	if err := ch.reduceAs(w, o, front.Elem{Kind: ir.F32}, wideDst, wideSrc); err != nil {
		return err
	}
	narrow(dst, wideDst, kind)
	return nil
}

var mpiTypes = map[front.Elem]mpi.Name{
	{Kind: ir.I8}: mpi.Int8, {Kind: ir.I32}: mpi.Int32, {Kind: ir.I64}: mpi.Int64, {Kind: ir.F32}: mpi.Float32, {Kind: ir.F64}: mpi.Float64,
	{Kind: ir.I8, Unsigned: true}: mpi.Uint8, {Kind: ir.I32, Unsigned: true}: mpi.Uint32, {Kind: ir.I64, Unsigned: true}: mpi.Uint64,
}

func (ch *mpiChannel) reduceAs(w waiter, o *Op, elem front.Elem, dst, src []byte) error {
	how := [...]mpi.Name{Sum: mpi.Sum, Product: mpi.Product, Min: mpi.Min, Max: mpi.Max}[o.Reduction]
	count, err := countOf(dst, elem.Kind.Bytes(), 1)
	switch {
	case err != nil:
	case o.Kind == AllReduce:
		err = ch.comm.AllReduce(dst, src, count, mpiTypes[elem], how)
	default:
		err = ch.comm.ReduceScatter(dst, src, count, mpiTypes[elem], how)
	}
	if err != nil {
		return err
	}
	return ch.comm.Wait(w.reason)
}
