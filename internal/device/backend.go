package device

import (
	"context"
	"time"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/interp/memory"
)

// backend is what differs between kinds of device. All that is given to it has been checked and is kept alive.
type backend interface {
	alloc(size int64) (block, error)  // of zeros
	pinned(size int64) (block, error) // of zeros, in host memory that the device can reach
	read(dst []byte, src block, offset int64) error
	write(dst block, offset int64, src []byte) error

	load(*compile.Unit) (module, error)
	newQueue() (queue, error)
	close() error
}

// block is a piece of memory.
type block struct {
	address uint64
	size    int64
	host    []byte       // the bytes themselves, if the host can reach them
	free    func() error // nil if that is for the garbage collector, or for another owner
}

// module is a compiled kernel.
type module interface {
	prepare(*invocation) (launch, error)
	close() error
}

// invocation is a launch as numbers.
type invocation struct {
	grid    [3]int
	args    []uint64
	memory  memory.Map // on devices that compute on the host
	options Options
	output  *output
	life    *registry // of the device, for what a launch allocates
}

// launch is an invocation in the form that the back end's queues take. It never changes.
type launch any

// queue runs work in order. A method that takes uses releases them when it no longer needs them, even on failure.
type queue interface {
	launch(launch, logEntry, uses) error
	copy(dst, src block, u uses) error
	record() (marker, error)
	await(marker) error
	wait(context.Context) error
	close() error
}

// marker is a point in a queue.
type marker interface {
	wait(context.Context) error
	since(earlier marker) (time.Duration, error) // once both have been reached
	close() error
}

// queueWrapper is a back end whose queues have handles that other libraries share.
type queueWrapper interface {
	wrapQueue(handle uintptr) queue
	handleOf(queue) uintptr
}

// capturer is a back end that can turn a sequence of work into a single launch, which its queues then take.
type capturer interface {
	capture(work func(queue) error) (l launch, free func() error, err error)
}
