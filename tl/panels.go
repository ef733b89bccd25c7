package tl

// PanelColumns is how many columns of a matrix a panel holds.
const PanelColumns = 16

// ToPanels lays out a matrix of shape [k, n] as the processor's matrix instructions read it, in shape [n/16, 16·k].
// Each row of the result is a panel of 16 columns. Within it, as many rows of b as fill 32 bits take turns: for 16-bit
// elements it starts b[0,0], b[1,0], b[0,1], b[1,1]. So k must be a multiple of that number of rows.
//
// The layout is the same on every device, and a tile of b is a tile of the result.
func ToPanels[T int8 | F16 | BF16 | float32](b T) T {
	StaticAssert(len(Shape(b)) == 2, "tl.ToPanels needs a matrix, but the shape is %v", Shape(b))
	k, n, group := Shape(b)[0], Shape(b)[1], 32/BitSize[T]()
	StaticAssert(k%group == 0 && n%PanelColumns == 0, "tl.ToPanels needs a multiple of [%d, 16], but the shape is %v", group, Shape(b))
	return Reshape(Permute(Reshape(b, k/group, group, n/PanelColumns, PanelColumns), 2, 0, 3, 1), n/PanelColumns, PanelColumns*k)
}

// FromPanels undoes [ToPanels]. On the CPU, a dot whose right operand is FromPanels of a load reads it where it lies, also
// through a conversion to float32. Any other right operand is first copied into panels.
func FromPanels[T int8 | F16 | BF16 | float32](panels T) T {
	StaticAssert(len(Shape(panels)) == 2, "tl.FromPanels needs a matrix, but the shape is %v", Shape(panels))
	count, length, group := Shape(panels)[0], Shape(panels)[1], 32/BitSize[T]()
	StaticAssert(length%(PanelColumns*group) == 0, "tl.FromPanels needs rows of a multiple of %d, but the shape is %v", PanelColumns*group, Shape(panels))
	k := length / PanelColumns
	return Reshape(Permute(Reshape(panels, count, k/group, PanelColumns, group), 1, 3, 0, 2), k, count*PanelColumns)
}
