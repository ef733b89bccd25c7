package spirv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// declare checks the type that an instruction declares, whose operands suit the grammar, and adds it.
func (ts *Types) declare(in Instruction) error {
	t := &Type{ID: in.Words[0], Op: in.Op, Operands: in.Words[1:], scope: ts}
	if promised := ts.types[t.ID]; promised != nil {
		if class, ok := t.StorageClass(); !ok || promised.Op != OpTypeForwardPointer || class != promised.Operands[0] {
			return fmt.Errorf("%%%d was declared before as another type", t.ID)
		}
	}
	if err := t.check(); err != nil {
		return err
	}
	name := key(t.Op, t.Operands)
	if twin, ok := ts.interned[name]; !ok {
		ts.interned[name] = t.ID
	} else if !mayRepeat(t.Op) && t.Op != OpTypeForwardPointer {
		return fmt.Errorf("repeats type %%%d", twin)
	}
	ts.types[t.ID] = t
	return nil
}

var encodingBits = map[uint32]uint32{FPEncodingBFloat16KHR: 16, FPEncodingFloat8E4M3EXT: 8, FPEncodingFloat8E5M2EXT: 8}

// maxIntegerBits bounds the integers of arbitrary width that one of Intel's extensions allows.
const maxIntegerBits = 1 << 16

func (t *Type) check() error {
	o := t.Operands
	switch t.Op {
	case OpTypeInt:
		return cmp.Or(want(o[0] > 0 && o[0] <= maxIntegerBits, "has a width of %d", o[0]), want(o[1] <= 1, "has signedness %d, want 0 or 1", o[1]))
	case OpTypeFloat:
		if encoding, ok := t.Encoding(); ok {
			bits, known := encodingBits[encoding]
			return want(bits == o[0] || !known && o[0] > 0 && o[0] <= 64, "%s does not have %d bits", nameOf("FPEncoding", encoding), o[0])
		}
		return want(o[0] == 16 || o[0] == 32 || o[0] == 64, "has a width of %d and no encoding", o[0])
	case OpTypeVector:
		return cmp.Or(t.needs(0, "a scalar", func(c *Type) bool { return c.isScalar() || c.Op == OpTypePointer }), want(o[1] > 0, "has no components"))
	case OpTypeVectorIdEXT:
		return cmp.Or(t.needs(0, "a scalar", (*Type).isScalar), t.needsCount(1, "length"))
	case OpTypeMatrix:
		isColumn := func(c *Type) bool { return c.Op == OpTypeVector && c.Scalar() != nil && c.Scalar().Op == OpTypeFloat }
		return cmp.Or(t.needs(0, "a vector of floats", isColumn), want(2 <= o[1] && o[1] <= 4, "has %d columns, want 2 to 4", o[1]))
	case OpTypeArray:
		return cmp.Or(t.needsData(0), t.needsCount(1, "length"))
	case OpTypeRuntimeArray, OpTypeNodePayloadArrayAMDX, OpTypeTensorARM:
		return t.needsData(0)
	case OpTypeStruct:
		return t.needsAllData(0)
	case OpTypeFunction:
		return cmp.Or(t.needs(0, "a type", anyType), t.needsAllData(1))
	case OpTypePointer:
		return t.needs(1, "a type", anyType)
	case OpTypeImage:
		return cmp.Or(t.needs(0, "a number or void", func(c *Type) bool { return c.isNumber() || c.Op == OpTypeVoid }),
			want(o[2] <= 2 && o[3] <= 1 && o[4] <= 1 && o[5] <= 2, "has a depth, arrayed, multisampled or sampled operand out of range"))
	case OpTypeSampledImage, OpTypeVmeImageINTEL:
		return t.needs(0, "an image", func(c *Type) bool { return c.Op == OpTypeImage })
	}
	if places, ok := matrixOperands[t.Op]; ok {
		return t.checkMatrix(places)
	}
	return nil
}

func (t *Type) checkMatrix(places [4]int) error {
	err := cmp.Or(t.needs(0, "a number", (*Type).isNumber), t.needsCount(places[0], "rows"), t.needsCount(places[1], "columns"))
	for i := 1; i < len(t.Operands); i++ {
		err = cmp.Or(err, t.needsConstant(i, "scope, use or layout"))
	}
	if err != nil {
		return err
	}
	m, _ := t.Matrix()
	_, fixed := t.scope.integer(t.Operands[places[2]])
	if fixed && m.Scope != ScopeSubgroup && m.Scope != ScopeWorkgroup {
		return fmt.Errorf("has scope %s, want Subgroup or Workgroup", nameOf("Scope", uint32(m.Scope)))
	}
	if t.Op != OpTypeCooperativeMatrixKHR {
		return nil
	}
	_, fixed = t.scope.integer(t.Operands[places[3]])
	uses := []int64{CooperativeMatrixUseMatrixAKHR, CooperativeMatrixUseMatrixBKHR, CooperativeMatrixUseMatrixAccumulatorKHR}
	return want(!fixed || slices.Contains(uses, m.Use), "has use %d, want MatrixA, MatrixB or MatrixAccumulator", m.Use)
}

func anyType(*Type) bool { return true }

// needs checks that an operand is a type of some sort.
func (t *Type) needs(operand int, sort string, suits func(*Type) bool) error {
	id := t.Operands[operand]
	part := t.scope.types[id]
	switch {
	case id == t.ID:
		return errors.New("contains itself")
	case part == nil:
		return want(t.scope.incomplete && t.scope.typeOf[id] == 0, "%%%d is no type that was declared before", id)
	}
	return want(suits(part), "%%%d is %v, want %s", id, part, sort)
}

func (t *Type) needsData(operand int) error {
	return t.needs(operand, "a type that has values", func(part *Type) bool { return part.Op != OpTypeVoid && part.Op != OpTypeFunction })
}

func (t *Type) needsAllData(from int) (err error) {
	for i := from; i < len(t.Operands) && err == nil; i++ {
		err = t.needsData(i)
	}
	return err
}

func (t *Type) needsConstant(operand int, what string) error {
	id := t.Operands[operand]
	_, constant := t.scope.constants[id]
	of := t.scope.Of(id)
	unknown := t.scope.incomplete && of == nil && t.scope.types[id] == nil
	return want(unknown || constant && of != nil && of.Op == OpTypeInt, "its %s, %%%d, is no integer constant", what, id)
}

func (t *Type) needsCount(operand int, what string) error {
	n, fixed := t.scope.integer(t.Operands[operand])
	return cmp.Or(t.needsConstant(operand, what), want(!fixed || n > 0, "its %s is %d, want at least 1", what, n))
}

func want(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
