package sim

import (
	"encoding/binary"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

func decode(data []byte, size int) uint64 {
	switch size {
	case 1:
		return uint64(data[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(data))
	case 4:
		return uint64(binary.LittleEndian.Uint32(data))
	}
	return binary.LittleEndian.Uint64(data)
}

func encode(data []byte, size int, bits uint64) {
	switch size {
	case 1:
		data[0] = byte(bits)
	case 2:
		binary.LittleEndian.PutUint16(data, uint16(bits))
	case 4:
		binary.LittleEndian.PutUint32(data, uint32(bits))
	default:
		binary.LittleEndian.PutUint64(data, bits)
	}
}

// access is a load or a store of a few elements by each lane.
type access struct {
	address, on slot
	rank        slot // of the program whose shared memory it is, if remote
	remote      bool
	volatile    bool
	flags       thread.Flags
	values      []slot
	fills       []slot
	size, bytes int // of an element, and of them all
}

func accessStep(c *compiler, op *ir.Op, in thread.Intrinsic, args, results []slot) step {
	a := &access{address: args[0], on: args[1], values: results, volatile: in.Has(thread.Volatile), flags: in.Flags}
	rest, elements := c.slotsOf(thread.Rest(op)), op.Results
	if len(results) == 0 {
		a.values, elements = rest, thread.Rest(op)
	} else {
		a.fills = make([]slot, len(results))
		copy(a.fills, rest)
	}
	a.size = elements[0].Type.Elem.Bytes()
	a.bytes = a.size * len(elements)
	switch in.Code {
	case thread.Load:
		c.communicates = c.communicates || a.volatile
		return a.loadGlobal
	case thread.Store:
		return a.storeGlobal
	case thread.LoadRemote:
		a.rank, a.remote = args[2], true
	}
	c.accessesShared(a.bytes)
	if len(results) == 0 {
		return a.storeShared
	}
	return a.loadShared
}

// begin returns the lanes that are on, and gives the results of the others their fills.
func (a *access) begin(w *warp) laneSet {
	lanes := w.where(a.on)
	if lanes != w.active {
		for i, s := range a.fills {
			copy(w.at(a.values[i]), w.at(s))
		}
	}
	return lanes
}

func (a *access) take(w *warp, lane int, data []byte) {
	for i, s := range a.values {
		w.registers[int(s)*w.size+lane] = decode(data[i*a.size:], a.size)
	}
}

func (a *access) give(w *warp, lane int, data []byte) {
	for i, s := range a.values {
		encode(data[i*a.size:], a.size, w.registers[int(s)*w.size+lane])
	}
}

func (a *access) loadGlobal(w *warp) {
	lanes, addresses := a.begin(w), w.at(a.address)
	if a.volatile {
		w.cluster.atomics.Lock()
		defer w.cluster.atomics.Unlock()
	} else {
		w.noteTraffic(loading, lanes, addresses, a.bytes)
	}
	for lane := range lanes.all() {
		a.take(w, lane, w.readGlobal(a.flags, lane, addresses[lane], a.bytes, a.bytes))
	}
}

func (a *access) storeGlobal(w *warp) {
	lanes, addresses := a.begin(w), w.at(a.address)
	w.noteTraffic(storing, lanes, addresses, a.bytes)
	for lane := range lanes.all() {
		a.give(w, lane, w.global(lane, addresses[lane], a.bytes, a.bytes))
	}
}

func (a *access) owner(w *warp, e *event, lane int) *program {
	if a.remote {
		return w.neighbour(e, lane, w.at(a.rank)[lane])
	}
	return w.program
}

func (a *access) loadShared(w *warp) {
	e, addresses := w.newRead(plain, a.begin(w)), w.at(a.address)
	for lane := range e.lanes.all() {
		a.take(w, lane, w.read(a.owner(w, e, lane), e, lane, int(addresses[lane]), a.bytes))
	}
}

func (a *access) storeShared(w *warp) {
	e, addresses := w.newWrite(a.begin(w)), w.at(a.address)
	var data [16]byte
	for lane := range e.lanes.all() {
		a.give(w, lane, data[:])
		w.write(w.program, e, lane, int(addresses[lane]), data[:a.bytes])
	}
}

// moveMatrices loads or stores an 8×8 matrix of 16-bit elements for each of words.
func moveMatrices(w *warp, address slot, words []slot, transposed, store bool) {
	w.converge()
	var e *event
	if store {
		e = w.newWrite(w.active)
	} else {
		e = w.newRead(matrixRead, w.active)
	}
	const side, rowBytes = 8, 16
	var matrix [side * rowBytes]byte
	for i, s := range words {
		rows, lanes := w.at(address)[side*i:][:side], w.at(s)
		if !store {
			for r, addr := range rows {
				copy(matrix[r*rowBytes:], w.read(w.program, e, wholeWarp, int(addr), rowBytes))
			}
		}
		for lane := range lanes {
			low, high := 4*lane, 4*lane+2
			if transposed {
				low = lane%4*2*rowBytes + lane/4*2
				high = low + rowBytes
			}
			if store {
				encode(matrix[low:], 2, lanes[lane])
				encode(matrix[high:], 2, lanes[lane]>>16)
			} else {
				lanes[lane] = decode(matrix[low:], 2) | decode(matrix[high:], 2)<<16
			}
		}
		if store {
			for r, addr := range rows {
				w.write(w.program, e, wholeWarp, int(addr), matrix[r*rowBytes:][:rowBytes])
			}
		}
	}
}

func loadColumn(w *warp, address slot, words []slot) {
	w.converge()
	e := w.newRead(matrixRead, w.active)
	var quads [64]uint64
	for lane, addr := range w.at(address) {
		quads[lane] = decode(w.read(w.program, e, wholeWarp, int(addr), 8), 8)
	}
	for lane := range w.size {
		element := func(row int) uint64 { return quads[lane&^15+4*row+lane%16/4] >> (lane % 4 * 16) & 0xFFFF }
		for i, word := range words {
			w.at(word)[lane] = element(2*i) | element(2*i+1)<<16
		}
	}
}
