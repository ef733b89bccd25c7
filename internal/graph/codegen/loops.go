package codegen

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// nest is a kernel with no product. A program takes one tile of the rows. If that does not hold all the columns, each
// reduction is a loop over them, and so are the stores that depend on them.
type nest struct {
	*frame
	steps []step // the loops over the columns, outermost first
}

type step struct {
	*index.Atom
	count string
}

func (w *writer) loops() Launch {
	if !w.GPU() {
		w.kernel.JoinShortRows()
	}
	k, tiles := w.kernel, w.chooseTiles()
	n := &nest{frame: w.newFrame(map[*index.Atom]string{})}
	sizes := map[*index.Atom]int{}
	for _, t := range tiles {
		n.axes, sizes[t.Atom] = append(n.axes, axis{t.Atom, w.constant(t.size), "0", t.Size%t.size == 0, ""}), t.size
	}
	count := func(v *index.Atom) int { return cdiv(v.Size, max(sizes[v], 1)) }
	address := heavyAccesses(k)[0]
	outerFirst := func(variables []*index.Atom) []*index.Atom {
		return slices.SortedStableFunc(slices.Values(variables), func(a, b *index.Atom) int { return strideOf(address, b) - strideOf(address, a) })
	}

	rows, programs := outerFirst(k.Rows), 1
	counts := make([]int, len(rows))
	for i, v := range rows {
		counts[i], programs = count(v), programs*count(v)
	}
	for i, digit := range w.digits("tl.ProgramID(0)", counts) {
		n.set(rows[i], digit)
	}
	for _, v := range outerFirst(k.Columns) {
		if count(v) > 1 {
			n.steps = append(n.steps, step{Atom: v})
		}
	}
	unrolled := 1 // a small window, whose sum then stays in registers
	for i, s := range slices.Backward(n.steps) {
		unrolled *= s.Size
		if sizes[s.Atom] == 0 && unrolled <= mostUnrolled {
			n.steps[i].count = "tl.Unroll(" + w.constant(s.Size) + ")"
		} else {
			n.steps[i].count = w.size(count(s.Atom))
		}
	}
	switch {
	case isScan(k):
		n.scan(k.Stores[0])
	case !w.GPU() && hasShortRows(k, tiles):
		n.storeAsRun(k.Stores[0])
	default:
		n.reduceAndStore()
	}
	return w.launch(tiling.Plan{Programs: programs})
}

// set gives a variable its value, or that of its block.
func (f *frame) set(v *index.Atom, text string) {
	if i := f.axisOf(v); i >= 0 {
		f.axes[i].block = text
	} else {
		f.fixed[v] = text
	}
}

func (n *nest) isColumn(v *index.Atom) bool { return slices.Contains(n.kernel.Columns, v) }

// overColumns writes body inside the loops over the columns.
func (n *nest) overColumns(body func(f *frame)) {
	if len(n.steps) == 0 {
		body(n.frame)
		return
	}
	f := n.inner()
	var open func(steps []step)
	open = func(steps []step) {
		if len(steps) == 0 {
			body(f)
			return
		}
		counter := n.newName()
		f.set(steps[0].Atom, counter)
		n.block("for "+counter+" := range "+steps[0].count, func() {
			n.line("_ = %s", counter)
			open(steps[1:])
		}, "}")
	}
	open(n.steps)
}

func (n *nest) reduceAndStore() {
	n.kernel.Walk(func(e *fuse.Expr) {
		if e.Kind == fuse.Reduce {
			n.define(e, n.reduce(e))
		}
	})
	var narrow, wide []*fuse.Store
	for _, s := range n.kernel.Stores {
		if slices.ContainsFunc(fuse.VariablesOf(s.Address), n.isColumn) {
			wide = append(wide, s)
		} else {
			narrow = append(narrow, s)
		}
	}
	n.storeAll(narrow)
	if len(wide) > 0 {
		n.overColumns(func(f *frame) { f.storeAll(wide) })
	}
}

// storeAll loads all that it needs first, since a store may overwrite a state that another depends on.
func (f *frame) storeAll(stores []*fuse.Store) {
	for _, s := range stores {
		f.value(s.Value)
	}
	for _, s := range stores {
		f.store(s)
	}
}

// terms returns the whole tile of what a reduction or a scan combines, with the identity past the end of the columns.
func (f *frame) terms(e *fuse.Expr) value {
	x := f.value(e.Args[0])
	if e.Op == prim.Min || e.Op == prim.Max { // the extreme must equal one of the elements as others see them
		x = f.convert(x, e.Elem)
	}
	x = f.convert(x, wide(e.Elem))
	if inside := f.inRange(f.kernel.Columns...); len(inside) > 0 {
		x.text = fmt.Sprintf("tl.Where(%s, %s, %s)", allOf(inside).text, x.text, f.identity(e).text)
	}
	x.text, x.isTile = f.filled(x.text), len(f.axes) > 0
	return x
}

func (w *writer) identity(e *fuse.Expr) value {
	return w.literal(wide(e.Elem), wide(e.Elem).Identity(e.Op))
}

// combiner returns the function of two scalars for a reduction or a scan.
func (w *writer) combiner(e *fuse.Expr) string {
	elem := wide(e.Elem)
	return fmt.Sprintf("func(x, y %v) %v { return %s }", elem, elem, w.binary(e.Op, value{"x", elem, true}, value{"y", elem, true}).text)
}

var reductions = map[prim.Op]string{prim.Add: "ReduceSum", prim.Mul: "ReduceProd", prim.Min: "ReduceMin", prim.Max: "ReduceMax"}

var logicalReductions = map[prim.Op]string{prim.And: "All", prim.Or: "Any"}

func (n *nest) reduce(e *fuse.Expr) (x value) {
	if len(n.steps) == 0 {
		x = n.terms(e)
	} else {
		x = value{n.let("%s", n.filled(n.identity(e).text)), wide(e.Elem), len(n.axes) > 0}
		n.overColumns(func(f *frame) { f.line("%s = %s", x.text, f.binary(e.Op, x, f.terms(e)).text) })
	}
	var axes []string
	for i, a := range n.axes {
		if n.isColumn(a.Atom) {
			axes = append(axes, fmt.Sprint(i))
		}
	}
	name := reductions[e.Op]
	if e.Elem == prim.Bool {
		name = logicalReductions[e.Op]
	}
	switch {
	case len(axes) == 0:
	case name != "":
		x.text = n.let("tl.%s(%s, %s)", name, x.text, list(axes))
	default:
		x.text = n.let("tl.Reduce(%s, %s, %s)", x.text, n.combiner(e), list(axes))
	}
	return x
}

func (n *nest) scan(s *fuse.Store) {
	e, along := s.Value, n.axisOf(n.kernel.Columns[0])
	carry := value{elem: wide(e.Elem), isTile: true}
	if len(n.steps) > 0 {
		carry.text = n.let("tl.Broadcast(%s, %s)", n.identity(e).text, n.shape(func(v *index.Atom) bool { return !n.isColumn(v) }))
	}
	n.overColumns(func(f *frame) {
		x := f.terms(e)
		if e.Kind == fuse.Sort {
			x.text = f.let("tl.Sort(%s, %d)", x.text, along)
		} else {
			x.text = f.let("tl.Scan(%s, %s, %d)", x.text, f.combiner(e), along)
		}
		if len(n.steps) > 0 {
			x.text = f.let("%s", f.binary(e.Op, carry, x).text)
			f.line("%s = tl.Slice(%s, %d, %s-1, %s)", carry.text, x.text, along, f.axes[along].tile, f.axes[along].tile)
		}
		f.define(e, x)
		f.store(s)
	})
}
