package cuda

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"
	"unsafe"
)

// Stream is a CUstream.
type Stream struct {
	context *Context
	Handle  uintptr
	implied bool // the stream is enough to tell the driver the context of a launch

	// Room for the call under way, so that it allocates nothing.
	mu      sync.Mutex
	args    [11]uintptr
	params  []unsafe.Pointer
	last    []uint64
	config  launchConfig
	capture int32

	checkpoint uintptr // a CUevent, made on first use
}

// Destroy frees the stream once its work is done.
func (s *Stream) Destroy() error {
	return cmp.Or(s.Forget(), s.context.call(cuStreamDestroy, s.Handle))
}

// Forget frees what s has added to a stream that someone else made.
func (s *Stream) Forget() error {
	if s.checkpoint == 0 {
		return nil
	}
	return s.context.call(cuEventDestroy, s.checkpoint)
}

// Capturing reports whether work on s goes into a graph, or would spoil another stream's. It allocates nothing.
func (s *Stream) Capturing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.capture, s.args[0], s.args[1] = 0, s.Handle, uintptr(unsafe.Pointer(&s.capture))
	return s.context.status(cuStreamIsCapturing, s.args[:2]) == capturedImplicitly || s.capture != 0
}

// Checkpoint reports whether the device has passed the last checkpoint, and if so sets a new one.
func (s *Stream) Checkpoint() bool {
	const untimed = 2
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checkpoint == 0 && s.callLocked(cuEventCreate, uintptr(unsafe.Pointer(&s.checkpoint)), untimed) != nil {
		return false
	}
	s.args[0] = s.checkpoint
	return s.context.status(cuEventQuery, s.args[:1]) == 0 && s.callLocked(cuEventRecord, s.checkpoint, s.Handle) == nil
}

// Wait returns when the work queued so far is done, or ctx ends.
func (s *Stream) Wait(ctx context.Context) error {
	if ctx.Done() == nil {
		return s.synchronize()
	}
	e, err := s.Record()
	if err != nil {
		return err
	}
	return cmp.Or(e.Wait(ctx), e.Destroy())
}

func (s *Stream) synchronize() error { return s.context.call(cuStreamSynchronize, s.Handle) }

// Zero clears size bytes and waits for that.
func (s *Stream) Zero(address uint64, size int64) error {
	return cmp.Or(s.context.call(cuMemsetD8Async, uintptr(address), 0, uintptr(size), s.Handle), s.synchronize())
}

// Read copies from the device to dst, which is not empty, and waits for that.
func (s *Stream) Read(dst []byte, address uint64) error {
	defer runtime.KeepAlive(dst)
	err := s.context.call(cuMemcpyDtoHAsync, uintptr(unsafe.Pointer(&dst[0])), uintptr(address), uintptr(len(dst)), s.Handle)
	return cmp.Or(err, s.synchronize())
}

// Write copies src, which is not empty, to the device, and waits for that.
func (s *Stream) Write(address uint64, src []byte) error {
	defer runtime.KeepAlive(src)
	err := s.context.call(cuMemcpyHtoDAsync, uintptr(address), uintptr(unsafe.Pointer(&src[0])), uintptr(len(src)), s.Handle)
	return cmp.Or(err, s.synchronize())
}

// Copy queues a copy between two addresses, each on the device or pinned.
func (s *Stream) Copy(dst, src uint64, size int64) error {
	return s.call(cuMemcpyAsync, uintptr(dst), uintptr(src), uintptr(size), s.Handle)
}

// call is Context.call without allocation, for arguments that hold no pointer which the caller does not keep alive.
func (s *Stream) call(f function, args ...uintptr) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.callLocked(f, args...)
}

func (s *Stream) callLocked(f function, args ...uintptr) error {
	driver, kept := s.context.driver, s.args[:copy(s.args[:], args)]
	if f == cuLaunchKernel && s.implied {
		// A launch that is refused has done nothing. If the driver wants the context current, that costs two calls more.
		s.implied = driver.status(f, kept) == 0
		if s.implied {
			return nil
		}
	}
	return driver.check(f, s.context.status(f, kept))
}

// Event is a CUevent.
type Event struct {
	context *Context
	handle  uintptr
}

// Record returns a new event after the work queued so far.
func (s *Stream) Record() (*Event, error) {
	e := &Event{context: s.context}
	if err := s.context.call(cuEventCreate, uintptr(unsafe.Pointer(&e.handle)), 0); err != nil {
		return nil, err
	}
	if err := s.call(cuEventRecord, e.handle, s.Handle); err != nil {
		return nil, cmp.Or(err, e.Destroy())
	}
	return e, nil
}

// Await makes later work wait for e.
func (s *Stream) Await(e *Event) error { return s.call(cuStreamWaitEvent, s.Handle, e.handle, 0) }

// Wait returns when the device has reached e, or ctx ends. The driver's own wait cannot be interrupted, so with
// such a ctx it polls: at first without a pause, and then with pauses that stay small beside the time waited.
func (e *Event) Wait(ctx context.Context) error {
	if ctx.Done() == nil {
		return e.context.call(cuEventSynchronize, e.handle)
	}
	for start := time.Now(); ; {
		if reached, err := e.Reached(); reached {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if time.Since(start) > 100*time.Millisecond { // Go sleeps for at least a millisecond, which is by now little to be late by
			time.Sleep(time.Millisecond)
		} else {
			runtime.Gosched()
		}
	}
}

// Since returns the time from start to e, which have both been reached.
func (e *Event) Since(start *Event) (time.Duration, error) {
	var milliseconds float32
	err := e.context.call(cuEventElapsedTime, uintptr(unsafe.Pointer(&milliseconds)), start.handle, e.handle)
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}

// Destroy frees the event once it has been reached.
func (e *Event) Destroy() error { return e.context.call(cuEventDestroy, e.handle) }

// Graph is a CUgraphExec.
type Graph struct {
	context *Context
	handle  uintptr
}

// Replay queues a graph.
func (s *Stream) Replay(g *Graph) error { return s.call(cuGraphLaunch, g.handle, s.Handle) }

// Destroy frees the graph once its launches are done.
func (g *Graph) Destroy() error { return g.context.call(cuGraphExecDestroy, g.handle) }
