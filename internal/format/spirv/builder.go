package spirv

import (
	"fmt"
	"slices"
)

// MaxParameters is the most that the specification allows a function.
const MaxParameters = 255

// section is one of the parts of a module, in their order.
type section int

const (
	capabilities section = iota
	extensions
	imports
	memoryModel
	entryPoints
	executionModes
	debugNames
	annotations
	declarations
	functions
	numSections
)

var sections = map[Op]section{
	OpMemoryModel: memoryModel, OpEntryPoint: entryPoints, OpExecutionMode: executionModes, OpExecutionModeId: executionModes,
	OpName: debugNames, OpMemberName: debugNames, OpDecorate: annotations, OpMemberDecorate: annotations,
}

// Builder makes a module. Calls may come in any order, but for those that write the code of functions.
// It panics on an illegal type, which is a fault of its caller.
type Builder struct {
	Types *Types

	version  uint32
	bound    ID
	sections [numSections][]Instruction
	once     map[string]ID // what is stated only once, besides types
	arena    []uint32      // the words of all instructions
}

// NewBuilder starts a module of the given [Version].
func NewBuilder(version uint32) *Builder {
	return &Builder{Types: newTypes(), version: version, bound: 1, once: map[string]ID{}}
}

// NewID returns an ID that is yet to be defined.
func (b *Builder) NewID() ID {
	b.bound++
	return b.bound - 1
}

func (b *Builder) add(s section, op Op, head, tail []uint32) Instruction {
	n := len(head) + len(tail)
	if n >= maxWords {
		panic(fmt.Sprintf("%v has %d words, which is more than SPIR-V can say", op, n+1))
	}
	if cap(b.arena)-len(b.arena) < n {
		b.arena = make([]uint32, 0, max(n, 4096))
	}
	start := len(b.arena)
	b.arena = append(append(b.arena, head...), tail...)
	in := Instruction{op, slices.Clip(b.arena[start:])}
	b.sections[s] = append(b.sections[s], in)
	return in
}

// intern calls define unless the same op and words have been seen.
func (b *Builder) intern(op Op, words []uint32, define func() ID) ID {
	name := key(op, words)
	id, ok := b.once[name]
	if !ok {
		id = define()
		b.once[name] = id
	}
	return id
}

func (b *Builder) state(s section, op Op, words []uint32) {
	b.intern(op, words, func() ID { b.add(s, op, words, nil); return 0 })
}

// Capability declares a capability, with any extensions that bring it.
func (b *Builder) Capability(capability uint32, from ...string) {
	b.state(capabilities, OpCapability, []uint32{capability})
	for _, extension := range from {
		b.state(extensions, OpExtension, Literal(extension))
	}
}

// Import returns an extended instruction set.
func (b *Builder) Import(name string) ID {
	return b.intern(OpExtInstImport, Literal(name), func() ID {
		return b.add(imports, OpExtInstImport, []uint32{b.NewID()}, Literal(name)).Words[0]
	})
}

// Type returns the type with the given operands, declaring it on first use.
func (b *Builder) Type(op Op, operands ...uint32) ID {
	return b.intern(op, operands, func() ID { return b.DeclareType(b.NewID(), op, operands...) })
}

// DeclareType makes id a type that [Builder.Type] never returns: an aggregate with decorations of its own, or a forward
// pointer and then the pointer itself.
func (b *Builder) DeclareType(id ID, op Op, operands ...uint32) ID {
	in := b.add(declarations, op, []uint32{id}, operands)
	if err := b.Types.declare(in); err != nil {
		panic(fmt.Errorf("%v: %w", op, err))
	}
	return id
}

// Constant returns a number or a bool of the given type.
func (b *Builder) Constant(typ ID, bits uint64) ID {
	switch t := b.Types.Lookup(typ); {
	case t.Op == OpTypeBool && bits != 0:
		return b.Shared(OpConstantTrue, typ)
	case t.Op == OpTypeBool:
		return b.Shared(OpConstantFalse, typ)
	case t.Bits() > 32:
		return b.Shared(OpConstant, typ, uint32(bits), uint32(bits>>32))
	}
	return b.Shared(OpConstant, typ, uint32(bits))
}

// Shared is [Builder.Global] for a value that is the same whenever its operands are, such as a constant.
func (b *Builder) Shared(op Op, typ ID, operands ...uint32) ID {
	return b.intern(op, append([]uint32{typ}, operands...), func() ID { return b.Global(op, typ, operands...) })
}

// Global adds an instruction with a type and a result among the declarations, such as a variable.
func (b *Builder) Global(op Op, typ ID, operands ...uint32) ID {
	id := b.NewID()
	in := b.add(declarations, op, []uint32{typ, id}, operands)
	b.Types.typeOf[id] = typ
	if op.isConstant() {
		b.Types.constants[id] = in
	}
	return id
}

// Declare adds any instruction among the declarations.
func (b *Builder) Declare(op Op, words ...uint32) { b.add(declarations, op, words, nil) }

// Do adds an instruction, given all its words. Entry points, modes, names and decorations go to their own parts of the
// module, and the rest to the functions.
func (b *Builder) Do(op Op, words ...uint32) {
	s, ok := sections[op]
	if !ok {
		s = functions
	}
	if op == OpDecorate && words[1] == DecorationCPacked {
		b.Types.packed[words[0]] = true
	}
	b.add(s, op, words, nil)
}

// Value adds an instruction with a type and a result to the functions, and returns the result.
func (b *Builder) Value(op Op, typ ID, operands ...uint32) ID {
	id := b.NewID()
	b.add(functions, op, []uint32{typ, id}, operands)
	return id
}

// Module returns what has been built.
func (b *Builder) Module() *Module {
	return &Module{Version: b.version, Bound: b.bound, Instructions: slices.Concat(b.sections[:]...)}
}
