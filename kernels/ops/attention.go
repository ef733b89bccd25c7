package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// AttentionOptions change which keys a query sees, and its scores. Query i stands at key i.
type AttentionOptions struct {
	AlignEnd bool    // the last query stands at the last key instead, as with a KV cache
	Window   int     // if not 0, a query sees only keys that are fewer than so many places from it
	SoftCap  float32 // if not 0, a scaled score x becomes SoftCap·tanh(x/SoftCap)

	// Both broadcast to [batch, heads, queries, keys].
	Bias Tensor               // floats, added to the scores last
	Mask *tilego.Tensor[bool] // false hides a key

	// Lengths is [batch]: how many of each sequence's keys are in use. What lies past them may be anything.
	// A length for which there is no room fails the stream's next wait, and so does a page in use that k lacks.
	Lengths *tilego.Tensor[int32]

	// Pages is [batch, most pages], and lists each sequence's pages. k and v are then [pages, key heads, keys of a page, size].
	Pages *tilego.Tensor[int32]

	// Settled promises that no launch still writes Lengths or Pages when this one starts, as in [tilego.Options].
	Settled bool

	// LogSumExp is [batch, heads, queries]. Attention sets it to the logarithm of each softmax's divisor, for [AttentionBackward].
	LogSumExp *tilego.Tensor[float32]

	Tuning *tilego.Tuning // as in [MatMulOptions]; the backward pass has nothing to tune
}

// Attention sets out = softmax(scale·q·kᵀ)·v. q is [batch, heads, queries, size], k is [batch, key heads, keys, size], and v and out
// are like k and q with a size of their own. All may lack the batch. Each key head serves heads/key heads neighbouring heads.
// If causal, a query sees no key after the one that it stands at. One that sees none gives zeros.
func Attention[T tilego.F16 | tilego.BF16 | float32](
	s *tilego.Stream, out, q, k, v *tilego.Tensor[T], scale float32, causal bool, options ...AttentionOptions,
) error {
	return run("Attention", s, list{out, q, k, v, scale, causal}, options, func(c *call, o AttentionOptions) {
		a := attentionOf(out, q, k, v, scale, causal, o)
		inputs := []array{a.q, a.k, a.v, a.bias, a.mask, a.lengths, a.pages}
		if a.check(c) && c.apart(a.out, 1, inputs...) && c.apart(a.logSumExp, 0, append(inputs, a.out)...) {
			a.batched().forward(c)
		}
	})
}

type attention struct {
	AttentionOptions
	out, q, k, v, bias, mask, lengths, pages, logSumExp array

	scale  float32
	causal bool
}

func attentionOf(out, q, k, v Tensor, scale float32, causal bool, o AttentionOptions) attention {
	return attention{
		o, arrayOf("out", out), arrayOf("q", q), arrayOf("k", k), arrayOf("v", v), arrayOf("Bias", o.Bias), arrayOf("Mask", o.Mask),
		arrayOf("Lengths", o.Lengths), arrayOf("Pages", o.Pages), arrayOf("LogSumExp", o.LogSumExp), scale, causal,
	}
}

// maxHead is the largest head whose tiles fit every device.
const maxHead = 1024

func (a attention) check(c *call) bool {
	if !c.ranked(3, 4, a.q) {
		return false
	}
	rank, batch := a.q.rank(), a.q.padded(4).dim(0)
	if a.pages.present() {
		rank = 4
	}
	if !c.ranked(rank, rank, a.k, a.v) || a.pages.present() && !(c.ranked(2, 2, a.pages) && c.shaped(a.pages, batch, a.pages.dim(1))) {
		return false
	}
	heads, keyHeads, rows, keyRows := a.q.dim(-3), a.k.dim(-3), a.q.shape[:a.q.rank()-1], slices.Clone(a.k.shape[:rank-1])
	if rank == 4 && !a.pages.present() {
		keyRows[0] = batch
	}
	with := func(shape []int, last int) []int { return append(slices.Clone(shape), last) }
	scores := []int{batch, heads, a.q.dim(-2), a.keys()}
	return c.shaped(a.k, with(keyRows, a.q.dim(-1))...) && c.shaped(a.v, with(keyRows, a.v.dim(-1))...) &&
		c.shaped(a.out, with(rows, a.v.dim(-1))...) && (!a.logSumExp.present() || c.shaped(a.logSumExp, rows...)) &&
		c.require(heads == 0 || keyHeads > 0 && heads%keyHeads == 0, "q has %d heads, which is no multiple of k's %d", heads, keyHeads) &&
		c.require(max(a.q.dim(-1), a.v.dim(-1)) <= maxHead, "a head has %d elements, want at most %d", max(a.q.dim(-1), a.v.dim(-1)), maxHead) &&
		c.broadcasts(a.bias, scores...) && c.floats(a.bias) && c.broadcasts(a.mask, scores...) &&
		(!a.lengths.present() || c.shaped(a.lengths, batch)) &&
		c.require(a.Window >= 0, "Window is %d, want 0 or more", a.Window) &&
		c.require(a.SoftCap >= 0, "SoftCap is %g, want 0 or more", a.SoftCap) &&
		c.counts("queries and keys", product(rows), 2*(a.q.dim(-2)+a.keys()))
}

func (a attention) keys() int {
	if a.pages.present() {
		return a.pages.dim(1) * a.k.dim(-2)
	}
	return a.k.dim(-2)
}

// batched gives all arrays a batch, and drops a window or a cap that changes nothing.
func (a attention) batched() attention {
	a.out, a.q, a.k, a.v = a.out.padded(4), a.q.padded(4), a.k.padded(4), a.v.padded(4)
	if a.logSumExp.present() {
		a.logSumExp = a.logSumExp.padded(3)
	}
	if a.Window >= a.q.dim(2)+a.keys() {
		a.Window = 0
	}
	if a.SoftCap > math.MaxFloat32 {
		a.SoftCap = 0
	}
	return a
}

// grouped splits the heads of an array into those of the keys, and the group of each.
func (a attention) grouped(x array) array { return tidy(x.split(1, a.k.dim(1))) }

// tidy gives the axes of size 1 a stride that TMA takes.
func tidy(a array) array {
	a = a.clone()
	for axis, size := range a.shape[:a.rank()-1] {
		if size == 1 {
			a.strides[axis] = tiling.Alignment
		}
	}
	return a
}

// scores returns a bias or a mask as the kernels take it.
func (a attention) scores(x array, elem front.Elem) array {
	if !x.present() {
		return absent(a.out, elem, 5)
	}
	x = x.padded(4).compact(4)
	return x.split(1, min(x.dim(1), a.k.dim(1)))
}

// seen estimates how many keys a query sees.
func (a attention) seen() int {
	queries, keys := a.q.dim(2), a.keys()
	switch {
	case a.causal && a.AlignEnd:
		keys -= min(queries, keys) / 2
	case a.causal:
		keys = min(keys, cdiv(queries, 2))
	case a.Window > 0:
		return min(keys, 2*a.Window)
	}
	return min(keys, cmp.Or(a.Window, keys))
}

func (a attention) problem() tiling.Attention {
	p := tiling.Attention{
		Heads: a.q.dim(0) * a.k.dim(1), Group: a.q.dim(1) / a.k.dim(1), Queries: a.q.dim(2), Keys: a.keys(),
		Size: a.q.dim(3), ValueSize: a.v.dim(3), Bytes: a.q.bytes(), Seen: a.seen(),
		Gathered: !a.q.aligned(3) || !a.k.aligned(3) || !a.v.aligned(3),
		Plain:    !a.bias.present() && !a.mask.present() && !a.lengths.present() && !a.pages.present() && a.SoftCap == 0,
	}
	if a.pages.present() {
		p.Page = a.k.dim(2)
	}
	return p
}

func (a attention) forward(c *call) {
	if product(a.q.shape[:3]) == 0 {
		return
	}
	problem := a.problem()
	plan, paging := c.Attention(problem), library.Unpaged
	switch {
	case problem.Page%plan.BN != 0:
		paging = library.SmallPages
	case a.pages.present():
		paging = library.WholePages
	}
	c.leads = a.pages.present() && a.q.dim(0)*a.q.dim(2) == 1 // one token is decoded, and the next product can load its weights meanwhile
	if c.leads {
		plan.Stages = 2 // the products that overlap this launch get only the cache that its shared memory leaves
	}
	out, logSumExp := a.out, a.logSumExp
	if plan.Parts > 1 {
		rows := []int{plan.Parts * out.dim(0), out.dim(1), out.dim(2)}
		out, logSumExp = c.temporary(f32, append(rows, out.dim(3))...), c.temporary(f32, rows...)
	}
	logs := absent(a.out, f32, 4)
	if logSumExp.present() {
		logs = a.grouped(logSumExp)
	}
	bias, mask := a.scores(a.bias, f32), a.scores(a.mask, front.Elem{Kind: ir.I1})
	if c.leads && a.Settled {
		c.settled = 0b11 << 7 // the lengths and the pages
	}
	c.launch("GroupedAttention", plan.Plan, a.grouped(out), logs, a.grouped(a.q), tidy(a.k), tidy(a.v), bias, mask,
		a.lengths.or(a.out, i32, 1), a.pages.or(a.out, i32, 2), a.scale, a.SoftCap, a.Window, plan.Parts, plan.Band,
		scoresForm(a.bias), scoresForm(a.mask), paging, a.order(plan),
		a.causal, a.AlignEnd, a.Window > 0, a.SoftCap > 0, a.lengths.present(), logSumExp.present(), plan.Parts > 1,
		c.GPU() && problem.Queries <= plan.BM && problem.Group <= plan.BG, plan.BK, plan.BV, plan.BG, plan.BM, plan.BN)
	c.settled = 0
	if plan.Parts > 1 {
		a.merge(c, out.split(0, plan.Parts), logSumExp.split(0, plan.Parts))
	}
}

// order returns that in which a task takes its tiles of keys.
func (a attention) order(plan tiling.AttentionPlan) int {
	switch {
	case !plan.OneLoop:
		return library.EdgesLast
	case !a.causal && a.Window == 0 && a.keys()%plan.BN == 0:
		return library.NoEdges
	}
	return library.EdgeFirst
}

// merge combines the results for the parts of the keys. Programs of one warp need no barriers.
func (a attention) merge(c *call, partials, logs array) {
	const elements = 512 // of a program
	parts, size := max(tiling.Cover(partials.dim(0)), 4), max(a.out.dim(3), 1)
	cols := min(tiling.Cover(size), max(elements/parts, c.choose(16, 4)))
	c.launchFrom(libraryProgram, "MergeAttention", tilego.Grid{product(a.q.shape[:3]), cdiv(size, cols)}, tilego.Options{Warps: 1},
		[]any{a.out, a.logSumExp.or(a.out, f32, 3), partials, logs.insert(4), a.logSumExp.present(), parts, cols})
}

func scoresForm(x array) int {
	if !x.present() {
		return 0
	}
	return formOf(x.padded(4).compact(4))
}
