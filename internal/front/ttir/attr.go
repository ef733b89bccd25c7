package ttir

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

type attrKind uint8

const (
	absent     attrKind = iota
	opaqueAttr          // a unit, a type or another dialect's attribute
	wordAttr            // true, false or the name of an enumeration's case
	numberAttr
	stringAttr // also a symbol
	listAttr   // [a, b], array<i32: a, b> or a dictionary
	denseAttr  // one item, which is a number, a word, a string of hexadecimal bytes or nested lists
	signatureAttr
)

// attr is an attribute, with its name if it is in a dictionary.
type attr struct {
	kind       attrKind
	name, text string
	items      attrs
	typ        *typ
	signature  *signature
}

type attrs []attr

// get returns the attribute with the given name. Its kind is absent if there is none.
func (list attrs) get(name string) attr {
	for i := range list {
		if list[i].name == name {
			return list[i]
		}
	}
	return attr{name: name}
}

func (p *parser) attr() attr {
	p.enter()
	defer p.leave()
	switch c := p.peek(); {
	case c == '"':
		return p.typed(attr{kind: stringAttr, text: p.quoted()})
	case c == '@':
		return attr{kind: stringAttr, text: p.symbol()}
	case c == '-' || isDigit(c):
		return p.typed(attr{kind: numberAttr, text: p.number()})
	case c == '{':
		return attr{kind: listAttr, items: p.optionalDict(nil)}
	case c == '(':
		return attr{kind: signatureAttr, signature: p.signature()}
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
		return p.typed(attr{kind: denseAttr, items: attrs{content}})
	case p.sees("true") || p.sees("false") || p.sees("unit"):
		return attr{kind: wordAttr, text: p.word("a value")}
	case p.sees("loc("):
		p.optionalLocation()
		return attr{kind: opaqueAttr}
	case c != '!' && !isLetter(c):
		p.expected("an attribute's value")
	}
	return attr{kind: opaqueAttr, typ: p.typ()}
}

func (p *parser) typed(a attr) attr {
	if p.accept(":") {
		a.typ = p.typ()
	}
	return a
}

func (p *parser) attrList(closing string) attr {
	list := attr{kind: listAttr}
	p.list(closing, func() { list.items = append(list.items, p.attr()) })
	return list
}

// dialectAttr reads an alias, or an attribute such as #arith.fastmath<none>, none of which changes a result.
func (p *parser) dialectAttr() attr {
	pos, name := p.pos(), p.name('#', "an attribute")
	refuseGPUDialect(pos, name[1:])
	if !strings.Contains(name, ".") && p.peek() != '<' {
		alias, ok := p.attrAliases[name]
		if !ok {
			fail(pos, "%.40s is not defined", name)
		}
		return alias
	}
	p.skipAngles()
	return attr{kind: opaqueAttr}
}

// skipAngles moves past "<…>", if that comes next.
func (p *parser) skipAngles() {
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
func (p *parser) optionalDict(list attrs) attrs {
	if !p.accept("{") {
		return list
	}
	p.list("}", func() {
		name, entry := p.wordOrString("an attribute's name"), attr{kind: opaqueAttr}
		if p.accept("=") {
			entry = p.attr()
		}
		entry.name = name
		list = append(list, entry)
	})
	return list
}

// The readers below report a missing or ill-formed attribute at pos.

func (a attr) want(pos diag.Pos, kind attrKind, what string) attr {
	switch a.kind {
	case absent:
		fail(pos, "the attribute %s is missing", a.name)
	case kind:
	default:
		fail(pos, "the attribute %s must be %s", a.name, what)
	}
	return a
}

func (a attr) integer(pos diag.Pos) int {
	n, err := strconv.ParseInt(a.want(pos, numberAttr, "an integer").text, 0, 64)
	if err != nil {
		fail(pos, "the attribute %s must be an integer, not %.40s", a.name, a.text)
	}
	return int(n)
}

// integers reads a list, a dense tensor or one number. An absent list is empty.
func (a attr) integers(pos diag.Pos) []int {
	if a.kind == absent {
		return nil
	}
	name := a.name
	if a.kind == denseAttr {
		a = a.items[0]
	}
	items := attrs{a}
	if a.kind == listAttr {
		items = a.items
	}
	numbers := make([]int, len(items))
	for i, item := range items {
		item.name = name
		numbers[i] = item.integer(pos)
	}
	return numbers
}

func (a attr) string(pos diag.Pos) string { return a.want(pos, stringAttr, "a string").text }

// isSet reads a truth value or a unit. An absent one is false.
func (a attr) isSet() bool { return a.kind != absent && a.text != "false" && a.text != "0" }

// enum is an enumeration: the custom syntax gives a case's name and the generic syntax its number.
type enum struct {
	first    int // the number of the first case
	cases    []string
	fallback string // the case that an absent attribute means, if it may be absent
}

func (a attr) choice(pos diag.Pos, e enum) string {
	switch {
	case a.kind == absent && e.fallback != "":
		return e.fallback
	case a.kind == wordAttr && slices.Contains(e.cases, a.text):
		return a.text
	case a.kind != wordAttr:
		if i := a.integer(pos) - e.first; 0 <= i && i < len(e.cases) {
			return e.cases[i]
		}
	}
	panic(diag.Errorf(pos, "%s is %.40s, want one of %s", a.name, a.text, strings.Join(e.cases, ", ")))
}
