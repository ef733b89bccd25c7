package eval

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

func view(out *prim.Array, n *prim.Node, x *prim.Array) {
	a, start, strides := n.Attr, 0, prim.Strides(x.Shape)
	switch n.Op {
	case prim.Broadcast:
		strides = spread(x.Shape, out.Rank())
	case prim.Transpose:
		old := slices.Clone(strides)
		for i, axis := range a.Axes {
			strides[i] = old[axis]
		}
	case prim.Slice:
		start = a.Start * strides[a.Axis]
		strides[a.Axis] *= a.Step
	case prim.Windows:
		strides = append(strides, a.Dilation*strides[a.Axis])
		strides[a.Axis] *= a.Step
	}
	walk(out.Shape, [][]int{strides}, func(i int, offsets []int) { out.Set(i, x.At(start+offsets[0])) })
}

func count(out *prim.Array, a *prim.Attr, _ []*prim.Array) {
	convert, stride := conversion(prim.Int64, out.Elem), prim.Strides(out.Shape)[a.Axis]
	for i := range out.Len() {
		out.Set(i, convert(uint64(i/stride%out.Shape[a.Axis]), 0, 0))
	}
}

// place copies x into out, with its element i along an axis at start + i·step.
func place(out, x *prim.Array, axis, start, step int) {
	strides := prim.Strides(out.Shape)
	start *= strides[axis]
	strides[axis] *= step
	walk(x.Shape, [][]int{strides}, func(i int, offsets []int) { out.Set(start+offsets[0], x.At(i)) })
}

func pad(out *prim.Array, a *prim.Attr, args []*prim.Array) {
	for i := range out.Len() {
		out.Set(i, args[1].At(0))
	}
	place(out, args[0], a.Axis, a.Start, a.Step)
}

func concat(out *prim.Array, a *prim.Attr, args []*prim.Array) {
	start := 0
	for _, part := range args {
		place(out, part, a.Axis, start, 1)
		start += part.Shape[a.Axis]
	}
}

// locate returns the number of the element that the indices name at the given offsets, or false if it is outside.
func locate(shape []int, indices []*prim.Array, offsets []int) (at int, ok bool) {
	for axis, index := range indices {
		i := index.Elem.Int(index.At(offsets[axis]))
		if i < 0 || i >= int64(shape[axis]) {
			return 0, false
		}
		at = at*shape[axis] + int(i)
	}
	return at, true
}

func gather(out *prim.Array, _ *prim.Attr, args []*prim.Array) {
	x, indices := args[0], args[1:]
	walk(out.Shape, spreadAll(indices, out.Rank()), func(i int, offsets []int) {
		if at, ok := locate(x.Shape, indices, offsets); ok {
			out.Set(i, x.At(at))
		}
	})
}

func scatter(out *prim.Array, a *prim.Attr, args []*prim.Array) {
	copy(out.Data, args[0].Data)
	var shape []int
	for _, arg := range args[1:] {
		shape, _ = prim.BroadcastShapes(shape, arg.Shape)
	}
	combine := func(_, update, _ uint64) uint64 { return update }
	if a.Combine != prim.Select {
		combine = arithmetic(a.Combine, out.Elem)
	}
	walk(shape, spreadAll(args[1:], len(shape)), func(_ int, offsets []int) {
		if at, ok := locate(out.Shape, args[2:], offsets[1:]); ok {
			out.Set(at, combine(out.At(at), args[1].At(offsets[0]), 0))
		}
	})
}
