package graph

import (
	"errors"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/library"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/kernels/ops"
)

// Attention is softmax(Scale·Q·Kᵀ)·V for training: neither it nor its gradients keep the scores in memory. For inference, plain
// ops fuse as well. A query that sees no key gives zeros.
type Attention struct {
	// Each is [batch, sequence, heads, size], of F16, BF16 or Float32. A head of K and V may serve several neighbours of Q.
	Q, K, V Value

	HeadsFirst bool // the tensors are [batch, heads, sequence, size] instead
	Scale      float32
	Causal     bool // query i sees no key after key i

	// Both are optional, and broadcast to [batch, heads, queries, keys].
	Bias Value // Float32, added to the scaled scores
	Mask Value // false hides a key
}

// Forward returns the result, which is like Q with the size of V, and the logarithm of each softmax's divisor, which is
// [batch, heads, queries] of Float32. All sizes must be known.
func (a Attention) Forward() (out, logSumExp Value) {
	types := make([]prim.Type, 2)
	if a.check() {
		q, order := a.Q.Shape(), a.order()
		types = []prim.Type{a.Q.typ().WithDim(3, a.V.Shape()[3]), typeOf(Float32, []int{q[0], q[order[1]], q[order[2]]})}
	}
	results := a.launch("Attention", types)
	return results[0], results[1]
}

// Backward returns the gradients of Q, K and V, from the results of Forward and the gradient of the first.
func (a Attention) Backward(out, logSumExp, gradient Value) (dq, dk, dv Value) {
	if a.check() && (out.Elem() != a.Q.Elem() || gradient.Elem() != a.Q.Elem() || logSumExp.Elem() != Float32) {
		a.Q.g.fail("%v and %v are not the results of attention on %v, or %v is no gradient", out, logSumExp, a.Q, gradient)
	}
	results := a.launch("AttentionBackward", []prim.Type{a.Q.typ(), a.K.typ(), a.V.typ()}, gradient, out, logSumExp)
	return results[0], results[1], results[2]
}

func (a Attention) order() []int {
	if a.HeadsFirst {
		return []int{0, 1, 2, 3}
	}
	return []int{0, 2, 1, 3}
}

// check leaves the sizes to the library.
func (a Attention) check() bool {
	g := a.Q.Graph()
	for _, x := range []Value{a.Q, a.K, a.V} {
		if x.Rank() != 4 || !x.typ().IsStatic() || x.Elem() != a.Q.Elem() || attenders[x.Elem()] == nil {
			g.fail("want queries, keys and values of one narrow float or float32, with four known sizes; got %v, %v, %v", a.Q, a.K, a.V)
		}
	}
	if a.Bias.g != nil && a.Bias.Elem() != Float32 || a.Mask.g != nil && a.Mask.Elem() != Bool {
		g.fail("want a bias of float32 and a mask of bools; got %v, %v", a.Bias, a.Mask)
	}
	return g.err == nil
}

// launch adds a call that takes the results, then more, then Q, K and V, and then the bias and the mask if there are any.
func (a Attention) launch(name string, results []prim.Type, more ...Value) []Value {
	g, args := a.Q.Graph(), append(more, a.Q, a.K, a.V)
	for _, x := range []Value{a.Bias, a.Mask} {
		if x.g != nil {
			args = append(args, x)
		}
	}
	launch := &prim.Launch{Name: name, Results: results, Bind: func(views []any) (any, error) {
		return attenders[a.Q.Elem()](a, len(more) > 0, views)
	}}
	return g.results(g.node(prim.Kernel, &prim.Attr{Launch: launch}, g.useAll(args)...), results)
}

var attenders = map[Elem]func(a Attention, backward bool, views []any) (any, error){
	F16: bindAttention[tilego.F16], BF16: bindAttention[tilego.BF16], Float32: bindAttention[float32],
}

func bindAttention[T tilego.F16 | tilego.BF16 | float32](a Attention, backward bool, views []any) (any, error) {
	dev := views[0].(device.View).Buffer.Device()
	next := func() (t *device.Tensor) {
		t, views = views[0].(device.View).Tensor(), views[1:]
		return t
	}
	var failure error
	heads := func() *tilego.Tensor[T] {
		t, err := (*tilego.Tensor[T])(next()).Permute(a.order()...)
		failure = errors.Join(failure, err)
		return t
	}
	var dq, dk, dv, gradient *tilego.Tensor[T]
	if backward {
		dq, dk, dv, gradient = heads(), heads(), heads(), heads()
	}
	out, options := heads(), ops.AttentionOptions{LogSumExp: (*tilego.Tensor[float32])(next())}
	q, k, v := heads(), heads(), heads()
	if a.Bias.g != nil {
		options.Bias = (*tilego.Tensor[float32])(next())
	}
	if a.Mask.g != nil {
		options.Mask = (*tilego.Tensor[bool])(next())
	}
	if failure != nil {
		return nil, failure
	}
	return library.Bind(dev, func(s *tilego.Stream) error {
		if backward {
			return ops.AttentionBackward(s, dq, dk, dv, gradient, out, q, k, v, a.Scale, a.Causal, options)
		}
		return ops.Attention(s, out, q, k, v, a.Scale, a.Causal, options)
	})
}
