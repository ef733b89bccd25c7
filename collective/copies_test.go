package collective_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/testing/ranktest"
	"github.com/tilego/tilego/tilegotest"
)

const doubling = `package kernels

import "github.com/tilego/tilego/tl"

func Double(x tl.Tensor[int32]) {
	v := x.Tiles(4).Load(0)
	tl.Assert(v >= 0, "it is negative")
	x.Tiles(4).Store(v+v, 0)
}
`

func doubleKernel() *tilego.Kernel {
	return must(must(tilego.Load(fstest.MapFS{"double.go": {Data: []byte(doubling)}})).Kernel("Double"))
}

// onPairs gives a test two openings of each kind of device, and two kinds in either order.
func onPairs(t *testing.T, test func(t *testing.T, a, b *tilego.Device)) {
	t.Helper()
	names := append(ranktest.Devices(), "interp")
	for _, a := range names {
		for _, b := range names {
			t.Run(a+" and "+b, func(t *testing.T) { test(t, tilegotest.Open(t, a), tilegotest.Open(t, b)) })
		}
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestCopiesBetweenDevices(t *testing.T) { onPairs(t, testCopies) }

func TestCopiesBetweenCards(t *testing.T) {
	if twoCards.Play(t) {
		testCopies(t, tilegotest.Open(t, "cuda"), tilegotest.Open(t, "cuda:1"))
		testCopies(t, tilegotest.Open(t, "cuda:1"), tilegotest.Open(t, "cpu"))
	}
}

func testCopies(t *testing.T, a, b *tilego.Device) {
	want := filled(1<<18, func(i int) int32 { return int32(i) })
	x, pushed, pulled := must(tilego.FromSlice(a, want)), must(tilego.Zeros[int32](b, len(want))), must(tilego.Zeros[int32](b, len(want)))
	check(t, pushed.CopyFrom(a.Stream(), x), pulled.CopyFrom(b.Stream(), x), x.Close())
	for _, y := range []*tilego.Tensor[int32]{pushed, pulled} {
		if got := must(y.ToSlice(t.Context(), b.Stream())); !slices.Equal(got, want) {
			t.Errorf("got %v…", got[:8])
		}
	}
	_, err := a.Capture(func(s *tilego.Stream) error { return must(tilego.Zeros[int32](a, len(want))).CopyFrom(s, pushed) })
	if err == nil || !strings.Contains(err.Error(), "involves another device") {
		t.Errorf("capturing: got error %v", err)
	}
	if err := pushed.CopyFrom(a.Stream(), pulled); err == nil {
		t.Error("a stream copied between two tensors of another device")
	}
}

func TestEventsBetweenDevices(t *testing.T) {
	double := doubleKernel()
	onPairs(t, func(t *testing.T, a, b *tilego.Device) {
		relay := func(first int32) ([]int32, error) {
			x, y := must(tilego.FromSlice(a, []int32{first, 2, 3, 4})), must(tilego.Zeros[int32](b, 4))
			for range 10 {
				check(t, double.Launch(a.Stream(), tilego.Grid{1}, x))
			}
			doubled := must(a.Stream().Record())
			check(t, b.Stream().Await(doubled), doubled.Close())
			if err := y.CopyFrom(b.Stream(), x); err != nil {
				return nil, err
			}
			check(t, double.Launch(b.Stream(), tilego.Grid{1}, y))
			return y.ToSlice(t.Context(), b.Stream())
		}
		if got, err := relay(1); err != nil || !slices.Equal(got, []int32{2048, 4096, 6144, 8192}) {
			t.Errorf("got %v, %v", got, err)
		}
		if _, err := relay(-1); err == nil || !strings.Contains(err.Error(), "it is negative") {
			t.Errorf("a failure did not cross: got error %v", err)
		}
		_, _ = a.Stream().Wait(t.Context()), b.Stream().Wait(t.Context()) // which may tell it again
	})
}
