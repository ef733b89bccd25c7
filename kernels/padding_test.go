package kernels_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

// A padding that is only the least finite value shows in a row that is all of that value.
func TestPaddingCountsForNothing(t *testing.T) {
	t.Parallel()
	devices := openDevices(t)
	padding[tilego.F8E4M3](t, devices, 448)
	padding[tilego.F8E5M2](t, devices, 57344)
	padding[tilego.F16](t, devices, 65504)
	padding[tilego.BF16](t, devices, 0x1.fep127)
	padding[float32](t, devices, math.MaxFloat32)
	padding[float64](t, devices, math.MaxFloat32) // the kernels compute in float32

	// The padding must not win against a row's own −∞.
	row := tilegotest.Values([]tilego.F8E5M2{{Bits: 0xfc}, {Bits: 0xfc}}, 1, 2)
	tilegotest.CheckOn(t, devices, tilegotest.Kernel(t, kernels.Source(), "TopK"), tilego.Grid{1},
		tilegotest.Zeros[tilego.F8E5M2](1, 2).Want(row.Float64s()), tilegotest.Zeros[int32](1, 2).Want([]float64{0, 1}), row, 2, 8)
}

func padding[T tilego.Float](t *testing.T, devices []*tilego.Device, greatest float64) {
	const rows, cols, block = 2, 4, 3
	check := func(name string, args ...any) {
		checker{t, devices, tilegotest.Kernel(t, kernels.Source(), name)}.check(label[T](name), tilego.Grid{rows}, args...)
	}
	data := slices.Concat(slices.Repeat([]float64{-greatest}, cols), slices.Repeat([]float64{greatest}, cols))
	in := tilegotest.Values(tilego.Convert[T](data), rows, cols)
	each := func(row ...float64) []float64 { return slices.Repeat(row, rows) }

	quarters := output[T](each(0.25, 0.25, 0.25, 0.25), rows, cols)
	check("Softmax", quarters, in, 16)
	check("SoftmaxRows", quarters, in, 2, 16)
	check("SoftmaxLong", quarters, in, block)
	check("CrossEntropy", output[float32](each(math.Log(cols)), rows), output[T](each(-0.75, 0.25, 0.25, 0.25), rows, cols),
		in, tilegotest.Zeros[int32](rows), block)
	check("TopK", tilegotest.Zeros[T](rows, cols).Want(data), tilegotest.Zeros[int32](rows, cols).Want(each(0, 1, 2, 3)), in, cols, 7)
	check("Histogram", tilegotest.Zeros[int32](2).Want([]float64{1, 1}), tilegotest.Values(tilego.Convert[T]([]float64{-448, 448})), -1e6, 1e6, 2, 8)
}
