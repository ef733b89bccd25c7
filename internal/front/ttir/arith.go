package ttir

import (
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// direct lowers an op to the tile IR op that does just the same.
func direct(code ir.Code) valued {
	return func(l *lowerer, op instance) *ir.Value { return same(l, op, code, 0, nil) }
}

// fma lets a GPU use its own instruction for 16-bit floats, as Triton does.
func fma(l *lowerer, op instance) *ir.Value {
	if op.Result().Elem.IsNarrowFloat() {
		return same(l, op, ir.OpFMA, ir.Approx, nil)
	}
	return same(l, op, ir.OpFMA, 0, nil)
}

func same(l *lowerer, op instance, code ir.Code, flags ir.Flags, attr ir.Attr) *ir.Value {
	return l.Emit(&ir.Op{Code: code, Flags: flags, Attr: attr, Args: l.plains(op.args)}, op.Result())[0]
}

// onlyBelowF64 drops flags on f64, which Triton always computes in full.
func onlyBelowF64(op instance, flags ir.Flags) ir.Flags {
	if op.Result().Elem == ir.F64 {
		return 0
	}
	return flags
}

func approximate(code ir.Code) valued {
	return func(l *lowerer, op instance) *ir.Value { return same(l, op, code, onlyBelowF64(op, ir.Approx), nil) }
}

func multiply(l *lowerer, op instance) *ir.Value {
	if l.options.NoFusion {
		return same(l, op, ir.OpMul, 0, nil)
	}
	return same(l, op, ir.OpMul, ir.Fusable, nil)
}

func resize(extend ir.Code) valued {
	return func(l *lowerer, op instance) *ir.Value {
		return l.Resize(extend, l.plain(op.args[0]), op.Result().Elem)
	}
}

func bitcast(l *lowerer, op instance) *ir.Value { return retype(l, l.plain(op.args[0]), op.Result()) }

func retype(l *lowerer, x *ir.Value, t ir.Type) *ir.Value {
	if x.Type == t {
		return x
	}
	return l.Value(ir.OpBitcast, t, nil, x)
}

var roundings = syntax.Enum{Cases: []string{"rtz", "rtne"}, Fallback: "rtne"}

// arithRoundings are the generic form of the options of arith.truncf.
var arithRoundings = syntax.Enum{Cases: []string{"to_nearest_even", "downward", "upward", "toward_zero"}, Fallback: "to_nearest_even"}

func convertFloat(l *lowerer, op instance) *ir.Value {
	x, mode := l.plain(op.args[0]), op.choice("roundingmode", arithRoundings)
	switch {
	case x.Type == op.Result() && x.Type.Elem.IsFloat():
		return x
	case op.choice("rounding", roundings) == "rtz" || op.isSet("toward_zero") || mode == "toward_zero":
		return same(l, op, ir.OpFConvert, ir.TowardZero, nil)
	case mode != "to_nearest_even":
		l.fail("cannot round %s", mode)
	}
	return same(l, op, ir.OpFConvert, 0, nil)
}

func clamp(l *lowerer, op instance) *ir.Value {
	args, lower, upper := l.plains(op.args), ir.OpMaxNum, ir.OpMinNum
	// The cases are numbered 0 and 0xFFFF.
	if nan := op.Attrs.Get("propagateNan"); nan.Text == "65535" || nan.Choice(op.Pos, syntax.Enum{Cases: []string{"none", "all"}}) == "all" {
		lower, upper = ir.OpMax, ir.OpMin
	}
	return l.Arith(upper, l.Arith(lower, args[0], args[1]), args[2])
}

// intPredicates are in the order of ir.Pred.
var intPredicates = syntax.Enum{Cases: strings.Fields("eq ne slt sle sgt sge ult ule ugt uge")}

func compareInts(l *lowerer, op instance) *ir.Value {
	if op.args[0].typ.IR.Elem.IsFloat() {
		l.fail("is not defined on %v", op.args[0].typ)
	}
	return same(l, op, ir.OpCmp, 0, ir.Pred(slices.Index(intPredicates.Cases, op.choice("predicate", intPredicates))))
}

var floatPredicates = syntax.Enum{Cases: strings.Fields("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true")}

// orderedPredicates are those that one comparison decides.
var orderedPredicates = map[string]ir.Pred{"oeq": ir.Eq, "ogt": ir.Gt, "oge": ir.Ge, "olt": ir.Lt, "ole": ir.Le, "une": ir.Ne}

// oppositePredicates gives, for those true of NaN, the predicate that holds exactly when they do not.
var oppositePredicates = map[string]string{"ueq": "one", "ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt", "uno": "ord", "true": "false"}

func compareFloats(l *lowerer, op instance) *ir.Value {
	x, y := l.plain(op.args[0]), l.plain(op.args[1])
	if !x.Type.Elem.IsFloat() {
		l.fail("is not defined on %v", op.args[0].typ)
	}
	return floatPredicate(l, op.choice("predicate", floatPredicates), x, y)
}

func floatPredicate(l *lowerer, name string, x, y *ir.Value) *ir.Value {
	if pred, ok := orderedPredicates[name]; ok {
		return l.Cmp(pred, x, y)
	}
	switch name {
	case "false":
		return l.Bool(x.Type.Shape, false)
	case "one":
		return l.Arith(ir.OpOr, l.Cmp(ir.Lt, x, y), l.Cmp(ir.Gt, x, y))
	case "ord":
		return l.Arith(ir.OpAnd, l.Cmp(ir.Eq, x, x), l.Cmp(ir.Eq, y, y))
	}
	return l.Not(floatPredicate(l, oppositePredicates[name], x, y))
}

func asm(l *lowerer, op instance) []*ir.Value {
	asm := ir.Asm{Text: op.string("asm_string"), Constraints: op.string("constraints"), Pack: op.integer("packed_element"), Pure: op.isSet("pure")}
	return l.Emit(&ir.Op{Code: ir.OpAsm, Attr: asm, Args: l.plains(op.args)}, syntax.PartTypes(op.Types...)...)
}

// gridDependency gives the inline PTX that Triton wrote before it had these ops. No access is moved across it.
func gridDependency(action string) func(*lowerer, instance) {
	return func(l *lowerer, _ instance) {
		l.Emit(&ir.Op{Code: ir.OpAsm, Attr: ir.Asm{Text: "griddepcontrol." + action + ";", Constraints: "=r", Pack: 1}}, ir.Scalar(ir.I32))
	}
}

func library(name string, flags ir.Flags) valued {
	return func(l *lowerer, op instance) *ir.Value {
		l.flatten("takes", op.args, slices.Repeat(op.Types, len(op.args)))
		return mathlib.Call(l.Builder, name, onlyBelowF64(op, flags), l.plains(op.args)...)
	}
}

func extern(l *lowerer, op instance) *ir.Value {
	result, err := mathlib.Libdevice(l.Builder, op.string("symbol"), l.plains(op.args))
	if err != nil {
		l.fail("%v", err)
	}
	return result
}
