package visa_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// awkward returns bits in runs, which put quotients and roots near ties, subnormals and overflow far more often than
// uniform bits do.
func awkward(random *rand.Rand, k ir.Kind) (bits uint64) {
	for at := 0; at < k.Bits(); at += 1 + random.IntN(k.Bits()/2) {
		bits = bits&(1<<at-1) | [...]uint64{0, math.MaxUint64, random.Uint64()}[random.IntN(3)]<<at
	}
	return k.Wrap(bits)
}

// Hardware's reciprocals are not correctly rounded, so the expansions must hold whichever way they err.
func TestDivisionIsExact(t *testing.T) {
	const threads = 64
	groups := 64
	if testenv.Thorough() {
		groups = 512
	}
	forms := map[ir.Kind][]ir.Code{ir.F32: {ir.OpDiv, ir.OpSqrt}, ir.I32: {ir.OpSDiv, ir.OpUDiv, ir.OpSRem}, ir.I64: {ir.OpSDiv, ir.OpURem}}
	forEachChip(t, func(t *testing.T, c chip) {
		for k, codes := range forms {
			for _, code := range codes {
				b := threadtest.New(threads/c.WarpSize, 0, "cells")
				cell := b.Linear(b.Arith(ir.OpAdd, b.Linear(b.Value(ir.OpProgramID, b.Thread.Type, ir.Axis(0)), threads, 0), b.Thread), 32, 0)
				args := b.LoadGlobal(0, k, 1, b.At(0, cell, 0), nil)
				if code != ir.OpSqrt {
					args = append(args, b.LoadGlobal(0, k, 1, b.At(0, cell, 8), nil)...)
				}
				result := b.Arith(code, args...)
				b.StoreGlobal(0, b.At(0, cell, 16), nil, result)
				for skew := -2; skew <= 2; skew += 2 {
					random, cells := rand.New(rand.NewPCG(uint64(code), uint64(skew))), memory.Buffer{Data: make([]byte, 32*threads*groups)}
					for at := 0; at < len(cells.Data); at += 8 {
						binary.LittleEndian.PutUint64(cells.Data[at:], awkward(random, k))
					}
					l := c.launchOf(b.Kernel, [3]int{groups, 1, 1}, []uint64{cells.Address()}, memory.Map{cells})
					l.Skew = skew
					if k == ir.I64 {
						l.Grid[0] /= 16 // it takes a bit at a time
					}
					if err := c.interpret(t.Context(), c.write(t, b.Kernel), l); err != nil {
						t.Fatal(err)
					}
					checkCells(t, result.Def, cells.Data[:32*threads*l.Grid[0]], skew)
				}
			}
		}
	})
}

func checkCells(t *testing.T, op *ir.Op, cells []byte, skew int) {
	k, exact := op.Result().Type.Elem, scalar.Func(op)
	isNaN := func(bits uint64) bool { return k.IsFloat() && math.IsNaN(scalar.ToFloat(k, bits)) }
	for ; len(cells) > 0; cells = cells[32:] {
		x, y, got := binary.LittleEndian.Uint64(cells), binary.LittleEndian.Uint64(cells[8:]), binary.LittleEndian.Uint64(cells[16:])
		if want := exact(x, y, 0); got != want && (!isNaN(got) || !isNaN(want)) && (y != 0 || k.IsFloat()) {
			t.Errorf("%v of the %v %#x and %#x, with a skew of %d, is %#x, want %#x", op.Code, k, x, y, skew, got, want)
			return
		}
	}
}
