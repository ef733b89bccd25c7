package tilego_test

import (
	"errors"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
)

// placeOf is Address, but leaves the tensor to its pool.
func placeOf(t *tilego.Tensor[int32]) uint64 { return (*device.Tensor)(t).View().Buffer.Address() }

func TestEmptyReusesWhatWasClosed(t *testing.T) {
	everywhere(t, func(r rig) {
		source, places := must(tilego.FromSlice(r.dev, count(12), 3, 4)), map[uint64]bool{}
		for range 20 {
			x, out := must(tilego.Empty[int32](r.s, 3, 4)), must(tilego.Zeros[int32](r.dev, 3, 4))
			places[placeOf(x)] = true
			r.ok(errors.Join(x.CopyFrom(r.s, source), out.CopyFrom(r.s, x), x.Close()))
			r.fails(out.CopyFrom(r.s, x), "closed")
			holds(r, out, count(12)...)
		}
		if len(places) > 2 {
			r.Errorf("20 tensors, one at a time, took %d places", len(places))
		}
		x, y := must(tilego.Empty[int32](r.s, 12)), must(tilego.Empty[int32](r.s, 12))
		if placeOf(x) == placeOf(y) {
			r.Error("two open tensors share their memory")
		}
		r.fails(second(x.Strided(0, []int{13}, []int{1})), "reaches outside")
	})
}

func TestEmptyOutlivesItsStream(t *testing.T) {
	everywhere(t, func(r rig) {
		s := must(r.dev.NewStream())
		x := must(tilego.Empty[int32](s, 3))
		r.ok(errors.Join(x.Write(r.Context(), s, count(3)), s.Close()))
		holds(r, x, count(3)...)
		r.ok(x.Close())
		r.fails(second(tilego.Empty[int32](s, 3)), "closed")
		r.fails(second(tilego.Empty[int32](nil, 3)), "the stream is nil")
		r.fails(second(tilego.Empty[int32](r.s, -3)), "negative size")
	})
}

// Work that knows only an address may be on any stream, so the pool cannot tell when it is done.
func TestATensorWithAnAddressLeavesThePool(t *testing.T) {
	r := on(t, "cpu")
	x := must(tilego.Empty[int32](r.s, 4))
	r.ok(x.Write(r.Context(), r.s, []int32{1, 2, 3, 4}))
	_ = x.Address()
	r.ok(x.Close())
	holds(r, must(tilego.Empty[int32](r.s, 4)), 0, 0, 0, 0)
}
