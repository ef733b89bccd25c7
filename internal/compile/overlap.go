package compile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
)

// Separation is an [ir.Separation] by the places of the kernel's own parameters.
type Separation ir.Separation

// Separations returns what k, built as f, demands of its tensors' memory.
func Separations(k front.Kernel, f *ir.Func) (all []Separation) {
	from := Origins(k, f)
	for _, s := range f.Separations {
		s.Out, s.In = from[s.Out].Param, from[s.In].Param
		all = append(all, Separation(s))
	}
	return all
}

// Breach says what is wrong with a launch of k that does not keep to s.
func (s Separation) Breach(k front.Kernel) string {
	out, in := k.Params()[s.Out].Name, k.Params()[s.In].Name
	switch {
	case s.Within:
		return fmt.Sprintf("elements of %s overlap each other", out)
	case s.OrSame:
		return fmt.Sprintf("%s overlaps %s, and is not the same view", out, in)
	}
	return fmt.Sprintf("%s overlaps %s", out, in)
}

func (s Separation) check(k front.Kernel, args []Arg) error {
	out, in := layoutOf(args[s.Out]), layoutOf(args[s.In])
	switch {
	case s.Within && !out.overlapsItself():
	case !s.Within && (s.OrSame && out.same(in) || !out.overlaps(in)):
	default:
		return &report.Failure{Kernel: k.Name(), Pos: s.Pos, Message: s.Breach(k)}
	}
	return nil
}

// Overlaps reports whether two tensors share a byte, and whether they are the very same view.
func (a Arg) Overlaps(b Arg) (overlaps, same bool) {
	return layoutOf(a).overlaps(layoutOf(b)), layoutOf(a).same(layoutOf(b))
}

// OverlapsItself reports whether two of a tensor's elements share a byte.
func (a Arg) OverlapsItself() bool { return layoutOf(a).overlapsItself() }

// layout says where a tensor's elements are.
type layout struct {
	address, width int64   // of the first element, in bytes
	shape, strides []int64 // in elements
}

func layoutOf(a Arg) layout {
	return layout{int64(a.Bits), int64(a.Elem.Kind.Bytes()), a.Sizes, a.Strides}
}

// same reports whether a and b have each element in the same place.
func (a layout) same(b layout) bool {
	if a.address != b.address || a.width != b.width || !slices.Equal(a.shape, b.shape) {
		return false
	}
	for axis, size := range a.shape {
		if size > 1 && a.strides[axis] != b.strides[axis] {
			return false
		}
	}
	return true
}

// overlaps reports whether a and b have a byte in common. Comparing their ends would not do: the left and the right
// half of a matrix lie between each other's ends, and are apart.
//
// They meet if there are indices i and j for which a's element starts less than a width from b's:
//
//	-a.width < (a.address + Σ i·a.strides) - (b.address + Σ j·b.strides) < b.width
func (a layout) overlaps(b layout) bool {
	if slices.Contains(a.shape, 0) || slices.Contains(b.shape, 0) {
		return false
	}
	e := equation{low: b.address - a.address - a.width + 1, high: b.address - a.address + b.width - 1}
	for axis, size := range a.shape {
		e.add(a.strides[axis]*a.width, size-1)
	}
	for axis, size := range b.shape {
		e.add(-b.strides[axis]*b.width, size-1)
	}
	return e.solvable()
}

// overlapsItself reports whether two indices of a give one address. Moving both by the same amount changes nothing, so
// it is enough to compare, for the first axis on which they differ, the first slice along it with the others.
func (a layout) overlapsItself() bool {
	if slices.Contains(a.shape, 0) {
		return false
	}
	for axis := range a.shape {
		first := layout{0, 1, a.shape[axis+1:], a.strides[axis+1:]}
		others := layout{a.strides[axis], 1, slices.Clone(a.shape[axis:]), a.strides[axis:]}
		others.shape[0]--
		if first.overlaps(others) {
			return true
		}
	}
	return false
}

// equation asks for a sum of terms from low to high: a bounded linear Diophantine equation. Exported kernels have a copy in C.
type equation struct {
	terms     []term
	low, high int64
	steps     int // taken by the search so far
}

// term is step·x, for a positive step and any whole x from 0 to most.
type term struct{ step, most int64 }

// maxSteps bounds the search, which can take exponential time. Slices and transposes of one tensor take a few steps.
// Strides so odd that they use it up count as overlapping.
const maxSteps = 1 << 16

func (e *equation) add(step, most int64) {
	if step == 0 || most == 0 {
		return
	}
	if step < 0 { // count from the other end
		step = -step
		e.low, e.high = e.low+step*most, e.high+step*most
	}
	if i := slices.IndexFunc(e.terms, func(t term) bool { return t.step == step }); i >= 0 {
		e.terms[i].most += most
		return
	}
	e.terms = append(e.terms, term{step, most})
}

func (e *equation) solvable() bool {
	slices.SortFunc(e.terms, func(a, b term) int { return cmp.Compare(b.step, a.step) })
	return e.search(e.terms, e.low, e.high)
}

// search tries each value of the largest term that leaves the others a sum within their reach.
func (e *equation) search(terms []term, low, high int64) bool {
	var reach int64
	for _, t := range terms {
		reach += t.step * t.most
	}
	low, high = max(low, 0), min(high, reach)
	if low > high || len(terms) == 0 {
		return low <= high
	}
	// The first terms sum to a multiple of their common divisor, and the others must be able to make up the difference.
	divisor, others := int64(0), reach
	for _, t := range terms {
		divisor, others = gcd(divisor, t.step), others-t.step*t.most
		if high/divisor*divisor+others < low {
			return false
		}
	}
	t := terms[0]
	rest := reach - t.step*t.most
	for x := (max(low-rest, 0) + t.step - 1) / t.step; x <= min(high/t.step, t.most); x++ {
		e.steps++
		if e.steps > maxSteps || e.search(terms[1:], low-x*t.step, high-x*t.step) {
			return true
		}
	}
	return false
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
