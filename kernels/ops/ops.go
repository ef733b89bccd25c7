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
