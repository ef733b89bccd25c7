// Package backend says what a kind of device must provide, and holds what several kinds share. Each kind is a package
// below this one.
//
// A back end allocates, compiles and queues, and no more. Package device checks all that it hands over, keeps it alive,
// and traces failures.
package backend

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/interp/memory"
)

// ErrOutOfMemory is the cause of an error from a device that is full.
var ErrOutOfMemory = errors.New("out of memory")

// Info describes a device. The public DeviceInfo explains its fields.
type Info struct {
	Name    string
	Model   string
	Target  string
	Units   int
	Missing error

	Software    bool
	Native      bool
	HostMemory  bool
	IdleSlows   bool
	WarpSize    int
	SharedBytes int
	AsyncCopy   bool
	BulkCopy    bool
}

// Backend is an open device of one kind.
type Backend interface {
	Alloc(size int64) (Block, error)  // of zeros
	Pinned(size int64) (Block, error) // of zeros, on Go's heap, which the device can reach
	Read(dst []byte, src Block) error // at once, whatever the queues are doing
	Write(dst Block, src []byte) error

	Load(*compile.Unit) (Module, error)
	NewQueue() (Queue, error)
	Close() error
}

// Block is a piece of memory.
type Block struct {
	Address uint64
	Size    int64
	Host    []byte       // the bytes themselves, if the host can reach them
	Free    func() error // nil if that is for the garbage collector, or for another owner; on a GPU, it waits for queued work
}

// HostBlock returns a slice as a block.
func HostBlock(data []byte) Block {
	return Block{Address: memory.Buffer{Data: data}.Address(), Size: int64(len(data)), Host: data}
}

// Part returns size bytes of the block from offset on.
func (b Block) Part(offset, size int64) Block {
	part := Block{Address: b.Address + uint64(offset), Size: size}
	if b.Host != nil {
		part.Host = b.Host[offset:][:size]
	}
	return part
}

// Module is a compiled kernel.
type Module interface {
	Prepare(*Invocation) (Launch, error)
	Close() error
}

// Invocation is a launch as numbers.
type Invocation struct {
	Grid   [3]int
	Args   []uint64   // with room at the end for the [Log]
	Memory memory.Map // what the arguments reach, on devices that compute on the host
	Reach  []uint64   // the addresses of buffers that are no arguments

	Prepared Launch // by the module; until then, nil or a launch of any module that is no longer needed

	// Upload returns the address of a copy of data on the device, which lives as long as the launch.
	Upload func(data []byte) (uint64, error)

	// For the interpreter.
	Output, Trace io.Writer
	TraceProgram  [3]int
	Races         bool
}

// Launch is an invocation in the form that the back end's queues take. It never changes.
type Launch any

// Reuse returns room for the launch of an invocation: its old one, if that is a *T.
func Reuse[T any](inv *Invocation) *T {
	if old, ok := inv.Prepared.(*T); ok && old != nil {
		return old
	}
	return new(T)
}

// Log is the last arguments of a kernel that prints or asserts, which change from launch to launch. Package report
// says what they are.
type Log struct {
	Args  [3]uint64
	Count int

	// Earlier, if not 0, is the address of a failure record whose site a [HostQueue] copies to the launch's own as that starts.
	Earlier uint64
}

// Split returns a launch's arguments in two parts, of which the second is the log's.
func (l *Log) Split(args []uint64) (own, log []uint64) {
	return args[:len(args)-l.Count], l.Args[:l.Count]
}

// Queue runs work in order. Only Wait may be called while another method runs.
type Queue interface {
	Launch(Launch, Log) error
	Copy(dst, src Block) error
	Record() (Marker, error)
	Await(Marker) error

	// Wait returns when the work so far is done, or ctx ends. Its other errors mean that the device is lost.
	Wait(ctx context.Context) error

	// Checkpoint reports, without blocking, whether the work before the last checkpoint is done. If so, it sets a new
	// one after the work so far.
	Checkpoint() bool

	Close() error
}

// Marker is a point in a queue.
type Marker interface {
	Wait(context.Context) error
	Since(earlier Marker) (time.Duration, error) // once both have been reached
	Close() error
}

// HostQueue is a queue whose work the host does, and so can follow and stop one item at a time.
type HostQueue interface {
	Queue

	// Notify has done called with the outcome of each launch, copy, record and await, before any wait can see it.
	Notify(done func(error))

	// WaitFor is Wait for the first count items.
	WaitFor(ctx context.Context, count uint64) error

	// Abandon stops the running item, and drops all others, with the given error.
	Abandon(cause error)
}

// SharedQueue is a queue on which other libraries can put work too.
type SharedQueue interface {
	Queue
	Handle() uintptr

	// Capturing reports whether one of them is recording the queue's work into a graph, so that none of it runs.
	Capturing() bool
}

// Wrapper is a back end that can use another library's queues.
type Wrapper interface {
	WrapQueue(handle uintptr) Queue

	// Synchronize waits for all queues, even those that have been destroyed.
	Synchronize() error
}

// Peer is a back end whose queues can take the blocks and markers of some others.
type Peer interface {
	// Reach reports whether they can take those of other, and readies the fastest way.
	Reach(other Backend) (bool, error)
}

// Joiner is a back end whose [HostQueue] can take a sequence of work as one item. The addresses of the records in that work
// count from the one that each launch of the item gives.
type Joiner interface {
	Join(work func(Queue) error) (Launch, error)
}

// Capturer is a back end that can turn a sequence of work into a single launch.
type Capturer interface {
	Capture(work func(Queue) error) (l Launch, free func() error, err error)
}
