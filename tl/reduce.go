package tl

// Reduce combines the elements of x along the given axes, which stay, with size 1. With no axes it combines all of x
// into a scalar. The other reductions take axes in the same way.
//
// combine must be associative and commutative. It sees scalars, under the rules of [Map]. For a reduction of several
// values at once, let T be a struct.
func Reduce[T any](x T, combine func(a, b T) T, axes ...Const) T { panic(notKernel) }

// ReduceSum adds up x, in any order. Narrow floats are summed in float32 and rounded once.
func ReduceSum[T Number](x T, axes ...Const) T {
	if isNarrowFloat[T]() {
		return T(Reduce(float32(x), add, axes...))
	}
	return Reduce(x, add, axes...)
}

// ReduceProd multiplies the elements of x, in any order. Narrow floats are multiplied in float32 and rounded once.
func ReduceProd[T Number](x T, axes ...Const) T {
	if isNarrowFloat[T]() {
		return T(Reduce(float32(x), multiply, axes...))
	}
	return Reduce(x, multiply, axes...)
}

// ReduceMax returns the greatest element of x, or NaN if there is one.
func ReduceMax[T Number](x T, axes ...Const) T {
	return Reduce(x, func(a, b T) T { return max(a, b) }, axes...)
}

// ReduceMin returns the least element of x, or NaN if there is one.
func ReduceMin[T Number](x T, axes ...Const) T {
	return Reduce(x, func(a, b T) T { return min(a, b) }, axes...)
}

// Any reports whether some element of x holds.
func Any(x bool, axes ...Const) bool {
	return Reduce(x, func(a, b bool) bool { return a || b }, axes...)
}

// All reports whether every element of x holds.
func All(x bool, axes ...Const) bool {
	return Reduce(x, func(a, b bool) bool { return a && b }, axes...)
}

// ArgMax returns the greatest element along an axis and its index. NaN is the greatest, and the first of equals wins.
func ArgMax[T Number](x T, axis Const) (value T, index int32) {
	value = ReduceMax(x, axis)
	return value, firstWhere(x == value || isNaN(x), axis)
}

// ArgMin returns the least element along an axis and its index. NaN is the least, and the first of equals wins.
func ArgMin[T Number](x T, axis Const) (value T, index int32) {
	value = ReduceMin(x, axis)
	return value, firstWhere(x == value || isNaN(x), axis)
}

func firstWhere(found bool, axis Const) int32 {
	return ReduceMin(Where(found, indexAlong(found, axis), Shape(found)[axis]-1), axis)
}

// Softmax returns eˣ, scaled to sum to 1 along an axis. Narrow floats are carried in float32.
func Softmax[T Float](x T, axis Const) T {
	if isNarrowFloat[T]() {
		return T(softmax(float32(x), axis))
	}
	return softmax(x, axis)
}

func softmax[T Float](x T, axis Const) T {
	e := Exp(x - ReduceMax(x, axis))
	return e / ReduceSum(e, axis)
}

// Scan returns, at each place along an axis, the combination of the elements up to and including it.
// combine gets the earlier part first, and must be associative. It sees scalars, under the rules of [Map].
func Scan[T any](x T, combine func(earlier, later T) T, axis Const) T { panic(notKernel) }

// ScanReverse is [Scan] from the far end: the earlier part has the higher indices.
func ScanReverse[T any](x T, combine func(earlier, later T) T, axis Const) T { panic(notKernel) }

// CumSum returns the running sums along an axis. Narrow floats are summed in float32.
func CumSum[T Number](x T, axis Const) T {
	if isNarrowFloat[T]() {
		return T(Scan(float32(x), add, axis))
	}
	return Scan(x, add, axis)
}

// CumProd returns the running products along an axis. Narrow floats are multiplied in float32.
func CumProd[T Number](x T, axis Const) T {
	if isNarrowFloat[T]() {
		return T(Scan(float32(x), multiply, axis))
	}
	return Scan(x, multiply, axis)
}

// Histogram counts how often each of 0, 1, …, bins−1 is in x, and has shape [bins]. Other values are ignored.
func Histogram[T Integer](x T, bins Const) int32 { panic(notKernel) }

func add[T Number](a, b T) T { return a + b }

func multiply[T Number](a, b T) T { return T(a * b) }

func isNarrowFloat[T Number]() Flag { panic(notKernel) }
