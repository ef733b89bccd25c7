package interp

import (
	"fmt"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/scalar"
)

func (m *machine) print(op *ir.Op) error {
	if m.Output == nil {
		return nil
	}
	count := 1
	if len(op.Args) > 0 {
		count = len(m.of(op.Args[0]))
	}
	for i := range count {
		if _, err := fmt.Fprintln(m.Output, m.message(op, op.Args, i)); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) assert(op *ir.Op) error {
	for i, ok := range m.of(op.Args[0]) {
		if ok == 0 {
			return m.errorf(op, "assertion failed: %s", m.message(op, op.Args[1:], i))
		}
	}
	return nil
}

func (m *machine) message(op *ir.Op, operands []*ir.Value, element int) string {
	values := make([]any, len(operands))
	for i, v := range operands {
		if x, kind := m.of(v)[element], v.Type.Elem; kind.IsFloat() {
			values[i] = scalar.ToFloat(kind, x)
		} else {
			values[i] = kind.Signed(x)
		}
	}
	return fmt.Sprintf(string(op.Attr.(ir.Text)), values...)
}
