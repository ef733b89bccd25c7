package ttir

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

func literalFormat(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func assert(l *lowerer, op instance) {
	l.Do(ir.OpAssert, ir.Text(literalFormat(op.string("message"))), l.plain(op.args[0]))
}

// printLine writes Triton's lines: "pid (0, 0, 0) idx ( 3, 12) x: 1.500000", one for each element of each operand.
func printLine(l *lowerer, op instance) {
	prefix, signed := literalFormat(op.string("prefix")), op.integers("isSigned")
	if len(signed) < len(op.args) {
		l.fail("isSigned has %d entries for %d operands", len(signed), len(op.args))
	}
	if len(op.args) == 0 {
		l.Do(ir.OpPrint, ir.Text("pid (%d, %d, %d)"+prefix), programIDs(l, ir.Shape{})...)
	}
	for i, x := range l.plains(op.args) {
		shape, label := x.Type.Shape, prefix
		if len(op.args) > 1 {
			label += fmt.Sprintf("(operand %d) ", i)
		}
		shown, indices := programIDs(l, shape), make([]string, shape.Rank())
		for axis, size := range shape.Dims() {
			shown, indices[axis] = append(shown, l.Iota(shape, axis)), fmt.Sprintf("%%%dd", len(strconv.Itoa(size-1)))
		}
		verb := "%u"
		switch kind := x.Type.Elem; {
		case kind == ir.Ptr:
			verb = "%v"
		case op.isSet("hex"):
			verb, x = fmt.Sprintf("0x%%0%dx", kind.Bits()/4), l.Convert(ir.OpBitcast, x, ir.IntKind(kind.Bits()))
		case kind.IsFloat():
			verb = "%f"
		case signed[i] != 0:
			verb = "%d"
		}
		l.Do(ir.OpPrint, ir.Text("pid (%d, %d, %d) idx ("+strings.Join(indices, ", ")+")"+label+verb), append(shown, x)...)
	}
}

func programIDs(l *lowerer, shape ir.Shape) (ids []*ir.Value) {
	for axis := range ir.Axis(3) {
		ids = append(ids, l.Broadcast(l.Value(ir.OpProgramID, ir.Scalar(ir.I32), axis), shape))
	}
	return ids
}
