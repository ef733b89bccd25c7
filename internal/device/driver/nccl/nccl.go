// Package nccl is a thin binding to NVIDIA's library of collectives, which it loads at run time with no cgo.
//
// NCCL knows a card by the thread's current context, so each call is made through that of its communicator.
package nccl

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego/internal/device/driver/cuda"
	"github.com/tilego/tilego/internal/device/driver/dynlib"
)

type function int

const (
	getErrorString function = iota
	getLastError
	getUniqueID
	commInitRank
	commSplit
	commGetAsyncError
	commDestroy
	commAbort
	groupStart
	groupEnd
	allReduce
	allGather
	reduceScatter
	broadcast
	send
	recv
	numFunctions
)

var symbols = [numFunctions]string{
	getErrorString: "ncclGetErrorString", getLastError: "ncclGetLastError", getUniqueID: "ncclGetUniqueId",
	commInitRank: "ncclCommInitRank", commSplit: "ncclCommSplit", commGetAsyncError: "ncclCommGetAsyncError",
	commDestroy: "ncclCommDestroy", commAbort: "ncclCommAbort", groupStart: "ncclGroupStart", groupEnd: "ncclGroupEnd",
	allReduce: "ncclAllReduce", allGather: "ncclAllGather", reduceScatter: "ncclReduceScatter", broadcast: "ncclBroadcast",
	send: "ncclSend", recv: "ncclRecv",
}

// Type is an ncclDataType_t.
type Type uintptr

// The types that every version has.
const (
	Int8 Type = iota
	Uint8
	Int32
	Uint32
	Int64
	Uint64
	Float16
	Float32
	Float64
	BFloat16
)

// Op is an ncclRedOp_t.
type Op uintptr

// The reductions.
const (
	Sum Op = iota
	Product
	Max
	Min
)

// Library is the loaded library.
type Library struct{ functions [numFunctions]uintptr }

// Load loads the library, once for the process.
func Load() (*Library, error) { return loadOnce() }

const advice = "install NVIDIA's package libnccl2, or run `pip install nvidia-nccl-cu13` and name its libnccl.so.2 in TILEGO_NCCL"

var loadOnce = sync.OnceValues(func() (*Library, error) {
	library, err := dynlib.Open(cmp.Or(os.Getenv("TILEGO_NCCL"), "libnccl.so.2"))
	if err != nil {
		return nil, fmt.Errorf("no NCCL (%w): %s", err, advice)
	}
	l := &Library{}
	for f, symbol := range symbols {
		l.functions[f], err = library.Lookup(symbol)
		if err != nil {
			return nil, fmt.Errorf("NCCL lacks %s, and so is older than 2.18: %s", symbol, advice)
		}
	}
	return l, nil
})

func (l *Library) check(f function, result uintptr) error {
	if int32(result) == 0 {
		return nil
	}
	if detail := l.text(getLastError, 0); detail != "" {
		return fmt.Errorf("%s: %s: %s", symbols[f], l.text(getErrorString, result), detail)
	}
	return fmt.Errorf("%s: %s", symbols[f], l.text(getErrorString, result))
}

func (l *Library) text(f function, arg uintptr) string {
	address, _, _ := purego.SyscallN(l.functions[f], arg)
	return dynlib.String(*(**byte)(unsafe.Pointer(&address)))
}

// ID is an ncclUniqueId: where the ranks of a communicator meet.
type ID [16]uintptr

// Bytes returns the memory of id.
func (id *ID) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(id)), unsafe.Sizeof(*id)) }

// NewID has NCCL listen for the ranks of a new communicator. If NCCL_COMM_ID is set, it only gives that address, the same
// in each process, and rank 0 listens as it joins.
func (l *Library) NewID() (*ID, error) {
	id := new(ID)
	result, _, _ := purego.SyscallN(l.functions[getUniqueID], uintptr(unsafe.Pointer(id)))
	return id, l.check(getUniqueID, result)
}

// Comm is an ncclComm_t. Only Err and Abort may be called while another method runs.
type Comm struct {
	library *Library
	context *cuda.Context
	handle  uintptr
	args    [7]uintptr // room for the call under way, so that it allocates nothing
	asking  [2]uintptr // likewise for Err
	status  int32
}

// Join returns when all ranks have called it.
func (l *Library) Join(context *cuda.Context, id *ID, rank, size int) (*Comm, error) {
	c := &Comm{library: l, context: context}
	// The ID is passed by value, which on arm64 is by its address, and on amd64 is on the stack, after all six registers.
	if runtime.GOARCH == "arm64" {
		return c, c.call(commInitRank, uintptr(unsafe.Pointer(&c.handle)), uintptr(size), uintptr(unsafe.Pointer(id)), uintptr(rank))
	}
	return c, c.call(commInitRank, slices.Concat([]uintptr{c.handleAddress(), uintptr(size), uintptr(rank), 0, 0, 0}, id[:])...)
}

func (c *Comm) handleAddress() uintptr { return uintptr(unsafe.Pointer(&c.handle)) } // c is on the heap, and so stays put

// config is the ncclConfig_t of version 2.18.
type config struct {
	size                                       uintptr
	magic, version                             uint32
	blocking, cgaClusterSize, minCTAs, maxCTAs int32
	netName                                    uintptr
	splitShare                                 int32
}

// Narrow returns a second communicator of the same ranks for short messages, which takes little memory.
func (c *Comm) Narrow(rank int) (*Comm, error) {
	const unset = math.MinInt32
	narrow := &Comm{library: c.library, context: c.context}
	one := &config{unsafe.Sizeof(config{}), 0xcafebeef, 21800, unset, unset, 1, 1, 0, unset}
	return narrow, c.call(commSplit, c.handle, 0, uintptr(rank), uintptr(unsafe.Pointer(&narrow.handle)), uintptr(unsafe.Pointer(one)))
}

//go:uintptrescapes
func (c *Comm) call(f function, args ...uintptr) error { return c.callWith(f, args) }

func (c *Comm) callWith(f function, args []uintptr) error {
	result, err := c.context.Call(c.library.functions[f], args)
	if err != nil {
		return err
	}
	return c.library.check(f, result)
}

// queue adds the last two arguments, which all collectives have.
func (c *Comm) queue(f function, s *cuda.Stream, args ...uintptr) error {
	n := copy(c.args[:], args)
	c.args[n], c.args[n+1] = c.handle, s.Handle
	return c.callWith(f, c.args[:n+2])
}

// Group makes the collectives that queue gives one launch, in which they run side by side.
func (c *Comm) Group(queue func() error) error {
	runtime.LockOSThread() // the group is the thread's
	defer runtime.UnlockOSThread()
	if err := c.callWith(groupStart, nil); err != nil {
		return err
	}
	err := queue()
	return cmp.Or(err, c.callWith(groupEnd, nil))
}

// AllReduce queues ncclAllReduce.
func (c *Comm) AllReduce(s *cuda.Stream, dst, src uint64, count int64, t Type, op Op) error {
	return c.queue(allReduce, s, uintptr(src), uintptr(dst), uintptr(count), uintptr(t), uintptr(op))
}

// ReduceScatter queues ncclReduceScatter. The count is of dst.
func (c *Comm) ReduceScatter(s *cuda.Stream, dst, src uint64, count int64, t Type, op Op) error {
	return c.queue(reduceScatter, s, uintptr(src), uintptr(dst), uintptr(count), uintptr(t), uintptr(op))
}

// AllGather queues ncclAllGather. The bytes are those of src.
func (c *Comm) AllGather(s *cuda.Stream, dst, src uint64, bytes int64) error {
	return c.queue(allGather, s, uintptr(src), uintptr(dst), uintptr(bytes), uintptr(Uint8))
}

// Broadcast queues ncclBroadcast.
func (c *Comm) Broadcast(s *cuda.Stream, dst, src uint64, bytes int64, root int) error {
	return c.queue(broadcast, s, uintptr(src), uintptr(dst), uintptr(bytes), uintptr(Uint8), uintptr(root))
}

// Send queues ncclSend.
func (c *Comm) Send(s *cuda.Stream, src uint64, bytes int64, to int) error {
	return c.queue(send, s, uintptr(src), uintptr(bytes), uintptr(Uint8), uintptr(to))
}

// Recv queues ncclRecv.
func (c *Comm) Recv(s *cuda.Stream, dst uint64, bytes int64, from int) error {
	return c.queue(recv, s, uintptr(dst), uintptr(bytes), uintptr(Uint8), uintptr(from))
}

// Err returns a failure that NCCL's own threads have met, such as a broken connection.
func (c *Comm) Err() error {
	c.asking = [...]uintptr{c.handle, uintptr(unsafe.Pointer(&c.status))}
	result, _, _ := purego.SyscallN(c.library.functions[commGetAsyncError], c.asking[:]...)
	return c.library.check(commGetAsyncError, cmp.Or(uintptr(int32(result)), uintptr(c.status)))
}

// Destroy frees c once its work is done, and the graphs that have captured any are gone.
func (c *Comm) Destroy() error { return c.call(commDestroy, c.handle) }

// Abort makes c's kernels end at once, with any results, and then frees it as Destroy does.
func (c *Comm) Abort() error { return c.call(commAbort, c.handle) }
