package tl_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// Operands have every length, and many dividends are next to a multiple of the divisor.
func TestLongDivision(t *testing.T) {
	t.Parallel()
	const n, block = 1 << 14, 512
	random, x, y := rand.New(rand.NewPCG(1, 2)), make([]uint64, n), make([]uint64, n)
	for i := range n {
		y[i] = max(random.Uint64()>>random.IntN(64), 1)
		if x[i] = random.Uint64() >> (random.IntN(64) * (i & 1)); i%3 == 0 {
			x[i] -= x[i]%y[i] + random.Uint64N(2)
		}
	}
	k := kernel(t, `func K(out, xs, ys tl.Tensor[uint64], block tl.Const) {
		i := tl.ProgramID(0)
		x, y := xs.Tiles(block).Load(i), ys.Tiles(block).Pad(1).Load(i)
		out.At(0).Tiles(block).Store(x/y, i)
		out.At(1).Tiles(block).Store(x%y, i)
		out.At(2).Tiles(block).Store(uint64(int64(x)/int64(y)), i)
		out.At(3).Tiles(block).Store(uint64(int64(x)%-int64(y)), i)
	}`)
	tilegotest.Check(t, k, tilego.Grid{n / block}, tilegotest.Zeros[uint64](4, n), tilegotest.Values(x), tilegotest.Values(y), block)
}

// Compilers like to make these a widening product of two words, whose constant may not fit a signed one.
func TestLongProductsOfWords(t *testing.T) {
	t.Parallel()
	scalings := []string{
		"<< 30", "<< 31", "<< 32", "<< 15 << 16", "* (1 << 31)", "* -(1 << 31)", "* (1<<31 - 1)", "* (1<<31 + 1)",
		"* (3 << 30)", "* (1<<32 - 1)", "* (1 << 29) * 4", "* (-(1 << 31) - 1)",
	}
	source := "func K(out tl.Tensor[int64], in tl.Tensor[int32]) {\nx := in.Tiles(8).Load(0)\n"
	for i, scaling := range scalings {
		source += fmt.Sprintf("out.At(%d).Tiles(8).Store(int64(x) %s, 0)\n", 2*i, scaling)
		source += fmt.Sprintf("out.At(%d).Tiles(8).Store(int64(uint32(x)) %s, 0)\n", 2*i+1, scaling)
	}
	words := tilegotest.Values([]int32{0, 1, -1, 2, -3, 12345, math.MaxInt32, math.MinInt32})
	tilegotest.Check(t, kernel(t, source+"}"), tilego.Grid{1}, tilegotest.Zeros[int64](2*len(scalings), 8), words)
}
