package gomlx

import (
	"cmp"
	"math"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

func (f *function) FusedRoPE(x, cos, sin compute.Value, config compute.FusedRoPEConfig) (compute.Value, error) {
	return f.one(compute.OpTypeFusedRoPE, args{x, cos, sin}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.FusedRoPE(in[0], in[1], in[2], config)
	}, func(in []graph.Value) graph.Value {
		x, last := wide(in[0]), in[0].Rank()-1
		sequence, axes := fromEnd(config.SeqAxis, x.Rank()), upTo(x.Rank())
		if rank := in[1].Rank(); rank < x.Rank() {
			axes = append(axes[sequence+2-rank:sequence+1], last)
		}
		cos, sin := spread(in[1].Convert(x.Elem()), x.Rank(), axes), spread(in[2].Convert(x.Elem()), x.Rank(), axes)
		if config.Inverse {
			sin = sin.Neg()
		}
		half, start := in[1].Shape()[in[1].Rank()-1], config.DimStart
		pairs, pair := x.Slice(last, start, start+2*half).SplitAxis(last, 2, half), last
		if config.Interleaved {
			pairs, pair = x.Slice(last, start, start+2*half).SplitAxis(last, half, 2), last+1
		}
		cos, sin = cos.ExpandDims(pair), sin.ExpandDims(pair)
		turned := pairs.Mul(cos).Add(pairs.Reverse(pair).Mul(pairs.Indices(pair).Equal(0).Where(sin.Neg(), sin))).MergeAxes(last, last+1)
		return x.Slice(last, 0, start).Concat(last, turned, x.Slice(last, start+2*half, x.Shape()[last])).Convert(in[0].Elem())
	})
}

// FusedLinearAttention is a loop with an iteration for each position.
func (f *function) FusedLinearAttention(
	q, k, v compute.Value, layout compute.AttentionAxesLayout, options *compute.FusedLinearAttentionConfig,
) (out, state compute.Value, err error) {
	o := *cmp.Or(options, new(compute.FusedLinearAttentionConfig))
	all := args{q, k, v, optional{o.LogDecay}, optional{o.Beta}, optional{o.InitialState}}
	return two(f.many(compute.OpTypeFusedLinearAttention, all, func(in []shapes.Shape) ([]shapes.Shape, error) {
		out, state, err := shapeinference.FusedLinearAttention(in[0], in[1], in[2], layout, in[3], in[4], in[5], o.ReturnFinalState)
		return []shapes.Shape{out, state}, err
	}, func(x []graph.Value) []graph.Value {
		r := newRecurrence(x, layout, o)
		g, shape, elem := x[0].Graph(), r.v.Shape(), r.v.Elem()
		out, state := g.Scalar(elem, 0).Broadcast(shape...), g.Scalar(elem, 0).Broadcast(shape[1], shape[2], x[0].Shape()[3], shape[3])
		if present(x[5]) {
			state = x[5].Convert(elem)
		}
		if start := g.Scalar(graph.Int32, 0); shape[0] == 1 {
			out, state = r.step(start, state)
		} else {
			end := g.While([]graph.Value{start, out, state}, func(c []graph.Value) graph.Value { return c[0].Less(shape[0]) }, func(c []graph.Value) []graph.Value {
				row, state := r.step(c[0], c[2])
				return []graph.Value{c[0].Add(1), c[1].Update(0, c[0], row), state}
			})
			out, state = end[1], end[2]
		}
		return []graph.Value{out.Transpose(inverse(r.order)...).Convert(x[2].Elem()), state}
	}))
}

// recurrence has linear attention's tensors as [sequence, batch, value heads, size]. The last two may be absent.
type recurrence struct {
	order                []int
	q, k, v, decay, beta graph.Value
}

func newRecurrence(x []graph.Value, layout compute.AttentionAxesLayout, o compute.FusedLinearAttentionConfig) recurrence {
	r := recurrence{order: []int{layout.SeqAxis(), 0, layout.HeadsAxis(), 3}}
	arrange := func(y graph.Value) graph.Value {
		if !present(y) {
			return y
		}
		return spread(y.Convert(wide(x[0]).Elem()), 4, upTo(4)).Transpose(r.order...)
	}
	heads, keyHeads := x[2].Shape()[layout.HeadsAxis()], x[1].Shape()[layout.HeadsAxis()]
	forEachHead := func(y graph.Value) graph.Value {
		if o.UseQKL2Norm {
			y = y.Mul(y.Mul(y).Sum(-1).Add(1e-6).Rsqrt())
		}
		head := y.Graph().Iota(graph.Int32, 0, heads, 1)
		if o.TiledKVHeads {
			head = head.Rem(keyHeads)
		} else {
			head = head.Div(heads / keyHeads)
		}
		return y.Gather(y.Indices(0), y.Indices(1), head, y.Indices(3))
	}
	scale := cmp.Or(o.QueryScale, 1/math.Sqrt(float64(x[0].Shape()[3])))
	if scale < 0 {
		scale = 1
	}
	r.q, r.k, r.v, r.decay, r.beta = forEachHead(arrange(x[0])).Mul(scale), forEachHead(arrange(x[1])), arrange(x[2]), arrange(x[3]), arrange(x[4])
	return r
}

// step returns the output at a position, and the next state, which is [batch, heads, key size, value size].
func (r recurrence) step(position, state graph.Value) (out, next graph.Value) {
	at := func(x graph.Value) graph.Value {
		return x.Gather(position, x.Indices(1), x.Indices(2), x.Indices(3)).Squeeze(0)
	}
	k, v := at(r.k).ExpandDims(3), at(r.v).ExpandDims(2)
	if present(r.decay) {
		state = state.Mul(at(r.decay).Exp().ExpandDims(3))
	}
	if present(r.beta) {
		v = v.Sub(k.Mul(state).Sum(2)).Mul(at(r.beta).ExpandDims(3))
	}
	state = state.Add(k.Mul(v))
	return at(r.q).ExpandDims(3).Mul(state).Sum(2).Squeeze(2).ExpandDims(0), state
}
