package ops_test

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tool/reference"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

func (d draw) rows() []int {
	return pick(d, []int{d.size(300), d.size(12)}, []int{2, d.size(3), d.size(800)}, []int{d.size(3), 16385 + d.size(9000)}, []int{70000})
}

func TestRows(t *testing.T) {
	eachDraw(t, 32, func(d draw) {
		shape := d.rows()
		n := shape[len(shape)-1]
		x, weight, bias := d.eighths(shape...), d.eighths(n), d.eighths(n)
		which := d.IntN(4)
		if which == 0 && n > 9000 {
			copy(x.data, slices.Repeat([]float64{math.Inf(-1)}, 9000))
		}
		in := place[float32](d, x)
		out := pick(d, in, output[float32](d, shape...))
		switch which {
		case 0:
			d.succeeds(ops.Softmax(d.s, out, in))
			d.expect(nil, out, eachRow(x.data, n, reference.Softmax))
			return
		case 1:
			d.succeeds(ops.CumSum(d.s, out, in))
			eachRow(x.data, n, reference.CumSum)
		case 2:
			d.succeeds(ops.LayerNorm(d.s, out, in, place[float32](d, weight), place[float32](d, bias), 0.25))
			eachRow(x.data, n, func(row []float64) { reference.LayerNorm(row, weight.data, bias.data, 0.25) })
		case 3:
			d.succeeds(ops.RMSNorm(d.s, out, in, place[float32](d, weight), 0.25))
			eachRow(x.data, n, func(row []float64) {
				root := math.Sqrt(reference.Dot(row, row)/float64(n) + 0.25)
				for i := range row {
					row[i] *= weight.data[i] / root
				}
			})
		}
		holds(d, out, x)
	})
}

func TestCrossEntropy(t *testing.T) {
	eachDraw(t, 8, func(d draw) {
		m, n := d.size(5), 1+pick(d, d.size(50), d.size(9000), 16384+d.size(900))
		x, targets, losses := d.eighths(m, n), d.integers(-1, min(n-1, 3), m), zeros(m)
		logits, loss := place[float32](d, x), output[float32](d, m)
		gradient := pick(d, nil, logits)
		d.succeeds(ops.CrossEntropy(d.s, loss, gradient, logits, place[int32](d, targets)))
		for i, target := range targets.data {
			row := x.data[i*n:][:n]
			reference.Softmax(row)
			if target < 0 {
				clear(row)
				continue
			}
			losses.data[i] = -math.Log(row[int(target)])
			row[int(target)]--
		}
		holds(d, loss, losses)
		if gradient != nil {
			holds(d, gradient, x)
		}
	})
}

func TestRoPE(t *testing.T) {
	eachDraw(t, 8, func(d draw) {
		tokens, heads, half, interleaved := d.size(5), d.size(9), d.size(40), d.oneIn(2)
		x, positions, want := d.eighths(tokens, heads, 2*half), d.integers(0, 9, tokens), zeros(tokens, heads, 2*half)
		zeros(tokens, heads, half).each(func(i []int, _ *float64) {
			a, b := i[2], i[2]+half
			if interleaved {
				a, b = 2*i[2], 2*i[2]+1
			}
			sin, cos := math.Sincos(positions.data[i[0]] * math.Pow(100, -float64(i[2])/float64(half)))
			*want.at(i[0], i[1], a) = *x.at(i[0], i[1], a)*cos - *x.at(i[0], i[1], b)*sin
			*want.at(i[0], i[1], b) = *x.at(i[0], i[1], a)*sin + *x.at(i[0], i[1], b)*cos
		})
		in := place[f16](d, x)
		d.succeeds(ops.RoPE(d.s, in, in, place[int32](d, positions), 100, interleaved))
		holds(d, in, want)
	})
}

func TestReduce(t *testing.T) {
	eachDraw(t, 40, func(d draw) { pick(d, reduce[float32], reduce[bf16], reduce[float64], reduce[int32])(d) })
}

func reduce[T ops.Number](d draw) {
	shape := pick(d, []int{}, []int{d.size(70), d.size(70)}, []int{3, d.size(9), 2, d.size(9), 3}, []int{2, 70000}, []int{30000, 3})
	kept, how := slices.Clone(shape), pick(d, ops.Sum, ops.Mean, ops.Max, ops.Min)
	for axis := range kept {
		kept[axis] = pick(d, 1, kept[axis])
	}
	x, want, extreme := d.integers(-100, 100, shape...), zeros(kept...), math.Inf(1)
	if precision[T]() == 0 {
		how, extreme = pick(d, ops.Sum, ops.Max, ops.Min), math.MaxInt32
	}
	want.each(func(_ []int, y *float64) {
		*y = map[ops.Reduction]float64{ops.Max: -extreme - 1, ops.Min: extreme}[how]
	})
	x.each(func(index []int, x *float64) {
		switch y := want.at(index...); how {
		case ops.Max:
			*y = max(*y, *x)
		case ops.Min:
			*y = min(*y, *x)
		default:
			*y += *x
		}
	})
	if how == ops.Mean {
		want.each(func(_ []int, y *float64) { *y /= float64(len(x.data) / len(want.data)) })
	}
	out := output[T](d, kept...)
	d.succeeds(ops.Reduce(d.s, out, place[T](d, x), how))
	holds(d, out, want)
}

// ranking returns the places of a row's elements in a stable order, with NaN as the greatest.
func ranking(row []float64, descending bool) []float64 {
	order := make([]float64, len(row))
	for i := range order {
		order[i] = float64(i)
	}
	slices.SortStableFunc(order, func(i, j float64) int {
		if descending {
			i, j = j, i
		}
		return cmp.Compare(-row[int(j)], -row[int(i)])
	})
	return order
}

func TestSort(t *testing.T) {
	eachDraw(t, 36, func(d draw) {
		pick(d, sort[float32], sort[bf16], sort[f16], sort[float64], sort[int16], sort[uint8], sort[int64])(d)
	})
}

func sort[T ops.Number](d draw) {
	m, n, descending := d.size(2), pick(d, d.size(1000), 1024+d.size(3500), 4096+d.size(14000)), d.oneIn(2)
	if d.oneIn(3) {
		m, n = d.size(70), d.size(pick(d, 20, 250))
	}
	k, x := min(pick(d, 1, 5, 200, 1000, n), n), d.integers(-99, 99, m, n)
	x.each(func(_ []int, x *float64) {
		if _, unsigned := any(*new(T)).(uint8); unsigned {
			*x += 156
		} else if precision[T]() > 0 && d.oneIn(50) {
			*x = pick(d, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1))
		}
	})
	want, columns := zeros(m, k), zeros(m, k)
	for i := range m {
		copy(columns.data[i*k:], ranking(x.data[i*n:][:n], descending)[:k])
	}
	want.each(func(i []int, y *float64) { *y = *x.at(i[0], int(*columns.at(i...))) })
	values, indices := output[T](d, m, k), output[int32](d, m, k)
	d.succeeds(ops.Sort(d.s, values, indices, place[T](d, x), descending))
	holds(d, indices, columns)
	holdsWithin(d, 0, values, want)
}

func TestNearest(t *testing.T) {
	eachDraw(t, 8, func(d draw) {
		m, n, size := d.size(5), d.size(1200), d.size(40)
		k, q, p := min(d.size(9), n), d.eighths(m, size), d.eighths(n, size)
		if n > 1 && size > 0 { // which must come last
			p.data[0] = math.NaN()
		}
		all, want, rows := zeros(m, n), zeros(m, k), zeros(m, k)
		zeros(m, n, size).each(func(i []int, _ *float64) { *all.at(i[0], i[1]) += math.Pow(*q.at(i[0], i[2])-*p.at(i[1], i[2]), 2) })
		for i := range m {
			copy(rows.data[i*k:], ranking(all.data[i*n:][:n], false)[:k])
		}
		want.each(func(i []int, y *float64) { *y = *all.at(i[0], int(*rows.at(i...))) })
		distances, indices := output[float32](d, m, k), output[int32](d, m, k)
		d.succeeds(ops.Nearest(d.s, distances, indices, place[f16](d, q), place[f16](d, p)))
		holds(d, indices, rows)
		holds(d, distances, want)
	})
}

func TestGatherAndScatter(t *testing.T) {
	eachDraw(t, 16, func(d draw) {
		row, n, which := pick(d, nil, []int{d.size(300)}, []int{2, d.size(9)}), 1+d.size(40), d.IntN(3)
		indices := d.integers(0, n-1, d.size(90))
		if which == 1 { // which of two rows wins is open
			slices.Sort(indices.data)
			indices.data = slices.Compact(indices.data)
			indices.shape[0] = len(indices.data)
		}
		x, y := d.eighths(append([]int{n}, row...)...), d.eighths(append([]int{len(indices.data)}, row...)...)
		table, list := place[float32](d, x), place[float32](d, y)
		y.each(func(i []int, y *float64) {
			switch x := x.at(append([]int{int(indices.data[i[0]])}, i[1:]...)...); which {
			case 0:
				*y = *x
			case 1:
				*x = *y
			default:
				*x += *y
			}
		})
		if which == 0 {
			d.succeeds(ops.Gather(d.s, list, table, place[int64](d, indices)))
		} else {
			d.succeeds(ops.Scatter(d.s, table, list, place[int32](d, indices), which == 2))
		}
		holds(d, table, x)
		holds(d, list, y)
	})
}

// A CPU shares the rows of a narrow table among its cores.
func TestManyScatteredSums(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	d := seeded(t, tilegotest.Open(t, "cpu"), 1)
	indices, x, y := d.integers(0, 99, 9000), d.eighths(100, 8), d.eighths(9000, 8)
	table := place[float32](d, x)
	d.succeeds(ops.Scatter(d.s, table, place[float32](d, y), place[int32](d, indices), true))
	y.each(func(i []int, y *float64) { *x.at(int(indices.data[i[0]]), i[1]) += *y })
	holds(d, table, x)
}

func TestBadIndicesFailTheWait(t *testing.T) {
	dev := tilegotest.Open(t, "cpu")
	d, x := draw{bench: bench{t, dev, dev.Stream()}}, maker[float32](t, dev)
	indices := ok(tilego.FromSlice(dev, []int32{1, 3}))(d)
	for want, call := range map[string]func() error{
		"an index is 3, but there are 2 rows":      func() error { return ops.Scatter(d.s, x(2, 4), x(2, 4), indices, true) },
		"an index is 3, but there are 3 rows":      func() error { return ops.Gather(d.s, x(2, 4), x(3, 4), indices) },
		"the target is 3, but there are 3 classes": func() error { return ops.CrossEntropy(d.s, x(2), nil, x(2, 3), indices) },
	} {
		d.succeeds(call())
		if err := d.s.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	dev := tilegotest.Open(t, "interp")
	s, x, ints := dev.Stream(), maker[float32](t, dev), maker[int32](t, dev)
	refuses(t, map[string]error{
		"ops.MatMul: b has shape [2 3], want [3 3]":                                   ops.MatMul(s, x(2, 3), x(2, 3), x(2, 3)),
		"ops.Add: x has shape [2 3], want rank 1":                                     ops.Add(s, x(2, 3), x(2, 3), x(2, 3)),
		"ops.Softmax: out is nil":                                                     ops.Softmax(s, nil, x(2, 3)),
		"ops.Transpose: out has shape [2 3], want [3 2]":                              ops.Transpose(s, x(2, 3), x(2, 3)),
		"ops.RMSNorm: weight has shape [2], want [3]":                                 ops.RMSNorm(s, x(2, 3), x(2, 3), x(2), 0),
		"ops.Reduce: out has shape [2 2], which does not broadcast to [2 3]":          ops.Reduce(s, x(2, 2), x(2, 3), ops.Sum),
		"ops.Reduce: in holds int32, want floats":                                     ops.Reduce(s, ints(1), ints(3), ops.Mean),
		"ops.Sort: values has shape [2 4], want [2 3]":                                ops.Sort(s, x(2, 4), ints(2, 4), x(2, 3), true),
		"ops.Gather: out has shape [5 2], want [5 3]":                                 ops.Gather(s, x(5, 2), x(2, 3), ints(5)),
		"ops.Nearest: points has shape [9 4], want [9 3]":                             ops.Nearest(s, x(2, 1), ints(2, 1), x(2, 3), x(9, 4)),
		"ops.RoPE: a head has 3 elements, want an even number up to 1024":             ops.RoPE(s, x(1, 1, 3), x(1, 1, 3), ints(1), 10, false),
		"ops.Copy: the stream is nil; a device's Stream method gives the default one": ops.Copy(nil, x(1), x(1)),
	})
}
