// Package async is the asynchronous dialect: the ops with which pipelines, warp specialisation and clusters are written
// in the tile IR. Package pipeline makes them, and package emit turns each into a few instructions.
//
// A ring is a queue of slots in shared memory, each with room for some tiles. This copies a tile into slot 0 of a ring
// of two, and reads it there:
//
//	%ring = intrinsic<ring.alloc slots=2 bytes=8192> : i32
//	%x = viewload %v, %pad, %i, %j : f16[64, 64]
//	intrinsic<ring.copy axis=1> %ring, %zero, %x
//	intrinsic<copy.commit>
//	intrinsic<copy.wait>
//	intrinsic<sync>
//	%y = intrinsic<ring.read axis=1> %ring, %zero : f16[64, 64]
//	intrinsic<ring.free> %ring
//
// All that is known of an op is in its text. A ring is the value that ring.alloc gives, and is never carried by a loop
// or an if. Each op has a row in one table, which drives printing, parsing and checking.
package async

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Code says what an op does. Its comment gives the operands, and the fields of [Op] that it reads.
type Code uint8

// The ops.
const (
	None Code = iota

	RingAlloc // () Slots, Bytes of a slot, TMA, Multicast: gives the ring
	RingFree  // (ring)
	RingCopy  // (ring, slot, x) Offset, Axis, Multicast: starts to copy x into the slot, straight from memory if x is a load
	RingRead  // (ring, slot) Offset, Axis: the tile in the slot, which stays there and is read where it is used

	// Without TMA, all threads copy and all wait.

	CopyCommit // (): closes a group of the thread's copies
	CopyWait   // () Pending: waits until no more of the thread's groups are in flight
	Sync       // (): a barrier that orders shared memory among the threads that hold tiles

	// With TMA, a producer thread copies for the consumer warps. Each slot has a full and an empty mbarrier, and the
	// phase, 0 or 1, flips whenever the slots wrap round.

	// Specialize is (ring…) Warps, Registers: the kernel has that many producer warps after its consumers, and each thread
	// starts with that many registers, unless 0. It initialises the mbarriers of the rings.
	Specialize
	IsConsumer      // (): whether the thread is one of those that hold tiles
	IsProducer      // (): whether it is the one that copies for them
	ProducerAcquire // (ring, slot, phase) Bytes: waits until the slot is empty; it is full when that many bytes have come
	ConsumerWait    // (ring, slot, phase): waits until the slot is full
	ConsumerRelease // (ring, slot): the warp has finished with the slot; a negative slot is none
	GrowRegisters   // () Registers: setmaxnreg.inc
	ShrinkRegisters // () Registers: setmaxnreg.dec

	// DotWait is (x) Pending: waits until no more dots of the warp group are in flight, and gives x. A dot whose result is
	// the operand of a DotWait does not wait by itself.
	DotWait

	// Rescale is (x, when, factor, offset): x·factor − offset, rounded twice, where a mask says so, and x elsewhere. The
	// mask is seldom set, so a thread skips all the arithmetic unless one of its elements needs it.
	Rescale

	// Shift is (body, tail, shift, count, fill) Axis, for matrices. Each row of body goes on in tail for one vector. The
	// result has count of its elements from number shift on, and then the scalar fill; shift and count are by row.
	Shift

	ClusterRank      // (): the number of the core among those that share a program
	ClusterAllGather // (x) Axis: the tiles x of all those cores, side by side along an axis of size 1
	ClusterBarrier   // (): a barrier among all their threads

	numCodes
)

// Op is the Attr of an ir.OpIntrinsic of this dialect. The fields that its code does not read are zero.
type Op struct {
	Code Code

	TMA       bool // the ring is filled by a producer's tensor copies, and guarded by mbarriers
	Multicast bool // every core of the cluster wants the same tile, and copies a part of it to all

	Slots, Bytes     int
	Offset           int // of a tile in its slot
	Axis             int // of a tile in a ring, the contiguous one
	Pending          int
	Warps, Registers int
}

// Of returns what op is in this dialect, which has the code None for any other op and for nil.
func Of(op *ir.Op) Op {
	if op == nil {
		return Op{}
	}
	a, _ := op.Attr.(Op)
	return a
}

// ReadsAlong reports whether a reads a tile from a ring in which it is contiguous along the given axis.
func (a Op) ReadsAlong(axis int) bool { return a.Code == RingRead && a.Axis == axis }

// Is reports whether op has the given code. It may be nil.
func Is(op *ir.Op, code Code) bool { return Of(op).Code == code }

// RingOf returns the ring.alloc of an op whose first operand is a ring.
func RingOf(op *ir.Op) Op { return Of(op.Args[0].Def) }

// Do emits an op with no result.
func (a Op) Do(b *ir.Builder, args ...*ir.Value) { b.Do(ir.OpIntrinsic, a, args...) }

// Value emits an op with a result of type t.
func (a Op) Value(b *ir.Builder, t ir.Type, args ...*ir.Value) *ir.Value {
	return b.Value(ir.OpIntrinsic, t, a, args...)
}

// Effects implements ir.Intrinsic. A wait for a dot is held in place by its operand and its users.
func (a Op) Effects() ir.Effects {
	if slices.Contains([]Code{DotWait, Rescale, Shift, ClusterRank}, a.Code) {
		return 0
	}
	return ir.Reads | ir.Writes
}
