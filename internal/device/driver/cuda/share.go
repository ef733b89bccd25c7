package cuda

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Call calls another library's function with the context current. It allocates nothing if args is on the heap.
func (c *Context) Call(function uintptr, args []uintptr) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if status := c.driver.status(cuCtxPushCurrent, c.push[:]); status != 0 {
		return 0, c.driver.check(cuCtxPushCurrent, status)
	}
	defer c.driver.status(cuCtxPopCurrent, c.pop[:])
	result, _, _ := purego.SyscallN(function, args...)
	return result, nil
}

// SharesDriver reports whether the streams of c can take the addresses and events of other.
func (c *Context) SharesDriver(other *Context) bool { return c.driver == other.driver }

// EnablePeer has copies between two cards go straight over their link, if they have one. Otherwise the driver takes them
// through the host's memory.
func (c *Context) EnablePeer(other *Context) error {
	var linked int32
	if c.device == other.device {
		return nil
	}
	err := c.driver.call(cuDeviceCanAccessPeer, uintptr(unsafe.Pointer(&linked)), uintptr(c.device), uintptr(other.device))
	if err != nil || linked == 0 {
		return err
	}
	err = c.call(cuCtxEnablePeerAccess, other.push[0], 0)
	if failure, ok := errors.AsType[*Error](err); ok && (failure.Status == alreadyEnabled || failure.Status == tooManyPeers) {
		return nil
	}
	return err
}

// NewEvent returns an event that tells no time, and which [Stream.Mark] can move again and again.
func (c *Context) NewEvent() (*Event, error) {
	const untimed = 2
	e := &Event{context: c}
	return e, c.call(cuEventCreate, uintptr(unsafe.Pointer(&e.handle)), untimed)
}

// Mark moves e to after the work queued so far.
func (s *Stream) Mark(e *Event) error { return s.call(cuEventRecord, e.handle, s.Handle) }

// Reached reports whether the device has come to e. It allocates nothing.
func (e *Event) Reached() (bool, error) {
	status := e.context.status(cuEventQuery, unsafe.Slice(&e.handle, 1))
	if status == notReady {
		return false, nil
	}
	return true, e.context.driver.check(cuEventQuery, status)
}
