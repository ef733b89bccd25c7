package visa

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/gpu/thread"
)

// printer writes instructions, and collects the declarations that they need.
type printer struct {
	*program
	declarations []byte
	declared     map[view]bool
	flagSizes    map[int]int

	wrapped bool // the inputs are operands of inline assembly
}

// view is a variable as one type, from some byte on. Each has a name of its own in the text.
type view struct {
	of     *variable
	typ    dataType
	offset int
}

func newPrinter(p *program) *printer {
	return &printer{program: p, declared: map[view]bool{}, flagSizes: map[int]int{}}
}

// file returns a whole kernel. The first register holds the program's number, the next the lanes' thread numbers, and
// those after it the grid's sizes and the parameters.
func (p *program) file(k *thread.Kernel) []byte {
	w := newPrinter(p)
	code := w.body()
	text := fmt.Appendf(nil, "// threads=%d shared=%d\n// finalizer: -enableHalfLSC -TotalGRFNum %d\n", k.Warps*p.lanes, k.SharedBytes, p.registerFile(k.Warps))
	text = fmt.Appendf(text, ".version 4.1\n.kernel %q\n%s", entryName(k), w.declarations)
	offset := p.register
	for i, o := range p.inputs {
		size := o.of.bytes
		offset = (offset + size - 1) / size * size
		text = fmt.Appendf(text, ".input v%d offset=%d size=%d\n", o.of.id, offset, size)
		offset += size
		if i == inputThreads {
			offset = p.roundUp(offset)
		}
	}
	text = fmt.Appendf(text, ".kernel_attr Target=\"3d\"\n.kernel_attr SimdSize=%d\n.kernel_attr PerThreadInputSize=%d\n", p.lanes, p.register)
	return fmt.Appendf(text, ".kernel_attr SLMSize=%d\n.function \"main\"\nmain:\n%s\tret (M1, 1)\n", (k.SharedBytes+1023)/1024, code)
}

// entryName returns the kernel's name in the letters that vISA allows.
func entryName(k *thread.Kernel) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, k.Func.Name)
}

func (w *printer) body() (code []byte) {
	for i, o := range w.inputs {
		w.declared[view{of: o.of, typ: numTypes}] = true
		if w.wrapped {
			w.declare("v%d v_type=G type=%v num_elts=%d alias=<$%d, 0>", o.of.id, o.typ, o.count, i)
		} else {
			w.declare("v%d v_type=G type=%v num_elts=%d align=%s", o.of.id, o.typ, o.count, w.alignmentName(o.of))
		}
	}
	for _, in := range w.code {
		if in.op != opLabel {
			code = append(code, '\t')
		}
		code = append(w.inst(code, in), '\n')
	}
	for _, id := range slices.Sorted(maps.Keys(w.flagSizes)) {
		w.declare("F%d v_type=P num_elts=%d", id, w.flagSizes[id])
	}
	for id := range min(w.addresses, maxFlags) {
		w.declare("A%d v_type=A num_elts=%d", id, w.lanes)
	}
	return code
}

func (w *printer) declare(format string, args ...any) {
	w.declarations = append(fmt.Appendf(append(w.declarations, ".decl "...), format, args...), '\n')
}

func (w *printer) alignmentName(v *variable) string {
	if v.bytes >= w.register {
		return "GRF"
	}
	return map[int]string{1: "byte", 2: "word", 4: "dword", 8: "qword", 16: "oword", 32: "hword"}[v.bytes]
}

func (w *printer) inst(text []byte, in *inst) []byte {
	row := in.row()
	if in.guard.form != absent {
		text = append(text, '(')
		if in.guard.mod != 0 {
			text = append(text, '!')
		}
		text = append(w.operand(text, in, in.guard, &rule{}), ") "...)
	}
	text = append(text, row.name...)
	for i := 0; i < len(row.syntax); i++ {
		switch c := row.syntax[i]; c {
		case '#':
			if in.saturate {
				text = append(text[:len(text)-1], ".sat "...)
			}
			text = strconv.AppendInt(append(text, "(M"...), int64(in.first/4+1), 10)
			if in.noMask {
				text = append(text, "_NM"...)
			}
			text = append(strconv.AppendInt(append(text, ", "...), int64(in.size), 10), ')')
		case '@':
			text = fmt.Appendf(text, "flat[%s]:a%d", w.operand(nil, in, in.operands[lscAddress], &addresses), 8*in.operands[lscAddress].typ.bytes())
		case '$':
			i++
			switch n := strings.IndexByte("0123456789ab", row.syntax[i]); {
			case n < 0:
				text = w.operand(text, in, in.result, &row.result)
			case n < len(in.operands):
				text = w.operand(text, in, in.operands[n], &row.operands[n])
			default:
				text = w.operand(text, in, operand{}, nil)
			}
		default:
			text = append(text, c)
		}
	}
	return text
}

func (w *printer) operand(text []byte, in *inst, o operand, r *rule) []byte {
	switch o.form {
	case absent:
		return append(text, "%null"...)
	case keyword:
		return append(text, o.text...)
	case immediate:
		return append(append(strconv.AppendUint(append(text, "0x"...), o.bits, 16), ':'), o.typ.String()...)
	case flags:
		w.flagSizes[o.of.id] = max(w.flagSizes[o.of.id], in.first+in.size, o.count)
		return strconv.AppendInt(append(text, 'F'), int64(o.of.id), 10)
	case pointers:
		return fmt.Appendf(text, "A%d(0)<1>", o.of.id)
	case indirect:
		return fmt.Appendf(text, "r[A%d(0),0]<1,0>:%v", o.of.id, o.typ)
	}
	switch {
	case in.op == opLifetime:
		return w.name(text, view{o.of, typeUD, 0})
	case r.category == raw:
		return w.name(text, view{o.of, o.typ, o.offset})
	}
	text = append(text, [...]string{0: "", negated: "(-)", absolute: "(abs)", negated | absolute: "(-abs)"}[o.mod]...)
	text = append(w.name(text, view{o.of, o.typ, 0}), '(')
	text = append(strconv.AppendInt(text, int64(o.offset/w.register), 10), ',')
	text = append(strconv.AppendInt(text, int64(o.offset%w.register/o.typ.bytes()), 10), ")<"...)
	stride := int64(o.pitch / o.typ.bytes())
	if in.size == 1 {
		stride = 0
	}
	if r == &in.row().result {
		return append(strconv.AppendInt(text, max(stride, 1), 10), '>')
	}
	return append(strconv.AppendInt(text, stride, 10), ";1,0>"...)
}

// name appends a view's name, and declares it the first time. A variable itself is of dwords, unless it is an input.
func (w *printer) name(text []byte, v view) []byte {
	start, isInput := len(text), w.declared[view{of: v.of, typ: numTypes}]
	if v.of.fixed == controlRegister {
		return append(text, controlRegister...)
	}
	text = strconv.AppendInt(append(text, 'v'), int64(v.of.id), 10)
	isAlias := v.typ != typeUD || v.offset != 0 || isInput || v.of.fixed != ""
	if isAlias {
		text = append(text, v.typ.String()...)
	}
	if v.offset != 0 {
		text = strconv.AppendInt(text, int64(v.offset), 10)
	}
	if w.declared[v] {
		return text
	}
	w.declared[v] = true
	where := "align=" + w.alignmentName(v.of)
	switch {
	case v.of.fixed != "":
		where = fmt.Sprintf("alias=<%s, 0>", v.of.fixed)
	case isInput:
		where = fmt.Sprintf("alias=<v%d, 0>", v.of.id)
	case isAlias:
		where = fmt.Sprintf("alias=<%s, %d>", w.name(nil, view{v.of, typeUD, 0}), v.offset)
	}
	w.declare("%s v_type=G type=%v num_elts=%d %s", text[start:], v.typ, (v.of.bytes-v.offset)/v.typ.bytes(), where)
	return text
}
