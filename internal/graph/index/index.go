// Package index is the arithmetic that views become in a fused kernel.
//
// An index is a constant plus multiples of atoms, which are mostly the variables of a kernel's loops. To take one apart
// for a reshape, a variable is split where that avoids a division. With i below 12:
//
//	DivMod(i, 4) = (high, low), and from then on i stands for 4·high + low
//
// So a form that was made earlier may name a variable that is gone, and [Form.Resolved] brings it up to date.
package index

import (
	"cmp"
	"slices"
)

// Kind says what an atom is.
type Kind uint8

// The kinds.
const (
	Variable  Kind = iota
	Quotient       // Of / By, where Of is never negative
	Remainder      // Of % By, likewise
	Data           // Value, which the kernel computes
)

// Atom is a number from 0 up to Size.
type Atom struct {
	Kind  Kind
	Size  int
	Rigid bool // a variable that must not be split
	Of    Form
	By    int
	Value any

	replacement *Form
}

// Term is a multiple of an atom.
type Term struct {
	Coef int
	*Atom
}

// Form is a sum, in which no atom comes twice. Its terms never change.
type Form struct {
	Const int
	Terms []Term
}

// NewVariable returns a variable that counts up to size.
func NewVariable(size int) *Atom { return &Atom{Size: size} }

// Form returns a alone.
func (a *Atom) Form() Form { return Form{Terms: []Term{{1, a}}} }

// Replace makes the variable a stand for f from now on.
func (a *Atom) Replace(f Form) { a.replacement = &f }

func (a *Atom) equal(b *Atom) bool {
	return a == b || a.Kind == b.Kind && a.By == b.By && a.By != 0 && a.Of.Equal(b.Of)
}

// Coef returns the multiple of a that f has.
func (f Form) Coef(a *Atom) int {
	for _, t := range f.Terms {
		if t.equal(a) {
			return t.Coef
		}
	}
	return 0
}

// Equal reports whether two resolved forms have the same terms.
func (f Form) Equal(g Form) bool {
	return f.Const == g.Const && len(f.Terms) == len(g.Terms) && !slices.ContainsFunc(f.Terms, func(t Term) bool { return g.Coef(t.Atom) != t.Coef })
}

// Plus returns f + n.
func (f Form) Plus(n int) Form { return Form{f.Const + n, f.Terms} }

// Add returns f + scale·g.
func (f Form) Add(scale int, g Form) Form {
	if scale == 0 || len(g.Terms) == 0 {
		return f.Plus(scale * g.Const)
	}
	terms := append(make([]Term, 0, len(f.Terms)+len(g.Terms)), f.Terms...)
	for _, t := range g.Terms {
		if i := slices.IndexFunc(terms, func(u Term) bool { return u.equal(t.Atom) }); i >= 0 {
			terms[i].Coef += scale * t.Coef
		} else {
			terms = append(terms, Term{scale * t.Coef, t.Atom})
		}
	}
	return Form{f.Const + scale*g.Const, slices.DeleteFunc(terms, func(t Term) bool { return t.Coef == 0 })}
}

// Range returns the least and the greatest value of f.
func (f Form) Range() (low, high int) {
	low, high = f.Const, f.Const
	for _, t := range f.Terms {
		reach := t.Coef * (t.Size - 1)
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low, high
}

// IsAffine reports whether all atoms are variables.
func (f Form) IsAffine() bool {
	return !slices.ContainsFunc(f.Terms, func(t Term) bool { return t.Kind != Variable })
}

func (f Form) isResolved() bool {
	return !slices.ContainsFunc(f.Terms, func(t Term) bool { return t.replacement != nil || !t.Of.isResolved() })
}

// Resolved returns f in terms of the variables that there are now.
func (f Form) Resolved() Form {
	if f.isResolved() {
		return f.rejoined()
	}
	sum := Form{Const: f.Const}
	for _, t := range f.Terms {
		part := t.Form()
		switch {
		case t.replacement != nil:
			part = t.replacement.Resolved()
		case t.Kind == Quotient:
			part, _ = divide(t.Of.Resolved(), t.By)
		case t.Kind == Remainder:
			_, part = divide(t.Of.Resolved(), t.By)
		}
		sum = sum.Add(t.Coef, part)
	}
	return sum.rejoined()
}

// rejoined rewrites n·(x/n) + x%n => x.
func (f Form) rejoined() Form {
	for _, t := range f.Terms {
		if t.Kind != Remainder {
			continue
		}
		if q := (&Atom{Kind: Quotient, Of: t.Of, By: t.By}); f.Coef(q) == t.Coef*t.By {
			return f.Add(-t.Coef, t.Form()).Add(-t.Coef*t.By, q.Form()).Add(t.Coef, t.Of).rejoined()
		}
	}
	return f
}

// DivMod returns ⌊f/n⌋ and the remainder, and splits the variables for which that makes them simpler.
func DivMod(f Form, n int) (quotient, remainder Form) {
	for _, t := range f.Resolved().Terms {
		step := max(t.Coef, -t.Coef)
		if low := n / step; t.Kind == Variable && !t.Rigid && n%step == 0 && low > 1 && t.Size > low && t.Size%low == 0 {
			t.Replace(Form{Terms: []Term{{low, NewVariable(t.Size / low)}, {1, NewVariable(low)}}})
		}
	}
	return divide(f.Resolved(), n)
}

func divide(f Form, n int) (quotient, remainder Form) {
	remainder.Const = f.Const
	for _, t := range f.Terms {
		if t.Coef%n == 0 {
			quotient.Terms = append(quotient.Terms, Term{t.Coef / n, t.Atom})
		} else {
			remainder.Terms = append(remainder.Terms, t)
		}
	}
	low, high := remainder.Range()
	quotient.Const = FloorDiv(low, n)
	remainder, high = remainder.Plus(-quotient.Const*n), high-quotient.Const*n
	if high < n {
		return quotient, remainder
	}
	more := &Atom{Kind: Quotient, Size: high/n + 1, Of: remainder, By: n}
	rest := &Atom{Kind: Remainder, Size: n, Of: remainder, By: n}
	return quotient.Add(1, more.Form()), rest.Form()
}

// FloorDiv returns ⌊a/n⌋ for a positive n.
func FloorDiv(a, n int) int { return (a - (a%n+n)%n) / n }

// Offset returns the sum of each index times its stride.
func Offset(indices []Form, strides []int) (sum Form) {
	for axis, f := range indices {
		sum = sum.Add(strides[axis], f)
	}
	return sum.Resolved()
}

// Flatten returns the row-major number of an element.
func Flatten(indices []Form, shape []int) (sum Form) {
	for axis, f := range indices {
		sum = f.Add(shape[axis], sum)
	}
	return sum.Resolved()
}

// Unflatten undoes Flatten.
func Unflatten(f Form, shape []int) []Form {
	indices := make([]Form, len(shape))
	first := slices.IndexFunc(shape, func(size int) bool { return size != 1 })
	for axis, size := range slices.Backward(shape) {
		if axis == first {
			indices[axis] = f
		} else if size != 1 {
			f, indices[axis] = DivMod(f, size)
		}
	}
	return indices
}

// Group is neighbouring axes of two shapes that have the same elements: from[From:FromEnd] and to[To:ToEnd].
type Group struct{ From, FromEnd, To, ToEnd int }

// Groups cuts a reshape into the smallest groups. An axis of size 1 between them is in none.
func Groups(from, to []int) (groups []Group) {
	for i, j := 0, 0; i < len(from) && j < len(to); {
		switch {
		case from[i] == 1:
			i++
		case to[j] == 1:
			j++
		default:
			g, left, right := Group{i, i + 1, j, j + 1}, from[i], to[j]
			for left != right {
				if left < right {
					left, g.FromEnd = left*from[g.FromEnd], g.FromEnd+1
				} else {
					right, g.ToEnd = right*to[g.ToEnd], g.ToEnd+1
				}
			}
			groups, i, j = append(groups, g), g.FromEnd, g.ToEnd
		}
	}
	return groups
}

// Reshape returns the indices in one shape of the element that has the given ones in another.
func Reshape(indices []Form, from, to []int) []Form {
	result := make([]Form, len(to))
	for _, g := range Groups(from, to) {
		copy(result[g.To:], Unflatten(Flatten(indices[g.From:g.FromEnd], from[g.From:g.FromEnd]), to[g.To:g.ToEnd]))
	}
	return result
}

// Variables returns the variables of an affine form, that with the greatest multiple first.
func (f Form) Variables() []*Atom {
	terms := slices.SortedStableFunc(slices.Values(f.Terms), func(a, b Term) int { return cmp.Compare(b.Coef, a.Coef) })
	variables := make([]*Atom, len(terms))
	for i, t := range terms {
		variables[i] = t.Atom
	}
	return variables
}

// Counts reports whether the resolved f gives each number below size just once, as its variables run.
func (f Form) Counts(size int) bool {
	count := 1
	for _, v := range slices.Backward(f.Variables()) {
		if v.Kind != Variable || f.Coef(v) != count {
			return false
		}
		count *= v.Size
	}
	return f.Const == 0 && count == size
}

// Bound says that a form is from 0 up to a size.
type Bound struct {
	Form
	Size int
}

// Always reports whether b holds whatever the variables are. Data may be anything.
func (b Bound) Always() bool {
	low, high := b.Range()
	return low >= 0 && high < b.Size && !b.hasData()
}

// Never reports the opposite.
func (b Bound) Never() bool {
	low, high := b.Range()
	return high < 0 || low >= b.Size
}

func (f Form) hasData() bool {
	return slices.ContainsFunc(f.Terms, func(t Term) bool { return t.Kind == Data || t.Of.hasData() })
}
