package intrinsic

import (
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
)

func dot(fast bool) Func {
	return func(c *Call) sym.Value {
		a, b := c.Args[0], c.Args[1]
		isFP8 := func(v sym.Value) bool { return v.IR.Type.Elem == ir.F8E4M3 || v.IR.Type.Elem == ir.F8E5M2 }
		if a.Elem() != b.Elem() && (!isFP8(a) || !isFP8(b)) {
			c.Fail(diag.Advise(c.Errorf("%s cannot multiply %s by %s", c.Name, load.ElemName(a.Elem()), load.ElemName(b.Elem())),
				"convert one operand to the other's type: the narrower is the faster"))
		}
		var flags ir.Flags
		if fast && isFP8(a) {
			flags = ir.Approx
		} else if fast && a.IR.Type.Elem == ir.F32 {
			flags = ir.TF32
		}
		return sym.SignedOf(c.Dot(a.IR, b.IR, accumulator(c, c.Args[2], a.Shape(), b.Shape()), flags))
	}
}

// accumulator checks that a product of the given shapes exists, and broadcasts acc to its shape.
func accumulator(c *Call, acc sym.Value, a, b ir.Shape) *ir.Value {
	rank := a.Rank()
	err := c.Errorf("%s cannot multiply shape %v by %v", c.Name, a, b)
	switch {
	case rank < 2 || rank > 3 || b.Rank() != rank:
		c.Fail(diag.Advise(err, "it takes [m, k] and [k, n], or [batch, m, k] and [batch, k, n]"))
	case rank == 3 && a.Dim(0) != b.Dim(0):
		c.Fail(diag.Advise(err, "the batch sizes, %d and %d, must be equal", a.Dim(0), b.Dim(0)))
	case a.Dim(rank-1) != b.Dim(rank-2) && a.Dim(rank-1) == b.Dim(rank-1):
		c.Fail(diag.Advise(err, "the inner sizes, %d and %d, must be equal: did you mean tl.Trans of the second?", a.Dim(rank-1), b.Dim(rank-2)))
	case a.Dim(rank-1) != b.Dim(rank-2):
		c.Fail(diag.Advise(err, "the inner sizes, %d and %d, must be equal", a.Dim(rank-1), b.Dim(rank-2)))
	}
	return c.fit(acc, a.WithDim(rank-1, b.Dim(rank-1)), c.Name+" cannot add shape %v to a product of shape %v").IR
}

func dotScaled(c *Call) sym.Value {
	a, aShape := scaledOperand(c, 0, 1)
	b, bShape := scaledOperand(c, 2, 2)
	result, err := front.DotScaled(c.Builder, a, b, accumulator(c, c.Args[4], aShape, bShape))
	if err != nil {
		c.Failf("%s: %v", c.Name, err)
	}
	return sym.SignedOf(result)
}

// scaledOperand returns an operand of a scaled dot and its shape once unpacked. Its summed axis is so many from the end.
func scaledOperand(c *Call, arg, fromEnd int) (operand front.Scaled, shape ir.Shape) {
	const unscaled = 127
	formats := [...]front.Format{ir.I8: front.E2M1, ir.F8E4M3: front.E4M3, ir.F8E5M2: front.E5M2, ir.F16: front.F16, ir.BF16: front.BF16}
	x, scales := c.Args[arg], c.Args[arg+1]
	operand, shape = front.Scaled{Values: x.IR, Format: formats[x.IR.Type.Elem]}, x.Shape()
	rank := shape.Rank()
	if rank < 2 {
		return operand, shape // for accumulator to refuse
	}
	summed, outer := rank-fromEnd, rank-3+fromEnd
	if operand.Format == front.E2M1 {
		shape = shape.WithDim(summed, 2*shape.Dim(summed))
	}
	if n, known := scales.Known(); known && n == unscaled {
		return operand, shape
	}
	runs := 1
	if scales.Shape().Rank() == rank {
		runs = scales.Shape().Dim(rank - 1)
	}
	if shape.Dim(summed)%runs != 0 {
		c.Failf("%s cannot share %d scales among %d elements", c.Name, runs, shape.Dim(summed))
	}
	operand.Scales = c.fit(scales, shape.WithDim(rank-2, shape.Dim(outer)).WithDim(rank-1, runs), c.Name+" cannot use scales of shape %v where it needs %v").IR
	return operand, shape
}
