package legal

import (
	"math"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/ir"
)

func expandMath(l *legalizer, op *ir.Op) *ir.Value {
	name := string(op.Attr.(ir.Text))
	signature, _ := mathlib.Lookup(name)
	kind := signature.Float(op.Args)
	if kind.IsNarrowFloat() {
		return inSingle(l, op)
	}
	if l.native(op) {
		return nil
	}
	if kind == ir.F32 {
		if v := overHardware(l, name, op); v != nil {
			return v
		}
	}
	v, err := mathlib.Inline(l.Builder, name, op.Args, mathlib.Setting{
		Straight: l.combiners[l.Block],
		SFU:      kind == ir.F32 && hasApprox(l, "rcp", op.Args[strings.IndexByte(signature.Args, 'f')]),
	})
	if err != nil && l.err == nil {
		l.err = diag.Errorf(op.Pos, "%v", err)
	}
	return v
}

// overHardware builds an f32 function from those that the back end has an instruction for, or returns nil.
func overHardware(l *legalizer, name string, op *ir.Op) *ir.Value {
	x := op.Args[0]
	has := func(name string) bool {
		return l.has(ir.Op{Code: ir.OpMath, Flags: op.Flags, Attr: ir.Text(name), Args: op.Args[:1]}, x.Type)
	}
	call := func(name string, x *ir.Value) *ir.Value { return mathlib.Call(l.Builder, name, op.Flags, x) }
	times := func(x *ir.Value, factor float64) *ir.Value { return l.mul(x, l.Float(x.Type, factor)) }
	switch {
	case name == "exp" && has("exp2") && op.Has(ir.Approx):
		return call("exp2", times(x, math.Log2E))
	case name == "exp" && has("exp2"):
		// The square root of a subnormal is normal, so the instruction needs no help with it.
		root := mathlib.Call(l.Builder, "exp2", ir.Approx, times(x, math.Log2E/2))
		return l.mul(root, root)
	case name == "tanh" && hasApprox(l, "exp2", x) && hasApprox(l, "rcp", x):
		return tanh(l, x)
	case !op.Has(ir.Approx):
		return nil
	case name == "exp10" && has("exp2"):
		return call("exp2", times(x, math.Ln10/math.Ln2))
	case name == "log" && has("log2"):
		return times(call("log2", x), math.Ln2)
	case name == "log10" && has("log2"):
		return times(call("log2", x), math.Ln2/math.Ln10)
	case name == "pow" && has("log2") && has("exp2"):
		return call("exp2", l.mul(op.Args[1], call("log2", x)))
	case name == "tan" && has("sin") && has("cos"):
		return l.Flagged(ir.OpDiv, ir.Approx, call("sin", x), call("cos", x))
	}
	return nil
}

func hasApprox(l *legalizer, name string, x *ir.Value) bool {
	return l.has(ir.Op{Code: ir.OpMath, Flags: ir.Approx, Attr: ir.Text(name), Args: []*ir.Value{x}}, x.Type)
}

// tanh is 1 − 2/(e²ˣ + 1), but near zero, where that would cancel, a minimax polynomial fitted as those of package mathlib are.
func tanh(l *legalizer, x *ir.Value) *ir.Value {
	constant := func(c float64) *ir.Value { return l.Float(x.Type, c) }
	size, square := l.Arith(ir.OpAbs, x), l.mul(x, x)
	power := mathlib.Call(l.Builder, "exp2", ir.Approx, l.mul(size, constant(2*math.Log2E)))
	far := l.Arith(ir.OpFMA, mathlib.Call(l.Builder, "rcp", ir.Approx, l.add(power, constant(1))), constant(-2), constant(1))

	tail := constant(-0.0058979667)
	for _, c := range []float64{0.020798625, -0.053784717, 0.13331936, -0.333333} {
		tail = l.Arith(ir.OpFMA, tail, square, constant(c))
	}
	near := l.Arith(ir.OpFMA, l.mul(tail, square), size, size)
	return withSignOf(l, l.Select(l.Cmp(ir.Lt, size, constant(0.6)), near, far), x)
}
