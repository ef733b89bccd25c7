package mathlib_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/legal"
)

// inCombiner returns a function that reduces rows (x, y) to the named function of x, or of x and y.
func inCombiner(name string, k ir.Kind, n int) *ir.Func {
	signature, _ := mathlib.Lookup(name)
	f := ir.NewFunc(name)
	b := ir.NewBuilder(f)
	pairs := b.Concat(1, f.AddParam("x", ir.Tile(k, n, 1)), f.AddParam("y", ir.Tile(k, n, 1)))
	scan := b.Combine(ir.OpScan, 0, 1, []*ir.Value{pairs}, func(x, y []*ir.Value) []*ir.Value {
		if signature.Args == "if" {
			x[0] = b.Convert(ir.OpFToS, x[0], ir.I32)
		}
		return []*ir.Value{mathlib.Call(b, name, 0, append(x, y...)[:len(signature.Args)]...)}
	})
	f.Body.Yields = []*ir.Value{b.Slice(scan[0], 1, 1, 2)}
	return f
}

// TestShapesAgree takes the functions that branch or loop, on a tile, on scalars, and in a combiner.
func TestShapesAgree(t *testing.T) {
	for _, name := range []string{"sin", "erfinv", "lgamma", "j0", "fmod", "remainder"} {
		for _, k := range floats {
			edges := edgeFloats(k)
			columns := [][]float64{slices.Concat(edges, edges), slices.Repeat([]float64{edges[2], edges[8], 3, -0.7}, len(edges)/2)}
			signature, _ := mathlib.Lookup(name)
			n, args := len(columns[0]), columns[:len(signature.Args)]
			onTile := evaluate(t, build(t, name, k, ir.ShapeOf(n), 0, noMath), args...)
			combined := evaluate(t, legalize(t, inCombiner(name, k, n), noMath), columns...)
			alone := build(t, name, k, ir.Shape{}, 0, noMath)
			for i, want := range onTile {
				if got := evaluate(t, alone, rows(args, i, 1)...)[0]; distance(k, got, want, 0)+distance(k, combined[i], want, 0) > 0 {
					t.Errorf("%s%v in %v is %g on a tile, %g alone and %g in a combiner", name, rows(args, i, 1), k, want, got, combined[i])
				}
			}
		}
	}
}

func TestErrors(t *testing.T) {
	call := func(name string, kind ir.Kind) *ir.Func {
		f := ir.NewFunc(name)
		ir.NewBuilder(f).Value(ir.OpMath, ir.Scalar(kind), ir.Text(name), f.AddParam("x", ir.Scalar(kind)))
		return f
	}
	for want, f := range map[string]*ir.Func{
		"jn loops":                      inCombiner("jn", ir.F32, 1),
		`no function "exq"`:             call("exq", ir.F32),
		"exp is not defined from [i32]": call("exp", ir.I32),
		"pow is not defined from [f32]": call("pow", ir.F32),
	} {
		if err := legal.Legalize(f, noMath); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestExactValues(t *testing.T) {
	var whole, twos, digits, tens []float64
	for n := -149; n < 128; n++ {
		whole, twos = append(whole, float64(n)), append(twos, math.Ldexp(1, n))
	}
	for n := range 11 {
		digits, tens = append(digits, float64(n)), append(tens, math.Pow10(n))
	}
	for name, c := range map[string][2][]float64{
		"exp2": {whole, twos}, "log2": {twos, whole}, "log10": {tens, digits}, "exp10": {digits, tens},
		"exp":    {{0, math.Inf(-1), -1e30}, {1, 0, 0}},
		"tanh":   {{20, -1e30}, {1, -1}},
		"erf":    {{6, -1e30}, {1, -1}},
		"cbrt":   {{27, -1000}, {3, -10}},
		"tgamma": {{1, 2, 5, 8}, {1, 1, 24, 5040}},
	} {
		for _, k := range floats {
			if got := evaluate(t, build(t, name, k, ir.ShapeOf(len(c[0])), 0, noMath), c[0]); !slices.Equal(got, c[1]) {
				t.Errorf("%s%v in %v is %v", name, c[0], k, got)
			}
		}
	}
}

func TestSinglesNeedNoDoubles(t *testing.T) {
	for _, name := range mathlib.Names() {
		for op := range build(t, name, ir.F32, ir.Shape{}, 0, noMath).All() {
			if slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type.Elem == ir.F64 }) {
				t.Errorf("%s in f32 has a %v that gives an f64", name, op.Code)
			}
		}
	}
}

func TestNarrowFloatsComputeInSingle(t *testing.T) {
	x := []float64{-20, -1.5, 0, 0.25, 3, 12}
	for k := ir.F8E4M3; k <= ir.BF16; k++ {
		for i, got := range evaluate(t, build(t, "exp", k, ir.ShapeOf(len(x)), 0, noMath), x) {
			if want := round(k, math.Exp(x[i])); got != want {
				t.Errorf("exp(%g) in %v is %g, want %g", x[i], k, got, want)
			}
		}
	}
}

// TestOverHardware gives a back end four instructions. The interpreter makes them exact, so what shows is the error of
// building on them.
func TestOverHardware(t *testing.T) {
	native := func(op *ir.Op) bool {
		return op.Code != ir.OpMath || slices.Contains([]ir.Attr{ir.Text("exp2"), ir.Text("log2"), ir.Text("sin"), ir.Text("cos")}, op.Attr)
	}
	var x []float64
	for v := 0.001; v < 88; v *= 1.01 {
		x = append(x, round(ir.F32, v))
	}
	for name, growth := range map[string]float64{"exp": 1.25, "exp10": 3, "log": 0, "log10": 0, "tan": 0, "pow": 10} {
		flags, args := ir.Approx, [][]float64{x}
		switch name {
		case "exp":
			flags = 0
		case "pow":
			args = append(args, x)
		}
		f := build(t, name, ir.F32, ir.ShapeOf(len(x)), flags, native)
		if len(f.Body.Ops) > 5 {
			t.Errorf("%s takes %d ops", name, len(f.Body.Ops))
		}
		for i, got := range evaluate(t, f, args...) {
			if d := distance(ir.F32, got, scalar.Reference(name, ir.F32)(x[i], x[i], 0), 0); d > 2+growth*x[i] {
				t.Errorf("%s(%g) is %.1f ULP off", name, x[i], d)
			}
		}
	}
}

func BenchmarkInline(b *testing.B) {
	for _, name := range []string{"exp", "pow", "sin"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f := ir.NewFunc(name)
				x := f.AddParam("x", ir.Tile(ir.F32, 64, 128))
				signature, _ := mathlib.Lookup(name)
				mathlib.Call(ir.NewBuilder(f), name, 0, slices.Repeat([]*ir.Value{x}, len(signature.Args))...)
				if err := legal.Legalize(f, noMath); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
