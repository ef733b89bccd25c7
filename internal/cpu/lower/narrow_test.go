//go:build unix

package lower_test

import (
	"fmt"
	"testing"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// extremeBytes is input for bytes that are often at the ends of their range, where a product of pairs would saturate.
func (k *kernel) extremeBytes(dims ...int) *ir.Value {
	x := k.input(ir.I8, dims...)
	data := k.buffers[len(k.buffers)-1].Data
	for i := range data {
		data[i] = []byte{0x80, 0x80, 0x7f, 0xff, data[i]}[k.random.IntN(5)]
	}
	return x
}

func TestSumsOfByteProducts(t *testing.T) {
	forms := []func(k *kernel, x *ir.Value) *ir.Value{
		func(k *kernel, x *ir.Value) *ir.Value { return k.Convert(ir.OpSExt, x, ir.I32) },
		func(k *kernel, x *ir.Value) *ir.Value {
			return k.Convert(ir.OpSExt, k.with(ir.OpSub, k.with(ir.OpLShr, x, 4), 8), ir.I32)
		},
		func(k *kernel, x *ir.Value) *ir.Value { return k.with(ir.OpSub, k.Convert(ir.OpZExt, x, ir.I32), 128) },
		func(k *kernel, x *ir.Value) *ir.Value { return k.with(ir.OpAnd, k.Convert(ir.OpSExt, x, ir.I32), 15) },
		func(k *kernel, x *ir.Value) *ir.Value { return k.Convert(ir.OpZExt, x, ir.I32) },
	}
	for i, weights := range forms {
		for j, vector := range forms[:3] {
			try(t, fmt.Sprint(i, j), func(k *kernel) {
				k.multipliesBytes = true
				for _, dims := range [][]int{{3, 2, 44}, {2, 16, 4}, {1, 1, 4}} {
					w, x := weights(k, k.extremeBytes(dims...)), vector(k, k.extremeBytes(dims[0], 1, dims[2]))
					k.output(k.Reduce(ir.OpAdd, k.op(ir.OpMul, w, x), 2))
				}
				if !k.says(vec.AVX2(), "vpmaddubsw") {
					k.t.Error("the bytes are not multiplied four to a lane")
				}
			})
		}
	}
	signed, unsigned := forms[0], forms[4]
	try(t, "views", func(k *kernel) {
		k.multipliesBytes = true
		load := func(rows int) *ir.Value {
			view := k.view(ir.I8, rows, 48, false, rows, 64)
			view.Def.Args[2].Hint = &ir.Hint{Divisibility: []int64{16}} // the length of its rows
			return signed(k, k.ViewLoad(view, k.Int(ir.Scalar(ir.I8), 3), []*ir.Value{k.offsets(0)[0], k.Int(ir.Scalar(ir.I64), 0)}, 0))
		}
		k.output(k.Reduce(ir.OpAdd, k.op(ir.OpMul, load(5), load(1)), 1))
		if !k.says(vec.AVX2(), "vpmaddubsw") {
			k.t.Error("the bytes are not multiplied four to a lane")
		}
	})
	try(t, "other forms", func(k *kernel) {
		k.multipliesBytes = true
		sum := func(x *ir.Value) { k.output(k.Reduce(ir.OpAdd, x, 1)) }
		w, computed := k.extremeBytes(5, 32), k.with(ir.OpMul, k.extremeBytes(1, 32), 3)
		sum(k.Arith(ir.OpAdd, k.op(ir.OpMul, forms[1](k, w), signed(k, computed)), k.op(ir.OpMul, forms[3](k, w), signed(k, k.extremeBytes(5, 32)))))
		sum(k.op(ir.OpMul, unsigned(k, w), unsigned(k, k.extremeBytes(1, 32))))
		edge := k.ViewLoad(k.view(ir.I8, 4, 30, false, 5, 32), k.Int(ir.Scalar(ir.I8), 3), k.offsets(0, 0), 0)
		sum(k.op(ir.OpMul, signed(k, edge), signed(k, w)))
		pointers := k.dense(w.Type)
		old := k.Load(pointers, nil, nil)
		k.Store(pointers, w, nil)
		sum(k.op(ir.OpMul, signed(k, old), signed(k, w)))
	})
}

func TestDotOfSmallBytes(t *testing.T) {
	for _, inPanels := range []bool{false, true} {
		try(t, fmt.Sprint(inPanels), func(k *kernel) {
			const m, depth, n = 7, 36, 48
			b := k.with(ir.OpAShr, k.extremeBytes(depth, n), 1)
			if inPanels {
				b = k.fromPanels(k.with(ir.OpAShr, k.extremeBytes(n/16, 16*depth), 1))
			}
			k.output(k.Dot(k.extremeBytes(m, depth), b, k.input(ir.I32, m, n), 0))
			if !k.says(vec.AVX2(), "vpmaddubsw") {
				k.t.Error("the bytes are widened")
			}
		})
	}
}

func TestNarrowColumns(t *testing.T) {
	for _, kind := range []ir.Kind{ir.I8, ir.F16, ir.BF16} {
		for _, rows := range []int{3, 8, 21} {
			try(t, fmt.Sprint(kind, rows), func(k *kernel) {
				column := k.op(ir.OpAddPtr, k.buffer(kind, 5*rows), k.op(ir.OpMul, k.Iota(ir.ShapeOf(rows, 1), 0), k.number(ir.I32, 5)))
				x, widen := k.Load(column, nil, nil), ir.OpFConvert
				if kind == ir.I8 {
					widen = ir.OpSToF
				}
				k.output(k.op(ir.OpMul, k.input(ir.F32, rows, 16), k.Convert(widen, x, ir.F32)))
			})
		}
	}
}

func (k *kernel) atomic(update ir.Update, pointers, x, mask *ir.Value) {
	k.Value(ir.OpAtomic, x.Type, ir.Atomic{Update: update}, pointers, x, mask)
}

func TestAtomicsWithoutResults(t *testing.T) {
	for _, kind := range []ir.Kind{ir.I32, ir.I64, ir.F32} {
		for update := ir.Add; update <= ir.UMax; update++ {
			if update.Code(kind) == ir.OpInvalid {
				continue
			}
			try(t, fmt.Sprint(kind, update), func(k *kernel) {
				k.grid[0] = 3
				x, mask := k.input(kind, 3, 22), k.input(ir.I1, 3, 22)
				shape := x.Type.Shape
				k.atomic(update, k.dense(x.Type), x, mask)
				k.atomic(update, k.Broadcast(k.dense(ir.Tile(kind, 3, 1)), shape), x, mask)
				k.atomic(update, k.Broadcast(k.buffer(kind, 1), shape), x, mask)
				k.atomic(update, k.op(ir.OpAddPtr, k.buffer(kind, 8), k.with(ir.OpAnd, k.input(ir.I32, 3, 22), 7)), x, mask)
				odd := k.op(ir.OpAddPtr, k.buffer(kind, 24), k.with(ir.OpAdd, k.Iota(ir.ShapeOf(22), 0), 1))
				k.atomic(update, odd, k.input(kind, 22), k.Bool(odd.Type.Shape, true))
				if !k.says(vec.AVX2(), "that vectors find") {
					k.t.Error("vectors do not pick the elements")
				}
			})
		}
	}
}

func TestExchangesByAScalar(t *testing.T) {
	for _, kind := range []ir.Kind{ir.I1, ir.I16, ir.F32, ir.I64} {
		try(t, kind.String(), func(k *kernel) {
			x := k.input(kind, 2, 48)
			own := k.Iota(x.Type.Shape, 1)
			for _, flip := range []int{1, 7, 31, 32, -2} {
				partner := k.op(ir.OpXor, own, k.number(ir.I32, flip))
				k.output(k.Gather(x, k.Select(k.Cmp(ir.ULt, partner, k.Int(own.Type, 48)), partner, own), 1))
			}
			if k.has(func(in vec.Intrinsic) bool { return in.Op == vec.Gather }) {
				k.t.Error("the exchange may gather")
			}
		})
	}
}
