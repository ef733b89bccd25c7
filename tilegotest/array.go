package tilegotest

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"

	"github.com/tilego/tilego"
)

// Array is a row-major tensor that is on no device yet. Given twice in one launch, it is one tensor.
type Array[T tilego.Element] struct {
	Data  []T // before the launch, which does not change it
	Shape []int

	want      []float64
	hasWant   bool
	tolerance float64
}

// Values returns an array of the given elements. With no shape it has one axis.
func Values[T tilego.Element](data []T, shape ...int) *Array[T] {
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	return &Array[T]{Data: data, Shape: shape}
}

// Zeros returns an array of zeros.
func Zeros[T tilego.Element](shape ...int) *Array[T] {
	return &Array[T]{Data: make([]T, count(shape)), Shape: shape}
}

// Random returns an array of numbers from the standard normal distribution, which depend only on the seed.
func Random[T tilego.Float](seed uint64, shape ...int) *Array[T] {
	source, numbers := rand.New(rand.NewPCG(seed, 0)), make([]float64, count(shape))
	for i := range numbers {
		numbers[i] = source.NormFloat64()
	}
	return &Array[T]{Data: tilego.Convert[T](numbers), Shape: shape}
}

// Integers returns an array of integers from low up to high, all equally likely, which depend only on the seed.
// It panics unless low < high.
func Integers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](seed uint64, low, high T, shape ...int) *Array[T] {
	if low >= high {
		panic(fmt.Sprintf("tilegotest.Integers: there are none from %d up to %d", low, high))
	}
	source, a := rand.New(rand.NewPCG(seed, 0)), Zeros[T](shape...)
	for i := range a.Data {
		a.Data[i] = low + T(source.Uint64N(uint64(high)-uint64(low)))
	}
	return a
}

func count(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

// Float64s returns the elements before the launch, for a reference function to work on.
func (a *Array[T]) Float64s() []float64 { return tilego.Convert[float64](a.Data) }

// Want says what the array must hold after the launch, and returns it. The interpreter is then judged like any other
// device, and arrays that want nothing must stay as they are.
func (a *Array[T]) Want(elements []float64) *Array[T] {
	a.want, a.hasWant = elements, true
	return a
}

// Within lets an element be off by tolerance times the larger of its own size and the root mean square of all, and
// returns the array. Without it elements must be equal. Any NaN equals any other.
func (a *Array[T]) Within(tolerance float64) *Array[T] {
	a.tolerance = tolerance
	return a
}

// array is an *Array of any element type.
type array interface {
	wants() bool
	upload(*tilego.Device) (tensor, error)
	download(context.Context, tensor) (any, error)
	compare(got, reference any) error
}

type tensor interface{ Close() error }

func (a *Array[T]) wants() bool { return a.hasWant }

func (a *Array[T]) upload(d *tilego.Device) (tensor, error) {
	return tilego.FromSlice(d, a.Data, a.Shape...)
}

func (a *Array[T]) download(ctx context.Context, made tensor) (any, error) {
	t, data := made.(*tilego.Tensor[T]), make([]T, len(a.Data))
	return data, t.Read(ctx, t.Device().Stream(), data)
}

func (a *Array[T]) compare(elements, reference any) error {
	data, exact, want := elements.([]T), a.Data, a.want
	if reference != nil {
		exact = reference.([]T)
	}
	if !a.hasWant {
		want = tilego.Convert[float64](exact)
	}
	if len(want) != len(data) {
		return fmt.Errorf("shape %v has %d elements, but %d are wanted", a.Shape, len(data), len(want))
	}
	// A float64 cannot tell all 64-bit integers apart.
	kind := reflect.TypeFor[T]().Kind()
	bitwise := !a.hasWant && a.tolerance == 0 && (kind == reflect.Int64 || kind == reflect.Uint64)

	scale, wrong, first := rootMeanSquare(want), 0, 0
	for i, got := range tilego.Convert[float64](data) {
		if !near(got, want[i], a.tolerance*max(math.Abs(want[i]), scale)) || bitwise && data[i] != exact[i] {
			if wrong == 0 {
				first = i
			}
			wrong++
		}
	}
	if wrong == 0 {
		return nil
	}
	var wanted any = exact[first]
	if a.hasWant {
		wanted = want[first]
	}
	return fmt.Errorf("%d of %d elements are wrong; element %v is %v, want %v", wrong, len(data), a.index(first), data[first], wanted)
}

func near(got, want, margin float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) || !math.IsInf(want, 0) && !math.IsInf(got, 0) && math.Abs(got-want) <= margin
}

func rootMeanSquare(numbers []float64) float64 {
	const tiny = 0x1p-32 // keeps the norm of the greatest numbers finite
	norm, finite := 0.0, 0
	for _, x := range numbers {
		if !math.IsNaN(x) && !math.IsInf(x, 0) {
			norm, finite = math.Hypot(norm, x*tiny), finite+1
		}
	}
	return norm / math.Sqrt(float64(max(finite, 1))) / tiny
}

func (a *Array[T]) index(flat int) []int {
	index := make([]int, len(a.Shape))
	for axis := len(index) - 1; axis >= 0; axis-- {
		index[axis], flat = flat%a.Shape[axis], flat/a.Shape[axis]
	}
	return index
}
