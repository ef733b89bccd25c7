package syntax

import (
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

var scalarKinds = map[string]ir.Kind{
	"i1": ir.I1, "i8": ir.I8, "i16": ir.I16, "i32": ir.I32, "i64": ir.I64, "index": ir.I64,
	"si1": ir.I1, "si8": ir.I8, "si16": ir.I16, "si32": ir.I32, "si64": ir.I64,
	"ui1": ir.I1, "ui8": ir.I8, "ui16": ir.I16, "ui32": ir.I32, "ui64": ir.I64,
	"f8E4M3FN": ir.F8E4M3, "f8E5M2": ir.F8E5M2, "f16": ir.F16, "bf16": ir.BF16, "f32": ir.F32, "f64": ir.F64,
}

func (p *Parser) typ() *Type {
	p.enter()
	defer p.leave()
	pos := p.pos()
	if p.peek() == '!' {
		name := p.name('!', "a type")
		switch alias := p.typeAliases[name]; {
		case name == "!tt.ptr":
			return p.pointerBody()
		case name == "!tt.tensordesc":
			return p.descriptorBody()
		case alias != nil:
			return alias
		}
		refuseGPUDialect(pos, name[1:])
		Fail(pos, "unknown type %.40s", name)
	}
	name := p.word("a type")
	if name == "tensor" {
		p.expect("<")
		return p.tensorBody(pos)
	}
	if format := fnuzFormats[name]; format != nil {
		return p.types.Intern(Type{IR: ir.Scalar(ir.I8), FNUZ: format})
	}
	kind, ok := scalarKinds[name]
	if !ok {
		Fail(pos, "unsupported type %.40s: tilego has i1, i8, i16, i32, i64, f8E4M3FN, f8E5M2, their FNUZ forms, f16, bf16, f32 and f64", name)
	}
	return p.types.Intern(Type{IR: ir.Scalar(kind), Unsigned: name[0] == 'u'})
}

// tensorBody reads "4x8xf32>".
func (p *Parser) tensorBody(pos diag.Pos) *Type {
	dims := make([]int, 0, 8)
	for isDigit(p.peek()) {
		dims = append(dims, p.natural())
		if p.peek() != 'x' {
			p.expected(`"x"`)
		}
		p.advance(1)
	}
	element, shape := p.typ(), ir.ShapeOf(dims...)
	switch {
	case p.peek() == ',':
		Fail(pos, "this tensor has a layout: "+gpuDialectAdvice)
	case element.Class != Plain || !element.IR.IsScalar():
		Fail(pos, "a tensor cannot hold %v", element)
	case !shape.Valid():
		Fail(pos, "a tensor must have from 1 to %d elements and at most %d axes", ir.MaxElements, ir.MaxRank)
	}
	p.expect(">")
	return p.types.Reshaped(element, shape)
}

// pointerBody reads what follows "!tt.ptr".
func (p *Parser) pointerBody() *Type {
	p.expect("<")
	pos, target := p.pos(), p.typ()
	if target.Class != Plain {
		Fail(pos, "a pointer cannot address %v", target)
	}
	t := Type{IR: ir.PointerTo(Stored(target.IR.Elem)), Target: target}
	if target.IR.IsTile() {
		t.Class = BlockPointer
	}
	if p.accept(",") {
		t.IR.Space = p.addressSpace()
	}
	p.expect(">")
	return p.types.Intern(t)
}

// addressSpace reads a name, or before Triton 3.9 one of LLVM's numbers for GPUs.
func (p *Parser) addressSpace() ir.Space {
	var space string
	if p.peek() == '"' {
		space = p.quoted()
	} else {
		space = p.number()
	}
	switch space {
	case "global", "1":
		return ir.Global
	case "constant", "4":
		return ir.Constant
	}
	return ir.Generic
}

// descriptorBody reads what follows "!tt.tensordesc": "<4x8xf32>", or before Triton 3.8 "<tensor<4x8xf32>>".
func (p *Parser) descriptorBody() *Type {
	p.expect("<")
	var tile *Type
	pos := p.pos()
	if isDigit(p.peek()) {
		tile = p.tensorBody(pos)
	} else {
		tile = p.typ()
		p.expect(">")
	}
	if !tile.IR.IsTile() || tile.IR.Elem == ir.Ptr {
		Fail(pos, "a descriptor needs a tensor of numbers, not %v", tile)
	}
	return p.types.Intern(Type{Class: Descriptor, IR: ir.PointerTo(Stored(tile.IR.Elem)), Target: tile})
}

// typeOr reads a type from which the custom syntax may have dropped the name, leaving what body reads.
func (p *Parser) typeOr(body func() *Type) *Type {
	if p.peek() == '<' {
		return body()
	}
	return p.typ()
}

// typeList reads one or more types with commas between them.
func (p *Parser) typeList() []*Type {
	types := []*Type{p.typ()}
	for p.accept(",") {
		types = append(types, p.typ())
	}
	return types
}

// typeTuple reads one type, or any number in parentheses.
func (p *Parser) typeTuple() []*Type {
	if !p.accept("(") {
		return []*Type{p.typ()}
	}
	var types []*Type
	p.list(")", func() {
		types = append(types, p.typ())
		p.optionalDict(nil)
	})
	return types
}

func (p *Parser) signature() *signature {
	params := p.typeTuple()
	p.expect("->")
	return &signature{params, p.typeTuple()}
}

const gpuDialectAdvice = "this is TritonGPU IR, and tilego reads the stage before it, Triton IR (the .ttir file)"

func refuseGPUDialect(pos diag.Pos, name string) {
	dialect, _, _ := strings.Cut(name, ".")
	switch dialect {
	case "ttg", "ttng", "triton_gpu", "triton_nvidia_gpu", "amdg", "amdgpu", "nvws", "gluon":
		Fail(pos, "found %.40s: "+gpuDialectAdvice, name)
	}
}
