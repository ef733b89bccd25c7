package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// suitsWinograd reports whether patches are better multiplied by template.Winograd with some weights, which are in panels.
func (x *Patches) suitsWinograd(weights *prim.Node) bool {
	if !slices.Equal(x.Window, []int{3, 3}) || prim.Product(x.Strides)*prim.Product(x.Dilations)*x.Groups > 1 || x.Unread > 0 ||
		weights.Elem != prim.Float32 || x.Buffer.Elem != prim.Float32 {
		return false
	}
	outputs := x.Outputs(x.Sizes[1:3], x.Window)
	return tiling.SuitsWinograd([4]int{x.Sizes[0], 1, outputs[0], outputs[1]}, x.Sizes[3], weights.Shape[weights.Rank()-1])
}

// forWinograd turns the 3×3 taps of each panel into the 4×4 that template.Winograd takes.
func forWinograd(panels *prim.Node, channels int) *prim.Node {
	along := [4][3]float64{{2, 0, 0}, {1, 1, 1}, {-1, 1, -1}, {0, 0, 2}}
	factors := prim.NewArray(prim.Type{Elem: prim.Float32, Shape: []int{16, 9, 1}})
	for i := range factors.Len() {
		to, from := i/9, i%9
		factors.Set(i, prim.Float32.Bits(along[to/4][from/3]*along[to%4][from%3]))
	}
	count, each := panels.Shape[1], channels*panel
	stored := prim.Must(prim.Operand, &prim.Attr{Type: prim.Type{Elem: prim.Float32}, Size: 1}, panels.Origin, panels)
	stored = prim.Must(prim.Slice, &prim.Attr{Axis: 2, Size: 9 * each, Step: 1}, panels.Origin, stored) // without the rows that pad it
	terms := apply(prim.Mul, reshaped(stored, count, 1, 9, each), prim.NewConst(factors))
	return reshaped(prim.Must(prim.Reduce, &prim.Attr{Axes: []int{2}, Combine: prim.Add}, panels.Origin, terms), 1, count, 16*each)
}
