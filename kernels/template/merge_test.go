package template_test

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tilegotest"
)

const mergeSource = `package k

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

func MergeParts(out, parts tl.Tensor[float32]) {
	x, log := template.Merge(parts.Dim(0), 1, 1, func(i int32) (float32, float32) {
		return parts.Tiles(1, 1).Load(i, 0), parts.Tiles(1, 1).Load(i, 1)
	})
	out.Tiles(1, 1).Store(x, 0, 0)
	out.Tiles(1, 1).Store(log, 0, 1)
}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMergeWeighsPartsByTheirDivisors(t *testing.T) {
	dev := tilegotest.Open(t, "interp")
	k := must(must(tilego.Load(fstest.MapFS{"k.go": {Data: []byte(mergeSource)}}, template.Source())).Kernel("MergeParts"))
	parts := tilego.Convert[float32]([]float64{0, math.Inf(-1), 8, math.Log(1), 4, math.Log(3)})
	out := must(tilego.Zeros[float32](dev, 1, 2))
	if err := k.Launch(dev.Stream(), tilego.Grid{1}, out, must(tilego.FromSlice(dev, parts, 3, 2))); err != nil {
		t.Fatal(err)
	}
	got := tilego.Convert[float64](must(out.ToSlice(t.Context(), dev.Stream())))
	if !(math.Hypot(got[0]-5, got[1]-math.Log(4)) < 1e-5) {
		t.Errorf("got %v, want 5 and log 4", got)
	}
}
