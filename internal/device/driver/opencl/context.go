package opencl

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Context is an open card. It is safe for use by many goroutines.
type Context struct {
	Card
	context   handle
	transfers *Queue

	mu     sync.Mutex
	queues map[*Queue]bool
}

// Open makes a context of the one card.
func (c Card) Open() (*Context, error) {
	made, err := c.api.create("clCreateContext", 0, 1, uintptr(unsafe.Pointer(&c.handle)), 0, 0)
	if err != nil {
		return nil, err
	}
	x := &Context{Card: c, context: made, queues: map[*Queue]bool{}}
	x.transfers, err = x.NewQueue()
	if err != nil {
		return nil, cmp.Or(err, c.api.try("clReleaseContext", made))
	}
	return x, nil
}

// Close releases the context.
func (c *Context) Close() error {
	return cmp.Or(c.transfers.Close(), c.api.try("clReleaseContext", c.context))
}

// Alloc returns the address of size bytes of zeros, and what to give to Free. The address is a multiple of 256.
func (c *Context) Alloc(size int64) (address, allocation uint64, err error) {
	const readWrite, alignment = 1, 256
	room := uintptr((min(size, 1<<62) + 2*alignment - 1) / alignment * alignment)
	start := c.api.do("clSVMAlloc", c.context, readWrite, room, 0)
	if start == 0 {
		return 0, 0, ErrOutOfMemory
	}
	err = c.api.try("clEnqueueSVMMemFill", c.transfers.handle, start, uintptr(unsafe.Pointer(new(uint32))), 4, room, 0, 0, 0)
	err = cmp.Or(err, c.api.try("clFinish", c.transfers.handle))
	if err != nil {
		return 0, 0, cmp.Or(err, c.Free(uint64(start)))
	}
	return uint64(start+alignment-1) / alignment * alignment, uint64(start), nil
}

// Finish waits for the work of all queues.
func (c *Context) Finish() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for q := range c.queues {
		err = cmp.Or(err, c.api.try("clFinish", q.handle))
	}
	return err
}

// Free waits for all queues, and frees an allocation.
func (c *Context) Free(allocation uint64) error {
	err := c.Finish()
	c.api.do("clSVMFree", c.context, uintptr(allocation))
	return err
}

// Read fills dst at once, whatever the queues are doing.
func (c *Context) Read(dst []byte, address uint64) error {
	return c.api.try("clEnqueueSVMMemcpy", c.transfers.handle, 1, uintptr(unsafe.Pointer(&dst[0])), uintptr(address), uintptr(len(dst)), 0, 0, 0)
}

// Write is the reverse.
func (c *Context) Write(address uint64, src []byte) error {
	return c.api.try("clEnqueueSVMMemcpy", c.transfers.handle, 1, uintptr(address), uintptr(unsafe.Pointer(&src[0])), uintptr(len(src)), 0, 0, 0)
}

// Kernel is an entry point whose parameters are pointers or 64-bit integers.
type Kernel struct {
	api       api
	handle    handle
	isPointer []bool

	mu    sync.Mutex // a kernel holds its arguments until it is queued
	args  [9]uintptr // with the next two, what calls point at, so that a launch allocates nothing
	value uint64
	sizes [2][3]int
}

// Build compiles a SPIR-V module.
func (c *Context) Build(code []byte, entry string, isPointer []bool) (*Kernel, error) {
	program, err := c.api.create("clCreateProgramWithIL", c.context, uintptr(unsafe.Pointer(&code[0])), uintptr(len(code)))
	if err != nil {
		return nil, err
	}
	defer c.api.do("clReleaseProgram", program)
	if err := c.api.try("clBuildProgram", program, 0, 0, 0, 0, 0); err != nil {
		const buildLog = 0x1183
		return nil, fmt.Errorf("%w: %s", err, text(c.api.info("clGetProgramBuildInfo", program, c.handle, buildLog)))
	}
	made, err := c.api.create("clCreateKernel", program, uintptr(unsafe.Pointer(&[]byte(entry + "\x00")[0])))
	return &Kernel{api: c.api, handle: made, isPointer: isPointer}, err
}

// Release frees k once its launches are done.
func (k *Kernel) Release() error { return k.api.try("clReleaseKernel", k.handle) }

func (k *Kernel) try(name string, args ...uintptr) error {
	status, _, _ := purego.SyscallN(k.api[name], k.args[:copy(k.args[:], args)]...)
	return check(name, int32(status))
}

func (k *Kernel) set(i int, value uint64) error {
	k.value = value
	if k.isPointer[i] {
		return k.try("clSetKernelArgSVMPointer", k.handle, uintptr(i), uintptr(value))
	}
	return k.try("clSetKernelArg", k.handle, uintptr(i), 8, uintptr(unsafe.Pointer(&k.value)))
}

// Queue runs commands in order.
type Queue struct {
	context *Context
	handle  handle
}

// NewQueue returns a queue whose events have times.
func (c *Context) NewQueue() (*Queue, error) {
	const properties, profiling = 0x1093, 2
	made, err := c.api.create("clCreateCommandQueueWithProperties", c.context, c.handle, uintptr(unsafe.Pointer(&[3]uint64{properties, profiling})))
	if err != nil {
		return nil, err
	}
	q := &Queue{c, made}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queues[q] = true
	return q, nil
}

// Close waits for q and frees it.
func (q *Queue) Close() error {
	c := q.context
	err := c.api.try("clFinish", q.handle)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.queues, q)
	return cmp.Or(err, c.api.try("clReleaseCommandQueue", q.handle))
}

// Launch queues a kernel, which may also use the allocations in reach. Its arguments are the lists, one after the other.
func (q *Queue) Launch(k *Kernel, grid [3]int, threads int, reach []uint64, args ...[]uint64) (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	i := 0
	for _, some := range args {
		for _, value := range some {
			err, i = cmp.Or(err, k.set(i, value)), i+1
		}
	}
	if len(reach) > 0 {
		const indirect = 0x11B6
		err = cmp.Or(err, k.api.try("clSetKernelExecInfo", k.handle, indirect, uintptr(8*len(reach)), uintptr(unsafe.Pointer(&reach[0]))))
	}
	if err != nil {
		return err
	}
	k.sizes = [2][3]int{{grid[0] * threads, grid[1], grid[2]}, {threads, 1, 1}}
	err = k.try("clEnqueueNDRangeKernel", q.handle, k.handle, 3, 0, uintptr(unsafe.Pointer(&k.sizes[0])), uintptr(unsafe.Pointer(&k.sizes[1])), 0, 0, 0)
	return cmp.Or(err, k.try("clFlush", q.handle))
}

// Copy queues a copy between two places that do not overlap.
func (q *Queue) Copy(dst, src uint64, size int64) error {
	return q.context.api.try("clEnqueueSVMMemcpy", q.handle, 0, uintptr(dst), uintptr(src), uintptr(size), 0, 0, 0)
}

// Event is a point in a queue.
type Event struct {
	api    api
	handle handle
}

// Record marks the end of the commands so far.
func (q *Queue) Record() (*Event, error) {
	e := &Event{api: q.context.api}
	err := e.api.try("clEnqueueMarkerWithWaitList", q.handle, 0, 0, uintptr(unsafe.Pointer(&e.handle)))
	return e, cmp.Or(err, e.api.try("clFlush", q.handle))
}

// Await makes later commands start after e.
func (q *Queue) Await(e *Event) error {
	return e.api.try("clEnqueueBarrierWithWaitList", q.handle, 1, uintptr(unsafe.Pointer(&e.handle)), 0)
}

// Wait returns when the commands so far are done.
func (q *Queue) Wait(ctx context.Context) error {
	e, err := q.Record()
	if err != nil {
		return err
	}
	return cmp.Or(e.Wait(ctx), e.Release())
}

// Passed reports whether the device has passed e.
func (e *Event) Passed() (bool, error) {
	const state = 0x11D3
	status := new(int32)
	err := e.api.try("clGetEventInfo", e.handle, state, 4, uintptr(unsafe.Pointer(status)), 0)
	if err != nil || *status > 0 {
		return false, err
	}
	return true, check("a queued command", *status)
}

// Wait returns once the device has passed e. A wait that may be cancelled has to poll.
func (e *Event) Wait(ctx context.Context) error {
	for pause := time.Microsecond; ctx.Done() != nil; pause = min(2*pause, time.Millisecond) {
		if passed, err := e.Passed(); passed || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		time.Sleep(pause)
	}
	return e.api.try("clWaitForEvents", 1, uintptr(unsafe.Pointer(&e.handle)))
}

// Since returns the time between two events that have been passed.
func (e *Event) Since(earlier *Event) (_ time.Duration, err error) {
	const end = 0x1283
	times := new([2]time.Duration)
	for i, event := range []*Event{earlier, e} {
		err = cmp.Or(err, e.api.try("clGetEventProfilingInfo", event.handle, end, 8, uintptr(unsafe.Pointer(&times[i])), 0))
	}
	return times[1] - times[0], err
}

// Release frees e.
func (e *Event) Release() error { return e.api.try("clReleaseEvent", e.handle) }
