package codegen

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// view is an access as a strided tensor. A variable that only steps through memory is an axis of it, cut down to where its
// guards hold. The rest of the address, such as a quotient or an index from data, is one more axis, the first, which covers
// what room is left in the buffer. So the tensor's own bounds keep every access inside.
type view struct {
	tensor    string
	irregular *value
	axes      []viewAxis // the frame's scalars that it depends on, and then all the frame's axes
	loose     []*index.Atom
}

type viewAxis struct {
	*index.Atom
	used  bool // if not, it has size 1
	start int  // the variable's value at index 0
}

// span returns the values of a variable for which a guard on it alone holds.
func span(b index.Bound) (low, high int) {
	coef := b.Terms[0].Coef
	if coef > 0 {
		return -index.FloorDiv(b.Const, coef), index.FloorDiv(b.Size-1-b.Const, coef) + 1
	}
	return -index.FloorDiv(b.Size-1-b.Const, -coef), index.FloorDiv(b.Const, -coef) + 1
}

func isOnOneVariable(b index.Bound) bool { return len(b.Terms) == 1 && b.IsAffine() }

// looseVariables returns those that cannot be axes.
func looseVariables(a fuse.Access) []*index.Atom {
	var forms []index.Form
	for _, t := range a.Address.Terms {
		forms = append(forms, t.Of)
	}
	for _, b := range a.Guards {
		if !isOnOneVariable(b) {
			forms = append(forms, b.Form)
		}
	}
	return fuse.VariablesOf(forms...)
}

func (f *frame) view(a fuse.Access, elem prim.Elem) (v view) {
	v.loose = looseVariables(a)
	rest, arg := index.Form{Const: a.Address.Const}, Arg{Elem: elem, Buffer: a.Buffer}
	for _, t := range a.Address.Terms {
		if t.Kind != index.Variable || slices.Contains(v.loose, t.Atom) {
			rest.Terms = append(rest.Terms, t)
		} else if f.axisOf(t.Atom) < 0 {
			v.axes = append(v.axes, viewAxis{Atom: t.Atom, used: true})
		}
	}
	slices.SortStableFunc(v.axes, func(p, q viewAxis) int { return a.Address.Coef(q.Atom) - a.Address.Coef(p.Atom) })
	for _, axis := range f.axes {
		v.axes = append(v.axes, viewAxis{Atom: axis.Atom, used: axis.Size == 1 || a.Address.Coef(axis.Atom) != 0 && !slices.Contains(v.loose, axis.Atom)})
	}

	below, above := 0, 0 // how far the axes reach from their first element
	for i := range v.axes {
		size, stride := v.axes[i].restrict(a)
		arg.Sizes, arg.Strides = append(arg.Sizes, int64(size)), append(arg.Strides, int64(stride))
		rest.Const += v.axes[i].start * stride
		below, above = below+max(-stride*(size-1), 0), above+max(stride*(size-1), 0)
	}
	room := a.Buffer.Len() - below - above
	switch {
	case room <= 0 || slices.Contains(arg.Sizes, 0) || len(rest.Terms) == 0 && (rest.Const < below || rest.Const >= below+room):
		arg.Sizes, arg.Strides = make([]int64, len(v.axes)), make([]int64, len(v.axes)) // the guards never all hold
	case len(rest.Terms) == 0:
		arg.Offset = rest.Const
	default:
		first, unit := inUnits(rest.Plus(-below))
		arg.Offset = rest.Const - first.Const*unit
		arg.Sizes = slices.Insert(arg.Sizes, 0, int64(max(cdiv(room-(arg.Offset-below), unit), 0)))
		arg.Strides = slices.Insert(arg.Strides, 0, int64(unit))
		v.irregular = new(f.form(first))
	}
	if len(arg.Sizes) == 0 {
		arg.Sizes, arg.Strides, v.irregular = []int64{1}, []int64{1}, &value{text: "0", elem: prim.Int32}
	}
	if slices.Contains(arg.Sizes, 0) {
		arg.Offset = 0
	}
	v.tensor = f.tensor(arg)
	return v
}

// restrict finds the part of an axis that the guards leave.
func (x *viewAxis) restrict(a fuse.Access) (size, stride int) {
	if !x.used || x.Size == 1 {
		return 1, tiling.Alignment // any stride will do, and this one keeps the rows aligned
	}
	end := x.Size
	for _, b := range a.Guards {
		if isOnOneVariable(b) && b.Terms[0].Atom == x.Atom {
			low, high := span(b)
			x.start, end = max(x.start, low), min(end, high)
		}
	}
	return max(end-x.start, 0), a.Address.Coef(x.Atom)
}

// inUnits divides a form by the greatest divisor of its multiples, and rounds its constant down.
func inUnits(form index.Form) (quotient index.Form, unit int) {
	for _, t := range form.Terms {
		for other := max(t.Coef, -t.Coef); other != 0; {
			unit, other = other, unit%other
		}
	}
	quotient.Const = index.FloorDiv(form.Const, unit)
	for _, t := range form.Terms {
		quotient.Terms = append(quotient.Terms, index.Term{Coef: t.Coef / unit, Atom: t.Atom})
	}
	return quotient, unit
}

func (w *writer) tensor(arg Arg) string {
	for i, other := range w.args {
		if other.Buffer == arg.Buffer && other.Offset == arg.Offset && slices.Equal(other.Sizes, arg.Sizes) && slices.Equal(other.Strides, arg.Strides) {
			return fmt.Sprint("a", i)
		}
	}
	return w.param("tl.Tensor["+goType(arg.Elem)+"]", arg)
}

// indices returns a view's index along its first so many axes after the irregular one, and the method's suffix for their type.
func (f *frame) indices(v view, axes int) (indices []string, suffix string, isTile bool) {
	elem := prim.Int32
	if v.irregular != nil {
		elem, indices, isTile = v.irregular.elem, []string{v.irregular.text}, v.irregular.isTile
	}
	for _, axis := range v.axes[:axes] {
		if !axis.used {
			indices = append(indices, "0")
			continue
		}
		x := f.variable(axis.Atom)
		if axis.start != 0 {
			x.text += " - " + f.size(axis.start)
		}
		indices, isTile = append(indices, f.convert(x, elem).text), isTile || x.isTile
	}
	if elem == prim.Int64 {
		suffix = "64"
	}
	return indices, suffix, isTile
}

// isTiled reports whether a view can be accessed in tiles.
func (f *frame) isTiled(v view) bool {
	own := v.axes[len(v.axes)-len(f.axes):]
	for i, a := range own {
		if a.used && f.axes[i].values != "" {
			return false
		}
	}
	return (v.irregular == nil || !v.irregular.isTile) && slices.ContainsFunc(own, func(a viewAxis) bool { return a.used })
}

// tiles returns a view's tiles, and the index of the frame's.
func (f *frame) tiles(v view) (tiles, blocks string) {
	scalars := len(v.axes) - len(f.axes)
	tiles = v.tensor
	if indices, suffix, _ := f.indices(v, scalars); len(indices) > 0 {
		tiles += ".At" + suffix + "(" + list(indices) + ")"
	}
	sizes, shifts, at, shifted := make([]string, len(f.axes)), make([]string, len(f.axes)), make([]string, len(f.axes)), false
	for i, axis := range v.axes[scalars:] {
		sizes[i], shifts[i], at[i] = "1", "0", "0"
		if axis.used {
			sizes[i], at[i] = f.axes[i].tile, f.axes[i].block
		}
		if axis.start != 0 {
			shifts[i], shifted = f.size(-axis.start), true
		}
	}
	tiles += ".Tiles(" + list(sizes) + ")"
	if shifted {
		tiles += ".Shift(" + list(shifts) + ")"
	}
	return tiles, list(at)
}

func (f *frame) pointer(v view) value {
	indices, suffix, isTile := f.indices(v, len(v.axes))
	return value{text: v.tensor + ".Elem" + suffix + "(" + list(indices) + ")", isTile: isTile}
}

func (f *frame) load(a fuse.Access) value {
	v := f.view(a, a.Buffer.Elem)
	if f.isTiled(v) {
		tiles, blocks := f.tiles(v)
		return value{f.let("%s.Load(%s)", tiles, blocks), a.Buffer.Elem, true}
	}
	p := f.pointer(v)
	return value{f.let("%s.Load()", p.text), a.Buffer.Elem, p.isTile}
}

func (f *frame) store(s *fuse.Store) {
	x := f.convert(f.value(s.Value), s.Buffer.Elem)
	if s.Combine != 0 {
		f.scatter(s, x)
		return
	}
	v := f.view(s.Access, x.elem)
	if f.isTiled(v) {
		tiles, blocks := f.tiles(v)
		f.line("%s.Store(%s, %s)", tiles, x.text, blocks)
		return
	}
	p := f.pointer(v)
	if x.isTile && !p.isTile {
		x.text = fmt.Sprintf("tl.Item(%s, %s)", x.text, list(slices.Repeat([]string{"0"}, len(f.axes))))
	}
	f.line("%s.Store(%s)", masked(p.text, f.inRange(v.loose...)), x.text)
}

func masked(pointer string, conditions []value) string {
	if len(conditions) == 0 {
		return pointer
	}
	return pointer + ".Mask(" + allOf(conditions).text + ")"
}

var atomics = map[prim.Op]string{prim.Add: "Add", prim.Min: "Min", prim.Max: "Max", prim.And: "And", prim.Or: "Or", prim.Xor: "Xor"}

func (f *frame) scatter(s *fuse.Store, x value) {
	conditions := append(f.inRange(f.kernel.Rows...), f.holds(s.Guards)...)
	if x.elem == prim.Bool && s.Combine != prim.Select { // atomics take numbers
		x = f.convert(x, prim.Uint8)
	}
	v := f.view(s.Access, x.elem)
	p := masked(f.filled(f.pointer(v).text), conditions)
	switch name, ok := atomics[s.Combine]; {
	case s.Combine == prim.Select:
		f.line("%s.Store(%s)", p, x.text)
	case ok && (s.Combine == prim.Add || !x.elem.IsFloat()): // those for the extremes of floats ignore NaN
		f.line("tl.Atomic%s(%s, %s, tl.Relaxed)", name, p, x.text)
	default:
		f.compareAndSwap(f.let("%s", p), x, s.Combine, conditions)
	}
}

// compareAndSwap combines x into memory, and tries again wherever another update came first.
func (f *frame) compareAndSwap(p string, x value, combine prim.Op, conditions []value) {
	pending := f.let("%s", f.filled(allOf(append(conditions, value{text: "true"})).text))
	old, bits := f.let("%s.Load()", p), fmt.Sprint("tl.Bitcast[uint", 8*x.elem.Bytes(), "]")
	f.block("for tl.Any("+pending+")", func() {
		next := f.convert(f.binary(combine, value{old, x.elem, true}, x), x.elem)
		seen := f.let("tl.AtomicCAS(%s.Mask(%s), %s, %s, tl.Relaxed)", p, pending, old, next.text)
		f.line("%s = %s && %s(%s) != %s(%s)", pending, pending, bits, seen, bits, old)
		f.line("%s = %s", old, seen)
	}, "}")
}
