package lower_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

// The scores are whole numbers, so that all devices agree on the greatest. At a scale of 1.5 some rows are folded and others not.
func TestAFoldedSoftmaxTakesAnyScale(t *testing.T) {
	const rows, keys, size = 64, 150, 32
	whole := func(seed uint64, n int) *tilegotest.Array[tilego.F16] {
		numbers := tilegotest.Random[float32](seed, n, size).Float64s()
		for i := range numbers {
			numbers[i] = math.Round(2 * numbers[i])
		}
		return tilegotest.Values(tilego.Convert[tilego.F16](numbers), 1, n, size)
	}
	devices, k := nvidiaDevices(t), tilegotest.Kernel(t, kernels.Source(), "Attention").With(tilego.Options{Warps: 4})
	for _, scale := range []float64{0.1, 1.5, 1.1e12, 3e30, 1e-30, 0, -0.1, -1.1e12} {
		t.Run(fmt.Sprint(scale), func(t *testing.T) {
			out := tilegotest.Zeros[tilego.F16](1, rows, size).Within(2e-3)
			tilegotest.CheckOn(t, devices, k, tilego.Grid{1, 1}, out, whole(1, rows), whole(2, keys), whole(3, keys), scale, size, rows, 64, false)
		})
	}
}
