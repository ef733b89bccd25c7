package cuda

import (
	"cmp"
	"runtime"
	"sync"
	"unsafe"
)

// Context is the primary context of a device.
type Context struct {
	driver    *Driver
	device    int32
	capturing *sync.RWMutex

	push, pop [1]uintptr // ready-made arguments, which spare a launch their allocation
	popped    uintptr
}

// Open retains a device's primary context.
func (d *Driver) Open(ordinal int) (*Context, error) {
	c := &Context{driver: d}
	if err := d.call(cuDeviceGet, uintptr(unsafe.Pointer(&c.device)), uintptr(ordinal)); err != nil {
		return nil, err
	}
	c.capturing = &d.capturing[ordinal]
	c.push[0], c.pop[0] = uintptr(c.device), uintptr(unsafe.Pointer(&c.popped)) // without contexts, the device stands for its own
	return c, d.call(cuDevicePrimaryCtxRetain, uintptr(unsafe.Pointer(&c.push[0])), uintptr(c.device))
}

// Close releases the context.
func (c *Context) Close() error { return c.driver.call(cuDevicePrimaryCtxRelease, uintptr(c.device)) }

// call calls a function with the context current.
//
//go:uintptrescapes
func (c *Context) call(f function, args ...uintptr) error {
	return c.driver.check(f, c.status(f, args))
}

func (c *Context) status(f function, args []uintptr) Status {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	status := c.driver.status(cuCtxPushCurrent, c.push[:])
	if status != 0 {
		return status
	}
	defer c.driver.status(cuCtxPopCurrent, c.pop[:])
	if f == cuLaunchKernel || f == cuLaunchKernelEx || f == cuTensorMapEncodeTiled {
		return c.driver.status(f, args) // which no mode forbids
	}
	exchange := modeExchanges.Get().(*modeExchange)
	defer modeExchanges.Put(exchange)
	exchange.mode = relaxedCapture
	c.driver.status(cuThreadExchangeStreamCaptureMode, exchange.args[:])
	defer c.driver.status(cuThreadExchangeStreamCaptureMode, exchange.args[:])
	return c.driver.status(f, args)
}

const relaxedCapture = 2 // a CUstreamCaptureMode

// modeExchange is the argument of cuThreadExchangeStreamCaptureMode, which would otherwise be allocated at each call.
type modeExchange struct {
	mode int32
	args [1]uintptr
}

var modeExchanges = sync.Pool{New: func() any {
	e := &modeExchange{}
	e.args[0] = uintptr(unsafe.Pointer(&e.mode))
	return e
}}

// Synchronize waits for all streams. It spoils any other library's capture, so nothing may call it unasked.
func (c *Context) Synchronize() error {
	c.capturing.RLock()
	defer c.capturing.RUnlock()
	return c.call(cuCtxSynchronize)
}

// Alloc returns the address of size bytes, at least one, on a 256-byte boundary. It allocates whole vectors of 16 bytes,
// as which kernels read unaligned rows.
func (c *Context) Alloc(size int64) (address uint64, err error) {
	err = c.call(cuMemAlloc, uintptr(unsafe.Pointer(&address)), uintptr((size+15)&^15))
	return address, err
}

// Free frees what Alloc gave. The driver first waits for the work of all streams.
func (c *Context) Free(address uint64) error { return c.call(cuMemFree, uintptr(address)) }

// Pin locks whole pages of the host's memory, and returns the address at which the device sees them.
func (c *Context) Pin(pages []byte) (address uint64, err error) {
	const deviceMap = 2
	if err := c.call(cuMemHostRegister, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)), deviceMap); err != nil {
		return 0, err
	}
	err = c.call(cuMemHostGetDevicePointer, uintptr(unsafe.Pointer(&address)), uintptr(unsafe.Pointer(&pages[0])), 0)
	if err != nil {
		return 0, cmp.Or(err, c.Unpin(pages))
	}
	return address, nil
}

// Unpin undoes Pin, and waits as Free does.
func (c *Context) Unpin(pages []byte) error {
	defer runtime.KeepAlive(pages)
	return c.call(cuMemHostUnregister, uintptr(unsafe.Pointer(&pages[0])))
}

// NewStream returns a stream that does not wait for the legacy default stream.
func (c *Context) NewStream() (*Stream, error) {
	const nonBlocking = 1
	s := c.WrapStream(0)
	return s, c.call(cuStreamCreate, uintptr(unsafe.Pointer(&s.Handle)), nonBlocking)
}

// WrapStream describes a stream that someone else made.
func (c *Context) WrapStream(handle uintptr) *Stream {
	return &Stream{context: c, Handle: handle, implied: c.driver.names[cuLaunchKernel] == symbols[cuLaunchKernel]}
}

// Capture returns the work that record queues on the stream that it is given.
func (c *Context) Capture(record func(*Stream) error) (g *Graph, err error) {
	s, err := c.NewStream()
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, s.Destroy()) }()
	c.capturing.Lock()
	defer c.capturing.Unlock()

	// Other threads may allocate meanwhile, and the capture may end on any thread.
	if err := c.call(cuStreamBeginCapture, s.Handle, relaxedCapture); err != nil {
		return nil, err
	}
	var template uintptr
	err = record(s)
	ended := c.call(cuStreamEndCapture, s.Handle, uintptr(unsafe.Pointer(&template)))
	if ended != nil {
		return nil, cmp.Or(err, ended)
	}
	g = &Graph{context: c}
	if err == nil {
		err = c.call(cuGraphInstantiate, uintptr(unsafe.Pointer(&g.handle)), template, 0)
	}
	return g, cmp.Or(err, c.call(cuGraphDestroy, template))
}
