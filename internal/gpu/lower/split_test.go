package lower_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
)

// squareProduct stores the product of two matrices of f32.
func squareProduct(size int, flags ir.Flags) *ir.Func {
	f, shape := ir.NewFunc("product"), ir.ShapeOf(size, size)
	b := ir.NewBuilder(f)
	at := b.Reshape(b.Iota(ir.ShapeOf(size*size), 0), shape)
	matrix := func(name string) *ir.Value {
		return b.Arith(ir.OpAddPtr, b.Broadcast(f.AddParam(name, ir.PointerTo(ir.F32)), shape), at)
	}
	x, y := b.Load(matrix("x"), nil, nil), b.Load(matrix("y"), nil, nil)
	b.Store(matrix("out"), b.Dot(x, y, b.Const(x.Type, 0), flags), nil)
	return f
}

func TestSplitDotsKeepTheirBitsAndSpecialValues(t *testing.T) {
	const size = 16
	random := rand.New(rand.NewPCG(1, 2))
	var x, y [size * size]float32
	for i := range x {
		x[i], y[i] = float32(random.NormFloat64()), float32(random.NormFloat64()/8)
	}
	infinity := float32(math.Inf(1))
	x[0], x[size+1], x[2*size+2], x[3*size+3] = infinity, -infinity, math.Float32frombits(0x7f800001), math.MaxFloat32
	y[0], y[1], y[5*size+5], y[3*size] = 0, 1, infinity, 0

	for flags, bits := range map[ir.Flags]int{ir.BF16x3: 15, ir.BF16x6: 21} {
		gpu, buffers := must(target.Parse("sm_80")), memory.Map{}
		var args []uint64
		for i, matrix := range [][size * size]float32{x, y, {}} {
			buffers = append(buffers, memory.Buffer{Name: fmt.Sprint(i), Data: must(binary.Append(nil, binary.LittleEndian, matrix))})
			args = append(args, buffers[i].Address())
		}
		k := must(lower.Lower(squareProduct(size, flags), gpu, lower.Options{Warps: 1}))
		if err := sim.Run(t.Context(), k, gpu, [3]int{1, 1, 1}, args, buffers); err != nil {
			t.Fatal(err)
		}
		for i := range x {
			var want, scale float64
			for j := range size {
				term := float64(x[i/size*size+j]) * float64(y[j*size+i%size])
				want, scale = want+term, scale+math.Abs(term)
			}
			got := float64(math.Float32frombits(binary.LittleEndian.Uint32(buffers[2].Data[4*i:])))
			near := !math.IsInf(want, 0) && math.Abs(got-want) <= math.Ldexp(scale, -bits)
			if !near && got != want && (!math.IsNaN(got) || !math.IsNaN(want)) {
				t.Errorf("%d bits: element %d is %v, want %v", bits, i, got, want)
			}
		}
	}
}
