// Package mpi is a thin binding to MPICH or Open MPI, which it loads at run time with no cgo.
//
// It uses only calls that do not block, and makes them one at a time, so that any goroutine can wait, and can give up.
// But a collective cannot be taken back. So once one has been given up, MPI is never called again, and cannot go on
// writing to its memory. The process then ends without MPI_Finalize, at which the launcher ends the job.
package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego/internal/device/driver/dynlib"
)

// process is the state of MPI, which a process can start only once.
var process struct {
	sync.Mutex
	*abi
	stopped error      // why no more calls are made
	kept    [][]byte   // the memory of what was given up
	comms   int        // how many are open
	failed  bool       // one was closed after a failure, so that MPI_Finalize might never return
	main    chan error // asks the thread that started MPI to finalise it, and takes the answer
	args    [9]uintptr // room for the call under way
}

// call needs the lock, and arguments that do not point into a stack.
func call(f function, args ...uintptr) error {
	if process.stopped != nil {
		return process.stopped
	}
	status, _, _ := purego.SyscallN(process.functions[f], process.args[:copy(process.args[:], args)]...)
	return process.check(f, status)
}

func (a *abi) check(f function, status uintptr) error {
	if int32(status) == 0 {
		return nil
	}
	text, length := make([]byte, 1024), new(int32)
	_, _, _ = purego.SyscallN(a.functions[errorString], status, uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(length)))
	return fmt.Errorf("%s: %s", symbols[f], dynlib.String(&text[0]))
}

// start needs the lock.
func start(ctx context.Context, family Family) error {
	a, err := load(family)
	if err != nil {
		return err
	}
	process.abi, process.main = a, make(chan error)
	go a.runMain(process.main)
	process.stopped = awaitMain(ctx)
	if process.stopped != nil {
		return process.stopped
	}
	return call(commSetErrhandler, a.handles[world], a.handles[errorsReturn])
}

// runMain is the thread that starts MPI, and so must also end it. Both may block for good.
func (a *abi) runMain(main chan error) {
	const serialized = 2 // MPI_THREAD_SERIALIZED
	runtime.LockOSThread()
	var provided int32
	status, _, _ := purego.SyscallN(a.functions[initThread], 0, 0, serialized, uintptr(unsafe.Pointer(&provided)))
	if int32(status) == 0 && provided < serialized {
		main <- fmt.Errorf("%s was built without support for threads", a.path)
		return
	}
	main <- a.check(initThread, status)
	<-main //nolint:errcheck // this way it is a request, and always nil
	status, _, _ = purego.SyscallN(a.functions[finalize])
	err := a.check(finalize, status)
	if err == nil && !a.isOpenMPI {
		// MPICH tells mpirun that it has ended only as it is unloaded. Without that, mpirun kills the ranks that are left.
		err = a.library.Close()
	}
	main <- err
	select {} // the library may have left destructors with this thread
}

func awaitMain(ctx context.Context) error {
	select {
	case err := <-process.main:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Comm is a communicator of all the job's processes. It is for one goroutine at a time.
type Comm struct {
	handle     uintptr
	rank, size int32

	requests []uintptr // under way
	memory   [][]byte  // that they use
	request  uintptr
	done     int32
}

func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// Join returns a new communicator once all processes have asked for one. It starts MPI if need be, and checks that this
// has the rank and size that the launcher gave.
func Join(ctx context.Context, family Family, rank, size int) (*Comm, error) {
	c := &Comm{}
	if err := c.duplicateWorld(ctx, family, rank, size); err != nil {
		return nil, err
	}
	if err := c.Wait(func() error { return context.Cause(ctx) }); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Comm) duplicateWorld(ctx context.Context, family Family, rank, size int) error {
	process.Lock()
	defer process.Unlock()
	if process.abi == nil {
		if err := start(ctx, family); err != nil {
			return err
		}
	}
	all := process.handles[world]
	if err := cmp.Or(call(commRank, all, addressOf(&c.rank)), call(commSize, all, addressOf(&c.size))); err != nil {
		return err
	}
	if int(c.rank) != rank || int(c.size) != size {
		return fmt.Errorf("the launcher made this rank %d of %d, but to %s it is %d of %d: name the launcher's own library in TILEGO_MPI, "+
			"or give srun the --mpi that suits it", rank, size, process.path, c.rank, c.size)
	}
	process.comms++
	return c.posted(call(commIdup, all, addressOf(&c.handle), addressOf(&c.request)))
}

func (c *Comm) posted(err error) error {
	if err != nil {
		c.giveUp(err)
		return err
	}
	c.requests, c.request = append(c.requests, c.request), 0
	return nil
}

// giveUp needs the lock.
func (c *Comm) giveUp(cause error) {
	process.kept = append(process.kept, c.memory...)
	if process.stopped == nil {
		process.stopped = fmt.Errorf("MPI cannot go on after a failure: %w", cause)
	}
}

// post adds the last two arguments, which all operations have.
func (c *Comm) post(f function, args ...uintptr) error {
	var all [len(process.args)]uintptr
	n := copy(all[:], args)
	all[n], all[n+1] = c.handle, addressOf(&c.request)
	process.Lock()
	defer process.Unlock()
	return c.posted(call(f, all[:n+2]...))
}

// pin keeps data until the requests are done.
func (c *Comm) pin(data []byte) uintptr {
	c.memory = append(c.memory, data)
	return addressOf(unsafe.SliceData(data))
}

// source returns the argument for what is sent, which is special if that lies where it would be received.
func (c *Comm) source(src, own []byte) uintptr {
	if unsafe.SliceData(src) == unsafe.SliceData(own) {
		return process.inPlace
	}
	return c.pin(src)
}

// AllReduce starts MPI_Iallreduce. Like the others, it takes slices that are not empty, and counts what one rank gets from one.
func (c *Comm) AllReduce(dst, src []byte, count int, t, op Name) error {
	return c.post(iallreduce, c.source(src, dst), c.pin(dst), uintptr(count), process.handles[t], process.handles[op])
}

// ReduceScatter starts MPI_Ireduce_scatter_block.
func (c *Comm) ReduceScatter(dst, src []byte, count int, t, op Name) error {
	return c.post(ireduceScatterBlock, c.pin(src), c.pin(dst), uintptr(count), process.handles[t], process.handles[op])
}

// AllGather starts MPI_Iallgather.
func (c *Comm) AllGather(dst, src []byte, count int, t Name) error {
	own := dst[int(c.rank)*len(src):]
	return c.post(iallgather, c.source(src, own), uintptr(count), process.handles[t], c.pin(dst), uintptr(count), process.handles[t])
}

// AllToAll starts MPI_Ialltoall.
func (c *Comm) AllToAll(dst, src []byte, count int, t Name) error {
	return c.post(ialltoall, c.pin(src), uintptr(count), process.handles[t], c.pin(dst), uintptr(count), process.handles[t])
}

// Broadcast starts MPI_Ibcast.
func (c *Comm) Broadcast(data []byte, count int, t Name, root int) error {
	return c.post(ibcast, c.pin(data), uintptr(count), process.handles[t], uintptr(root))
}

// Send starts MPI_Isend.
func (c *Comm) Send(src []byte, count int, t Name, to int) error {
	return c.post(isend, c.pin(src), uintptr(count), process.handles[t], uintptr(to), 0)
}

// Recv starts MPI_Irecv.
func (c *Comm) Recv(dst []byte, count int, t Name, from int) error {
	return c.post(irecv, c.pin(dst), uintptr(count), process.handles[t], uintptr(from), 0)
}

// Wait returns when all that was started is done. It gives that up once stop returns a reason.
//
// MPI moves data only while it is asked. So this asks without a pause for about as long as the data should take, and then
// with pauses that stay small beside the time waited.
func (c *Comm) Wait(stop func() error) error {
	const bytesPerSecond = 200e6
	start, eager := time.Now(), 200*time.Microsecond
	for _, data := range c.memory {
		eager += time.Duration(float64(len(data)) / bytesPerSecond * float64(time.Second))
	}
	for {
		if done, err := c.test(stop()); done {
			return err
		}
		if waited := time.Since(start); waited > eager {
			time.Sleep(min(waited/50, time.Millisecond))
		}
	}
}

// test gives up if the requests are not done, and there is a cause to.
func (c *Comm) test(cause error) (done bool, err error) {
	process.Lock()
	defer process.Unlock()
	for last := len(c.requests) - 1; last >= 0; last-- {
		err := call(test, addressOf(&c.requests[last]), addressOf(&c.done), process.ignoreStatus)
		if err != nil || c.done == 0 {
			err = cmp.Or(err, cause)
			if err != nil {
				c.giveUp(err)
			}
			return err != nil, err
		}
		c.requests = c.requests[:last]
	}
	clear(c.memory)
	c.memory = c.memory[:0]
	return true, nil
}

// Close finalises MPI if c is the last communicator, and none has failed. That waits for all other processes to do the same.
func (c *Comm) Close(ctx context.Context, failed bool) error {
	process.Lock()
	defer process.Unlock()
	process.comms--
	process.failed = process.failed || failed
	if process.stopped != nil || process.failed {
		return nil
	}
	if err := call(commFree, addressOf(&c.handle)); err != nil || process.comms > 0 {
		return err
	}
	process.stopped = errors.New("MPI ended with the last group, and cannot start again")
	process.main <- nil
	return awaitMain(ctx)
}
