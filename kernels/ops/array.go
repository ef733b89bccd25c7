package ops

import (
	"reflect"
	"slices"
	"sync"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tiling"
)

// Tensor is a *[tilego.Tensor] of any element type, as options take it.
type Tensor interface {
	Shape() []int
	Device() *tilego.Device
}

// array is a tensor of any element type, with the name by which errors call it. Its methods return new views, and trust
// their arguments. It has no buffer if it is absent.
type array struct {
	name           string
	buffer         *device.Buffer
	elem           front.Elem
	offset         int // in bytes
	shape, strides []int
}

var (
	f32 = front.Elem{Kind: ir.F32}
	f64 = front.Elem{Kind: ir.F64}
	i8  = front.Elem{Kind: ir.I8}
	i32 = front.Elem{Kind: ir.I32}
)

// arrayOf gives an absent array for nil.
func arrayOf(name string, t Tensor) array {
	v := viewOf(reflect.ValueOf(t))
	return array{name, v.Buffer, v.Elem, int(v.Offset), convert[int](v.Sizes), convert[int](v.Strides)}
}

// tensorTypes remembers the answers of isTensor, for which reflection takes longer than a launch.
var tensorTypes sync.Map

func isTensor(t reflect.Type) bool {
	is, known := tensorTypes.Load(t)
	if !known {
		is = t.ConvertibleTo(reflect.TypeFor[*device.Tensor]())
		tensorTypes.Store(t, is)
	}
	return is.(bool)
}

// viewOf gives no buffer for anything but a tensor.
func viewOf(t reflect.Value) device.View {
	if t.Kind() != reflect.Pointer || t.IsNil() || !isTensor(t.Type()) {
		return device.View{}
	}
	return (*device.Tensor)(t.UnsafePointer()).View()
}

func convert[To, From int | int64](list []From) []To {
	converted := make([]To, len(list))
	for i, n := range list {
		converted[i] = To(n)
	}
	return converted
}

func (a array) view() device.View {
	return device.View{Buffer: a.buffer, Elem: a.elem, Offset: int64(a.offset), Sizes: convert[int64](a.shape), Strides: convert[int64](a.strides)}
}

func (a array) described() compile.Arg { return device.Describe([]device.Arg{a.view().Arg()})[0] }

func (a array) present() bool { return a.buffer != nil }
func (a array) rank() int     { return len(a.shape) }
func (a array) bytes() int    { return a.elem.Kind.Bytes() }
func (a array) len() int      { return product(a.shape) }

// dim returns the size of an axis. Negative axes count from the end.
func (a array) dim(axis int) int { return a.shape[(axis+a.rank())%a.rank()] }

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

func (a array) clone() array {
	a.shape, a.strides = slices.Clone(a.shape), slices.Clone(a.strides)
	return a
}

func (a array) permute(order ...int) array {
	b := a.clone()
	for i, axis := range order {
		b.shape[i], b.strides[i] = a.shape[axis], a.strides[axis]
	}
	return b
}

// move returns a with one axis in another place.
func (a array) move(from, to int) array {
	size, stride := a.shape[from], a.strides[from]
	a = a.at(from, 0)
	a.shape, a.strides = slices.Insert(a.shape, to, size), slices.Insert(a.strides, to, stride)
	return a
}

// transposed swaps the last two axes.
func (a array) transposed() array { return a.move(a.rank()-1, a.rank()-2) }

// slice takes count elements along an axis, from start on and step apart.
func (a array) slice(axis, start, count, step int) array {
	a = a.clone()
	if count > 0 && a.len() > 0 {
		a.offset += start * a.strides[axis] * a.bytes()
	}
	a.shape[axis], a.strides[axis] = count, a.strides[axis]*step
	return a
}

// at fixes an axis, which the result lacks.
func (a array) at(axis, index int) array {
	a = a.slice(axis, index, 1, 1)
	a.shape, a.strides = slices.Delete(a.shape, axis, axis+1), slices.Delete(a.strides, axis, axis+1)
	return a
}

// insert adds an axis of size 1. Its stride is one that TMA takes.
func (a array) insert(axis int) array {
	a = a.clone()
	a.shape, a.strides = slices.Insert(a.shape, axis, 1), slices.Insert(a.strides, axis, tiling.Alignment)
	return a
}

// padded adds axes of size 1 in front, up to a rank.
func (a array) padded(rank int) array {
	for a.rank() < rank {
		a = a.insert(0)
	}
	return a
}

// split makes two axes of one, of which the first has the given size.
func (a array) split(axis, outer int) array {
	inner := a.shape[axis] / max(outer, 1)
	a = a.insert(axis)
	a.shape[axis], a.shape[axis+1] = outer, inner
	if outer > 1 {
		a.strides[axis] = inner * a.strides[axis+1]
	}
	return a
}

// merges reports whether an axis and the next can be one.
func (a array) merges(axis int) bool {
	return a.shape[axis] <= 1 || a.shape[axis+1] <= 1 || a.strides[axis] == a.shape[axis+1]*a.strides[axis+1]
}

// merge makes them one.
func (a array) merge(axis int) array {
	size := a.shape[axis] * a.shape[axis+1]
	if a.shape[axis+1] == 1 {
		a = a.at(axis+1, 0)
	} else {
		a = a.at(axis, 0)
	}
	a.shape[axis] = size
	return a
}

// flatten makes one axis of those from start up to end, if their strides allow.
func (a array) flatten(start, end int) (_ array, ok bool) {
	for range end - start - 1 {
		if !a.merges(start) {
			return a, false
		}
		a = a.merge(start)
	}
	return a, true
}

// compact gives size 1 to the axes with stride 0 among the first n, and a stride that TMA takes to those of size 1.
func (a array) compact(n int) array {
	a = a.clone()
	for axis := range n {
		if a.shape[axis] == 1 || a.strides[axis] == 0 {
			a.shape[axis], a.strides[axis] = min(a.shape[axis], 1), tiling.Alignment
		}
	}
	return a
}

// broadcast repeats the axes of size 1, to give a the shape that it broadcasts to.
func (a array) broadcast(shape []int) array {
	a = a.padded(len(shape)).clone()
	for axis, size := range shape {
		if a.shape[axis] != size {
			a.shape[axis], a.strides[axis] = size, 0
		}
	}
	return a
}

// aligned reports whether a runs along the given axis, in rows that a GPU can load as whole vectors.
func (a array) aligned(contiguous int) bool {
	for axis, stride := range a.strides {
		if axis != contiguous && a.shape[axis] > 1 && (stride <= 0 || stride*a.bytes()%tiling.Alignment != 0) {
			return false
		}
	}
	return a.strides[contiguous] == 1 && (int(a.buffer.Address())+a.offset)%tiling.Alignment == 0
}

// mergeAll merges neighbours among the first n axes wherever all the arrays allow, and returns how many are left.
// The arrays have the same sizes along those.
func mergeAll(n int, arrays ...*array) int {
	for axis := n - 2; axis >= 0; axis-- {
		if slices.ContainsFunc(arrays, func(a *array) bool { return !a.merges(axis) }) {
			continue
		}
		for _, a := range arrays {
			*a = a.merge(axis)
		}
		n--
	}
	return n
}

// eachBatch visits the arrays with just so many axes in place of their first n, along which they have the same sizes.
func eachBatch(n, axes int, arrays []array, visit func([]array)) {
	parts := slices.Clone(arrays)
	pointers := make([]*array, len(parts))
	for i := range parts {
		pointers[i] = &parts[i]
	}
	n = mergeAll(n, pointers...)
	if n <= axes {
		for i, a := range parts {
			parts[i] = a.padded(a.rank() + axes - n)
		}
		visit(parts)
		return
	}
	for index := range parts[0].shape[0] {
		inner := make([]array, len(parts))
		for i, a := range parts {
			inner[i] = a.at(0, index)
		}
		eachBatch(n-1, axes, inner, visit)
	}
}
