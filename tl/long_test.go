package tl_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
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
		x[i] = random.Uint64() >> (random.IntN(64) * (i & 1))
		if i%3 == 0 {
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

// Compilers like to make these a widening product of two words, whose constant may not fit a signed one. They may
// come to that constant by merging factors, unrolling loops or adding a number to itself.
func TestLongProductsOfWords(t *testing.T) {
	t.Parallel()
	widenings := []string{"int64(x)", "int64(uint32(x))", "int64(int16(x))", "int64(uint32(x)) << 32 >> 32", "int64(uint32(x)^(1<<31)) - 1<<31"}
	scalings := []string{
		"v <<= 30", "v <<= 31", "v <<= 32", "v = v << 15 << 16", "v = v << 10 << 10 << 11",
		"v *= 1 << 31", "v *= -(1 << 31)", "v *= 1<<31 - 1", "v *= 1<<31 + 1", "v *= 3 << 30", "v *= 1<<32 - 1", "v *= -(1 << 31) - 1",
		"v = v * (1 << 29) * 4", "v = v * 1024 * 1024 * 2048", "v = v * -32768 * -32768 * 2", "v = (v*2048 + 1) * 1024 << 10", "v = -v * -(1 << 31)",
		"v = v<<15<<15 + v*32768*32768", "v = v*32767*32768*2 + v*256*256", "v = v * 32768 * 32768 * 2 % (1 << 40)",
		"for range 31 { v *= 2 }", "for range 31 { v <<= 1 }", "for i := range 2 { v <<= 15 + i }",
		"for i := int64(1); i < 3; i++ { v *= i << 15 }",
	}
	words := tilegotest.Values([]int32{0, 1, -1, 2, -3, 12345, math.MaxInt32, math.MinInt32})
	for i, widening := range widenings {
		statements := scalings
		if i < 3 {
			statements = append(slices.Clip(scalings), "for range 31 { v += v }", "for range tl.Unroll(31) { v += v }")
		}
		source := "func K(out tl.Tensor[int64], in tl.Tensor[int32]) {\nx := in.Tiles(8).Load(0)\n"
		for row, scaling := range statements {
			source += fmt.Sprintf("{ v := %s; %s; out.At(%d).Tiles(8).Store(v, 0) }\n", widening, scaling, row)
		}
		t.Run(widening, func(t *testing.T) {
			tilegotest.Check(t, kernel(t, source+"}"), tilego.Grid{1}, tilegotest.Zeros[int64](len(statements), 8), words)
		})
	}
}
