package compile

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/safety/prove"
)

// markTilings flags the stores whose tiles lie on a grid over a tensor, no two elements of which the launch lets share an address.
func markTilings(f *ir.Func, tensors []prove.Tensor) {
	for _, s := range f.Separations {
		n := slices.IndexFunc(tensors, func(t prove.Tensor) bool { return t.Base == f.Body.Params[s.Out] })
		if !s.Within || n < 0 {
			continue
		}
		for op := range f.All() {
			if op.Code == ir.OpViewStore && isWhole(op.ViewAccess(), tensors[n]) && isOnGrid(op.ViewAccess()) {
				op.Flags |= ir.Tiling
			}
		}
	}
}

func isWhole(a ir.ViewAccess, t prove.Tensor) bool {
	return a.Base == t.Base && slices.Equal(a.Sizes, t.Sizes) && slices.Equal(a.Strides, t.Strides)
}

// isOnGrid reports whether each offset is a multiple of the tile's size.
func isOnGrid(a ir.ViewAccess) bool {
	for axis, offset := range a.Offsets[a.Leading():] {
		if !isMultiple(offset, int64(a.Tile.Dim(axis))) {
			return false
		}
	}
	return true
}

// isMultiple knows constants, and products that cannot wrap.
func isMultiple(v *ir.Value, of int64) bool {
	if n, ok := v.ConstInt(); ok || of == 1 {
		return n%of == 0
	}
	if !v.Is(ir.OpMul) {
		return false
	}
	index, size := v.Def.Args[0], v.Def.Args[1]
	first, constant := index.ConstInt()
	n, _ := size.ConstInt()
	return n == of && (index.Is(ir.OpSExt) || constant && first == int64(int32(first)))
}
