package ttir

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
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
func (p *parser) customOperation(op *operation) {
	if op.info.syntax == nil && op.info.parse == nil {
		fail(op.pos, "%s has only the generic syntax, with its name in quotes", op.name)
	}
	for _, word := range op.info.syntax {
		switch {
		case word == "%":
			p.operand(op)
		case word == "%*":
			p.operands(op)
		case word[0] == '$':
			op.attrs = append(op.attrs, p.inlineAttr(word[1:]))
		case word == "{}":
			op.attrs = p.optionalDict(op.attrs)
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
	if op.info.parse != nil {
		op.info.parse(p, op)
	}
}

func (op *operation) assignType(word string, t *typ) {
	for i := range op.operands {
		if len(word) > 1 && (word[1] == '*' || int(word[1]-'0') == i) {
			op.operands[i].typ = t
		}
	}
	if strings.HasSuffix(word, "R") {
		op.types = []*typ{t}
	}
}

// operands also moves past a comma that leads on to an option.
func (p *parser) operands(op *operation) {
	for p.peek() == '%' {
		if p.operand(op); !p.accept(",") {
			return
		}
	}
}

func (p *parser) inlineAttr(name string) attr {
	switch p.peek() {
	case '"':
		return attr{kind: stringAttr, name: name, text: p.quoted()}
	case '@':
		return attr{kind: stringAttr, name: name, text: p.symbol()}
	}
	return attr{kind: wordAttr, name: name, text: p.word("the op's " + name)}
}

// optionNames gives the attribute that an option sets, where their names differ.
var optionNames = map[string]string{"cacheModifier": "cache", "evictionPolicy": "evict", "lhs": "a_elem_type", "rhs": "b_elem_type"}

var optionWords = []string{
	"cacheModifier", "evictionPolicy", "lhs", "rhs", "rounding", "propagateNan", "inputPrecision",
	"allow_reorder", "efficient_layout", "fastmath", "overflow", "exact", "nneg", "to_nearest_even", "toward_zero",
}

func (p *parser) options(op *operation) {
	for p.accept(","); isLetter(p.peek()); {
		pos, name := p.pos(), p.word("an option")
		if !slices.Contains(optionWords, name) {
			fail(pos, `expected ":" or an option of %s, found %.40q`, op.name, name)
		}
		if renamed, ok := optionNames[name]; ok {
			name = renamed
		}
		if p.accept("=") {
			op.attrs = append(op.attrs, p.inlineAttr(name))
		} else {
			op.attrs = append(op.attrs, attr{kind: opaqueAttr, name: name})
			p.skipAngles()
		}
	}
	op.attrs = p.optionalDict(op.attrs)
	p.expect(":")
}

// typedOperands reads "%a, %b : T, U", if it comes next.
func (p *parser) typedOperands(op *operation) {
	if from := len(op.operands); p.peek() == '%' {
		p.operands(op)
		p.expect(":")
		op.declare(from, p.typeList())
	}
}

// firstType returns the declared type of an op's first operand.
func (op *operation) firstType() *typ {
	if len(op.operands) == 0 {
		fail(op.pos, "%s has no operands", op.name)
	}
	return op.operands[0].typ
}

func (p *parser) inferMask(op *operation) {
	op.types = []*typ{p.types.intern(typ{ir: op.firstType().ir.WithElem(ir.I1)})}
}

func (p *parser) inferElement(op *operation) {
	op.types = []*typ{p.types.reshaped(op.firstType(), ir.Shape{})}
}

func (p *parser) inferHalves(op *operation) { op.types = append(op.types, op.types[0]) }

func (p *parser) inferLoaded(op *operation) {
	switch t := op.firstType(); {
	case t.target == nil:
		fail(op.pos, "%s needs a pointer, not %v", op.name, t)
	case t.class == plain:
		op.types = []*typ{p.types.reshaped(t.target, t.ir.Shape)}
	default:
		op.types = []*typ{t.target}
	}
}

func (p *parser) constant(op *operation) {
	value := p.attr()
	if value.kind == wordAttr {
		if value = p.typed(value); value.typ == nil {
			value.typ = p.types.intern(typ{ir: ir.Scalar(ir.I1)})
		}
	}
	if value.typ == nil {
		p.expected("the constant's type")
	}
	value.name = "value"
	op.attrs, op.types = append(op.attrs, value), []*typ{value.typ}
}

func (p *parser) selectTypes(op *operation) {
	t := p.typ()
	if p.accept(",") {
		op.operands[0].typ, t = t, p.typ()
	}
	op.assignType("T1R", t)
	op.assignType("T2", t)
}

func (p *parser) descriptorResult(op *operation) { op.types = []*typ{p.typeOr(p.descriptorBody)} }

func (p *parser) printOperands(op *operation) {
	if p.accept(":") {
		p.typedOperands(op)
	}
}

func (p *parser) asmOperands(op *operation) {
	p.typedOperands(op)
	p.expect("->")
	op.types = p.typeList()
}

// segments records how many operands each group has, as the generic syntax does.
func (op *operation) segments(sizes ...int) {
	list := attr{kind: listAttr, name: "operandSegmentSizes"}
	for _, size := range sizes {
		list.items = append(list.items, attr{kind: numberAttr, text: strconv.Itoa(size)})
	}
	op.attrs = append(op.attrs, list)
}

// scaledDot reads "%a scale %s, %b scale %t, %c …" and puts the scales last.
func (p *parser) scaledDot(op *operation) {
	var scales [2]operation
	for side := range scales {
		if p.operand(op); p.accept("scale") {
			p.operand(&scales[side])
		}
		p.expect(",")
	}
	p.operand(op)
	p.options(op)
	for side, next := range []string{"*", "->"} {
		op.operands[side].typ = p.typ()
		for _, scale := range scales[side].operands {
			p.expect(",")
			op.operands = append(op.operands, operand{scale.slot, p.typ()})
		}
		p.expect(next)
	}
	op.assignType("T2R", p.typ())
	op.segments(1, 1, 1, len(scales[0].operands), len(scales[1].operands))
}

// successor reads a branch's target and returns how many values it passes.
func (p *parser) successor(op *operation) int {
	before := len(op.operands)
	if op.successors = append(op.successors, p.label()); p.accept("(") {
		p.typedOperands(op)
		p.expect(")")
	}
	return len(op.operands) - before
}

func (p *parser) branch(op *operation) {
	p.successor(op)
	op.attrs = p.optionalDict(op.attrs)
}

func (p *parser) conditionalBranch(op *operation) {
	passed := p.successor(op)
	p.expect(",")
	op.segments(1, passed, p.successor(op))
	op.attrs = p.optionalDict(op.attrs)
}

// carried reads "(%param = %init, …)". The parameters are yet to get their types.
func (p *parser) carried(op *operation) (params []param) {
	p.expect("(")
	p.list(")", func() {
		params = append(params, param{slot: p.newName()})
		p.expect("=")
		p.operand(op)
	})
	return params
}

func (p *parser) forLoop(op *operation) {
	if p.accept("unsigned") {
		op.attrs = attrs{{kind: opaqueAttr, name: "unsignedCmp"}}
	}
	params := []param{{slot: p.newName(), typ: p.types.intern(typ{ir: ir.Scalar(ir.I64)})}}
	for _, word := range []string{"=", "to", "step"} {
		p.expect(word)
		p.operand(op)
	}
	if p.accept("iter_args") {
		params = append(params, p.carried(op)...)
		p.expect("->")
		op.types = p.typeTuple()
	}
	op.declare(3, op.types)
	for i, t := range op.types {
		params[1+i].typ = t
	}
	if p.accept(":") {
		params[0].typ = p.typ()
	}
	op.regions = []*region{p.region(params)}
	op.attrs = p.optionalDict(op.attrs)
}

func (p *parser) whileLoop(op *operation) {
	var params []param
	if p.peek() == '(' {
		params = p.carried(op)
	}
	p.expect(":")
	p.fullSignature(op)
	for i := range params {
		params[i].typ = op.operands[i].typ
	}
	test := p.region(params)
	p.expect("do")
	op.regions = []*region{test, p.region(nil)}
	op.attrs = p.keywordDict(op.attrs)
}

func (p *parser) ifElse(op *operation) {
	if p.accept("->") {
		op.types = p.typeTuple()
	}
	op.regions = []*region{p.region(nil), {blocks: []*block{{pos: op.pos}}}}
	if p.accept("else") {
		op.regions[1] = p.region(nil)
	}
	op.attrs = p.optionalDict(op.attrs)
}

// storedTile reads the type of the tile that a descriptor op writes, and puts that tile before the indices.
func (p *parser) storedTile(op *operation) {
	last := len(op.operands) - 1
	tile := operand{op.operands[last].slot, p.typ()}
	op.operands = slices.Insert(op.operands[:last], 1, tile)
}
