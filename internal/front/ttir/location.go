package ttir

import (
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

// location is where an op came from. Aliases are defined after their uses, so it is read only once the text is parsed.
type location struct {
	pos      diag.Pos
	name     string
	within   []*location // the candidates, best first: a callee before its caller
	resolved bool
}

func (p *parser) optionalLocation() *location {
	if !p.accept("loc") {
		return nil
	}
	p.expect("(")
	loc := p.location()
	p.expect(")")
	return loc
}

func (p *parser) locationAlias(name string) *location {
	if p.locations[name] == nil {
		p.locations[name] = &location{}
	}
	return p.locations[name]
}

func (p *parser) location() *location {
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
		if loc.name = text; p.accept("(") {
			candidate()
			p.expect(")")
		}
	}
	return loc
}

func (p *parser) lineAndColumn(file string) diag.Pos {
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

// resolve returns the line that the kernel's author would want to see, and the variable's name, as far as they are known.
func (loc *location) resolve(depth int) (pos diag.Pos, name string) {
	if loc == nil || depth > MaxNesting {
		return diag.Pos{}, ""
	}
	if !loc.resolved {
		loc.resolved = true // before the descent, in case aliases form a cycle
		for _, candidate := range loc.within {
			pos, name := candidate.resolve(depth + 1)
			loc.pos = better(loc.pos, pos)
			if loc.name == "" {
				loc.name = name
			}
		}
	}
	return loc.pos, loc.name
}

// better returns first, unless it is unknown or in Triton's own library and second is known.
func better(first, second diag.Pos) diag.Pos {
	if second.Known() && (!first.Known() || strings.Contains(first.File, "triton/language/")) {
		return second
	}
	return first
}
