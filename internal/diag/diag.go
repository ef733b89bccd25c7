// Package diag holds source positions and the errors that point at them.
package diag

import (
	"fmt"
	"strings"
)

// Pos is a place in a kernel's source. The zero Pos is unknown.
type Pos struct {
	File      string
	Line, Col int32
}

// Known reports whether p names a place.
func (p Pos) Known() bool { return p != Pos{} }

func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Col == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Col)
}

// Error is a mistake in a kernel, told in its author's terms.
type Error struct {
	Pos     Pos
	Message string
	Notes   []*Error
}

// Errorf returns an error at pos.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

// Note adds a related place or a way out, and returns e.
func (e *Error) Note(pos Pos, format string, args ...any) *Error {
	e.Notes = append(e.Notes, Errorf(pos, format, args...))
	return e
}

// Advise adds a way out, as a note that has no place, and returns err.
func Advise(err *Error, format string, args ...any) *Error { return err.Note(Pos{}, format, args...) }

func (e *Error) Error() string {
	var text strings.Builder
	if e.Pos.Known() {
		text.WriteString(e.Pos.String() + ": ")
	}
	text.WriteString(e.Message)
	for _, note := range e.Notes {
		text.WriteString("\n\t" + note.Error())
	}
	return text.String()
}
