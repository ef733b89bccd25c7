package index

import (
	"math/rand/v2"
	"testing"
)

// valueOf gives each variable the value that it has in values, or else a new one.
func valueOf(f Form, values map[*Atom]int, r *rand.Rand) int {
	sum := f.Const
	for _, t := range f.Terms {
		if _, ok := values[t.Atom]; !ok && t.Kind == Variable {
			values[t.Atom] = r.IntN(t.Size)
		}
		switch t.Kind {
		case Quotient:
			sum += t.Coef * (valueOf(t.Of, values, r) / t.By)
		case Remainder:
			sum += t.Coef * (valueOf(t.Of, values, r) % t.By)
		default:
			sum += t.Coef * values[t.Atom]
		}
	}
	return sum
}

func TestDivMod(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		f, n := Form{Const: r.IntN(41) - 20}, 1+r.IntN(12)
		for range r.IntN(4) {
			f = f.Add(r.IntN(17)-4, NewVariable(2+r.IntN(24)).Form())
		}
		q, rest := DivMod(f, n)
		values := map[*Atom]int{}
		x := valueOf(f.Resolved(), values, r)
		if gotQ, gotRest := valueOf(q, values, r), valueOf(rest, values, r); gotQ != FloorDiv(x, n) || gotQ*n+gotRest != x {
			t.Fatalf("%d divided by %d gives %d and %d", x, n, gotQ, gotRest)
		}
		if whole := rest.Add(n, q).Resolved(); !whole.Equal(f.Resolved()) {
			t.Fatalf("the parts of %v rejoin as %v", f.Resolved(), whole)
		}
	}
}

func TestReshapeSplitsVariables(t *testing.T) {
	at := Reshape([]Form{NewVariable(2).Form(), NewVariable(12).Form()}, []int{2, 12}, []int{6, 1, 4})
	if !at[0].Counts(6) || !at[1].Counts(1) || !at[2].Counts(4) {
		t.Errorf("got %v, want indices with no division", at)
	}
}
