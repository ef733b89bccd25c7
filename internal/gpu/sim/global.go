package sim

import (
	"bytes"
	"math"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// global checks an access to the launch's buffers, and returns its bytes.
func (w *warp) global(lane int, address uint64, size, alignment int) []byte {
	data := w.cluster.memory.Bytes(address, size)
	if data != nil && address&uint64(alignment-1) == 0 {
		return data
	}
	problem := "misaligned"
	if data == nil {
		problem = "out of bounds"
	}
	buffer, offset := w.cluster.memory.Nearest(address)
	panic(w.fault(lane, "%s: %d bytes at offset %d of %s, which has %d bytes", problem, size, offset, buffer.Name, len(buffer.Data)))
}

// readGlobal is global for a read, which with the flag Overhangs gets all ones outside the buffer: NaN, if they are ever used.
func (w *warp) readGlobal(flags thread.Flags, lane int, address uint64, size, alignment int) []byte {
	if flags&thread.Overhangs == 0 || w.cluster.memory.Bytes(address, size) != nil || address%uint64(alignment) != 0 {
		return w.global(lane, address, size, alignment)
	}
	vector, found := bytes.Repeat([]byte{0xff}, chunk), 0
	for i := range vector {
		found += copy(vector[i:], w.cluster.memory.Bytes(address&^(chunk-1)+uint64(i), 1))
	}
	if found == 0 {
		return w.global(lane, address, size, alignment)
	}
	return vector[address%chunk:][:size]
}

func globalAtomic(in thread.Intrinsic, k ir.Kind, args []slot, result slot) step {
	update, size := scalar.Update(in.Atomic.Update, k), k.Bytes()
	if in.Code == thread.CAS {
		update = func(old, expected, x uint64) uint64 {
			if old == expected {
				return x
			}
			return old
		}
	}
	return func(w *warp) {
		w.cluster.atomics.Lock()
		defer w.cluster.atomics.Unlock()
		addresses, x, y, old := w.at(args[0]), w.at(args[2]), w.at(args[len(args)-1]), w.at(result)
		clear(old)
		for lane := range w.where(args[1]).all() {
			change := func(data []byte) {
				old[lane] = decode(data, size)
				encode(data, size, update(old[lane], x[lane], y[lane]))
			}
			if in.Code != thread.CAS || size != 4 || !w.changeEdge(addresses[lane], change) {
				change(w.global(lane, addresses[lane], size, size))
			}
		}
	}
}

// changeEdge changes an aligned word that lies partly outside the launch's memory, and reports false if it is no such
// word or the part outside would change. Narrow atomics swap the whole word around an element.
func (w *warp) changeEdge(address uint64, change func(word []byte)) bool {
	if address%4 != 0 || w.cluster.memory.Bytes(address, 4) != nil {
		return false
	}
	var word [4]byte
	var inside [4][]byte
	found := 0
	for i := range word {
		inside[i] = w.cluster.memory.Bytes(address+uint64(i), 1)
		found += copy(word[i:], inside[i])
	}
	change(word[:])
	for i, b := range word {
		if copy(inside[i], word[i:]) == 0 && b != 0 {
			return false
		}
	}
	return found > 0
}

func atomicVector(k ir.Kind, args []slot) step {
	add, size, words := scalar.Update(ir.Add, k), k.Bytes(), args[2:]
	return func(w *warp) {
		w.cluster.atomics.Lock()
		defer w.cluster.atomics.Unlock()
		for lane := range w.where(args[1]).all() {
			data := w.global(lane, w.at(args[0])[lane], 4*len(words), 4*len(words))
			for at := 0; at < len(data); at += size {
				x := k.Wrap(w.at(words[at/4])[lane] >> (at % 4 * 8))
				encode(data[at:], size, add(decode(data[at:], size), x, 0))
			}
		}
	}
}

type direction int

const (
	loading direction = iota
	storing
)

// remembered bounds the accesses to a buffer that a new one is held against, and so the cost of looking for races.
const remembered = 64

// traffic is a program's first loads and stores of one buffer since its last barrier, for each warp.
type traffic [2]struct {
	extent
	visits []visit
	counts [256]uint8 // by warp
}

// extent is a range of addresses, without its end. The zero extent is empty.
type extent struct{ low, high uint64 }

func (e extent) meets(other extent) bool { return e.low < other.high && other.low < e.high }

type visit struct {
	extent
	event
	size      uint64
	addresses [64]uint64
}

func (p *program) forgetTraffic() {
	for i := range p.traffic {
		for d := range p.traffic[i] {
			t := &p.traffic[i][d]
			t.extent, t.visits = extent{}, t.visits[:0]
			clear(t.counts[:])
		}
	}
}

// noteTraffic checks a load against the program's stores, or a store against its loads, and remembers it.
func (w *warp) noteTraffic(d direction, lanes laneSet, addresses []uint64, size int) {
	if lanes == 0 {
		return
	}
	reach := extent{low: math.MaxUint64}
	for lane := range lanes.all() {
		reach = extent{min(reach.low, addresses[lane]), max(reach.high, addresses[lane]+uint64(size))}
	}
	for i, buffer := range w.cluster.memory {
		if reach.low-buffer.Address() >= uint64(len(buffer.Data)) {
			continue
		}
		mine, others := &w.program.traffic[i][d], &w.program.traffic[i][1-d]
		for j := 0; others.meets(reach) && j < len(others.visits); j++ {
			// A warp's load is done before its later store, since its lanes run together.
			if v := &others.visits[j]; v.meets(reach) && (d == loading || v.warp != w) {
				w.checkVisit(v, lanes, addresses, uint64(size))
			}
		}
		if count := &mine.counts[w.index%len(mine.counts)]; int(*count) < remembered {
			*count++
			if len(mine.visits) == 0 {
				mine.extent = reach
			}
			mine.extent = extent{min(mine.low, reach.low), max(mine.high, reach.high)}
			e := event{op: w.op(), warp: w, lanes: lanes, time: w.cluster.tick()}
			mine.visits = append(mine.visits, visit{extent: reach, event: e, size: uint64(size)})
			copy(mine.visits[len(mine.visits)-1].addresses[:], addresses)
		}
		return
	}
}

func (w *warp) checkVisit(v *visit, lanes laneSet, addresses []uint64, size uint64) {
	for lane := range lanes.all() {
		place := extent{addresses[lane], addresses[lane] + size}
		if !place.meets(v.extent) {
			continue
		}
		var sharers laneSet
		for other := range v.lanes.all() {
			if place.meets(extent{v.addresses[other], v.addresses[other] + v.size}) {
				sharers |= 1 << other
			}
		}
		if sharers != 0 && !w.follows(lane, &v.event, sharers) {
			buffer, offset := w.cluster.memory.Nearest(place.low)
			panic(w.fault(lane, "race on offset %d of %s: nothing orders this access after another", offset, buffer.Name).
				Note(v.op.Pos, "the other is a %s in %s", thread.Name(v.op), v.warp.thread(sharers.first())))
		}
	}
}
