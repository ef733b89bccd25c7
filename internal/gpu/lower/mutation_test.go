package lower_test

import (
	"regexp"
	"testing"

	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/ir"
)

// disorder matches what the simulator says of accesses that nothing orders, and no other failure.
var disorder = regexp.MustCompile(`race on|nothing has written|no wait covers|before the wait|not arrived|has not landed|proxy`)

// mutate runs l without each op that drop picks in turn, and counts the runs that the simulator refuses and the others.
func (l lowered) mutate(t *testing.T, drop func(*ir.Op) bool) (caught, survived int) {
	if err := l.run(t, l.Kernel); err != nil {
		t.Fatal(err)
	}
	for mutant, op := range sim.Mutants(l.Kernel, drop) {
		switch err := l.run(t, mutant); {
		case err == nil:
			survived++
			t.Logf("%v: the %v %v is not missed", op.Pos, op.Code, op.Attr)
		case disorder.MatchString(err.Error()):
			caught++
		default:
			t.Errorf("%v: without the %v %v: %v", op.Pos, op.Code, op.Attr, err)
		}
	}
	return caught, survived
}

// TestEachDroppedBarrierIsCaught also shows that these kernels have no barrier to spare.
func TestEachDroppedBarrierIsCaught(t *testing.T) {
	row, square := of(ir.F32, 1, 4096), of(ir.F32, 64, 64)
	for _, s := range []sample{
		{"Softmax", 4, 0, []any{row, row, 4096}},
		{"CumSum", 4, 0, []any{row, row, 1, 4096}},
		{"Transpose", 4, 0, []any{square, square, 64, 64}},
		{"Histogram", 4, 0, []any{of(ir.I32, 64), of(ir.F32, 4096), -2.0, 2.0, 64, 1024}},
	} {
		onNVIDIA(t, s, func(t *testing.T, l lowered) {
			if caught, survived := l.mutate(t, sim.IsBarrier); caught == 0 || survived > 0 {
				t.Errorf("%d dropped barriers are caught and %d are not, want all", caught, survived)
			}
		})
	}
}

// TestMutatedProducts allows for barriers and waits that only other launches need, such as those with no trips.
func TestMutatedProducts(t *testing.T) {
	for _, s := range []sample{matMul(ir.F16, 3), attention(ir.BF16)} {
		onNVIDIA(t, s, func(t *testing.T, l lowered) {
			if caught, _ := l.mutate(t, sim.IsBarrier); caught == 0 {
				t.Error("no dropped barrier is caught")
			}
			if caught, survived := l.mutate(t, sim.IsWait); caught == 0 && survived > 0 || caught == 0 && l.target.BulkCopy {
				t.Error("no dropped wait is caught")
			}
		})
	}
}
