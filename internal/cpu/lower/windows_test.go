//go:build unix

package lower_test

import (
	"fmt"
	"testing"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

const readsWindows = "gathered from"

// windows gathers a matrix from x. Its rows start 7 apart from the first on, but not past last, and all take one walk.
func (k *kernel) windows(x *ir.Value, rows, first, last int, walk matmul.Walk) *ir.Value {
	dims := []int{rows}
	for _, level := range walk {
		dims = append(dims, level.Count)
	}
	shape := ir.ShapeOf(dims...)
	index := k.with(ir.OpSMin, k.with(ir.OpAdd, k.with(ir.OpMul, k.Iota(shape, 0), 7), first), last)
	for axis, level := range walk {
		index = k.op(ir.OpAdd, index, k.with(ir.OpMul, k.Iota(shape, axis+1), level.Stride))
	}
	return k.Reshape(k.Gather(x, k.Reshape(index, ir.ShapeOf(shape.Size())), 0), ir.ShapeOf(rows, walk.Len()))
}

func TestDotReadsWindows(t *testing.T) {
	walks := map[string][][2]int{
		"run":       {{37, 1}},
		"taps":      {{3, 200}, {2, 50}, {45, 1}},
		"planes":    {{11, 60}, {3, 20}, {3, 1}},
		"backwards": {{5, 1}, {7, -30}, {2, -9}},
		"repeated":  {{13, 0}, {2, 3}},
	}
	for name, levels := range walks {
		var walk matmul.Walk
		for _, level := range levels {
			walk = append(walk, matmul.Level{Count: level[0], Stride: level[1]})
		}
		for _, kind := range []ir.Kind{ir.F32, ir.F64} {
			for _, size := range [][2]int{{2, 3}, {19, 80}} {
				try(t, fmt.Sprint(name, kind, size), func(k *kernel) {
					left := k.windows(k.Reshape(k.input(kind, 5, 10, 20), ir.ShapeOf(1000)), size[0], 200, 300, walk)
					k.output(k.Dot(left, k.input(kind, walk.Len(), size[1]), k.input(kind, size[:]...), 0))
					if !k.says(vec.AVX2(), readsWindows) {
						k.t.Error("the windows are copied")
					}
				})
			}
		}
	}
}

func TestWindowsThatMayStrayAreGathered(t *testing.T) {
	k := newKernel(t, 0)
	left := k.windows(k.input(ir.F32, 100), 8, 60, 200, matmul.Walk{{Count: 4, Stride: 3}})
	k.output(k.Dot(left, k.input(ir.F32, 4, 16), k.input(ir.F32, 8, 16), 0))
	if k.says(vec.AVX2(), readsWindows) {
		t.Error("the dot reads past the end of the tile")
	}
}
