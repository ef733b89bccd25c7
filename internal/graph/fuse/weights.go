package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/tl"
)

const panel = tl.PanelColumns

// weights loads a constant right operand from a packed copy.
func (f *fuser) weights(right *facts, m *Matrix, at []index.Form) *Expr {
	inPanels := f.Panels && slices.Contains([]prim.Elem{prim.Int8, prim.F16, prim.BF16, prim.Float32}, right.Elem)
	x, axes := right.Node, len(at)-2
	if x.Op == prim.Operand {
		x = x.Args[0]
	}
	x = packed(x, right.Elem, inPanels)
	if f.Fast && inPanels && m.Patches != nil && m.Patches.suitsWinograd(right.Node) {
		x, m.Patches.Winograd = forWinograd(x, m.Patches.Sizes[3]), true
	}
	shape := x.WithDim(2, x.Shape[2]*x.Elem.Bytes()/right.Elem.Bytes()).Shape
	row, column := m.Column, m.K.Form()
	if inPanels {
		m.Panel, m.InPanel = &index.Atom{Size: shape[1], Rigid: true}, &index.Atom{Size: shape[2], Rigid: true}
		row, column = m.Panel.Form(), m.InPanel.Form()
	}
	buffer := &Buffer{Node: x, Elem: right.Elem, Strides: prim.Strides(shape), Constant: true}
	address := index.Offset([]index.Form{index.Flatten(at[:axes], right.Shape[:axes]), row, column}, buffer.Strides)
	return &Expr{Kind: Load, Elem: right.Elem, Access: Access{Buffer: buffer, Address: address}}
}

// packed returns matrices as the device's products read them fastest, with their batch axes as one. On a CPU that is
// tl.ToPanels, as words of 32 bits. On a GPU the terms lie side by side, in rows of whole vectors.
func packed(x *prim.Node, elem prim.Elem, inPanels bool) *prim.Node {
	last := x.Rank() - 1
	splitsPanel := func(part *prim.Node) bool { return part.Shape[last]%panel != 0 }
	if x.Op == prim.Concat && x.Attr.Axis == last && !slices.ContainsFunc(x.Args, splitsPanel) { // packed apart, they need no gathers
		parts := make([]*prim.Node, len(x.Args))
		for i, part := range x.Args {
			parts[i] = packed(part, elem, inPanels)
		}
		return prim.Must(prim.Concat, &prim.Attr{Axis: 1}, x.Origin, parts...)
	}
	k, n := x.Shape[last-1], x.Shape[last]
	x = reshaped(as(prim.Convert, x, elem), x.Len()/(k*n), k, n)
	if !inPanels {
		return transposed(paddedTo(x, 1, tiling.Alignment/elem.Bytes()), 0, 2, 1)
	}
	x = inWords(paddedTo(paddedTo(x, 1, 4), 2, panel))
	batch, rows, panels := x.Shape[0], x.Shape[1], x.Shape[2]/panel
	return reshaped(transposed(reshaped(x, batch, rows, panels, panel), 0, 2, 1, 3), batch, panels, rows*panel)
}

// inWords makes one row of as many as fill 32 bits, with the first in the lowest.
func inWords(x *prim.Node) (words *prim.Node) {
	bytes := x.Elem.Bytes()
	if bytes == 4 {
		return x
	}
	unsigned := map[int]prim.Elem{1: prim.Uint8, 2: prim.Uint16}[bytes]
	for i := range 4 / bytes {
		rows := prim.Must(prim.Slice, &prim.Attr{Axis: 1, Start: i, Size: x.Shape[1] * bytes / 4, Step: 4 / bytes}, x.Origin, x)
		rows = as(prim.Convert, as(prim.Bitcast, rows, unsigned), prim.Uint32)
		if i > 0 {
			shift := prim.NewConst(prim.ScalarOf(prim.Uint32, uint64(8*bytes*i)))
			rows = prim.Must(prim.Or, nil, x.Origin, words, prim.Must(prim.Shl, nil, x.Origin, rows, shift))
		}
		words = rows
	}
	return words
}

func as(op prim.Op, x *prim.Node, elem prim.Elem) *prim.Node {
	if x.Elem == elem {
		return x
	}
	return prim.Must(op, &prim.Attr{Type: prim.Type{Elem: elem}}, x.Origin, x)
}

func reshaped(x *prim.Node, shape ...int) *prim.Node {
	return prim.Must(prim.Reshape, &prim.Attr{Type: prim.Type{Shape: shape}}, x.Origin, x)
}

func transposed(x *prim.Node, order ...int) *prim.Node {
	return prim.Must(prim.Transpose, &prim.Attr{Axes: order}, x.Origin, x)
}

// paddedTo adds zeros until the size of an axis is a multiple of a power of two.
func paddedTo(x *prim.Node, axis, multiple int) *prim.Node {
	extra := -x.Shape[axis] & (multiple - 1)
	if extra == 0 {
		return x
	}
	return prim.Must(prim.Pad, &prim.Attr{Axis: axis, Extra: extra, Step: 1}, x.Origin, x, prim.NewConst(prim.ScalarOf(x.Elem, 0)))
}
