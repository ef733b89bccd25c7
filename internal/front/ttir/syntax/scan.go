package syntax

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tilego/tilego/internal/diag"
)

// scanner reads MLIR's text. It has no token stream, because "4x8xf32" splits differently in a type and elsewhere.
// Between calls it always stands on the first byte of a token.
type scanner struct {
	file, text      string
	at              int
	line, lineStart int
	depth           int
}

// Fail abandons the parse or the lowering under way. Parse turns the panic back into an error.
func Fail(pos diag.Pos, format string, args ...any) {
	panic(diag.Errorf(pos, format, args...))
}

func (s *scanner) pos() diag.Pos {
	return diag.Pos{File: s.file, Line: int32(s.line), Col: int32(s.at - s.lineStart + 1)}
}

// peek returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	if s.done() {
		return 0
	}
	return s.text[s.at]
}

func (s *scanner) done() bool { return s.at >= len(s.text) }

func (s *scanner) sees(prefix string) bool { return strings.HasPrefix(s.text[s.at:], prefix) }

// advance returns the next n bytes, and moves past them and any space and comments after them.
func (s *scanner) advance(n int) string {
	token := s.text[s.at : s.at+n]
	for s.at += n; !s.done(); {
		switch c := s.text[s.at]; {
		case c == '\n' || c == '\r' && !s.sees("\r\n"):
			s.at++
			s.line, s.lineStart = s.line+1, s.at
		case c == ' ' || c == '\t' || c == '\r':
			s.at++
		case c == '/' && s.sees("//"):
			s.at += s.span(0, func(c byte) bool { return c != '\n' && c != '\r' })
		default:
			return token
		}
	}
	return token
}

// span returns how far from the scanner's place the first byte lies, at or after from, that is not in the class.
func (s *scanner) span(from int, class func(byte) bool) int {
	for s.at+from < len(s.text) && class(s.text[s.at+from]) {
		from++
	}
	return from
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' }

func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '.' || c == '$' }

func isNameByte(c byte) bool { return isWordByte(c) || c == '-' }

// accept moves past a punctuation mark or a whole word, if that comes next.
func (s *scanner) accept(token string) bool {
	if !s.sees(token) || isLetter(token[0]) && s.span(0, isWordByte) != len(token) {
		return false
	}
	s.advance(len(token))
	return true
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.expected(strconv.Quote(token))
	}
}

func (s *scanner) expected(what string) {
	if s.done() {
		Fail(s.pos(), "expected %s, found the end of the file", what)
	}
	_, first := utf8.DecodeRuneInString(s.text[s.at:])
	Fail(s.pos(), "expected %s, found %.40q", what, s.text[s.at:s.at+s.span(first, isWordByte)])
}

func (s *scanner) word(what string) string {
	if !isLetter(s.peek()) {
		s.expected(what)
	}
	return s.advance(s.span(0, isWordByte))
}

// name reads the name of a value, a block or an alias, and returns it with its sigil.
func (s *scanner) name(sigil byte, what string) string {
	if s.peek() != sigil || s.span(1, isNameByte) == 1 {
		s.expected(what)
	}
	return s.advance(s.span(1, isNameByte))
}

func (s *scanner) symbol() string {
	s.expect("@")
	return s.wordOrString("a function's name")
}

func (s *scanner) wordOrString(what string) string {
	if s.peek() == '"' {
		return s.quoted()
	}
	return s.word(what)
}

// natural reads decimal digits, and nothing that follows them.
func (s *scanner) natural() int {
	if !isDigit(s.peek()) {
		s.expected("a number")
	}
	pos, digits := s.pos(), s.advance(s.span(0, isDigit))
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		Fail(pos, "%.40s is too large", digits)
	}
	return int(n)
}

// number returns the text of an integer or a float. Its user knows which it should be.
func (s *scanner) number() string {
	end := s.span(1, isWordByte)
	if rest := s.text[s.at+end-1:]; len(rest) > 1 && rest[0]|0x20 == 'e' && (rest[1] == '-' || rest[1] == '+') {
		end = s.span(end+1, isDigit)
	}
	return s.advance(end)
}

func (s *scanner) quoted() string {
	if s.peek() != '"' {
		s.expected("a string")
	}
	var unescaped strings.Builder
	for start := 1; ; {
		end := s.span(start, func(c byte) bool { return c != '"' && c != '\\' && c != '\n' })
		plain, rest := s.text[s.at+start:s.at+end], s.text[s.at+end:]
		if strings.HasPrefix(rest, `"`) {
			s.advance(end + 1)
			return unescaped.String() + plain
		}
		if len(rest) < 3 || rest[0] == '\n' {
			Fail(s.pos(), "this string has no end")
		}
		unescaped.WriteString(plain)
		if simple := strings.IndexByte(`"\nt`, rest[1]); simple >= 0 {
			unescaped.WriteByte("\"\\\n\t"[simple])
			start = end + 2
			continue
		}
		code, err := hex.DecodeString(rest[1:3])
		if err != nil {
			Fail(s.pos(), "this string holds the unknown escape %q", rest[:2])
		}
		unescaped.Write(code)
		start = end + 3
	}
}

// list reads items with commas between them, up to and including the closing mark.
func (s *scanner) list(closing string, item func()) {
	for first := true; !s.accept(closing); first = false {
		if !first && !s.accept(",") {
			s.expected(`"," or ` + strconv.Quote(closing))
		}
		item()
	}
}

// enter and leave go round every construct that can hold itself.
func (s *scanner) enter() {
	s.depth++
	if s.depth > MaxNesting {
		Fail(s.pos(), "the text is nested more than %d deep", MaxNesting)
	}
}

func (s *scanner) leave() { s.depth-- }
