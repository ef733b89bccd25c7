package compile

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// addComputed appends the sizes and strides that the kernel would compute. See front.Computing.
func (l *Launch) addComputed(k front.Kernel, grid [3]int, divisors int64) {
	computing, ok := k.(front.Computing)
	if !ok {
		return
	}
	for _, n := range computing.Compute(grid, l.Values) {
		fact := Fact{Divisor: divisor(n, divisors)}
		if n >= 0 {
			fact.Class = sizeClass(n)
		}
		l.Values, l.facts = append(l.Values, uint64(n)), append(l.facts, fact)
	}
}

// passComputed makes f's views take those sizes and strides from new parameters.
func passComputed(f *ir.Func) {
	computed, first := front.Computed(f), len(f.Body.Params)
	for i, v := range computed {
		f.AddParam(fmt.Sprint("computed", i), v.Type)
	}
	for op := range f.All() {
		for at, arg := range op.Args {
			if i := slices.Index(computed, arg); i >= 0 && op.Code == ir.OpView {
				op.Args[at] = f.Body.Params[first+i]
			}
		}
	}
}
