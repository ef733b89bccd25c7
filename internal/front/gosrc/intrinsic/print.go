package intrinsic

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

func printf(c *Call) sym.Value {
	text, shown := fillFormat(c, 0)
	c.Do(ir.OpPrint, text, c.Typed.Operands(sym.NumbersIn(shown)...)...)
	return sym.Value{}
}

func assert(c *Call) sym.Value {
	text, shown := fillFormat(c, 1)
	if !c.Args[0].Is(true) {
		c.Do(ir.OpAssert, text, c.Typed.Operands(sym.NumbersIn(append(c.Args[:1:1], shown...))...)...)
	}
	return sym.Value{}
}

func staticAssert(c *Call) sym.Value {
	if c.Args[0].Is(true) {
		return sym.Value{}
	}
	text, shown := fillFormat(c, 1)
	if len(shown) > 0 {
		c.FailUnknown(c.Errorf("%s can show only values that are known when compiling", c.Name), shown[0])
	}
	if !c.Frame.Fn.Library {
		c.Refused++
	}
	c.Failf("%s", strings.ReplaceAll(string(text), "%%", "%"))
	return sym.Value{}
}

var verbPattern = regexp.MustCompile(`%[-+# 0]*\d{0,3}(\.\d{0,3})?(?s:.)?`)

// fillFormat fills in the operands of a format that are known when compiling, and returns the others.
func fillFormat(c *Call, arg int) (text ir.Text, shown []sym.Value) {
	operands, verbs := c.Args[arg+1].Parts, 0
	filled := verbPattern.ReplaceAllStringFunc(strings.TrimSuffix(c.stringArg(arg), "\n"), func(verb string) string {
		if verb == "%%" {
			return verb
		}
		verbs++
		if verbs > len(operands) {
			return ""
		}
		operand, last := operands[verbs-1], len(verb)-1
		if operand.Form == sym.PointerForm {
			operand = operand.Parts[0]
		}
		if !strings.Contains(verbsFor(operand), verb[last:]) {
			c.Failf("%s cannot show %s with %s", c.Name, c.argText(arg+verbs, "an operand"), verb)
		}
		if constant, known := goValue(c, operand); known {
			return strings.ReplaceAll(fmt.Sprintf(verb, constant), "%", "%%")
		}
		if operand.Form != sym.NumberForm {
			c.Fail(diag.Advise(c.Errorf("%s cannot show %s", c.Name, c.argText(arg+verbs, "an operand")), "show its numbers one by one"))
		}
		shown = append(shown, operand)
		if operand.Unsigned && (verb[last] == 'd' || verb[last] == 'v') {
			return verb[:last] + "u"
		}
		return verb
	})
	if verbs != len(operands) {
		c.Failf("the format of %s has %s, but %s", c.Name, count(verbs, "verb", "verbs"), count(len(operands), "operand follows", "operands follow"))
	}
	return ir.Text(filled), shown
}

func verbsFor(v sym.Value) string {
	switch {
	case v.Form == sym.StringForm:
		return "vsq"
	case v.Form != sym.NumberForm:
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
func goValue(c *Call, v sym.Value) (constant any, known bool) {
	c.Spend()
	switch {
	case v.Form == sym.StringForm:
		return v.Static, true
	case v.Form == sym.ListForm || v.Form == sym.RecordForm:
		list := make(shownList, len(v.Parts))
		for i, part := range v.Parts {
			list[i], known = goValue(c, part)
			if !known {
				return nil, false
			}
		}
		return list, true
	case v.Form != sym.NumberForm || !v.IR.Is(ir.OpConst):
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
