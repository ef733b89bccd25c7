package visatest

import (
	"encoding/binary"
	"math"
	"slices"
)

// hardwareThread is the state of one.
type hardwareThread struct {
	*Launch
	bytes, shared []byte

	next    int
	mask    uint32 // the lanes that run
	parked  []parking
	waiting bool // at a barrier
	done    bool
}

// parking is lanes that run again from an instruction on.
type parking struct {
	at    int
	lanes uint32
}

func (t *hardwareThread) rejoin() {
	if t.mask == 0 {
		t.next = slices.MinFunc(t.parked, func(a, b parking) int { return a.at - b.at }).at
	}
	t.parked = slices.DeleteFunc(t.parked, func(p parking) bool {
		if p.at == t.next {
			t.mask |= p.lanes
		}
		return p.at == t.next
	})
}

func (t *hardwareThread) park(at int, lanes uint32) {
	t.mask &^= lanes
	if lanes != 0 {
		t.parked = append(t.parked, parking{at, lanes})
	}
}

// guard returns a bit for each channel of in whose predicate holds.
func (t *hardwareThread) guard(in *instruction) uint32 {
	if in.guard == nil {
		return 1<<32 - 1
	}
	bits := uint32(t.get(in.guard.at, 4)) >> in.first
	if in.guard.negated {
		return ^bits
	}
	return bits
}

// running returns a bit for each channel of in that control flow has left on.
func (t *hardwareThread) running(in *instruction) uint32 {
	all := uint32(uint64(1)<<in.size - 1)
	if in.noMask {
		return all
	}
	return t.mask >> in.first & all
}

// get and put rely on there being 8 spare bytes after the last variable.
func (t *hardwareThread) get(at, size int) uint64 {
	return binary.LittleEndian.Uint64(t.bytes[at:]) & ones(size)
}

func (t *hardwareThread) put(at, size int, bits uint64) {
	binary.LittleEndian.PutUint64(t.bytes[at:], binary.LittleEndian.Uint64(t.bytes[at:])&^ones(size)|bits&ones(size))
}

func (t *hardwareThread) raw(o *operand, channel int) uint64 {
	switch {
	case o.isImmediate:
		return o.bits & ones(o.typ.bytes)
	case o.offsets == nil:
		return t.get(o.at, 4)
	case o.extra != nil:
		return t.get(int(t.get(o.offsets[channel], 4))+o.extra[channel], o.typ.bytes)
	}
	return t.get(o.offsets[channel], o.typ.bytes)
}

func (t *hardwareThread) integer(o *operand, channel int) int64 {
	n := int64(t.raw(o, channel))
	if spare := 64 - 8*o.typ.bytes; o.typ.signed {
		n = n << spare >> spare
	}
	return pick((o.absolute && n < 0) != o.negated, -n, n)
}

func (t *hardwareThread) float(o *operand, channel int) float64 {
	x := decode(o.typ, t.raw(o, channel))
	if o.absolute {
		x = math.Abs(x)
	}
	return pick(o.negated, -x, x)
}

func (t *hardwareThread) cell(isShared bool, address uint64, bytes int) (cell []byte) {
	if !isShared {
		cell = t.Memory.Bytes(address, bytes)
	} else if address+uint64(bytes) <= uint64(len(t.shared)) {
		cell = t.shared[address:][:bytes]
	}
	if cell == nil || address%uint64(bytes) != 0 {
		fail("%d bytes at %#x are misaligned or out of bounds", bytes, address)
	}
	return cell
}
