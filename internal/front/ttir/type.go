package ttir

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// class says how a Triton value is held in tile IR values, its parts.
type class uint8

const (
	plain        class = iota // a scalar or a tile: one part
	blockPointer              // base, then sizes, strides and offsets, all i64
	descriptor                // base, then i64 sizes and strides, then the scalar that pads it
)

// typ is a Triton type. The parser keeps one copy of each, so types compare as pointers.
type typ struct {
	class    class
	ir       ir.Type // of a plain value; for the others, of the base pointer
	target   *typ    // what one pointer addresses; for the others, their tile
	unsigned bool    // written "ui", which only a descriptor's elements are
	fnuz     *fnuz   // the format of numbers that are held as i8
}

type signature struct{ params, results []*typ }

var scalarKinds = map[string]ir.Kind{
	"i1": ir.I1, "i8": ir.I8, "i16": ir.I16, "i32": ir.I32, "i64": ir.I64, "index": ir.I64,
	"si1": ir.I1, "si8": ir.I8, "si16": ir.I16, "si32": ir.I32, "si64": ir.I64,
	"ui1": ir.I1, "ui8": ir.I8, "ui16": ir.I16, "ui32": ir.I32, "ui64": ir.I64,
	"f8E4M3FN": ir.F8E4M3, "f8E5M2": ir.F8E5M2, "f16": ir.F16, "bf16": ir.BF16, "f32": ir.F32, "f64": ir.F64,
}

// stored returns the kind that stands for k in memory.
func stored(k ir.Kind) ir.Kind {
	switch k {
	case ir.I1:
		return ir.I8
	case ir.Ptr:
		return ir.I64
	}
	return k
}

// rank returns the number of axes of a block pointer or a descriptor.
func (t *typ) rank() int { return t.target.ir.Shape.Rank() }

func (t *typ) appendParts(parts []ir.Type) []ir.Type {
	parts = append(parts, t.ir)
	index := []ir.Type{ir.Scalar(ir.I64)}
	switch t.class {
	case blockPointer:
		return append(parts, slices.Repeat(index, 3*t.rank())...)
	case descriptor:
		return append(append(parts, slices.Repeat(index, 2*t.rank())...), t.ir.Loaded())
	}
	return parts
}

func partTypes(types ...*typ) []ir.Type {
	var parts []ir.Type
	for _, t := range types {
		parts = t.appendParts(parts)
	}
	return parts
}

func (t *typ) String() string {
	if t.class == descriptor {
		return fmt.Sprintf("!tt.tensordesc<%v>", t.target)
	}
	element := t.ir.Elem.String()
	switch {
	case t.isFNUZ():
		element = t.fnuz.name
	case t.ir.Space != ir.Global:
		element = fmt.Sprintf("!tt.ptr<%v, %v>", t.target, t.ir.Space)
	case t.target != nil:
		element = fmt.Sprintf("!tt.ptr<%v>", t.target)
	}
	if t.ir.IsScalar() {
		return element
	}
	return fmt.Sprintf("tensor<%sx%s>", strings.ReplaceAll(t.ir.Shape.List(), ", ", "x"), element)
}

// typeSet holds the one copy of each type.
type typeSet map[typ]*typ

func (set typeSet) intern(t typ) *typ {
	known, ok := set[t]
	if !ok {
		known = new(t)
		set[t] = known
	}
	return known
}

func (set typeSet) reshaped(t *typ, shape ir.Shape) *typ {
	changed := *t
	changed.ir.Shape = shape
	return set.intern(changed)
}

func (p *parser) typ() *typ {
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
		fail(pos, "unknown type %.40s", name)
	}
	name := p.word("a type")
	if name == "tensor" {
		return p.tensorBody(pos)
	}
	if format := fnuzFormats[name]; format != nil {
		return p.types.intern(typ{ir: ir.Scalar(ir.I8), fnuz: format})
	}
	kind, ok := scalarKinds[name]
	if !ok {
		fail(pos, "unsupported type %.40s: tilego has i1, i8, i16, i32, i64, f8E4M3FN, f8E5M2, their FNUZ forms, f16, bf16, f32 and f64", name)
	}
	return p.types.intern(typ{ir: ir.Scalar(kind), unsigned: name[0] == 'u'})
}

func (p *parser) tensorBody(pos diag.Pos) *typ {
	p.expect("<")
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
		fail(pos, "this tensor has a layout: "+gpuDialectAdvice)
	case element.class != plain || !element.ir.IsScalar():
		fail(pos, "a tensor cannot hold %v", element)
	case !shape.Valid():
		fail(pos, "a tensor must have from 1 to %d elements and at most %d axes", ir.MaxElements, ir.MaxRank)
	}
	p.expect(">")
	return p.types.reshaped(element, shape)
}

// pointerBody reads what follows "!tt.ptr".
func (p *parser) pointerBody() *typ {
	p.expect("<")
	pos, target := p.pos(), p.typ()
	if target.class != plain {
		fail(pos, "a pointer cannot address %v", target)
	}
	t := typ{ir: ir.PointerTo(stored(target.ir.Elem)), target: target}
	if target.ir.IsTile() {
		t.class = blockPointer
	}
	if p.accept(",") {
		t.ir.Space = addressSpace(p.natural())
	}
	p.expect(">")
	return p.types.intern(t)
}

// addressSpace follows LLVM's numbering for GPUs.
func addressSpace(number int) ir.Space {
	switch number {
	case 1:
		return ir.Global
	case 4:
		return ir.Constant
	}
	return ir.Generic
}

// descriptorBody reads what follows "!tt.tensordesc".
func (p *parser) descriptorBody() *typ {
	p.expect("<")
	pos, tile := p.pos(), p.typ()
	if !tile.ir.IsTile() || tile.ir.Elem == ir.Ptr {
		fail(pos, "a descriptor needs a tensor of numbers, not %v", tile)
	}
	p.expect(">")
	return p.types.intern(typ{class: descriptor, ir: ir.PointerTo(stored(tile.ir.Elem)), target: tile})
}

// typeOr reads a type from which the custom syntax may have dropped the name, leaving what body reads.
func (p *parser) typeOr(body func() *typ) *typ {
	if p.peek() == '<' {
		return body()
	}
	return p.typ()
}

// typeList reads one or more types with commas between them.
func (p *parser) typeList() []*typ {
	types := []*typ{p.typ()}
	for p.accept(",") {
		types = append(types, p.typ())
	}
	return types
}

// typeTuple reads one type, or any number in parentheses.
func (p *parser) typeTuple() []*typ {
	if !p.accept("(") {
		return []*typ{p.typ()}
	}
	var types []*typ
	p.list(")", func() {
		types = append(types, p.typ())
		p.optionalDict(nil)
	})
	return types
}

func (p *parser) signature() *signature {
	params := p.typeTuple()
	p.expect("->")
	return &signature{params, p.typeTuple()}
}

const gpuDialectAdvice = "this is TritonGPU IR, and tilego reads the stage before it, Triton IR (the .ttir file)"

func refuseGPUDialect(pos diag.Pos, name string) {
	dialect, _, _ := strings.Cut(name, ".")
	switch dialect {
	case "ttg", "ttng", "triton_gpu", "triton_nvidia_gpu", "amdg", "amdgpu", "nvws", "gluon":
		fail(pos, "found %.40s: "+gpuDialectAdvice, name)
	}
}
