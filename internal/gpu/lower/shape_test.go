package lower_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/parse"
)

// These tests look at which instructions a kernel gets, since a slow lowering gives right results too.

func (l lowered) count(wanted func(*ir.Op) bool) (n int) {
	for op := range l.Func.All() {
		if wanted(op) {
			n++
		}
	}
	return n
}

func is(code thread.Code) func(*ir.Op) bool {
	return func(op *ir.Op) bool { return thread.CodeOf(op) == code }
}

func TestAlignedRowsMoveInWholeVectors(t *testing.T) {
	const threads, vector = 128, 16
	for _, x := range []tensor{of(ir.F32, 1, 1024), of(ir.BF16, 1, 5120), of(ir.F16, 1, 3072)} {
		width := int(x.sizes[1])
		onNVIDIA(t, sample{"SoftmaxRows", 4, 0, []any{x, x, 1, width}}, func(t *testing.T, l lowered) {
			want := width * x.kind.Bytes() / threads / vector // none for padding
			if loads, stores := l.count(is(thread.Load)), l.count(is(thread.Store)); loads != want || stores != want {
				t.Errorf("a row of %d %v takes %d loads and %d stores, want %d", width, x.kind, loads, stores, want)
			}
		})
	}
}

func TestARowInOneWarpNeedsOnlyShuffles(t *testing.T) {
	x := of(ir.F32, 4, 256)
	onNVIDIA(t, sample{"SoftmaxRows", 4, 0, []any{x, x, 4, 256}}, func(t *testing.T, l lowered) {
		if shuffles, barriers := l.count(is(thread.ShuffleXor)), l.count(threadtest.IsBarrier); shuffles != 2*5 || barriers+l.SharedBytes > 0 {
			t.Errorf("two reductions take %d shuffles, %d barriers and %d bytes of shared memory", shuffles, barriers, l.SharedBytes)
		}
	})
}

func TestProductsUseMatrixUnits(t *testing.T) {
	isFMA := func(op *ir.Op) bool { return op.Code == ir.OpFMA }
	if l := matMul(ir.F16, 3).lower(t, "sm_80"); l.count(is(thread.MMA)) == 0 || l.count(is(thread.LoadMatrix)) == 0 || l.count(isFMA) > 0 {
		t.Error("f16 on sm_80 is not mma fed by ldmatrix")
	}
	if l := matMul(ir.F16, 3).lower(t, "sm_90"); l.count(is(thread.GroupMMA)) == 0 || l.count(is(thread.MMA)) > 0 {
		t.Error("f16 on sm_90 is not wgmma")
	}
	onNVIDIA(t, matMul(ir.F32, 2), func(t *testing.T, l lowered) {
		if l.count(is(thread.MMA))+l.count(is(thread.GroupMMA)) > 0 {
			t.Error("f32 goes through a matrix unit, which rounds it to tf32")
		}
	})
}

func TestADelayedProductRunsDuringOneReduction(t *testing.T) {
	var order []string
	for op := range attend("FlashAttention", 4, 64, 64, 64, false).lower(t, "sm_90", 7, 2).Func.All() {
		switch in, _ := op.Attr.(thread.Intrinsic); {
		case is(thread.GroupWait)(op):
			order = append(order, fmt.Sprint("wait", in.Count))
		case is(thread.ShuffleXor)(op):
			order = append(order, "reduce")
		case op.Code == ir.OpMath:
			order = append(order, "exp")
		}
	}
	if got, want := strings.Join(slices.Compact(order), " "), "wait1 reduce wait0 exp"; !strings.Contains(got, want) {
		t.Errorf("the order is %q, want %q in it", got, want)
	}
}

func TestRefusals(t *testing.T) {
	gpu := must(target.Parse("sm_80"))
	huge := func() *ir.Func {
		return must(parse.Func("f.ir", `func @f(%p: ptr<i32>, %n: i64) {
			%v = view %p, %n, %n : view<i32>[1048576]
			%x = iota<0> : i32[1048576]
			viewstore %v, %x, %n
		}`, nil))
	}
	if _, err := lower.Lower(huge(), gpu, lower.Options{Warps: 1}); !errors.Is(err, thread.ErrTooLarge) || !strings.Contains(err.Error(), "f.ir:2") ||
		!strings.Contains(err.Error(), "needs 32768 elements in each of 32 threads; a thread of sm_80 has 255 registers") {
		t.Errorf("a huge tile gives %v", err)
	}
	if _, err := lower.Lower(huge(), gpu, lower.Options{Warps: 64}); err == nil || !strings.Contains(err.Error(), "up to 32") {
		t.Errorf("64 warps give %v", err)
	}
	gather := must(parse.Func("f.ir", `func @f(%p: ptr<i32>, %n: i64) {
		%v = view %p, %n, %n : view<i32>[1048576]
		%x = iota<0> : i32[1048576]
		%y = gather<0> %x, %x : i32[1048576]
		viewstore %v, %y, %n
	}`, nil))
	if _, err := lower.Lower(gather, gpu, lower.Options{}); !errors.Is(err, thread.ErrTooLarge) || !strings.Contains(err.Error(), "f.ir:4") ||
		!strings.Contains(err.Error(), "needs 4194304 bytes moved through shared memory, and sm_80 moves 32768 at a time") {
		t.Errorf("a huge gather gives %v", err)
	}
}
