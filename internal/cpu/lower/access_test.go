//go:build unix

package lower_test

import (
	"flag"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/cpu/lower"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

var indexSeeds = flag.Int("index-seeds", 300, "how many random index expressions to try")

func TestViewsAtTheirEdges(t *testing.T) {
	for _, kind := range []ir.Kind{ir.I8, ir.F16, ir.F32, ir.F64} {
		for _, byColumns := range []bool{false, true} {
			try(t, fmt.Sprint(kind, byColumns), func(k *kernel) {
				for _, at := range [][]int{{0, 0}, {3, 25}, {-2, -11}, {20, 90}, {0, math.MinInt}, {math.MaxInt - 3, 0}} {
					x := k.ViewLoad(k.view(kind, 12, 90, byColumns, 10, 75), k.Const(ir.Scalar(kind), 1), k.offsets(at...), 0)
					k.ViewStore(k.view(kind, 12, 90, byColumns, 10, 75), x, k.offsets(at[1]/4, at[0]), 0)
					k.output(x)
				}
			})
		}
	}
}

// edgy returns a scalar that is small, or close to where its kind wraps.
func (k *kernel) edgy(kind ir.Kind) *ir.Value {
	n := k.random.IntN(200) - 60
	if k.random.IntN(4) == 0 {
		n += 1 << (kind.Bits() - 1)
	}
	if k.random.IntN(2) == 0 {
		return k.number(kind, n)
	}
	return k.Int(ir.Scalar(kind), int64(n))
}

// indices returns a random expression of the kinds that slopes follow.
func (k *kernel) indices(t ir.Type, depth int) *ir.Value {
	if depth == 0 {
		axis := min(k.random.IntN(4), 1)
		return k.op(ir.OpAdd, k.Resize(ir.OpSExt, k.Iota(t.Shape, axis), t.Elem), k.edgy(t.Elem))
	}
	pick := func(codes ...ir.Code) ir.Code { return codes[k.random.IntN(len(codes))] }
	if k.random.IntN(4) == 0 {
		from := t.WithElem(ir.I8 + ir.Kind(k.random.IntN(4)))
		return k.Resize(pick(ir.OpSExt, ir.OpZExt), k.indices(from, depth-1), t.Elem)
	}
	x := k.indices(t, depth-1)
	switch k.random.IntN(7) {
	case 0:
		return k.Arith(pick(ir.OpAdd, ir.OpSub), x, k.indices(t, depth-1))
	case 1:
		return k.with(ir.OpMul, x, k.random.IntN(7)-3)
	case 2:
		return k.op(pick(ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem), x, k.with(ir.OpOr, k.edgy(t.Elem), 1))
	case 3:
		return k.with(pick(ir.OpLShr, ir.OpAShr, ir.OpShl), x, k.random.IntN(7))
	case 4:
		return k.with(ir.OpAnd, x, 1<<(4+k.random.IntN(3))-1)
	case 5:
		return k.Arith(ir.OpNeg, x)
	}
	return k.op(ir.OpAdd, x, k.edgy(t.Elem))
}

// TestRandomIndices checks that runs end wherever an index wraps or jumps, or a mask changes.
func TestRandomIndices(t *testing.T) {
	for seed := range *indexSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			k := newKernel(t, uint64(seed))
			shape := ir.ShapeOf(2, []int{13, 64, 150}[seed%3])
			some := func() *ir.Value {
				return k.indices(ir.Type{Elem: ir.I8 + ir.Kind(k.random.IntN(4)), Shape: shape}, k.random.IntN(4))
			}
			const reach = 256
			offsets, bounded := some(), some()
			wide := k.Convert(ir.OpSExt, offsets, ir.I64)
			mask := k.Cmp(ir.ULt, k.with(ir.OpAdd, wide, reach), k.Int(wide.Type, 2*reach))
			if seed%2 == 0 {
				pred := ir.Lt + ir.Pred(k.random.IntN(8))
				mask = k.Arith(ir.OpAnd, mask, k.Cmp(pred, bounded, k.Broadcast(k.edgy(bounded.Type.Elem), shape)))
			}
			middle := k.Arith(ir.OpAddPtr, k.buffer(ir.I32, 2*reach), k.Int(ir.Scalar(ir.I32), reach))
			x := k.Load(k.op(ir.OpAddPtr, middle, offsets), mask, k.Int(offsets.Type.WithElem(ir.I32), 7))
			k.output(x, k.Reduce(ir.OpAdd, x, 1))
			k.Store(k.dense(x.Type), x, mask)
			k.check()
		})
	}
}

func TestOrderOfAccesses(t *testing.T) {
	for _, shift := range []int{0, 1, 40} {
		try(t, fmt.Sprint("shifted by ", shift), func(k *kernel) {
			from := k.op(ir.OpAddPtr, k.buffer(ir.I32, 100+shift), k.Iota(ir.ShapeOf(100), 0))
			var flags ir.Flags
			if shift == 0 {
				flags = ir.Implied | ir.Lanewise
			}
			x := k.Load(from, nil, nil)
			k.Emit(&ir.Op{Code: ir.OpBarrier, Flags: flags})
			k.Store(k.op(ir.OpAddPtr, from, k.Int(ir.Scalar(ir.I32), int64(shift))), k.with(ir.OpMul, x, 3), nil)
			k.Emit(&ir.Op{Code: ir.OpBarrier, Flags: flags})
			k.output(k.Reduce(ir.OpAdd, k.Load(from, nil, nil), 0), x)
		})
	}
}

// count returns how many of a block's ops are the given intrinsic, and how many of those have a mask.
func count(block *ir.Block, intrinsic vec.Op) (all, masked int) {
	for op := range block.All() {
		if vec.Of(op).Op == intrinsic {
			all++
			if !op.Args[2].IsTrue() {
				masked++
			}
		}
	}
	return all, masked
}

func TestPointerTilesGetPlainLoops(t *testing.T) {
	for name, index := range map[string]func(k *kernel, i *ir.Value) *ir.Value{
		"linear":    func(_ *kernel, i *ir.Value) *ir.Value { return i },
		"remainder": func(k *kernel, i *ir.Value) *ir.Value { return k.op(ir.OpSRem, i, k.number(ir.I32, 300)) },
		"rows": func(k *kernel, i *ir.Value) *ir.Value {
			return k.Arith(ir.OpAdd, k.with(ir.OpSRem, i, 96), k.with(ir.OpMul, k.with(ir.OpSDiv, i, 96), 100))
		},
	} {
		k := newKernel(t, 0)
		i := k.op(ir.OpAdd, k.Iota(ir.ShapeOf(1024), 0), k.number(ir.I32, 5))
		mask := k.Cmp(ir.Lt, i, k.Broadcast(k.number(ir.I32, 1000), i.Type.Shape))
		x := k.Load(k.op(ir.OpAddPtr, k.buffer(ir.F32, 1100), index(k, i)), mask, nil)
		k.Store(k.op(ir.OpAddPtr, k.buffer(ir.F32, 1000), i), k.Arith(ir.OpMul, x, x), mask)
		k.check()

		program := k.lowered(vec.AVX2())
		if program.Scratch != 0 {
			t.Errorf("%s: needs %d bytes of scratch memory", name, program.Scratch)
		}
		for op := range program.Func.All() {
			if op.Code == ir.OpFor {
				if loads, masked := count(op.Blocks[0], vec.Load); loads == 0 || masked > 0 {
					t.Errorf("%s: the first loop has %d loads, %d of them masked:\n%v", name, loads, masked, program.Func)
				}
				break
			}
		}
	}
}

func TestScratchIsReused(t *testing.T) {
	k := newKernel(t, 0)
	x := k.input(ir.F32, 1024)
	for range 20 {
		x = k.op(ir.OpSub, x, k.Reduce(ir.OpMax, x, 0))
	}
	k.output(x)
	k.check()
	if got := k.lowered(vec.AVX2()).Scratch; got > 5000 {
		t.Errorf("a chain of 4096-byte tiles needs %d bytes", got)
	}
}

func TestErrors(t *testing.T) {
	for want, build := range map[string]func(k *kernel){
		"inline assembly runs only on NVIDIA GPUs": func(k *kernel) { k.Do(ir.OpAsm, ir.Asm{Text: "exit;", Pack: 1}) },
		"need 289 MiB of memory at once": func(k *kernel) {
			pointers := k.op(ir.OpAddPtr, k.param(ir.PointerTo(ir.F64), 0), k.Iota(ir.ShapeOf(ir.MaxElements), 0))
			var tiles []*ir.Value
			for range 9 {
				tiles = append(tiles, k.Load(pointers, nil, nil))
				k.Store(k.param(ir.PointerTo(ir.F64), 0), k.Float(ir.Scalar(ir.F64), 0), nil)
				k.Do(ir.OpBarrier, nil)
			}
			for _, x := range tiles {
				k.Store(k.op(ir.OpAddPtr, k.param(ir.PointerTo(ir.F64), 0), k.Iota(x.Type.Shape, 0)), x, nil)
			}
		},
	} {
		k := newKernel(t, 0)
		build(k)
		if _, err := lower.Lower(k.Func, vec.AVX2(), lower.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
