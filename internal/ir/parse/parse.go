// Package parse reads the text that [ir.Print] writes, in any dialect, so that tests can be written as text:
//
//	f, err := parse.Func("f.ir", "func @f(%x: i32) {\n%y = neg %x : i32\nreturn %y\n}", nil)
package parse

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// maxNesting bounds the depth of blocks in a text, and so the parser's stack.
const maxNesting = 1000

// Func reads and verifies a function, with comments as in Go. Each op gets its place in the text
// as its position. intrinsic reads the attribute of an OpIntrinsic, and is nil if there must be none.
func Func(file, text string, intrinsic func(string) (ir.Intrinsic, error)) (f *ir.Func, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *diag.Error:
			f, err = nil, cause
		default:
			panic(cause)
		}
	}()
	p := &parser{cursor: newCursor(file, text), values: map[string]*ir.Value{}, intrinsic: intrinsic}
	p.expect("func")
	p.expect("@")
	p.f = ir.NewFunc(p.take(ir.IsWordRune))
	p.f.Body = p.block("return", 0)
	if !p.atEnd() {
		p.want("the end of the text")
	}
	if err := ir.Verify(p.f); err != nil {
		return nil, err
	}
	return p.f, nil
}

type parser struct {
	cursor
	f         *ir.Func
	values    map[string]*ir.Value
	intrinsic func(string) (ir.Intrinsic, error)
}

func (p *parser) block(yield string, depth int) *ir.Block {
	if depth > maxNesting {
		p.failf("blocks nest more than %d deep", maxNesting)
	}
	b := &ir.Block{}
	if p.eat("(") && !p.eat(")") {
		b.Params = commaList(p, func() *ir.Value {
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

func (p *parser) op(depth int) *ir.Op {
	op := &ir.Op{Pos: p.pos()}
	var names []string
	if p.sees("%") {
		names = commaList(p, p.name)
		p.expect("=")
	}
	op.Code = enum(p, "an op", ir.NumCodes-1)

	// A constant is read after its type, so the attribute is passed over here and read last.
	attr := *p
	hasAttr := p.eat("<")
	if hasAttr {
		p.passAttr()
	}
	op.Flags = p.flags()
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
	for i, word := range op.Code.BlockWords() {
		block := &ir.Block{}
		if i == 0 || p.eat(word) {
			block = p.block("yield", depth+1)
		}
		op.Blocks = append(op.Blocks, block)
	}
	if !p.sees("\n") {
		p.want("the end of the line")
	}
	return op
}

func (p *parser) flags() (flags ir.Flags) {
	for flag := ir.Flags(1); flag != 0; flag <<= 1 {
		if name := strings.TrimSpace(flag.String()); name != "" && p.eat(name) {
			return flag | p.flags()
		}
	}
	return 0
}

func (p *parser) name() string {
	p.expect("%")
	name := p.take(func(r rune) bool { return r == '.' || ir.IsWordRune(r) })
	if name == "" {
		p.want("a name")
	}
	return name
}

func (p *parser) operand() *ir.Value {
	start, name := p.mark(), p.name()
	if p.values[name] == nil {
		start.failf("%%%s is not defined", name)
	}
	return p.values[name]
}

// define reads a type and its hint, and returns a new value of that type.
func (p *parser) define(name string) *ir.Value {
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

func (p *parser) typ() ir.Type {
	t := ir.Type{Elem: enum(p, "a type", ir.View)}
	if t.Elem == ir.Ptr || t.Elem == ir.View {
		p.expect("<")
		t.Pointee = enum(p, "a type", ir.Ptr)
		if p.eat(",") {
			t.Space = enum(p, "an address space", ir.Constant)
		}
		p.expect(">")
	}
	if p.eat("[") {
		t.Shape = ir.ShapeOf(commaList(p, p.int)...)
		p.expect("]")
	}
	return t
}

func (p *parser) hint() *ir.Hint {
	h := &ir.Hint{}
	lists := h.Lists()
	for p.expect("{"); !p.eat("}"); {
		i := slices.IndexFunc(lists, func(l ir.HintList) bool { return p.eat(l.Key) })
		switch {
		case i >= 0:
			p.expect("=", "[")
			*lists[i].List = commaList(p, p.int64)
			p.expect("]")
		case p.eat("range"):
			p.expect("=", "[")
			h.Range = &ir.Range{Min: p.int64()}
			p.expect(",")
			h.Range.Max = p.int64()
			p.expect("]")
		case p.eat("alias"):
			p.expect("=")
			h.Alias = p.int()
		case p.eat("compact"):
			h.Compact = true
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
	start, word := p.mark(), p.take(ir.IsWordRune)
	for e := range last + 1 {
		if e.String() == word {
			return e
		}
	}
	start.want(what)
	return 0
}
