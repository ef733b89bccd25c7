package lower_test

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/prepare"
	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/legal"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/testing/randprog"
	"github.com/tilego/tilego/internal/testing/testenv"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first random kernel")
	shrink    = flag.Bool("shrink", true, "cut a failing kernel down before showing it")
	seeds     = flag.Uint64("seeds", 0, "how many random kernels to try, if not the usual few")
)

// oddTargets reach with small tiles what real targets reach only with large ones: conversions in several rounds, dots in
// pieces, pipelines that must give up stages, and programs that take a cluster.
func oddTargets() []*target.Target {
	cramped := func(t *target.Target, bytes int) *target.Target {
		t.SharedBytes = bytes
		return t
	}
	clustered := must(target.Parse("sm_90"))
	clustered.RegistersPerCore, clustered.MoveRegisters = 1024, false
	return []*target.Target{
		clustered,
		cramped(must(target.Parse("sm_80")), 8<<10),
		cramped(must(target.Parse("sm_90")), 24<<10),
		cramped(must(target.ParseAMD("gfx942")), 16<<10),
		must(target.ParseAMD("gfx950:direct+:transpose+:mfma32+")),
		must(target.ParseAMD("gfx1100")),
		cramped(must(target.ParseIntel("visa-dg2")), 8<<10),
		must(target.ParseIntel("visa-pvc")),
		cramped(target.Vulkan(), 16<<10),
	}
}

func TestRandomKernelsOnOddTargets(t *testing.T) {
	count, targets := *seeds, oddTargets()
	if count == 0 {
		count = 40
		if testenv.Thorough() {
			count = 300
		}
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		gpu := targets[seed%uint64(len(targets))]
		if err := differs(t, randprog.Generate(seed), gpu); err != nil && !*shrink {
			t.Errorf("seed %d on %s: %v", seed, gpu.Name, err)
		} else if err != nil {
			small := randprog.Shrink(seed, func(p *randprog.Program) bool { return differs(t, p, gpu) != nil })
			t.Errorf("seed %d on %s: %v\n%s\n%s", seed, gpu.Name, differs(t, small, gpu), small.Launch(), ir.Print(small.Func))
		}
	}
}

// mustVerify panics rather than fails the test, so that the kernel can be shrunk.
func mustVerify(pass string, f *ir.Func) {
	if err := ir.Verify(f); err != nil {
		panic(fmt.Errorf("bad IR after %s: %w", pass, err))
	}
}

func differs(t *testing.T, p *randprog.Program, gpu *target.Target) error {
	want, err := p.Run(func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error {
		return interp.Run(t.Context(), f, grid, args, buffers, interp.Options{})
	})
	if err != nil {
		return err
	}
	got, err := p.Run(func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error {
		return compile.Guard(f.Name, "the lowering", func() error {
			opt.Optimize(f, nil)
			k, err := lower.Lower(f, gpu, lower.Options{Warps: p.Warps, Stages: p.Stages, WarpsHinted: p.Hinted, StagesHinted: p.Hinted, Watch: mustVerify})
			if err != nil {
				return err
			}
			return cmp.Or(k.Fits(gpu), sim.Run(t.Context(), k, gpu, grid, args, buffers))
		})
	})
	if err != nil {
		return err
	}
	return p.Compare(got, want)
}

// onRandomSoftmaxes holds to the interpreter the first few random kernels that a pass changes.
func onRandomSoftmaxes(t *testing.T, pass func(*ir.Func, plan.Config)) {
	gpu, wanted := must(target.Parse("sm_90")), cmp.Or(*seeds, 1)
	if testenv.Thorough() {
		wanted = max(wanted, 4)
	}
	isPower := func(op *ir.Op) bool { return op.Attr == ir.Text("exp") || op.Attr == ir.Text("exp2") }
	for seed := *firstSeed; wanted > 0; seed++ {
		if seed > *firstSeed+1000*max(*seeds, 4) {
			t.Fatal("the pass changes too few random kernels")
		}
		p := randprog.Generate(seed)
		if !slices.ContainsFunc(slices.Collect(p.Func.All()), isPower) {
			continue
		}
		f := p.Func.Clone()
		opt.Optimize(f, nil)
		if err := legal.Legalize(f, gpu.Native); err != nil {
			t.Fatal(err)
		}
		opt.Clean(f)
		before := f.NumValues()
		pass(f, plan.Config{Target: gpu, Machine: layout.Machine{Lanes: 5, Warps: 2}, Cores: 1})
		if f.NumValues() == before {
			continue
		}
		wanted--
		p.Warps, p.Hinted = target.GroupWarps, false
		if err := differs(t, p, gpu); err != nil {
			t.Errorf("seed %d: %v\n%s\n%s", seed, err, p.Launch(), ir.Print(p.Func))
		}
	}
}

func TestRandomKernelsWithFoldedScales(t *testing.T) { onRandomSoftmaxes(t, prepare.FoldScales) }
func TestRandomKernelsWithPartialSums(t *testing.T)  { onRandomSoftmaxes(t, prepare.CarryPartialSums) }
