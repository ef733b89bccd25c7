package interp

import (
	"fmt"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
)

func printLines(m *machine, op *ir.Op) error {
	if m.Output == nil {
		return nil
	}
	count := 1
	if len(op.Args) > 0 {
		count = len(m.of(op.Args[0]))
	}
	for i := range count {
		if _, err := fmt.Fprintln(m.Output, messageOf(m, op, op.Args, i)); err != nil {
			return err
		}
	}
	return nil
}

func assert(m *machine, op *ir.Op) error {
	for i, ok := range m.of(op.Args[0]) {
		if ok == 0 {
			return &report.Failure{Pos: op.Pos, Program: m.program, Message: messageOf(m, op, op.Args[1:], i)}
		}
	}
	return nil
}

func messageOf(m *machine, op *ir.Op, operands []*ir.Value, element int) string {
	elements := make([]uint64, len(operands))
	for i, v := range operands {
		elements[i] = m.of(v)[element]
	}
	return report.Format(op, elements)
}
