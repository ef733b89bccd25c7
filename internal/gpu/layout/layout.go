// Package layout says which thread holds which element of a tile, and where a tile lies in shared memory.
//
// A tile's sizes are padded to powers of two, so that an element's row-major index is a string of bits. Each bit of a
// register's or a thread's number stands for one of them. With registers {0} and lanes {1, 2}, register 1 of lane 2
// holds element 1<<0 | 1<<2 = 5. A thread bit that stands for [None] makes two threads hold the same elements.
//
// These are the linear layouts of arXiv 2505.23819. Those of registers need only unit vectors; a [Shared] layout is a
// general linear map over GF(2). No layout changes once built.
package layout

import (
	"fmt"
	"math/bits"
	"slices"
)

// None is what a thread bit stands for if it selects nothing.
const None = -1

// Layout lists, from the lowest bit up, the bit of the element's index that each bit of a number stands for.
// Every bit of the index is in exactly one place.
type Layout struct{ Regs, Lanes, Warps []int }

// Machine is how many bits number the lanes of a warp and the warps of a program.
type Machine struct{ Lanes, Warps int }

// Log returns how many bits it takes to count n things.
func Log(n int) int { return bits.Len(uint(n - 1)) }

// RoundUp returns the least multiple of step that is not below n.
func RoundUp(n, step int) int { return (n + step - 1) / step * step }

// Span returns the bits from start up to end.
func Span(start, end int) []int {
	span := make([]int, 0, max(end-start, 0))
	for bit := start; bit < end; bit++ {
		span = append(span, bit)
	}
	return span
}

// Without returns the bits of list that are in none of the others, leaving out None too.
func Without(list []int, others ...[]int) []int {
	drop := Mask(slices.Concat(others...))
	return slices.DeleteFunc(slices.Clone(list), func(bit int) bool { return bit == None || drop>>bit&1 != 0 })
}

// Mask returns the listed bits as a number.
func Mask(list []int) int { return Deposit(-1, list) }

// Deposit moves bit i of n to places[i].
func Deposit(n int, places []int) (moved int) {
	for i, place := range places {
		if place != None {
			moved |= n >> i & 1 << place
		}
	}
	return moved
}

// Extract is the reverse of Deposit.
func Extract(n int, places []int) (moved int) {
	for i, place := range places {
		if place != None {
			moved |= n >> place & 1 << i
		}
	}
	return moved
}

// Blocked gives the first few bits of order to registers, the next to lanes and then warps, and the rest to registers.
func (m Machine) Blocked(order []int, vector int) Layout {
	take := func(n int) []int {
		taken := slices.Repeat([]int{None}, n)
		order = order[copy(taken, order):]
		return taken
	}
	first, lanes, warps := take(min(vector, len(order))), take(m.Lanes), take(m.Warps)
	return Layout{Regs: append(first, order...), Lanes: lanes, Warps: warps}
}

// Scalar returns the layout in which every thread holds the one element.
func (m Machine) Scalar() Layout { return m.Blocked(nil, 0) }

// Transposing returns the layout in which to copy a tile that is contiguous along one axis into one that is so along another.
// Each thread takes blocks that are vectors both ways, and neighbouring lanes differ along both axes, which spreads them over the banks.
func (m Machine) Transposing(shape Shape, fromAxis, toAxis int) Layout {
	const side = 2
	from, to := shape.Axis(fromAxis), shape.Axis(toAxis)
	var order []int
	for i := range max(len(from), len(to)) {
		order = slices.Concat(order, to[min(i, len(to)):min(i+1, len(to))], from[min(i, len(from)):min(i+1, len(from))])
	}
	order = append(order, Without(Span(0, shape.Bits()), order)...)
	return m.Blocked(order, min(2*side, max(len(order)-m.Lanes-m.Warps, 0)))
}

// Threads returns what the bits of a thread's number stand for.
func (l Layout) Threads() []int { return slices.Concat(l.Lanes, l.Warps) }

// Len returns how many registers a thread has.
func (l Layout) Len() int { return 1 << len(l.Regs) }

// Index returns the part of an element's index that its register gives.
func (l Layout) Index(reg int) int { return Deposit(reg, l.Regs) }

// Reg returns the register of the element with the given index, in the threads that hold it.
func (l Layout) Reg(index int) int { return Extract(index, l.Regs) }

// Copies returns the bits of a thread's number that select nothing. A thread with none of them set owns its elements.
func (l Layout) Copies() (mask int) {
	for i, bit := range l.Threads() {
		if bit == None {
			mask |= 1 << i
		}
	}
	return mask
}

// SameThreads reports whether each thread holds the same elements in both layouts, in whatever registers.
func (l Layout) SameThreads(other Layout) bool {
	return slices.Equal(l.Lanes, other.Lanes) && slices.Equal(l.Warps, other.Warps)
}

// Equal reports whether the layouts are the same.
func (l Layout) Equal(other Layout) bool {
	return l.SameThreads(other) && slices.Equal(l.Regs, other.Regs)
}

func (l Layout) String() string {
	return fmt.Sprintf("registers %v, lanes %v, warps %v", l.Regs, l.Lanes, l.Warps)
}

// Map returns the layout of another tile, of n bits, in whose index bit i of this one's is to[i] or is missing.
// Bits that only the other has go to registers.
func (l Layout) Map(to []int, n int) Layout {
	move := func(list []int) []int {
		moved := slices.Clone(list)
		for i, bit := range list {
			if bit != None {
				moved[i] = to[bit]
			}
		}
		return moved
	}
	return Layout{append(Without(move(l.Regs)), Without(Span(0, n), to)...), move(l.Lanes), move(l.Warps)}
}

// Invert turns round a map of bits onto n bits.
func Invert(to []int, n int) []int {
	from := slices.Repeat([]int{None}, n)
	for i, bit := range to {
		if bit != None {
			from[bit] = i
		}
	}
	return from
}

// Shape is the sizes of a tile before padding, outermost first.
type Shape []int

// Bits returns how many bits an index has.
func (s Shape) Bits() int { return s.Start(-1) }

// Start returns the lowest bit of an axis in the index.
func (s Shape) Start(axis int) (start int) {
	for _, size := range s[axis+1:] {
		start += Log(size)
	}
	return start
}

// Axis returns the bits of an axis in the index, from the lowest up.
func (s Shape) Axis(axis int) []int { return Span(s.Start(axis), s.Start(axis-1)) }

// Coordinate returns the place of an element along an axis.
func (s Shape) Coordinate(index, axis int) int { return index >> s.Start(axis) & (1<<Log(s[axis]) - 1) }

// Padded reports whether an axis has padding.
func (s Shape) Padded(axis int) bool { return s[axis]&(s[axis]-1) != 0 }

// Holds reports whether an index is that of an element rather than of padding.
func (s Shape) Holds(index int) bool {
	for axis, size := range s {
		if s.Padded(axis) && s.Coordinate(index, axis) >= size {
			return false
		}
	}
	return true
}

// Order returns all bits of the index: those of the given axis first, and then the others from the lowest up.
func (s Shape) Order(first int) []int {
	if len(s) == 0 {
		return nil
	}
	return append(s.Axis(first), Without(Span(0, s.Bits()), s.Axis(first))...)
}

// Into maps the bits of s onto those of a shape of the same rank, along each axis as far as both have any.
func (s Shape) Into(other Shape) []int {
	to := slices.Repeat([]int{None}, s.Bits())
	for axis := range min(len(s), len(other)) {
		copy(to[s.Start(axis):s.Start(axis-1)], other.Axis(axis))
	}
	return to
}
