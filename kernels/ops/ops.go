// Package ops runs the kernels of package kernels as plain calls, which check shapes and pick their own grids and tiles.
//
//	err := ops.MatMul(stream, c, a, b) // queues c = a·b
//
// Tensors may have any strides. An operation works in place if its output is the same view as x or y in Add, gate or up in
// SwiGLU, q in Attention, or in in the operations on rows. An output that shares an element with an input in any other way,
// or whose own elements overlap, is an error.
//
// Floats are computed in float32, except by Add, CumSum and Transpose. The tiles come from rules of thumb: to get the most
// from one shape on one device, tune the kernel itself.
package ops

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
)

// Number is any element but a truth value.
type Number interface {
	tilego.Float | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Add sets out = x + y for vectors.
func Add[T Number](s *tilego.Stream, out, x, y *tilego.Tensor[T]) error {
	n, err := check("Add", arg("out", out, "n"), arg("x", x, "n"), arg("y", y, "n"))
	if err != nil {
		return err
	}
	block := choose(x, 16384, 1024)
	return kernels.LaunchAdd(s, tilego.Grid{cdiv(n['n'], block)}, out, x, y, block)
}

// SwiGLU sets out = gate·sigmoid(gate)·up for matrices.
func SwiGLU[T tilego.Float](s *tilego.Stream, out, gate, up *tilego.Tensor[T]) error {
	n, err := check("SwiGLU", arg("out", out, "mn"), arg("gate", gate, "mn"), arg("up", up, "mn"))
	if err != nil {
		return err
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
	n, err := check("Transpose", arg("out", out, "nm"), arg("in", in, "mn"))
	if err != nil {
		return err
	}
	const side = 64
	if cdiv(n['m'], side) > maxMinorAxis { // the same copy, seen with the long axis last
		out, _ = out.Permute(1, 0)
		in, _ = in.Permute(1, 0)
		n['m'], n['n'] = n['n'], n['m']
	}
	return kernels.LaunchTranspose(s, tilego.Grid{cdiv(n['n'], side), cdiv(n['m'], side)}, out, in, side, side)
}
