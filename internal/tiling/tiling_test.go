package tiling_test

import (
	"math/rand/v2"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/tiling"
)

var (
	hopper   = tiling.Machine{Units: 132, Shared: 227 << 10, Async: true, Producer: true}
	machines = []tiling.Machine{hopper, {Units: 108, Shared: 163 << 10, Async: true}, {Units: 20, Shared: 32 << 10}, {Units: 16}, {Units: 1}}
)

func cdiv(n, d int) int { return (n + d - 1) / d }

func TestPlansCoverTheirProducts(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	size := func(bits int) int { return 1 + r.IntN(1<<r.IntN(bits)) }
	for i := range 1000 {
		p := tiling.Product{Batches: size(6), M: size(14), N: size(14), K: size(17), Bytes: 1 << r.IntN(4), Unsplit: r.IntN(4) == 0}
		switch r.IntN(6) {
		case 0:
			p.BKDivides = 32 * size(5)
		case 1:
			p.BK, p.Rescaled = 16<<r.IntN(5), true
		case 2:
			p.Bits, p.Bytes = 4<<r.IntN(2), 2<<r.IntN(2)
		}
		m := machines[i%len(machines)]
		plan := m.Product(p)
		if plan.Programs < 1 || p.BKDivides%plan.BK != 0 || p.BK > 0 && plan.BK != p.BK {
			t.Fatalf("%+v on %+v gets %+v", p, m, plan)
		}
		tiles, steps := p.Batches*cdiv(p.M, plan.BM)*cdiv(p.N, plan.BN), cdiv(p.K, plan.BK)
		lastPartIsEmpty := (plan.Parts-1)*cdiv(steps, plan.Parts) >= steps
		if plan.Whole+plan.Partials()/plan.Parts != tiles || lastPartIsEmpty || plan.Parts > 1 && (p.Unsplit || plan.BN%plan.Strip != 0) {
			t.Fatalf("%+v on %+v gets %+v", p, m, plan)
		}
	}
}

func TestOnlyIdleUnitsCauseASplit(t *testing.T) {
	if plan := hopper.Product(tiling.Product{M: 256, N: 256, K: 65536, Bytes: 2}); plan.Programs < 100 || plan.Parts < 4 {
		t.Errorf("a long sum gets %+v", plan)
	}
	if plan := hopper.Product(tiling.Product{M: 8192, N: 8192, K: 1024, Bytes: 2}); plan.Parts != 1 || plan.BM*plan.BN < 128*224 {
		t.Errorf("a large product gets %+v", plan)
	}
	decoding := tiling.Attention{Heads: 8, Group: 4, Queries: 1, Keys: 16384, Size: 128, ValueSize: 128, Bytes: 2}
	if plan := hopper.Attention(decoding); plan.Programs < 100 || plan.BG != 4 {
		t.Errorf("one query gets %+v", plan)
	}
}

// Operands that pass through registers would make the large tile spill.
func TestOnlyAlignedAttentionGetsTheLargeTile(t *testing.T) {
	a := tiling.Attention{Heads: 32, Queries: 4096, Keys: 4096, Size: 128, ValueSize: 128, Bytes: 2}
	aligned := hopper.Attention(a)
	a.Gathered = true
	if gathered := hopper.Attention(a); aligned.BM != 128 || gathered.BM > 64 {
		t.Errorf("tiles have %d and %d queries", aligned.BM, gathered.BM)
	}
}

func TestRaggedRowsBecomeColumns(t *testing.T) {
	p := tiling.Product{M: 461, N: 10752, K: 3584, Bytes: 2}
	if plan := hopper.Product(p.Turned()); !hopper.Turns(p) || cdiv(p.M, plan.BN)*plan.BN >= 512 {
		t.Errorf("a ragged product gets %+v", plan)
	}
	if hopper.Turns(tiling.Product{M: 4096, N: 4096, K: 4096, Bytes: 2}) {
		t.Error("a square product is turned")
	}
}

func TestOnlySkewedRowsPairUnits(t *testing.T) {
	p := tiling.Product{Batches: 1, M: 2672, N: 2672, K: 2672, Bytes: 2, RightByRows: true, Pairs: true}
	aligned := hopper.Product(p)
	p.Skew = 32
	if skewed := hopper.Product(p); aligned.Cores > 1 || skewed.Cores != 2 {
		t.Errorf("aligned rows get %+v, and skewed ones %+v", aligned, skewed)
	}
}

func TestALargeTileSavesAWave(t *testing.T) {
	if plan := hopper.Product(tiling.Product{Batches: 1, M: 512, N: 9216, K: 3072, Bytes: 2, Bare: true}); plan.BM != 256 || plan.Whole != 128 {
		t.Errorf("got %+v", plan)
	}
}

// With 133 tiles, one is left for the second wave.
func TestALastTileIsSoonAddedUp(t *testing.T) {
	p := tiling.Product{Batches: 1, M: 882, N: 4096, K: 14336, Bytes: 2}
	if plan := hopper.Refit(p, tiling.Plan{BM: 128, BN: 224, BK: 64, Warps: 8}); plan.Whole != 132 || plan.Finishers < 16 {
		t.Errorf("got %+v", plan)
	}
}

func TestLongGradientTasksStartEarly(t *testing.T) {
	a := tiling.Attention{Heads: 8, Group: 8, Queries: 4096, Keys: 4096, Seen: 2048, Size: 128, ValueSize: 128, Bytes: 2}
	if plan := hopper.AttentionBackward(a).Keys; plan.Band < 4 {
		t.Errorf("got %+v", plan)
	}
}

func TestBox(t *testing.T) {
	if sides, count := tiling.Box(128, [4]int{32, 1, 28, 28}); sides != [4]int{8, 1, 4, 4} || count != 32*28*28/128 {
		t.Errorf("got %d boxes of %v", count, sides)
	}
}

func TestAFewRowsBecomeColumnsOnACPU(t *testing.T) {
	server := tiling.MachineOf(device.Info{Target: "amd64-amx", Units: 16})
	if !server.Turns(tiling.Product{Batches: 1, M: 32, N: 4096, K: 1024, Bytes: 4}) {
		t.Error("a few rows have all the weights packed")
	}
	if server.Turns(tiling.Product{Batches: 1, M: 1024, N: 1024, K: 1024, Bytes: 4, RightByRows: true}) {
		t.Error("a product of row-major matrices is turned")
	}
}

func TestAllCoresAddUpALongSum(t *testing.T) {
	server := tiling.MachineOf(device.Info{Target: "amd64-amx", Units: 16})
	if plan := server.Product(tiling.Product{Batches: 1, M: 30, N: 384, K: 32001, Bytes: 4, RightByRows: true}); plan.Parts < 2 || plan.Finishers < 16 {
		t.Errorf("got %+v", plan)
	}
}

func TestStepsOfPanelsSuitTileRegisters(t *testing.T) {
	server := tiling.MachineOf(device.Info{Target: "amd64-amx", Units: 16})
	for k := 64; k <= 2048; k += 64 {
		for _, m := range []int{8, 32, 500} {
			if plan := server.Product(tiling.Product{Batches: 1, M: m, N: 64, K: k, Bytes: 1, Packed: true}); plan.BK%64 != 0 {
				t.Errorf("%d rows of %d terms get %+v", m, k, plan)
			}
		}
	}
}

// A model plans several products for each new length of its input.
func BenchmarkProductOnCPU(b *testing.B) {
	server, rows := tiling.MachineOf(device.Info{Target: "amd64-amx", Units: 16}), 0
	for b.Loop() {
		rows++
		server.Product(tiling.Product{Batches: 1, M: 100 + rows%400, N: 3072, K: 768 + rows/400, Bytes: 4, Packed: true})
	}
}
