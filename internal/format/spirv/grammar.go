package spirv

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// grammarText has a line "[Title]" before each table, or "[Title bits]" if its values combine, and then entries such as
// Name=7(id,word?,Scope*). Kinds of operand in lower case are built in; the others are tables.
//
//go:embed grammar.txt
var grammarText string

// table is the opcodes, an extended instruction set, or the values of one kind of operand.
type table struct {
	bits    bool
	entries map[uint32]entry
}

type entry struct {
	name     string
	operands []string // kinds, each perhaps followed by ? or *
}

var tables = sync.OnceValue(func() map[string]table {
	all := map[string]table{}
	for _, section := range strings.Split(grammarText, "[")[1:] {
		head, body, _ := strings.Cut(section, "]")
		title, bits := strings.CutSuffix(head, " bits")
		all[title] = table{bits, map[uint32]entry{}}
		for text := range strings.FieldsSeq(body) {
			fields := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("=(,)", r) })
			value, _ := strconv.ParseUint(fields[1], 10, 32)
			all[title].entries[uint32(value)] = entry{fields[0], fields[2:]}
		}
	}
	return all
})

func lookUp(table string, value uint32) (entry, bool) {
	e, ok := tables()[table].entries[value]
	return e, ok
}

// nameOf returns the name of a value in a table, or else its number.
func nameOf(table string, value uint32) string {
	if e, ok := lookUp(table, value); ok {
		return e.name
	}
	return strconv.Itoa(int(value))
}

func (op Op) String() string {
	if e, ok := lookUp("Op", uint32(op)); ok {
		return "Op" + e.name
	}
	return fmt.Sprintf("opcode %d", uint16(op))
}

func (op Op) known() bool {
	_, ok := lookUp("Op", uint32(op))
	return ok
}

// declaresType reports whether op's first word is a new type.
func (op Op) declaresType() bool {
	e, _ := lookUp("Op", uint32(op))
	return strings.HasPrefix(e.name, "Type") && e.operands[0] == "result"
}

// isConstant reports whether op gives a constant, perhaps one that is specialised later.
func (op Op) isConstant() bool {
	e, _ := lookUp("Op", uint32(op))
	return strings.HasPrefix(e.name, "Constant") || strings.HasPrefix(e.name, "SpecConstant")
}
