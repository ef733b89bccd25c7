package thread

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds the Builder's methods for warp groups, TMA and clusters.

// BarrierSync waits at a named barrier for that many threads.
func (b *Builder) BarrierSync(id *ir.Value, threads int) {
	b.do(Intrinsic{Code: BarrierSync, Count: threads}, id)
}

// MbarrierInit makes an mbarrier.
func (b *Builder) MbarrierInit(mbar, on *ir.Value, arrivals int) {
	b.do(Intrinsic{Code: MbarrierInit, Count: arrivals}, mbar, b.orTrue(on))
}

// MbarrierArrive arrives once for each thread that is on.
func (b *Builder) MbarrierArrive(mbar, on *ir.Value) {
	b.do(Intrinsic{Code: MbarrierArrive}, mbar, b.orTrue(on))
}

// MbarrierExpect arrives, and announces bytes of tensor loads.
func (b *Builder) MbarrierExpect(mbar, on, bytes *ir.Value) {
	b.do(Intrinsic{Code: MbarrierExpect}, mbar, b.orTrue(on), bytes)
}

// MbarrierRemote arrives at an mbarrier of a program of the cluster.
func (b *Builder) MbarrierRemote(mbar, on, rank *ir.Value) {
	b.do(Intrinsic{Code: MbarrierRemote}, mbar, b.orTrue(on), rank)
}

// MbarrierWait waits for the end of the phase whose parity, an i32, is 0 or 1.
func (b *Builder) MbarrierWait(mbar, parity *ir.Value) {
	b.do(Intrinsic{Code: MbarrierWait}, mbar, parity)
}

// FenceMbarrierInit publishes new mbarriers to the cluster.
func (b *Builder) FenceMbarrierInit() { b.do(Intrinsic{Code: FenceMbarrierInit}) }

// FenceProxy orders the thread's accesses to shared memory before later tensor copies and groups' products.
func (b *Builder) FenceProxy() { b.do(Intrinsic{Code: FenceProxy}) }

// TensorLoad starts to copy the box at coordinates to addr.
func (b *Builder) TensorLoad(flags Flags, tensorMap int, addr, on, mbar *ir.Value, coordinates ...*ir.Value) {
	b.Intrinsic(Intrinsic{Code: TensorLoad, Flags: flags, Map: tensorMap}, join(coordinates, addr, b.orTrue(on), mbar))
}

// TensorMulticast is TensorLoad for each program in the i16 mask ranks.
func (b *Builder) TensorMulticast(tensorMap int, addr, on, mbar, ranks *ir.Value, coordinates ...*ir.Value) {
	b.Intrinsic(Intrinsic{Code: TensorMulticast, Map: tensorMap}, join(coordinates, addr, b.orTrue(on), mbar, ranks))
}

// TensorStore starts to copy the box at addr to coordinates.
func (b *Builder) TensorStore(tensorMap int, addr, on *ir.Value, coordinates ...*ir.Value) {
	b.Intrinsic(Intrinsic{Code: TensorStore, Map: tensorMap}, join(coordinates, addr, b.orTrue(on)))
}

// PrefetchMap hints that a tensor map will be used.
func (b *Builder) PrefetchMap(tensorMap int, on *ir.Value) {
	b.do(Intrinsic{Code: PrefetchMap, Map: tensorMap}, b.orTrue(on))
}

// BulkCommit closes a group of tensor stores.
func (b *Builder) BulkCommit() { b.do(Intrinsic{Code: BulkCommit}) }

// BulkWait waits for all groups of tensor stores but the latest few, or only until they have read shared memory.
func (b *Builder) BulkWait(pending int, readOnly bool) {
	b.do(Intrinsic{Code: BulkWait, Count: pending, Flags: flagIf(readOnly, ReadOnly)})
}

// Descriptor describes an operand of GroupMMA in shared memory.
func (b *Builder) Descriptor(addr *ir.Value, leading, stride, swizzle int) *ir.Value {
	return b.value(Intrinsic{Code: Descriptor, Leading: leading, Stride: stride, Swizzle: swizzle}, i64, addr)
}

// GroupMMA starts acc + x·y, or x·y alone where accumulate is false. x is one descriptor or four words.
func (b *Builder) GroupMMA(p target.Product, flags Flags, accumulate *ir.Value, x []*ir.Value, y *ir.Value, acc []*ir.Value) []*ir.Value {
	args := slices.Concat([]*ir.Value{b.orTrue(accumulate), y}, x, acc)
	return b.Intrinsic(Intrinsic{Code: GroupMMA, Product: p, Flags: flags}, args, ir.TypesOf(acc)...)
}

// GroupFence hands registers over to GroupMMA, and returns what stands for those given.
func (b *Builder) GroupFence(values ...*ir.Value) []*ir.Value {
	return b.Intrinsic(Intrinsic{Code: GroupFence}, slices.Clone(values), ir.TypesOf(values)...)
}

// GroupCommit closes a group of products.
func (b *Builder) GroupCommit() { b.do(Intrinsic{Code: GroupCommit}) }

// GroupWait waits for all groups of products but the latest few, and returns what stands for values afterwards.
func (b *Builder) GroupWait(pending int, values ...*ir.Value) []*ir.Value {
	return b.Intrinsic(Intrinsic{Code: GroupWait, Count: pending}, slices.Clone(values), ir.TypesOf(values)...)
}

// GrowRegisters raises the registers of each thread of the warp group to n.
func (b *Builder) GrowRegisters(n int) { b.do(Intrinsic{Code: GrowRegisters, Count: n}) }

// ShrinkRegisters lowers them to n.
func (b *Builder) ShrinkRegisters(n int) { b.do(Intrinsic{Code: ShrinkRegisters, Count: n}) }

// ClusterRank returns the program's number in its cluster.
func (b *Builder) ClusterRank() *ir.Value { return b.value(Intrinsic{Code: ClusterRank}, i32) }

// ClusterBarrier waits for all the threads of the cluster.
func (b *Builder) ClusterBarrier() {
	b.do(Intrinsic{Code: ClusterArrive})
	b.do(Intrinsic{Code: ClusterWait})
}

// LoadRemote is LoadShared from a program of the cluster.
func (b *Builder) LoadRemote(k ir.Kind, n int, addr, on, rank *ir.Value, fills ...*ir.Value) []*ir.Value {
	return b.Intrinsic(Intrinsic{Code: LoadRemote}, join(fills, addr, b.orTrue(on), rank), repeat(k, n)...)
}

// LaunchWait waits for the end of the stream's previous launch.
func (b *Builder) LaunchWait() { b.do(Intrinsic{Code: LaunchWait}) }

// LaunchNext lets the stream's next launch start.
func (b *Builder) LaunchNext() { b.do(Intrinsic{Code: LaunchNext}) }
