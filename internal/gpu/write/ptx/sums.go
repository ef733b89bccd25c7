package ptx

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

// ptxas 12.9 and 13.0 look for equal sums with coefficients of only 32 bits, even among 64-bit numbers. So they take
// x·(2³¹ − 1) + x for an x·−2³¹ that is at hand. A sum whose coefficients could wrap is therefore written in halves, with a
// carry. That is what the hardware does anyway, and ptxas does not look through it.

// weights holds, for 64-bit values, a bound on the coefficients that they have as sums of constant multiples of other values.
type weights map[*ir.Value]float64

func (ws weights) of(v *ir.Value) float64 { return max(ws[v], 1) }

// note records the weight of op's result, and reports whether it is a sum that must be written in halves.
func (ws weights) note(op *ir.Op) (tooHeavy bool) {
	v := op.Result()
	if v.Type.Elem != ir.I64 && v.Type.Elem != ir.Ptr {
		return false
	}
	x, y := op.Args[0], op.Args[len(op.Args)-1]
	if x.Is(ir.OpConst) && op.Code != ir.OpShl {
		x, y = y, x
	}
	n, constant := y.ConstInt()
	sum := op.Code == ir.OpAdd || op.Code == ir.OpSub || op.Code == ir.OpAddPtr
	switch {
	case sum && constant, op.Code == ir.OpNeg, op.Code == ir.OpBitcast:
		ws[v] = ws.of(x)
	case op.Code == ir.OpMul && constant && n == int64(int32(n)):
		ws[v] = ws.of(x) * math.Abs(float64(n))
	case op.Code == ir.OpShl && constant && uint64(n) < 32:
		ws[v] = math.Ldexp(ws.of(x), int(n))
	case sum:
		size := 1
		if op.Code == ir.OpAddPtr {
			size = v.Type.Pointee.Bytes()
		}
		weight := ws.of(x) + ws.of(y)*float64(size)
		if weight > math.MaxInt32 {
			return true
		}
		ws[v] = weight
	}
	return false
}

// sumInHalves writes an add, a subtraction or a pointer's step.
func sumInHalves(w *writer, op *ir.Op) {
	name, y := verbatim("add"), w.held(op.Args[1])
	switch op.Code {
	case ir.OpSub:
		name = verbatim("sub")
	case ir.OpAddPtr:
		bytes := w.temp(double)
		if op.Args[1].Type.Elem != ir.I64 {
			extend(w, bytes, op.Args[1], true)
			y = bytes
		}
		w.line("mul.lo.s64 #, #, #", bytes, y, number(op.Result().Type.Pointee.Bytes()))
		y = bytes
	}
	low, high, yLow, yHigh := w.temp(word), w.temp(word), w.temp(word), w.temp(word)
	w.line("mov.b64 {#, #}, #", low, high, w.held(op.Args[0]))
	w.line("mov.b64 {#, #}, #", yLow, yHigh, y)
	w.line("#.cc.u32 #, #, #", name, low, low, yLow)
	w.line("#c.u32 #, #, #", name, high, high, yHigh)
	w.line("mov.b64 #, {#, #}", w.def(op.Result()), low, high)
}
