package hostir

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Literal returns the value of some C that needs no evaluation, such as a symbol.
func Literal(kind Kind, text string) *Value {
	return &Value{Type: Type{Kind: kind}, op: literal, text: text}
}

// IntOf returns a constant.
func IntOf[T int | int64](n T) *Value {
	if int64(n) == math.MinInt64 {
		return Literal(Int, "INT64_MIN")
	}
	return Literal(Int, fmt.Sprint(n))
}

// BoolOf returns a constant.
func BoolOf(b bool) *Value { return Literal(Bool, strconv.FormatBool(b)) }

// TextOf returns a constant.
func TextOf(text string) *Value { return Literal(Text, Quote(text)) }

var elemCodes = map[ir.Kind]string{ir.I1: "BOOL", ir.BF16: "BFLOAT", ir.F8E4M3: "F8E4M3", ir.F8E5M2: "F8E5M2"}

// ElemOf returns a constant.
func ElemOf(elem front.Elem) *Value {
	code, special := elemCodes[elem.Kind]
	switch {
	case special:
	case elem.Kind.IsFloat():
		code = "FLOAT"
	case elem.Unsigned:
		code = "UINT"
	default:
		code = "INT"
	}
	return Literal(ElemType, fmt.Sprintf("(tilego_dtype){TILEGO_%s, %d, 1}", code, 8*elem.Kind.Bytes()))
}

// Quote returns any bytes as a C string. It escapes question marks too, which could make a trigraph.
func Quote(text string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(text) {
		switch {
		case c == '\n':
			quoted = append(quoted, `\n`...)
		case c == '\t':
			quoted = append(quoted, `\t`...)
		case c == '"' || c == '\\' || c == '?':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '"'))
}

// Identifier returns any name in the letters that may follow the first of a C identifier.
func Identifier(name string) string {
	var id strings.Builder
	for _, r := range name {
		if r == '_' || '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' {
			id.WriteRune(r)
		} else {
			fmt.Fprintf(&id, "_u%04x", r)
		}
	}
	return id.String()
}

var cTypes = [numKinds]string{
	Status: "int ", Bool: "bool ", Int: "int64_t ", Word: "uint64_t ", Text: "const char *", ElemType: "tilego_dtype ",
	Dims: "const int64_t *", Span: "tilego_span ", Context: "const tilego_context *", Tagged: "tilego_value ",
	Args: "const tilego_value *", Tensor: "const tilego_tensor *", Address: "void *", Pack: "void **", Code: "tilego_code *",
	Layout: "tilego_layout", Guard: "tilego_guard *", Packed: "tilego_packed *",
}

// String returns the C that goes before the name of a variable of type t. In memory, a narrow float is its bits.
func (t Type) String() string {
	if t.Kind != Number && t.Kind != Pointer {
		return cTypes[t.Kind]
	}
	var name string
	switch kind := t.Elem.Kind; {
	case kind == ir.I1:
		name = "bool "
	case kind == ir.F32:
		name = "float "
	case kind == ir.F64 || kind.IsFloat() && t.Kind == Number:
		name = "double "
	case t.Elem.Unsigned || kind.IsFloat():
		name = fmt.Sprintf("uint%d_t ", kind.Bits())
	default:
		name = fmt.Sprintf("int%d_t ", kind.Bits())
	}
	switch {
	case t.Kind == Number:
		return name
	case t.ReadOnly:
		return "const " + name + "*"
	}
	return name + "*"
}

// Prototype returns the head of f's definition.
func (f *Func) Prototype() string {
	var head strings.Builder
	for i, p := range f.params {
		switch {
		case i == 0:
		case p.Type.Kind == Dims || p.Type.Kind == Int || p.Type.Kind == Args || p.Type.Kind == Number && p.Type == f.params[i-1].Type:
			head.WriteString(", ")
		default:
			head.WriteString(",\n    ")
		}
		head.WriteString(p.Type.String() + p.text)
	}
	return fmt.Sprintf("int %s(%s)", f.Name, head.String())
}

// String returns f's definition. A value with one use is printed there, and one with none not at all.
func (f *Func) String() string {
	p := printer{uses: map[*Value]int{}, names: map[*Value]string{}}
	p.count(f.body)
	p.line("%s {", f.Prototype())
	p.indent = "  "
	if p.checks {
		p.line("int status;")
	}
	for _, param := range f.params {
		if p.uses[param] == 0 {
			p.line("(void)%s;", param.text)
		}
	}
	p.block(f.body)
	return p.text.String() + "}\n"
}

type printer struct {
	text   strings.Builder
	indent string
	uses   map[*Value]int
	names  map[*Value]string
	checks bool
}

func (p *printer) count(block []statement) {
	for _, s := range slices.Backward(block) {
		p.count(s.block)
		p.checks = p.checks || s.verb == checks
		used, times := s.values, 1
		if v := s.values[0]; s.verb == defines {
			used, times = v.args, min(p.uses[v], 1)
			if v.op == AddressOf {
				times *= 2 // so that it is a variable
			}
		}
		for _, v := range used {
			p.uses[v] += times
		}
	}
}

func (p *printer) line(format string, args ...any) {
	fmt.Fprintf(&p.text, p.indent+format+"\n", args...)
}

func (p *printer) block(block []statement) {
	for _, s := range block {
		switch v := s.values[0]; s.verb {
		case defines:
			if p.uses[v] > 1 {
				name := fmt.Sprint("v", len(p.names))
				p.line("%v%s = %s;", v.Type, name, p.expression(v))
				p.names[v] = name
			}
		case checks:
			p.line("if ((status = %s)) return status;", p.expression(v))
		case returns:
			p.line("return %s;", p.expression(v))
		case branches:
			outer := p.indent
			p.line("if (%s) {", strings.Join(p.expressions(s.values), " &&\n    "+outer))
			p.indent += "  "
			p.block(s.block)
			p.indent = outer
			p.line("}")
		}
	}
}

func (p *printer) expressions(values []*Value) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = p.expression(v)
	}
	return texts
}

// templates holds the C of the intrinsics that have one form.
var templates = [numOps]string{
	Arg: "%s[%s]", TensorOf: "tilego_tensor_of(%s)", Data: "tilego_data(%s)", Shape: "%s->shape", Strides: "%s->strides",
	Size: "%s[%s]", Integer: "%s", Scratch: "(uint64_t[(%s + 7) / 8]){0}", AddressOf: "&%s",
}

func (p *printer) expression(v *Value) string {
	if name, ok := p.names[v]; ok {
		return name
	}
	args := p.expressions(v.args)
	switch v.op {
	case literal:
		return v.text
	case call:
		return fmt.Sprintf("%s(%s)", v.text, strings.Join(args, ", "))
	case MakePack:
		return fmt.Sprintf("(void *[]){%s}", strings.Join(append(args, "NULL"), ", "))
	case Scalar:
		if v.Type.Elem.Kind.IsFloat() {
			return fmt.Sprintf("tilego_real(%s)", args[0])
		}
		return args[0] + ".as.integer"
	case Bits:
		return bitsOf(args[0], v.args[0].Type)
	}
	return fmt.Sprintf(templates[v.op], []any{args[0], args[len(args)-1]}[:len(args)]...)
}

func bitsOf(x string, t Type) string {
	switch {
	case t.Kind == Pointer:
		return "(uintptr_t)" + x
	case t.Elem.Kind.IsFloat():
		return fmt.Sprintf("tilego_float_bits(%s, %s)", x, ElemOf(t.Elem).text)
	}
	return "(uint64_t)" + x
}
