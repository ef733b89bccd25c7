package ir

import "slices"

// TimesVector multiplies matrix by a vector that lies along one of its last two axes, and sums along that: a dot in
// which nothing is used twice, as a reduction. It looks through a transposition, so the sums may lie along either axis.
func (b *Builder) TimesVector(matrix *Value, axis int, vector *Value) *Value {
	rank := matrix.Type.Shape.Rank()
	swap := make([]int, rank)
	for i := range swap {
		swap[i] = i
	}
	swap[rank-2], swap[rank-1] = rank-1, rank-2
	if matrix.Is(OpPermute) && slices.Equal(matrix.Def.Attr.(Perm).Order(), swap) {
		matrix, axis = matrix.Def.Args[0], swap[axis]
	}
	var flags Flags
	if matrix.Type.Elem.IsFloat() {
		flags = Fusable
	}
	shape := matrix.Type.Shape
	return b.Reduce(OpAdd, b.Flagged(OpMul, flags, matrix, b.Broadcast(b.Reshape(vector, shape.WithDim(swap[axis], 1)), shape)), axis)
}
