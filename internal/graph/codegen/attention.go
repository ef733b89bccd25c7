package codegen

import (
	"fmt"
	"maps"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/simplify"
	"github.com/tilego/tilego/internal/tiling"
)

// attention writes a kernel in which a program takes a tile of queries, and all their keys a tile at a time.
func (w *writer) attention() Launch {
	e, members := w.kernel.Anchor, batchOf(w.kernel)
	plan := w.planAttention(attentionProblem(e, prim.Product(members.sizes())))
	blocks, heads := cdiv(e.M.Size, plan.BM), prim.Product(members.sizes())
	plan.Programs = heads * blocks
	if together := w.together(plan); together > 0 {
		plan.Programs = min(plan.Programs, together*w.Units)
	}
	w.block(fmt.Sprintf("for id := tl.ProgramID(0); id < %s; id += tl.NumPrograms(0)", w.size(heads*blocks)), func() {
		place := w.digits("id", []int{heads, blocks})
		if e.Group != nil { // under a causal mask, the last queries take longest
			place[1] = w.let("%s - %s", w.size(blocks-1), place[1])
		}
		w.attendTile(plan, members.at(w, place[0]), place[1])
	}, "}")
	return w.launch(plan.Plan)
}

// together returns how many programs fill a unit, if it is best given just those, whose producers then load the next
// queries early. Otherwise it is 0: many long or uneven tasks are best dealt out by the GPU.
func (w *writer) together(plan tiling.AttentionPlan) int {
	const fewKeys = 512
	switch e := w.kernel.Anchor; {
	case !w.Producer:
		return 0
	case plan.Warps == 8:
		return 1
	case plan.BM != 64 || plan.BN > 64 || e.Operands.Bytes() != 2 || e.K.Size > fewKeys || e.Group != nil:
		return 0
	case plan.BK+plan.BV <= 64:
		return 4
	case plan.BK+plan.BV <= 128:
		return 3
	}
	return 0
}

func (w *writer) attendTile(plan tiling.AttentionPlan, fixed map[*index.Atom]string, block string) {
	e := w.kernel.Anchor
	queries, width := axis{Atom: e.M, tile: w.constant(plan.BM), block: block}, axis{Atom: e.N, tile: w.constant(plan.BV), block: "0"}
	keys := axis{Atom: e.K, tile: w.constant(plan.BN), block: "j", whole: w.GPU() && e.K.Size%plan.BN == 0} // a mask costs a CPU less than a second kernel
	var head axis
	var query string
	if s := e.Scores; s != nil {
		head = axis{Atom: s.K, tile: w.constant(plan.BK), block: "0"}
		query = w.operand(s.Args[0], s.Operands, fixed, queries, head, s.K)
	}
	w.line("a := template.NewAttention(%s, %s)", queries.tile, width.tile)
	if e.Operands == prim.F16 && !w.Rough {
		w.line("a.SumRounded = true")
	}
	step := func(keys axis, scores *fuse.Expr) {
		f := w.newFrame(fixed, queries, keys)
		if s := e.Scores; s != nil {
			key := w.operand(s.Args[1], s.Operands, fixed, head, keys, s.K)
			f.define(s, value{w.let("template.Dot(%s, %s, float32(0), %t)", query, key, w.Fast), prim.Float32, true})
		}
		w.block(f.attend(scores)+", func() "+goType(e.Operands), func() {
			w.line("return %s", w.operand(e.Args[1], e.Operands, fixed, keys, width, e.K))
		}, "})")
	}
	if e.Group == nil {
		w.block(fmt.Sprintf("for j := range tl.CDiv(%s, %s)", w.size(e.K.Size), keys.tile), func() { step(keys, e.Args[0]) }, "}")
	} else {
		inside := keys
		inside.whole = true
		w.block(w.span(plan, fixed, queries, keys)+".Each(func(j int32, masked tl.Flag)", func() {
			w.block("if masked", func() { step(keys, e.Args[0]) }, "}")
			w.block("if !masked", func() { step(inside, e.Args[2]) }, "}")
		}, "})")
	}
	result := "a.Output()"
	if !e.Zeros {
		result += " * tl.Where(a.LogSumExp() > -tl.Inf[float32](), 1, tl.NaN[float32]())"
	}
	w.newFrame(fixed, queries, width).finish(value{w.let("%s", result), prim.Float32, true})
}

// span writes the template.Span of a tile of queries, from the bounds of the groups that it overlaps.
func (w *writer) span(plan tiling.AttentionPlan, fixed map[*index.Atom]string, queries, keys axis) string {
	const group = simplify.QueryGroup
	e, overlapped := w.kernel.Anchor, cdiv(plan.BM, group)
	if plan.BM%group != 0 && group%plan.BM != 0 {
		overlapped++
	}
	last := w.let("(min((%s+1)*%s, %s) - 1) / %d", queries.block, queries.tile, w.size(e.M.Size), group)
	var bounds [4][]string
	for i := range overlapped {
		f := w.newFrame(maps.Clone(fixed))
		f.fixed[e.Group] = w.let("min(%s*%s/%d+%d, %s)", queries.block, queries.tile, group, i, last)
		w.line("_ = %s", f.fixed[e.Group])
		for j, bound := range e.Args[3:] {
			bounds[j] = append(bounds[j], f.value(bound).text)
		}
	}
	return w.let("template.SpanOf(min(%s), max(%s), min(%s), max(%s), %s)", list(bounds[0]), list(bounds[1]), list(bounds[2]), list(bounds[3]), keys.tile)
}

func attentionProblem(e *fuse.Expr, heads int) tiling.Attention {
	problem := tiling.Attention{
		Heads: heads, Group: 1, Queries: e.M.Size, Keys: e.K.Size, ValueSize: e.N.Size, Bytes: e.Operands.Bytes(),
		Gathered: !streams(e.Args[1], e.K, e.N), Unsplit: true,
	}
	if s := e.Scores; s != nil {
		problem.Size = s.K.Size
		problem.Gathered = problem.Gathered || !streams(s.Args[0], e.M, s.K) || !streams(s.Args[1], s.K, e.K)
	}
	return problem
}

// attend writes the scores, and returns the start of the call that takes them in.
func (f *frame) attend(scores *fuse.Expr) string {
	for scores.Kind == fuse.Elementwise && scores.Op == prim.Convert && scores.Args[0].Elem.IsFloat() {
		scores = scores.Args[0]
	}
	x := f.convert(f.value(scores), prim.Float32).text
	if inside := f.inRange(f.kernel.Anchor.K); len(inside) > 0 {
		x = fmt.Sprintf("tl.Where(%s, %s, -tl.Inf[float32]())", inside[0].text, x)
	}
	return "template.Attend(&a, " + f.filled(x)
}
