package syntax

import (
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

func (p *Parser) attr() Attr {
	p.enter()
	defer p.leave()
	switch c := p.peek(); {
	case c == '"':
		return p.typed(Attr{Kind: StringAttr, Text: p.quoted()})
	case c == '@':
		return Attr{Kind: StringAttr, Text: p.symbol()}
	case c == '-' || isDigit(c):
		return p.typed(Attr{Kind: NumberAttr, Text: p.number()})
	case c == '{':
		return Attr{Kind: ListAttr, Items: p.optionalDict(nil)}
	case c == '(':
		return Attr{Kind: signatureAttr, signature: p.signature()}
	case c == '#':
		return p.dialectAttr()
	case p.accept("["):
		return p.attrList("]")
	case p.accept("array"):
		p.expect("<")
		p.typ()
		p.accept(":")
		return p.attrList(">")
	case p.accept("dense"):
		p.expect("<")
		content := p.attr()
		p.expect(">")
		return p.typed(Attr{Kind: DenseAttr, Items: Attrs{content}})
	case p.sees("true") || p.sees("false") || p.sees("unit"):
		return Attr{Kind: WordAttr, Text: p.word("a value")}
	case p.sees("loc("):
		p.optionalLocation()
		return Attr{Kind: opaqueAttr}
	case c != '!' && !isLetter(c):
		p.expected("an attribute's value")
	}
	return Attr{Kind: opaqueAttr, Type: p.typ()}
}

func (p *Parser) typed(a Attr) Attr {
	if p.accept(":") {
		a.Type = p.typ()
	}
	return a
}

func (p *Parser) attrList(closing string) Attr {
	list := Attr{Kind: ListAttr}
	p.list(closing, func() { list.Items = append(list.Items, p.attr()) })
	return list
}

// dialectAttr reads an alias, a cache policy, or an attribute such as #arith.fastmath<none>, none of which changes a result.
func (p *Parser) dialectAttr() Attr {
	pos, name := p.pos(), p.name('#', "an attribute")
	refuseGPUDialect(pos, name[1:])
	if name == "#tt.cache_policy" {
		return p.namedWords()
	}
	if !strings.Contains(name, ".") && p.peek() != '<' {
		alias, ok := p.attrAliases[name]
		if !ok {
			Fail(pos, "%.40s is not defined", name)
		}
		return alias
	}
	p.skipAngles()
	return Attr{Kind: opaqueAttr}
}

// namedWords reads "<a = x, b = y>" as a dictionary.
func (p *Parser) namedWords() Attr {
	dict := Attr{Kind: ListAttr}
	p.expect("<")
	p.list(">", func() {
		name := p.word("a name")
		p.expect("=")
		dict.Items = append(dict.Items, p.inlineAttr(name))
	})
	return dict
}

// skipAngles moves past "<…>", if that comes next.
func (p *Parser) skipAngles() {
	if !p.accept("<") {
		return
	}
	for open := 1; open > 0; {
		switch {
		case p.done():
			p.expected(`">"`)
		case p.peek() == '"':
			p.quoted()
		case p.accept("<"):
			open++
		case p.accept(">"):
			open--
		case !p.accept("->"):
			p.advance(1)
		}
	}
}

// optionalDict appends the entries of a dictionary to list, if one comes next.
func (p *Parser) optionalDict(list Attrs) Attrs {
	if !p.accept("{") {
		return list
	}
	p.list("}", func() {
		name, entry := p.wordOrString("an attribute's name"), Attr{Kind: opaqueAttr}
		if p.accept("=") {
			entry = p.attr()
		}
		entry.name = name
		list = append(list, entry)
	})
	return list
}

func (p *Parser) optionalLocation() *location {
	if !p.accept("loc") {
		return nil
	}
	p.expect("(")
	loc := p.location()
	p.expect(")")
	return loc
}

func (p *Parser) locationAlias(name string) *location {
	if p.locations[name] == nil {
		p.locations[name] = &location{}
	}
	return p.locations[name]
}

func (p *Parser) location() *location {
	if p.peek() == '#' {
		return p.locationAlias(p.name('#', "a location"))
	}
	p.enter()
	defer p.leave()
	loc := &location{}
	candidate := func() { loc.within = append(loc.within, p.location()) }
	switch {
	case p.accept("unknown"):
	case p.accept("callsite"):
		p.expect("(")
		candidate()
		p.expect("at")
		candidate()
		p.expect(")")
	case p.accept("fused"):
		p.skipAngles()
		p.expect("[")
		p.list("]", candidate)
	case p.peek() != '"':
		p.expected("a location")
	default:
		text := p.quoted()
		if p.accept(":") {
			loc.pos = p.lineAndColumn(text)
			break
		}
		loc.name = text
		if p.accept("(") {
			candidate()
			p.expect(")")
		}
	}
	return loc
}

func (p *Parser) lineAndColumn(file string) diag.Pos {
	pos := diag.Pos{File: file, Line: int32(p.natural())}
	if p.accept(":") {
		pos.Col = int32(p.natural())
	}
	if p.accept("to") {
		if p.peek() != ':' {
			p.natural()
		}
		p.expect(":")
		p.natural()
	}
	return pos
}
