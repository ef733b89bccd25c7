package spirv

import (
	"fmt"
	"slices"
	"strings"
)

// Types holds the types of a module, and what else is needed to understand them.
type Types struct {
	types     map[ID]*Type
	typeOf    map[ID]ID
	constants map[ID]Instruction
	imports   map[ID]string
	packed    map[ID]bool
	interned  map[string]ID // by key

	incomplete bool // an unknown instruction may have declared something
}

func newTypes() *Types {
	return &Types{
		types: map[ID]*Type{}, typeOf: map[ID]ID{}, constants: map[ID]Instruction{}, imports: map[ID]string{},
		packed: map[ID]bool{}, interned: map[string]ID{},
	}
}

// Lookup returns the type that id declares, or nil.
func (ts *Types) Lookup(id ID) *Type { return ts.types[id] }

// Of returns the type of a value, or nil.
func (ts *Types) Of(value ID) *Type { return ts.types[ts.typeOf[value]] }

// integer returns the value of an integer constant, unless it is known only after specialisation.
func (ts *Types) integer(id ID) (n int64, ok bool) {
	c, t := ts.constants[id], ts.Of(id)
	if t == nil || t.Op != OpTypeInt || c.Op != OpConstant {
		return 0, t != nil && t.Op == OpTypeInt && c.Op == OpConstantNull
	}
	return t.integer(c.Words[2:]), true
}

// Type is any type. The questions that do not apply to its Op have a zero answer.
type Type struct {
	ID       ID
	Op       Op       // OpTypeForwardPointer until the pointer is declared in full
	Operands []uint32 // those after the result

	scope *Types
}

// parts says which operand of a type is its component or its element, if it has one.
var parts = map[Op]struct {
	operand   int
	component bool
}{
	OpTypeVector: {0, true}, OpTypeVectorIdEXT: {0, true}, OpTypeMatrix: {0, true},
	OpTypeCooperativeMatrixKHR: {0, true}, OpTypeCooperativeMatrixNV: {0, true},
	OpTypeJointMatrixINTEL: {0, true}, OpTypeJointMatrixINTELv2: {0, true},

	OpTypeArray: {0, false}, OpTypeRuntimeArray: {0, false}, OpTypeNodePayloadArrayAMDX: {0, false}, OpTypeTensorARM: {0, false},
	OpTypePointer: {1, false}, OpTypeImage: {0, false}, OpTypeSampledImage: {0, false}, OpTypeVmeImageINTEL: {0, false},
}

// matrixOperands says where each kind of matrix that threads share has its rows, columns, scope and use. The last may
// lie beyond its operands.
var matrixOperands = map[Op][4]int{
	OpTypeCooperativeMatrixKHR: {2, 3, 1, 4},
	OpTypeCooperativeMatrixNV:  {2, 3, 1, 4},
	OpTypeJointMatrixINTEL:     {1, 2, 4, 5},
	OpTypeJointMatrixINTELv2:   {1, 2, 3, 4},
}

func (t *Type) part(component bool) *Type {
	if p, ok := parts[t.Op]; ok && p.component == component {
		return t.scope.types[t.Operands[p.operand]]
	}
	return nil
}

// Component returns what a vector or a matrix of any kind is made of. For OpTypeMatrix that is a column.
func (t *Type) Component() *Type { return t.part(true) }

// Element returns what an array, an image or a tensor holds, or what a pointer points to.
func (t *Type) Element() *Type { return t.part(false) }

// Scalar returns the number or bool at the bottom of t's components and elements. It does not follow pointers.
func (t *Type) Scalar() *Type {
	for t != nil && !t.isScalar() && t.Op != OpTypePointer {
		t = t.part(parts[t.Op].component)
	}
	if t == nil || !t.isScalar() {
		return nil
	}
	return t
}

func (t *Type) isNumber() bool { return t.Op == OpTypeInt || t.Op == OpTypeFloat }
func (t *Type) isScalar() bool { return t.isNumber() || t.Op == OpTypeBool }

// Bits returns the width of t's scalar. A bool counts as 1.
func (t *Type) Bits() int {
	switch s := t.Scalar(); {
	case s == nil:
		return 0
	case s.Op == OpTypeBool:
		return 1
	default:
		return int(s.Operands[0])
	}
}

// Signed reports whether t is an integer marked as signed.
func (t *Type) Signed() bool { return t.Op == OpTypeInt && t.Operands[1] != 0 }

// Encoding returns the FPEncoding of a float that is not IEEE 754's of its width.
func (t *Type) Encoding() (encoding uint32, ok bool) {
	if t.Op != OpTypeFloat || len(t.Operands) < 2 {
		return 0, false
	}
	return t.Operands[1], true
}

// Len returns the number of components, columns or elements. It is 0 if only specialisation or a launch determines it.
func (t *Type) Len() int64 {
	switch t.Op {
	case OpTypeVector, OpTypeMatrix:
		return int64(t.Operands[1])
	case OpTypeArray, OpTypeVectorIdEXT:
		n, _ := t.scope.integer(t.Operands[1])
		return n
	}
	return 0
}

// Members returns the members of a struct, or a function's result and then its parameters.
func (t *Type) Members() (members []*Type) {
	if t.Op == OpTypeStruct || t.Op == OpTypeFunction {
		for _, id := range t.Operands {
			members = append(members, t.scope.types[id])
		}
	}
	return members
}

// Packed reports whether t is a struct with no padding.
func (t *Type) Packed() bool { return t.scope.packed[t.ID] }

// StorageClass returns where a pointer points.
func (t *Type) StorageClass() (class uint32, ok bool) {
	if t.Op != OpTypePointer && t.Op != OpTypeUntypedPointerKHR && t.Op != OpTypeForwardPointer {
		return 0, false
	}
	return t.Operands[0], true
}

// Matrix describes a cooperative or joint matrix. What is not stated, or is left to specialisation, is −1.
type Matrix struct{ Rows, Columns, Scope, Use int64 }

// Matrix returns the shape of a matrix that threads hold between them.
func (t *Type) Matrix() (m Matrix, ok bool) {
	places, ok := matrixOperands[t.Op]
	if !ok {
		return m, false
	}
	for i, field := range []*int64{&m.Rows, &m.Columns, &m.Scope, &m.Use} {
		*field = -1
		if places[i] < len(t.Operands) {
			if n, known := t.scope.integer(t.Operands[places[i]]); known {
				*field = n
			}
		}
	}
	return m, true
}

// integer reads a literal of an integer type, or its low 64 bits.
func (t *Type) integer(words []uint32) int64 {
	n := uint64(words[0])
	if len(words) > 1 {
		n |= uint64(words[1]) << 32
	}
	if spare := 64 - t.Bits(); t.Signed() && spare > 0 {
		return int64(n<<spare) >> spare
	}
	return int64(n)
}

// String describes t for messages, down to its components and elements.
func (t *Type) String() string {
	name := strings.TrimPrefix(t.Op.String(), "OpType")
	if encoding, ok := t.Encoding(); ok {
		return nameOf("FPEncoding", encoding)
	}
	if t.isNumber() {
		return fmt.Sprint(name, t.Bits())
	}
	if s := t.Scalar(); s != nil && s != t {
		return fmt.Sprintf("%s of %v", name, s)
	}
	return name
}

// key tells apart the types and constants that differ.
func key(op Op, words []uint32) string {
	text := append(make([]byte, 0, 64), byte(op), byte(op>>8))
	for _, w := range words {
		text = append(text, byte(w), byte(w>>8), byte(w>>16), byte(w>>24))
	}
	return string(text)
}

// mayRepeat reports whether two types may have the same operands, to be decorated differently.
func mayRepeat(op Op) bool {
	return slices.Contains([]Op{
		OpTypeArray, OpTypeRuntimeArray, OpTypeNodePayloadArrayAMDX, OpTypeStruct, OpTypePointer, OpTypeUntypedPointerKHR,
	}, op)
}
