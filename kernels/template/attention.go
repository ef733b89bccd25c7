package template

import "github.com/tilego/tilego/tl"

const log2e = 1.4426950408889634

// Attention is the softmax of a tile of queries' scores so far, and its product with the values. It takes keys a tile at
// a time, and never holds all the scores (FlashAttention).
//
//	a := template.NewAttention(bm, d)
//	for j := range keys.Count(0) {
//		scores := scale * tl.Dot(query, tl.Trans(keys.Load(j, 0)), 0)
//		template.Attend(&a, tl.Where(j*bn+tl.Cols(bn) < n, scores, -tl.Inf[float32]()), func() T { return values.Load(j, 0) })
//	}
//	out.Store(T(a.Output()), i, 0)
type Attention struct {
	// SumRounded sums the weights after they are rounded to the values' type. That is slower, and their errors then mostly cancel.
	SumRounded tl.Flag

	top, sum, acc float32
}

// NewAttention starts on so many queries, for values of the given width.
func NewAttention(queries, width tl.Const) Attention {
	// A finite maximum lets a tile of −∞ give zeros, not NaN.
	return Attention{top: tl.Full(tl.MinFinite[float32](), queries, 1), sum: tl.Zeros[float32](queries, 1), acc: tl.Zeros[float32](queries, width)}
}

// Attend takes in a tile of scores, [queries, keys], with −∞ for a key that a query does not see. values loads [keys, width].
func Attend[T tl.Float](a *Attention, scores float32, values func() T) {
	next := max(a.top, tl.ReduceMax(scores, 1))
	p, decay := tl.FastExp2((scores-next)*log2e), tl.FastExp2((a.top-next)*log2e)
	if a.SumRounded {
		p = float32(T(p))
	}
	a.top, a.sum = next, a.sum*decay+tl.ReduceSum(p, 1)
	a.acc = Dot(T(p), values(), a.acc*decay, false)
}

// Output returns the result, [queries, width]. It is zero for a query that has seen no key.
func (a Attention) Output() float32 { return a.acc * tl.Where(a.sum == 0, 0, 1/a.sum) }

// LogSumExp returns the logarithm of the softmax's divisor, [queries, 1]. It is −∞ for a query that has seen no key.
func (a Attention) LogSumExp() float32 { return a.top + tl.Log(a.sum) }

// Span is the tiles of keys that some queries see, from Start up to End. Those from WholeStart up to WholeEnd need no mask.
type Span struct{ Start, WholeStart, WholeEnd, End int32 }

// SpanOf returns the tiles of bn keys for queries of which some see the keys from start up to end, and all see those from
// wholeStart up to wholeEnd.
func SpanOf(start, wholeStart, wholeEnd, end int32, bn tl.Const) Span {
	return Span{max(start, 0) / bn, tl.CDiv(max(wholeStart, 0), bn), max(wholeEnd, 0) / bn, tl.CDiv(max(end, 0), bn)}
}

// Part returns one of several parts of s that are about equally long.
func (s Span) Part(part, parts int32) Span {
	each := tl.CDiv(max(s.End-s.Start, 0), max(parts, 1))
	s.Start += part * each
	s.End = min(s.End, s.Start+each)
	return s
}

// Each visits the tiles that need no mask, and then the others.
func (s Span) Each(visit func(j int32, masked tl.Flag)) {
	from := min(max(s.WholeStart, s.Start), s.End)
	to := max(min(s.WholeEnd, s.End), from)
	for j := from; j < to; j++ {
		visit(j, false)
	}
	before := max(from-s.Start, 0)
	for i := range before + s.End - to {
		visit(tl.Where(i < before, s.Start+i, to+i-before), true)
	}
}

// Share visits this program's share of so many tasks. The programs take turns, forwards and then backwards, which
// is fair if the tasks get shorter and shorter. Any grid of one axis will do.
func Share(tasks int32, visit func(task int32)) {
	programs := max(tl.NumPrograms(0), 1)
	place := func(round int32) int32 { return tl.Where(round&1 == 0, tl.ProgramID(0), programs-1-tl.ProgramID(0)) }
	rounds := tasks / programs
	for round := range rounds + tl.Where[int32](place(rounds) < tasks%programs, 1, 0) {
		visit(max(round*programs+place(round), 0)) // which spares divisions their signs
	}
}

// Merge combines the results of attention over several parts of the keys. load gives a part's [Attention.Output] and
// [Attention.LogSumExp], and the results are those for all the keys.
func Merge(parts int32, queries, width tl.Const, load func(part int32) (out, logSumExp float32)) (out, logSumExp float32) {
	a := NewAttention(queries, width)
	for part := range parts {
		x, weight := load(part)
		next := max(a.top, weight)
		p, decay := tl.Exp(weight-next), tl.Exp(a.top-next)
		a.top, a.sum, a.acc = next, a.sum*decay+p, a.acc*decay+x*p
	}
	return a.Output(), a.LogSumExp()
}
