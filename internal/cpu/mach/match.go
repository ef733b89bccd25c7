package mach

import (
	"math"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// This file holds the patterns that more than one target looks for.

// Address returns an access's address with sums and shifts folded into it. Its index may be nil.
func (s *Selector) Address(op *ir.Op) vec.Address {
	at := vec.AddressOf(op)
	at.Base = withoutAddend(at.Base, 1, &at.Disp)
	if at.Index.Type.IsTile() {
		return at
	}
	if n, ok := at.Index.ConstInt(); ok && isNear(n, at.Scale, at.Disp) {
		at.Index, at.Scale, at.Disp = nil, 1, at.Disp+int(n)*at.Scale
		if !at.Base.Is(ir.OpAdd) || !s.Folds(at.Base) {
			return at
		}
		at.Base, at.Index = withoutAddend(at.Base.Def.Args[0], 1, &at.Disp), at.Base.Def.Args[1]
	}
	if at.Index.Is(ir.OpShl) && s.Folds(at.Index) {
		if n, ok := at.Index.Def.Args[1].Const(); ok && n <= 3 && at.Scale<<n <= 8 {
			at.Index, at.Scale = at.Index.Def.Args[0], at.Scale<<n
		}
	}
	at.Index = withoutAddend(at.Index, at.Scale, &at.Disp)
	return at
}

// withoutAddend moves the constants that are added to a 64-bit v into disp.
func withoutAddend(v *ir.Value, scale int, disp *int) *ir.Value {
	for range 4 {
		if v.Is(ir.OpBitcast) && v.Def.Args[0].Type.Elem != ir.F64 {
			v = v.Def.Args[0]
		}
		if !v.Is(ir.OpAdd) {
			break
		}
		n, ok := v.Def.Args[1].ConstInt()
		if !ok || !isNear(n, scale, *disp) {
			break
		}
		v, *disp = v.Def.Args[0], *disp+int(n)*scale
	}
	return v
}

// isNear reports whether disp + n·scale is well within 32 bits.
func isNear(n int64, scale, disp int) bool {
	const limit = 1 << 30
	sum := int64(disp) + n*int64(scale)
	return -limit < n && n < limit && -limit < sum && sum < limit
}

// ThroughBitcast looks past a bitcast that is x's only use.
func (s *Selector) ThroughBitcast(x *ir.Value) *ir.Value {
	if x.Is(ir.OpBitcast) && s.Folds(x) {
		return x.Def.Args[0]
	}
	return x
}

// Negated returns what v is the negation of and true, or v and false.
func Negated(v *ir.Value) (*ir.Value, bool) {
	if v.Is(ir.OpNeg) {
		return v.Def.Args[0], true
	}
	return v, false
}

// Complemented returns what v is the complement of and true, or v and false.
func Complemented(v *ir.Value) (*ir.Value, bool) {
	if v.Is(ir.OpXor) {
		if n, ok := v.Def.Args[1].ConstInt(); ok && n == -1 {
			return v.Def.Args[0], true
		}
	}
	return v, false
}

// IsZero reports whether every bit of v is known to be clear.
func IsZero(v *ir.Value) bool {
	bits, ok := v.Const()
	return ok && bits == 0
}

// ConstLast returns op's two operands, with a constant second if op commutes.
func ConstLast(op *ir.Op) (x, y *ir.Value) {
	if _, ok := op.Args[0].Const(); ok && op.Code.Commutes() {
		return op.Args[1], op.Args[0]
	}
	return op.Args[0], op.Args[1]
}

// IsQuiet reports whether the float v cannot be a signalling NaN, as the result of arithmetic cannot.
func IsQuiet(v *ir.Value) bool {
	if bits, isConst := v.Const(); isConst || v.Def == nil {
		return isConst && !math.IsNaN(scalar.ToFloat(v.Type.Elem, bits))
	}
	switch v.Def.Code {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpDiv, ir.OpFMA, ir.OpSqrt, ir.OpFConvert, ir.OpSToF, ir.OpUToF, ir.OpMinNum, ir.OpMaxNum:
		return true
	}
	return false
}

// Words is a shuffle of the 32-bit words of two registers laid end to end.
type Words []int

// ShuffleOf returns a Shuffle as one of words. If it reads only one register, that is both x and y.
func (s *Selector) ShuffleOf(op *ir.Op) (words Words, x, y Reg) {
	x, y = s.Reg(op.Args[0]), s.Reg(op.Args[1])
	each, count := LaneBytes(op.Result().Type.Elem)/4, s.ISA.Lanes
	var reads [2]bool
	for _, lane := range vec.Of(op).Lanes.All() {
		for word := range each {
			words = append(words, int(lane)*each+word)
		}
		reads[int(lane)*each/count] = true
	}
	switch {
	case !reads[0]:
		x = y
	case !reads[1]:
		y = x
	}
	if x == y {
		for i := range words {
			words[i] %= count
		}
	}
	return words, x, y
}

// Swapped returns the same shuffle for the registers in the other order.
func (w Words) Swapped() Words {
	swapped := make(Words, len(w))
	for i, word := range w {
		swapped[i] = word ^ len(w)
	}
	return swapped
}

// Are reports whether each word comes from source(i). With same set, both registers are one.
func (w Words) Are(same bool, source func(i int) int) bool {
	for i, word := range w {
		if from := source(i); from != word && (!same || from%len(w) != word%len(w)) {
			return false
		}
	}
	return true
}
