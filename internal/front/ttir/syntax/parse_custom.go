package syntax

import (
	"slices"
)

// customOperation reads an op by its syntax, a list of words of which these are special:
//
//	%       an operand
//	%*      any number of operands, with commas between them
//	$name   a word, string or symbol, kept as the attribute name
//	{}      an optional dictionary of attributes
//	:       options such as "rounding = rtz", an optional dictionary, then the colon
//	T0, T1  the type of the first or the second operand; T2 likewise
//	T*      the type of every operand
//	R       the type of the result
//	T*R     the type of every operand and of the result; T0R likewise
//	T...    the types of the operands, one by one
//	(T)->R  the types of all operands and results
//
// Any other word stands for itself. What a list cannot say is left to the op's own parse function.
func (p *Parser) customOperation(op *Operation) {
	if op.Form.Custom == nil && op.Form.Parse == nil {
		Fail(op.Pos, "%s has only the generic syntax, with its name in quotes", op.Name)
	}
	for _, word := range op.Form.Custom {
		switch {
		case word == "%":
			p.operand(op)
		case word == "%*":
			p.operands(op)
		case word[0] == '$':
			op.Attrs = append(op.Attrs, p.inlineAttr(word[1:]))
		case word == "{}":
			op.Attrs = p.optionalDict(op.Attrs)
		case word == ":":
			p.options(op)
		case word == "(T)->R":
			p.fullSignature(op)
		case word == "T...":
			op.declare(0, p.typeList())
		case word[0] == 'T' || word == "R":
			op.assignType(word, p.typeOr(p.pointerBody))
		default:
			p.expect(word)
		}
	}
	if op.Form.Parse != nil {
		op.Form.Parse(p, op)
	}
}

// operands also moves past a comma that leads on to an option.
func (p *Parser) operands(op *Operation) {
	for p.peek() == '%' {
		p.operand(op)
		if !p.accept(",") {
			return
		}
	}
}

func (p *Parser) inlineAttr(name string) Attr {
	switch p.peek() {
	case '"':
		return Attr{Kind: StringAttr, name: name, Text: p.quoted()}
	case '@':
		return Attr{Kind: StringAttr, name: name, Text: p.symbol()}
	}
	return Attr{Kind: WordAttr, name: name, Text: p.word("the op's " + name)}
}

// optionNames gives the attribute that an option sets, where their names differ.
var optionNames = map[string]string{"cacheModifier": "cache", "evictionPolicy": "evict", "lhs": "a_elem_type", "rhs": "b_elem_type"}

var optionWords = []string{
	"cacheModifier", "evictionPolicy", "lhs", "rhs", "rounding", "propagateNan", "inputPrecision",
	"allow_reorder", "efficient_layout", "fastmath", "overflow", "exact", "nneg", "to_nearest_even", "toward_zero",
}

func (p *Parser) options(op *Operation) {
	for p.accept(","); isLetter(p.peek()); {
		pos, name := p.pos(), p.word("an option")
		if !slices.Contains(optionWords, name) {
			Fail(pos, `expected ":" or an option of %s, found %.40q`, op.Name, name)
		}
		if renamed, ok := optionNames[name]; ok {
			name = renamed
		}
		if p.accept("=") {
			op.Attrs = append(op.Attrs, p.inlineAttr(name))
		} else {
			op.Attrs = append(op.Attrs, Attr{Kind: opaqueAttr, name: name})
			p.skipAngles()
		}
	}
	op.Attrs = p.optionalDict(op.Attrs)
	p.expect(":")
}

// successor reads a branch's target and returns how many values it passes.
func (p *Parser) successor(op *Operation) int {
	before := len(op.Operands)
	op.Successors = append(op.Successors, p.label())
	if p.accept("(") {
		ReadTypedOperands(p, op)
		p.expect(")")
	}
	return len(op.Operands) - before
}

// carried reads "(%param = %init, …)". The parameters are yet to get their types.
func (p *Parser) carried(op *Operation) (params []Param) {
	p.expect("(")
	p.list(")", func() {
		params = append(params, Param{Slot: p.newName()})
		p.expect("=")
		p.operand(op)
	})
	return params
}
