package gosrc

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

func gridQuery(code ir.Code) intrinsic {
	return func(c *call) value {
		axis := c.intArg(0)
		if axis < 0 || axis > 2 {
			c.fail(advise(c.errorf("the grid has no axis %d", axis), "%s; fold further ones into them with / and %%", axesOf(3)))
		}
		return signed(c.Value(code, ir.Scalar(ir.I32), ir.Axis(axis)))
	}
}

func (c *call) barrier() value {
	c.Do(ir.OpBarrier, nil)
	return value{}
}

func (c *call) printf() value {
	text, shown := c.format(0)
	c.Do(ir.OpPrint, text, c.typed.Operands(numbersIn(shown)...)...)
	return value{}
}

func (c *call) assert() value {
	text, shown := c.format(1)
	if !c.args[0].Is(true) {
		c.Do(ir.OpAssert, text, c.typed.Operands(numbersIn(append(c.args[:1:1], shown...))...)...)
	}
	return value{}
}

func (c *call) staticAssert() value {
	if c.args[0].Is(true) {
		return value{}
	}
	text, shown := c.format(1)
	if len(shown) > 0 {
		c.failUnknown(c.errorf("%s can show only values that are known when compiling", c.name), shown[0])
	}
	if !c.frame.fn.library {
		c.refused++
	}
	c.failf("%s", strings.ReplaceAll(string(text), "%%", "%"))
	return value{}
}

var verbPattern = regexp.MustCompile(`%[-+# 0]*\d{0,3}(\.\d{0,3})?(?s:.)?`)

// format fills in the operands of a format that are known when compiling, and returns the others.
func (c *call) format(arg int) (text ir.Text, shown []value) {
	operands, verbs := c.args[arg+1].parts, 0
	filled := verbPattern.ReplaceAllStringFunc(strings.TrimSuffix(c.stringArg(arg), "\n"), func(verb string) string {
		if verb == "%%" {
			return verb
		}
		if verbs++; verbs > len(operands) {
			return ""
		}
		operand, last := operands[verbs-1], len(verb)-1
		if operand.form == pointerForm {
			operand = operand.parts[0]
		}
		if !strings.Contains(verbsFor(operand), verb[last:]) {
			c.failf("%s cannot show %s with %s", c.name, c.argText(arg+verbs, "an operand"), verb)
		}
		if constant, known := c.goValue(operand); known {
			return strings.ReplaceAll(fmt.Sprintf(verb, constant), "%", "%%")
		}
		if operand.form != numberForm {
			c.fail(advise(c.errorf("%s cannot show %s", c.name, c.argText(arg+verbs, "an operand")), "show its numbers one by one"))
		}
		if shown = append(shown, operand); operand.Unsigned && (verb[last] == 'd' || verb[last] == 'v') {
			return verb[:last] + "u"
		}
		return verb
	})
	if verbs != len(operands) {
		c.failf("the format of %s has %s, but %s", c.name, count(verbs, "verb", "verbs"), count(len(operands), "operand follows", "operands follow"))
	}
	return ir.Text(filled), shown
}

func verbsFor(v value) string {
	switch {
	case v.form == stringForm:
		return "vsq"
	case v.form != numberForm:
		return "vd"
	case v.IR.Type.Elem == ir.I1:
		return "vt"
	case v.IR.Type.Elem.IsFloat():
		return "veEfFgGxX"
	}
	return "vdboxXc"
}

// shownList prints as shapes do.
type shownList []any

func (l shownList) Format(state fmt.State, _ rune) {
	_, _ = fmt.Fprint(state, strings.ReplaceAll(fmt.Sprint([]any(l)), " ", ", ")) // it writes to fmt's own buffer
}

// goValue returns what is known when compiling as a value for package fmt.
func (c *call) goValue(v value) (constant any, known bool) {
	c.step()
	switch {
	case v.form == stringForm:
		return v.static, true
	case v.form == listForm || v.form == recordForm:
		list := make(shownList, len(v.parts))
		for i, part := range v.parts {
			if list[i], known = c.goValue(part); !known {
				return nil, false
			}
		}
		return list, true
	case v.form != numberForm || !v.IR.Is(ir.OpConst):
		return nil, false
	}
	bits, _ := v.IR.Const()
	switch kind := v.IR.Type.Elem; {
	case kind == ir.I1:
		return bits == 1, true
	case kind == ir.F64:
		return scalar.ToFloat(kind, bits), true
	case kind.IsFloat():
		return float32(scalar.ToFloat(kind, bits)), true
	case v.Unsigned:
		return bits, true
	default:
		return kind.Signed(bits), true
	}
}

// promise attaches a hint to a copy of the first argument, since it need not hold where the original is used.
func (c *call) promise(add func(hint *ir.Hint, rank int)) value {
	v := c.args[0]
	target := &v
	if v.form == pointerForm {
		v = pointerOf(c.pointer(v))
		target = &v.parts[0]
	} else if v.form != numberForm || !v.IR.Type.Elem.IsInt() {
		c.failf("%s takes integers or a tl.Ptr", c.name)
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

func axisHint(field func(*ir.Hint) *[]int64) intrinsic {
	return func(c *call) value {
		return c.promise(func(hint *ir.Hint, rank int) {
			var list []int64
			for _, n := range c.intsArg(1) {
				if n < 1 {
					c.failf("%s needs numbers of 1 or more, but one is %d", c.name, n)
				}
				list = append(list, int64(n))
			}
			if len(list) != rank {
				c.failf("%s needs %s, one for each axis, but has %d", c.name, count(rank, "number", "numbers"), len(list))
			}
			*field(hint) = list
		})
	}
}

func (c *call) rangeHint() value {
	c.checkKnown(1)
	c.checkKnown(2)
	low, high := int64(c.intArg(1)), int64(c.intArg(2))
	if low > high {
		c.failf("%s is given an empty range, from %d to %d", c.name, low, high)
	}
	return c.promise(func(hint *ir.Hint, _ int) { hint.Range = &ir.Range{Min: low, Max: high} })
}

func inlinePTX(pure bool) intrinsic {
	return func(c *call) value {
		attr := ir.Asm{Text: c.stringArg(0), Constraints: c.stringArg(1), Pack: c.intArg(2), Pure: pure}
		if attr.Pack < 1 {
			c.failf("%s cannot pack %d elements", c.name, attr.Pack)
		}
		var operands []value
		for _, operand := range c.args[3].parts {
			if operand.form == pointerForm {
				operand = operand.parts[0]
			}
			c.eachLeaf(c.data(operand), func(leaf value) { operands = append(operands, leaf) })
		}
		result := c.zero(c.typeArgument(0))
		op := &ir.Op{Code: ir.OpAsm, Attr: attr, Args: c.typed.Operands(numbersIn(operands)...)}
		results := c.Emit(op, shaped(c.leaves(result), c.shapeOf(operands...))...)
		return c.withLeaves(result, &results)
	}
}
