package lanes_test

import (
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/lanes"
)

// The function of one element has a division that must not see zero, and both kinds of loop.
func TestEachElementGetsWhatItWouldAlone(t *testing.T) {
	i32, one := ir.Scalar(ir.I32), func(v *ir.Value) []*ir.Value { return []*ir.Value{v} }
	scalar := ir.NewFunc("scalar")
	b, x := ir.NewBuilder(scalar), scalar.AddParam("x", i32)
	scalar.Body.Yields = b.If(b.Cmp(ir.Ne, x, b.Int(i32, 0)), func() []*ir.Value {
		b.Do(ir.OpAssert, ir.Text("zero"), b.Cmp(ir.Ne, x, b.Int(i32, 0)))
		sum := b.For(b.Int(i32, 0), x, b.Int(i32, 2), one(b.Arith(ir.OpSDiv, b.Int(i32, 100), x)), func(i *ir.Value, sum []*ir.Value) []*ir.Value {
			return one(b.Arith(ir.OpAdd, sum[0], i))
		})
		return b.While(sum, func(v []*ir.Value) []*ir.Value {
			return []*ir.Value{b.Cmp(ir.Gt, v[0], x), v[0]}
		}, func(v []*ir.Value) []*ir.Value {
			return one(b.Arith(ir.OpSub, v[0], b.Int(i32, 7)))
		})
	}, func() []*ir.Value { return one(b.Int(i32, 42)) })

	elements := []uint64{0, 1, 2, 5, 30, 1<<32 - 3}
	wide := ir.NewFunc("wide")
	tile := wide.AddParam("x", ir.Tile(ir.I32, len(elements)))
	wide.Body.Yields = lanes.Run(ir.NewBuilder(wide), scalar.Body, one(tile), tile.Type.Shape, t.Fatalf)

	call := func(f *ir.Func, arg ...uint64) []uint64 {
		if err := ir.Verify(f); err != nil {
			t.Fatal(err)
		}
		results, err := interp.Call(t.Context(), f, [][]uint64{arg}, nil, interp.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return results[0]
	}
	var want []uint64
	for _, element := range elements {
		want = append(want, call(scalar, element)...)
	}
	if got := call(wide, elements...); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
