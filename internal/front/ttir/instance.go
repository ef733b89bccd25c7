package ttir

import (
	"github.com/tilego/tilego/internal/front/ttir/syntax"
)

// instance is an op with the values of its operands.
type instance struct {
	*syntax.Operation
	args []value
}

func (op instance) integer(name string) int { return op.Attrs.Get(name).Integer(op.Pos) }

func (op instance) string(name string) string { return op.Attrs.Get(name).Quoted(op.Pos) }

func (op instance) isSet(name string) bool { return op.Attrs.Get(name).IsSet() }

func (op instance) integers(name string) []int { return op.Attrs.Get(name).Integers(op.Pos) }

func (op instance) choice(name string, e syntax.Enum) string {
	return op.Attrs.Get(name).Choice(op.Pos, e)
}
