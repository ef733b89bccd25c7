package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
)

// JoinShortRows makes one variable of the two along which a finished kernel's store runs, if the first is too short for a
// vector and the kernel's load runs along a third. A tile can then be transposed as a matrix.
func (k *Kernel) JoinShortRows() {
	const short, longest = 8, 128
	var loads []index.Form
	k.Walk(func(e *Expr) {
		if e.Kind == Load {
			loads = append(loads, e.Address)
		}
	})
	if len(k.Columns) > 0 || len(k.Stores) > 1 || len(loads) != 1 {
		return
	}
	along := func(address index.Form, stride int) *index.Atom {
		i := slices.IndexFunc(k.Rows, func(v *index.Atom) bool { return address.Coef(v) == stride && !v.Rigid })
		if i < 0 {
			return nil
		}
		return k.Rows[i]
	}
	low, source := along(k.Stores[0].Address, 1), along(loads[0], 1)
	if low == nil || source == nil || low == source || low.Size >= short {
		return
	}
	if high := along(k.Stores[0].Address, low.Size); high != nil && high != source && high.Size*low.Size <= longest {
		asOne(low.Form().Add(low.Size, high.Form()))
		k.resolve()
	}
}
