package codegen

import (
	"fmt"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// alongTerms returns the axis of argument i of an Unpack that goes with an axis of terms.
func alongTerms(e *fuse.Expr, i int, terms axis) axis {
	p := e.Packing
	if i == 0 {
		return axis{Atom: p.Words, tile: fmt.Sprintf("%s*%d/%d", terms.tile, p.Words.Size/p.Groups.Size, p.Group), block: terms.block}
	}
	return axis{Atom: p.Groups, tile: fmt.Sprintf("%s/%d", terms.tile, p.Group), block: terms.block}
}

// plane is a part of the rows of a GPU's words, with so many bits of each code.
type plane struct {
	fuse.Access
	words *index.Atom
	bits  int
}

// planesOf returns all of an Unpack's words, which for codes of six bits are in two planes.
func planesOf(e *fuse.Expr) []plane {
	a, p := e.Args[0].Access, e.Packing
	if p.Bits != 6 {
		return []plane{{a, p.Words, p.Bits}}
	}
	part := func(before, bits int) plane {
		a, words := a, &index.Atom{Size: p.Words.Size * bits / 6}
		a.Address = a.Address.Add(-1, p.Words.Form()).Add(1, words.Form()).Plus(p.Words.Size * before / 6)
		return plane{a, words, bits}
	}
	return []plane{part(0, 4), part(4, 2)}
}

// loadBlocks loads so many blocks of an Unpack, [columns, blocks, words], given how to load those of a plane.
func loadBlocks(e *fuse.Expr, blocks string, load func(plane) string) string {
	planes := planesOf(e)
	if len(planes) == 1 {
		return load(planes[0])
	}
	return fmt.Sprintf("packed.Bytes(%s, %s, %s)", load(planes[0]), load(planes[1]), blocks)
}

// packedRows loads argument i of an Unpack on a GPU, with a row for each column.
func (f *frame) packedRows(e *fuse.Expr, i int, columns, terms axis) string {
	load := func(x *fuse.Expr, along axis) string {
		inner := &frame{f.writer, []axis{columns, along}, f.fixed, f.values}
		return inner.filled(inner.value(x).text)
	}
	if i > 0 {
		return load(e.Args[i], alongTerms(e, i, terms))
	}
	return loadBlocks(e, terms.tile+"/16", func(p plane) string {
		along := axis{Atom: p.words, tile: fmt.Sprintf("%s*%d/16", terms.tile, p.bits), block: terms.block}
		words := load(&fuse.Expr{Kind: fuse.Load, Elem: prim.Uint16, Access: p.Access}, along)
		return fmt.Sprintf("tl.Reshape(%s, %s, -1, 8)", words, columns.tile)
	})
}

// groupsOf writes the packed.Groups of an Unpack, whose arguments load gives.
func groupsOf(e *fuse.Expr, load func(i int) string) string {
	fields := "Scales: " + load(1)
	if len(e.Args) > 2 {
		fields += ", Offsets: " + load(2) + ", Shifted: true"
	}
	return fmt.Sprintf("packed.Groups[%s]{%s}", goType(e.Args[1].Elem), fields)
}

// quantizedProduct writes a product whose right operand is unpacked as it is loaded. A GPU multiplies wᵀ·xᵀ, since tensor cores
// take only their left operand from registers.
func (w *writer) quantizedProduct() []Launch {
	e := w.kernel.Anchor
	p := &multiplication{writer: w, Matrix: e.Matrix, batch: batchOf(w.kernel)}
	problem := tiling.Product{Batches: prim.Product(p.batch.sizes()), M: p.N.Size, N: p.M.Size, K: p.K.Size, Bytes: p.Operands.Bytes()}
	step, store := p.turnedStep, p.turnedEpilogue
	if e.Args[1].Packing.Strip != nil {
		problem.M, problem.N, store = p.M.Size, p.N.Size, p.epilogue
		p.plan, step = p.inStrips(problem)
	} else {
		problem.Bits, problem.Gathered = e.Args[1].Packing.Bits, !streams(e.Args[0], p.M, p.K)
		p.plan = w.planProduct(problem)
	}
	p.bm, p.bn, p.bk = w.constant(p.plan.BM), w.constant(p.plan.BN), w.constant(p.plan.BK)
	w.line("p := template.Product{Batches: %s, M: %s, N: %s, K: %s, BM: %s, BN: %s, BK: %s}",
		w.size(problem.Batches), w.size(problem.M), w.size(problem.N), w.size(problem.K), p.bm, p.bn, p.bk)
	w.block("step := func(t template.Tile, k int32, sum float32) float32", step, "}")
	w.block("store := func(t template.Tile, sum float32)", store, "}")
	if p.plan.Parts > 1 {
		return p.split()
	}
	w.line("template.Accumulate(p, step, store)")
	return []Launch{w.launch(p.plan)}
}

func (p *multiplication) turnedStep() {
	e, terms := p.kernel.Anchor, axis{Atom: p.K, tile: p.bk, block: "k"}
	f, w := p.newFrame(p.batch.at(p.writer, "t.Batch")), e.Args[1]
	load := func(i int) string { return f.packedRows(w, i, axis{Atom: p.N, tile: p.bm, block: "t.Row"}, terms) }
	weights := p.let("packed.Rows[%s](%s, %s, %d)", goType(p.Operands), load(0), groupsOf(w, load), w.Packing.Bits)
	x := p.operand(e.Args[0], p.Operands, f.fixed, axis{Atom: p.M, tile: p.bn, block: "t.Col"}, terms, p.K)
	p.line("return template.Dot(%s, tl.Trans(%s), sum, %t)", weights, x, p.Fast && p.Operands == prim.Float32)
}

func (p *multiplication) turnedEpilogue() {
	f := p.newFrame(p.batch.at(p.writer, "t.Batch"), axis{Atom: p.M, tile: "t.Cols", block: "t.Col"}, axis{Atom: p.N, tile: "t.Rows", block: "t.Row"})
	f.finish(value{p.let("tl.Trans(sum)"), prim.Float32, true})
}
