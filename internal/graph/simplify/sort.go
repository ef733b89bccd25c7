package simplify

import (
	"math"

	"github.com/tilego/tilego/internal/graph/library"
	"github.com/tilego/tilego/internal/graph/prim"
)

// longestRun is how many elements one program sorts.
const longestRun = 1 << 11

// slice(argsort(x), 0, k) => argsort(x) that stops after k
func sliceSort(b *builder, n *node) *node {
	x := n.Args[0]
	if x.Op != prim.ArgSort || n.Attr.Axis != x.Attr.Axis || n.Attr.Start != 0 || n.Attr.Step != 1 {
		return nil
	}
	first := *x.Attr
	first.Size = n.Attr.Size
	return b.make(prim.ArgSort, &first, x.Args[0])
}

// expandSort leaves a sort to the library, unless a reduction or one tile will do, which fuse with what makes the rows.
// Those take records of 64 bits, which have a key in their high half and its index in the low. No two are equal, so any sort is stable.
func expandSort(b *builder, n *node) *node {
	const few, worthLaunches = 16, 1 << 15
	axis, last := n.Attr.Axis, n.Rank()-1
	moved := b.moveAxis(n.Args[0], axis, last)
	size, count := moved.Shape[last], n.Shape[axis]
	rows := b.reshape(moved, moved.Len()/size, size)

	var order *node
	switch {
	case size == 1:
		return b.full(n.Type, 0)
	case rows.Elem.Bytes() == 8, count > 1 && (size > longestRun || size >= few*count && rows.Len() >= worthLaunches):
		call := b.make(prim.Kernel, &prim.Attr{Launch: library.Sort(rows.WithDim(1, count), n.Attr.Descending)}, rows)
		order = b.convert(b.make(prim.Result, &prim.Attr{Size: 1, Type: call.Attr.Launch.Results[1]}, call), prim.Int64)
	case count == 1:
		order = b.indexOf(b.reduce(b.records(rows, n.Attr.Descending), prim.Min, 1))
	default:
		order = b.indexOf(b.slice(b.op(prim.Sort, b.records(rows, n.Attr.Descending)), 1, 0, count, 1))
	}
	return b.moveAxis(b.reshape(order, moved.WithDim(last, count).Shape...), last, axis)
}

func (b *builder) records(rows *node, descending bool) *node {
	keys := b.convert(sortKeys(b, rows, descending), prim.Int64)
	if rows.Elem.IsUnsigned() {
		keys = b.op(prim.Xor, keys, b.number(keys, 1<<31))
	}
	return b.op(prim.Or, b.op(prim.Shl, keys, b.number(keys, 32)), b.iota(prim.Int64, 0, rows.Shape[1]))
}

func (b *builder) indexOf(records *node) *node {
	return b.op(prim.And, records, b.number(records, math.MaxUint32))
}

// sortKeys returns integers of at most 32 bits that ascend in the order that is wanted.
func sortKeys(b *builder, x *node, descending bool) *node {
	if x.Elem.IsFloat() {
		x = b.convert(x, prim.Float32)
		greatest := b.scalar(prim.Int32, math.MaxInt32)
		magnitude := b.op(prim.And, b.bitcast(x, prim.Int32), greatest)
		signed := b.op(prim.Select, b.op(prim.Less, x, b.number(x, 0)), b.op(prim.Neg, magnitude), magnitude)
		x = b.op(prim.Select, b.op(prim.Equal, x, x), signed, greatest)
	}
	if descending {
		return b.op(prim.Xor, x, b.scalar(x.Elem, x.Elem.Identity(prim.And)))
	}
	return x
}
