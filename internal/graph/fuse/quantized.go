package fuse

import (
	"cmp"

	"github.com/tilego/tilego/internal/graph/index"
	words "github.com/tilego/tilego/internal/graph/packed"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// Packing says how the loads of an Unpack lie in memory, as package packed describes.
type Packing struct {
	Bits, Group   int
	Words, Groups *index.Atom // count them along the terms

	// If set, the weights are in strips, as for a CPU, and these count the strips and the columns of one.
	Strip, InStrip *index.Atom
}

// inMatVec returns an element of a Weights for a reduction.
func (f *fuser) inMatVec(n *facts, r *request) *Expr {
	last := len(r.at) - 1
	m := &Matrix{Row: r.at[last-1], Column: r.at[last], K: &index.Atom{Size: n.Shape[last-1]}}
	m.K.Replace(m.Row)
	r.kernel.MatVec = bitsOf(n)
	e := f.marked(n, r.kernel, m, r.at)
	if e.Kind == Load { // floats are read as words too, which take the fewest registers
		row := e.Address.Add(-1, m.Row).Resolved()
		p := &Packing{Bits: bitsOf(n), Words: &index.Atom{Size: m.K.Size * bitsOf(n) / 32, Rigid: true}}
		row, _ = index.DivMod(row, 32/p.Bits)
		e.Elem, e.Buffer.Elem, e.Address = prim.Uint32, prim.Uint32, row.Add(1, p.Words.Form())
		e = &Expr{Kind: Unpack, Elem: n.Elem, Packing: p, Args: []*Expr{e}}
	}
	e.Matrix = m
	return e
}

// bitsOf returns the room that one of a Weights takes in a GPU's registers.
func bitsOf(n *facts) int { return tiling.Cover(cmp.Or(n.Attr.Size, 8*n.Elem.Bytes())) }

// marked returns an element of a Weights.
func (f *fuser) marked(n *facts, k *Kernel, m *Matrix, at []index.Form) *Expr {
	axes, first := len(at)-2, n.args[1]
	stack := prim.Type{Elem: n.Elem, Shape: []int{prim.Product(first.Shape[:first.Rank()-2])}}
	picked, _ := site{kernel: k, role: inOperand}.locate(&facts{Node: prim.NewParam(stack)}, n.args[:1], at[:axes])
	if n.Attr.Size > 0 {
		return f.unpack(n, m, picked[0])
	}
	matrices := append(make([]index.Form, max(first.Rank()-3, 0)), picked[0], at[axes], at[axes+1]) // the last axis of the batch counts them all
	return f.weights(first, m, matrices[len(matrices)-first.Rank():])
}

// unpack loads quantised weights from a packed copy.
func (f *fuser) unpack(n *facts, m *Matrix, matrix index.Form) *Expr {
	bits, terms, columns := n.Attr.Size, n.Shape[n.Rank()-2], n.Shape[n.Rank()-1]
	groups := n.Args[2].Shape[n.Args[2].Rank()-1]
	rigid := func(size int) *index.Atom { return &index.Atom{Size: size, Rigid: true} }
	p := &Packing{Bits: bits, Group: terms / groups, Words: rigid(terms * bits / 32), Groups: rigid(groups)}
	if f.Panels {
		p.Strip, p.InStrip = rigid((columns+words.Strip-1)/words.Strip), rigid(words.Strip)
	} else if bits == 6 {
		p.Words.Size = (terms + -terms&(words.PlaneTerms-1)) * bits / 32
	}
	load := func(x *prim.Node, elem prim.Elem, along *index.Atom) *Expr {
		at := []index.Form{matrix, m.Column, along.Form()}
		if f.Panels {
			x, at = inStrips(x), []index.Form{matrix, p.Strip.Form(), along.Form(), p.InStrip.Form()}
		} else {
			x = paddedTo(x, 2, tiling.Alignment/x.Elem.Bytes())
		}
		last := x.Rank() - 1
		strides := prim.Strides(x.WithDim(last, x.Shape[last]*x.Elem.Bytes()/elem.Bytes()).Shape)
		buffer := &Buffer{Node: x, Elem: elem, Strides: strides, Constant: true}
		return &Expr{Kind: Load, Elem: elem, Access: Access{Buffer: buffer, Address: index.Offset(at, strides)}}
	}
	stacked := func(x *prim.Node) *prim.Node {
		length := x.Shape[x.Rank()-1]
		return reshaped(x, x.Len()/columns/length, columns, length)
	}
	word := prim.Uint32
	if !f.Panels && m.Operands != prim.Unknown { // tensor cores take each half of a word for a term of its own
		word, p.Words.Size = prim.Uint16, 2*p.Words.Size
	}
	e := &Expr{Kind: Unpack, Elem: n.Elem, Packing: p, Args: []*Expr{load(inBlocks(stacked(n.Args[1]), bits, f.Panels), word, p.Words)}}
	for _, x := range n.Args[2:] {
		e.Args = append(e.Args, load(stacked(x), x.Elem, p.Groups))
	}
	return e
}

// inBlocks returns the words of 32 bits for the bytes of codes, [matrices, columns, bytes].
func inBlocks(bytes *prim.Node, bits int, forCPU bool) *prim.Node {
	shape, runs := bytes.WithDim(2, bytes.Shape[2]/4).Shape, 16/bits
	codes, room := fields(bytes, bits), 16/runs
	shifted := func(x, places *prim.Node) *prim.Node {
		return apply(prim.Shl, x, apply(prim.Add, places, multiples(16, 2)))
	}
	switch {
	case forCPU && bits == 6:
		return reshaped(inThrees(bytes), shape...)
	case forCPU:
		return reshaped(combined(shifted(reshaped(codes, bytes.Len()/4, runs, 2), multiples(bits, runs, 1)), 1, 2), shape...)
	}
	x := combined(shifted(reshaped(codes, codes.Len()/8/runs, runs, 4, 2), multiples(room, runs, 1, 1)), 1, 3)
	if bits == 6 {
		return inPlanes(reshaped(x, shape[0], shape[1], shape[2]/3*4))
	}
	return reshaped(x, shape...)
}

// inThrees returns a CPU's three words for each sixteen codes of six bits.
func inThrees(bytes *prim.Node) *prim.Node {
	x := apply(prim.Shl, reshaped(fields(bytes, 6), bytes.Len()/12, 4, 2, 2), multiples(6, 2, 1)) // [runs, words, fields, halves]
	nibbles := apply(prim.And, apply(prim.Shr, sliced(x, 1, 3, 1), multiples(4, 3, 1, 1)), number(prim.Uint32, 15))
	halves := apply(prim.Or, sliced(x, 1, 0, 3), apply(prim.Shl, nibbles, number(prim.Uint32, 12)))
	return combined(apply(prim.Shl, halves, multiples(16, 2)), 2, 3)
}

// inPlanes returns a GPU's words for codes of six bits, given those with a byte for each code: the low four bits of all, and then
// the high two.
func inPlanes(bytes *prim.Node) *prim.Node {
	bytes = paddedTo(bytes, 2, words.PlaneTerms/4)
	plane := func(shift, bits int) *prim.Node {
		x := reshaped(bytes, bytes.Len()*bits/32, 8/bits, 4)
		x = apply(prim.And, apply(prim.Shr, x, number(prim.Uint32, shift)), number(prim.Uint32, (1<<bits-1)*0x01010101))
		return reshaped(combined(apply(prim.Shl, x, multiples(bits, 8/bits, 1)), 1), bytes.WithDim(2, bytes.Shape[2]*bits/8).Shape...)
	}
	return prim.Must(prim.Concat, &prim.Attr{Axis: 2}, bytes.Origin, plane(0, 4), plane(4, 2))
}

func sliced(x *prim.Node, axis, start, size int) *prim.Node {
	return prim.Must(prim.Slice, &prim.Attr{Axis: axis, Start: start, Size: size, Step: 1}, x.Origin, x)
}

func combined(x *prim.Node, axes ...int) *prim.Node {
	return prim.Must(prim.Reduce, &prim.Attr{Axes: axes, Combine: prim.Or}, x.Origin, x)
}

// inStrips returns [matrices, columns, length] as [matrices, strips, length, columns of a strip].
func inStrips(x *prim.Node) *prim.Node {
	x = paddedTo(x, 1, words.Strip)
	return transposed(reshaped(x, x.Shape[0], x.Shape[1]/words.Strip, words.Strip, x.Shape[2]), 0, 1, 3, 2)
}

// joinPackedTerms makes one variable of the terms of the weights in a reduction, which are unpacked a block at a time.
func (k *Kernel) joinPackedTerms() {
	if k.MatVec == 0 {
		return
	}
	k.Walk(func(e *Expr) {
		if e.Kind == Unpack {
			asOne(e.Row)
			k.resolve()
		}
	})
}
