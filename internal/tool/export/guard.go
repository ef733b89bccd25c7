package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/tool/export/hostir"
)

// formulas holds the C of the ops that a guard may have. The operands are $x, $y and $z with zeros above their bits, or
// $X and $Y with their signs extended, and $w is the width of the first. None may trap or be undefined.
var formulas = map[ir.Code]string{
	ir.OpAdd: "$x + $y", ir.OpSub: "$x - $y", ir.OpMul: "$x * $y", ir.OpNeg: "-$x", ir.OpAbs: "$X < 0 ? -$x : $x",
	ir.OpSDiv: "!$y ? 0 : $Y == -1 ? -$x : (uint64_t)($X / $Y)", ir.OpUDiv: "$y ? $x / $y : 0",
	ir.OpSRem: "!$y || $Y == -1 ? 0 : $X % $Y", ir.OpURem: "$y ? $x % $y : 0",
	ir.OpAnd: "$x & $y", ir.OpOr: "$x | $y", ir.OpXor: "$x ^ $y",
	ir.OpShl: "$y < $w ? $x << $y : 0", ir.OpLShr: "$y < $w ? $x >> $y : 0", ir.OpAShr: "$X >> ($y < $w ? $y : 63)",
	ir.OpSMin: "$X < $Y ? $x : $y", ir.OpSMax: "$X < $Y ? $y : $x", ir.OpUMin: "$x < $y ? $x : $y", ir.OpUMax: "$x < $y ? $y : $x",
	ir.OpClz: "$x ? __builtin_clzll($x) - (64 - $w) : $w", ir.OpPopCount: "__builtin_popcountll($x)",
	ir.OpSelect: "$x ? $y : $z", ir.OpSExt: "$X", ir.OpZExt: "$x", ir.OpNarrow: "$x", ir.OpBitcast: "$x",
	ir.OpAddPtr: "$x + (uint64_t)$Y * $size",
}

var comparisons = [...]string{
	ir.Eq: "$X == $Y", ir.Ne: "$X != $Y", ir.Lt: "$X < $Y", ir.Le: "$X <= $Y", ir.Gt: "$X > $Y", ir.Ge: "$X >= $Y",
	ir.ULt: "$x < $y", ir.ULe: "$x <= $y", ir.UGt: "$x > $y", ir.UGe: "$x >= $y",
}

// formulaOf returns the C of an elementwise op, or "". Of floats it only compares the two kinds that C has.
func formulaOf(op *ir.Op) string {
	switch k := op.Args[0].Type.Elem; {
	case op.Code == ir.OpCmp && (!k.IsFloat() || k == ir.F32 || k == ir.F64):
		return comparisons[op.Attr.(ir.Pred)]
	case k.IsFloat():
		return ""
	}
	return formulas[op.Code]
}

func hasFormula(op *ir.Op) bool { return formulaOf(op) != "" }

// preconditions returns the tilego_guard of a guard's assertions, or nil if it has none.
func (c *codes) preconditions(guard *ir.Func) *hostir.Value {
	f := guard.Clone()
	f.Body.Yields = nil
	return c.guard(f)
}

// proofs returns the tilego_guard of the claims that hold, or nil if they do in every launch.
func (c *codes) proofs(guard *ir.Func, holds []bool) *hostir.Value {
	f := guard.Clone()
	f.Body.Ops = slices.DeleteFunc(f.Body.Ops, func(op *ir.Op) bool { return op.Code == ir.OpAssert })
	b := ir.Builder{Func: f, Block: f.Body}
	for i, claim := range f.Body.Yields {
		if holds[i] {
			b.Do(ir.OpAssert, ir.Text("not proved"), claim)
		}
	}
	f.Body.Yields = nil
	return c.guard(f)
}

// guard defines a C function that returns the message of the first assertion of f that fails.
func (c *codes) guard(f *ir.Func) *hostir.Value {
	for op := range f.All() {
		if op.Code == ir.OpAssert {
			op.Args = op.Args[:1] // the message shows no values
		}
	}
	opt.Clean(f)
	if len(f.Body.Ops) == 0 {
		return nil
	}
	f = f.Clone() // numbers the values anew, so that equal guards have one text
	var body strings.Builder
	define := func(v *ir.Value, formula string) {
		fmt.Fprintf(&body, "  uint64_t v%d = tilego_wrap(%s, %d);\n", v.ID, formula, v.Type.Elem.Bits())
	}
	uses := f.UseCounts()
	for i, param := range f.Body.Params {
		if uses[param.ID] > 0 {
			define(param, fmt.Sprintf("*(uint64_t *)args[%d]", i))
		}
	}
	for _, op := range f.Body.Ops {
		switch op.Code {
		case ir.OpAssert:
			message := diag.Errorf(op.Pos, "%s", string(op.Attr.(ir.Text))).Error()
			fmt.Fprintf(&body, "  if (!v%d) return %s;\n", op.Args[0].ID, hostir.Quote(message))
		case ir.OpConst:
			bits, _ := op.Result().Const()
			define(op.Result(), fmt.Sprintf("%#xu", bits))
		default:
			define(op.Result(), operandsOf(op).Replace(formulaOf(op)))
		}
	}
	text := fmt.Sprintf("static const char *%s(void **args) {\n  (void)args;\n%s  return NULL;\n}\n\n", self, &body)
	return hostir.Literal(hostir.Guard, c.define("guard", text))
}

func operandsOf(op *ir.Op) *strings.Replacer {
	first := op.Args[0].Type
	pairs := []string{"$w", fmt.Sprint(first.Elem.Bits())}
	if op.Code == ir.OpAddPtr {
		pairs = append(pairs, "$size", fmt.Sprint(first.Pointee.Bytes()))
	}
	for i, v := range op.Args {
		reader := "signed"
		if v.Type.Elem.IsFloat() {
			reader = "float_of"
		}
		pairs = append(pairs, "$"+"xyz"[i:i+1], fmt.Sprint("v", v.ID))
		pairs = append(pairs, "$"+"XYZ"[i:i+1], fmt.Sprintf("tilego_%s(v%d, %d)", reader, v.ID, v.Type.Elem.Bits()))
	}
	return strings.NewReplacer(pairs...)
}
