// Package ops runs the kernels of package kernels as plain calls, which check shapes and pick their own grids and tiles.
//
//	err := ops.MatMul(stream, c, a, b) // queues c = a·b
//
// Tensors may have any strides. An output may be the same tensor as an input, except in MatMul, Transpose and Attention.
// Floats are computed in float32, except by Add, CumSum and Transpose. The tiles come from rules of thumb: to get the most
// from one shape on one device, tune the kernel itself.
package ops

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
)

// Number is any element but a truth value.
type Number interface {
	tilego.Float | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Add sets out = x + y for vectors.
func Add[T Number](s *tilego.Stream, out, x, y *tilego.Tensor[T]) error {
	n := sizes{}
	if err := cmp.Or(match(n, "x", x, "n"), match(n, "y", y, "n"), match(n, "out", out, "n")); err != nil {
		return fmt.Errorf("ops.Add: %w", err)
	}
	block := choose(x, 16384, 1024)
	return kernels.LaunchAdd(s, tilego.Grid{cdiv(n['n'], block)}, out, x, y, block)
}

// SwiGLU sets out = gate·sigmoid(gate)·up for matrices.
func SwiGLU[T tilego.Float](s *tilego.Stream, out, gate, up *tilego.Tensor[T]) error {
	n := sizes{}
	if err := cmp.Or(match(n, "gate", gate, "mn"), match(n, "up", up, "mn"), match(n, "out", out, "mn")); err != nil {
		return fmt.Errorf("ops.SwiGLU: %w", err)
	}
	size := choose(gate, 4096, 1024)
	cols := tile(n['n'], size)
	for cdiv(n['n'], cols) > maxMinorAxis {
		cols *= 2
	}
	rows := max(size/cols, 1)
	return kernels.LaunchSwiGLU(s, tilego.Grid{cdiv(n['m'], rows), cdiv(n['n'], cols)}, out, gate, up, rows, cols)
}

// Transpose sets the matrix out to the transpose of in.
func Transpose[T tilego.Element](s *tilego.Stream, out, in *tilego.Tensor[T]) error {
	n := sizes{}
	if err := cmp.Or(match(n, "in", in, "mn"), match(n, "out", out, "nm")); err != nil {
		return fmt.Errorf("ops.Transpose: %w", err)
	}
	const side = 64
	if cdiv(n['m'], side) > maxMinorAxis { // the same copy, seen with the long axis last
		out, _ = out.Permute(1, 0)
		in, _ = in.Permute(1, 0)
		n['m'], n['n'] = n['n'], n['m']
	}
	return kernels.LaunchTranspose(s, tilego.Grid{cdiv(n['n'], side), cdiv(n['m'], side)}, out, in, side, side)
}

// maxMinorAxis is the most programs that every GPU takes along the second axis of a grid.
const maxMinorAxis = 65535

// sizes holds the length of each axis that has a letter.
type sizes map[rune]int

// match checks that t has an axis for each letter, as long as any earlier axis with that letter.
func match[T tilego.Element](n sizes, name string, t *tilego.Tensor[T], letters string) error {
	if t == nil {
		return fmt.Errorf("%s is nil", name)
	}
	shape, want := t.Shape(), make([]int, len(letters))
	if len(shape) != len(letters) {
		return fmt.Errorf("%s has shape %v, want rank %d", name, shape, len(letters))
	}
	for axis, letter := range letters {
		if _, known := n[letter]; !known {
			n[letter] = shape[axis]
		}
		want[axis] = n[letter]
	}
	if !slices.Equal(shape, want) {
		return fmt.Errorf("%s has shape %v, want %v", name, shape, want)
	}
	return nil
}

func onGPU[T tilego.Element](t *tilego.Tensor[T]) bool {
	name := t.Device().Info().Name
	return name != "interp" && !strings.HasPrefix(name, "cpu")
}

// choose returns the size that suits t's device.
func choose[T tilego.Element](t *tilego.Tensor[T], cpu, gpu int) int {
	if onGPU(t) {
		return gpu
	}
	return cpu
}

func cdiv(n, d int) int { return (n + d - 1) / d }

// tile returns the power of two from 16 to limit that covers n, if one does.
func tile(n, limit int) int { return min(1<<bits.Len(uint(max(n, 16)-1)), limit) }
