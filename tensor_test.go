package tilego_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego"
)

func TestViews(t *testing.T) {
	everywhere(t, func(r rig) {
		x := must(tilego.FromSlice(r.dev, count(12), 3, 4))
		for _, c := range []struct {
			view *tilego.Tensor[int32]
			want []int32
		}{
			{must(x.Slice(1, 1, 3)), []int32{1, 2, 5, 6, 9, 10}},
			{must(x.Slice(0, 3, 3)), nil},
			{must(x.Permute(1, 0)), []int32{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}},
			{must(must(x.At(1)).Reshape(2, 2)), []int32{4, 5, 6, 7}},
			{must(must(x.Reshape(-1, 2)).Slice(0, 5, 6)), []int32{10, 11}},
			{must(x.Strided(11, []int{2, 2}, []int{-4, -1})), []int32{11, 10, 7, 6}},
			{must(x.Strided(2, []int{3, 2}, []int{0, 1})), []int32{2, 3, 2, 3, 2, 3}},
		} {
			holds(r, c.view, c.want...)
			out := must(tilego.Zeros[int32](r.dev, c.view.Shape()...))
			r.ok(r.kernel("Copy").Launch(r.s, tilego.Grid{1}, out, c.view))
			holds(r, out, c.want...)
		}
		r.ok(must(must(x.Slice(1, 1, 3)).Permute(1, 0)).Write(r.Context(), r.s, []int32{-1, -2, -3, -4, -5, -6}))
		holds(r, x, 0, -1, -4, 3, 4, -2, -5, 7, 8, -3, -6, 11)
	})
}

func TestBadTensors(t *testing.T) {
	everywhere(t, func(r rig) {
		x := must(tilego.FromSlice(r.dev, count(12), 3, 4))
		r.fails(second(tilego.FromSlice(r.dev, count(5), 2, 3)), "5 elements does not have shape [2 3]")
		r.fails(second(tilego.Zeros[int8](r.dev, 2, -1)), "negative size")
		r.fails(second(tilego.Zeros[int8](r.dev, 1<<32, 1<<32)), "too many elements")
		r.fails(second(x.Slice(1, 2, 5)), "no part from 2 up to 5")
		r.fails(second(x.At(3)), "no index 3")
		r.fails(second(x.Permute(0, 0)), "no order")
		r.fails(second(x.Reshape(5, -1)), "cannot reshape [3 4] to [5 -1]")
		r.fails(second(x.Reshape(-1, -1)), "must be positive")
		r.fails(second(x.Reshape(0, -1)), "must be positive")
		r.fails(second(x.Reshape(5, 2)), "cannot reshape")
		r.fails(second(must(x.Permute(1, 0)).Reshape(12)), "without a copy")
		r.fails(second(x.Strided(1, []int{12}, []int{1})), "reaches outside")
		r.fails(second(x.Strided(0, []int{2}, []int{-1})), "reaches outside")
		r.fails(second(x.Strided(0, []int{5}, []int{1 << 62})), "reaches outside")
		r.fails(second(x.Strided(1<<62, []int{1}, []int{1})), "outside")
		r.fails(x.Read(r.Context(), r.s, make([]int32, 11)), "the slice has 11 elements")
		r.fails(x.Read(r.Context(), nil, make([]int32, 12)), "the stream is nil")
		r.fails(x.CopyFrom(r.s, r.ints(1)), "cannot copy int32[1] to int32[3 4]")
		r.fails(x.CopyFrom(r.s, x), "overlap")
		r.fails(second(tilego.Zeros[int32](nil, 1)), "the device is nil")

		if _, err := tilego.Zeros[float64](r.dev, 1<<50); !errors.Is(err, tilego.ErrOutOfMemory) {
			r.Errorf("8 PiB gave %v", err)
		}
		row := must(x.At(0))
		r.ok(x.Close())
		r.ok(x.Close())
		if err := row.Read(r.Context(), r.s, make([]int32, 4)); !errors.Is(err, tilego.ErrClosed) {
			r.Errorf("a view of a closed tensor gave %v", err)
		}
	})
}

func TestWrapSharesMemory(t *testing.T) {
	r, data := on(t, "cpu"), []int32{1, 2, 3}
	x := must(tilego.Wrap(r.dev, data))
	r.ok(r.kernel("Scale").Launch(r.s, tilego.Grid{2}, x, x, 10, 2))
	r.ok(r.s.Wait(t.Context()))
	if !slices.Equal(data, []int32{10, 20, 30}) {
		t.Errorf("got %v", data)
	}
}

func TestForeignPointer(t *testing.T) {
	everywhere(t, func(r rig) {
		owner := r.ints(1, 2, 3, 4)
		x := must(tilego.WrapPointer[int32](r.dev, owner.Address()+4, 2))
		r.ok(r.kernel("Scale").Launch(r.s, tilego.Grid{1}, x, x, -1, 4))
		r.ok(x.Close())
		holds(r, owner, 1, -2, -3, 4)
		odd := must(tilego.WrapPointer[int32](r.dev, owner.Address()+1, 2))
		r.fails(r.kernel("Scale").Launch(r.s, tilego.Grid{1}, owner, odd, 1, 4), "argument in: address")
	})
}

func TestPinnedTransfers(t *testing.T) {
	everywhere(t, func(r rig) {
		staging, data, err := tilego.Pinned[int32](r.dev, 3)
		r.ok(err)
		copy(data, []int32{1, 2, 3})
		x := r.ints(0, 0, 0)
		r.ok(x.CopyFrom(r.s, staging))
		r.ok(r.kernel("Scale").Launch(r.s, tilego.Grid{3}, x, x, 2, 1))
		r.ok(staging.CopyFrom(r.s, x))
		r.ok(r.s.Wait(r.Context()))
		r.ok(staging.Close())
		if !slices.Equal(data, []int32{2, 4, 6}) {
			r.Errorf("got %v", data)
		}
	})
}

// The pages that no one touches cost no memory.
func TestAxisBeyond31Bits(t *testing.T) {
	everywhere(t, func(r rig) {
		const n = 1<<31 + 5
		x, err := tilego.Zeros[uint8](r.dev, n)
		if errors.Is(err, tilego.ErrOutOfMemory) && r.dev.Info().Software {
			r.Skip("lavapipe allocates at most 2 GiB at once")
		}
		r.ok(err)
		out := must(tilego.FromSlice(r.dev, []uint8{9, 9, 9, 9}))
		defer x.Close()
		r.ok(must(x.Slice(0, n-3, n)).Write(r.Context(), r.s, []uint8{1, 2, 3}))
		r.ok(r.kernel("Ends").With(tilego.Options{AllowRaces: true}).Launch(r.s, tilego.Grid{1}, out, x))
		holds(r, out, 1, 2, 7, 0)

		length := must(tilego.Zeros[int64](r.dev, 1))
		r.ok(r.kernel("Length").Launch(r.s, tilego.Grid{1}, length, must(x.Slice(0, 0, n-6))))
		holds(r, length, n-6)
		r.fails(r.kernel("Length").Launch(r.s, tilego.Grid{1}, length, must(x.Slice(0, 0, n-4))), "argument x: the size of axis 0 is 2147483649")
	})
}

func TestConvert(t *testing.T) {
	halves := tilego.Convert[tilego.F16]([]float64{1, -2.5, 1e9, 1.0004})
	if want := []tilego.F16{{Bits: 0x3c00}, {Bits: 0xc100}, {Bits: 0x7c00}, {Bits: 0x3c00}}; !slices.Equal(halves, want) {
		t.Errorf("got %#v", halves)
	}
	if got := tilego.Convert[float64](halves); !slices.Equal(got, []float64{1, -2.5, math.Inf(1), 1}) {
		t.Errorf("got %v", got)
	}
	if got := tilego.Convert[tilego.F8E4M3]([]int16{-1000})[0].Float32(); got != -448 {
		t.Errorf("got %v, want saturation", got)
	}
}
