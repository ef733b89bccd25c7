package codegen

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
)

// value writes the code for an expression, unless the frame has it.
func (f *frame) value(e *fuse.Expr) value {
	if _, ok := f.values[e]; !ok {
		f.define(e, f.compute(e))
	}
	return f.values[e]
}

func (f *frame) define(e *fuse.Expr, x value) {
	if narrow, ok := f.rounded[e]; ok {
		x = f.convert(x, narrow)
	}
	f.values[e] = x
}

func (f *frame) compute(e *fuse.Expr) (x value) {
	switch e.Kind {
	case fuse.Scalar:
		return f.scalar(e)
	case fuse.Load:
		return f.load(e.Access)
	case fuse.Index:
		x = f.convert(f.form(e.Address), e.Elem)
	case fuse.Inside:
		x = allOf(f.holds(e.Guards))
	case fuse.Elementwise:
		var ok bool
		if !f.GPU() {
			x, ok = f.loadPadded(e)
		}
		if !ok {
			x = f.elementwise(e)
		}
	default:
		panic(fmt.Sprintf("an expression of kind %d is used outside its kernel's loops", e.Kind))
	}
	x.text = f.let("%s", x.text)
	return x
}

// wide returns the type in which arithmetic on e is done.
func wide(e prim.Elem) prim.Elem {
	if e.IsNarrow() {
		return prim.Float32
	}
	return e
}

func (f *frame) scalar(e *fuse.Expr) value {
	if number := e.Elem.Float(e.Bits); e.Bits == 0 || number == 1 || number == -1 {
		return f.literal(e.Elem, e.Bits)
	}
	if _, ok := f.scalars[e]; !ok {
		f.scalars[e] = value{text: f.param(goType(e.Elem), Arg{Elem: e.Elem, Bits: e.Bits}), elem: e.Elem}
	}
	return f.scalars[e]
}

// literal declares a variable, since Go refuses constant expressions that wrap or divide by zero.
func (w *writer) literal(e prim.Elem, bits uint64) value {
	switch {
	case e == prim.Bool:
		return value{text: w.let("%t", bits != 0), elem: e}
	case e.IsUnsigned():
		return value{text: w.let("%v(%d)", e, bits), elem: e}
	case e.IsInt():
		return value{text: w.let("%v(%d)", e, e.Int(bits)), elem: e}
	}
	return value{text: w.let("tl.Bitcast[%s](uint%d(%#x))", goType(e), 8*e.Bytes(), bits), elem: e}
}

func (w *writer) convert(x value, to prim.Elem) value {
	switch {
	case x.elem == to:
	case to == prim.Bool:
		x.text = "(" + x.text + " != 0)"
	case x.elem == prim.Bool:
		x.text = fmt.Sprintf("tl.Where[%s](%s, 1, 0)", goType(to), x.text)
	default:
		x.text = goType(to) + "(" + x.text + ")"
	}
	x.elem = to
	return x
}

var spellings = [prim.NumOps]string{
	prim.Add: "%s + %s", prim.Sub: "%s - %s", prim.Mul: "%s * %s", prim.Div: "%s / %s", prim.Rem: "%s %% %s",
	prim.Min: "min(%s, %s)", prim.Max: "max(%s, %s)", prim.And: "%s & %s", prim.Or: "%s | %s", prim.Xor: "%s ^ %s",
	prim.Shl: "%s << %s", prim.Shr: "%s >> %s", prim.Equal: "%s == %s", prim.Less: "%s < %s", prim.LessEqual: "%s <= %s",
	prim.Neg: "-%s", prim.Abs: "tl.Abs(%s)", prim.Clz: "tl.LeadingZeros(%s)", prim.PopCount: "tl.OnesCount(%s)",
	prim.Floor: "tl.Floor(%s)", prim.Ceil: "tl.Ceil(%s)", prim.Trunc: "tl.Trunc(%s)", prim.RoundEven: "tl.RoundToEven(%s)", prim.Sqrt: "tl.Sqrt(%s)",
}

var logic = [prim.NumOps]string{prim.And: "%s && %s", prim.Or: "%s || %s", prim.Xor: "%s != %s", prim.Equal: "%s == %s"}

// binary applies an op, in float32 for narrow floats.
func (w *writer) binary(op prim.Op, x, y value) value {
	elem, spelling := wide(x.elem), spellings[op]
	if elem == prim.Bool {
		spelling = logic[op]
		if !x.isTile { // after a scalar, && would branch
			x, y = y, x
		}
	}
	return value{fmt.Sprintf(spelling, w.convert(x, elem).text, w.convert(y, elem).text), elem, x.isTile || y.isTile}
}

// isExact reports whether an op gives quite another result if its arguments are not rounded to their type.
func isExact(op prim.Op) bool {
	return slices.Contains([]prim.Op{prim.Equal, prim.Less, prim.LessEqual, prim.Bitcast, prim.Floor, prim.Ceil, prim.Trunc, prim.RoundEven}, op)
}

func (f *frame) elementwise(e *fuse.Expr) value {
	args := make([]value, len(e.Args))
	for i, arg := range e.Args {
		if i == 1 && isCheaperKnown(e.Op, arg) {
			args[i] = f.literal(arg.Elem, arg.Bits)
			continue
		}
		args[i] = f.value(arg)
		if isExact(e.Op) || e.Op == prim.Convert && !e.Elem.IsFloat() || arg.Elem.IsFloat() && arg.Elem.Bytes() == 1 {
			args[i] = f.convert(args[i], arg.Elem)
		}
	}
	x, y := args[0], args[len(args)-1]
	result := value{elem: wide(e.Elem), isTile: slices.ContainsFunc(args, func(x value) bool { return x.isTile })}
	if text, ok := f.approximate(e, x, y); ok {
		result.text = text
		return result
	}
	switch op := e.Op; {
	case op == prim.Convert:
		return f.convert(x, e.Elem)
	case op == prim.Bitcast:
		result.text, result.elem = fmt.Sprintf("tl.Bitcast[%s](%s)", goType(e.Elem), x.text), e.Elem
	case op == prim.Select:
		if args[1].elem == y.elem {
			result.elem = y.elem
		}
		result.text = fmt.Sprintf("tl.Where(%s, %s, %s)", x.text, f.convert(args[1], result.elem).text, f.convert(y, result.elem).text)
	case op == prim.Math:
		texts := make([]string, len(args))
		for i, arg := range args {
			texts[i] = f.convert(arg, result.elem).text
		}
		result.text = "tl." + prim.MathFunctions[e.Name].Go + "(" + list(texts) + ")"
	case len(args) == 1:
		result.text = fmt.Sprintf(spellings[op], f.convert(x, result.elem).text)
	default:
		if (op == prim.Div || op == prim.Rem) && e.Elem.IsInt() {
			y.text = fmt.Sprintf("tl.Where(%s == 0, 1, %s)", y.text, y.text)
		}
		// A product that fused with the subtraction of its row's maximum would leave its rounding error, and not zero.
		if op == prim.Sub && e.Elem.IsFloat() && e.Args[0].Kind == fuse.Elementwise && e.Args[0].Op == prim.Mul && e.Args[1].Kind != fuse.Scalar {
			x.text = fmt.Sprintf("%s(%s)", goType(x.elem), x.text)
		}
		result.text = f.binary(op, x, y).text
	}
	return result
}

// isCheaperKnown reports whether a second operand is a count of a shift, or an integer divisor that is one.
func isCheaperKnown(op prim.Op, y *fuse.Expr) bool {
	divides := (op == prim.Div || op == prim.Rem) && y.Elem.IsInt() && y.Bits&(y.Bits-1) == 0
	return y.Kind == fuse.Scalar && (op == prim.Shl || op == prim.Shr || divides)
}
