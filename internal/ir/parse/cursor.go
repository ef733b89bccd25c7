package parse

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// cursor is a place in the text form, always at a token. A line's end is a token. A copy remembers a place.
// On a mistake it panics with a *diag.Error, which Func returns.
type cursor struct {
	file string
	rest string
	line int32
	head int // len(rest) at the start of the line
}

func newCursor(file, text string) cursor {
	text = strings.TrimPrefix(text, "\ufeff")
	c := cursor{file: file, rest: text, line: 1, head: len(text)}
	c.advance(0)
	c.skipLines()
	return c
}

func (c *cursor) mark() *cursor { return new(*c) }

func (c *cursor) pos() diag.Pos {
	return diag.Pos{File: c.file, Line: c.line, Col: int32(c.head-len(c.rest)) + 1}
}

func (c *cursor) failf(format string, args ...any) { panic(diag.Errorf(c.pos(), format, args...)) }

func (c *cursor) want(what string) {
	switch {
	case c.rest == "":
		c.failf("want %s, but the text ends", what)
	case c.sees("\n"):
		c.failf("want %s, but the line ends", what)
	}
	found := c.mark().take(ir.IsWordRune)
	if found == "" {
		_, size := utf8.DecodeRuneInString(c.rest)
		found = c.rest[:size]
	}
	c.failf("want %s, found %q", what, found)
}

// advance passes n bytes of one line, and the blanks and the comment after them.
func (c *cursor) advance(n int) {
	c.rest = strings.TrimLeft(c.rest[n:], " \t\r")
	if strings.HasPrefix(c.rest, "//") {
		comment, _, _ := strings.Cut(c.rest, "\n")
		c.rest = c.rest[len(comment):]
	}
}

func (c *cursor) skipLines() {
	for c.sees("\n") {
		c.line, c.head = c.line+1, len(c.rest)-1
		c.advance(1)
	}
}

func (c *cursor) atEnd() bool {
	c.skipLines()
	return c.rest == ""
}

// sees reports whether token comes next, and not as the start of a longer word.
func (c *cursor) sees(token string) bool {
	after, ok := strings.CutPrefix(c.rest, token)
	next, _ := utf8.DecodeRuneInString(after)
	return ok && (!ir.IsWordRune(rune(token[0])) || !ir.IsWordRune(next))
}

func (c *cursor) eat(token string) bool {
	ok := c.sees(token)
	if ok {
		c.advance(len(token))
	}
	return ok
}

func (c *cursor) expect(tokens ...string) {
	for _, token := range tokens {
		if !c.eat(token) {
			c.want(strconv.Quote(token))
		}
	}
}

// take returns the longest run of runes that belong.
func (c *cursor) take(belongs func(rune) bool) string {
	run := c.rest[:len(c.rest)-len(strings.TrimLeftFunc(c.rest, belongs))]
	c.advance(len(run))
	return run
}

func (c *cursor) number() string {
	return c.take(func(r rune) bool { return ir.IsWordRune(r) || strings.ContainsRune("+-.", r) })
}

func (c *cursor) int() int { return int(c.int64()) }

func (c *cursor) int64() int64 {
	start := c.mark()
	n, err := strconv.ParseInt(c.number(), 10, 64)
	if err != nil {
		start.want("an integer")
	}
	return n
}

func (c *cursor) bool() bool {
	if c.eat("true") {
		return true
	}
	c.expect("false")
	return false
}

func (c *cursor) quoted() string {
	literal, err := strconv.QuotedPrefix(c.rest)
	if err != nil || literal[0] != '"' {
		c.want("a string")
	}
	c.advance(len(literal))
	text, _ := strconv.Unquote(literal)
	return text
}
