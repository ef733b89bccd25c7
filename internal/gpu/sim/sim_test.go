package sim_test

import (
	"context"
	"encoding/binary"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/ir"
)

func hopper(tb testing.TB) *target.Target {
	t, err := target.Parse("sm_90")
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

// run returns the output of a sample.
func run(ctx context.Context, s threadtest.Sample, t *target.Target) ([]byte, error) {
	mem, args := s.Memory()
	return mem[len(mem)-1].Data, sim.Run(ctx, s.Kernel, t, s.Grid, args, mem)
}

func TestSamples(t *testing.T) {
	gpu := hopper(t)
	for _, s := range threadtest.Samples(gpu) {
		t.Run(s.Name, func(t *testing.T) {
			out, err := run(t.Context(), s, gpu)
			if err == nil {
				err = s.Check(out)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestEveryDroppedBarrierWaitAndFenceIsReported(t *testing.T) {
	gpu := hopper(t)
	warp, _ := gpu.Matrix(ir.F16, ir.F16)
	group, _ := gpu.GroupMatrix(ir.F16, ir.F16, 8)
	drop := func(op *ir.Op) bool {
		return threadtest.IsBarrier(op) || threadtest.IsWait(op) || thread.CodeOf(op) == thread.FenceProxy || thread.CodeOf(op) == thread.GroupFence
	}
	for _, c := range []struct {
		sample threadtest.Sample
		want   []string
	}{
		{threadtest.WarpProduct(warp), []string{"has not arrived", "race on shared", "race on shared"}},
		{threadtest.GroupProduct(group, threadtest.Pipeline{Swizzle: 128, Cluster: 2}), []string{
			"holds no mbarrier|race on shared", "nothing has written", "no group fence", "still being read", "accumulator is used before",
			"no proxy fence", "race on shared", "ends while a tensor store", "overwritten|race|more than|not arrived", "may have ended",
		}},
	} {
		n := 0
		for mutant, dropped := range threadtest.Mutants(c.sample.Kernel, drop) {
			s := c.sample
			s.Kernel = mutant
			if _, err := run(t.Context(), s, gpu); err == nil || !regexp.MustCompile(c.want[n]).MatchString(err.Error()) {
				t.Errorf("%s without %s: got %v, want %s", s.Name, thread.Name(dropped), err, c.want[n])
			}
			n++
		}
		if n != len(c.want) {
			t.Errorf("%s has %d mutants, want %d", c.sample.Name, n, len(c.want))
		}
	}
}

func sampleOf(b *threadtest.Builder, programs int) threadtest.Sample {
	return threadtest.Sample{Kernel: b.Kernel, Grid: [3]int{programs, 1, 1}, Buffers: [][]byte{make([]byte, 256)}}
}

func TestReports(t *testing.T) {
	type builder = *threadtest.Builder
	own := func(b builder) *ir.Value { return b.Linear(b.Thread, 4, 0) }
	swap := func(distance int) func(builder) {
		return func(b builder) {
			b.StoreShared(own(b), nil, b.Thread)
			b.LoadShared(ir.I32, 1, b.With(ir.OpXor, own(b), 4*distance), b.Is(ir.Ge, b.Thread, distance))
		}
	}
	withMbarrier := func(b builder) *ir.Value {
		b.MbarrierInit(b.I32(512), b.Is(ir.Eq, b.Thread, 0), 1)
		b.Barrier()
		return b.I32(512)
	}
	for _, c := range []struct {
		want  string
		build func(builder)
	}{
		{`^k.go:7: race on shared address 0: .* \(shared.load in thread 1 of program \[0 0 0\]\)\n\tk.go:7: shared.store in thread 0 .* writes it$`, swap(1)},
		{"race on shared address 0", swap(32)},
		{"race on shared address 0", func(b builder) { b.StoreShared(b.I32(0), nil, b.Thread) }},
		{"address 4, which nothing has written", func(b builder) {
			b.StoreShared(b.I32(0), nil, b.I32(1))
			b.Barrier()
			b.LoadShared(ir.I32, 2, b.I32(0), nil)
		}},
		{"shared address -4 is outside", func(b builder) { b.StoreShared(b.I32(-4), nil, b.Thread) }},
		{"misaligned access of 8 bytes at shared address 4", func(b builder) { b.StoreShared(own(b), nil, b.Thread, b.Thread) }},
		{"out of bounds: 4 bytes at offset 256 of out", func(b builder) { b.StoreGlobal(0, b.At(0, own(b), 4), nil, b.Thread) }},
		{"misaligned: 4 bytes at offset 1 of out", func(b builder) { b.LoadGlobal(0, ir.I32, 1, b.At(0, b.Thread, 0), nil) }},
		{"race on offset 0 of out", func(b builder) {
			b.StoreGlobal(0, b.At(0, own(b), 0), nil, b.LoadGlobal(0, ir.I32, 1, b.At(0, b.I32(0), 0), nil)...)
		}},
		{"divergent barrier: lane 5", func(b builder) { b.When(b.Is(ir.Lt, b.Thread, 5), b.Barrier) }},
		{"divergent barrier: warp 1 ends", func(b builder) { b.When(b.Is(ir.Lt, b.Thread, 32), b.Barrier) }},
		{"divergent barrier: other warps", func(b builder) {
			b.When(b.Is(ir.Lt, b.Thread, 32), b.Barrier)
			b.Barrier()
		}},
		{"divergent warp", func(b builder) {
			b.When(b.Is(ir.Lt, b.Thread, 5), func() { b.Shuffle(thread.ShuffleXor, b.Thread, b.I32(1)) })
		}},
		{"deadlock: warp 0 .* barrier.sync", func(b builder) { b.BarrierSync(b.I32(1), 96) }},
		{"deadlock: warp 0 .* mbarrier.wait", func(b builder) { b.MbarrierWait(withMbarrier(b), b.I32(0)) }},
		{"deadlock: warp 0 .* registers.grow", func(b builder) {
			b.Kernel.MaxRegisters = 32
			b.GrowRegisters(40)
		}},
		{"holds an mbarrier", func(b builder) { b.StoreShared(withMbarrier(b), nil, b.I32(0)) }},
		{"race on shared address 4", func(b builder) { // one lane's arrival does not speak for the others
			mbar := withMbarrier(b)
			b.StoreShared(own(b), nil, b.Thread)
			b.MbarrierArrive(mbar, b.Is(ir.Eq, b.Thread, 0))
			b.MbarrierWait(mbar, b.I32(0))
			b.LoadShared(ir.I32, 1, b.I32(0), nil)
			b.LoadShared(ir.I32, 1, b.I32(4), nil)
		}},
		{"inline assembly", func(b builder) { b.Do(ir.OpAsm, ir.Asm{Text: "trap;", Pack: 1}) }},
	} {
		b := threadtest.New(2, 1024, "out")
		b.Pos.File, b.Pos.Line = "k.go", 7
		c.build(b)
		if _, err := run(t.Context(), sampleOf(b, 3), hopper(t)); err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

// spin emits a loop that goes on while busy gives a word that is not 0.
func spin(b *threadtest.Builder, busy func() *ir.Value) {
	b.While(nil, func([]*ir.Value) []*ir.Value { return []*ir.Value{b.Is(ir.Ne, busy(), 0)} }, func([]*ir.Value) []*ir.Value { return nil })
}

func TestWarpsAndProgramsTakeTurnsAtALock(t *testing.T) {
	const programs, warps = 50, 4
	b := threadtest.New(warps, 0, "out")
	lock, counter := b.At(0, b.I32(0), 0), b.At(0, b.I32(0), 4)
	b.When(b.Is(ir.Eq, b.With(ir.OpAnd, b.Thread, 31), 0), func() {
		spin(b, func() *ir.Value { return b.CAS(ir.Atomic{Order: ir.Acquire}, lock, nil, b.I32(0), b.I32(1)) })
		old := b.LoadGlobal(thread.Volatile, ir.I32, 1, counter, nil)[0]
		b.Repeat(100, nil, func(*ir.Value, []*ir.Value) []*ir.Value { return nil })
		b.StoreGlobal(0, counter, nil, b.With(ir.OpAdd, old, 1))
		b.Atomic(ir.Atomic{Order: ir.Release}, lock, nil, b.I32(0))
	})
	out, err := run(t.Context(), sampleOf(b, programs), hopper(t))
	if got := binary.LittleEndian.Uint32(out[4:]); err != nil || got != programs*warps {
		t.Errorf("counted %d, %v; want %d", got, err, programs*warps)
	}
}

func TestAnEndlessLoopCanBeCancelled(t *testing.T) {
	b := threadtest.New(1, 0, "out")
	spin(b, func() *ir.Value { return b.I32(1) })
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	if _, err := run(ctx, sampleOf(b, 4), hopper(t)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkSamples(b *testing.B) {
	gpu := hopper(b)
	group, _ := gpu.GroupMatrix(ir.F16, ir.F16, 8)
	for _, s := range []threadtest.Sample{threadtest.Arithmetic(gpu), threadtest.GroupProduct(group, threadtest.Pipeline{Swizzle: 128})} {
		b.Run(s.Name, func(b *testing.B) {
			for b.Loop() {
				if _, err := run(b.Context(), s, gpu); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
