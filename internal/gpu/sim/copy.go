package sim

import (
	"github.com/tilego/tilego/internal/gpu/thread"
)

// chunk is the unit, in bytes, in which tensor copies and groups' products reach shared memory.
const chunk = 16

// copyStep compiles the asynchronous copies and their waits.
func copyStep(c *compiler, in thread.Intrinsic, args []slot) step {
	switch in.Code {
	case thread.AsyncCopy:
		c.accessesShared(in.Count)
		return func(w *warp) { copyAsync(w, in.Flags, in.Count, args) }
	case thread.LinearCopy:
		c.accessesShared(in.Count)
		return func(w *warp) { copyLinear(w, in.Count, args) }
	case thread.AsyncCommit:
		return func(w *warp) { w.copies.commit() }
	case thread.AsyncWait:
		return func(w *warp) { w.copies.wait(w, in.Count) }
	case thread.FenceProxy:
		return (*warp).fenceProxy
	case thread.BulkCommit:
		return func(w *warp) { w.stores.commit() }
	case thread.BulkWait:
		return func(w *warp) { w.stores.wait(w, in.Count) }
	}
	return func(w *warp) {
		for lane := range w.where(args[1]).all() {
			copyTensor(w, in, lane, args)
		}
	}
}

func copyAsync(w *warp, flags thread.Flags, bytes int, args []slot) {
	to, from, sizes := w.at(args[0]), w.at(args[1]), w.at(args[2])
	e := w.newEvent(asyncCopy, w.where(args[3]))
	w.copies.start(e)
	for lane := range e.lanes.all() {
		var data [chunk]byte
		switch size := sizes[lane]; {
		case size > uint64(bytes):
			panic(w.fault(lane, "a copy of %d bytes cannot take %d from its source", bytes, int32(size)))
		case size > 0:
			copy(data[:], w.readGlobal(flags, lane, from[lane], int(size), bytes))
		}
		w.write(w.program, e, lane, int(to[lane]), data[:bytes])
	}
}

func copyLinear(w *warp, bytes int, args []slot) {
	w.converge()
	start, e := w.uniform(args[0], w.active, "the address of a linear copy"), w.newEvent(asyncCopy, w.active)
	w.copies.start(e)
	for lane := range w.size {
		var data [chunk]byte
		if w.at(args[2])[lane] != 0 {
			copy(data[:], w.global(lane, w.at(args[1])[lane], bytes, bytes))
		}
		w.write(w.program, e, lane, int(start)+lane*bytes, data[:bytes])
	}
}

// box is one tensor copy.
type box struct {
	thread.TensorMap
	tensor thread.Tensor
	addr   int
	corner []int64
}

func copyTensor(w *warp, in thread.Intrinsic, lane int, args []slot) {
	c := w.cluster
	b := box{TensorMap: c.kernel.TensorMaps[in.Map], tensor: c.tensors[in.Map], addr: int(w.at(args[0])[lane])}
	for _, s := range args[len(args)-len(b.Box):] {
		at := int64(int32(w.at(s)[lane]))
		if at < 0 && in.Code == thread.TensorStore {
			panic(w.fault(lane, "a tensor store cannot start at the negative coordinate %d", at))
		}
		b.corner = append(b.corner, at)
	}
	if b.addr%128 != 0 {
		panic(w.fault(lane, "misaligned box: shared address %d is no multiple of 128", b.addr))
	}
	if b.corner[0]*int64(b.Elem.Bytes())%chunk != 0 {
		panic(w.fault(lane, "misaligned box: coordinate %d is no multiple of 16 bytes", b.corner[0]))
	}
	switch in.Code {
	case thread.TensorStore:
		e := w.newEvent(tensorRead, 1<<lane)
		w.stores.start(e)
		eachChunk(w, b, lane, func(addr int, inside []byte) { copy(inside, w.read(w.program, e, lane, addr, chunk)) })
	case thread.TensorLoad:
		loadBox(w, b, lane, uint64(w.program.rank), w.at(args[2])[lane])
	default:
		for rank := range laneSet(w.at(args[3])[lane]).all() {
			loadBox(w, b, lane, uint64(rank), w.at(args[2])[lane])
		}
	}
}

func loadBox(w *warp, b box, lane int, rank, mbar uint64) {
	e := w.newEvent(tensorLoad, 1<<lane)
	p := w.neighbour(e, lane, rank)
	m := mbarrierAt(w, p, lane, mbar)
	e.mbarrier = m.agent
	eachChunk(w, b, lane, func(addr int, inside []byte) {
		var data [chunk]byte
		copy(data[:], inside)
		w.write(p, e, lane, addr, data[:])
	})
	countArrivals(w, m, lane, 0, -b.BoxBytes())
}

// eachChunk visits the box with the shared address of each chunk, and as much of the chunk as lies in the tensor.
func eachChunk(w *warp, b box, lane int, visit func(addr int, inside []byte)) {
	size := int64(b.Elem.Bytes())
	rowBytes, start, end := b.Box[0]*int(size), b.corner[0]*size, int64(b.tensor.Sizes[0])*size
	for row := range b.BoxBytes() / rowBytes {
		address, within := b.tensor.Address, true
		for axis, rest := 1, row; axis < len(b.Box); axis++ {
			at := uint64(b.corner[axis] + int64(rest%b.Box[axis]))
			address, within, rest = address+at*b.tensor.Strides[axis-1], within && at < b.tensor.Sizes[axis], rest/b.Box[axis]
		}
		for offset := 0; offset < rowBytes; offset += chunk {
			var inside []byte
			if at := start + int64(offset); within && 0 <= at && at < end {
				inside = w.global(lane, address+uint64(at), int(min(chunk, end-at)), chunk)
			}
			visit(thread.Swizzled(b.addr+row*rowBytes+offset, b.Swizzle), inside)
		}
	}
}
