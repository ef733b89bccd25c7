package tl_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// TestFarEnd works on the last bytes of more than 2³² of them. The pages before those are never touched.
func TestFarEnd(t *testing.T) {
	t.Parallel()
	const long, width, tail = 1<<32 + 100, 4, 8
	kernels := []struct {
		shape  []int
		source string
	}{
		{[]int{long}, `tiles := t.Tiles(64); last := tiles.Count(0) - 1; tiles.Store(tiles.Load(last)+1, last)`},
		{[]int{long}, `tiles := t.Tiles(64).Shift64(t.Dim64(0) - 20); tiles.Store(tiles.Load(0)+1, 0)`},
		{[]int{long}, `tl.AtomicAdd(t.Elem64(t.Dim64(0)-20+int64(tl.Arange(64))), 1)`},
		{[]int{long}, `end := t.Slice(0, t.Dim64(0)-20, t.Dim64(0)); for i := range end.Dim(0) { end.Store(end.Load(i)+1, i) }`},
		{[]int{long}, `p := t.Base().Add64(t.Dim64(0) - 16).Add(tl.Arange(16)); p.Store(p.Load() + 1)`},
		{[]int{long / width, width}, `tiles := t.Tiles(16, 4); last := tiles.Count(0) - 1; tiles.Store(tiles.Load(last, 0)+1, last, 0)`},
		{[]int{long / width, width}, `i := t.Dim(0) - 3 + tl.Rows(8); t.Store(t.Load(i, tl.Cols(4))+1, i, tl.Cols(4))`},
		{[]int{2, long / 2}, `row := t.At(1).Tiles(64); last := row.Count(0) - 1; row.Store(row.Load(last)+1, last)`},
	}
	for _, dev := range tilegotest.Devices(t) {
		t.Run(dev.Info().Name, func(t *testing.T) {
			must, s := succeeding[*tilego.Tensor[uint8]](t), dev.Stream()
			huge, err := tilego.Zeros[uint8](dev, long)
			if errors.Is(err, tilego.ErrOutOfMemory) && dev.Info().Target == "vulkan" {
				t.Skip(err)
			}
			must(huge, err)
			defer huge.Close()
			start, end := must(huge.Slice(0, 0, 128)), must(huge.Slice(0, long-tail, long))
			for i, test := range kernels {
				k := kernel(t, "func K(t tl.Tensor[uint8]) { "+test.source+" }")
				got := make([]uint8, tail)
				err := errors.Join(k.Launch(s, tilego.Grid{1}, must(huge.Reshape(test.shape...))), end.Read(t.Context(), s, got))
				if err != nil || !slices.Equal(got, slices.Repeat([]uint8{uint8(i + 1)}, tail)) {
					t.Fatalf("%s: the far end holds %v, want all %d: %v", test.source, got, i+1, err)
				}
			}
			got := make([]uint8, start.Len())
			if err := start.Read(t.Context(), s, got); err != nil || slices.Max(got) != 0 {
				t.Errorf("offsets wrapped round to the start, which holds %v: %v", got, err)
			}

			err = kernel(t, "func K(t tl.Tensor[uint8]) { t.Store(1, t.Dim(0)-1) }").Launch(s, tilego.Grid{1}, huge)
			if err == nil || !strings.Contains(err.Error(), "4294967396") {
				t.Errorf("an axis too long for Dim gives %v", err)
			}
			k := kernel(t, "func K(t tl.Tensor[uint8]) { t.Store(1, t.Slice(0, 1, t.Dim64(0)).Dim(0)) }")
			if _, ok := errors.AsType[*tilego.AssertionError](errors.Join(k.Launch(s, tilego.Grid{1}, huge), s.Wait(t.Context()))); !ok {
				t.Error("a slice too long for Dim is not reported")
			}
		})
	}
}

func succeeding[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}
