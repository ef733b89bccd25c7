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
		partner := Where(uint32(index^flip) < uint32(n), index^flip, index)
		other, first := Gather(sorted, partner, axis), index < partner
		sorted = Where(before(Where(first, other, sorted), Where(first, sorted, other)), other, sorted)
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
	if k <= fewRanks && k*k <= Shape(x)[axis] {
		top := pickRanks(ranked[T]{x, index}, k, axis)
		return top.value, top.index
	}
	top := Slice(SortFunc(ranked[T]{x, index}, outranks, axis), axis, 0, k)
	return top.value, top.index
}

// fewRanks is the most elements that are found one by one. Each takes about as long as a stage of a sort, which has dozens.
const fewRanks = 16

// pickRanks returns the first k of x along an axis, with a reduction for each.
func pickRanks[T Number](x ranked[T], k, axis Const) ranked[T] {
	const taken = -1 // as an index
	rest := Broadcast(x, Shape(x)...)
	top := Slice(rest, axis, 0, k)
	for rank := range k {
		first := Reduce(rest, func(a, b ranked[T]) ranked[T] {
			return Where(b.index == taken || a.index != taken && outranks(a, b), a, b)
		}, axis)
		top = Where(indexAlong(top.index, axis) == rank, first, top)
		rest.index = Where(rest.index == first.index, taken, rest.index)
	}
	return top
}

func outranks[T Number](a, b ranked[T]) bool {
	return less(b.value, a.value) || !less(a.value, b.value) && a.index < b.index
}

type ranked[T Number] struct {
	value T
	index int32
}

func less[T Number](a, b T) bool { return a < b || !isNaN(a) && isNaN(b) }
