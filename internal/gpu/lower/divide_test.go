package lower_test

import (
	"cmp"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// nearTie returns a mantissa whose quotient by the odd mantissa y is as near to halfway between two floats as can be.
func nearTie(random *rand.Rand, y int64) int64 {
	shift := 24 + random.IntN(2)
	inverse := new(big.Int).ModInverse(big.NewInt(1<<shift), big.NewInt(y)).Int64()
	x := (y + inverse*(2*random.Int64N(8)-7)%y) % y // x·2^shift is a multiple of y, but for a little
	if x < 1<<23 && x+y < 1<<24 {
		x += y
	}
	return x
}

func TestRowsThatShareADivisorAreDividedExactly(t *testing.T) {
	const rows, width = 1024, 24
	random := rand.New(rand.NewPCG(1, 2))
	edges := []float64{0, 0x1p-149, 0x1.8p-127, 0x1.4p-100, 0x1p-80, 0x1p-40, 0x1p40, 0x1.fffffep63, 0x1.4p100, math.MaxFloat32, math.Inf(1), math.NaN()}
	sign := func() float64 { return float64(2*random.IntN(2) - 1) }
	var xs, ys []float32
	for row := range rows {
		mantissa, exponent := 1<<23|random.Int64N(1<<23)|1, random.IntN(150)-110
		if row%8 == 0 {
			mantissa = 1<<24 - 1 // whose reciprocal is the least exact
		}
		ys = append(ys, float32(math.Ldexp(float64(mantissa), random.IntN(90)-68)))
		for range width {
			xs = append(xs, float32(sign()*math.Ldexp(float64(nearTie(random, mantissa)), exponent)))
		}
		xs[row*width+random.IntN(width)] = float32(sign() * 0)
		switch edge := float32(sign() * edges[random.IntN(len(edges))]); random.IntN(8) {
		case 0:
			ys[row] = edge
		case 1:
			xs[row*width+random.IntN(width)] = edge
		}
	}
	k := tilegotest.Kernel(t, os.DirFS("testdata"), "DivideRows").With(tilego.Options{Warps: 1})
	for _, d := range nvidiaDevices(t) {
		out, x, y := must(tilego.Zeros[float32](d, rows, width)), must(tilego.FromSlice(d, xs, rows, width)), must(tilego.FromSlice(d, ys, rows, 1))
		quotients := make([]float32, len(xs))
		if err := cmp.Or(k.Launch(d.Stream(), tilego.Grid{rows / 32}, out, x, y, width), out.Read(t.Context(), d.Stream(), quotients)); err != nil {
			t.Fatal(err)
		}
		for i, got := range quotients {
			want := xs[i] / ys[i/width]
			bothNaN := math.IsNaN(float64(got)) && math.IsNaN(float64(want))
			if math.Float32bits(got) != math.Float32bits(want) && !bothNaN {
				t.Fatalf("%s: %x / %x is %x, want %x", d.Info().Name, xs[i], ys[i/width], got, want)
			}
		}
	}
}

func TestALoopsDivisorIsDividedByExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []int32{1, 2, 3, 7, 132, 1 << 16, 1<<16 + 1, 1 << 30, math.MaxInt32 - 1, math.MaxInt32, math.MinInt32}
	for range 12 {
		numbers = append(numbers, random.Int32()>>random.IntN(24)|1)
	}
	for _, n := range numbers {
		numbers = append(numbers, -n)
	}
	xs := append([]int32{0}, numbers...)
	k := tilegotest.Kernel(t, os.DirFS("testdata"), "DivideInLoop").With(tilego.Options{Warps: 1})
	for _, d := range nvidiaDevices(t) {
		out := must(tilego.Zeros[int32](d, len(numbers), len(xs), 4))
		if err := k.Launch(d.Stream(), tilego.Grid{len(numbers)}, out, must(tilego.FromSlice(d, xs)), must(tilego.FromSlice(d, numbers))); err != nil {
			t.Fatal(err)
		}
		results := must(out.ToSlice(t.Context(), d.Stream()))
		for i := range len(numbers) * len(xs) {
			x, y := xs[i%len(xs)], numbers[i/len(xs)]
			got, want := [4]int32(results[4*i:]), [4]int32{x / y, x % y, int32(uint32(x) / uint32(y)), int32(uint32(x) % uint32(y))}
			if got != want {
				t.Fatalf("%s: dividing %d by %d gives %v, want %v", d.Info().Name, x, y, got, want)
			}
		}
	}
}

func TestAnInnerLoopDividesByAnOuterOnesQuotient(t *testing.T) {
	k, x := tilegotest.Kernel(t, os.DirFS("testdata"), "DivideByQuotients"), tilegotest.Values([]uint32{7, 100, 12345, math.MaxUint32}, 4)
	tilegotest.CheckOn(t, nvidiaDevices(t), k, tilego.Grid{1}, tilegotest.Zeros[uint32](4, 4), x, uint32(3))
}
