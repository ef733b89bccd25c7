package lower_test

import (
	"bytes"
	"testing"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/ir"
)

func TestAttentionsScoresStayInRegistersOnAMD(t *testing.T) {
	for _, name := range []string{"gfx942", "gfx950", "gfx1201"} {
		l := attention(ir.F16).lower(t, name)
		narrow := l.count(func(op *ir.Op) bool {
			return thread.CodeOf(op) == thread.StoreShared && len(thread.Rest(op))*thread.Rest(op)[0].Type.Elem.Bytes() < 4
		})
		const tileBytes = 64 * 64 * 2
		if l.SharedBytes > 2*tileBytes || narrow > 0 {
			t.Errorf("%s: %d bytes of shared memory, where the queries and one more tile will do, and %d narrow stores", name, l.SharedBytes, narrow)
		}
	}
}

func TestLinearCopiesNeedTheirWaitsAndBarriers(t *testing.T) {
	l := matMul(ir.F16, 3).lower(t, "gfx950:direct+")
	if copies, loads := l.count(is(thread.LinearCopy)), l.count(is(thread.Load)); copies == 0 || loads > 0 {
		t.Errorf("%d linear copies and %d loads", copies, loads)
	}
	if caught, _ := l.mutate(t, func(op *ir.Op) bool { return threadtest.IsBarrier(op) || threadtest.IsWait(op) }); caught < 2 {
		t.Errorf("only %d dropped waits and barriers are missed", caught)
	}
}

func TestPairedAtomicsAddAsSingleOnesDo(t *testing.T) {
	s := sample{"Accumulate", 1, 0, []any{of(ir.F16, 208), of(ir.F16, 208), 256}}
	paired, single := s.lower(t, "gfx942"), s.lower(t, "sm_80")
	if pairs, singles := paired.count(is(thread.AtomicVector)), paired.count(is(thread.Atomic)); pairs != 2 || singles > 0 {
		t.Errorf("four elements take %d paired and %d single atomics", pairs, singles)
	}
	for _, l := range []lowered{paired, single} {
		if err := l.run(t, l.Kernel); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(paired.buffers[0].Data, single.buffers[0].Data) {
		t.Error("the sums differ")
	}
}

func TestExactDotsKeepTheirInstructionBesideXF32(t *testing.T) {
	l := matMul(ir.F32, 1).lower(t, "gfx942:xf32+")
	exact := l.count(func(op *ir.Op) bool {
		m, _ := l.target.MatrixOf(intrinsicOf(op).Product)
		return m.Exact
	})
	if exact == 0 || exact != l.count(is(thread.MMA)) {
		t.Errorf("%d of %d products are exact", exact, l.count(is(thread.MMA)))
	}
}

func intrinsicOf(op *ir.Op) thread.Intrinsic {
	in, _ := op.Attr.(thread.Intrinsic)
	return in
}
