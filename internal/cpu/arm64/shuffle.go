package arm64

import (
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/ir"
)

// This file selects what moves values between lanes.

func broadcast(s selector, x *ir.Value) mach.Reg {
	kind := x.Type.Elem
	if s.ClassOf(x.Type) == mach.Vector {
		return s.vector(atLane(vdup, kind, 0), s.Reg(x))
	}
	if load := s.FoldedLoad(x); load != nil && kind.Bits() >= 32 {
		return s.vector(atLane(vdup, kind, 0), loadAs(s, mach.Vector, load))
	}
	return s.vector(atLane(vdupInt, kind, 0), s.Reg(x))
}

func extract(s selector, x *ir.Value, lane int) mach.Reg {
	switch kind := x.Type.Elem; {
	case s.ClassOf(x.Type.Element()) == mach.General:
		return s.general(atLane(either[opcode](kind.Bits() == 64, umovx, umovw), kind, lane), s.Reg(x))
	case lane > 0:
		return s.vector(atLane(vdup, kind, lane), s.Reg(x))
	}
	return s.Reg(x)
}

func insert(s selector, x, scalar *ir.Value, lane int) mach.Reg {
	form := either(s.ClassOf(scalar.Type) == mach.General, vinsInt, vins)
	return s.vector(atLane(form, x.Type.Elem, lane), s.Reg(x), s.Reg(scalar))
}

// half returns half the lanes of a mask or of a vector of 32-bit lanes.
func half(s selector, op *ir.Op) mach.Reg {
	x, isHigh := s.Reg(op.Args[0]), op.Attr.(ir.Cut).Start > 0
	switch {
	case op.Result().Type.Elem == ir.I1:
		return s.vector(either[opcode](isHigh, vzip2, vzip1), x, x)
	case isHigh:
		return s.vector(atLane(vdup, ir.I64, 1), x)
	}
	return x
}

// join is the inverse of half.
func join(s selector, op *ir.Op) mach.Reg {
	return s.vector(either[opcode](op.Result().Type.Elem == ir.I1, vuzp1, vzip1|wideLanes), s.Regs(op.Args)...)
}

// shuffles are the instructions that need no vector of indices, with the words that each takes from its two sources.
var shuffles = []struct {
	op    opcode
	words [4]int
}{
	{vzip1, [4]int{0, 4, 1, 5}},
	{vzip2, [4]int{2, 6, 3, 7}},
	{vuzp1, [4]int{0, 2, 4, 6}},
	{vuzp2, [4]int{1, 3, 5, 7}},
	{vtrn1, [4]int{0, 4, 2, 6}},
	{vtrn2, [4]int{1, 5, 3, 7}},
	{vzip1 | wideLanes, [4]int{0, 1, 4, 5}},
	{vzip2 | wideLanes, [4]int{2, 3, 6, 7}},
	{vext | 4<<11, [4]int{1, 2, 3, 4}},
	{vext | 8<<11, [4]int{2, 3, 4, 5}},
	{vext | 12<<11, [4]int{3, 4, 5, 6}},
}

func shuffle(s selector, words mach.Words, x, y mach.Reg) mach.Reg {
	same := x == y
	switch {
	case words.Are(same, func(i int) int { return i }):
		return x
	case same && words.Are(same, func(int) int { return words[0] }):
		return s.vector(atLane(vdup, ir.I32, words[0]), x)
	case same && words.Are(same, func(i int) int { return i ^ 1 }):
		return s.vector(vrev64, x)
	}
	swapped := words.Swapped()
	for _, known := range shuffles {
		switch source := func(i int) int { return known.words[i] }; {
		case words.Are(same, source):
			return s.vector(known.op, x, y)
		case swapped.Are(same, source):
			return s.vector(known.op, y, x)
		}
	}
	if same {
		return lookUp(s, words, x)
	}
	return s.vector(vorr, lookUp(s, words, x), lookUp(s, swapped, y))
}

// lookUp returns the words that come from x, and zero for the others.
func lookUp(s selector, words mach.Words, x mach.Reg) mach.Reg {
	return s.vector(vtbl, x, s.Table(1, func(i int) uint64 { return uint64(4*words[i/4] + i%4) }))
}
