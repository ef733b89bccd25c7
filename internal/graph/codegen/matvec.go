package codegen

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// matVec is a kernel that multiplies weights by a vector. A program holds a few whole rows of weights in registers, and loads them
// first, so that they are on their way while the launch before it ends. A thread has the same blocks of each row, as package
// packed describes them, and so needs few terms of the vector. It may keep those for several turns: see turns.go.
// Its tiles are [rows, blocks, terms of a run].
type matVec struct {
	*frame
	runs        []*frame
	rows, turns int // the rows are those of one turn; with no turns, all are loaded at once
	loaded      map[*fuse.Expr]string
}

func (w *writer) matVec() Launch {
	k := w.kernel
	var weights []*fuse.Expr
	k.Walk(func(e *fuse.Expr) {
		if e.Kind == fuse.Unpack {
			weights = append(weights, e)
		}
	})
	if len(weights) == 0 { // guards that never hold have cut them off
		return w.loops()
	}
	runs, inBlock := max(16/k.MatVec, 1), prim.BlockBits/k.MatVec
	terms := k.Split(k.Columns[0], []int{k.Columns[0].Size / inBlock, runs, inBlock / runs})
	address := weights[0].Args[0].Address
	rows := slices.SortedStableFunc(slices.Values(k.Rows), func(a, b *index.Atom) int { return strideOf(address, b) - strideOf(address, a) })
	last := len(rows) - 1
	even := evenRows(weights, rows[last])
	counts, plan := batch(rows).sizes(), matVecPlan(even, terms[0].Size, len(weights), runs)

	m := &matVec{loaded: map[*fuse.Expr]string{}}
	if w.Producer && runs > 1 && even > 1 && fillPanels(weights) && canTakeTurns(k, rows[last]) {
		plan, m.turns = w.planTurns(even, prim.Product(counts), terms[0].Size, weights)
	}
	m.rows = plan.BM
	each := m.rows * max(m.turns, 1)
	m.frame = w.newFrame(map[*index.Atom]string{},
		axis{Atom: rows[last], tile: strconv.Itoa(each), whole: counts[last]%each == 0},
		wholeAxis(terms[0], w.constant(terms[0].Size)), wholeAxis(terms[2], strconv.Itoa(terms[2].Size)))
	counts[last] = cdiv(counts[last], each)
	plan.Programs = prim.Product(counts)
	for i, digit := range w.digits("tl.ProgramID(0)", counts) {
		m.set(rows[i], digit)
	}
	for run := range runs {
		m.runs = append(m.runs, m.inner())
		m.runs[run].set(terms[1], w.let("int32(%d)", run))
		w.line("_ = %s", m.runs[run].fixed[terms[1]])
	}
	m.write(weights)
	return w.launch(plan)
}

func wholeAxis(v *index.Atom, tile string) axis {
	return axis{Atom: v, tile: tile, block: "0", whole: true}
}

// evenRows returns how many values of a variable have their weights evenly spaced.
func evenRows(weights []*fuse.Expr, v *index.Atom) int {
	if slices.ContainsFunc(weights, func(e *fuse.Expr) bool { return !e.Args[0].Address.IsAffine() && dependsUnevenly(e.Args[0], v) }) {
		return 1
	}
	return v.Size
}

// dependsUnevenly reports whether a load's address has v within a quotient, or within what data it takes.
func dependsUnevenly(e *fuse.Expr, v *index.Atom) bool {
	return contains(e, func(inner *fuse.Expr) bool { return inner != e && hasAny(inner.Address, v) }) || slices.Contains(looseVariables(e.Access), v)
}

// productOf returns the weights and the vector of a reduction that sums their products, or nil.
func productOf(e *fuse.Expr) (weights, vector *fuse.Expr) {
	if e.Kind != fuse.Reduce {
		return nil, nil
	}
	if x := e.Args[0]; x.Kind == fuse.Elementwise && x.Op == prim.Mul && x.Args[1].Kind == fuse.Unpack {
		return x.Args[1], x.Args[0]
	}
	return nil, nil
}

// hasAny reports whether a form has any of some variables.
func hasAny(form index.Form, variables ...*index.Atom) bool {
	return slices.ContainsFunc(fuse.VariablesOf(form), func(v *index.Atom) bool { return slices.Contains(variables, v) })
}

// dependsOn reports whether e changes with any of some variables.
func dependsOn(e *fuse.Expr, variables ...*index.Atom) bool {
	guarded := func(b index.Bound) bool { return hasAny(b.Form, variables...) }
	return contains(e, func(inner *fuse.Expr) bool {
		return hasAny(inner.Address, variables...) || slices.ContainsFunc(inner.Guards, guarded)
	})
}

// contains reports whether e, or anything that it uses, is wanted.
func contains(e *fuse.Expr, wanted func(*fuse.Expr) bool) (found bool) {
	(&fuse.Kernel{Stores: []*fuse.Store{{Value: e}}}).Walk(func(inner *fuse.Expr) { found = found || wanted(inner) })
	return found
}

// matVecPlan returns the warps, and in BM the rows of a program, for so many matrices whose rows have so many blocks.
func matVecPlan(rows, blocks, matrices, runs int) tiling.Plan {
	const warp, mostWarps, small = 32, 16, 1 << 18
	inRow, inAll := 2, 16 // the blocks of a thread
	switch {
	case runs > 1:
		inRow = 1
	case rows*blocks <= small: // so that most units get a program
		inAll = 8
	}
	p := tiling.Plan{Warps: min(max(tiling.Cover(blocks)/inRow/warp, 1), mostWarps)}
	p.BM = max(inAll/matrices/tiling.Cover(cdiv(blocks, p.Warps*warp)), 1)
	for rows%p.BM != 0 {
		p.BM--
	}
	return p
}

func (m *matVec) write(weights []*fuse.Expr) {
	for _, e := range weights {
		for i, arg := range e.Args {
			if m.turns > 0 {
				m.loaded[arg] = m.newName()
			} else {
				m.loaded[arg] = m.loadRows(e, i)
			}
		}
	}
	m.loadAhead(true)
	m.loadAhead(false)
	var products []*fuse.Expr
	m.kernel.Walk(func(e *fuse.Expr) {
		if w, _ := productOf(e); w != nil && m.turns > 0 {
			products = append(products, e)
		} else if e.Kind == fuse.Reduce {
			m.defineAll(e, m.reduce(e))
		}
	})
	if m.turns > 0 {
		m.multiplyInTurns(products, weights)
	}
	m.runs[0].storeAll(m.kernel.Stores)
	for _, run := range m.runs[1:] {
		run.storeAll(slices.DeleteFunc(slices.Clone(m.kernel.Stores), func(s *fuse.Store) bool { return !hasAny(s.Address, m.kernel.Columns...) }))
	}
}

func (m *matVec) defineAll(e *fuse.Expr, x value) {
	for _, run := range m.runs {
		run.define(e, x)
	}
}

// loadAhead writes the other loads from constants, or those from the rest, so that no wait for memory follows another.
func (m *matVec) loadAhead(constant bool) {
	seen := map[*fuse.Expr]bool{}
	var visit func(e *fuse.Expr)
	visit = func(e *fuse.Expr) {
		if seen[e] || e.Kind == fuse.Unpack {
			return
		}
		seen[e] = true
		for _, arg := range e.Args {
			visit(arg)
		}
		switch {
		case e.Kind != fuse.Load || e.Buffer.Constant != constant || !e.Address.IsAffine():
		case dependsOn(e, m.kernel.Columns...):
			for _, run := range m.runs {
				run.value(e)
			}
		default:
			m.defineAll(e, m.runs[0].value(e))
		}
	}
	for _, s := range m.kernel.Stores {
		visit(s.Value)
	}
}

// loadRows loads argument i of an Unpack, for each block. It goes row by row, since from one load each warp would get rows of
// its own, and through a pointer, whose steps are known when compiling.
func (m *matVec) loadRows(e *fuse.Expr, i int) string {
	rows, blocks := m.axes[0], m.axes[1]
	load := func(a fuse.Access, along *index.Atom, offsets string, width int) string {
		first := m.newFrame(m.inner().fixed)
		first.fixed[rows.Atom], first.fixed[along] = rows.block+"*"+rows.tile, "0"
		start := m.let("%s", first.pointer(first.view(a, a.Buffer.Elem)).text)
		stride, loads := m.constant(a.Address.Coef(rows.Atom)), make([]string, m.rows)
		for row := range loads {
			loads[row] = m.let("tl.Reshape(%s.Add(%d*%s).Add(%s).Streaming().Load(), 1, -1, %d)", start, row, stride, offsets, width)
		}
		return m.let("tl.Concat(0, %s)", list(loads))
	}
	if i > 0 {
		return load(e.Args[i].Access, e.Packing.Groups, fmt.Sprintf("tl.Arange(%s)/%d", blocks.tile, blocks.Size/e.Packing.Groups.Size), 1)
	}
	return m.let("%s", loadBlocks(e, blocks.tile, func(p plane) string {
		return load(p.Access, p.words, fmt.Sprintf("tl.Arange(%s)", m.constant(p.words.Size)), 4)
	}))
}

func (m *matVec) reduce(e *fuse.Expr) value {
	elem, x := wide(e.Elem), e.Args[0]
	if weights, vector := productOf(e); weights != nil {
		return value{m.let("tl.ReduceSum(%s, 1)", m.sumsOfBlocks(weights, vector)), elem, true}
	}
	all := m.wholeRun(m.runs[0], x, e.Elem)
	for _, run := range m.runs[1:] {
		all = m.binary(e.Op, value{m.let("%s", all.text), elem, true}, m.wholeRun(run, x, e.Elem))
	}
	return value{m.let("tl.Reduce(tl.Reduce(%s, %s, 2), %[2]s, 1)", all.text, m.combiner(e)), elem, true}
}

// wholeRun returns e for all the terms of a run, and for the rows only if it depends on them.
func (m *matVec) wholeRun(run *frame, e *fuse.Expr, elem prim.Elem) value {
	x := m.convert(m.convert(run.value(e), elem), wide(elem))
	name := m.let("%s", x.text)
	return value{fmt.Sprintf("tl.Where(tl.Full(true, 1, %s, %s), %s, %s)", m.axes[1].tile, m.axes[2].tile, name, name), x.elem, true}
}

// sumsOfBlocks writes the vector, and returns the call that multiplies the weights that are loaded by it.
func (m *matVec) sumsOfBlocks(weights, vector *fuse.Expr) string {
	runs := make([]string, len(m.runs))
	for i, run := range m.runs {
		runs[i] = m.wholeRun(run, vector, prim.Float32).text
	}
	load := func(i int) string { return m.loaded[weights.Args[i]] }
	switch {
	case len(weights.Args) == 1:
		return fmt.Sprintf("packed.SumFloats[%s](%s, %s)", goType(weights.Elem), load(0), runs[0])
	case m.inHalves(weights):
		return fmt.Sprintf("packed.SumInHalves(%s, %s, %s)", load(0), load(1), list(runs))
	}
	return fmt.Sprintf("packed.SumCodes(%s, %s, %d, %t, %s)", load(0), groupsOf(weights, load), weights.Packing.Bits, m.Producer, list(runs))
}

// inHalves reports whether weights are multiplied two at a time, in F16, whose rounding is finer than their own.
func (w *writer) inHalves(weights *fuse.Expr) bool {
	return len(weights.Args) == 2 && weights.Packing.Bits == 4 && weights.Elem == prim.BF16 && w.Producer
}
