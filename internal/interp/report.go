package interp

import (
	"fmt"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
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
			return &report.Failure{Pos: op.Pos, Program: m.program, Message: m.message(op, op.Args[1:], i)}
		}
	}
	return nil
}

func (m *machine) message(op *ir.Op, operands []*ir.Value, element int) string {
	elements := make([]uint64, len(operands))
	for i, v := range operands {
		elements[i] = m.of(v)[element]
	}
	return report.Format(op, elements)
}
