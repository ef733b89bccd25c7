package ttir

import (
	"slices"

	"github.com/tilego/tilego/internal/diag"
)

// function is a tt.func.
type function struct {
	name    string
	public  bool
	pos     diag.Pos
	body    *region
	results []*typ
	names   []valueName // by slot

	size  int // once its calls are inlined; 0 until measured
	depth int // of its deepest chain of calls; 0 while it is being measured
}

// slot stands for a value's name within one function. Sibling regions may use a name again, so a slot is bound to a
// value only while lowering.
type slot int32

type valueName struct {
	name  string
	index int
}

type region struct {
	blocks []*block
	linked bool // whether link has filled in the blocks' graph
}

type block struct {
	label   string
	pos     diag.Pos
	defined bool
	params  []param
	ops     []*operation
	node
}

type param struct {
	slot  slot
	typ   *typ
	attrs attrs
	loc   *location
}

// operation is an op in the one form to which both syntaxes parse.
type operation struct {
	name       string
	info       *opInfo
	pos        diag.Pos
	loc        *location
	operands   []operand
	results    []slot // empty if the text leaves them unnamed
	types      []*typ // of the results
	attrs      attrs
	regions    []*region
	successors []*block
}

type operand struct {
	slot slot
	typ  *typ // nil where the custom syntax does not repeat it
}

type parser struct {
	scanner
	dialect     map[string]*opInfo
	types       typeSet
	typeAliases map[string]*typ
	attrAliases map[string]attr
	locations   map[string]*location
	functions   []*function

	function *function
	slots    map[valueName]slot
	labels   map[string]*block
}

func parse(file, text string) *parser {
	p := &parser{
		scanner:     scanner{file: file, text: text, line: 1},
		dialect:     dialect(),
		types:       typeSet{},
		typeAliases: map[string]*typ{},
		attrAliases: map[string]attr{},
		locations:   map[string]*location{},
	}
	for p.advance(0); !p.done(); {
		if c := p.peek(); c == '#' || c == '!' {
			p.alias(c)
		} else {
			p.declaration()
		}
	}
	return p
}

func (p *parser) alias(sigil byte) {
	name := p.name(sigil, "an alias")
	p.expect("=")
	if sigil == '!' {
		p.typeAliases[name] = p.typ()
	} else if loc := p.optionalLocation(); loc != nil {
		p.locationAlias(name).within = []*location{loc}
	} else {
		p.attrAliases[name] = p.attr()
	}
}

// declaration reads a module or a function.
func (p *parser) declaration() {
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

func (p *parser) moduleBody() {
	p.expect("{")
	for !p.accept("}") {
		p.declaration()
	}
}

func (p *parser) keywordDict(list attrs) attrs {
	if p.accept("attributes") {
		return p.optionalDict(list)
	}
	return list
}

// genericWrapper reads the generic form of an op that has one region and no operands or results.
func (p *parser) genericWrapper(body func()) attrs {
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

func (p *parser) properties() (list attrs) {
	if p.accept("<") {
		list = p.optionalDict(nil)
		p.expect(">")
	}
	return list
}

func (p *parser) startFunction(pos diag.Pos) {
	p.function, p.slots = &function{pos: pos}, map[valueName]slot{}
	p.functions = append(p.functions, p.function)
}

func (p *parser) customFunction() {
	f := p.function
	f.public = p.accept("public") || !p.accept("private") && !p.accept("nested")
	f.name = p.symbol()
	p.expect("(")
	params := p.params()
	if p.accept("->") {
		f.results = p.typeTuple()
	}
	p.keywordDict(nil)
	f.body = p.region(params)
}

func (p *parser) genericFunction() {
	f := p.function
	list := p.genericWrapper(func() { f.body = p.region(nil) })
	visibility := list.get("sym_visibility")
	f.name, f.public = list.get("sym_name").string(f.pos), visibility.kind == absent || visibility.text == "public"
	declared := list.get("function_type").want(f.pos, signatureAttr, "a function's type").signature
	params := f.body.blocks[0].params
	if got := paramTypes(params); !slices.Equal(got, declared.params) {
		fail(f.pos, "the function's body takes %v, but its type says %v", got, declared.params)
	}
	f.results = declared.results
	paramAttrs := list.get("arg_attrs").items
	for i := range min(len(params), len(paramAttrs)) {
		params[i].attrs = paramAttrs[i].items
	}
}

func paramTypes(params []param) []*typ {
	types := make([]*typ, len(params))
	for i, param := range params {
		types[i] = param.typ
	}
	return types
}

// params reads the rest of a list of parameters.
func (p *parser) params() (params []param) {
	p.list(")", func() {
		name := p.newName()
		p.expect(":")
		params = append(params, param{slot: name, typ: p.typ(), attrs: p.optionalDict(nil), loc: p.optionalLocation()})
	})
	return params
}

func (p *parser) newName() slot { return p.slot(valueName{name: p.name('%', "a value's name")}) }

func (p *parser) slot(name valueName) slot {
	s, ok := p.slots[name]
	if !ok {
		s = slot(len(p.slots))
		p.slots[name], p.function.names = s, append(p.function.names, name)
	}
	return s
}

// region reads blocks in braces. The first takes the given parameters, unless it has a label and its own.
func (p *parser) region(params []param) *region {
	p.enter()
	defer p.leave()
	outer := p.labels
	p.labels = map[string]*block{}
	r, pos := &region{}, p.pos()
	if p.expect("{"); p.peek() != '^' {
		r.blocks = []*block{{pos: pos, params: params}}
	}
	for !p.accept("}") {
		if p.peek() == '^' {
			if r.blocks = append(r.blocks, p.blockHeader()); len(r.blocks) > MaxBlocks {
				fail(pos, "this region has more than %d blocks", MaxBlocks)
			}
			continue
		}
		last := r.blocks[len(r.blocks)-1]
		if n := len(last.ops); n > 0 && last.ops[n-1].info.ends && !p.done() {
			fail(p.pos(), "expected the end of the block after %s", last.ops[n-1].name)
		}
		last.ops = append(last.ops, p.operation())
	}
	p.labels = outer
	return r
}

func (p *parser) label() *block {
	pos, name := p.pos(), p.name('^', "a block's label")
	if p.labels[name] == nil {
		p.labels[name] = &block{label: name, pos: pos}
	}
	return p.labels[name]
}

func (p *parser) blockHeader() *block {
	pos, b := p.pos(), p.label()
	if b.defined {
		fail(pos, "the block %.40s is defined twice", b.label)
	}
	if b.pos, b.defined = pos, true; p.accept("(") {
		b.params = p.params()
	}
	p.expect(":")
	return b
}

func (p *parser) operation() *operation {
	op := &operation{pos: p.pos()}
	groups, named := p.resultGroups()
	pos, generic := p.pos(), p.peek() == '"'
	op.name = p.wordOrString("an op")
	if op.info = p.dialect[op.name]; op.info == nil {
		refuseGPUDialect(pos, op.name)
		fail(pos, "unknown op %.40q", op.name)
	}
	if generic {
		p.genericOperation(op)
	} else {
		p.customOperation(op)
	}
	op.loc = p.optionalLocation()
	op.info.checkCounts(op)

	if named > 0 && named != len(op.types) {
		fail(op.pos, "%s has %d results, but %d are named", op.name, len(op.types), named)
	}
	for _, group := range groups {
		for index := range group.index {
			op.results = append(op.results, p.slot(valueName{group.name, index}))
		}
	}
	return op
}

// resultGroups reads "%a, %b:2 =", if it comes next. Each group's index is its number of results.
func (p *parser) resultGroups() (groups []valueName, total int) {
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

func (p *parser) operand(op *operation) {
	name := valueName{name: p.name('%', "a value")}
	if p.accept("#") {
		name.index = p.natural()
	}
	op.operands = append(op.operands, operand{slot: p.slot(name)})
}

func (p *parser) genericOperation(op *operation) {
	p.expect("(")
	p.list(")", func() { p.operand(op) })
	if p.accept("[") {
		p.list("]", func() { op.successors = append(op.successors, p.label()) })
	}
	op.attrs = p.properties()
	if p.accept("(") {
		p.list(")", func() { op.regions = append(op.regions, p.region(nil)) })
	}
	op.attrs = p.optionalDict(op.attrs)
	p.expect(":")
	p.fullSignature(op)
}

func (p *parser) fullSignature(op *operation) {
	declared := p.signature()
	op.declare(0, declared.params)
	op.types = declared.results
}

// declare records the types of the operands from the given one on.
func (op *operation) declare(from int, types []*typ) {
	operands := op.operands[from:]
	if len(types) != len(operands) {
		fail(op.pos, "%s has %d types for %d operands", op.name, len(types), len(operands))
	}
	for i, t := range types {
		operands[i].typ = t
	}
}
