package spirv

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// operand is some words of an instruction, with the kind that the grammar gives them.
type operand struct {
	kind  string
	words []uint32
	typed *Type // of a number
}

// raw is the kind of words that follow something which the grammar lacks.
const raw = "raw"

// reader cuts one instruction into operands.
type reader struct {
	scope    *Types
	in       Instruction
	rest     []uint32
	operands []operand
	complete bool // no more operands are expected
}

// operands explains an instruction, given the ones before it.
func (ts *Types) operands(in Instruction) ([]operand, error) {
	r := &reader{scope: ts, in: in, rest: in.Words}
	if err := r.follow("Op", uint32(in.Op), 0); err != nil {
		return nil, err
	}
	if len(r.rest) > 0 {
		return nil, fmt.Errorf("has %d words too many", len(r.rest))
	}
	return r.operands, nil
}

// follow reads the operands that go with a value of a table, but for the first few.
func (r *reader) follow(table string, value uint32, skip int) error {
	e, ok := lookUp(table, value)
	if !ok || len(e.operands) < skip {
		r.complete = true
		return r.repeat(raw)
	}
	for _, kind := range e.operands[skip:] {
		var err error
		switch base := strings.TrimRight(kind, "?*"); {
		case r.complete:
		case strings.HasSuffix(kind, "*"):
			err = r.repeat(base)
		case base == kind || len(r.rest) > 0:
			err = r.read(base)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) repeat(kind string) error {
	for len(r.rest) > 0 {
		if err := r.read(kind); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) take(kind string, n int, typed *Type) error {
	if n > len(r.rest) {
		return fmt.Errorf("ends before its operand %d (%s)", len(r.operands)+1, kind)
	}
	r.operands, r.rest = append(r.operands, operand{kind, r.rest[:n], typed}), r.rest[n:]
	return nil
}

func (r *reader) read(kind string) error {
	if len(r.rest) == 0 {
		return r.take(kind, 1, nil)
	}
	value := r.rest[0]
	switch kind {
	case "string":
		if _, n := literalAt(r.rest); n > 0 {
			return r.take(kind, n, nil)
		}
		return errors.New("has a string with no end")
	case "number":
		return r.number(r.scope.Lookup(r.in.Words[0]))
	case "case":
		return r.then(r.number(r.scope.Of(r.in.Words[0])), "id")
	case "id+id", "id+word":
		return r.then(r.read("id"), kind[len("id+"):])
	case "extended":
		return r.extended(r.scope.imports[r.in.Words[2]])
	case "opcode":
		_ = r.take(kind, 1, nil)
		return r.follow("Op", value, 2)
	}
	_ = r.take(kind, 1, nil)
	t, enumerated := tables()[kind]
	switch {
	case !enumerated:
		return nil
	case !t.bits:
		return r.follow(kind, value, 0)
	}
	for _, bit := range setBits(value) {
		if err := r.follow(kind, bit, 0); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) then(err error, kind string) error {
	if err != nil || r.complete {
		return err
	}
	return r.read(kind)
}

func (r *reader) number(t *Type) error {
	switch {
	case t != nil && (t.Op == OpTypeInt || t.Op == OpTypeFloat):
		return r.take("number", (t.Bits()+31)/32, t)
	case t == nil && r.scope.incomplete:
		r.complete = true
		return r.repeat(raw)
	}
	return errors.New("has a literal whose type is no integer or float")
}

func (r *reader) extended(set string) error {
	defer func() { r.complete = true }()
	if slices.Contains([]string{"GLSL.std.450", "OpenCL.std"}, set) {
		return r.read(set)
	}
	_ = r.take("word", 1, nil)
	if strings.HasPrefix(set, "NonSemantic.") {
		return r.repeat("id")
	}
	return r.repeat(raw)
}

func setBits(mask uint32) (each []uint32) {
	for ; mask != 0; mask &= mask - 1 {
		each = append(each, 1<<bits.TrailingZeros32(mask))
	}
	return each
}
