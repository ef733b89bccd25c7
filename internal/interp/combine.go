package interp

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// This file holds the ops that combine many elements into one.

// combine runs a reduction or a scan, one line along its axis at a time.
func combine(m *machine, op *ir.Op) error {
	shape := op.Args[0].Type.Shape
	stride, length, width := shape.Stride(op.Axis()), shape.Dim(op.Axis()), len(op.Args)
	c := combinerOf(m, op)
	line := make([]uint64, length*width)
	item := func(i int) []uint64 { return line[i*width:][:width] }
	for n := range shape.Size() / length {
		first, step := n/stride*stride*length+n%stride, stride
		if op.Has(ir.Reverse) {
			first, step = first+(length-1)*stride, -stride
		}
		for j, arg := range op.Args {
			for i, x := 0, m.of(arg); i < length; i++ {
				item(i)[j] = c.widen(x[first+i*step])
			}
		}
		count := length
		if op.Code == ir.OpScan {
			for i := 1; i < length; i++ {
				c.apply(item(i), item(i-1), item(i))
			}
		} else {
			for gap := 1; gap < length; gap *= 2 {
				for i := 0; i+gap < length; i += 2 * gap {
					c.apply(item(i), item(i), item(i+gap))
				}
			}
			first, count = n, 1
		}
		for j, result := range op.Results {
			for i, out := 0, m.of(result); i < count; i++ {
				out[first+i*step] = c.narrow(item(i)[j])
			}
		}
	}
	return c.err
}

// combiner merges two items, each of which has an element from every tile of a reduction or a scan.
type combiner struct {
	apply func(out, a, b []uint64)
	small ir.Kind // a narrow float that is carried as f32 and rounded at the end, if any
	err   error
}

func combinerOf(m *machine, op *ir.Op) *combiner {
	c, block := &combiner{}, op.Blocks[0]
	if code, simple := op.Combiner(); simple {
		kind := op.Args[0].Type.Elem
		if kind.IsNarrowFloat() {
			c.small, kind = kind, ir.F32
		}
		f := scalar.Arith(code, kind)
		c.apply = func(out, a, b []uint64) { out[0] = f(a[0], b[0], 0) }
		return c
	}
	c.apply = func(out, a, b []uint64) {
		for i := range a {
			m.of(block.Params[i])[0], m.of(block.Params[len(a)+i])[0] = a[i], b[i]
		}
		for _, inner := range block.Ops {
			if err := execute(m, inner); err != nil {
				c.err = err
			}
		}
		for i, v := range block.Yields {
			out[i] = m.of(v)[0]
		}
	}
	return c
}

func (c *combiner) widen(x uint64) uint64 {
	if c.small == ir.Invalid {
		return x
	}
	return scalar.FromFloat(ir.F32, scalar.ToFloat(c.small, x))
}

func (c *combiner) narrow(x uint64) uint64 {
	if c.small == ir.Invalid {
		return x
	}
	return scalar.FromFloat(c.small, scalar.ToFloat(ir.F32, x))
}

// dot sums in f64, which holds any sum of i8 products exactly, and rounds once.
func dot(m *machine, op *ir.Op) error {
	a, b, sums := floatsOf(m, op.Args[0]), floatsOf(m, op.Args[1]), floatsOf(m, op.Args[2])
	t := op.Result().Type
	last := t.Shape.Rank() - 1
	rows, columns, depth := t.Shape.Dim(last-1), t.Shape.Dim(last), op.Args[0].Type.Shape.Dim(last)
	for row := range len(sums) / columns {
		if err := m.spend(depth * columns); err != nil {
			return err
		}
		line, batch := sums[row*columns:][:columns], b[row/rows*depth*columns:]
		for k, x := range a[row*depth:][:depth] {
			for j, y := range batch[k*columns:][:columns] {
				line[j] = math.FMA(x, y, line[j])
			}
		}
	}
	out := m.of(op.Result())
	for i, sum := range sums {
		if t.Elem.IsFloat() {
			out[i] = scalar.FromFloat(t.Elem, sum)
		} else {
			out[i] = t.Elem.Wrap(uint64(int64(sum)))
		}
	}
	return nil
}

func floatsOf(m *machine, v *ir.Value) []float64 {
	kind, numbers := v.Type.Elem, make([]float64, len(m.of(v)))
	for i, x := range m.of(v) {
		if kind.IsFloat() {
			numbers[i] = scalar.ToFloat(kind, x)
		} else {
			numbers[i] = float64(kind.Signed(x))
		}
	}
	return numbers
}
