package tl

// Full returns a tile of the given shape, filled with x: a scalar, or a tile whose axes of size 1 are repeated.
func Full[T Element](x T, shape ...Const) T { return Broadcast(x, shape...) }

// Zeros returns a tile of zeros.
func Zeros[T Element](shape ...Const) T {
	var zero T
	return Broadcast(zero, shape...)
}

// Iota returns a tile whose elements are their own index along axis.
func Iota(axis Const, shape ...Const) int32 { panic(notKernel) }

// Arange returns 0, 1, …, n−1 with shape [n].
func Arange(n Const) int32 { return Iota(0, n) }

// Rows returns 0, 1, …, n−1 with shape [n, 1].
func Rows(n Const) int32 { return Iota(0, n, 1) }

// Cols returns 0, 1, …, n−1 with shape [1, n].
func Cols(n Const) int32 { return Iota(1, 1, n) }

// Shape returns the sizes of x, which are known when compiling. A scalar has none.
func Shape[T any](x T) []Const { panic(notKernel) }

// Broadcast repeats a scalar, or the axes of size 1 of a tile, to fill the given shape.
func Broadcast[T any](x T, shape ...Const) T { panic(notKernel) }

// Reshape gives x's elements, in row-major order, another shape. One size may be −1, and then follows from the others.
func Reshape[T any](x T, shape ...Const) T { panic(notKernel) }

// ExpandDims inserts an axis of size 1, which becomes the given axis.
func ExpandDims[T any](x T, axis Const) T { panic(notKernel) }

// Squeeze removes an axis of size 1.
func Squeeze[T any](x T, axis Const) T { panic(notKernel) }

// Permute returns the tile whose axis i is x's axis order[i].
func Permute[T any](x T, order ...Const) T { panic(notKernel) }

// Trans swaps the last two axes of x.
func Trans[T any](x T) T { panic(notKernel) }

// Slice returns the part of x from start up to end along an axis.
func Slice[T any](x T, axis, start, end Const) T { panic(notKernel) }

// Concat puts tiles one after the other along an axis. They must agree in their other sizes.
func Concat[T any](axis Const, parts ...T) T { panic(notKernel) }

// Gather picks elements along an axis: for axis 1, the result at [i, j] is x[i, index[i, j]]. On the other axes, x and
// index are broadcast to one size. An index outside x gives zero, and checked mode reports it.
func Gather[T any, I Integer](x T, index I, axis Const) T { panic(notKernel) }

// Item returns one element of x as a scalar. It takes a scalar index for each axis, or none if x has one element.
// An index outside x fails like an [Assert].
func Item[T any](x T, index ...int32) T { panic(notKernel) }

// Join pairs the elements of x and y along a new last axis of size 2.
func Join[T any](x, y T) T {
	last, both := Const(len(Shape([2]T{x, y}))), Broadcast([2]T{x, y}, Shape([2]T{x, y})...)
	return Concat(last, ExpandDims(both[0], last), ExpandDims(both[1], last))
}

// Split undoes [Join]: it takes apart a tile whose last axis has size 2.
func Split[T any](x T) (first, second T) {
	last := Const(len(Shape(x)) - 1)
	StaticAssert(last >= 0 && Shape(x)[last] == 2, "tl.Split needs a last axis of size 2, but the shape is %v", Shape(x))
	return Squeeze(Slice(x, last, 0, 1), last), Squeeze(Slice(x, last, 1, 2), last)
}

// Interleave alternates the elements of x and y along the last axis, which doubles in size.
func Interleave[T any](x, y T) T {
	pairs := Join(x, y)
	last := Const(max(len(Shape(pairs))-2, 0))
	return reshapeFrom(pairs, last, -1)
}

// Deinterleave undoes [Interleave]: it returns the even and the odd elements along the last axis.
func Deinterleave[T any](x T) (even, odd T) {
	last := Const(len(Shape(x)) - 1)
	StaticAssert(last >= 0 && Shape(x)[last]%2 == 0, "tl.Deinterleave needs a last axis of even size, but the shape is %v", Shape(x))
	return Split(reshapeFrom(x, last, -1, 2))
}

// Flip reverses x along an axis.
func Flip[T any](x T, axis Const) T {
	index := indexAlong(x, axis)
	return Gather(x, Shape(x)[axis]-1-index, axis)
}

// reshapeFrom is Reshape of the axes from the given one on.
func reshapeFrom[T any](x T, axis Const, shape ...Const) T { panic(notKernel) }

// indexAlong counts along one of x's axes, and has size 1 on the others.
func indexAlong[T any](x T, axis Const) int32 { panic(notKernel) }
