package mathlib

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// Signature spells the types of a function, a letter each: f is its float, of any one width, and i is an i32.
type Signature struct{ Args, Result string }

// functions lists every name that an OpMath may have. The names mean what they do in C and CUDA.
var functions = []struct {
	Signature
	names string
}{
	{Signature{"f", "f"}, "exp exp2 exp10 expm1 log log2 log10 log1p logb rcp rsqrt cbrt rcbrt round " +
		"sin cos tan sinpi cospi asin acos atan sinh cosh tanh asinh acosh atanh " +
		"erf erfc erfcx erfinv erfcinv normcdf normcdfinv lgamma tgamma j0 j1 y0 y1 i0 i1 sqrt_rz sqrt_rd sqrt_ru"},
	{Signature{"ff", "f"}, "pow atan2 hypot rhypot fmod remainder nextafter copysign fdim " +
		"add_rz add_rd add_ru mul_rz mul_rd mul_ru div_rz div_rd div_ru"},
	{Signature{"fff", "f"}, "fma_rz fma_rd fma_ru"},
	{Signature{"fi", "f"}, "ldexp powi"},
	{Signature{"if", "f"}, "jn yn"},
	{Signature{"f", "i"}, "ilogb"},
}

// Names returns the names of all functions.
func Names() []string {
	var names []string
	for _, group := range functions {
		names = append(names, strings.Fields(group.names)...)
	}
	return names
}

// Lookup returns the signature of the named function.
func Lookup(name string) (Signature, bool) {
	for _, group := range functions {
		for known := range strings.SplitSeq(group.names, " ") {
			if known == name {
				return group.Signature, true
			}
		}
	}
	return Signature{}, false
}

// Float returns the kind of float at which a call with args is made.
func (s Signature) Float(args []*ir.Value) ir.Kind {
	return args[strings.IndexByte(s.Args, 'f')].Type.Elem
}

// Kinds returns the kinds of the arguments and of the result of a call at the given float.
func (s Signature) Kinds(float ir.Kind) (args []ir.Kind, result ir.Kind) {
	return kindsOf(s.Args, float), kindsOf(s.Result, float)[0]
}

// kindsOf reads the letters of a signature. Libdevice's also have l for an i64 and s for an f32.
func kindsOf(letters string, float ir.Kind) []ir.Kind {
	kinds := make([]ir.Kind, len(letters))
	for i, letter := range letters {
		kinds[i] = [...]ir.Kind{float, ir.I32, ir.I64, ir.F32}[strings.IndexRune("fils", letter)]
	}
	return kinds
}

func argKinds(args []*ir.Value) []ir.Kind {
	kinds := make([]ir.Kind, len(args))
	for i, arg := range args {
		kinds[i] = arg.Type.Elem
	}
	return kinds
}

// Check reports whether an OpMath names a function and has its types.
func Check(op *ir.Op) error {
	name := string(op.Attr.(ir.Text))
	s, ok := Lookup(name)
	if !ok {
		return fmt.Errorf("the maths library has no function %q", name)
	}
	got := argKinds(op.Args)
	if len(got) == len(s.Args) && s.Float(op.Args).IsFloat() {
		if args, result := s.Kinds(s.Float(op.Args)); slices.Equal(got, args) && op.Result().Type.Elem == result {
			return nil
		}
	}
	return fmt.Errorf("%s is not defined from %v to %v", name, got, op.Result().Type.Elem)
}

// Call emits an OpMath. Its arguments have one shape, and flags is zero or Approx.
func Call(b *ir.Builder, name string, flags ir.Flags, args ...*ir.Value) *ir.Value {
	s, ok := Lookup(name)
	if !ok {
		panic("mathlib: no function " + name)
	}
	_, result := s.Kinds(s.Float(args))
	op := &ir.Op{Code: ir.OpMath, Flags: flags, Attr: ir.Text(name), Args: slices.Clone(args)}
	return b.Emit(op, args[0].Type.WithElem(result))[0]
}
