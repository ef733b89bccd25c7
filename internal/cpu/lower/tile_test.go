//go:build unix

package lower_test

import (
	"fmt"
	"testing"

	"github.com/tilego/tilego/internal/ir"
)

// shapes has lines shorter than a vector, of whole vectors, and with every kind of loop and rest.
func shapes() [][]int {
	return [][]int{{1}, {5}, {16}, {173}, {3, 1}, {7, 19}, {18, 32}, {2, 1, 70}, {3, 5, 2}, {2, 35, 3}}
}

func TestElementwise(t *testing.T) {
	for _, kind := range []ir.Kind{ir.I8, ir.I16, ir.I32, ir.I64, ir.F16, ir.BF16, ir.F32, ir.F64} {
		try(t, kind.String(), func(k *kernel) {
			for _, dims := range shapes() {
				x, y := k.input(kind, dims...), k.input(kind, dims...)
				sum := k.Arith(ir.OpAdd, x, y)
				k.output(sum, k.Select(k.Cmp(ir.Lt, x, y), sum, x))
			}
		})
	}
}

func TestRearranging(t *testing.T) {
	for _, kind := range []ir.Kind{ir.I1, ir.I8, ir.F16, ir.F32, ir.I64} {
		try(t, "permute "+kind.String(), func(k *kernel) {
			for _, dims := range [][]int{{16, 16}, {19, 37}, {3, 20}, {20, 2}, {1, 9}} {
				x := k.input(kind, dims...)
				k.output(k.Permute(k.input(kind, dims...), 1, 0), k.Permute(x, 1, 0), x)
			}
			for _, order := range [][]int{{2, 1, 0}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}} {
				k.output(k.Permute(k.input(kind, 9, 3, 17), order...))
			}
		})
		try(t, "reshape "+kind.String(), func(k *kernel) {
			for _, dims := range [][]int{{180}, {6, 30}, {9, 20}, {3, 2, 5, 6}, {6, 1, 30}, {90, 2}} {
				k.output(k.Reshape(k.input(kind, 6, 30), ir.ShapeOf(dims...)))
			}
		})
		try(t, "slice and concat "+kind.String(), func(k *kernel) {
			x := k.input(kind, 5, 37)
			k.output(k.Slice(x, 1, 3, 30), k.Slice(x, 1, 36, 37), k.Slice(x, 0, 2, 3), k.Slice(k.Slice(x, 0, 4, 5), 1, 7, 8))
			k.output(k.Concat(1, k.Slice(x, 1, 20, 37), k.input(kind, 5, 1), x), k.Concat(0, x, k.input(kind, 1, 37), x))
			k.output(k.Concat(2, k.input(kind, 3, 48, 1), k.Broadcast(k.input(kind, 3, 1, 1), ir.ShapeOf(3, 48, 1))))
			pairs := k.Concat(1, k.input(kind, 21, 1), k.input(kind, 21, 1))
			k.output(k.Reshape(pairs, ir.ShapeOf(42)), k.Slice(pairs, 1, 1, 2), k.Concat(0, k.input(kind, 1), k.input(kind, 1)))
		})
		try(t, "broadcast and gather "+kind.String(), func(k *kernel) {
			k.output(k.Broadcast(k.input(kind, 1, 21), ir.ShapeOf(3, 21)), k.Broadcast(k.input(kind, 3, 1, 5), ir.ShapeOf(3, 9, 5)))
			x := k.input(kind, 6, 21)
			k.output(k.Gather(x, k.with(ir.OpURem, k.input(ir.I32, 11, 21), 6), 0), k.Gather(x, k.with(ir.OpURem, k.input(ir.I64, 6, 35), 21), 1))
			k.output(k.Gather(x, k.with(ir.OpURem, k.input(ir.I8, 6, 1), 21), 1), k.Gather(k.input(kind, 9), k.with(ir.OpURem, k.input(ir.I16, 1), 9), 0))
		})
	}
	for _, kind := range []ir.Kind{ir.I8, ir.F16, ir.F32, ir.I64} {
		try(t, "interleave "+kind.String(), func(k *kernel) {
			for _, step := range []int{2, 3, 4, 5} {
				const n = 48
				every := func() *ir.Value {
					return k.op(ir.OpAddPtr, k.buffer(kind, (n-1)*step+1), k.with(ir.OpMul, k.Iota(ir.ShapeOf(n, 1), 0), step))
				}
				parts := make([]*ir.Value, step)
				for i := range parts {
					parts[i] = k.Load(every(), nil, nil)
				}
				joined := k.Concat(1, parts...)
				k.output(joined, k.Reshape(joined, ir.ShapeOf(n*step)))
				k.Store(every(), k.Slice(joined, 1, step-1, step), nil)
			}
		})
	}
	try(t, "indices", func(k *kernel) {
		x := k.Reshape(k.Iota(ir.ShapeOf(180), 0), ir.ShapeOf(9, 20))
		k.output(x, k.Permute(x, 1, 0), k.Slice(x, 1, 4, 5), k.Reshape(x, ir.ShapeOf(10, 18)), k.Gather(x, k.with(ir.OpURem, x, 9), 0))
	})
}

// composed combines the maps x → a·x + b, which has no identity that the compiler knows and does not commute.
func (k *kernel) composed(f, g []*ir.Value) []*ir.Value {
	return []*ir.Value{k.Arith(ir.OpMul, f[0], g[0]), k.Arith(ir.OpAdd, k.Arith(ir.OpMul, f[1], g[0]), g[1])}
}

// greatest keeps the greater value, and of equal ones the lower index.
func (k *kernel) greatest(x, y []*ir.Value) []*ir.Value {
	first := k.Arith(ir.OpOr, k.Cmp(ir.Gt, x[0], y[0]), k.Arith(ir.OpAnd, k.Cmp(ir.Eq, x[0], y[0]), k.Cmp(ir.Lt, x[1], y[1])))
	return []*ir.Value{k.Select(first, x[0], y[0]), k.Select(first, x[1], y[1])}
}

func TestReductionsAndScans(t *testing.T) {
	for _, dims := range shapes() {
		for axis := range dims {
			try(t, fmt.Sprint(dims, axis), func(k *kernel) {
				x := k.input(ir.F32, dims...)
				k.output(k.Reduce(ir.OpAdd, x, axis), k.op(ir.OpSub, x, k.Reduce(ir.OpMax, x, axis)), k.Reduce(ir.OpMinNum, k.input(ir.F64, dims...), axis))
				k.output(k.Reduce(ir.OpUMin, k.input(ir.I8, dims...), axis), k.Reduce(ir.OpXor, k.input(ir.I1, dims...), axis))
				k.output(k.Combine(ir.OpReduce, 0, axis, []*ir.Value{x, k.Iota(x.Type.Shape, axis)}, k.greatest)...)
				for _, flags := range []ir.Flags{0, ir.Reverse} {
					odd := k.with(ir.OpOr, k.input(ir.I32, dims...), 1)
					k.output(k.Combine(ir.OpScan, flags, axis, []*ir.Value{odd, k.input(ir.I32, dims...)}, k.composed)...)
					k.output(k.Combine(ir.OpScan, flags, axis, []*ir.Value{x}, func(x, y []*ir.Value) []*ir.Value {
						return []*ir.Value{k.Arith(ir.OpAdd, x[0], y[0])}
					})...)
				}
			})
		}
	}
}

func TestExchanges(t *testing.T) {
	for _, dims := range [][]int{{2}, {2, 2, 2, 2, 2, 2}, {4, 2, 8}, {3, 2, 2}} {
		try(t, fmt.Sprint(dims), func(k *kernel) {
			x := k.input(ir.I32, dims...)
			for axis, size := range dims {
				place := k.Iota(x.Type.Shape, axis)
				offsets := k.input(ir.I32, ir.ShapeOf(dims...).WithDim(axis, 1).Dims()...)
				x = k.op(ir.OpAdd, k.Arith(ir.OpMul, x, k.with(ir.OpAdd, place, size)), offsets)
				x = k.op(ir.OpSub, x, k.Reduce([]ir.Code{ir.OpXor, ir.OpSMax}[axis%2], x, axis))
			}
			k.output(x)
		})
	}
}

func TestHistogramAndAtomics(t *testing.T) {
	try(t, "histogram", func(k *kernel) {
		for _, bins := range []int{1, 3, 16, 23} {
			x := k.with(ir.OpSRem, k.input(ir.I32, 99), 30)
			k.output(k.Value(ir.OpHistogram, ir.Tile(ir.I32, bins), nil, x, k.input(ir.I1, 99)))
		}
	})
	for _, kind := range []ir.Kind{ir.I32, ir.I64, ir.F16, ir.F32} {
		try(t, "atomic "+kind.String(), func(k *kernel) {
			x, mask := k.input(kind, 3, 11), k.input(ir.I1, 3, 11)
			k.output(k.Value(ir.OpAtomic, x.Type, ir.Atomic{Update: ir.Add}, k.dense(x.Type), x, mask))
			k.output(k.Value(ir.OpCAS, x.Type, ir.Atomic{}, k.dense(x.Type), x, k.input(kind, 3, 11), mask))
			k.Value(ir.OpAtomic, x.Type, ir.Atomic{Update: ir.Add}, k.Broadcast(k.buffer(kind, 1), x.Type.Shape), x, mask)
		})
	}
}

func TestControlFlow(t *testing.T) {
	for _, iterations := range []int{0, 1, 4} {
		loop := func(k *kernel, init []*ir.Value, body func(i *ir.Value, x []*ir.Value) []*ir.Value) {
			k.output(k.For(k.number(ir.I32, 0), k.number(ir.I32, iterations), k.number(ir.I32, 1), init, body)...)
		}
		tiles := func(k *kernel) []*ir.Value {
			return []*ir.Value{k.input(ir.I32, 10, 10), k.input(ir.I32, 10, 10), k.input(ir.I32, 10, 10)}
		}
		try(t, fmt.Sprint("rotating ", iterations), func(k *kernel) {
			loop(k, tiles(k), func(_ *ir.Value, x []*ir.Value) []*ir.Value { return []*ir.Value{x[2], x[0], x[1]} })
		})
		try(t, fmt.Sprint("in place ", iterations), func(k *kernel) {
			loop(k, tiles(k), func(i *ir.Value, x []*ir.Value) []*ir.Value {
				sum := k.Arith(ir.OpAdd, x[0], x[1])
				turned := k.Arith(ir.OpXor, k.Permute(x[2], 1, 0), x[2])
				return []*ir.Value{sum, k.op(ir.OpSub, x[0], k.Reduce(ir.OpAdd, sum, 0)), k.op(ir.OpAdd, turned, i)}
			})
		})
		try(t, fmt.Sprint("under an if ", iterations), func(k *kernel) {
			outer := k.input(ir.I32, 100)
			loop(k, tiles(k), func(i *ir.Value, x []*ir.Value) []*ir.Value {
				sum := k.Arith(ir.OpAdd, x[0], x[1])
				return k.If(k.Cmp(ir.Eq, i, k.Int(i.Type, 1)),
					func() []*ir.Value { return []*ir.Value{k.Reshape(outer, sum.Type.Shape), sum, sum} },
					func() []*ir.Value { return []*ir.Value{x[1], k.with(ir.OpMul, x[2], 3), x[0]} })
			})
		})
		try(t, fmt.Sprint("a reduction from outside ", iterations), func(k *kernel) {
			sums := k.Reduce(ir.OpAdd, k.input(ir.I32, 10, 10), 1)
			loop(k, []*ir.Value{k.Const(ir.Tile(ir.I32, 10, 10), 1)}, func(i *ir.Value, x []*ir.Value) []*ir.Value {
				y := k.input(ir.I32, 10, 10)
				return []*ir.Value{k.op(ir.OpAdd, k.op(ir.OpMul, x[0], k.Reduce(ir.OpAdd, k.op(ir.OpXor, y, i), 0)), sums)}
			})
		})
		try(t, fmt.Sprint("moving pointers ", iterations), func(k *kernel) {
			lanes := k.Iota(ir.ShapeOf(21), 0)
			start := k.op(ir.OpAddPtr, k.buffer(ir.I32, 21+3*iterations), lanes)
			last := k.For(k.number(ir.I32, 0), k.number(ir.I32, iterations), k.number(ir.I32, 1), []*ir.Value{start, lanes, lanes},
				func(i *ir.Value, x []*ir.Value) []*ir.Value {
					return []*ir.Value{k.op(ir.OpAddPtr, x[0], k.Int(i.Type, 3)), k.op(ir.OpAdd, x[1], i), k.Arith(ir.OpAdd, x[2], k.Load(x[0], nil, nil))}
				})
			k.output(k.Load(last[0], nil, nil), last[1], last[2])
		})
		try(t, fmt.Sprint("while ", iterations), func(k *kernel) {
			k.output(k.While(append(tiles(k), k.number(ir.I32, iterations)), func(x []*ir.Value) []*ir.Value {
				return []*ir.Value{k.Cmp(ir.Gt, x[3], k.Int(x[3].Type, 0)), k.Arith(ir.OpAdd, x[1], x[2]), x[0], x[3]}
			}, func(x []*ir.Value) []*ir.Value {
				return []*ir.Value{x[0], x[1], k.Arith(ir.OpMul, x[0], x[1]), k.with(ir.OpSub, x[2], 1)}
			})...)
		})
	}
}

func TestDot(t *testing.T) {
	kinds := [][2]ir.Kind{{ir.F32, ir.F32}, {ir.F64, ir.F64}, {ir.I8, ir.I32}, {ir.F16, ir.F16}, {ir.BF16, ir.F32}, {ir.F8E4M3, ir.F32}}
	for _, kind := range kinds {
		sizes := [][3]int{{13, 9, 41}, {1, 37, 10}, {2, 2, 2}, {16, 32, 80}, {10, 37, 1}, {5, 1, 9}, {1, 6, 1}, {3, 70, 19}, {21, 64, 4}}
		switch kind[0] {
		case ir.F16, ir.F8E4M3:
			sizes = sizes[:2]
		case ir.F32:
			sizes = append(sizes, [3]int{7, 260, 18}) // one by one, where vectors are wide
		case ir.I8, ir.BF16:
			sizes = append(sizes, [3]int{64, 128, 64}, [3]int{51, 100, 52}) // for whole and partial tile registers
		}
		for _, size := range sizes {
			m, depth, n := size[0], size[1], size[2]
			try(t, fmt.Sprint(kind, size), func(k *kernel) {
				acc := k.input(kind[1], m, n)
				k.output(k.Dot(k.input(kind[0], m, depth), k.input(kind[0], depth, n), acc, 0))
				k.output(k.Dot(k.Permute(k.input(kind[0], depth, m), 1, 0), k.Permute(k.input(kind[0], n, depth), 1, 0), acc, 0))
				same := k.Broadcast(k.Reshape(k.input(kind[1], 1), ir.Shape{}), ir.ShapeOf(2, m, n))
				k.output(k.Dot(k.input(kind[0], 2, m, depth), k.input(kind[0], 2, depth, n), same, 0))
			})
		}
	}
	try(t, "a last leg that is short", func(k *kernel) {
		const m, depth, n = 13, 150, 130
		k.output(k.Dot(k.input(ir.F32, m, depth), k.input(ir.F32, depth, n), k.input(ir.F32, m, n), 0))
	})
	for _, byColumns := range []bool{false, true} {
		try(t, fmt.Sprint("over the edges ", byColumns), func(k *kernel) {
			const m, depth, n, step = 17, 45, 30, 20
			a, b, zero := k.view(ir.F32, m, depth, false, 20, step), k.view(ir.F32, depth, n, byColumns, step, 36), k.Int(ir.Scalar(ir.I64), 0)
			fill, same := k.Float(ir.Scalar(ir.F32), 1), k.input(ir.F32, step, 36)
			init := []*ir.Value{k.Const(ir.Tile(ir.F32, 20, 36), 0), k.input(ir.F32, 20, 36)}
			k.output(k.For(zero, k.number(ir.I64, depth), k.Int(zero.Type, step), init, func(i *ir.Value, acc []*ir.Value) []*ir.Value {
				x := k.ViewLoad(a, fill, []*ir.Value{zero, i}, 0)
				y := k.ViewLoad(a, fill, []*ir.Value{k.Int(zero.Type, -2), i}, 0)
				return []*ir.Value{k.Dot(x, k.ViewLoad(b, fill, []*ir.Value{i, zero}, 0), acc[0], 0), k.Dot(y, same, acc[1], 0)}
			})...)
		})
	}
	try(t, "its own operand", func(k *kernel) {
		k.output(k.For(k.number(ir.I32, 0), k.number(ir.I32, 2), k.number(ir.I32, 1), []*ir.Value{k.input(ir.F64, 20, 20)},
			func(_ *ir.Value, x []*ir.Value) []*ir.Value { return []*ir.Value{k.Dot(x[0], x[0], x[0], 0)} })...)
	})
}

// fromPanels is tl.FromPanels.
func (k *kernel) fromPanels(x *ir.Value) *ir.Value {
	count, depth, group := x.Type.Shape.Dim(0), x.Type.Shape.Dim(1)/16, 4/x.Type.Elem.Bytes()
	return k.Reshape(k.Permute(k.Reshape(x, ir.ShapeOf(count, depth/group, 16, group)), 1, 3, 0, 2), ir.ShapeOf(depth, 16*count))
}

func TestDotOfPanels(t *testing.T) {
	for _, c := range []struct{ stored, operand, sum ir.Kind }{
		{ir.F32, ir.F32, ir.F32}, {ir.BF16, ir.BF16, ir.F32}, {ir.F16, ir.F16, ir.F16}, {ir.I8, ir.I8, ir.I32}, {ir.BF16, ir.F32, ir.F32}, {ir.I8, ir.F32, ir.F32},
	} {
		widen := ir.OpFConvert
		if c.stored == ir.I8 {
			widen = ir.OpSToF
		}
		for _, size := range [][3]int{{1, 64, 16}, {1, 36, 112}, {16, 128, 32}, {39, 64, 80}, {7, 12, 48}} {
			m, depth, n := size[0], size[1], size[2]
			try(t, fmt.Sprint(c, size), func(k *kernel) {
				// The last panel is missing from the second step's view, which also ends a quarter early.
				a, zero := k.input(c.operand, m, depth), k.Int(ir.Scalar(ir.I64), 0)
				view, fill := k.view(c.stored, max(n/16-1, 1), 28*depth, false, n/16, 16*depth), k.Const(ir.Scalar(c.stored), 0)
				same := k.Convert(widen, k.fromPanels(k.input(c.stored, n/16, 16*depth)), c.operand)
				init := []*ir.Value{k.Const(ir.Tile(c.sum, m, n), 0), k.input(c.sum, m, n)}
				k.output(k.For(zero, k.number(ir.I64, 32*depth), k.Int(zero.Type, int64(16*depth)), init, func(i *ir.Value, acc []*ir.Value) []*ir.Value {
					b := k.Convert(widen, k.fromPanels(k.ViewLoad(view, fill, []*ir.Value{zero, i}, 0)), c.operand)
					return []*ir.Value{k.Dot(a, b, acc[0], 0), k.Dot(k.input(c.operand, m, depth), same, acc[1], 0)}
				})...)
			})
		}
	}
	try(t, "other orders", func(k *kernel) {
		for _, order := range [][]int{{1, 3, 2, 0}, {3, 1, 0, 2}, {0, 1, 3, 2}} {
			b := k.Reshape(k.Permute(k.input(ir.BF16, 2, 16, 16, 2), order...), ir.ShapeOf(32, 32))
			k.output(k.Dot(k.input(ir.BF16, 8, 32), b, k.input(ir.F32, 8, 32), 0))
		}
	})
}

func TestToPanels(t *testing.T) {
	for _, kind := range []ir.Kind{ir.I8, ir.BF16, ir.F32} {
		try(t, kind.String(), func(k *kernel) {
			group := 4 / kind.Bytes()
			for _, size := range [][2]int{{group, 16}, {2 * group, 16}, {group, 32}, {36, 48}} {
				depth, n := size[0], size[1]
				for _, b := range []*ir.Value{k.input(kind, depth, n), k.Permute(k.input(kind, n, depth), 1, 0)} {
					split := k.Reshape(b, ir.ShapeOf(depth/group, group, n/16, 16))
					k.output(k.Reshape(k.Permute(split, 2, 0, 3, 1), ir.ShapeOf(n/16, 16*depth)), k.Permute(split, 0, 2, 3, 1))
				}
			}
		})
	}
}
