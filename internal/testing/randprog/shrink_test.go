package randprog

import (
	"testing"

	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
)

func TestSeedsRepeat(t *testing.T) {
	if a, b := Generate(7), Generate(7); ir.Print(a.Func) != ir.Print(b.Func) || a.Launch() != b.Launch() {
		t.Error("one seed gave two programs")
	}
}

func TestEveryOpIsGenerated(t *testing.T) {
	seen := map[ir.Code]bool{ir.OpInvalid: true, ir.OpPrint: true, ir.OpAssert: true, ir.OpClock: true, ir.OpAsm: true, ir.OpIntrinsic: true}
	for seed := uint64(0); seed < 1000 && len(seen) < int(ir.NumCodes); seed++ {
		for op := range Generate(seed).Func.All() {
			seen[op.Code] = true
		}
	}
	for code := range ir.NumCodes {
		if !seen[code] {
			t.Errorf("no kernel has %v", code)
		}
	}
}

// TestAFaultIsFoundAndShrunk gives the comparison a device that takes a signed remainder for an unsigned one.
func TestAFaultIsFoundAndShrunk(t *testing.T) {
	sound := interpreter(t.Context())
	faulty := func(f *ir.Func, grid [3]int, args []uint64, buffers memory.Map) error {
		for op := range f.All() {
			if op.Code == ir.OpSRem {
				op.Code = ir.OpURem
			}
		}
		return sound(f, grid, args, buffers)
	}
	fails := func(p *Program) bool {
		want, err := p.Run(sound)
		if err != nil {
			t.Fatalf("a kernel is not well defined: %v\n%s", err, ir.Print(p.Func))
		}
		got, err := p.Run(faulty)
		return err == nil && p.Compare(got, want) != nil
	}
	size := func(p *Program) (ops int) {
		for range p.Func.All() {
			ops++
		}
		return ops
	}
	for seed := range uint64(100) {
		if whole := Generate(seed); fails(whole) {
			if small := Shrink(seed, fails); !fails(small) || size(small) > size(whole)/3 {
				t.Errorf("seed %d: %d ops were shrunk to\n%s", seed, size(whole), ir.Print(small.Func))
			}
			return
		}
	}
	t.Error("no kernel shows the fault")
}
