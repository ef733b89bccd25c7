package tensorfile

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

func TestTensorsComeBack(t *testing.T) {
	dev := tilegotest.Open(t, "")
	s := dev.Stream()
	for _, name := range append(keyedNames, "w.npy") {
		for _, shape := range [][]int{{}, {0}, {3, 0, 2}, {2, 3}, {2, pieceBytes/8 + 3}} {
			saved := must(tilego.Zeros[int32](dev, shape...))
			want, got := make([]int32, saved.Len()), make([]int32, saved.Len())
			for i := range want {
				want[i] = int32(i + 1)
			}
			check(t, saved.Write(t.Context(), s, want))
			path := filepath.Join(t.TempDir(), name)
			check(t, Save(t.Context(), path, FromTensor("w", s, saved)))
			loaded, err := Load[int32](t.Context(), s, open(t, path), "w")
			check(t, err)
			check(t, loaded.Read(t.Context(), s, got))
			if !slices.Equal(loaded.Shape(), shape) || !slices.Equal(got, want) {
				t.Errorf("%s: %v came back as %v, or with other elements", name, saved, loaded)
			}
		}
	}
}

func TestViews(t *testing.T) {
	dev := tilegotest.Open(t, "")
	s, path := dev.Stream(), filepath.Join(t.TempDir(), "x.npy")
	x := must(tilego.FromSlice(dev, []int32{1, 2, 3, 4, 5, 6}, 2, 3))
	check(t, Save(t.Context(), path, FromTensor("", s, must(x.Permute(1, 0)))))
	holds(t, path, "", []int32{1, 4, 2, 5, 3, 6}, 3, 2)

	f, wide, got := open(t, path), must(tilego.Zeros[int32](dev, 3, 3)), make([]int32, 9)
	check(t, LoadInto(t.Context(), s, f, "", must(wide.Slice(1, 1, 3))))
	check(t, wide.Read(t.Context(), s, got))
	if !slices.Equal(got, []int32{0, 1, 4, 0, 2, 5, 0, 3, 6}) {
		t.Errorf("got %v", got)
	}

	fails(t, LoadInto(t.Context(), s, f, "", x), "has shape [3 2], and the tensor has [2 3]")
	fails(t, LoadInto[int32](t.Context(), s, f, "", nil), "nil")
	_, err := Load[float32](t.Context(), s, f, "")
	fails(t, err, "of type int32, not float32")
	check(t, f.Close())
	_, err = Load[int32](t.Context(), s, f, "")
	fails(t, err, "closed")
}
