package ir

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tilego/tilego/internal/diag"
)

// maxNesting bounds the depth of blocks in a text, and so the parser's stack.
const maxNesting = 1000

// Parse reads and verifies a function as [Print] writes it, with comments as in Go. Each op gets its place in the text
// as its position. intrinsic reads the attribute of an OpIntrinsic, and is nil if there must be none.
func Parse(file, text string, intrinsic func(string) (Intrinsic, error)) (f *Func, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *diag.Error:
			f, err = nil, cause
		default:
			panic(cause)
		}
	}()
	p := &parser{cursor: newCursor(file, text), values: map[string]*Value{}, intrinsic: intrinsic}
	p.expect("func")
	p.expect("@")
	p.f = NewFunc(p.take(isWordRune))
	p.f.Body = p.block("return", 0)
	if !p.atEnd() {
		p.want("the end of the text")
	}
	if err := Verify(p.f); err != nil {
		return nil, err
	}
	return p.f, nil
}

type parser struct {
	cursor
	f         *Func
	values    map[string]*Value
	intrinsic func(string) (Intrinsic, error)
}

func (p *parser) block(yield string, depth int) *Block {
	if depth > maxNesting {
		p.failf("blocks nest more than %d deep", maxNesting)
	}
	b := &Block{}
	if p.eat("(") && !p.eat(")") {
		b.Params = commaList(p, func() *Value {
			name := p.name()
			p.expect(":")
			return p.define(name)
		})
		p.expect(")")
	}
	p.expect("{")
	for p.skipLines(); !p.eat("}"); p.skipLines() {
		if p.eat(yield) {
			b.Yields = commaList(p, p.operand)
			p.skipLines()
			p.expect("}")
			break
		}
		b.Ops = append(b.Ops, p.op(depth))
	}
	return b
}

func (p *parser) op(depth int) *Op {
	op := &Op{Pos: p.pos()}
	var names []string
	if p.sees("%") {
		names = commaList(p, p.name)
		p.expect("=")
	}
	op.Code = enum(p, "an op", NumCodes-1)
	info := &ops[op.Code]

	// A constant is read after its type, so the attribute is passed over here and read last.
	attr := *p
	hasAttr := p.eat("<")
	if hasAttr {
		p.passAttr()
	}
	for bit := slices.IndexFunc(flagNames[:], p.eat); bit >= 0; bit = slices.IndexFunc(flagNames[:], p.eat) {
		op.Flags |= 1 << bit
	}
	if p.sees("%") {
		op.Args = commaList(p, p.operand)
	}
	for i, name := range names {
		p.expect([]string{":", ","}[min(i, 1)])
		result := p.define(name)
		result.Def, op.Results = op, append(op.Results, result)
	}
	if hasAttr {
		op.Attr = attr.attr(op)
	}
	for i := range info.blocks {
		block := &Block{}
		if i == 0 || p.eat(secondBlock[op.Code]) {
			block = p.block("yield", depth+1)
		}
		op.Blocks = append(op.Blocks, block)
	}
	if !p.sees("\n") {
		p.want("the end of the line")
	}
	return op
}

func (p *parser) name() string {
	p.expect("%")
	name := p.take(func(r rune) bool { return r == '.' || isWordRune(r) })
	if name == "" {
		p.want("a name")
	}
	return name
}

func (p *parser) operand() *Value {
	start, name := p.mark(), p.name()
	if p.values[name] == nil {
		start.failf("%%%s is not defined", name)
	}
	return p.values[name]
}

// define reads a type and its hint, and returns a new value of that type.
func (p *parser) define(name string) *Value {
	if p.values[name] != nil {
		p.failf("%%%s is defined twice", name)
	}
	v := p.f.NewValue(p.typ())
	if strings.IndexFunc(name, unicode.IsDigit) != 0 {
		v.Name, _, _ = strings.Cut(name, ".")
	}
	if ahead := p.cursor; ahead.eat("{") && !ahead.sees("\n") { // a brace at the end of a line opens a block
		v.Hint = p.hint()
	}
	p.values[name] = v
	return v
}

func (p *parser) typ() Type {
	t := Type{Elem: enum(p, "a type", View)}
	if t.Elem == Ptr || t.Elem == View {
		p.expect("<")
		if t.Pointee = enum(p, "a type", Ptr); p.eat(",") {
			t.Space = enum(p, "an address space", numSpaces-1)
		}
		p.expect(">")
	}
	if p.eat("[") {
		t.Shape = ShapeOf(commaList(p, p.int)...)
		p.expect("]")
	}
	return t
}

func (p *parser) hint() *Hint {
	h := &Hint{}
	lists := h.lists()
	for p.expect("{"); !p.eat("}"); {
		switch i := slices.IndexFunc(lists, func(l hintList) bool { return p.eat(l.key) }); {
		case i >= 0:
			p.expect("=", "[")
			*lists[i].list = commaList(p, p.int64)
			p.expect("]")
		case p.eat("range"):
			p.expect("=", "[")
			h.Range = &Range{Min: p.int64()}
			p.expect(",")
			h.Range.Max = p.int64()
			p.expect("]")
		case p.eat("alias"):
			p.expect("=")
			h.Alias = p.int()
		default:
			p.want("a hint")
		}
	}
	return h
}

func commaList[T any](p *parser, item func() T) []T {
	list := []T{item()}
	for p.eat(",") {
		list = append(list, item())
	}
	return list
}

// enum reads the name of one of the values up to last.
func enum[E interface {
	~uint8
	String() string
}](p *parser, what string, last E) E {
	start, word := p.mark(), p.take(isWordRune)
	for e := range last + 1 {
		if e.String() == word {
			return e
		}
	}
	start.want(what)
	return 0
}
