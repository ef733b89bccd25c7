package scalar

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/tilego/tilego/internal/ir"
)

func opOf(code ir.Code, attr ir.Attr, from, to ir.Kind) *ir.Op {
	x := &ir.Value{Type: ir.Scalar(from)}
	return &ir.Op{Code: code, Attr: attr, Args: []*ir.Value{x, x}, Results: []*ir.Value{{Type: ir.Scalar(to)}}}
}

func TestEveryElementwiseOpHasAMeaning(t *testing.T) {
	attrs := map[ir.Code]ir.Attr{ir.OpCmp: ir.Eq, ir.OpMath: ir.Text("exp")}
	for code := range ir.NumCodes {
		defined := Func(opOf(code, attrs[code], ir.I32, ir.I32)) != nil || Func(opOf(code, attrs[code], ir.F16, ir.F16)) != nil
		if defined != code.IsElementwise() {
			t.Errorf("%v: defined = %v", code, defined)
		}
	}
}

func TestEdges(t *testing.T) {
	const nan, negativeZero, one = 0x7fc00000, 0x80000000, 0x3f800000
	for _, c := range []struct {
		code       ir.Code
		from, to   ir.Kind
		x, y, want uint64
	}{
		{ir.OpAdd, ir.I8, ir.I8, 0xff, 2, 1},
		{ir.OpAbs, ir.I8, ir.I8, 0x80, 0, 0x80},
		{ir.OpSDiv, ir.I64, ir.I64, 1 << 63, math.MaxUint64, 1 << 63},
		{ir.OpSRem, ir.I8, ir.I8, 0xf9, 4, 0xfd},
		{ir.OpUMulHi, ir.I32, ir.I32, 0xffffffff, 0xffffffff, 0xfffffffe},
		{ir.OpShl, ir.I32, ir.I32, 1, 32, 0},
		{ir.OpAShr, ir.I16, ir.I16, 0x8000, 999, 0xffff},
		{ir.OpClz, ir.I16, ir.I16, 1, 0, 15},
		{ir.OpSExt, ir.I1, ir.I8, 1, 0, 0xff},
		{ir.OpMin, ir.F32, ir.F32, 0, negativeZero, negativeZero},
		{ir.OpMaxNum, ir.F32, ir.F32, nan, one, one},
		{ir.OpFToS, ir.F32, ir.I8, 0xc3160000, 0, 0x80},
		{ir.OpFToS, ir.F32, ir.I64, nan, 0, 0},
		{ir.OpFToU, ir.F32, ir.I64, 0x7f800000, 0, math.MaxUint64},
		{ir.OpSToF, ir.I64, ir.F32, 1<<62 + 1<<38 + 1, 0, 0x5e800001},
		{ir.OpSToF, ir.I8, ir.F16, 0xfe, 0, 0xc000},
		{ir.OpFConvert, ir.F32, ir.F8E4M3, 0xff800000, 0, 0xfe},
		{ir.OpFConvert, ir.F32, ir.F16, 0x477ff000, 0, 0x7c00},
		{ir.OpFConvert, ir.F8E5M2, ir.F32, 0x7c, 0, 0x7f800000},
		{ir.OpFConvert, ir.F16, ir.F32, 1, 0, 0x33800000},
	} {
		if got := Func(opOf(c.code, nil, c.from, c.to))(c.x, c.y, 0); got != c.want {
			t.Errorf("%v %v(%#x, %#x) to %v = %#x, want %#x", c.code, c.from, c.x, c.y, c.to, got, c.want)
		}
	}
}

func TestNarrowFloatsRoundAtEveryMidpoint(t *testing.T) {
	for k := ir.F8E4M3; k <= ir.BF16; k++ {
		for low := range formats[k].largest {
			x, y := ToFloat(k, low), ToFloat(k, low+1)
			middle := (x + y) / 2
			got := [...]uint64{
				FromFloat(k, x), FromFloat(k, math.Nextafter(middle, 0)), FromFloat(k, middle),
				FromFloat(k, math.Nextafter(middle, y)), FromFloatTowardZero(k, math.Nextafter(y, 0)),
			}
			if want := [...]uint64{low, low, low + low&1, low + 1, low}; got != want {
				t.Fatalf("%v between %g and %g: got %x, want %x", k, x, y, got, want)
			}
		}
	}
}

func TestFMA32RoundsOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	exact := func(x float32) *big.Float { return big.NewFloat(float64(x)).SetPrec(400) }
	for range 20000 {
		// Short mantissas put many products on a tie, which only the tiny addend breaks.
		x, y := float32(4097+random.IntN(4096)), float32(4097+random.IntN(4096))
		z := float32(math.Ldexp(random.Float64()-0.5, -random.IntN(60)))
		sum := exact(x)
		want, _ := sum.Mul(sum, exact(y)).Add(sum, exact(z)).Float32()
		if got := FMA32(x, y, z); got != want {
			t.Fatalf("FMA32(%g, %g, %g) = %g, want %g", x, y, z, got, want)
		}
	}
}
