package syntax

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// ReadTypedOperands reads "%a, %b : T, U", if it comes next.
func ReadTypedOperands(p *Parser, op *Operation) {
	if from := len(op.Operands); p.peek() == '%' {
		p.operands(op)
		p.expect(":")
		op.declare(from, p.typeList())
	}
}

// InferMask gives a comparison its result.
func InferMask(p *Parser, op *Operation) {
	op.Types = []*Type{p.types.Intern(Type{IR: op.firstType().IR.WithElem(ir.I1)})}
}

// InferElement gives an op one element of its operand as its result.
func InferElement(p *Parser, op *Operation) {
	op.Types = []*Type{p.types.Reshaped(op.firstType(), ir.Shape{})}
}

// InferHalves gives tt.split its second result.
func InferHalves(p *Parser, op *Operation) { op.Types = append(op.Types, op.Types[0]) }

// InferLoaded gives a load what its pointer addresses as its result.
func InferLoaded(p *Parser, op *Operation) {
	switch t := op.firstType(); {
	case t.Target == nil:
		Fail(op.Pos, "%s needs a pointer, not %v", op.Name, t)
	case t.Class == Plain:
		op.Types = []*Type{p.types.Reshaped(t.Target, t.IR.Shape)}
	default:
		op.Types = []*Type{t.Target}
	}
}

// ReadConstant reads "value : T".
func ReadConstant(p *Parser, op *Operation) {
	value := p.attr()
	if value.Kind == WordAttr {
		value = p.typed(value)
		if value.Type == nil {
			value.Type = p.types.Intern(Type{IR: ir.Scalar(ir.I1)})
		}
	}
	if value.Type == nil {
		p.expected("the constant's type")
	}
	value.name = "value"
	op.Attrs, op.Types = append(op.Attrs, value), []*Type{value.Type}
}

// ReadSelectTypes reads "T", or "Mask, T".
func ReadSelectTypes(p *Parser, op *Operation) {
	t := p.typ()
	if p.accept(",") {
		op.Operands[0].Type, t = t, p.typ()
	}
	op.assignType("T1R", t)
	op.assignType("T2", t)
}

// ReadPollTypes reads "timeout %t : P, T -> R", where the timeout is optional.
func ReadPollTypes(p *Parser, op *Operation) {
	if p.accept("timeout") {
		p.operand(op)
	}
	p.options(op)
	op.assignType("T0", p.typ())
	p.expect(",")
	op.assignType("T1", p.typ())
	p.expect("->")
	op.assignType("R", p.typ())
}

// ReadDescriptorResult reads the type of a descriptor.
func ReadDescriptorResult(p *Parser, op *Operation) { op.Types = []*Type{p.typeOr(p.descriptorBody)} }

// ReadPrintOperands reads ": %a, %b : T, U", if it comes next.
func ReadPrintOperands(p *Parser, op *Operation) {
	if p.accept(":") {
		ReadTypedOperands(p, op)
	}
}

// ReadAsmOperands reads "%a, %b : T, U -> R, S".
func ReadAsmOperands(p *Parser, op *Operation) {
	ReadTypedOperands(p, op)
	p.expect("->")
	op.Types = p.typeList()
}

// ReadScaledDot reads "%a scale %s, %b scale %t, %c …" and puts the scales last.
func ReadScaledDot(p *Parser, op *Operation) {
	var scales [2]Operation
	for side := range scales {
		p.operand(op)
		if p.accept("scale") {
			p.operand(&scales[side])
		}
		p.expect(",")
	}
	p.operand(op)
	p.options(op)
	for side, next := range []string{"*", "->"} {
		op.Operands[side].Type = p.typ()
		for _, scale := range scales[side].Operands {
			p.expect(",")
			op.Operands = append(op.Operands, operand{scale.Slot, p.typ()})
		}
		p.expect(next)
	}
	op.assignType("T2R", p.typ())
	op.segments(1, 1, 1, len(scales[0].Operands), len(scales[1].Operands))
}

// ReadBranch reads "^block(%a : T)".
func ReadBranch(p *Parser, op *Operation) {
	p.successor(op)
	op.Attrs = p.optionalDict(op.Attrs)
}

// ReadConditionalBranch reads the two targets of a branch.
func ReadConditionalBranch(p *Parser, op *Operation) {
	passed := p.successor(op)
	p.expect(",")
	op.segments(1, passed, p.successor(op))
	op.Attrs = p.optionalDict(op.Attrs)
}

// ReadFor reads "%i = %from to %to step %step iter_args(…) -> (…) : T { … }".
func ReadFor(p *Parser, op *Operation) {
	if p.accept("unsigned") {
		op.Attrs = Attrs{{Kind: opaqueAttr, name: "unsignedCmp"}}
	}
	params := []Param{{Slot: p.newName(), Type: p.types.Intern(Type{IR: ir.Scalar(ir.I64)})}}
	for _, word := range []string{"=", "to", "step"} {
		p.expect(word)
		p.operand(op)
	}
	if p.accept("iter_args") {
		params = append(params, p.carried(op)...)
		p.expect("->")
		op.Types = p.typeTuple()
	}
	op.declare(3, op.Types)
	for i, t := range op.Types {
		params[1+i].Type = t
	}
	if p.accept(":") {
		params[0].Type = p.typ()
	}
	op.Regions = []*Region{p.region(params)}
	op.Attrs = p.optionalDict(op.Attrs)
}

// ReadWhile reads "(%param = %init) : (T) -> R { … } do { … }".
func ReadWhile(p *Parser, op *Operation) {
	var params []Param
	if p.peek() == '(' {
		params = p.carried(op)
	}
	p.expect(":")
	p.fullSignature(op)
	for i := range params {
		params[i].Type = op.Operands[i].Type
	}
	test := p.region(params)
	p.expect("do")
	op.Regions = []*Region{test, p.region(nil)}
	op.Attrs = p.keywordDict(op.Attrs)
}

// ReadIf reads "-> (R) { … } else { … }".
func ReadIf(p *Parser, op *Operation) {
	if p.accept("->") {
		op.Types = p.typeTuple()
	}
	op.Regions = []*Region{p.region(nil), {Blocks: []*Block{{Pos: op.Pos}}}}
	if p.accept("else") {
		op.Regions[1] = p.region(nil)
	}
	op.Attrs = p.optionalDict(op.Attrs)
}

// ReadStoredTile reads the type of the tile that a descriptor op writes, and puts that tile before the indices.
func ReadStoredTile(p *Parser, op *Operation) {
	last := len(op.Operands) - 1
	tile := operand{op.Operands[last].Slot, p.typ()}
	op.Operands = slices.Insert(op.Operands[:last], 1, tile)
}
