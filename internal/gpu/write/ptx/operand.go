package ptx

import (
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// class is a width of register.
type class uint8

const (
	predicate class = iota
	half
	word
	double
	numClasses
)

var classes = [numClasses]struct{ suffix, prefix string }{
	predicate: {"pred", "%p"},
	half:      {"b16", "%rs"},
	word:      {"b32", "%r"},
	double:    {"b64", "%rd"},
}

func classOf(v *ir.Value) class {
	switch v.Type.Elem.Bits() {
	case 1:
		return predicate
	case 32:
		return word
	case 64:
		return double
	}
	return half
}

type form uint8

const (
	absent form = iota
	register
	integer
	floatBits
	label
	spelled
)

// operand is what stands for a # in an instruction's template. Operands compare with ==.
type operand struct {
	form   form
	class  class
	offset int32 // added to a register that is an address
	n      uint64
	text   string
}

func number(n int) operand         { return operand{form: integer, class: word, n: uint64(n)} }
func verbatim(text string) operand { return operand{form: spelled, text: text} }

// when returns text if the condition holds, and else nothing.
func when(holds bool, text string) operand {
	if holds {
		return verbatim(text)
	}
	return operand{}
}

func (o operand) appendTo(text []byte) []byte {
	switch o.form {
	case register:
		text = strconv.AppendUint(append(text, classes[o.class].prefix...), o.n, 10)
		if o.offset != 0 {
			text = strconv.AppendInt(append(text, '+'), int64(o.offset), 10)
		}
	case integer:
		if n := int64(o.n); n == int64(int32(n)) {
			return strconv.AppendInt(text, n, 10)
		}
		return strconv.AppendUint(append(text, "0x"...), o.n, 16)
	case floatBits:
		prefix, bits := "0f", 32
		if o.class == double {
			prefix, bits = "0d", 64
		}
		text = append(text, prefix...)
		for shift := bits - 4; shift >= 0; shift -= 4 {
			text = append(text, "0123456789ABCDEF"[o.n>>shift&15])
		}
	case label:
		return strconv.AppendUint(append(text, "$L"...), o.n, 10)
	case spelled:
		return append(text, o.text...)
	}
	return text
}

// line appends an instruction, with an operand for each # of its template.
func (w *writer) line(template string, operands ...operand) {
	w.guarded(operand{}, template, operands...)
}

// guarded is line under a predicate, which may be absent.
func (w *writer) guarded(guard operand, template string, operands ...operand) {
	w.text = append(w.text, '\t')
	text := w.text
	if guard.form != absent {
		text = append(guard.appendTo(append(text, '@')), ' ')
	}
	for _, o := range operands {
		hole := strings.IndexByte(template, '#')
		text, template = o.appendTo(append(text, template[:hole]...)), template[hole+1:]
	}
	w.text = append(append(text, template...), ";\n"...)
}

func (w *writer) temp(c class) operand {
	w.declared[c]++
	return operand{form: register, class: c, n: w.declared[c] - 1}
}

// def returns the register of a value that is no constant.
func (w *writer) def(v *ir.Value) operand {
	r := &w.registers[w.groups.leader(v.ID)]
	if r.form == absent {
		*r = w.temp(classOf(v))
	}
	return *r
}

// source returns v as a register or an immediate.
func (w *writer) source(v *ir.Value) operand {
	bits, ok := v.Const()
	switch k := v.Type.Elem; {
	case !ok:
		return w.def(v)
	case k == ir.F32 || k == ir.F64:
		return operand{form: floatBits, class: classOf(v), n: bits}
	default:
		return operand{form: integer, class: classOf(v), n: uint64(k.Signed(bits))}
	}
}

// held returns v in a register, for the instructions that take no immediate.
func (w *writer) held(v *ir.Value) operand {
	o := w.source(v)
	if o.form == register {
		return o
	}
	r := w.temp(o.class)
	w.move(r, o)
	return r
}

// guard returns the predicate for an operand that switches an instruction on.
func (w *writer) guard(on *ir.Value) operand {
	if on.IsTrue() {
		return operand{}
	}
	return w.held(on)
}

// list returns the registers of values in braces.
func (w *writer) list(values []*ir.Value) operand {
	var room [64]byte
	text := append(room[:0], '{')
	for i, v := range values {
		if i > 0 {
			text = append(text, ", "...)
		}
		text = w.held(v).appendTo(text)
	}
	return verbatim(string(append(text, '}')))
}

func (w *writer) move(to, from operand) {
	w.line("mov.# #, #", verbatim(classes[to.class].suffix), to, from)
}
