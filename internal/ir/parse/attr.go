package parse

import (
	"math"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// passAttr moves past the rest of an attribute and its closing bracket.
func (p *parser) passAttr() {
	for !p.eat(">") {
		if p.sees(`"`) {
			p.quoted()
		} else if p.take(func(r rune) bool { return !strings.ContainsRune("\">\n", r) }) == "" {
			p.want(`">"`)
		}
	}
}

// attr reads an attribute, with its brackets, of the type that the op table gives op.
func (p *parser) attr(op *ir.Op) ir.Attr {
	p.expect("<")
	attr := p.attrLike(op.Code.ExampleAttr(), op)
	p.expect(">")
	return attr
}

func (p *parser) attrLike(example ir.Attr, op *ir.Op) ir.Attr {
	switch example.(type) {
	case ir.Bits:
		if len(op.Results) != 1 {
			p.failf("a constant has one result")
		}
		return p.constant(op.Result().Type.Elem)
	case ir.Axis:
		return ir.Axis(p.int())
	case ir.Axes:
		var set ir.Axes
		for !p.sees(">") {
			set |= 1 << uint(p.int())
			p.eat(",")
		}
		return set
	case ir.Perm:
		return ir.PermOf(commaList(p, p.int)...)
	case ir.Cut:
		return ir.Cut{Axis: p.int(), Start: p.comma().int()}
	case ir.Text:
		return ir.Text(p.quoted())
	case ir.Pred:
		return enum(p, "a comparison", ir.UGe)
	case ir.Atomic:
		return ir.Atomic{Update: enum(p, "an update", ir.UMax), Order: enum(p.comma(), "an order", ir.AcqRel), Scope: enum(p.comma(), "a scope", ir.System)}
	case ir.Asm:
		return ir.Asm{Text: p.quoted(), Constraints: p.comma().quoted(), Pack: p.comma().int(), Pure: p.comma().bool()}
	}
	if op.Code != ir.OpIntrinsic || p.intrinsic == nil {
		p.failf("%v takes no attribute here", op.Code)
	}
	start := p.mark()
	in, err := p.intrinsic(p.take(func(r rune) bool { return r != '>' }))
	if err != nil {
		start.failf("%v", err)
	}
	return in
}

func (p *parser) comma() *parser {
	p.expect(",")
	return p
}

// constant reads a constant as it is printed, and also unsigned integers.
func (p *parser) constant(k ir.Kind) ir.Bits {
	start, text := p.mark(), p.number()
	var bits uint64
	var err error
	switch {
	case strings.HasPrefix(text, "0x") || text == "0" || k.IsInt() && !strings.HasPrefix(text, "-"):
		bits, err = strconv.ParseUint(text, 0, 64)
	case k.IsInt():
		var n int64
		n, err = strconv.ParseInt(text, 10, k.Bits())
		bits = k.Wrap(uint64(n))
	case k == ir.F32 || k == ir.F64:
		var x float64
		x, err = strconv.ParseFloat(text, k.Bits())
		bits = math.Float64bits(x)
		if k == ir.F32 {
			bits = uint64(math.Float32bits(float32(x)))
		}
	default:
		start.want("bits in hexadecimal")
	}
	if err != nil {
		start.want("a constant of type " + k.String())
	}
	return ir.Bits(bits)
}
