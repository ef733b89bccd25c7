//go:build !tilego_nogpu

package ranks

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/tilego/tilego/internal/device/backend"
	cards "github.com/tilego/tilego/internal/device/backend/cuda"
	"github.com/tilego/tilego/internal/device/driver/cuda"
	"github.com/tilego/tilego/internal/device/driver/mpi"
	"github.com/tilego/tilego/internal/device/driver/nccl"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// ncclEngine puts NCCL's kernels on a card's streams. NCCL itself keeps those of one communicator in order.
type ncclEngine struct {
	watchdog
	context      *cuda.Context
	ops, control *nccl.Comm
	launcher     *mpi.Comm // that brought the ID, and must be finalised; or nil

	calling sync.Mutex   // is held while NCCL is given work
	side    *cuda.Stream // on which the ops between a start and its finish run
	forked  *cuda.Event
	slots   [Slots]*cuda.Event // after each start
}

func (p Place) connectNCCL(ctx context.Context, g *Group) error {
	library, err := nccl.Load()
	if err != nil {
		return err
	}
	address, err := p.rootAddress()
	if err != nil {
		return err
	}
	if address == "" {
		return p.connectThroughMPI(ctx, g, library)
	}
	// NCCL takes the address only from the environment, where it would mislead the process's later communicators.
	if os.Getenv("NCCL_COMM_ID") == "" {
		defer os.Unsetenv("NCCL_COMM_ID")
	}
	if err := os.Setenv("NCCL_COMM_ID", address); err != nil {
		return err
	}
	id, err := library.NewID()
	if err != nil {
		return err
	}
	return startNCCL(ctx, g, library, id, nil)
}

func (p Place) connectThroughMPI(ctx context.Context, g *Group, library *nccl.Library) error {
	comm, err := p.joinMPI(ctx)
	if err != nil {
		return err
	}
	id := new(nccl.ID)
	if g.rank == 0 {
		id, err = library.NewID()
	}
	if err == nil {
		err = comm.Broadcast(id.Bytes(), len(id.Bytes()), mpi.Uint8, 0)
	}
	if err == nil {
		err = comm.Wait(func() error { return context.Cause(ctx) })
	}
	if err == nil {
		err = startNCCL(ctx, g, library, id, comm)
	}
	if err != nil && g.engine == nil {
		return errors.Join(err, comm.Close(ctx, true))
	}
	return err
}

// localNCCL returns what connects the ranks of one process.
func localNCCL() connector {
	var library *nccl.Library
	newID := sync.OnceValues(func() (_ *nccl.ID, err error) {
		library, err = nccl.Load()
		if err != nil {
			return nil, err
		}
		return library.NewID()
	})
	return func(ctx context.Context, g *Group) error {
		id, err := newID()
		if err != nil {
			return err
		}
		return startNCCL(ctx, g, library, id, nil)
	}
}

// unlessEnded returns what do does, or leaves it running if ctx ends first. NCCL waits for an absent rank for good.
func unlessEnded(ctx context.Context, do func() error) error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func startNCCL(ctx context.Context, g *Group, library *nccl.Library, id *nccl.ID, launcher *mpi.Comm) error {
	e := &ncclEngine{context: cards.ContextOf(g.dev.Backend()), launcher: launcher}
	err := unlessEnded(ctx, func() (err error) {
		e.ops, err = library.Join(e.context, id, g.rank, g.size)
		if err == nil {
			e.control, err = e.ops.Narrow(g.rank)
		}
		return err
	})
	if err != nil {
		return err
	}
	g.engine = e
	err = e.watch(g, e.context, func() error { return cmp.Or(e.ops.Err(), e.control.Err()) }, e.abort)
	if err == nil {
		e.side, err = e.context.NewStream()
	}
	if err == nil {
		e.forked, err = e.context.NewEvent()
	}
	for i := 0; i < Slots && err == nil; i++ {
		e.slots[i], err = e.context.NewEvent()
	}
	if err != nil {
		return err
	}
	return e.openNotice()
}

func (e *ncclEngine) queue(q backend.Queue, c *call) error {
	e.calling.Lock()
	defer e.calling.Unlock()
	if err := e.group.failed(); err != nil {
		return err
	}
	s, _ := cards.StreamOf(q)
	switch {
	case c.control:
		return e.queueAll(e.control, s, c.transfers)
	case c.phase == finish:
		return s.Await(e.slots[c.slot])
	case c.phase == start:
		return e.fork(s, c)
	}
	return e.queueAll(e.ops, s, c.transfers)
}

// fork has the side stream do a call after the work so far. In a capture, that makes a branch of the graph.
func (e *ncclEngine) fork(s *cuda.Stream, c *call) error {
	if err := cmp.Or(s.Mark(e.forked), e.side.Await(e.forked)); err != nil {
		return err
	}
	return cmp.Or(e.queueAll(e.ops, e.side, c.transfers), e.side.Mark(e.slots[c.slot]))
}

func (e *ncclEngine) queueAll(comm *nccl.Comm, s *cuda.Stream, transfers []transfer) error {
	if first := &transfers[0]; len(transfers) == 1 && first.Kind != AllToAll && first.Kind != SendRecv {
		return e.queueOne(comm, s, first)
	}
	return comm.Group(func() (err error) {
		for i := 0; i < len(transfers) && err == nil; i++ {
			err = e.queueOne(comm, s, &transfers[i])
		}
		return err
	})
}

func ncclType(elem front.Elem) nccl.Type {
	if elem.Unsigned {
		return [...]nccl.Type{ir.I8: nccl.Uint8, ir.I32: nccl.Uint32, ir.I64: nccl.Uint64}[elem.Kind]
	}
	return [...]nccl.Type{
		ir.I8: nccl.Int8, ir.I32: nccl.Int32, ir.I64: nccl.Int64, ir.F16: nccl.Float16, ir.BF16: nccl.BFloat16, ir.F32: nccl.Float32, ir.F64: nccl.Float64,
	}[elem.Kind]
}

func (e *ncclEngine) queueOne(comm *nccl.Comm, s *cuda.Stream, t *transfer) (err error) {
	dst, src := t.dst.Address, t.src.Address
	how := [...]nccl.Op{Sum: nccl.Sum, Product: nccl.Product, Min: nccl.Min, Max: nccl.Max}[t.Reduction]
	switch {
	case t.isEmpty():
	case t.Kind == AllReduce:
		return comm.AllReduce(s, dst, src, t.Dst.Len(), ncclType(t.Dst.Elem), how)
	case t.Kind == ReduceScatter:
		return comm.ReduceScatter(s, dst, src, t.Dst.Len(), ncclType(t.Dst.Elem), how)
	case t.Kind == AllGather:
		return comm.AllGather(s, dst, src, t.src.Size)
	case t.Kind == Broadcast:
		return comm.Broadcast(s, dst, src, t.src.Size, t.From)
	case t.Kind == AllToAll:
		part := t.src.Size / int64(e.group.size)
		for peer := 0; peer < e.group.size && err == nil; peer++ {
			offset := uint64(int64(peer) * part)
			err = cmp.Or(comm.Send(s, src+offset, part, peer), comm.Recv(s, dst+offset, part, peer))
		}
	default:
		if t.src.Size > 0 {
			err = comm.Send(s, src, t.src.Size, t.To)
		}
		if t.dst.Size > 0 && err == nil {
			err = comm.Recv(s, dst, t.dst.Size, t.From)
		}
	}
	return err
}

// abort ends the kernels that wait for other ranks. It also ends a call that does, and so waits for one only briefly.
func (e *ncclEngine) abort() error {
	for waited := time.Duration(0); waited < time.Second; waited += tick {
		if e.calling.TryLock() {
			e.calling.Unlock() // no call gets past the failure from now on
			break
		}
		time.Sleep(tick)
	}
	return both(e.ops.Abort, e.control.Abort)
}

// both runs two functions at once, since freeing either communicator waits for the kernels of the other.
func both(a, b func() error) error {
	done := make(chan error, 1)
	go func() { done <- a() }()
	return cmp.Or(b(), <-done)
}

func (e *ncclEngine) close() (err error) {
	g := e.group
	ctx, cancel := g.closing()
	defer cancel()
	if aborted := e.stopWatching(); !aborted {
		err = unlessEnded(ctx, func() error { return cmp.Or(e.control.Destroy(), e.ops.Destroy()) })
	}
	for _, event := range append(e.slots[:], e.forked) {
		if event != nil {
			err = cmp.Or(err, event.Destroy())
		}
	}
	if e.side != nil {
		err = cmp.Or(err, e.side.Destroy())
	}
	if e.launcher != nil {
		err = cmp.Or(err, e.launcher.Close(ctx, g.failed() != nil))
	}
	return err
}
