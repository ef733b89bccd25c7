package load

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

// Errors is the mistakes found in one run, in the order of the source.
type Errors struct {
	List    []*diag.Error
	sources map[string][]byte // by file name
}

// NewErrors sorts list and keeps the first mistake at each place. It returns nil if there are none.
func NewErrors(list []*diag.Error, sources map[string][]byte) error {
	if len(list) == 0 {
		return nil
	}
	slices.SortStableFunc(list, func(a, b *diag.Error) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Col, b.Pos.Col))
	})
	return &Errors{slices.CompactFunc(list, func(a, b *diag.Error) bool { return a.Pos == b.Pos }), sources}
}

// Error gives a line to each mistake and each note.
func (e *Errors) Error() string {
	lines := make([]string, len(e.List))
	for i, err := range e.List {
		lines[i] = err.Error()
	}
	return strings.Join(lines, "\n")
}

// Detailed is Error with the source line and a caret under each mistake.
func (e *Errors) Detailed() string {
	var lines []string
	for _, err := range e.List {
		lines = append(lines, (&diag.Error{Pos: err.Pos, Message: err.Message}).Error())
		lines = append(lines, e.excerpt(err.Pos)...)
		for _, note := range err.Notes {
			lines = append(lines, "\t"+note.Error())
		}
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns the mistakes, for errors.As.
func (e *Errors) Unwrap() []error {
	list := make([]error, len(e.List))
	for i, err := range e.List {
		list[i] = err
	}
	return list
}

func (e *Errors) excerpt(pos diag.Pos) []string {
	lines := bytes.Split(e.sources[pos.File], []byte("\n"))
	if pos.Line < 1 || int(pos.Line) > len(lines) || pos.Col < 1 {
		return nil
	}
	line := string(lines[pos.Line-1])
	before := strings.TrimLeft(line[:min(int(pos.Col-1), len(line))], " \t")
	blank := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, before)
	return []string{"\t" + strings.TrimSpace(line), "\t" + blank + "^"}
}
