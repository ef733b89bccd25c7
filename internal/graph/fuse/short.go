package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
)

// JoinShortRows makes one variable of the two along which a finished kernel's store runs, if the first is too short for a vector and its
// loads run otherwise. The loads are then gathers, or a matrix to transpose, which is much faster than a loop for each short row.
func (k *Kernel) JoinShortRows() {
	const short, transposable = 8, 4
	if len(k.Columns) > 0 || len(k.Stores) > 1 || k.Stores[0].Combine != 0 {
		return
	}
	along := func(stride int) *index.Atom {
		i := slices.IndexFunc(k.Rows, func(v *index.Atom) bool { return k.Stores[0].Address.Coef(v) == stride && !v.Rigid })
		if i < 0 {
			return nil
		}
		return k.Rows[i]
	}
	isLoadedAlong := func(v *index.Atom) bool { // by all the loads that depend on it
		var strides []int
		k.Walk(func(e *Expr) {
			if e.Kind == Load && e.Address.Coef(v) != 0 {
				strides = append(strides, e.Address.Coef(v))
			}
		})
		return slices.Equal(slices.Compact(strides), []int{1})
	}
	low := along(1)
	if low == nil || low.Size >= short || isLoadedAlong(low) {
		return
	}
	high := along(low.Size)
	if high != nil && high.Size <= maxVariable/low.Size && (low.Size < transposable || !isLoadedAlong(high)) {
		asOne(low.Form().Add(low.Size, high.Form()))
		k.resolve()
	}
}
