package ttir

import (
	"slices"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

var precisions = syntax.Enum{Cases: []string{"tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"}, Fallback: "ieee"}

// Six products of bf16 take the matrix units as long as three of tf32. They are more exact, and take operands either way round.
var precisionFlags = map[string]ir.Flags{"tf32": ir.TF32, "tf32x3": ir.BF16x6, "bf16x3": ir.BF16x3, "bf16x6": ir.BF16x6}

func dot(l *lowerer, op instance) *ir.Value {
	var flags ir.Flags
	switch kind, precision := op.args[0].typ.IR.Elem, op.choice("inputPrecision", precisions); {
	case kind == ir.F32:
		flags = precisionFlags[precision]
	case kind.IsFloat() && kind.Bits() == 8 && op.isSet("maxNumImpreciseAcc"):
		flags = ir.Approx
	}
	return same(l, op, ir.OpDot, flags, nil)
}

// scaledFormats are in the order of front.Format.
var scaledFormats = syntax.Enum{Cases: []string{"e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "bf16", "fp16"}}

func scaledDot(l *lowerer, op instance) *ir.Value {
	args, sizes := l.plains(op.args), op.integers("operandSegmentSizes")
	if len(sizes) != 5 || sizes[3]&^1 != 0 || sizes[4]&^1 != 0 || 3+sizes[3]+sizes[4] != len(args) {
		l.fail("the operand segments %v do not describe %d operands", sizes, len(args))
	}
	side := func(i int, format, packing string) front.Scaled {
		kPacked := op.Attrs.Get(packing)
		s := front.Scaled{
			Values:    args[i],
			Format:    front.Format(slices.Index(scaledFormats.Cases, op.choice(format, scaledFormats))),
			PackOuter: kPacked.Kind != syntax.Absent && !kPacked.IsSet(),
		}
		if sizes[3+i] == 1 {
			s.Scales = args[3+i*sizes[3]]
		}
		return s
	}
	result, err := front.DotScaled(l.Builder, side(0, "a_elem_type", "lhs_k_pack"), side(1, "b_elem_type", "rhs_k_pack"), args[2])
	if err != nil {
		l.fail("%v", err)
	}
	return result
}
