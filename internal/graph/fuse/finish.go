package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
)

// maxVariable keeps a loop's counter, and its sum with a tile's size, within an int32.
const maxVariable = 1 << 30

// finish leaves k with the fewest variables, every form in terms of those, and no expression that stands for another.
func (k *Kernel) finish() {
	if k.Call != nil {
		return
	}
	k.tidy()
	k.resolve()
	for coalesce(k.Rows, k.forms) || coalesce(k.Columns, k.forms) {
		k.resolve()
	}
	if k.Anchor == nil {
		k.joinPackedTerms()
		k.joinShortRows()
		return
	}
	m := k.Anchor.Matrix
	m.M, m.N = k.alongRows(m), asOne(m.Column)
	k.resolve()
}

// joinShortRows makes one variable of the last two that a CPU's kernel stores along, if the last is far shorter than a vector,
// as for pairs that are rotated. Accesses that do not follow the new one then gather, which costs less than a row for each pair.
func (k *Kernel) joinShortRows() {
	const short, vector = 4, 16
	if k.onGPU || len(k.Columns) > 0 {
		return
	}
	withStride := func(stride int) int {
		return slices.IndexFunc(k.Rows, func(v *index.Atom) bool { return k.Stores[0].Address.Coef(v) == stride })
	}
	last := withStride(1)
	if last < 0 || k.Rows[last].Size > short {
		return
	}
	low, next := k.Rows[last], withStride(k.Rows[last].Size)
	leaps := func(f *index.Form) bool { return max(f.Coef(low), -f.Coef(low)) > 1 } // as in a transposition, which has better ways
	if next < 0 || k.Rows[next].Size < vector || k.Rows[next].Size > maxVariable/short || slices.ContainsFunc(k.forms, leaps) {
		return
	}
	asOne(low.Form().Add(low.Size, k.Rows[next].Form()))
	k.resolve()
}

func (k *Kernel) resolve() {
	for _, f := range k.forms {
		*f = f.Resolved()
	}
	k.Rows, k.Columns = current(k.Rows), current(k.Columns)
}

// Split replaces a variable of a finished kernel by its digits, which have the given sizes.
func (k *Kernel) Split(v *index.Atom, sizes []int) (digits []*index.Atom) {
	var number index.Form
	for _, size := range sizes {
		digit := index.NewVariable(size)
		digits = append(digits, digit)
		if size > 1 {
			number = digit.Form().Add(size, number)
		}
	}
	v.Replace(number)
	k.resolve()
	return digits
}

// tidy removes stand-ins, and lists k's forms.
func (k *Kernel) tidy() {
	anchor := k.Anchor
	k.Anchor = nil // it stays so if guards that never hold have cut it off
	actual := func(e *Expr) *Expr {
		for e != nil && e.Kind == same {
			e = e.Args[0]
		}
		return e
	}
	add := func(a *Access) {
		for _, f := range a.forms() {
			eachAtom(*f, func(atom *index.Atom) {
				if atom.Kind == index.Data {
					atom.Value = actual(atom.Value.(*Expr))
				}
			})
			k.forms = append(k.forms, f)
		}
	}
	k.Walk(func(e *Expr) {
		for i, arg := range e.Args {
			e.Args[i] = actual(arg)
		}
		if e.Kind == Load || e.Kind == Index || e.Kind == Inside {
			add(&e.Access)
		}
		if e == anchor {
			k.Anchor = e
		}
		if e.Matrix != nil {
			k.forms = append(k.forms, &e.Row, &e.Column)
			if e.Patches != nil {
				k.forms = append(k.forms, &e.Patches.Group)
			}
		}
	})
	for _, s := range k.Stores {
		s.Value = actual(s.Value)
		add(&s.Access)
	}
}

// coalesce joins two variables that every form uses as the high and the low digit of one number, if there are any.
func coalesce(variables []*index.Atom, forms []*index.Form) bool {
	for _, high := range variables {
		for _, low := range variables {
			if high == low || high.Rigid || low.Rigid || high.Size > maxVariable/low.Size {
				continue
			}
			if !slices.ContainsFunc(forms, func(f *index.Form) bool { return !areDigits(*f, high, low) }) {
				high.Replace(index.Form{})
				low.Replace(index.NewVariable(high.Size * low.Size).Form())
				return true
			}
		}
	}
	return false
}

func areDigits(f index.Form, high, low *index.Atom) bool {
	return f.Coef(high) == f.Coef(low)*low.Size && !slices.ContainsFunc(f.Terms, func(t index.Term) bool { return !areDigits(t.Of, high, low) })
}

// asOne makes one variable of those that a form counts with. What uses them apart must then divide.
func asOne(f index.Form) *index.Atom {
	variables := f.Resolved().Variables()
	if len(variables) == 1 {
		return variables[0]
	}
	one, sizes := &index.Atom{Size: extent(variables), Rigid: true}, make([]int, len(variables))
	for i, v := range variables {
		sizes[i] = v.Size
	}
	for i, digit := range index.Unflatten(one.Form(), sizes) {
		variables[i].Replace(digit)
	}
	return one
}

// alongRows returns the variable for the rows of a product's tiles. If one is long enough, the others count as its batch.
func (k *Kernel) alongRows(m *Matrix) *index.Atom {
	const longEnough = 128
	if variables := m.Row.Variables(); len(variables) > 1 && m.Patches == nil && k.Anchor.Kind == Product {
		if longest := slices.MaxFunc(variables, func(a, b *index.Atom) int { return a.Size - b.Size }); longest.Size >= longEnough {
			return longest
		}
	}
	return asOne(m.Row)
}
