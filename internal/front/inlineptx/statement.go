package inlineptx

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// typ is a type of PTX: one element, or two in a word.
type typ struct {
	kind   ir.Kind
	signed bool
	pair   bool
}

var types = map[string]typ{
	"pred": {kind: ir.I1}, "b8": {kind: ir.I8}, "b16": {kind: ir.I16}, "b32": {kind: ir.I32}, "b64": {kind: ir.I64},
	"u8": {kind: ir.I8}, "u16": {kind: ir.I16}, "u32": {kind: ir.I32}, "u64": {kind: ir.I64},
	"s8": {kind: ir.I8, signed: true}, "s16": {kind: ir.I16, signed: true}, "s32": {kind: ir.I32, signed: true}, "s64": {kind: ir.I64, signed: true},
	"f16": {kind: ir.F16}, "bf16": {kind: ir.BF16}, "f32": {kind: ir.F32}, "f64": {kind: ir.F64},
	"f16x2": {kind: ir.F16, pair: true}, "bf16x2": {kind: ir.BF16, pair: true},
	"e4m3x2": {kind: ir.F8E4M3, pair: true}, "e5m2x2": {kind: ir.F8E5M2, pair: true},
}

func (t typ) lanes() int {
	if t.pair {
		return 2
	}
	return 1
}

// word returns the integers that hold the type's bits.
func (t typ) word() ir.Kind { return ir.IntKind(t.lanes() * t.kind.Bits()) }

// pick returns the op for a type with a sign, or the one for a type without.
func (t typ) pick(signed, unsigned ir.Code) ir.Code {
	if t.signed {
		return signed
	}
	return unsigned
}

// instruction is a statement such as "@p cvt.rn.f16.f32 d, a".
type instruction struct {
	*machine
	guard     *ir.Value // or nil
	name      string
	modifiers []string // that nothing has taken yet
	types     []typ
	operands  []string // the destination first
}

var (
	statementSyntax = regexp.MustCompile(`^(?:@(!?[\w$%]+)\s+)?(\w+)((?:\.\w+)*)\s*((?s:.*))$`)
	operandSyntax   = regexp.MustCompile(`\{[^{}]*\}|[^\s,][^,]*`)
	registerSyntax  = regexp.MustCompile(`^\s*([\w%]+)\s*(?:<(\d{1,3})>)?\s*$`)
	typeSyntax      = regexp.MustCompile(`^\s*\.(\w+)`)
)

func (m *machine) run(code string) {
	m.scopes = [][]string{nil}
	for statement := range strings.SplitSeq(code, ";") {
		statement = m.braces(statement)
		if rest, declares := strings.CutPrefix(statement, ".reg"); declares {
			m.declare(rest)
		} else if statement != "" {
			m.execute(statement)
		}
	}
}

// braces opens and closes the scopes before a statement, and returns the rest.
func (m *machine) braces(statement string) string {
	for {
		statement = strings.TrimSpace(statement)
		switch last := len(m.scopes) - 1; {
		case strings.HasPrefix(statement, "{"):
			m.scopes = append(m.scopes, nil)
		case strings.HasPrefix(statement, "}") && last > 0:
			for _, name := range m.scopes[last] {
				delete(m.registers, name)
			}
			m.scopes = m.scopes[:last]
		default:
			return statement
		}
		statement = statement[1:]
	}
}

// declare reads what follows .reg, such as ".b32 t, a<2>". It refuses a name that would hide another.
func (m *machine) declare(text string) {
	head := typeSyntax.FindStringSubmatch(text)
	if head == nil || types[head[1]] == (typ{}) {
		m.refuse()
		return
	}
	for item := range strings.SplitSeq(text[len(head[0]):], ",") {
		parts := registerSyntax.FindStringSubmatch(item)
		if parts == nil {
			m.refuse()
			return
		}
		names := parts[1:2]
		if count, err := strconv.Atoi(parts[2]); err == nil {
			names = nil
			for i := range count {
				names = append(names, parts[1]+strconv.Itoa(i))
			}
		}
		for _, name := range names {
			if m.registers[name] != nil {
				m.refuse()
			}
			m.registers[name] = m.zero(types[head[1]].word())
		}
		m.scopes[len(m.scopes)-1] = append(m.scopes[len(m.scopes)-1], names...)
	}
}

func (m *machine) execute(statement string) {
	parts := statementSyntax.FindStringSubmatch(statement)
	if parts == nil {
		m.refuse()
		return
	}
	in := &instruction{machine: m, name: parts[2], operands: operandSyntax.FindAllString(parts[4], -1)}
	if in.name == "griddepcontrol" {
		return // launches do not overlap, so there is nothing to wait for
	}
	if parts[1] != "" {
		in.guard = m.read(parts[1], types["pred"])
	}
	for word := range strings.FieldsFuncSeq(parts[3], func(r rune) bool { return r == '.' }) {
		if t, isType := types[word]; isType {
			in.types = append(in.types, t)
		} else {
			in.modifiers = append(in.modifiers, word)
		}
	}
	if len(in.types) == 0 || len(in.types) > 1 && in.name != "cvt" || len(in.operands) == 0 {
		m.refuse()
		return
	}
	result := in.compute()
	if result == nil || len(in.modifiers) > 0 {
		m.refuse()
		return
	}
	in.write(in.operands[0], result)
}

// take reports whether the instruction has one of some modifiers, and counts that as understood.
func (in *instruction) take(modifiers ...string) bool {
	i := slices.IndexFunc(in.modifiers, func(word string) bool { return slices.Contains(modifiers, word) })
	if i >= 0 {
		in.modifiers = slices.Delete(in.modifiers, i, i+1)
	}
	return i >= 0
}

// sources returns the bits of the operands after the first, which must be one for each type.
func (in *instruction) sources(types ...typ) []*ir.Value {
	values := make([]*ir.Value, len(types))
	for i, t := range types {
		if len(in.operands) != 1+len(types) {
			in.refuse()
			values[i] = in.zero(t.word())
		} else {
			values[i] = in.read(in.operands[1+i], t)
		}
	}
	return values
}

// vector returns the parts of an operand such as {a, b} that make up a word, or nil.
func vector(operand string, word ir.Kind) []string {
	parts := strings.Split(strings.Trim(operand, "{}"), ",")
	if count := len(parts); count != 2 && count != 4 || word.Bits() < 8*count {
		return nil
	}
	return parts
}

// read returns the bits of an operand.
func (m *machine) read(operand string, t typ) *ir.Value {
	operand = strings.TrimSpace(operand)
	word := t.word()
	if v := m.registers[operand]; v != nil {
		return m.Resize(ir.OpZExt, v, word)
	}
	if name, negated := strings.CutPrefix(operand, "!"); negated && word == ir.I1 {
		return m.Not(m.read(name, t))
	}
	if parts := vector(operand, word); parts != nil {
		lanes := make([]*ir.Value, len(parts))
		for i, part := range parts {
			lanes[i] = m.read(part, typ{kind: ir.IntKind(word.Bits() / len(parts))})
		}
		return m.join(lanes)
	}
	bits, ok := literal(strings.ToLower(operand), t)
	if !ok {
		m.refuse()
	}
	return m.Const(ir.Scalar(word).WithShape(m.shape), word.Wrap(bits))
}

// literal reads a number: an integer, a decimal float, or the bits of a float after 0f or 0d.
func literal(text string, t typ) (bits uint64, ok bool) {
	if exact, isFloat := map[string]ir.Kind{"0f": ir.F32, "0d": ir.F64}[text[:min(2, len(text))]]; isFloat {
		bits, err := strconv.ParseUint(text[2:], 16, exact.Bits())
		if t.kind.IsFloat() && t.kind != exact {
			bits = scalar.FromFloat(t.kind, scalar.ToFloat(exact, bits))
		}
		return bits, err == nil && !t.pair
	}
	if t.kind.IsFloat() {
		x, err := strconv.ParseFloat(text, 64)
		return scalar.FromFloat(t.kind, x), err == nil && !t.pair
	}
	digits, negative := strings.CutPrefix(strings.TrimSuffix(text, "u"), "-")
	bits, err := strconv.ParseUint(digits, 0, 64)
	if negative {
		bits = -bits
	}
	return bits, err == nil
}

// write sets a register, or the parts of a vector. A register may be wider than the instruction's type.
func (in *instruction) write(operand string, bits *ir.Value) {
	operand = strings.TrimSpace(operand)
	old := in.registers[operand]
	switch parts := vector(operand, bits.Type.Elem); {
	case parts != nil:
		for i, lane := range in.split(bits, len(parts)) {
			in.write(parts[i], lane)
		}
	case operand == "_":
	case old == nil:
		in.refuse()
	default:
		bits = in.Resize(in.types[0].pick(ir.OpSExt, ir.OpZExt), bits, old.Type.Elem)
		if in.guard != nil {
			bits = in.Select(in.guard, bits, old)
		}
		in.registers[operand] = bits
	}
}
