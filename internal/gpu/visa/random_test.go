package visa_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/visa"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/memory"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/randprog"
)

var (
	firstSeed    = flag.Uint64("seed", 0, "the seed of the first random kernel")
	seeds        = flag.Uint64("seeds", 12, "how many random kernels to try on each chip")
	finalizeSome = flag.Bool("finalize", false, "give the random kernels to the finalizer too")
)

func TestRandomKernels(t *testing.T) {
	forEachChip(t, func(t *testing.T, c chip) {
		// Only the writer's refusal reads this. The interpreter has f64 anyway, and most random kernels use some.
		lacksDoubles := c.Arithmetic.NoFloat64
		c.Arithmetic.NoFloat64, c.VISA.RoundsDivision = false, true
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			text, err := c.differs(t, randprog.Generate(seed))
			if err != nil {
				small := randprog.Shrink(seed, func(p *randprog.Program) bool { _, err := c.differs(t, p); return err != nil })
				t.Errorf("seed %d: %v\n%s\n%s", seed, err, small.Launch(), ir.Print(small.Func))
			} else if *finalizeSome && (!lacksDoubles || !strings.Contains(string(text), "df") && !strings.Contains(string(text), "m (M")) {
				c.finalize(t, text)
			}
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
		opt.Optimize(f)
		k, err := lower.Lower(f, c.Target, lower.Options{Warps: p.Warps, Stages: p.Stages})
		if err != nil {
			return err
		}
		if text, err = visa.Write(k, c.Target); err != nil {
			return err
		}
		return c.interpret(t.Context(), text, c.launchOf(k, grid, args, buffers))
	})
	if err != nil {
		return nil, err
	}
	return text, p.Compare(got, want)
}
