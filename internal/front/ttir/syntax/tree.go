package syntax

import (
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// Limits on a file's structure, far above what Triton writes.
const (
	MaxNesting = 500    // of regions, types, attributes, and calls
	MaxBlocks  = 10_000 // in one region
)

// Function is a tt.func.
type Function struct {
	Name    string
	Public  bool
	Pos     diag.Pos
	Body    *Region
	Results []*Type
	Names   []valueName // by slot

	Size  int // once its calls are inlined; 0 until measured
	Depth int // of its deepest chain of calls; 0 while it is being measured
}

// Slot stands for a value's name within one function. Sibling regions may use a name again, so a slot is bound to a
// value only while lowering.
type Slot int32

type valueName struct {
	Name  string
	index int
}

func (name valueName) String() string {
	if name.index == 0 {
		return name.Name
	}
	return name.Name + "#" + strconv.Itoa(name.index)
}

// Region is the body of a function, or of an op such as a loop. Its first block is the way in.
type Region struct {
	Blocks []*Block
	linked bool // whether link has filled in the blocks' graph
}

// Block is a run of ops, which branches may lead to.
type Block struct {
	label   string
	Pos     diag.Pos
	defined bool
	Params  []Param
	Ops     []*Operation
	node
}

// Param is a parameter of a block.
type Param struct {
	Slot  Slot
	Type  *Type
	Attrs Attrs
	Loc   *location
}

// ParamTypes returns the types of params.
func ParamTypes(params []Param) []*Type {
	types := make([]*Type, len(params))
	for i, param := range params {
		types[i] = param.Type
	}
	return types
}

// Operation is an op in the one form to which both syntaxes parse.
type Operation struct {
	Name       string
	Form       *Form
	Pos        diag.Pos
	Loc        *location
	Operands   []operand
	Results    []Slot  // empty if the text leaves them unnamed
	Types      []*Type // of the results
	Attrs      Attrs
	Regions    []*Region
	Successors []*Block
}

type operand struct {
	Slot Slot
	Type *Type // nil where the custom syntax does not repeat it
}

// Result returns the type of an op's first result.
func (op *Operation) Result() ir.Type { return op.Types[0].IR }

// declare records the types of the operands from the given one on.
func (op *Operation) declare(from int, types []*Type) {
	operands := op.Operands[from:]
	if len(types) != len(operands) {
		Fail(op.Pos, "%s has %d types for %d operands", op.Name, len(types), len(operands))
	}
	for i, t := range types {
		operands[i].Type = t
	}
}

func (op *Operation) assignType(word string, t *Type) {
	for i := range op.Operands {
		if len(word) > 1 && (word[1] == '*' || int(word[1]-'0') == i) {
			op.Operands[i].Type = t
		}
	}
	if strings.HasSuffix(word, "R") {
		op.Types = []*Type{t}
	}
}

// firstType returns the declared type of an op's first operand.
func (op *Operation) firstType() *Type {
	if len(op.Operands) == 0 {
		Fail(op.Pos, "%s has no operands", op.Name)
	}
	return op.Operands[0].Type
}

// segments records how many operands each group has, as the generic syntax does.
func (op *Operation) segments(sizes ...int) {
	list := Attr{Kind: ListAttr, name: "operandSegmentSizes"}
	for _, size := range sizes {
		list.Items = append(list.Items, Attr{Kind: NumberAttr, Text: strconv.Itoa(size)})
	}
	op.Attrs = append(op.Attrs, list)
}
