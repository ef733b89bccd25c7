package interp

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// A tile with more than traceWhole elements shows only traceEdge at each end of each axis.
const (
	traceWhole = 256
	traceEdge  = 4
)

// trace shows v, if the running program is the traced one:
//
//	softmax.go:5: e f32[1, 4] = [[1 0.36787945 0.13533528 0]]
func (m *machine) trace(pos diag.Pos, label string, v *ir.Value) {
	if m.Trace == nil || m.program != m.TraceProgram {
		return
	}
	var text strings.Builder
	pos.Col = 0
	if pos.Known() {
		text.WriteString(pos.String() + ": ")
	}
	fmt.Fprintf(&text, "%s %v =", label, v.Type)
	if shape := v.Type.Shape; shape.Rank() > 1 && shape.Size() > shape.Dim(shape.Rank()-1) {
		text.WriteString("\n\t")
	} else {
		text.WriteString(" ")
	}
	m.traceAxis(&text, v.Type, m.of(v), 0)
	_, _ = fmt.Fprintln(m.Trace, text.String()) // a lost trace must not change what the kernel does
}

func (m *machine) traceAxis(text *strings.Builder, t ir.Type, elements []uint64, axis int) {
	if axis == t.Shape.Rank() {
		text.WriteString(m.elementText(t, elements[0]))
		return
	}
	length, stride, separator := t.Shape.Dim(axis), t.Shape.Stride(axis), " "
	if axis < t.Shape.Rank()-1 {
		separator = "\n\t" + strings.Repeat(" ", axis+1)
	}
	text.WriteString("[")
	for i := 0; i < length; i++ {
		if i > 0 {
			text.WriteString(separator)
		}
		if i == traceEdge && length > 2*traceEdge && t.Shape.Size() > traceWhole {
			text.WriteString("…" + separator)
			i = length - traceEdge
		}
		m.traceAxis(text, t, elements[i*stride:], axis+1)
	}
	text.WriteString("]")
}

func (m *machine) elementText(t ir.Type, x uint64) string {
	switch {
	case t.Elem == ir.I1:
		return strconv.FormatBool(x != 0)
	case t.Elem.IsInt():
		return strconv.FormatInt(t.Elem.Signed(x), 10)
	case t.Elem.IsFloat():
		return strconv.FormatFloat(scalar.ToFloat(t.Elem, x), 'g', -1, max(t.Elem.Bits(), 32))
	}
	if buffer, offset := m.buffers.Nearest(x); buffer.Data != nil {
		return fmt.Sprintf("%s%+d", buffer.Name, offset/int64(t.Pointee.Bytes()))
	}
	return fmt.Sprintf("%#x", x)
}
