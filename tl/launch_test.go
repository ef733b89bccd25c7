package tl_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

func TestEarlyReturn(t *testing.T) {
	t.Parallel()
	k := kernel(t, `func K(out tl.Tensor[int32], wanted tl.Tensor[bool]) {
		id := tl.ProgramID(0)
		if !wanted.Load(id) {
			return
		}
		for i := range tl.NumPrograms(0) {
			if i > id {
				return
			}
			out.Store(i+1, id)
		}
		out.Store(-1, id)
		wanted.Store(false, id)
	}`)
	out := tilegotest.Zeros[int32](4).Want([]float64{1, 0, 3, -1})
	wanted := tilegotest.Values([]bool{true, false, true, true}).Want([]float64{1, 0, 1, 0})
	tilegotest.Check(t, k, tilego.Grid{4}, out, wanted)
}

func TestPrintfAndAssert(t *testing.T) {
	t.Parallel()
	k := kernel(t, `func K(n int32, size tl.Const) {
		i := tl.Arange(size)
		tl.Printf("%s %v: %2d %d %.1f %t 100%%\n", "shape", tl.Shape(i), i-n, uint8(i-n), tl.F16(i)/2, i > 0)
		tl.Assert(i < n, "element %d is not below %d", i, n)
	}`)
	for _, dev := range tilegotest.Devices(t) {
		var printed strings.Builder
		dev.SetOutput(&printed)
		err := errors.Join(k.Launch(dev.Stream(), tilego.Grid{1}, 1, 2), dev.Stream().Wait(t.Context()))
		failure, ok := errors.AsType[*tilego.AssertionError](err)
		if !ok || failure.Line != 8 || failure.Message != "element 1 is not below 1" {
			t.Errorf("%s: got error %v", dev.Info().Name, err)
		}
		if want := "shape [2]: -1 255 0.0 false 100%\nshape [2]:  0 0 0.5 true 100%\n"; printed.String() != want {
			t.Errorf("%s printed %q, want %q", dev.Info().Name, printed.String(), want)
		}
	}
}
