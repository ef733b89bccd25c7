package graph

import (
	"errors"
	"math"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/library"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/kernels/ops"
)

// AttendPaged returns softmax(x·keysᵀ/√size)·values for sequences whose keys and values lie in the pages of a cache.
//
//	x        [sequences, queries, heads, size], of F16, BF16 or Float32
//	cache    [pages, 2, key heads, keys of a page, size]: keys and then values, mostly a [State]
//	pages    [sequences, most pages], of Int32: each sequence's pages in order
//	lengths  [sequences], of Int32: how many keys each has
//
// A sequence's last query stands at its last key, and none sees a later key. Each key head serves neighbouring heads of x.
// The time follows the lengths, and where queries are few their keys are split among programs.
func (x Value) AttendPaged(cache, pages, lengths Value) Value {
	return whenStatic(x.Elem(), x.Shape(), []Value{x, cache, pages, lengths}, func(args []Value) Value {
		x, cache, pages, lengths := args[0], args[1], args[2], args[3]
		attend := pagedBinders[x.Elem()]
		if attend == nil || x.Rank() != 4 || cache.Rank() != 5 || cache.Elem() != x.Elem() || cache.Shape()[1] != 2 ||
			pages.Elem() != Int32 || lengths.Elem() != Int32 {
			return x.g.fail("want queries, a cache of their type, and pages and lengths of int32; got %v, %v, %v, %v", x, cache, pages, lengths)
		}
		launch := &prim.Launch{Name: "AttendPaged", Results: []prim.Type{x.typ()}, BindEarly: attend}
		launch.Bind = func(views []any) (any, error) { return attend(views, 0) }
		return x.g.results(op(prim.Kernel, &prim.Attr{Launch: launch}, args...), launch.Results)[0]
	})
}

var pagedBinders = map[Elem]func([]any, uint64) (any, error){
	F16: bindPaged[tilego.F16], BF16: bindPaged[tilego.BF16], Float32: bindPaged[float32],
}

func bindPaged[T tilego.F16 | tilego.BF16 | float32](views []any, settled uint64) (any, error) {
	floats := func(i int) *tilego.Tensor[T] { return (*tilego.Tensor[T])(views[i].(device.View).Tensor()) }
	ints := func(i int) *tilego.Tensor[int32] { return (*tilego.Tensor[int32])(views[i].(device.View).Tensor()) }
	out, errOut := floats(0).Permute(0, 2, 1, 3)
	q, errQ := floats(1).Permute(0, 2, 1, 3)
	both, errBoth := floats(2).Permute(1, 0, 2, 3, 4)
	if err := errors.Join(errOut, errQ, errBoth); err != nil {
		return nil, err
	}
	k, errK := both.At(0)
	v, errV := both.At(1)
	if err := errors.Join(errK, errV); err != nil {
		return nil, err
	}
	scale, options := float32(1/math.Sqrt(float64(q.Shape()[3]))), ops.AttentionOptions{AlignEnd: true, Pages: ints(3), Lengths: ints(4)}
	options.Settled = settled>>3 == 0b11 // views 3 and 4
	dev := views[0].(device.View).Buffer.Device()
	return library.Bind(dev, func(s *tilego.Stream) error { return ops.Attention(s, out, q, k, v, scale, true, options) })
}
