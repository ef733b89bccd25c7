package legal

import (
	"math"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// HoistDivisions divides once, before a loop, by each i32 that stays the same in it. The loop then only multiplies:
//
//	for { q = x / d }   =>   m = (2³² − 1) / d; for { q = umulhi(x, m); q += x − q·d ≥ d }
//
// x·m/2³² is less than 1 below x/d, so one correction is enough.
func HoistDivisions(f *ir.Func) {
	h := divisions{}
	h.prepare(f, f.Body)
	l := &legalizer{}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if d, ok := h[op]; ok {
			l.Builder = &r.Builder
			r.Replace(op, d.divide(l, op))
		}
	})
}

// divisor is the magnitude of one, and its reciprocal.
type divisor struct{ size, reciprocal *ir.Value }

// divisions holds those whose divisors have been prepared.
type divisions map[*ir.Op]divisor

func isSignedDivision(op *ir.Op) bool { return op.Code == ir.OpSDiv || op.Code == ir.OpSRem }

// prepare puts each reciprocal before the outermost loop that it can leave.
func (h divisions) prepare(f *ir.Func, block *ir.Block) {
	b, old := &ir.Builder{Func: f, Block: block}, block.Ops
	block.Ops = nil
	for _, op := range old {
		if op.IsLoop() && op.Contains(dividesByVariable) {
			b.Pos = op.Pos
			h.prepareLoop(b, op)
		}
		for _, inner := range op.Blocks {
			h.prepare(f, inner)
		}
		block.Ops = append(block.Ops, op)
	}
}

func (h divisions) prepareLoop(b *ir.Builder, loop *ir.Op) {
	iterations := analysis.LoopOf(loop)
	for _, block := range loop.Blocks {
		for op := range block.All() {
			if _, done := h[op]; done || !dividesByVariable(op) || !iterations.Invariant(op.Args[1]) {
				continue
			}
			size := op.Args[1]
			if isSignedDivision(op) {
				size = b.Arith(ir.OpAbs, size)
			}
			h[op] = divisor{size, b.Arith(ir.OpUDiv, b.Const(size.Type, math.MaxUint32), size)}
		}
	}
}

func dividesByVariable(op *ir.Op) bool {
	return op.Code.IsDivision() && op.Result().Type == ir.Scalar(ir.I32) && !op.Args[1].Is(ir.OpConst)
}

func (d divisor) divide(l *legalizer, op *ir.Op) *ir.Value {
	x, y := op.Args[0], op.Args[1]
	size := x
	if isSignedDivision(op) {
		size = l.Arith(ir.OpAbs, x)
	} else {
		d.size = y // which may be a quotient that has been replaced since
	}
	result := l.Arith(ir.OpUMulHi, size, d.reciprocal)
	rest := l.sub(size, l.mul(result, d.size))
	signs := x
	if op.Code == ir.OpSDiv || op.Code == ir.OpUDiv {
		result, signs = l.Select(l.Cmp(ir.UGe, rest, d.size), l.with(ir.OpAdd, result, 1), result), l.xor(x, y)
	} else {
		result = l.Select(l.Cmp(ir.UGe, rest, d.size), l.sub(rest, d.size), rest)
	}
	if !isSignedDivision(op) {
		return result
	}
	return l.Select(l.is(signs, ir.Lt, 0), l.Arith(ir.OpNeg, result), result)
}
