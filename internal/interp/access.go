package interp

import (
	"encoding/binary"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// This file holds the ops that touch memory.

// cell is the bytes of one element in memory.
type cell []byte

func (c cell) get() uint64 {
	switch len(c) {
	case 1:
		return uint64(c[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(c))
	case 4:
		return uint64(binary.LittleEndian.Uint32(c))
	}
	return binary.LittleEndian.Uint64(c)
}

func (c cell) set(x uint64) {
	for i := range c {
		c[i] = byte(x >> (8 * i))
	}
}

// eachCell calls visit with the memory of each element of op's tile whose mask is true, in order.
func eachCell(m *machine, op *ir.Op, addresses, mask []uint64, visit func(element int, c cell)) error {
	size := op.Args[0].Type.Pointee.Bytes()
	for i, address := range addresses {
		if mask[i] == 0 {
			continue
		}
		c := m.buffers.Bytes(address, size)
		if c == nil {
			return outsideError(m, op, address)
		}
		if m.OnAccess != nil {
			m.OnAccess(op, i, address)
		}
		if m.races != nil {
			if err := m.races.reserve(); err != nil {
				return err
			}
			earlier, found := m.races.touch(op, address)
			if found {
				return m.race(op, earlier, address)
			}
		}
		visit(i, c)
	}
	return nil
}

func outsideError(m *machine, op *ir.Op, address uint64) error {
	buffer, offset := m.buffers.Nearest(address)
	if buffer.Data == nil {
		return m.errorf(op, "%s at address %#x, but the launch has no memory", accessName(op), address)
	}
	size := op.Args[0].Type.Pointee.Bytes()
	return m.errorf(op, "%s outside %s: element %d, but %[2]s has %[4]d", accessName(op), buffer.Name, offset/int64(size), len(buffer.Data)/size)
}

func accessName(op *ir.Op) string {
	switch op.Code {
	case ir.OpLoad, ir.OpViewLoad:
		return "load"
	case ir.OpStore, ir.OpViewStore:
		return "store"
	}
	return "atomic"
}

func load(m *machine, op *ir.Op) error {
	out := m.of(op.Result())
	copy(out, m.of(op.Args[2]))
	return eachCell(m, op, m.of(op.Args[0]), m.of(op.Args[1]), func(i int, c cell) { out[i] = c.get() })
}

func store(m *machine, op *ir.Op) error { return writeCells(m, op, m.of(op.Args[0]), m.of(op.Args[2])) }

func writeCells(m *machine, op *ir.Op, addresses, mask []uint64) error {
	x := m.of(op.Args[1])
	m.trace(op.Pos, "store", op.Args[1])
	return eachCell(m, op, addresses, mask, func(i int, c cell) { c.set(x[i]) })
}

func atomic(m *machine, op *ir.Op) error {
	last, out := len(op.Args)-1, m.of(op.Result())
	expected, x := m.of(op.Args[1]), m.of(op.Args[last-1])
	update := scalar.Update(op.Attr.(ir.Atomic).Update, op.Result().Type.Elem)
	clear(out)
	return eachCell(m, op, m.of(op.Args[0]), m.of(op.Args[last]), func(i int, c cell) {
		out[i] = c.get()
		switch {
		case op.Code == ir.OpAtomic:
			c.set(update(out[i], x[i], 0))
		case out[i] == expected[i]:
			c.set(x[i])
		}
	})
}

func viewAccess(m *machine, op *ir.Op) error {
	addresses, inside := viewAddresses(m, op.ViewAccess())
	if op.Code == ir.OpViewStore {
		return writeCells(m, op, addresses, inside)
	}
	out, fill := m.of(op.Result()), m.of(op.Args[1])[0]
	for i := range out {
		out[i] = fill
	}
	return eachCell(m, op, addresses, inside, func(i int, c cell) { out[i] = c.get() })
}

// viewAddresses returns the address of each element of a tile, and whether it is inside the view.
func viewAddresses(m *machine, a ir.ViewAccess) (addresses, inside []uint64) {
	addresses, inside = make([]uint64, a.Tile.Size()), make([]uint64, a.Tile.Size())
	addresses[0], inside[0] = m.of(a.Base)[0], 1
	count := 1
	for axis := range a.Offsets {
		offset, size := m.integer(a.Offsets[axis]), m.integer(a.Sizes[axis])
		stride, length := m.integer(a.Strides[axis])*int64(a.Base.Type.Pointee.Bytes()), 1
		if axis >= a.Leading() {
			length = a.Tile.Dim(axis - a.Leading())
		}
		// Each element so far becomes a line along this axis. Going backwards overwrites only those that are done.
		for outer := count - 1; outer >= 0; outer-- {
			start, within := addresses[outer], inside[outer]
			for i := range length {
				at, index := outer*length+i, offset+int64(i)
				addresses[at], inside[at] = start+uint64(index*stride), within
				if !a.Inside.Has(axis) && (index < 0 || index >= size) {
					inside[at] = 0
				}
			}
		}
		count *= length
	}
	return addresses, inside
}

func barrier(m *machine, op *ir.Op) error {
	if m.OnAccess != nil {
		m.OnAccess(op, 0, 0)
	}
	return nil
}
