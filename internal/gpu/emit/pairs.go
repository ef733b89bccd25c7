package emit

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// inPairs emits an op on 16-bit floats for two neighbouring elements at once, where that saves instructions. It returns
// the result's registers, or nil.
func inPairs(e *emitter, op *ir.Op, args []tile.Distributed) (values []*ir.Value) {
	first := args[0]
	if !e.Target.Arithmetic.PairedFMA || first.Len() < 2 || first.Shape.Padded(len(first.Shape)-1) {
		return nil
	}
	kind, emit, step := op.Result().Type.Elem, pairedArithmetic, 1
	switch op.Code {
	case ir.OpFConvert:
		if kind != ir.F32 || first.Element().Elem != ir.BF16 || !first.Values[0].Is(ir.OpFConvert) || first.Values[0] == first.Values[1] {
			return nil
		}
		emit = widenedPair
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpFMA:
		step <<= max(slices.Index(first.Regs, 0), 0)
		if !kind.IsNarrowFloat() || !slices.ContainsFunc(args, func(x tile.Distributed) bool { return sharesWord(x.Values[0], x.Values[step]) }) {
			return nil
		}
	default:
		return nil
	}
	values = make([]*ir.Value, first.Len())
	for reg := range values {
		if reg&step != 0 {
			continue
		}
		words := make([]*ir.Value, len(args))
		for i, arg := range args {
			words[i] = packPair(e, arg.Values[reg], arg.Values[reg+step])
		}
		pair := emit(e, op, words)
		values[reg], values[reg+step] = pair[0], pair[1]
	}
	for reg := range values {
		if !first.Shape.Holds(first.Index(reg)) {
			values[reg] = e.Zero(values[reg].Type)
		}
	}
	return values
}

// sharesWord reports whether two elements lie in one word, or come from integers that can be made in one.
func sharesWord(low, high *ir.Value) bool {
	return low != high && (thread.CodeOf(low.Def) == thread.Unpack && low.Def == high.Def || low.Is(ir.OpBitcast))
}

// widenedPair serves numbers that have just been rounded to bf16, which takes one instruction for two.
func widenedPair(e *emitter, _ *ir.Op, words []*ir.Value) []*ir.Value {
	single := ir.Scalar(ir.F32)
	return []*ir.Value{e.Cast(e.Imm(ir.OpShl, words[0], 16), single), e.Cast(e.Imm(ir.OpAnd, words[0], -1<<16), single)}
}

// pairedArithmetic does each op as the fused product and sum that equals it.
func pairedArithmetic(e *emitter, op *ir.Op, words []*ir.Value) []*ir.Value {
	kind, x, y := op.Result().Type.Elem, words[0], words[1]
	twice := func(n float64) *ir.Value { return e.Const(ir.Scalar(ir.I32), scalar.FromFloat(kind, n)*0x10001) }
	switch op.Code {
	case ir.OpAdd:
		words = []*ir.Value{x, twice(1), y}
	case ir.OpSub:
		words = []*ir.Value{y, twice(-1), x}
	case ir.OpMul:
		words = append(words, twice(math.Copysign(0, -1)))
	}
	return e.Unpack(e.PairedFMA(kind, words[0], words[1], words[2]), kind)
}
