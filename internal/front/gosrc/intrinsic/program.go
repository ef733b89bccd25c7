package intrinsic

import (
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
)

func gridQuery(code ir.Code) Func {
	return func(c *Call) sym.Value {
		axis := c.intArg(0)
		if axis < 0 || axis > 2 {
			c.Fail(diag.Advise(c.Errorf("the grid has no axis %d", axis), "%s; fold further ones into them with / and %%", axesOf(3)))
		}
		return sym.SignedOf(c.Value(code, ir.Scalar(ir.I32), ir.Axis(axis)))
	}
}

func barrier(c *Call) sym.Value {
	c.Do(ir.OpBarrier, nil)
	return sym.Value{}
}

// attachHint attaches a hint to a copy of the first argument, since it need not hold where the original is used.
func attachHint(c *Call, add func(hint *ir.Hint, rank int)) sym.Value {
	v := c.Args[0]
	target := &v
	if v.Form == sym.PointerForm {
		v = sym.PointerOf(c.pointer(v))
		target = &v.Parts[0]
	} else if v.Form != sym.NumberForm || !v.IR.Type.Elem.IsInt() {
		c.Failf("%s takes integers or a tl.Ptr", c.Name)
	}
	var hint ir.Hint
	if old := target.IR.Hint; old != nil {
		hint = *old
	}
	add(&hint, max(target.Shape().Rank(), 1))
	if !target.IR.Is(ir.OpConst) {
		target.IR = c.Arith(ir.OpBitcast, target.IR)
		target.IR.Hint = &hint
	}
	return v
}

func axisHint(field func(*ir.Hint) *[]int64) Func {
	return func(c *Call) sym.Value {
		return attachHint(c, func(hint *ir.Hint, rank int) {
			var list []int64
			for _, n := range c.intsArg(1) {
				if n < 1 {
					c.Failf("%s needs numbers of 1 or more, but one is %d", c.Name, n)
				}
				list = append(list, int64(n))
			}
			if len(list) != rank {
				c.Failf("%s needs %s, one for each axis, but has %d", c.Name, count(rank, "number", "numbers"), len(list))
			}
			*field(hint) = list
		})
	}
}

func rangeHint(c *Call) sym.Value {
	c.CheckKnown(1)
	c.CheckKnown(2)
	low, high := int64(c.intArg(1)), int64(c.intArg(2))
	if low > high {
		c.Failf("%s is given an empty range, from %d to %d", c.Name, low, high)
	}
	return attachHint(c, func(hint *ir.Hint, _ int) { hint.Range = &ir.Range{Min: low, Max: high} })
}

func inlinePTX(pure bool) Func {
	return func(c *Call) sym.Value {
		attr := ir.Asm{Text: c.stringArg(0), Constraints: c.stringArg(1), Pack: c.intArg(2), Pure: pure}
		if attr.Pack < 1 {
			c.Failf("%s cannot pack %d elements", c.Name, attr.Pack)
		}
		var operands []sym.Value
		for _, operand := range c.Args[3].Parts {
			if operand.Form == sym.PointerForm {
				operand = operand.Parts[0]
			}
			c.EachLeaf(c.data(operand), func(leaf sym.Value) { operands = append(operands, leaf) })
		}
		result := c.Zero(c.typeOfArg(0))
		op := &ir.Op{Code: ir.OpAsm, Attr: attr, Args: c.Typed.Operands(sym.NumbersIn(operands)...)}
		results := c.Emit(op, shaped(c.Leaves(result), c.ShapeOf(operands...))...)
		return c.WithLeaves(result, &results)
	}
}
