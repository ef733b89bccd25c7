package tl

// Sort orders x along an axis, least first. NaN is the greatest value.
func Sort[T Number](x T, axis Const) T { return SortFunc(x, less, axis) }

// SortDescending orders x along an axis, greatest first. NaN is the greatest value.
func SortDescending[T Number](x T, axis Const) T {
	return SortFunc(x, func(a, b T) bool { return less(b, a) }, axis)
}

// SortFunc orders x along an axis, in no set order among equals. To carry values along with their keys, let T be a
// struct. before sees whole tiles, and must be a strict weak order.
func SortFunc[T any](x T, before func(a, b T) bool, axis Const) T {
	sorted := Broadcast(x, Shape(x)...)
	index := indexAlong(x, axis)
	n := Shape(x)[axis]

	// This is a bitonic network in which the lesser of each pair goes first. Places past the end would hold the
	// greatest values and never move, so their pairs are left out, and n need not be a power of two.
	exchange := func(flip int32) {
		partner := Where(index^flip < n, index^flip, index)
		other := Gather(sorted, partner, axis)
		sorted = Where(index < partner && before(other, sorted) || index > partner && before(sorted, other), other, sorted)
	}
	for level := range 32 - LeadingZeros(n-1) {
		for step := range level + 1 {
			exchange(Where(step == 0, int32(2)<<level-1, int32(1)<<(level-step)))
		}
	}
	return sorted
}

// TopK returns the k greatest elements along an axis, greatest first, and their indices. NaN is the greatest value,
// and equals keep their order.
func TopK[T Number](x T, k, axis Const) (values T, indices int32) {
	index := indexAlong(x, axis)
	StaticAssert(1 <= k && k <= Shape(x)[axis], "tl.TopK cannot take %d elements from axis %d of shape %v", k, axis, Shape(x))
	sorted := SortFunc(ranked[T]{x, index}, func(a, b ranked[T]) bool {
		return less(b.value, a.value) || !less(a.value, b.value) && a.index < b.index
	}, axis)
	top := Slice(sorted, axis, 0, k)
	return top.value, top.index
}

type ranked[T Number] struct {
	value T
	index int32
}

func less[T Number](a, b T) bool { return a < b || !isNaN(a) && isNaN(b) }
