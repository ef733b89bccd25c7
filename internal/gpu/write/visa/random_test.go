package visa_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/write/visa"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/testing/randprog"
)

var (
	firstSeed   = flag.Uint64("seed", 0, "the seed of the first random kernel")
	seeds       = flag.Uint64("seeds", 12, "how many random kernels to try on each chip")
	finalizeToo = flag.Bool("finalize", false, "give the random kernels for PVC to the finalizer too")
)

func TestRandomKernels(t *testing.T) {
	forEachChip(t, func(t *testing.T, c chip) {
		// Most random kernels use f64, which the interpreter has on any chip. DG2 is here for its lanes and its integers.
		finalizes := *finalizeToo && !c.Arithmetic.NoFloat64
		c.Arithmetic.NoFloat64, c.VISA.RoundsDivision = false, true
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				text, err := c.differs(t, randprog.Generate(seed))
				if err != nil {
					t.Error(err)
					small := randprog.Shrink(seed, func(p *randprog.Program) bool { _, err := c.differs(t, p); return err != nil })
					t.Logf("%s\n%s", small.Launch(), ir.Print(small.Func))
				} else if finalizes {
					c.finalize(t, text)
				}
			})
		}
	})
}

func (c chip) differs(t *testing.T, p *randprog.Program) (text []byte, err error) {
	want, err := p.Run(func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error {
		return interp.Run(t.Context(), f, grid, args, buffers, interp.Options{})
	})
	if err != nil {
		return nil, err
	}
	got, err := p.Run(func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error {
		opt.Optimize(f, nil)
		k, err := lower.Lower(f, c.Target, lower.Options{Warps: p.Warps, Stages: p.Stages})
		if err != nil {
			return err
		}
		text, err = visa.Write(k, c.Target)
		if err != nil {
			return err
		}
		return c.interpret(t.Context(), text, c.launchOf(k, grid, args, buffers))
	})
	if err != nil {
		return nil, err
	}
	return text, p.Compare(got, want)
}
