package mathlib_test

import (
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

var kindNamed = map[string]ir.Kind{"i32": ir.I32, "i64": ir.I64, "f32": ir.F32, "f64": ir.F64}

// symbols builds a call of each function that Triton declares. A line of the list is a symbol, its result and its arguments.
func symbols(t *testing.T) map[string]*ir.Func {
	t.Helper()
	text, err := os.ReadFile("testdata/libdevice.txt")
	if err != nil {
		t.Fatal(err)
	}
	calls := map[string]*ir.Func{}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		f := ir.NewFunc(fields[0])
		for _, arg := range fields[2:] {
			f.AddParam("", ir.Scalar(kindNamed[arg]))
		}
		result, err := mathlib.Libdevice(ir.NewBuilder(f), "__nv_"+f.Name, f.Body.Params)
		if err != nil || result.Type.Elem != kindNamed[fields[1]] {
			t.Fatalf("%s gives %v, %v", line, result, err)
		}
		f.Body.Yields = []*ir.Value{result}
		calls[f.Name] = legalize(t, f, noMath)
	}
	return calls
}

func apply(t *testing.T, f *ir.Func, args ...uint64) uint64 {
	t.Helper()
	var scalars [][]uint64
	for i, param := range f.Body.Params {
		scalars = append(scalars, []uint64{param.Type.Elem.Wrap(args[i])})
	}
	results, err := interp.Call(t.Context(), f, scalars, nil, interp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return results[0][0]
}

func TestLibdeviceIntegers(t *testing.T) {
	signed, unsigned := ir.I32.Signed, func(x uint64) int64 { return int64(uint32(x)) }
	calls, random := symbols(t), rand.New(rand.NewPCG(3, 4))
	for range 200 {
		x, y, z := random.Uint64()<<random.IntN(65), random.Uint64()>>random.IntN(65), random.Uint64()
		product := new(big.Int).Mul(big.NewInt(int64(x)), big.NewInt(int64(y)))
		high, _ := bits.Mul64(x, y)
		var permuted int64
		for i := range 4 {
			permuted |= (unsigned(y)<<32 | unsigned(x)) >> (z >> (4 * i) & 7 * 8) & 0xff << (8 * i)
		}
		for name, want := range map[string]int64{
			"clzll": int64(bits.LeadingZeros64(x)), "popc": int64(bits.OnesCount32(uint32(x))),
			"ffs": int64(bits.TrailingZeros32(uint32(x))+1) % 33, "ffsll": int64(bits.TrailingZeros64(x)+1) % 65,
			"brev": int64(bits.Reverse32(uint32(x))), "brevll": int64(bits.Reverse64(x)), "byte_perm": permuted,
			"mulhi": signed(x) * signed(y) >> 32, "mul64hi": product.Rsh(product, 64).Int64(), "umul64hi": int64(high),
			"mul24": (signed(x<<8) >> 8) * (signed(y<<8) >> 8), "umul24": int64(x & 0xffffff * (y & 0xffffff)),
			"hadd": (signed(x) + signed(y)) >> 1, "rhadd": (signed(x) + signed(y) + 1) >> 1,
			"uhadd": (unsigned(x) + unsigned(y)) >> 1, "urhadd": (unsigned(x) + unsigned(y) + 1) >> 1,
			"sad":            max(signed(x)-signed(y), signed(y)-signed(x)) + int64(z),
			"usad":           max(unsigned(x)-unsigned(y), unsigned(y)-unsigned(x)) + int64(z),
			"hiloint2double": unsigned(x)<<32 | unsigned(y), "double2hiint": int64(x >> 32), "double2loint": int64(x),
		} {
			if got := apply(t, calls[name], x, y, z); got != calls[name].Body.Yields[0].Type.Elem.Wrap(uint64(want)) {
				t.Fatalf("%s(%#x, %#x, %#x) = %#x, want %#x", name, x, y, z, got, want)
			}
		}
	}
}

func TestLibdeviceRoundsIntegersToFloats(t *testing.T) {
	calls, random := symbols(t), rand.New(rand.NewPCG(5, 6))
	inputs := []uint64{0, 1, 1<<31 - 1, 1 << 31, 1<<63 - 1, 1 << 63, math.MaxUint64}
	for range 60 {
		inputs = append(inputs, uint64(int64(random.Uint64())>>random.IntN(50)))
	}
	for suffix, mode := range map[string]big.RoundingMode{"_rn": big.ToNearestEven, "_rz": big.ToZero, "_rd": big.ToNegativeInf, "_ru": big.ToPositiveInf} {
		for _, name := range strings.Fields("int2float uint2float ll2float ull2float ll2double ull2double") {
			f := calls[name+suffix]
			from, to := f.Body.Params[0].Type.Elem, f.Body.Yields[0].Type.Elem
			for _, x := range inputs {
				exact := new(big.Float).SetInt64(from.Signed(x))
				if name[0] == 'u' {
					exact.SetUint64(from.Wrap(x))
				}
				want, _ := exact.SetMode(mode).SetPrec(map[ir.Kind]uint{ir.F32: 24, ir.F64: 53}[to]).Float64()
				if got := scalar.ToFloat(to, apply(t, f, x)); got != want {
					t.Errorf("%s(%#x) = %g, want %g", f.Name, x, got, want)
				}
			}
		}
	}
}

func TestLibdeviceFloats(t *testing.T) {
	calls, inf, nan := symbols(t), math.Inf(1), math.NaN()
	for _, c := range []struct {
		name string
		args []float64
		want float64
	}{
		{"double2float_rz", []float64{-1e300}, -math.MaxFloat32},
		{"double2float_ru", []float64{1e-300}, 0x1p-149},
		{"double2float_rd", []float64{1 - 0x1p-40}, 1 - 0x1p-24},
		{"float2int_rn", []float64{2.5}, 2},
		{"float2int_rd", []float64{-2.25}, -3},
		{"double2uint_ru", []float64{-2.25}, 0},
		{"llround", []float64{-2.5}, -3},
		{"fsub_rd", []float64{1, 1e-30}, 1 - 0x1p-24},
		{"frcp_rz", []float64{3}, 0x1.555554p-2},
		{"rcp64h", []float64{3}, 0x1.55555p-2},
		{"frsqrt_rn", []float64{2}, 0x1.6a09e6p-1},
		{"saturatef", []float64{nan}, 0},
		{"saturatef", []float64{7}, 1},
		{"norm3d", []float64{3e200, 4e200, inf}, inf},
		{"norm3df", []float64{3, 4, 12}, 13},
		{"rnorm4d", []float64{0, 4, 0, 0}, 0.25},
		{"isinff", []float64{-inf}, 1},
		{"finitef", []float64{nan}, 0},
		{"isnand", []float64{nan}, 1},
		{"signbitd", []float64{math.Copysign(0, -1)}, 1},
		{"cyl_bessel_i0", []float64{0}, 1},
		{"scalbnf", []float64{3, -2}, 0.75},
	} {
		var columns [][]float64
		for _, x := range c.args {
			columns = append(columns, []float64{x})
		}
		if got := evaluate(t, calls[c.name], columns...)[0]; got != c.want {
			t.Errorf("%s%v = %g, want %g", c.name, c.args, got, c.want)
		}
	}
}

func TestLibdeviceErrors(t *testing.T) {
	f := ir.NewFunc("f")
	x, tile := f.AddParam("x", ir.Scalar(ir.F64)), f.AddParam("tile", ir.Tile(ir.F64, 2))
	for _, c := range []struct {
		symbol string
		args   []*ir.Value
		want   string
	}{
		{"exp", []*ir.Value{x}, "exp is not a function of libdevice"},
		{"__nv_expf", []*ir.Value{x}, "__nv_expf takes [f32], not [f64]"},
		{"__nv_exp", nil, "__nv_exp takes [f64], not []"},
		{"__nv_pow", []*ir.Value{x, tile}, "__nv_pow takes operands of one shape, not [] and [2]"},
	} {
		if _, err := mathlib.Libdevice(ir.NewBuilder(f), c.symbol, c.args); err == nil || err.Error() != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
