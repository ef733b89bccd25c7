package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/testing/testenv"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

// draw is one seeded case on one device.
type draw struct {
	bench
	*rand.Rand
	order func(rank int) []int // if set, all tensors are dense, with their axes in this order
}

func seeded(t *testing.T, dev *tilego.Device, seed int) draw {
	return draw{bench: bench{t, dev, dev.Stream()}, Rand: rand.New(rand.NewPCG(uint64(seed), 22))}
}

// withTMA runs a test of the paths that only dense tensors take, on each device that has them.
func withTMA(t *testing.T, order func(rank int) []int, test func(d draw)) {
	t.Parallel()
	for _, dev := range tilegotest.Devices(t) {
		if dev.Info().BulkCopy {
			d := seeded(t, dev, 1)
			d.order = order
			test(d)
		}
	}
}

func rowMajor(rank int) []int { return []int{0, 1, 2, 3, 4}[:rank] }

func channelsLast(rank int) []int {
	if rank < 3 {
		return rowMajor(rank)
	}
	return append(slices.Delete(rowMajor(rank), 1, 2), 1)
}

// eachDraw runs so many cases, and three times as many in a thorough run. The devices take turns.
func eachDraw(t *testing.T, cases int, test func(d draw)) {
	t.Parallel()
	if testenv.Thorough() {
		cases *= 3
	}
	devices := tilegotest.Devices(t)
	for seed := range cases {
		dev := devices[seed%len(devices)]
		t.Run(fmt.Sprint(seed, "-", dev.Info().Name), func(t *testing.T) {
			if !dev.Info().HostMemory {
				t.Parallel() // a driver compiles slowly
			}
			test(seeded(t, dev, seed))
		})
	}
}

func pick[T any](d draw, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d draw) oneIn(n int) bool { return d.IntN(n) == 0 }

// size is seldom 0, and often a multiple of 16.
func (d draw) size(most int) int {
	switch {
	case d.oneIn(30):
		return 0
	case d.oneIn(8):
		return 1
	case d.oneIn(2) && most >= 16:
		return 16 * (1 + d.IntN(most/16))
	}
	return 1 + d.IntN(most)
}

// numbers is a row-major array on the host.
type numbers struct {
	shape []int
	data  []float64
}

func zeros(shape ...int) numbers {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return numbers{shape, make([]float64, count)}
}

// at broadcasts as NumPy does.
func (n numbers) at(index ...int) *float64 {
	flat := 0
	for axis, i := range index[len(index)-len(n.shape):] {
		flat = flat*n.shape[axis] + min(i, n.shape[axis]-1)
	}
	return &n.data[flat]
}

// each visits the indices in row-major order.
func (n numbers) each(visit func(index []int, x *float64)) {
	index := make([]int, len(n.shape))
	for i := range n.data {
		visit(index, &n.data[i])
		for axis := len(index) - 1; axis >= 0; axis-- {
			index[axis] = (index[axis] + 1) % n.shape[axis]
			if index[axis] > 0 {
				break
			}
		}
	}
}

// eighths returns multiples of 1/8 from −1 to 1, which all floats but F8E5M2 hold.
func (d draw) eighths(shape ...int) numbers {
	n := zeros(shape...)
	for i := range n.data {
		n.data[i] = float64(d.IntN(17)-8) / 8
	}
	return n
}

func (d draw) integers(low, high int, shape ...int) numbers {
	n := zeros(shape...)
	for i := range n.data {
		n.data[i] = float64(low + d.IntN(high-low+1))
	}
	return n
}

// someOnes returns a shape that broadcasts to the given one.
func (d draw) someOnes(shape ...int) []int {
	shape = slices.Clone(shape[d.IntN(len(shape)+1):])
	for axis := range shape {
		if d.oneIn(3) {
			shape[axis] = 1
		}
	}
	return shape
}

func elements[T tilego.Element](data []float64) []T {
	converted := make([]T, len(data))
	for i, x := range data {
		switch p := any(&converted[i]).(type) {
		case *bool:
			*p = x != 0
		case *tilego.F16:
			*p = tilego.Convert[tilego.F16](data[i : i+1])[0]
		case *tilego.BF16:
			*p = tilego.Convert[tilego.BF16](data[i : i+1])[0]
		case *tilego.F8E4M3:
			*p = tilego.Convert[tilego.F8E4M3](data[i : i+1])[0]
		case *tilego.F8E5M2:
			*p = tilego.Convert[tilego.F8E5M2](data[i : i+1])[0]
		default:
			converted[i] = reflect.ValueOf(x).Convert(reflect.TypeFor[T]()).Interface().(T)
		}
	}
	return converted
}

// place puts n on the device, mostly in row-major order, and else with its axes shuffled, padded, spread out or reversed.
// The gaps hold NaN, or 99.
func place[T tilego.Element](d draw, n numbers) *tilego.Tensor[T] {
	d.Helper()
	order := make([]int, len(n.shape))
	for axis := range order {
		order[axis] = axis
	}
	last := len(order) - 1
	switch {
	case d.order != nil:
		order = d.order(len(order))
	case last > 0 && d.oneIn(4):
		order[last], order[last-1] = order[last-1], order[last]
	case last > 1 && d.oneIn(3): // channels last
		order = append(slices.Delete(order, 1, 2), 1)
	case d.oneIn(6):
		order = d.Perm(len(order))
	}
	strides, stride, offset, odd := make([]int, len(order)), 1, 0, d.order == nil && d.oneIn(5)
	if odd {
		stride, offset = pick(d, 1, 1, 2), d.IntN(3)
	}
	for _, axis := range slices.Backward(order) {
		strides[axis] = stride
		stride *= max(n.shape[axis], 1)
		if odd && d.oneIn(4) {
			offset, strides[axis] = offset+stride-strides[axis], -strides[axis]
		}
		if odd {
			stride += d.IntN(3)
		}
	}
	gap := math.NaN()
	if kind := reflect.TypeFor[T]().Kind(); kind >= reflect.Int && kind <= reflect.Uint64 {
		gap = 99
	}
	memory := ok(tilego.FromSlice(d.dev, slices.Repeat(elements[T]([]float64{gap}), stride+3)))(d)
	t := ok(memory.Strided(offset, n.shape, strides))(d)
	d.succeeds(t.Write(d.Context(), d.s, elements[T](n.data)))
	d.Logf("%v has strides %v", t, strides)
	return t
}

func ok[T any](value T, err error) func(draw) T {
	return func(d draw) T {
		d.Helper()
		d.succeeds(err)
		return value
	}
}

func (b bench) succeeds(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// output returns a tensor whose elements an operation must all overwrite.
func output[T tilego.Element](d draw, shape ...int) *tilego.Tensor[T] {
	d.Helper()
	return place[T](d, d.integers(70, 80, shape...))
}

// precision returns a few units in the last place.
func precision[T tilego.Element]() float64 {
	switch any(*new(T)).(type) {
	case tilego.BF16:
		return 0x1p-6
	case tilego.F16:
		return 0x1p-9
	case float32:
		return 2e-5
	case float64:
		return 1e-12
	}
	return 0
}

// holds fails unless t is want, to within the precision of its type at the size of the largest finite element.
func holds[T tilego.Element](d draw, t *tilego.Tensor[T], want numbers) {
	d.Helper()
	holdsWithin(d, precision[T](), t, want)
}

func holdsWithin[T tilego.Element](d draw, tolerance float64, t *tilego.Tensor[T], want numbers) {
	d.Helper()
	read := make([]T, t.Len())
	d.succeeds(t.Read(d.Context(), d.s, read))
	largest := 0.0
	for _, x := range want.data {
		if !math.IsInf(x, 0) && !math.IsNaN(x) {
			largest = max(largest, math.Abs(x), 0.25)
		}
	}
	got := numbers{want.shape, tilego.Convert[float64](read)}
	want.each(func(index []int, x *float64) {
		if y := *got.at(index...); y != *x && !(math.Abs(y-*x) <= tolerance*largest) && !(math.IsNaN(y) && math.IsNaN(*x)) {
			d.Fatalf("element %v of %v is %v, want %v", index, t, y, *x)
		}
	})
}

func (d draw) activation() ops.Activation {
	return pick(d, 0, 0, 0, ops.ReLU, ops.GELU, ops.GELUTanh, ops.SiLU)
}

func activate(x float64, a ops.Activation) float64 {
	switch a {
	case ops.ReLU:
		return max(x, 0)
	case ops.GELU:
		return x / 2 * (1 + math.Erf(x/math.Sqrt2))
	case ops.GELUTanh:
		return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
	case ops.SiLU:
		return x / (1 + math.Exp(-x))
	}
	return x
}

// refuses checks the errors of calls.
func refuses(t *testing.T, mistakes map[string]error) {
	t.Helper()
	for want, err := range mistakes {
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// maker returns a function that makes zeros on a device.
func maker[T tilego.Element](t *testing.T, dev *tilego.Device) func(shape ...int) *tilego.Tensor[T] {
	return func(shape ...int) *tilego.Tensor[T] {
		x, err := tilego.Zeros[T](dev, shape...)
		if err != nil {
			t.Fatal(err)
		}
		return x
	}
}
