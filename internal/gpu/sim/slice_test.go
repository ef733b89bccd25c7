package sim_test

import (
	"encoding/binary"
	"testing"

	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
)

func TestSlicesDoWhatTheWholeGridDoes(t *testing.T) {
	gpu, b := hopper(t), threadtest.New(1, 0, "out")
	number, count := b.I32(0), b.I32(1)
	for axis := 2; axis >= 0; axis-- {
		size := b.Value(ir.OpNumPrograms, number.Type, ir.Axis(axis))
		number = b.Arith(ir.OpAdd, b.Arith(ir.OpMul, number, size), b.Value(ir.OpProgramID, number.Type, ir.Axis(axis)))
		count = b.Arith(ir.OpMul, count, size)
	}
	b.StoreGlobal(0, b.At(0, b.Linear(number, 4, 0), 0), b.Is(ir.Eq, b.Thread, 0), b.Arith(ir.OpSub, count, number))

	// Eight launches of 2×3×1 programs make a grid of 4×6×2.
	k, out := b.Kernel.Sliced(), memory.Buffer{Name: "out", Data: make([]byte, 4*48)}
	for i := range uint64(8) {
		args := []uint64{i % 2 * 2, i / 2 % 2 * 3, i / 4, 4, 6, 2, out.Address()}
		if err := sim.Run(t.Context(), k, gpu, [3]int{2, 3, 1}, args, memory.Map{out}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 48 {
		if got := binary.LittleEndian.Uint32(out.Data[4*i:]); int(got) != 48-i {
			t.Errorf("program %d wrote %d", i, got)
		}
	}
}

func TestASlicedKernelFindsItsTensors(t *testing.T) {
	gpu := hopper(t)
	m, _ := gpu.GroupMatrix(ir.F16, ir.F16, 8)
	s := threadtest.GroupProduct(m, threadtest.Pipeline{Swizzle: 128})
	mem, args := s.Memory()
	err := sim.Run(t.Context(), s.Kernel.Sliced(), gpu, s.Grid, append([]uint64{0, 0, 0, 1, 1, 1}, args...), mem)
	if err == nil {
		err = s.Check(mem[len(mem)-1].Data)
	}
	if err != nil || len(s.Kernel.TensorMaps) == 0 {
		t.Errorf("with %d tensor maps: %v", len(s.Kernel.TensorMaps), err)
	}
}
