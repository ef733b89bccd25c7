package prepare

import (
	"math"

	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

const splitFlags = ir.BF16x3 | ir.BF16x6

// splits reports whether the dot allows its f32 operands to be split into bf16, and the matrix units would take those.
func (d *dots) splits() bool {
	if !d.op.Has(splitFlags) || d.op.Args[0].Type.Elem != ir.F32 {
		return false
	}
	part := func(side int) *ir.Value { return &ir.Value{Type: d.op.Args[side].Type.WithElem(ir.BF16)} }
	trial := &ir.Op{Code: ir.OpDot, Args: []*ir.Value{part(0), part(1), d.op.Args[2]}, Results: d.op.Results}
	return plan.DecideDot(d.config, trial).Way != plan.Scalar
}

// inParts multiplies f32 operands as sums of bf16, leaving out the products that are too small to matter. With two parts:
//
//	acc + x·y   =>   acc + (x₀·y₀ + finite(x₁·y₀ + x₀·y₁))
//
// Matrix units cut their sums short rather than round them, so the small products come first and acc is added outside.
// An infinity or a NaN stays whole in the first part, and spoils the small products, which are then dropped.
func (d *dots) inParts(x, y, acc *ir.Value) *ir.Value {
	count := 2
	if d.op.Has(ir.BF16x6) {
		count = 3
	}
	left, right, zero := d.parts(x, count), d.parts(y, count), d.Const(acc.Type, 0)
	sum := zero
	for order := count - 1; order > 0; order-- {
		for i, part := range left {
			if j := order - i; 0 <= j && j < len(right) {
				sum = d.inPieces(part, right[j], sum)
			}
		}
	}
	if sum != zero {
		sum = d.Select(d.Cmp(ir.Lt, d.Arith(ir.OpAbs, sum), d.Float(sum.Type, math.Inf(1))), sum, zero)
	}
	sum = d.inPieces(left[0], right[0], sum)
	if bits, constant := acc.Const(); constant && bits == 0 {
		return sum
	}
	return d.Arith(ir.OpAdd, acc, sum)
}

const greatestBF16 = 0x1.fep127

// parts returns up to count tiles of bf16, each of which is what those before it have left of x, rounded.
func (d *dots) parts(x *ir.Value, count int) []*ir.Value {
	first := x
	if x.Is(ir.OpFConvert) && x.Def.Args[0].Type.Elem.IsNarrowFloat() {
		count = 1
		if x.Def.Args[0].Type.Elem == ir.F16 {
			count = 2
		}
	} else { // a finite number must not round up to infinity
		tooLarge := d.Cmp(ir.Gt, d.Arith(ir.OpAbs, x), d.Float(x.Type, greatestBF16))
		first = d.Select(tooLarge, d.Arith(ir.OpMul, x, d.Float(x.Type, 1-0x1p-8)), x)
	}
	parts := []*ir.Value{d.Convert(ir.OpFConvert, first, ir.BF16)}
	for len(parts) < count {
		x = d.Arith(ir.OpSub, x, d.Convert(ir.OpFConvert, parts[len(parts)-1], ir.F32))
		parts = append(parts, d.Convert(ir.OpFConvert, x, ir.BF16))
	}
	return parts
}
