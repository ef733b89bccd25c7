//go:build unix

package lower_test

import (
	"bytes"
	"testing"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

func (k *kernel) programID() *ir.Value { return k.Value(ir.OpProgramID, ir.Scalar(ir.I32), ir.Axis(0)) }

// rowOf returns pointers to the program's own n elements of an array.
func (k *kernel) rowOf(array *ir.Value, n int) *ir.Value {
	return k.op(ir.OpAddPtr, array, k.op(ir.OpAdd, k.Iota(ir.ShapeOf(n), 0), k.with(ir.OpMul, k.programID(), n)))
}

func (k *kernel) has(wanted func(vec.Intrinsic) bool) bool {
	for op := range k.lowered(vec.AVX2()).Func.All() {
		if wanted(vec.Of(op)) {
			return true
		}
	}
	return false
}

func isStreaming(in vec.Intrinsic) bool { return in.Streaming }
func isPrefetch(in vec.Intrinsic) bool  { return in.Op == vec.Prefetch }

// TestLargeCopies covers the streamed path, and the addresses and ends at which it would fault.
func TestLargeCopies(t *testing.T) {
	const tile, programs = 4096, 800
	for _, shift := range []int{0, 3} {
		k := newKernel(t, 0)
		from, to := k.buffer(ir.I32, tile*programs), k.buffer(ir.I32, tile*programs)
		n := tile*programs - 100
		inside := k.Cmp(ir.Lt, k.op(ir.OpAdd, k.Iota(ir.ShapeOf(tile), 0), k.with(ir.OpMul, k.programID(), tile)), k.Broadcast(k.number(ir.I32, n), ir.ShapeOf(tile)))
		k.Store(k.rowOf(k.Arith(ir.OpAddPtr, to, k.number(ir.I32, shift)), tile), k.Load(k.rowOf(from, tile), nil, nil), inside)
		if !k.has(isStreaming) {
			t.Fatal("no store is streamed")
		}
		for _, isa := range cpu.Supported() {
			got, want := k.buffers[1].Data, make([]byte, 4*tile*programs)
			clear(got)
			copy(want[4*shift:], k.buffers[0].Data[:4*n])
			compiled, err := cpu.Compile(k.optimized(), isa, cpu.Options{})
			if err == nil {
				err = compiled.Run(t.Context(), [3]int{programs, 1, 1}, k.args)
			}
			if err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s, shifted by %d: the copy differs, with error %v", isa.Name, shift, err)
			}
		}
	}
}

func TestWhatIsReadOrSignalledIsNotStreamed(t *testing.T) {
	inPlace := newKernel(t, 0)
	row := inPlace.rowOf(inPlace.buffer(ir.I32, 64), 64)
	inPlace.Store(row, inPlace.with(ir.OpMul, inPlace.Load(row, nil, nil), 3), nil)

	signals := newKernel(t, 0)
	signals.output(signals.input(ir.I32, 64))
	one := signals.number(ir.I32, 1)
	signals.Value(ir.OpAtomic, one.Type, ir.Atomic{Update: ir.Add}, signals.buffer(ir.I32, 1), one, signals.Bool(ir.Shape{}, true))

	if inPlace.has(isStreaming) || signals.has(isStreaming) {
		t.Errorf("streamed in place: %t, before an atomic: %t", inPlace.has(isStreaming), signals.has(isStreaming))
	}
}

func TestOnlyWhatMovesIsPrefetched(t *testing.T) {
	for _, moves := range []bool{false, true} {
		k := newKernel(t, 0)
		k.grid[0] = 3
		x := k.input(ir.F32, 256)
		if moves {
			x = k.Load(k.rowOf(k.buffer(ir.F32, 3*256), 256), nil, nil)
		}
		centred := k.op(ir.OpSub, x, k.Reduce(ir.OpMax, x, 0))
		total := k.Reshape(k.Reduce(ir.OpAdd, centred, 0), ir.Shape{})
		k.Store(k.Arith(ir.OpAddPtr, k.buffer(ir.F32, 3), k.programID()), total, nil)
		k.check()
		if k.has(isPrefetch) != moves {
			t.Errorf("the input moves: %t, and is prefetched: %t", moves, !moves)
		}
	}
}

func TestALargeLoadFetchesOnward(t *testing.T) {
	for n, want := range map[int]bool{256: false, 4096: true} {
		k := newKernel(t, 0)
		k.output(k.Reduce(ir.OpAdd, k.input(ir.I32, n), 0))
		k.check()
		if k.has(isPrefetch) != want {
			t.Errorf("a load of %d is prefetched: %t", n, !want)
		}
	}
}
