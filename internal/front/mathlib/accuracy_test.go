package mathlib_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/legal"
	"github.com/tilego/tilego/internal/opt"
)

var floats = []ir.Kind{ir.F32, ir.F64}

var samples = flag.Int("samples", 4000, "random inputs for each function and type")

// bound is a row of the manual's table.
type bound struct {
	ulps     map[ir.Kind]float64
	absolute string // where the ULP is never less than that of 1
}

// documentedBounds reads the bounds from the manual, so that it cannot promise what is not tested.
func documentedBounds(t *testing.T) map[string]bound {
	t.Helper()
	text, err := os.ReadFile("../../../docs/accuracy.md")
	if err != nil {
		t.Fatal(err)
	}
	bounds := map[string]bound{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*`) \\| ([0-9.]+) \\| ([0-9.]+) \\| ?(.*?) \\|").FindAllStringSubmatch(string(text), -1) {
		single, _ := strconv.ParseFloat(row[2], 64)
		double, _ := strconv.ParseFloat(row[3], 64)
		for name := range strings.SplitSeq(strings.ReplaceAll(row[1], "`", ""), ", ") {
			bounds[name] = bound{map[ir.Kind]float64{ir.F32: single, ir.F64: double}, row[4]}
		}
	}
	return bounds
}

func noMath(op *ir.Op) bool { return op.Code != ir.OpMath }

// build returns the legalized call of a function on values of one shape.
func build(t testing.TB, name string, kind ir.Kind, shape ir.Shape, flags ir.Flags, native func(*ir.Op) bool) *ir.Func {
	t.Helper()
	signature, _ := mathlib.Lookup(name)
	f := ir.NewFunc(name)
	kinds, _ := signature.Kinds(kind)
	for _, k := range kinds {
		f.AddParam("", ir.Scalar(k).WithShape(shape))
	}
	f.Body.Yields = []*ir.Value{mathlib.Call(ir.NewBuilder(f), name, flags, f.Body.Params...)}
	return legalize(t, f, native)
}

func legalize(t testing.TB, f *ir.Func, native func(*ir.Op) bool) *ir.Func {
	t.Helper()
	if err := legal.Legalize(f, native); err != nil {
		t.Fatal(err)
	}
	opt.Clean(f)
	if err := ir.Verify(f); err != nil {
		t.Fatalf("%s: %v", f.Name, err)
	}
	return f
}

// evaluate runs f on columns of numbers.
func evaluate(t testing.TB, f *ir.Func, columns ...[]float64) []float64 {
	t.Helper()
	args := make([][]uint64, len(columns))
	for i, column := range columns {
		for _, x := range column {
			args[i] = append(args[i], toBits(f.Body.Params[i].Type.Elem, x))
		}
	}
	results, err := interp.Call(t.Context(), f, args, nil, interp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var numbers []float64
	for _, bits := range results[0] {
		numbers = append(numbers, fromBits(f.Body.Yields[0].Type.Elem, bits))
	}
	return numbers
}

func toBits(k ir.Kind, x float64) uint64 {
	if k.IsFloat() {
		return scalar.FromFloat(k, x)
	}
	return k.Wrap(uint64(int64(x)))
}

func fromBits(k ir.Kind, bits uint64) float64 {
	if k.IsFloat() {
		return scalar.ToFloat(k, bits)
	}
	return float64(k.Signed(bits))
}

func round(k ir.Kind, x float64) float64 { return scalar.ToFloat(k, scalar.FromFloat(k, x)) }

// distance returns how many ULP of kind k got is from want, where a ULP is at least that of floor. An infinity counts as
// the next number after the greatest. Zeros must agree in sign, and NaN only with NaN.
func distance(k ir.Kind, got, want, floor float64) float64 {
	digits, least, most := 52, -1022, math.MaxFloat64
	if k == ir.F32 {
		digits, least, most = 23, -126, math.MaxFloat32
	}
	switch {
	case math.IsNaN(got) && math.IsNaN(want):
		return 0
	case math.IsNaN(got), math.IsNaN(want), floor == 0 && got == 0 && want == 0 && math.Signbit(got) != math.Signbit(want):
		return math.Inf(1)
	case math.IsInf(got, 0) && got == round(k, want):
		return 0
	}
	clamp := func(x float64) float64 { return max(-most, min(x, most)) }
	ulp := math.Ldexp(1, max(math.Ilogb(max(math.Abs(clamp(want)), floor)), least)-digits)
	if math.IsInf(got, 0) || math.IsInf(want, 0) {
		return math.Abs(clamp(got)-clamp(want))/ulp + 1
	}
	return math.Abs(got-want) / ulp
}

func edgeFloats(k ir.Kind) []float64 {
	var list []float64
	for _, x := range []float64{
		0, 5e-324, 1e-310, 0x1p-1022, 0x1p-149, 1e-40, 0x1p-126, 1e-20, 0.25, 0.5, 1 - 0x1p-24, 1 - 0x1p-53, 1, 1 + 0x1p-23, 1.5,
		math.Pi / 2, 2, 2.5, 3, math.Pi, 5, 8, 10, 35, 88.72, 89.4, 103.9, 127, 149, 171.6, 709.78, 710.4, 745.1, 1000, 1023, 1074,
		1<<23 + 1, 1<<52 + 1, 0x1.f37c8ap95, 0x1.6ac5b262ca1ffp849, // the last two are the nearest to multiples of π/2
		1e20, math.MaxFloat32, 1e300, math.MaxFloat64, math.Inf(1), math.NaN(),
	} {
		list = append(list, round(k, x), round(k, -x))
	}
	return list
}

// randomFloat draws from all floats, from the binades where functions change, and from near whole numbers and multiples of π/2.
func randomFloat(random *rand.Rand, k ir.Kind) float64 {
	uniform := 2*random.Float64() - 1
	switch random.IntN(8) {
	case 0, 1:
		return scalar.ToFloat(k, k.Wrap(random.Uint64()))
	case 2:
		return round(k, float64(random.IntN(7)-3)+math.Ldexp(uniform, -random.IntN(54)))
	case 3:
		return round(k, math.Pi/2*math.Round(math.Ldexp(uniform, random.IntN(34))))
	case 4:
		return round(k, math.Ldexp(uniform, random.IntN(80)-40))
	}
	return round(k, math.Ldexp(uniform, random.IntN(11)))
}

// inputs returns a column for each argument: pairs of edges, and then n random rows.
func inputs(name string, k ir.Kind, n int) [][]float64 {
	signature, _ := mathlib.Lookup(name)
	random, columns := rand.New(rand.NewPCG(1, uint64(k))), make([][]float64, len(signature.Args))
	integers := []float64{0, 1, -1, 2, 3, -3, 7, 20}
	if signature.Args == "fi" {
		integers = append(integers, -150, 300, -1075, 2100, 1<<24+1, math.MaxInt32, math.MinInt32)
	}
	edges := map[byte][]float64{'f': edgeFloats(k), 'i': integers}
	rows := 1
	for _, letter := range []byte(signature.Args[:min(len(columns), 2)]) {
		rows *= len(edges[letter])
	}
	for row := range rows + n {
		place := row
		for i, letter := range []byte(signature.Args) {
			list := edges[letter]
			x := list[place%len(list)]
			place /= len(list)
			switch {
			case row < rows && i < 2:
			case row < rows:
				x = list[random.IntN(len(list))]
			case i == 2 && row%2 == 0: // the addend of an fma cancels
				x = round(k, -columns[0][row]*columns[1][row])
			case letter == 'f':
				x = randomFloat(random, k)
			case signature.Args == "fi":
				x = math.Round(math.Ldexp(random.NormFloat64(), random.IntN(11)))
			default:
				x = float64(random.IntN(21))
			}
			columns[i] = append(columns[i], x)
		}
	}
	return columns
}

// worst returns the greatest error of got, and its arguments.
func worst(name string, k ir.Kind, b bound, columns [][]float64, got []float64) (most float64, at [3]float64) {
	reference := scalar.Reference(name, k)
	for row := range got {
		var x [3]float64
		for i, column := range columns {
			x[i] = column[row]
		}
		want, floor := reference(x[0], x[1], x[2]), 0.0
		switch {
		case name == "ilogb":
			want = max(math.MinInt32, min(want, math.MaxInt32))
		case b.ulps[k] == 0:
			want = round(k, want)
		case b.absolute == "everywhere", b.absolute == "x < 0" && x[0] < 0, b.absolute == "beyond ±n" && math.Abs(x[1]) > x[0]:
			floor = 1
		}
		if d := distance(k, got[row], want, floor); d > most {
			most, at = d, x
		}
	}
	return most, at
}

func TestAccuracy(t *testing.T) {
	bounds := documentedBounds(t)
	if len(bounds) != len(mathlib.Names()) {
		t.Errorf("the manual lists %d functions, but the library has %d", len(bounds), len(mathlib.Names()))
	}
	const tile = 500
	for _, name := range mathlib.Names() {
		t.Run(name, func(t *testing.T) {
			for _, k := range floats {
				columns := inputs(name, k, *samples)
				f := build(t, name, k, ir.ShapeOf(tile), 0, noMath)
				var got []float64
				for start := 0; start+tile <= len(columns[0]); start += tile {
					got = append(got, evaluate(t, f, rows(columns, start, tile)...)...)
				}
				most, at := worst(name, k, bounds[name], columns, got)
				t.Logf("%s %v: %.2f ULP at %v", name, k, most, at[:len(columns)])
				if most > bounds[name].ulps[k] {
					t.Errorf("%v: the manual promises %g ULP", k, bounds[name].ulps[k])
				}
			}
		})
	}
}

func rows(columns [][]float64, start, n int) [][]float64 {
	part := slices.Clone(columns)
	for i := range part {
		part[i] = part[i][start : start+n]
	}
	return part
}
