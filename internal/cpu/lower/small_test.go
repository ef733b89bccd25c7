//go:build unix

package lower_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/ir"
)

// bounded adds an i64 parameter whose range the compiler knows, as it does that of a tensor's size.
func (k *kernel) bounded(n int) *ir.Value {
	v := k.number(ir.I64, n)
	v.Hint = &ir.Hint{Range: &ir.Range{Min: -1 << 20, Max: 1 << 20}}
	return v
}

func TestLoopsOverSmallTiles(t *testing.T) {
	// The loop starts at from and moves by step, over a matrix of so many rows and columns, in tiles of 3 rows.
	for _, c := range []struct{ from, step, rows, columns, width int }{
		{0, 16, 3, 96, 16}, {0, 16, 3, 70, 16}, {0, 16, 3, 79, 16}, {0, 16, 2, 96, 16}, {-16, 16, 3, 96, 16},
		{5, 7, 3, 50, 8}, {0, 5, 3, 83, 5}, {96, 16, 3, 96, 16}, {0, 16, 3, 9, 16},
	} {
		try(t, fmt.Sprint(c), func(k *kernel) {
			i64 := ir.Scalar(ir.I64)
			zero, fill := k.Int(i64, 0), k.Float(ir.Scalar(ir.F32), 1)
			in, out := k.view(ir.F32, c.rows, c.columns, false, 3, c.width), k.view(ir.F32, c.rows, c.columns, false, 3, c.width)
			scales := k.view(ir.F16, 3, 96, false, 3, 1)
			init := []*ir.Value{k.input(ir.F32, 3, c.width), k.input(ir.F32, 3, c.width), k.input(ir.I1, 3, c.width), k.input(ir.I64, c.width)}
			k.output(k.For(k.bounded(c.from), k.bounded(96), k.Int(i64, int64(c.step)), init, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
				x := k.ViewLoad(in, fill, []*ir.Value{zero, i}, 0)
				scale := k.Convert(ir.OpFConvert, k.ViewLoad(scales, k.Const(ir.Scalar(ir.F16), 0), []*ir.Value{zero, i}, 0), ir.F32)
				sum := k.Arith(ir.OpAdd, carried[0], k.op(ir.OpMul, x, scale))
				k.ViewStore(out, carried[0], []*ir.Value{zero, i}, 0)
				mixed := k.op(ir.OpAdd, x, k.Slice(carried[1], 0, 1, 2)) // which must stay in memory
				return []*ir.Value{sum, mixed, k.Arith(ir.OpXor, carried[2], k.Cmp(ir.Lt, x, sum)), k.op(ir.OpAdd, carried[3], i)}
			})...)
		})
	}
}

func TestSumsOfQuantisedWeights(t *testing.T) {
	for _, c := range []struct{ rows, groups, group, ways int }{{3, 4, 32, 2}, {1, 3, 64, 4}, {2, 5, 48, 1}, {2, 1, 32, 2}, {2, 6, 4, 2}} {
		try(t, fmt.Sprint(c), func(k *kernel) {
			length, bits := c.groups*c.group, min(8/c.ways, 4)
			packed, parts := k.input(ir.I8, c.rows, length/c.ways, 1), make([]*ir.Value, c.ways)
			for i := range parts {
				parts[i] = k.with(ir.OpAnd, k.with(ir.OpLShr, packed, i*bits), 1<<bits-1)
			}
			whole, grouped := ir.ShapeOf(c.rows, length), ir.ShapeOf(c.rows, c.groups, c.group)
			weights := func(order []*ir.Value) *ir.Value {
				w := k.Convert(ir.OpSToF, k.with(ir.OpSub, k.Reshape(k.Concat(2, order...), whole), 1<<bits/2), ir.F32)
				return k.Reshape(k.op(ir.OpMul, k.Reshape(w, grouped), k.input(ir.F32, c.rows, c.groups, 1)), whole)
			}
			terms := k.Arith(ir.OpAdd, k.op(ir.OpMul, weights(parts), k.input(ir.F32, 1, length)), k.input(ir.F32, c.rows, length))
			k.output(k.Reduce(ir.OpAdd, terms, 1))
			slices.Reverse(parts)
			k.output(k.Dot(k.input(ir.F32, 1, length), k.Permute(weights(parts), 1, 0), k.input(ir.F32, 1, c.rows), 0))
		})
	}
	try(t, "shapes with nothing finer", func(k *kernel) {
		x := k.op(ir.OpMul, k.Reshape(k.input(ir.F32, 2, 48), ir.ShapeOf(3, 32)), k.input(ir.F32, 3, 1))
		k.output(k.Reduce(ir.OpAdd, k.Reshape(x, ir.ShapeOf(96)), 0))
	})
}

func TestNarrowIntegersToFloats(t *testing.T) {
	codes := []ir.Code{ir.OpAnd, ir.OpLShr, ir.OpAShr, ir.OpAdd}
	for _, kind := range []ir.Kind{ir.I8, ir.I16} {
		try(t, kind.String(), func(k *kernel) {
			x := k.input(kind, 64)
			for _, inner := range codes {
				for _, outer := range codes {
					for _, n := range [][2]int{{3, 125}, {4, -8}, {-16, 4}} {
						k.output(k.Convert(ir.OpSToF, k.with(outer, k.with(inner, x, n[0]), n[1]), ir.F32))
					}
				}
			}
		})
	}
}
