package ir

import (
	"math"
	"strconv"
	"strings"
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
func (p *parser) attr(op *Op) Attr {
	p.expect("<")
	attr := p.attrLike(ops[op.Code].attr, op)
	p.expect(">")
	return attr
}

func (p *parser) attrLike(example Attr, op *Op) Attr {
	switch example.(type) {
	case Bits:
		if len(op.Results) != 1 {
			p.failf("a constant has one result")
		}
		return p.constant(op.Result().Type.Elem)
	case Axis:
		return Axis(p.int())
	case Axes:
		var set Axes
		for !p.sees(">") {
			set |= 1 << uint(p.int())
			p.eat(",")
		}
		return set
	case Perm:
		return PermOf(commaList(p, p.int)...)
	case Cut:
		return Cut{Axis: p.int(), Start: p.comma().int()}
	case Text:
		return Text(p.quoted())
	case Pred:
		return enum(p, "a comparison", UGe)
	case Atomic:
		return Atomic{enum(p, "an update", UMax), enum(p.comma(), "an order", AcqRel), enum(p.comma(), "a scope", System)}
	case Asm:
		return Asm{p.quoted(), p.comma().quoted(), p.comma().int(), p.comma().bool()}
	}
	if op.Code != OpIntrinsic || p.intrinsic == nil {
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

// constant is the inverse of formatConst. It also takes unsigned integers.
func (p *parser) constant(k Kind) Bits {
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
	case k == F32 || k == F64:
		var x float64
		x, err = strconv.ParseFloat(text, k.Bits())
		if bits = math.Float64bits(x); k == F32 {
			bits = uint64(math.Float32bits(float32(x)))
		}
	default:
		start.want("bits in hexadecimal")
	}
	if err != nil {
		start.want("a constant of type " + k.String())
	}
	return Bits(bits)
}
