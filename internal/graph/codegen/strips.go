package codegen

import (
	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/packed"
	"github.com/tilego/tilego/internal/tiling"
)

// inStrips returns the plan and the step of a CPU's product with quantised weights. A program has one strip, and unpacks that
// once for all its rows.
func (p *multiplication) inStrips(problem tiling.Product) (plan tiling.Plan, step func()) {
	const mostRows, deepest = 512, 512
	group := p.kernel.Anchor.Args[1].Packing.Group
	groups := problem.K / group
	if len(p.kernel.Anchor.Args) > 2 {
		plan, step = integerTiles(problem.M, groups, group), p.integerStep
	} else {
		plan, step = tiling.Plan{BM: min(tiling.Cover(problem.M), mostRows), BK: cdiv(groups, cdiv(problem.K, deepest)) * group}, p.floatStep
	}
	plan.BN = packed.Strip
	plan.Programs = problem.Batches * cdiv(problem.M, plan.BM) * cdiv(problem.N, plan.BN)
	return plan, step
}

// integerTiles keeps what a step unpacks and sums in the first cache. Its steps divide the terms, so loads need no masks.
func integerTiles(rows, groups, group int) tiling.Plan {
	const mostRows, deepest = 64, 512
	each := 1
	if rows == 1 {
		each = min(groups, deepest/group)
	}
	for groups%each != 0 {
		each--
	}
	return tiling.Plan{BM: min(tiling.Cover(rows), mostRows), BK: each * group}
}

func (p *multiplication) floatStep() {
	e, terms := p.kernel.Anchor, axis{Atom: p.K, tile: p.bk, block: "k"}
	fixed, w := p.batch.at(p.writer, "t.Batch"), e.Args[1]
	fixed[w.Packing.Strip] = "t.Col"
	load := func(i int) string {
		f := p.newFrame(fixed, alongTerms(w, i, terms), axis{Atom: w.Packing.InStrip, tile: p.bn, block: "0"})
		return f.filled(f.value(w.Args[i]).text)
	}
	x := p.operand(e.Args[0], p.Operands, fixed, axis{Atom: p.M, tile: p.bm, block: "t.Row"}, terms, p.K)
	p.line("return template.Dot(%s, packed.Columns[%s](%s, %s, %d), sum, false)", x, goType(p.Operands), load(0), groupsOf(w, load), w.Packing.Bits)
}

// integerStep loads through addresses, which have no masks, and whose strides are known when compiling. Rows past the last repeat it.
func (p *multiplication) integerStep() {
	e, fixed := p.kernel.Anchor, p.batch.at(p.writer, "t.Batch")
	f, w := p.newFrame(fixed), e.Args[1]
	fixed[w.Packing.Strip], fixed[w.Packing.InStrip], fixed[w.Packing.Words], fixed[w.Packing.Groups] = "t.Col", "0", "0", "0"
	fixed[p.M] = p.let("min(t.Row*%s+tl.Iota(0, %[1]s, 1), p.M-1)", p.bm)
	p.line("_ = %s", fixed[p.M])
	address := func(x *fuse.Expr) string { return f.pointer(f.view(x.Access, x.Buffer.Elem)).text + ".Address()" }
	block := func(i, first, every int) string {
		rows := alongTerms(w, i, axis{tile: p.bk}).tile
		return p.let("packed.Block[%s](%s, k, %s, %d, %d)", goType(w.Args[i].Elem), address(w.Args[i]), rows, first, every)
	}
	part := func(x *fuse.Expr, elem string, terms int) string {
		return p.let("packed.Part[%s](tl.Broadcast(%s, %s, 1), k, %s/%d)", elem, address(x), p.bm, p.bk, terms)
	}
	x := p.let("packed.Rounded{Steps: %s, Totals: %s, Pairs: %s}",
		part(e.Args[0], "float32", w.Packing.Group), part(e.Args[2], "float32", w.Packing.Group), part(e.Args[3], "int32", 2))
	words := make([]string, 1)
	if w.Packing.Bits == 6 {
		words = make([]string, 3)
	}
	for i := range words {
		words[i] = block(0, i, len(words))
	}
	p.line("return sum + packed.SumPairs(%s, %s, %d, %s)", x, groupsOf(w, func(i int) string { return block(i, 0, 1) }), w.Packing.Bits, list(words))
}
