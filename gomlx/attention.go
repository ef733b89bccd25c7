package gomlx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

// attention is one use of scaled dot-product attention. Its arguments are the queries, keys and values, and then, if present,
// a mask, a bias, and how many queries and keys each sequence has.
type attention struct {
	layout    compute.AttentionAxesLayout
	scale     float64
	causal    bool
	precision graph.Precision
}

const (
	argMask = 3 + iota
	argBias
	argQueries
	argKeys
	attentionArgs
)

func (f *function) newAttention(q, k, v compute.Value, layout compute.AttentionAxesLayout, o *compute.ScaledDotProductAttentionConfig) (*attention, args) {
	o = cmp.Or(o, new(compute.ScaledDotProductAttentionConfig))
	a := &attention{layout: layout, scale: o.Scale, causal: o.Causal, precision: f.builder.backend.options.Precision}
	return a, args{q, k, v, optional{o.Mask}, optional{o.Bias}, optional{o.QuerySeqLen}, optional{o.KeyValueSeqLen}}
}

// order brings the axes to [batch, heads, sequence, size], and back.
func (a *attention) order() []int { return []int{0, a.layout.HeadsAxis(), a.layout.SeqAxis(), 3} }

// check returns the shapes of the result and of the logarithms of the divisors.
func (a *attention) check(in []shapes.Shape) ([]shapes.Shape, error) {
	if slices.ContainsFunc(in[:3], func(x shapes.Shape) bool { return x.Rank() != 4 || x.DType != in[0].DType }) {
		return nil, fmt.Errorf("want queries, keys and values of one type and rank 4, got %s", in[:3])
	}
	q, k, v := pick(in[0].Dimensions, a.order()), pick(in[1].Dimensions, a.order()), pick(in[2].Dimensions, a.order())
	if q[1] <= 0 || k[1] <= 0 || q[1]%k[1] != 0 || q[0] != k[0] || q[3] != k[3] || q[3] <= 0 || !slices.Equal(k[:3], v[:3]) {
		return nil, fmt.Errorf("the queries, keys and values do not match: %s", in[:3])
	}
	for _, x := range in[argMask : argBias+1] {
		if x.Ok() && !a.broadcasts(x, []int{q[0], q[1], q[2], k[2]}) {
			return nil, notImplemented("a mask or a bias of shape %s", x)
		}
	}
	if in[argBias].DType == dtypes.Bool {
		return nil, errors.New("a bias cannot be bools")
	}
	for _, x := range in[argQueries : argKeys+1] {
		if x.Ok() && (!x.DType.IsInt() || !slices.Equal(x.Dimensions, q[:1])) {
			return nil, fmt.Errorf("want a length for each sequence, got %s", x)
		}
	}
	a.scale = cmp.Or(a.scale, 1/math.Sqrt(float64(q[3])))
	out := in[0].Clone()
	out.Dimensions[3] = v[3]
	logs := shapes.Shape{DType: dtypes.Float32, Dimensions: q[:3]}
	if logs.IsDynamic() {
		logs.AxisNames = each(a.order()[:3], in[0].AxisName)
	}
	return []shapes.Shape{out, logs}, checkFloats(in[0])
}

// maskAxes says which axes of [batch, heads, queries, keys] a mask or a bias has.
func (a *attention) maskAxes(rank int) []int {
	return map[int][]int{2: {2, 3}, 3: {0, 2, 3}, 4: a.order()}[rank]
}

func (a *attention) broadcasts(x shapes.Shape, scores []int) bool {
	axes := a.maskAxes(x.Rank())
	return axes != nil && slices.EqualFunc(x.Dimensions, pick(scores, axes), func(size, want int) bool { return size == want || size == 1 })
}

// modifiers returns what is added to the scores and which of them count, but for causality. Both broadcast to
// [batch, heads, queries, keys], or are absent.
func (a *attention) modifiers(x []graph.Value) (bias, mask graph.Value) {
	combine := func(into *graph.Value, x graph.Value, how binaryFunc) {
		if present(*into) {
			x = how(x, *into)
		}
		*into = x
	}
	for _, m := range x[argMask : argBias+1] {
		if m.Rank() == 4 {
			m = m.Transpose(a.order()...)
		} else if present(m) {
			m = spread(m, 4, a.maskAxes(m.Rank()))
		}
		if m.Elem() == graph.Bool {
			combine(&mask, m, graph.Value.And)
		} else if present(m) {
			combine(&bias, m.Convert(wide(x[0]).Elem()), graph.Value.Add)
		}
	}
	for i, lengths := range x[argQueries : argKeys+1] {
		if present(lengths) {
			place := spread(lengths.Graph().Iota(lengths.Elem(), 0, x[i].Shape()[a.layout.SeqAxis()]), 4, []int{2 + i})
			combine(&mask, place.Less(spread(lengths, 4, []int{0})), graph.Value.And)
		}
	}
	return bias, mask
}

// grouped returns [batch, heads, …] as [batch, key heads, group, …]. A single head serves all.
func grouped(x graph.Value, keyHeads int) graph.Value {
	if !present(x) || x.Shape()[1] == 1 {
		return x.ExpandDims(1)
	}
	return x.SplitAxis(1, keyHeads, x.Shape()[1]/keyHeads)
}

func (a *attention) split(x, keys graph.Value) graph.Value {
	return grouped(x.Transpose(a.order()...), keys.Shape()[a.layout.HeadsAxis()])
}

func (a *attention) merge(x, like graph.Value) graph.Value {
	return x.MergeAxes(1, 2).Transpose(a.order()...).Convert(like.Elem())
}

// softmax returns the weights and the logarithm of their divisor. The compiler makes one kernel of the first and the products
// on either side.
func (a *attention) softmax(x []graph.Value) (p, logSumExp graph.Value) {
	q, k := a.split(x[0], x[1]), a.split(x[1], x[1])
	scores := q.MatMulTo(wide(q).Elem(), k.Transpose()).Mul(a.scale)
	keyHeads, hidden := x[1].Shape()[a.layout.HeadsAxis()], math.Inf(-1)
	bias, mask := a.modifiers(x)
	if present(bias) {
		scores = scores.Add(grouped(bias, keyHeads))
	}
	if present(mask) {
		scores = grouped(mask, keyHeads).Where(scores, hidden)
	}
	if a.causal {
		scores = scores.Indices(-1).LessEqual(scores.Indices(-2)).Where(scores, hidden)
	}
	p, top := scores.Softmax(-1), scores.Reduce(graph.Maximum, -1)
	logSumExp = top.Equal(hidden).Where(top, scores.Sub(top).Exp().Sum(-1).Log().Add(top))
	if present(bias) || present(mask) { // a query may see no key
		p = p.IsNaN().Where(0, p)
	}
	return p, logSumExp.Convert(graph.Float32).Squeeze(-1).MergeAxes(1, 2)
}

// fused returns the attention that has kernels for training, unless those do not take its type or its heads.
func (a *attention) fused(x []graph.Value) (_ graph.Attention, ok bool) {
	const widestHead = 256
	elem := x[0].Elem()
	if elem == graph.Float64 || max(x[0].Shape()[3], x[2].Shape()[3]) > widestHead || product(x[0].Shape())*product(x[2].Shape()) == 0 {
		return graph.Attention{}, false
	}
	if elem == graph.Float32 {
		elem = cmp.Or(map[graph.Precision]graph.Elem{graph.RoundToBF16: graph.BF16, graph.RoundToF16: graph.F16}[a.precision], elem)
	}
	bias, mask := a.modifiers(x)
	return graph.Attention{
		Q: x[0].Convert(elem), K: x[1].Convert(elem), V: x[2].Convert(elem), Bias: bias, Mask: mask,
		HeadsFirst: a.layout == compute.AttentionAxesLayoutBHSD, Scale: float32(a.scale), Causal: a.causal,
	}, true
}

func (a *attention) forward(x []graph.Value, training bool) []graph.Value {
	if fused, ok := a.fused(x); ok && training {
		out, logSumExp := fused.Forward()
		return []graph.Value{out.Convert(x[0].Elem()), logSumExp}
	}
	p, logSumExp := a.softmax(x)
	return []graph.Value{a.merge(p.Convert(x[2].Elem()).MatMul(a.split(x[2], x[1])), x[0]), logSumExp}
}

func (a *attention) backward(x []graph.Value, out, logSumExp, gradient graph.Value) []graph.Value {
	if fused, ok := a.fused(x); ok {
		dq, dk, dv := fused.Backward(out.Convert(fused.Q.Elem()), logSumExp, gradient.Convert(fused.Q.Elem()))
		return each([]graph.Value{dq, dk, dv}, func(d graph.Value) graph.Value { return d.Convert(x[0].Elem()) })
	}
	part := func(y graph.Value) graph.Value { return wide(a.split(y, x[1])) }
	q, k, v, dOut := part(x[0]), part(x[1]), part(x[2]), part(gradient)
	p, _ := a.softmax(x)
	dp := dOut.MatMul(v.Transpose())
	ds := p.Mul(dp.Sub(dp.Mul(p).Sum(-1))).Mul(a.scale)
	return []graph.Value{a.merge(ds.MatMul(k), x[0]), a.merge(ds.Transpose().MatMul(q).Sum(2), x[1]), a.merge(p.Transpose().MatMul(dOut).Sum(2), x[2])}
}

// mayHaveGradient reports whether v is floats that come from a parameter's.
func (v *value) mayHaveGradient(seen map[*value]bool) bool {
	if v == nil || v.constant != nil || !v.shape.DType.IsFloat() || seen[v] {
		return false
	}
	seen[v] = true
	return v.node == nil || v.node.control != nil || slices.ContainsFunc(v.node.args, func(arg *value) bool { return arg.mayHaveGradient(seen) })
}

// FusedScaledDotProductAttention declines a bias that may be learnt. GoMLX would give it no gradient, and instead writes the
// attention as plain ops.
func (f *function) FusedScaledDotProductAttention(
	q, k, v compute.Value, layout compute.AttentionAxesLayout, options *compute.ScaledDotProductAttentionConfig,
) (out compute.Value, states []compute.Value, err error) {
	a, all := f.newAttention(q, k, v, layout, options)
	if values, _, err := f.values(all); err == nil && (values[argMask].mayHaveGradient(map[*value]bool{}) || values[argBias].mayHaveGradient(map[*value]bool{})) {
		return nil, nil, notImplemented("attention with a bias that may need a gradient")
	}
	n := &node{op: compute.OpTypeFusedScaledDotProductAttention}
	n.build = func(_ *graph.Graph, x []graph.Value) []graph.Value { return a.forward(x, n.differentiated) }
	out, logSumExp, err := two(f.record(n, all, a.check))
	if err != nil {
		return nil, nil, err
	}
	return out, args{logSumExp}, nil
}

func (f *function) FusedScaledDotProductAttentionVJP(
	q, k, v compute.Value, layout compute.AttentionAxesLayout, options *compute.ScaledDotProductAttentionConfig,
	out compute.Value, states []compute.Value, gradient compute.Value,
) (dq, dk, dv compute.Value, err error) {
	if len(states) != 1 {
		return nil, nil, nil, errors.New("tilego: want the state that the forward attention gave")
	}
	if state, ok := states[0].(*value); ok && state != nil && state.node != nil {
		state.node.differentiated = true
	}
	a, all := f.newAttention(q, k, v, layout, options)
	return three(f.many(compute.OpTypeFusedScaledDotProductAttentionVJP, append(all, out, states[0], gradient), func(in []shapes.Shape) ([]shapes.Shape, error) {
		results, err := a.check(in)
		if err == nil && !slices.EqualFunc(append(results, results[0]), in[attentionArgs:], sameType) {
			err = fmt.Errorf("got %s, want the results %s and the gradient of the first", in[attentionArgs:], results)
		}
		return in[:3], err
	}, func(x []graph.Value) []graph.Value {
		return a.backward(x, x[attentionArgs], x[attentionArgs+1], x[attentionArgs+2])
	}))
}
