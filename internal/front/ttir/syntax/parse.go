package syntax

import (
	"slices"

	"github.com/tilego/tilego/internal/diag"
)

// Parser is the state of one parse.
type Parser struct {
	scanner
	formOf      func(name string) *Form // nil for an unknown op
	types       TypeSet
	typeAliases map[string]*Type
	attrAliases map[string]Attr
	locations   map[string]*location
	functions   []*Function

	function *Function
	slots    map[valueName]Slot
	labels   map[string]*Block
}

// Parse returns the functions in a file's text, and their types.
func Parse(file, text string, formOf func(name string) *Form) ([]*Function, TypeSet) {
	p := &Parser{
		scanner:     scanner{file: file, text: text, line: 1},
		formOf:      formOf,
		types:       TypeSet{},
		typeAliases: map[string]*Type{},
		attrAliases: map[string]Attr{},
		locations:   map[string]*location{},
	}
	for p.advance(0); !p.done(); {
		if c := p.peek(); c == '#' || c == '!' {
			p.alias(c)
		} else {
			p.declaration()
		}
	}
	return p.functions, p.types
}

func (p *Parser) alias(sigil byte) {
	name := p.name(sigil, "an alias")
	p.expect("=")
	if sigil == '!' {
		p.typeAliases[name] = p.typ()
		return
	}
	loc := p.optionalLocation()
	if loc != nil {
		p.locationAlias(name).within = []*location{loc}
	} else {
		p.attrAliases[name] = p.attr()
	}
}

// declaration reads a module or a function.
func (p *Parser) declaration() {
	p.enter()
	defer p.leave()
	switch pos := p.pos(); {
	case p.accept("module") || p.accept("builtin.module"):
		if p.peek() == '@' {
			p.symbol()
		}
		p.keywordDict(nil)
		p.moduleBody()
	case p.accept(`"builtin.module"`):
		p.genericWrapper(p.moduleBody)
	case p.accept("tt.func"):
		p.startFunction(pos)
		p.customFunction()
	case p.accept(`"tt.func"`):
		p.startFunction(pos)
		p.genericFunction()
	default:
		p.expected("a Triton IR module or tt.func")
	}
	p.optionalLocation()
}

func (p *Parser) moduleBody() {
	p.expect("{")
	for !p.accept("}") {
		p.declaration()
	}
}

func (p *Parser) keywordDict(list Attrs) Attrs {
	if p.accept("attributes") {
		return p.optionalDict(list)
	}
	return list
}

// genericWrapper reads the generic form of an op that has one region and no operands or results.
func (p *Parser) genericWrapper(body func()) Attrs {
	p.expect("(")
	p.expect(")")
	list := p.properties()
	p.expect("(")
	body()
	p.expect(")")
	list = p.optionalDict(list)
	p.expect(":")
	p.signature()
	return list
}

func (p *Parser) properties() (list Attrs) {
	if p.accept("<") {
		list = p.optionalDict(nil)
		p.expect(">")
	}
	return list
}

func (p *Parser) startFunction(pos diag.Pos) {
	p.function, p.slots = &Function{Pos: pos}, map[valueName]Slot{}
	p.functions = append(p.functions, p.function)
}

func (p *Parser) customFunction() {
	f := p.function
	f.Public = p.accept("public") || !p.accept("private") && !p.accept("nested")
	f.Name = p.symbol()
	p.expect("(")
	params := p.params()
	if p.accept("->") {
		f.Results = p.typeTuple()
	}
	p.keywordDict(nil)
	f.Body = p.region(params)
}

func (p *Parser) genericFunction() {
	f := p.function
	list := p.genericWrapper(func() { f.Body = p.region(nil) })
	visibility := list.Get("sym_visibility")
	f.Name, f.Public = list.Get("sym_name").Quoted(f.Pos), visibility.Kind == Absent || visibility.Text == "public"
	declared := list.Get("function_type").want(f.Pos, signatureAttr, "a function's type").signature
	params := f.Body.Blocks[0].Params
	if got := ParamTypes(params); !slices.Equal(got, declared.params) {
		Fail(f.Pos, "the function's body takes %v, but its type says %v", got, declared.params)
	}
	f.Results = declared.results
	paramAttrs := list.Get("arg_attrs").Items
	for i := range min(len(params), len(paramAttrs)) {
		params[i].Attrs = paramAttrs[i].Items
	}
}

// params reads the rest of a list of parameters.
func (p *Parser) params() (params []Param) {
	p.list(")", func() {
		name := p.newName()
		p.expect(":")
		params = append(params, Param{Slot: name, Type: p.typ(), Attrs: p.optionalDict(nil), Loc: p.optionalLocation()})
	})
	return params
}

func (p *Parser) newName() Slot { return p.slot(valueName{Name: p.name('%', "a value's name")}) }

func (p *Parser) slot(name valueName) Slot {
	s, ok := p.slots[name]
	if !ok {
		s = Slot(len(p.slots))
		p.slots[name], p.function.Names = s, append(p.function.Names, name)
	}
	return s
}

// region reads blocks in braces. The first takes the given parameters, unless it has a label and its own.
func (p *Parser) region(params []Param) *Region {
	p.enter()
	defer p.leave()
	outer := p.labels
	p.labels = map[string]*Block{}
	r, pos := &Region{}, p.pos()
	p.expect("{")
	if p.peek() != '^' {
		r.Blocks = []*Block{{Pos: pos, Params: params}}
	}
	for !p.accept("}") {
		if p.peek() == '^' {
			r.Blocks = append(r.Blocks, p.blockHeader())
			if len(r.Blocks) > MaxBlocks {
				Fail(pos, "this region has more than %d blocks", MaxBlocks)
			}
			continue
		}
		last := r.Blocks[len(r.Blocks)-1]
		if n := len(last.Ops); n > 0 && last.Ops[n-1].Form.Ends && !p.done() {
			Fail(p.pos(), "expected the end of the block after %s", last.Ops[n-1].Name)
		}
		last.Ops = append(last.Ops, p.operation())
	}
	p.labels = outer
	return r
}

func (p *Parser) label() *Block {
	pos, name := p.pos(), p.name('^', "a block's label")
	if p.labels[name] == nil {
		p.labels[name] = &Block{label: name, Pos: pos}
	}
	return p.labels[name]
}

func (p *Parser) blockHeader() *Block {
	pos, b := p.pos(), p.label()
	if b.defined {
		Fail(pos, "the block %.40s is defined twice", b.label)
	}
	b.Pos, b.defined = pos, true
	if p.accept("(") {
		b.Params = p.params()
	}
	p.expect(":")
	return b
}

func (p *Parser) operation() *Operation {
	op := &Operation{Pos: p.pos()}
	groups, named := p.resultGroups()
	pos, generic := p.pos(), p.peek() == '"'
	op.Name = p.wordOrString("an op")
	op.Form = p.formOf(op.Name)
	if op.Form == nil {
		refuseGPUDialect(pos, op.Name)
		Fail(pos, "unknown op %.40q", op.Name)
	}
	if generic {
		p.genericOperation(op)
	} else {
		p.customOperation(op)
	}
	op.Loc = p.optionalLocation()
	op.Form.checkCounts(op)

	if named > 0 && named != len(op.Types) {
		Fail(op.Pos, "%s has %d results, but %d are named", op.Name, len(op.Types), named)
	}
	for _, group := range groups {
		for index := range group.index {
			op.Results = append(op.Results, p.slot(valueName{group.Name, index}))
		}
	}
	return op
}

// resultGroups reads "%a, %b:2 =", if it comes next. Each group's index is its number of results.
func (p *Parser) resultGroups() (groups []valueName, total int) {
	if p.peek() != '%' {
		return nil, 0
	}
	for more := true; more; more = p.accept(",") {
		group := valueName{p.name('%', "a result's name"), 1}
		if p.accept(":") {
			group.index = p.natural()
		}
		groups, total = append(groups, group), total+group.index
	}
	p.expect("=")
	return groups, total
}

func (p *Parser) operand(op *Operation) {
	name := valueName{Name: p.name('%', "a value")}
	if p.accept("#") {
		name.index = p.natural()
	}
	op.Operands = append(op.Operands, operand{Slot: p.slot(name)})
}

func (p *Parser) genericOperation(op *Operation) {
	p.expect("(")
	p.list(")", func() { p.operand(op) })
	if p.accept("[") {
		p.list("]", func() { op.Successors = append(op.Successors, p.label()) })
	}
	op.Attrs = p.properties()
	if p.accept("(") {
		p.list(")", func() { op.Regions = append(op.Regions, p.region(nil)) })
	}
	op.Attrs = p.optionalDict(op.Attrs)
	p.expect(":")
	p.fullSignature(op)
}

func (p *Parser) fullSignature(op *Operation) {
	declared := p.signature()
	op.declare(0, declared.params)
	op.Types = declared.results
}
