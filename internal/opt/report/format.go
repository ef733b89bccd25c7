package report

import (
	"fmt"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Failure is a failed assertion.
type Failure struct {
	Kernel  string // set only if its launch was refused, so that no program ran
	Pos     diag.Pos
	Program [3]int
	Message string
}

func (f *Failure) Error() string {
	if f.Kernel != "" {
		return f.Kernel + ": " + diag.Errorf(f.Pos, "%s", f.Message).Error()
	}
	return diag.Errorf(f.Pos, "program (%d, %d, %d): %s", f.Program[0], f.Program[1], f.Program[2], f.Message).Error()
}

// Format returns the text of a print or an assert for one element, given that element of each value to be shown.
//
// The verbs are Go's. Integers have no sign of their own, so %d and %v read them as signed, and %x, %o, %b and the
// extra verb %u, for decimal, as unsigned. An i1 is a bool under %v and %t, and a pointer is hexadecimal under %v.
func Format(op *ir.Op, elements []uint64) string { return siteOf(op).format(elements) }

// site is what the host keeps of a print or an assert.
type site struct {
	pos   diag.Pos
	text  string
	kinds []ir.Kind
	lines int
}

// shown returns the values that op formats.
func shown(op *ir.Op) []*ir.Value {
	if op.Code == ir.OpAssert {
		return op.Args[1:min(len(op.Args), 1+failureRoom)]
	}
	return op.Args
}

func siteOf(op *ir.Op) site {
	s := site{pos: op.Pos, text: string(op.Attr.(ir.Text)), lines: 1}
	for _, v := range shown(op) {
		s.kinds, s.lines = append(s.kinds, v.Type.Elem), v.Type.Shape.Size()
	}
	return s
}

func (s site) format(elements []uint64) string {
	args := make([]any, len(s.kinds))
	for i, kind := range s.kinds {
		switch {
		case kind == ir.F64:
			args[i] = scalar.ToFloat(kind, elements[i])
		case kind.IsFloat():
			args[i] = float32(scalar.ToFloat(kind, elements[i]))
		default:
			args[i] = integer{kind, elements[i]}
		}
	}
	return fmt.Sprintf(s.text, args...)
}

// integer is an integer, a truth value or a pointer, which the verb says how to read.
type integer struct {
	kind ir.Kind
	bits uint64
}

// Format implements [fmt.Formatter].
func (n integer) Format(state fmt.State, verb rune) {
	var value any = n.bits
	switch {
	case verb == 'u':
		verb = 'd'
	case n.kind == ir.I1 && (verb == 'v' || verb == 't'):
		value = n.bits != 0
	case n.kind == ir.Ptr && verb == 'v':
		value = fmt.Sprintf("%#x", n.bits)
	case n.kind != ir.I1 && (verb == 'v' || verb == 'd'):
		value = n.kind.Signed(n.bits)
	}
	_, _ = fmt.Fprintf(state, fmt.FormatString(state, verb), value) // it writes to fmt's own buffer
}
