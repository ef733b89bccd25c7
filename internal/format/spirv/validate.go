package spirv

import (
	"errors"
	"fmt"
	"slices"
)

// Validate checks m's header, that each instruction suits the grammar, that each ID is defined once and each type is
// legal, and that functions and blocks are closed. It returns the types, or an [*Error].
// It does not check the types of operands or the rules of Vulkan and OpenCL, as spirv-val does.
func (m *Module) Validate() (*Types, error) { return m.walk(func(Instruction, []operand) {}) }

// place is how far into a function the validator is.
type place int

const (
	outside place = iota
	betweenBlocks
	inBlock
)

type validator struct {
	*Types
	bound    ID
	defined  map[ID]bool
	doubtful map[ID]bool // words of unknown instructions, any of which may be a definition
	awaited  []use       // uses before a definition
	place    place
	lost     bool // an unknown instruction may have ended the block
	seen     map[Op]bool
	linkage  bool
}

type use struct {
	id   ID
	word int
	op   Op
}

func (m *Module) walk(visit func(Instruction, []operand)) (*Types, error) {
	if m.Version&0xffff00ff != Version(1, 0) {
		return nil, errorAt(1, "the version is %#08x, want 1.x", m.Version)
	}
	v := &validator{Types: newTypes(), bound: m.Bound, defined: map[ID]bool{}, doubtful: map[ID]bool{}, seen: map[Op]bool{}}
	at := headerWords
	for _, in := range m.Instructions {
		operands, err := v.instruction(in, at)
		if err != nil {
			return nil, errorAt(at, "%v: %v", in.Op, err)
		}
		visit(in, operands)
		at += 1 + len(in.Words)
	}
	if v.place != outside {
		return nil, errorAt(at, "the file ends inside a function")
	}
	for _, u := range v.awaited {
		if !v.defined[u.id] && !v.doubtful[u.id] {
			return nil, errorAt(u.word, "%v: %%%d is never defined", u.op, u.id)
		}
	}
	switch {
	case !v.seen[OpMemoryModel]:
		return nil, errorAt(at, "the file ends with no OpMemoryModel")
	case !v.seen[OpEntryPoint] && !v.linkage && !v.incomplete:
		return nil, errorAt(at, "the file ends with no OpEntryPoint, and is no library")
	}
	return v.Types, nil
}

func (v *validator) instruction(in Instruction, at int) ([]operand, error) {
	operands, err := v.operands(in)
	if err != nil {
		return nil, err
	}
	v.seen[in.Op] = true
	if !in.Op.known() {
		v.incomplete, v.lost = true, true
		for _, word := range in.Words {
			v.doubtful[word] = true
		}
		return operands, nil
	}
	for _, o := range operands {
		if err := v.identifier(in, o, at); err != nil {
			return nil, err
		}
	}
	if err := v.note(in); err != nil {
		return nil, err
	}
	return operands, v.nest(in.Op)
}

func (v *validator) identifier(in Instruction, o operand, at int) error {
	if o.kind != "id" && o.kind != "type" && o.kind != "result" {
		return nil
	}
	switch id := o.words[0]; {
	case id == 0 || id >= v.bound:
		return fmt.Errorf("%%%d is outside the header's bound of %d", id, v.bound)
	case o.kind == "type":
		if v.types[id] == nil && !v.doubtful[id] {
			return fmt.Errorf("%%%d is no type that was declared before", id)
		}
		v.typeOf[in.Words[1]] = id
		if in.Op.isConstant() {
			v.constants[in.Words[1]] = in
		}
	case o.kind == "result":
		if v.defined[id] || v.types[id] != nil && !in.Op.declaresType() {
			return fmt.Errorf("%%%d is defined twice", id)
		}
		v.defined[id] = true
	case !v.defined[id]:
		v.awaited = append(v.awaited, use{id, at, in.Op})
	}
	return nil
}

// note records what later instructions need to know.
func (v *validator) note(in Instruction) error {
	switch {
	case in.Op == OpCapability:
		v.linkage = v.linkage || in.Words[0] == CapabilityLinkage
	case in.Op == OpExtInstImport:
		v.imports[in.Words[0]], _ = literalAt(in.Words[1:])
	case in.Op == OpDecorate && in.Words[1] == DecorationCPacked:
		v.packed[in.Words[0]] = true
	case in.Op == OpTypeForwardPointer && v.types[in.Words[0]] != nil:
		return nil // llvm-spirv may repeat the promise
	case in.Op == OpTypeForwardPointer:
		return v.declare(in)
	case in.Op.declaresType():
		// A type may name one that is unknown, but not one that comes later: that could close a circle.
		if v.incomplete && v.types[in.Words[0]] == nil && slices.ContainsFunc(v.awaited, func(u use) bool {
			return u.id == in.Words[0] && u.op.declaresType()
		}) {
			return fmt.Errorf("%%%d is used by an earlier type", in.Words[0])
		}
		return v.declare(in)
	}
	return nil
}

var terminators = []Op{
	OpBranch, OpBranchConditional, OpSwitch, OpReturn, OpReturnValue, OpUnreachable, OpKill, OpTerminateInvocation,
	OpIgnoreIntersectionKHR, OpTerminateRayKHR, OpEmitMeshTasksEXT, OpAbortKHR,
}

// nest follows functions and blocks.
func (v *validator) nest(op Op) error {
	from, to := v.place, v.place
	switch {
	case op == OpFunction:
		from, to = outside, betweenBlocks
	case op == OpFunctionParameter:
		from = betweenBlocks
	case op == OpLabel:
		from, to = betweenBlocks, inBlock
	case op == OpFunctionEnd:
		from, to = betweenBlocks, outside
	case slices.Contains(terminators, op):
		from, to = inBlock, betweenBlocks
	case op.declaresType():
		from = outside
	case v.place == betweenBlocks && op != OpLine && op != OpNoLine && op != OpExtInst:
		from = inBlock
	}
	if v.place != from && (!v.lost || v.place != inBlock || from != betweenBlocks) {
		return errors.New([...]string{
			outside: "stands outside a function", betweenBlocks: "stands in a function, but in no block", inBlock: "stands in a block that has not ended",
		}[v.place])
	}
	v.place, v.lost = to, false
	return nil
}
