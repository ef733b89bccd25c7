package ops_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

// Calls that differ only in their memory or in one number must not be taken for each other.
func TestRepeatedCallsUseTheirOwnArguments(t *testing.T) {
	dev := tilegotest.Open(t, "cpu")
	d := draw{bench: bench{t, dev, dev.Stream()}}
	for i := range 12 {
		memory := ok(tilego.FromSlice(dev, []float32{0, 0, 0, 0, float32(i), 2, 0, 0, 0, 0, 0, 0}))(d)
		a, c := ok(memory.Strided(4, []int{1, 1}, []int{1, 1}))(d), ok(memory.Strided(8*(i%2), []int{1, 1}, []int{1, 1}))(d)
		o := ops.MatMulOptions{Scale: float64(1 + i%3)}
		d.succeeds(ops.MatMul(d.s, c, a, ok(tilego.FromSlice(dev, []float32{3}, 1, 1))(d), o))
		holds(d, c, numbers{[]int{1, 1}, []float64{3 * float64(i) * o.Scale}})
	}
	data := make([]float32, 8)
	for _, start := range []int{4, 0, 4} {
		x, y := ok(tilego.Wrap(dev, data[:4], 2, 2))(d), ok(tilego.Wrap(dev, data[start:][:4], 2, 2))(d)
		if err := ops.Transpose(d.s, x, y); (err != nil) != (start == 0) {
			t.Errorf("tensors %d apart: got %v", start, err)
		}
	}
}

func TestOnlyTensorsAreOptions(t *testing.T) {
	type wrapper struct{ *tilego.Tensor[float32] }
	dev := tilegotest.Open(t, "interp")
	x := maker[float32](t, dev)
	err := ops.MatMul(dev.Stream(), x(1, 1), x(1, 1), x(1, 1), ops.MatMulOptions{Bias: wrapper{x(1)}})
	refuses(t, map[string]error{"ops.MatMul: an option is a ops_test.wrapper, want a *tilego.Tensor": err})
}

// The sum of so long a row is split, and its parts go through scratch memory.
func TestScratchIsNotShared(t *testing.T) {
	const n = 1 << 17
	for _, dev := range tilegotest.Devices(t) {
		if dev.Info().Target == "" || dev.Info().WarpSize > 0 && dev.Info().HostMemory {
			continue // too slow
		}
		d := draw{bench: bench{t, dev, dev.Stream()}}
		var group sync.WaitGroup
		for i := range 4 {
			in, out := ok(tilego.FromSlice(dev, slices.Repeat([]int32{int32(i)}, n)))(d), ok(tilego.Zeros[int32](dev, 1))(d)
			sum := func(s *tilego.Stream) error { return ops.Reduce(s, out, in, ops.Sum) }
			if i == 3 {
				sum = ok(dev.Capture(sum))(d).Launch
			}
			group.Go(func() {
				for range 20 {
					err := sum(d.s)
					got, failure := out.ToSlice(t.Context(), d.s)
					if err := errors.Join(err, failure); err != nil || got[0] != int32(i*n) {
						t.Errorf("got %v and %v, want %d", got, err, i*n)
					}
				}
			})
		}
		group.Wait()
	}
}
