package amdgcn

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// value is an operand of LLVM's. It prints with its type.
type value struct{ typ, name string }

func (v value) String() string { return v.typ + " " + v.name }

// like returns an integer of v's type.
func (v value) like(n int) value { return value{v.typ, strconv.Itoa(n)} }

func word(n int) value { return value{"i32", strconv.Itoa(n)} }

func zero(typ string) value { return value{typ, "zeroinitializer"} }

var yes, no = value{"i1", "true"}, value{"i1", "false"}

const globalPointer, sharedPointer = "ptr addrspace(1)", "ptr addrspace(3)"

func integer(bits int) string { return "i" + strconv.Itoa(bits) }

func vector(n int, element string) string {
	if n == 1 {
		return element
	}
	return fmt.Sprintf("<%d x %s>", n, element)
}

var floatTypes = [ir.Ptr]string{ir.F16: "half", ir.BF16: "bfloat", ir.F32: "float", ir.F64: "double"}

// typeOf returns the type in which elements of kind k are held.
func typeOf(k ir.Kind) string {
	switch k {
	case ir.F32, ir.F64:
		return floatTypes[k]
	case ir.Ptr:
		return globalPointer
	}
	return integer(k.Bits())
}

func constant(k ir.Kind, bits uint64) value {
	typ, digits := typeOf(k), strconv.FormatInt(k.Signed(bits), 10)
	switch k {
	case ir.I1:
		return value{typ, strconv.FormatBool(bits != 0)}
	case ir.F32, ir.F64:
		return value{typ, fmt.Sprintf("bitcast (i%d %s to %s)", k.Bits(), digits, typ)}
	case ir.Ptr:
		return value{typ, fmt.Sprintf("inttoptr (i64 %s to %s)", digits, typ)}
	}
	return value{typ, digits}
}

func list(values []value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.String()
	}
	return strings.Join(texts, ", ")
}

func (w *writer) all(values []*ir.Value) []value {
	operands := make([]value, len(values))
	for i, v := range values {
		operands[i] = w.values[v.ID]
	}
	return operands
}

func (w *writer) bind(values []*ir.Value, operands []value) {
	for i, v := range values {
		w.values[v.ID] = operands[i]
	}
}

func (w *writer) fresh(typ string) value {
	w.named++
	return value{typ, "%v" + strconv.Itoa(w.named)}
}

func (w *writer) line(format string, args ...any) {
	w.text = append(fmt.Appendf(append(w.text, '\t'), format, args...), '\n')
}

// let writes an instruction that gives a value of type typ.
func (w *writer) let(typ, format string, args ...any) value {
	v := w.fresh(typ)
	w.text = append(fmt.Appendf(append(w.text, "\t"+v.name+" = "...), format, args...), '\n')
	return v
}

// declare returns the call of an LLVM intrinsic.
func (w *writer) declare(typ, intrinsic string, args ...value) string {
	types := make([]string, len(args))
	for i, arg := range args {
		types[i] = arg.typ
	}
	w.declared[fmt.Sprintf("%s @llvm.%s(%s)", typ, intrinsic, strings.Join(types, ", "))] = true
	return fmt.Sprintf("call %s @llvm.%s(%s)", typ, intrinsic, list(args))
}

func (w *writer) call(typ, intrinsic string, args ...value) value {
	call := w.declare(typ, intrinsic, args...)
	if typ == "void" {
		w.line("%s", call)
		return value{}
	}
	return w.let(typ, "%s", call)
}

// apply calls an intrinsic that is overloaded on the one type of its first operand and its result.
func (w *writer) apply(intrinsic string, args ...value) value {
	return w.call(args[0].typ, intrinsic+suffix(args[0].typ), args...)
}

func suffix(typ string) string {
	switch typ {
	case "float":
		return ".f32"
	case "double":
		return ".f64"
	}
	return "." + typ
}

func (w *writer) binary(instruction string, x, y value) value {
	return w.let(x.typ, "%s %v, %s", instruction, x, y.name)
}

func (w *writer) compare(instruction string, x, y value) value {
	return w.let("i1", "%s %v, %s", instruction, x, y.name)
}

func (w *writer) choose(cond, x, y value) value {
	return w.let(x.typ, "select %v, %v, %v", cond, x, y)
}

func (w *writer) convert(instruction string, x value, typ string) value {
	if x.typ == typ {
		return x
	}
	return w.let(typ, "%s %v to %s", instruction, x, typ)
}

// cast returns the bits of x as another type.
func (w *writer) cast(x value, typ string) value {
	switch {
	case x.typ == typ:
		return x
	case x.typ == globalPointer:
		x = w.convert("ptrtoint", x, "i64")
	case typ == globalPointer:
		return w.convert("inttoptr", w.cast(x, "i64"), typ)
	}
	return w.convert("bitcast", x, typ)
}

func (w *writer) offset(p, bytes value) value {
	return w.let(p.typ, "getelementptr i8, %v, %v", p, bytes)
}

// join returns the bits of parts, the first lowest, as one value of type typ.
func (w *writer) join(parts []value, typ string) value {
	if len(parts) == 1 {
		return w.cast(parts[0], typ)
	}
	element := parts[0].typ
	if element == globalPointer {
		element = "i64"
	}
	whole := value{vector(len(parts), element), "poison"}
	for i, part := range parts {
		whole = w.let(whole.typ, "insertelement %v, %v, i32 %d", whole, w.cast(part, element), i)
	}
	return w.cast(whole, typ)
}

// split undoes join, and gives a part for each of results.
func (w *writer) split(whole value, results []*ir.Value) []value {
	typ, parts := typeOf(results[0].Type.Elem), make([]value, len(results))
	if len(parts) == 1 {
		return []value{w.cast(whole, typ)}
	}
	element := typ
	if element == globalPointer {
		element = "i64"
	}
	whole = w.cast(whole, vector(len(parts), element))
	for i := range parts {
		parts[i] = w.cast(w.let(element, "extractelement %v, i32 %d", whole, i), typ)
	}
	return parts
}
