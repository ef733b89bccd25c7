package eval

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// carrier returns the type in which many elements of type e are combined.
func carrier(e prim.Elem) prim.Elem {
	if e.IsFloat() {
		return prim.Float64
	}
	return e
}

func reduce(out *prim.Array, a *prim.Attr, args []*prim.Array) {
	x, wide := args[0], carrier(out.Elem)
	widen, narrow, combine := conversion(x.Elem, wide), conversion(wide, x.Elem), arithmetic(a.Combine, wide)
	totals := slices.Repeat([]uint64{wide.Identity(a.Combine)}, out.Len())
	walk(x.Shape, [][]int{spread(out.Shape, x.Rank())}, func(i int, offsets []int) {
		totals[offsets[0]] = combine(totals[offsets[0]], widen(x.At(i), 0, 0), 0)
	})
	for i, total := range totals {
		out.Set(i, narrow(total, 0, 0))
	}
}

// lines calls visit with the first element and the stride of each line along an axis.
func lines(t prim.Type, axis int, visit func(first, stride int)) {
	strides := prim.Strides(t.Shape)
	walk(t.WithDim(axis, 1).Shape, [][]int{strides}, func(_ int, offsets []int) { visit(offsets[0], strides[axis]) })
}

func scan(out *prim.Array, a *prim.Attr, args []*prim.Array) {
	x, wide := args[0], carrier(out.Elem)
	widen, narrow, combine := conversion(x.Elem, wide), conversion(wide, x.Elem), arithmetic(a.Combine, wide)
	lines(x.Type, a.Axis, func(first, stride int) {
		total := wide.Identity(a.Combine)
		for i := range x.Shape[a.Axis] {
			total = combine(total, widen(x.At(first+i*stride), 0, 0), 0)
			out.Set(first+i*stride, narrow(total, 0, 0))
		}
	})
}

func argSort(out *prim.Array, a *prim.Attr, args []*prim.Array) {
	x := args[0]
	compare := func(p, q uint64) int {
		switch e := x.Elem; {
		case e.IsFloat():
			return cmp.Compare(-e.Float(q), -e.Float(p)) // Compare has NaN as the least
		case e.IsUnsigned():
			return cmp.Compare(p, q)
		default:
			return cmp.Compare(e.Int(p), e.Int(q))
		}
	}
	order := make([]int, x.Shape[a.Axis])
	lines(x.Type, a.Axis, func(first, stride int) {
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(i, j int) int {
			if a.Descending {
				i, j = j, i
			}
			return compare(x.At(first+i*stride), x.At(first+j*stride))
		})
		count := out.Shape[a.Axis]
		first = first/(len(order)*stride)*count*stride + first%stride // in out, whose lines may be shorter
		for i, from := range order[:count] {
			out.Set(first+i*stride, uint64(from))
		}
	})
}

type number interface{ int64 | float64 }

func decode[T number](a *prim.Array, value func(prim.Elem, uint64) T) []T {
	values := make([]T, a.Len())
	for i := range values {
		values[i] = value(a.Elem, a.At(i))
	}
	return values
}

// product decodes two operands, has floats or ints add their products to sums, and rounds those into out.
func product(out *prim.Array, args []*prim.Array, floats func(sums, x, y []float64), ints func(sums, x, y []int64)) {
	if out.Elem.IsFloat() {
		sums := make([]float64, out.Len())
		floats(sums, decode(args[0], prim.Elem.Float), decode(args[1], prim.Elem.Float))
		for i, sum := range sums {
			out.Set(i, out.Elem.Bits(sum))
		}
		return
	}
	sums := make([]int64, out.Len())
	ints(sums, decode(args[0], prim.Elem.Int), decode(args[1], prim.Elem.Int))
	for i, sum := range sums {
		out.Set(i, uint64(sum))
	}
}

func dot(out *prim.Array, _ *prim.Attr, args []*prim.Array) {
	product(out, args, multiply[float64](out.Shape, args), multiply[int64](out.Shape, args))
}

func multiply[T number](shape []int, args []*prim.Array) func(sums, x, y []T) {
	rank := len(shape)
	m, n, k := shape[rank-2], shape[rank-1], args[0].Shape[args[0].Rank()-1]
	return func(sums, x, y []T) {
		walk(shape[:rank-2], spreadAll(args, rank), func(batch int, offsets []int) {
			for i := range m {
				row := sums[(batch*m+i)*n:][:n]
				for p, left := range x[offsets[0]+i*k:][:k] {
					for j, right := range y[offsets[1]+p*n:][:n] {
						row[j] += left * right
					}
				}
			}
		})
	}
}

func conv(out *prim.Array, a *prim.Attr, args []*prim.Array) {
	x, w := args[0].Shape, args[1].Shape
	product(out, args, convolve[float64](out.Shape, x, w, a.Conv), convolve[int64](out.Shape, x, w, a.Conv))
}

// taps returns, for each place of a window and each output pixel, the input pixel that is there, or −1 for padding.
func taps(out, in, window []int, c *prim.ConvAttr) (table []int) {
	strides := make([][]int, len(in))
	for axis := range strides {
		strides[axis] = make([]int, 2*len(in))
		strides[axis][axis], strides[axis][len(in)+axis] = c.Dilations[axis], c.Strides[axis]
	}
	walk(slices.Concat(window, out), strides, func(_ int, padded []int) {
		pixel := 0
		for axis, size := range in {
			at := padded[axis] - c.Low[axis]
			if at < 0 || at >= size {
				pixel = -1
				break
			}
			pixel = pixel*size + at
		}
		table = append(table, pixel)
	})
	return table
}

func convolve[T number](out, in, weights []int, c *prim.ConvAttr) func(sums, x, w []T) {
	return func(sums, x, w []T) {
		table := taps(out[2:], in[2:], weights[2:], c)
		pixels, inPixels, window := prim.Product(out[2:]), prim.Product(in[2:]), prim.Product(weights[2:])
		filters, channels := weights[0], weights[1]
		for plane := range out[0] * filters {
			image, filter := plane/filters, plane%filters
			first := image*in[1] + filter/(filters/c.Groups)*channels
			for i, weight := range w[filter*channels*window:][:channels*window] {
				source := x[(first+i/window)*inPixels:]
				for p, pixel := range table[i%window*pixels:][:pixels] {
					if pixel >= 0 {
						sums[plane*pixels+p] += weight * source[pixel]
					}
				}
			}
		}
	}
}
