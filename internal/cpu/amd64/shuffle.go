package amd64

import (
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/ir"
)

// This file selects what moves values between lanes. A block is 128 bits, or four words.

func broadcast(s selector, x *ir.Value) mach.Reg {
	kind := x.Type.Elem
	in := mach.Inst{Op: ifWide(kind, vbroadcastsd, vbroadcastss), Size: s.width()}
	if load := s.FoldedLoad(x); load != nil && kind.Bits() >= 32 {
		return s.vector(s.at(in, load).With(mach.Memory))
	}
	if s.ClassOf(x.Type) == mach.General {
		return s.vector(in.With(toVector(s, s.Reg(x), kind)))
	}
	in.Folds = 1
	return s.vector(in.With(s.Reg(x)))
}

func extract(s selector, x *ir.Value, lane int) mach.Reg {
	kind, result := x.Type.Elem, s.Reg(x)
	word := lane * mach.LaneBytes(kind) / 4
	if word >= 4 {
		result = s.withImm(vextractf128, word/4, result)
	}
	if word%4 != 0 {
		result = s.vector(mach.Inst{Op: vpermilps, Size: 16, Imm: int64(word%4 | (word+1)%4<<2)}.With(result))
	}
	if s.ClassOf(x.Type.Element()) == mach.General {
		return toGeneral(s, result, kind)
	}
	return result
}

// half returns half the lanes of a mask or of a vector of 32-bit lanes.
func half(s selector, op *ir.Op) mach.Reg {
	x, isMask, isHigh := s.Reg(op.Args[0]), op.Result().Type.Elem == ir.I1, op.Attr.(ir.Cut).Start > 0
	switch {
	case isHigh && isMask && s.avx512:
		return s.mask(mach.Inst{Op: kshiftrw, Size: 16, Imm: 8}.With(x))
	case isHigh && s.avx512:
		return s.withImm(vextractf32x8, 1, x)
	case isHigh:
		x = s.withImm(vextractf128, 1, x)
	}
	if isMask && !s.avx512 {
		return s.withImm(vpmovsxdq, 0, x)
	}
	return x
}

// join is the inverse of half.
func join(s selector, op *ir.Op) mach.Reg {
	low, high, isMask := s.Reg(op.Args[0]), s.Reg(op.Args[1]), op.Result().Type.Elem == ir.I1
	switch {
	case isMask && s.avx512:
		return s.mask(mach.Inst{Op: kunpckbw, Size: 32}.With(high, low))
	case isMask:
		return pack(s, low, high)
	case s.avx512:
		return s.withImm(vinsertf32x8, 1, low, high)
	}
	return s.withImm(vinsertf128, 1, low, high)
}

// pack returns the even words of x and then of y.
func pack(s selector, x, y mach.Reg) mach.Reg {
	words := make(mach.Words, s.ISA.Lanes)
	for i := range words {
		words[i] = 2 * i
	}
	return shuffle(s, words, x, y)
}

// unmasked drops a mask of indices that keeps all the bits that vpermps reads.
func unmasked(indices *ir.Value, lanes int) *ir.Value {
	if indices.Is(ir.OpAnd) {
		if n, ok := indices.Def.Args[1].ConstInt(); ok && int(n)&(lanes-1) == lanes-1 {
			return indices.Def.Args[0]
		}
	}
	return indices
}

func permute(s selector, x, indices mach.Reg) mach.Reg {
	return s.binary(vpermps, s.width(), indices, x)
}

func shuffle(s selector, words mach.Words, x, y mach.Reg) mach.Reg {
	n := len(words)
	if words.Are(x == y, func(i int) int { return i }) {
		return x
	}
	r := shuffleByImmediate(s, words, x, y)
	if r != mach.None {
		return r
	}
	r = shuffleByImmediate(s, words.Swapped(), y, x)
	if r != mach.None {
		return r
	}
	indices := s.Table(4, func(i int) uint64 { return uint64(words[i]) })
	fromY := func(i int) bool { return words[i] >= n }
	stays := func(side int) bool {
		for i, word := range words {
			if word/n == side && word%n != i {
				return false
			}
		}
		return true
	}
	switch {
	case x == y:
		return permute(s, x, indices)
	case s.avx512 && (!stays(0) || !stays(1)):
		return s.vector(mach.Inst{Op: vpermt2ps, Size: 64, Tied: 0b001, Folds: 0b100}.With(x, indices, y))
	}
	if !stays(0) {
		x = permute(s, x, indices)
	}
	if !stays(1) {
		y = permute(s, y, indices)
	}
	return blendWords(s, x, y, fromY)
}

// shuffleByImmediate tries the instructions that need no vector of indices.
func shuffleByImmediate(s selector, words mach.Words, x, y mach.Reg) mach.Reg {
	n := len(words)
	are := func(source func(i int) int) bool { return words.Are(x == y, source) }
	emit := func(op opcode, imm int) mach.Reg {
		return s.vector(mach.Inst{Op: op, Size: s.width(), Imm: int64(imm), Folds: 0b10}.With(x, y))
	}
	// fields packs two bits from each of the first four words that are step apart.
	fields := func(step int, of func(word int) int) (imm int) {
		for i := range 4 {
			imm |= of(words[i*step]) & 3 << (2 * i)
		}
		return imm
	}
	inBlock := func(word int) int { return word }

	switch {
	case are(func(i int) int { return i&^3 + words[i%4]%4 + i%4/2*n }):
		return emit(vshufps, fields(1, inBlock))
	case are(func(i int) int { return i&^3 + i%4/2 + i%2*n }):
		return emit(vunpcklps, 0)
	case are(func(i int) int { return i&^3 + 2 + i%4/2 + i%2*n }):
		return emit(vunpckhps, 0)
	case are(func(int) int { return 0 }):
		return s.withImm(vbroadcastss, 0, x)
	case s.avx512 && are(func(i int) int { return words[i&^3]%n&^3 + i%4 + i/8*n }):
		return emit(vshuff32x4, fields(4, func(word int) int { return word / 4 }))
	case s.avx512 && words[0] < n && are(func(i int) int { return words[0] + i }):
		return s.withImm(valignd, words[0], y, x)
	case s.avx512:
		return mach.None
	case are(func(i int) int { return i%4 + i/4*n }):
		return s.withImm(vinsertf128, 1, x, y)
	case are(func(i int) int { return words[i&^3]&^3 + i%4 }):
		return emit(vperm2f128, words[0]/4|words[4]/4<<4)
	case are(func(i int) int { return words[i&^1]%n&^1 + i%2 }):
		return s.withImm(vpermpd, fields(2, func(word int) int { return word / 2 }), x)
	case x != y && are(func(i int) int { return 2*i + words[0]%2 }):
		return s.withImm(vpermpd, 0b11011000, emit(vshufps, 0b10001000|words[0]%2*0b01010101))
	}
	return mach.None
}
