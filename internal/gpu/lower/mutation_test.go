package lower_test

import (
	"regexp"
	"testing"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// disorder matches what the simulator says of accesses that nothing orders, and no other failure.
var disorder = regexp.MustCompile(`race on|nothing has written|no wait covers|before the wait|not arrived|has not landed|still reads|deadlock`)

// mutate runs l without each op that drop picks in turn, and counts the runs that the simulator refuses and the others.
func (l lowered) mutate(t *testing.T, drop func(*ir.Op) bool) (caught, survived int) {
	if err := l.run(t, l.Kernel); err != nil {
		t.Fatal(err)
	}
	for mutant, op := range threadtest.Mutants(l.Kernel, drop) {
		switch err := l.run(t, mutant); {
		case err == nil:
			survived++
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
		{"SoftmaxRows", 4, 0, []any{row, row, 1, 4096}},
		{"CumSum", 4, 0, []any{row, row, 1, 4096}},
		{"Transpose", 4, 0, []any{square, square, 64, 64}},
		{"Histogram", 4, 0, []any{of(ir.I32, 64), of(ir.F32, 4096), -2.0, 2.0, 64, 1024}},
	} {
		onNVIDIA(t, s, func(t *testing.T, l lowered) {
			if caught, survived := l.mutate(t, threadtest.IsBarrier); caught == 0 || survived > 0 {
				t.Errorf("%d dropped barriers are caught and %d are not, want all", caught, survived)
			}
		})
	}
}

// TestMutatedPipelines asks for one catch of each kind, since some barriers and waits serve only other launches, such as
// those in which a loop has no iterations.
func TestMutatedPipelines(t *testing.T) {
	kinds := map[string]map[string]func(*ir.Op) bool{
		"sm_80": {"barrier": threadtest.IsBarrier, "wait for copies": is(thread.AsyncWait)},
		"sm_90": {
			"barrier": threadtest.IsBarrier, "wait at an mbarrier": is(thread.MbarrierWait),
			"wait for products": is(thread.GroupWait), "wait for stores": is(thread.BulkWait),
		},
	}
	samples := []sample{matMul(ir.F16, 3)}
	if testenv.Thorough() {
		samples = append(samples, attention(ir.BF16))
	}
	for _, s := range samples {
		onNVIDIA(t, s, func(t *testing.T, l lowered) {
			for kind, drop := range kinds[l.target.Name] {
				if caught, _ := l.mutate(t, drop); caught == 0 {
					t.Errorf("no dropped %s is caught", kind)
				}
			}
		})
	}
}

// Threads read these operands from the ring: with ldmatrix for too few rows, and with plain loads for exact f32.
func TestSlotsThatThreadsReadNeedAFence(t *testing.T) {
	for _, kind := range []ir.Kind{ir.F16, ir.F32} {
		s := sample{"MatMul", 4, 2, []any{of(kind, 16, 32), of(kind, 16, 128), of(kind, 32, 128), 16, 32, 32, false}}
		l, overwritten := s.lower(t, "sm_90"), false
		if err := l.run(t, l.Kernel); err != nil {
			t.Fatal(err)
		}
		for mutant := range threadtest.Mutants(l.Kernel, is(thread.FenceProxy)) {
			err := l.run(t, mutant)
			overwritten = overwritten || err != nil && regexp.MustCompile(`(?s)no proxy fence.*tensor.load.*reads it`).MatchString(err.Error())
		}
		if !overwritten {
			t.Errorf("%v: no dropped fence lets a copy overwrite what threads read", kind)
		}
	}
}
