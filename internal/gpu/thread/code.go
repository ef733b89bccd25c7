package thread

import (
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Code says what an intrinsic does. Its comment gives the operands, and the fields of [Intrinsic] that it reads.
// An operand named on is an i1: where it is false the thread does nothing, and any result is its fill, or else zero.
// Operands named addr and mbar are shared addresses, and p is a pointer.
type Code uint8

// The intrinsics.
const (
	None Code = iota

	ThreadID    // (): the thread's number in its program
	Pack        // (x…): two or four of one kind as one integer, the first in the low bits
	Unpack      // (x): the reverse
	ConvertPair // (low, high) Kind: two f32 rounded to a narrow float, and packed
	PairedFMA   // (x, y, z) Kind: x·y + z for each of the two 16-bit floats in these words
	PickBytes   // (x, y, which): four of the eight bytes of x and y, numbered from 0 to 7 by the low hexadecimal digits of which

	Load         // (p, on, fill…) Volatile, Streaming, ReadOnly: 1, 2 or 4 values of one kind; the fills may be left out
	Store        // (p, on, x…) Streaming
	LoadShared   // (addr, on, fill…)
	StoreShared  // (addr, on, x…): threads may write the same value to one place
	Atomic       // (p, on, x) Atomic: the old value. Its order speaks for this thread and what it has synchronised with.
	CAS          // (p, on, expected, x) Atomic: the old value
	AtomicVector // (p, on, word…) Atomic, Kind: adds the floats in 1, 2 or 4 i32 to those at p, each of them atomically
	Fence        // () Atomic.Order and Scope: gives that order to the thread's relaxed atomics, as in C++
	AtomicShared // (addr, on, x): adds the i32 x, and gives the old value

	ShuffleXor   // (x, n): the 32-bit x of lane^n
	ShuffleUp    // (x, n): that of lane−n, or the lane's own if there is none
	ShuffleDown  // (x, n): that of lane+n, likewise
	ShuffleIndex // (x, n): that of lane n, modulo the warp's size
	Ballot       // (i1): an integer with a bit for each lane
	SyncWarp     // (): a barrier among the lanes of a warp, for shared memory
	Elect        // (): true in one lane of the warp, always the same

	MMA // (a…, b…, c…) Product: c + a·b over a warp's fragments; a and b are packed in i32, unless they are f64
	// LoadMatrix is (addr) Transposed, and gives a word of each of 1, 2 or 4 matrices of 8×8 16-bit elements. Lane 8i+r
	// has the address of row r of matrix i. Lane l gets columns 2(l%4) and 2(l%4)+1 of row l/4, or of the transpose's.
	LoadMatrix
	StoreMatrix // (addr, word…) Transposed: the reverse
	// LoadColumn is (addr), and gives two words with a column of a 4×16 matrix of 16-bit elements. Each 16 lanes have
	// their own matrix. Among them lane 4r+i has the address of columns 4i to 4i+3 of row r, and lane c gets column c.
	LoadColumn

	// LinearCopy is (addr, p, inside) Count, an async copy by a whole warp, whose lanes all have the same addr. Lane l
	// starts to write that many bytes at addr + l·Count: from p, or zeros where the i1 is false.
	LinearCopy
	// A cooperative matrix belongs to a warp, in a layout that only the driver knows. An i64 stands for it, which may go
	// only to these four, perhaps by way of loops. All take a Product, and operands that are the same in every lane.
	CooperativeLoad  // (addr) Count, Stride, Transposed: the matrix whose role is Count, from rows or else columns
	CooperativeStore // (addr, c) Stride
	CooperativeFill  // (x): an accumulator of copies of x
	CooperativeMMA   // (a, b, c): c + a·b

	// BlockLoad is (p, width, height, pitch, x, y) Product, Count, Transposed: the words of the fragment of A, or with a
	// Count of 1 of B, at row y and element x of an array, with zeros outside it. Width and pitch are in bytes, and all
	// operands are those of lane 0. See [BlockAlignment] for their limits.
	BlockLoad
	BlockStore // (p, width, height, pitch, x, y, c…) Product: the reverse, for elements that lie as the accumulator's do

	AsyncCopy   // (addr, p, size, on) Count: starts to write 4, 8 or 16 bytes: size bytes from p, then zeros
	AsyncCommit // (): closes a group of the thread's copies
	AsyncWait   // () Count: waits until no more of the thread's groups are pending. Other threads need a barrier too.

	BarrierSync // (id) Count: arrives at a named barrier of that many threads, in whole warps, and waits for the rest

	MbarrierInit      // (mbar, on) Count: makes 8 bytes an mbarrier whose phases each take that many arrivals
	MbarrierArrive    // (mbar, on)
	MbarrierExpect    // (mbar, on, bytes): arrives, and makes the phase wait for that many more bytes of tensor loads
	MbarrierRemote    // (mbar, on, rank): arrives in that program of the cluster; it frees buffers, but publishes no writes
	MbarrierWait      // (mbar, parity): waits until the current phase has the other parity; the first phase has 0
	FenceMbarrierInit // (): lets the cluster see this thread's new mbarriers after the next cluster barrier
	// FenceProxy is (), and comes between a thread's writes to shared memory and the barrier after which a tensor store
	// or a group's product reads them. It also comes between its reads and the arrival after which a tensor load overwrites them.
	FenceProxy

	TensorLoad      // (addr, on, mbar, coordinate…) Map, Streaming: starts to copy a box, with zeros outside the tensor
	TensorMulticast // (addr, on, mbar, ranks, coordinate…) Map: the same, to addr and mbar of each program in an i16 mask
	TensorStore     // (addr, on, coordinate…) Map: starts to copy a box out; what falls outside is dropped
	PrefetchMap     // (on) Map: a hint that the map will be used
	BulkCommit      // (): closes a group of the thread's tensor stores
	BulkWait        // () Count, ReadOnly: waits until no more groups are pending, or with ReadOnly still reading

	// Descriptor is (addr) Leading, Stride, Swizzle: the i64 by which a group's product finds an operand. Adding n to it
	// moves addr by 16n. With W the swizzle, element (i, k), for i along M or N, is at Swizzled(addr + offset), where
	// with kb and ib for k and i in bytes the offset is
	//
	//	plain, no swizzle:       i/8·Stride + i%8·16 + kb/16·Leading + kb%16
	//	plain:                   i/8·Stride + i%8·W + kb
	//	transposed, no swizzle:  ib/16·Stride + ib%16 + k/8·Leading + k%8·16
	//	transposed:              ib/W·Leading + ib%W + k/8·Stride + k%8·W
	Descriptor
	// GroupMMA is (accumulate, b, a…, c…) Product, TransposedA, TransposedB: starts a·b, plus c if the i1 says so, over
	// four warps. b is a descriptor; a is a descriptor or four words. The results may only go to a further GroupMMA or
	// through a GroupWait, perhaps by way of loops and ifs. Words of a must stay live until that wait.
	GroupMMA
	GroupFence  // (x…): passes x on; comes before the first GroupMMA, and after other ops have made its registers
	GroupCommit // (): closes a group of the warp's products
	GroupWait   // (x…) Count: waits until no more groups are pending, and passes x on

	GrowRegisters   // () Count: waits until each thread of the warp group can have that many registers
	ShrinkRegisters // () Count: gives up the registers beyond that many

	ClusterRank   // (): the program's number in its cluster
	ClusterArrive // (): arrives at the barrier of all the cluster's threads
	ClusterWait   // (): waits for them
	LoadRemote    // (addr, on, rank, fill…): LoadShared from that program of the cluster

	LaunchWait // (): waits until the stream's previous launch has ended, and its writes can be seen
	LaunchNext // (): lets the stream's next launch start, once every program has said so

	NumCodes // the number of codes, for tables
)

func (c Code) String() string { return table[c].name }

// Flags are the yes-or-no options of an intrinsic.
type Flags uint8

// The flags.
const (
	Volatile    Flags = 1 << iota // memory may change at any time
	Streaming                     // the data will not be used again soon
	ReadOnly                      // on a load: nothing writes this memory during the launch
	Transposed                    // rows and columns swap
	TransposedA                   // in shared memory A is contiguous along M
	TransposedB                   // and B along N
	Overhangs                     // a read may reach past its buffer, within an aligned 16 bytes that hold some of it
)

// Intrinsic is the Attr of an ir.OpIntrinsic in thread IR. The fields that its code does not read are zero.
type Intrinsic struct {
	Code    Code
	Flags   Flags
	Kind    ir.Kind
	Atomic  ir.Atomic
	Count   int
	Map     int // an index into the kernel's TensorMaps
	Product target.Product

	Leading, Stride, Swizzle int // in bytes
}

// Has reports whether any of the given flags is set.
func (in Intrinsic) Has(flags Flags) bool { return in.Flags&flags != 0 }

// CodeOf returns the intrinsic that op is, or None. The op may be nil.
func CodeOf(op *ir.Op) Code {
	if op == nil || op.Code != ir.OpIntrinsic {
		return None
	}
	in, _ := op.Attr.(Intrinsic)
	return in.Code
}

// Effects implements ir.Intrinsic.
func (in Intrinsic) Effects() ir.Effects {
	if in.Has(Volatile) {
		return ir.Reads | ir.Writes
	}
	return table[in.Code].effects
}

// DescriptorBits returns the bits of a Descriptor but for its address, which goes into the low 14 in units of 16 bytes.
func (in Intrinsic) DescriptorBits() uint64 {
	var mode uint64
	switch in.Swizzle {
	case 128:
		mode = 1
	case 64:
		mode = 2
	case 32:
		mode = 3
	}
	return uint64(in.Leading>>4)<<16 | uint64(in.Stride>>4)<<32 | mode<<62
}

// Tied returns the operands that a GroupMMA, GroupFence or GroupWait updates in place, one for each result.
func Tied(op *ir.Op) []*ir.Value {
	switch CodeOf(op) {
	case GroupMMA, GroupFence, GroupWait:
		return op.Args[len(op.Args)-len(op.Results):]
	}
	return nil
}
