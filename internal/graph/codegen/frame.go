package codegen

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// frame says what the variables are at some place in the kernel. A value there is a scalar, or a tile with the frame's
// axes, and size 1 along those that it does not depend on.
type frame struct {
	*writer
	axes   []axis
	fixed  map[*index.Atom]string // the variables that are scalars
	values map[*fuse.Expr]value
}

// axis is a variable that runs along a tile: over the block-th run of so many values.
type axis struct {
	*index.Atom
	tile, block string
	whole       bool   // no tile overhangs the end
	values      string // if set, a tile that lists the values, which are then no run
}

// value is a Go expression with no effects. A float may be held in another type than its node's.
type value struct {
	text   string
	elem   prim.Elem
	isTile bool
}

func (w *writer) newFrame(fixed map[*index.Atom]string, axes ...axis) *frame {
	return &frame{w, axes, fixed, map[*fuse.Expr]value{}}
}

// inner returns the frame for the body of a loop.
func (f *frame) inner() *frame {
	return &frame{f.writer, slices.Clone(f.axes), maps.Clone(f.fixed), maps.Clone(f.values)}
}

func (f *frame) axisOf(v *index.Atom) int {
	return slices.IndexFunc(f.axes, func(a axis) bool { return a.Atom == v })
}

// shape lists the tile's sizes, with 1 for the axes that keep refuses.
func (f *frame) shape(keep func(v *index.Atom) bool) string {
	sizes := make([]string, len(f.axes))
	for i, a := range f.axes {
		sizes[i] = "1"
		if keep(a.Atom) {
			sizes[i] = a.tile
		}
	}
	return list(sizes)
}

func all(*index.Atom) bool { return true }

// filled broadcasts x to the whole tile.
func (f *frame) filled(x string) string {
	if len(f.axes) == 0 {
		return x
	}
	return fmt.Sprintf("tl.Broadcast(%s, %s)", x, f.shape(all))
}

// digits takes a number apart into indices below the given counts, of which the last changes fastest.
func (w *writer) digits(number string, counts []int) []string {
	digits, radix := make([]string, len(counts)), ""
	for i := len(counts) - 1; i >= 0; i-- {
		if radix != "" {
			number = w.let("%s / %s", number, radix)
		}
		digits[i] = number
		if i > 0 {
			radix = w.size(counts[i])
			digits[i] = w.let("%s %% %s", number, radix)
		}
		w.line("_ = %s", digits[i])
	}
	return digits
}

// variable returns v as an int32.
func (f *frame) variable(v *index.Atom) value {
	i := f.axisOf(v)
	if i < 0 {
		return value{f.fixed[v], prim.Int32, false}
	}
	if values := f.axes[i].values; values != "" {
		return value{values, prim.Int32, true}
	}
	shape := f.shape(func(other *index.Atom) bool { return other == v })
	return value{fmt.Sprintf("(%s*%s + tl.Iota(%d, %s))", f.axes[i].block, f.axes[i].tile, i, shape), prim.Int32, true}
}

// inRange returns the conditions under which some variables are below their sizes, for those whose tiles overhang.
func (f *frame) inRange(variables ...*index.Atom) (conditions []value) {
	for _, a := range f.axes {
		if !a.whole && slices.Contains(variables, a.Atom) {
			conditions = append(conditions, value{f.variable(a.Atom).text + " < " + f.size(a.Size), prim.Bool, true})
		}
	}
	return conditions
}

// allOf puts tiles first, after which && does not branch.
func allOf(conditions []value) value {
	var tiles, scalars []string
	for _, c := range conditions {
		if c.isTile {
			tiles = append(tiles, c.text)
		} else {
			scalars = append(scalars, c.text)
		}
	}
	return value{strings.Join(append(tiles, scalars...), " && "), prim.Bool, len(tiles) > 0}
}

// indexType returns the type that holds every partial sum of a form.
func indexType(form index.Form) prim.Elem {
	reach := max(form.Const, -form.Const)
	for _, t := range form.Terms {
		reach += max(t.Coef, -t.Coef) * t.Size
	}
	if reach > maxSize {
		return prim.Int64
	}
	return prim.Int32
}

// factor writes small numbers and powers of two into the text, where they make cheaper code, and passes others.
func (w *writer) factor(e prim.Elem, n int) string {
	const small, mostShifted = 4, 256
	if size := max(n, -n); size <= small || size&(size-1) == 0 && size <= mostShifted {
		return strconv.Itoa(n)
	}
	return w.integer(e, n)
}

func (f *frame) form(form index.Form) value {
	sum := value{elem: indexType(form)}
	var terms []string
	for _, t := range form.Terms {
		x := f.convert(f.atom(t.Atom), sum.elem)
		if t.Coef != 1 {
			x.text += "*" + f.factor(sum.elem, t.Coef)
		}
		terms, sum.isTile = append(terms, x.text), sum.isTile || x.isTile
	}
	if form.Const != 0 || len(terms) == 0 {
		terms = append(terms, f.integer(sum.elem, form.Const))
	}
	sum.text = f.let("%s", strings.Join(terms, " + "))
	return sum
}

func (f *frame) atom(a *index.Atom) value {
	switch a.Kind {
	case index.Variable:
		return f.variable(a)
	case index.Data: // clamped, so that what is outside stays so in fewer bits
		x := f.convert(f.value(a.Value.(*fuse.Expr)), prim.Int64)
		x.text = fmt.Sprintf("min(max(%s, -1), %s)", x.text, f.integer(prim.Int64, a.Size))
		return x
	}
	x, operator := f.form(a.Of), "/"
	if a.Kind == index.Remainder {
		operator = "%"
	}
	x.text = fmt.Sprintf("(%s %s %s)", x.text, operator, f.factor(x.elem, a.By))
	return x
}

// holds returns the conditions under which some bounds hold.
func (f *frame) holds(bounds []index.Bound) (conditions []value) {
	for _, b := range bounds {
		x := f.form(b.Form)
		x.text, x.elem = fmt.Sprintf("%s >= 0 && %s < %s", x.text, x.text, f.integer(x.elem, b.Size)), prim.Bool
		conditions = append(conditions, x)
	}
	return conditions
}
