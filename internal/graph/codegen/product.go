package codegen

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// batch is the variables of a kernel that are neither the rows nor the columns of its anchor.
type batch []*index.Atom

func batchOf(k *fuse.Kernel) batch {
	variables := slices.DeleteFunc(slices.Clone(k.Rows), func(v *index.Atom) bool { return v == k.Anchor.M || v == k.Anchor.N })
	address := k.Stores[0].Address
	slices.SortStableFunc(variables, func(a, b *index.Atom) int { return strideOf(address, b) - strideOf(address, a) })
	return variables
}

func (b batch) sizes() []int {
	sizes := make([]int, len(b))
	for i, v := range b {
		sizes[i] = v.Size
	}
	return sizes
}

// at writes the code that finds the variables of the number-th member of a batch.
func (b batch) at(w *writer, number string) map[*index.Atom]string {
	fixed := map[*index.Atom]string{}
	for i, digit := range w.digits(number, b.sizes()) {
		fixed[b[i]] = digit
	}
	return fixed
}

func sumType(operands prim.Elem) prim.Elem {
	switch {
	case operands.IsInt():
		return prim.Int32
	case operands == prim.Float64:
		return operands
	}
	return prim.Float32
}

// isPlain reports whether an operand is a tile of a tensor, which has zeros outside.
func isPlain(e *fuse.Expr, rows, columns *index.Atom) bool {
	steps := func(v *index.Atom) bool { return v.Size == 1 || e.Address.Coef(v) != 0 }
	return e.Kind == fuse.Load && len(e.Guards) == 0 && e.Address.IsAffine() && steps(rows) && steps(columns)
}

// streams reports whether a GPU can copy an operand's tiles without its threads.
func streams(e *fuse.Expr, rows, columns *index.Atom) bool {
	if !isPlain(e, rows, columns) {
		return false
	}
	aligned := func(n int) bool { return n*e.Buffer.Elem.Bytes()%tiling.Alignment == 0 }
	return aligned(e.Address.Const) && !slices.ContainsFunc(e.Address.Terms, func(t index.Term) bool { return t.Coef != 1 && !aligned(t.Coef) })
}

// operand writes a tile of a matrix, with zeros where terms is past its end. It is loaded in the order in which it lies.
func (w *writer) operand(e *fuse.Expr, elem prim.Elem, fixed map[*index.Atom]string, rows, columns axis, terms *index.Atom) string {
	f, transposed := w.newFrame(fixed, rows, columns), e.Kind == fuse.Load && e.Address.Coef(rows.Atom) == 1 && e.Address.Coef(columns.Atom) != 1
	if transposed {
		slices.Reverse(f.axes)
	}
	x := f.convert(f.value(e), elem).text
	if !isPlain(e, rows.Atom, columns.Atom) {
		if inside := f.inRange(terms); len(inside) > 0 {
			x = fmt.Sprintf("tl.Where(%s, %s, 0)", inside[0].text, x)
		}
		x = f.filled(x)
	}
	if transposed {
		x = "tl.Trans(" + x + ")"
	}
	return w.let("%s", x)
}

// multiplication is a kernel whose anchor is a product.
type multiplication struct {
	*writer
	*fuse.Matrix
	batch      batch
	plan       tiling.Plan
	bm, bn, bk string
	conv       *convolution // if the left operand is patches
}

func (w *writer) product() []Launch {
	e := w.kernel.Anchor
	if e.Args[1].Kind == fuse.Unpack {
		return w.quantizedProduct()
	}
	p := &multiplication{writer: w, Matrix: e.Matrix, batch: batchOf(w.kernel)}
	if p.Patches != nil && p.Patches.Winograd {
		return []Launch{p.winograd()}
	}
	problem := p.problem()
	if p.Patches != nil {
		p.conv = p.planConvolution(&problem)
	} else {
		p.plan = w.planProduct(problem)
	}
	p.bm, p.bn, p.bk = w.constant(p.plan.BM), w.constant(p.plan.BN), w.constant(p.plan.BK)
	batches := "1"
	if len(p.batch) > 0 {
		batches = w.size(problem.Batches)
	}
	terms := p.bk // as for template.OneStep
	if !p.plan.Short {
		terms = w.size(problem.K)
	}
	w.line("p := template.Product{Batches: %s, M: %s, N: %s, K: %s, BM: %s, BN: %s, BK: %s}",
		batches, w.size(problem.M), w.size(problem.N), terms, p.bm, p.bn, p.bk)
	if p.conv != nil {
		p.conv.declare()
	}
	sum := sumType(p.Operands)
	w.block(fmt.Sprintf("step := func(t template.Tile, k int32, sum %v) %v", sum, sum), p.step, "}")
	w.block(fmt.Sprintf("store := func(t template.Tile, sum %v)", sum), p.epilogue, "}")
	if p.plan.Parts > 1 {
		return p.split()
	}
	w.line("template.Accumulate(p, step, store)")
	return []Launch{w.launch(p.plan)}
}

func (p *multiplication) problem() tiling.Product {
	left, right := p.kernel.Anchor.Args[0], p.kernel.Anchor.Args[1]
	problem := tiling.Product{Batches: prim.Product(p.batch.sizes()), M: p.M.Size, N: p.N.Size, K: p.K.Size, Bytes: p.Operands.Bytes(), Fast: p.Fast}
	problem.Packed = p.Panel != nil
	// A CPU transposes such an operand for each tile, as in the gradient of a weight, and so wants wide tiles.
	problem.LeftByColumns = !p.GPU() && left != nil && left.Kind == fuse.Load && left.Address.Coef(p.M) == 1 && left.Address.Coef(p.K) != 1
	if !problem.Packed {
		problem.Gathered = !streams(right, p.K, p.N) || left != nil && !streams(left, p.M, p.K)
		problem.RightByRows = right.Kind != fuse.Load || right.Address.Coef(p.K) != 1
	}
	return problem
}

func (p *multiplication) step() {
	fixed, e := p.batch.at(p.writer, "t.Batch"), p.kernel.Anchor
	terms := axis{Atom: p.K, tile: p.bk, block: "k"}
	var left, right string
	if p.conv != nil {
		left = p.conv.load(fixed)
	} else {
		left = p.operand(e.Args[0], p.Operands, fixed, axis{Atom: p.M, tile: p.bm, block: "t.Row"}, terms, p.K)
	}
	if p.Panel != nil {
		right = p.panels(fixed)
	} else {
		right = p.operand(e.Args[1], p.Operands, fixed, terms, axis{Atom: p.N, tile: p.bn, block: "t.Col"}, p.K)
	}
	p.line("return template.Dot(%s, %s, sum, %t)", left, right, p.Fast && p.Operands == prim.Float32)
}

// panels writes the right operand of a step, from packed weights.
func (p *multiplication) panels(fixed map[*index.Atom]string) string {
	panels := axis{Atom: p.Panel, tile: fmt.Sprintf("%s/%d", p.bn, tl.PanelColumns), block: "t.Col"}
	f := p.newFrame(fixed, panels, axis{Atom: p.InPanel, tile: fmt.Sprintf("%s*%d", p.bk, tl.PanelColumns), block: "k"})
	return "tl.FromPanels(" + f.value(p.kernel.Anchor.Args[1]).text + ")"
}

func (p *multiplication) epilogue() {
	f := p.newFrame(p.batch.at(p.writer, "t.Batch"), axis{Atom: p.M, tile: "t.Rows", block: "t.Row"}, axis{Atom: p.N, tile: "t.Cols", block: "t.Col"})
	sum := value{"sum", sumType(p.Operands), true}
	if p.conv != nil && p.conv.boxed {
		f.axes = append(p.conv.boxAxes(), f.axes[1])
		sum.text = p.let("tl.Reshape(sum, %s)", f.shape(all))
	}
	f.finish(sum)
}

// finish writes the stores that follow from the anchor's result.
func (f *frame) finish(result value) {
	f.define(f.kernel.Anchor, f.convert(result, wide(f.kernel.Anchor.Elem)))
	f.storeAll(f.kernel.Stores)
}

// split returns a launch that sums parts of the terms, and one that adds up those sums.
func (p *multiplication) split() []Launch {
	sum, plan := sumType(p.Operands), p.plan
	t := prim.Type{Elem: sum, Shape: []int{plan.Partials(), plan.BM, plan.BN}}
	partials := p.tensor(Arg{Elem: sum, Buffer: &fuse.Buffer{Node: prim.NewParam(t), Elem: sum}, Sizes: int64s(t.Shape), Strides: int64s(prim.Strides(t.Shape))})
	p.line("split := template.Split[%v]{Whole: %s, Parts: %s, Partials: %s, Strip: %s, Pass: %s}",
		sum, p.size(plan.Whole), p.size(plan.Parts), partials, p.constant(plan.Strip), p.constant(template.Multiply))
	p.line("template.AccumulateSplit(p, split, step, store)")
	first, second := p.launch(plan), p.launch(tiling.Plan{Programs: plan.Finishers})
	second.Args = slices.Clone(second.Args)
	second.Args[len(second.Args)-1].Bits = template.Finish
	return []Launch{first, second}
}

func int64s(list []int) []int64 {
	converted := make([]int64, len(list))
	for i, n := range list {
		converted[i] = int64(n)
	}
	return converted
}
