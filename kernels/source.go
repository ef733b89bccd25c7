// Package kernels holds ready-made kernels, which serve as examples of the kernel language too.
//
//	err := kernels.LaunchSoftmax(stream, tilego.Grid{rows}, out, in, cols)
//
// The kernels themselves, such as [Softmax], are compiled from their source and are not for calling. They take tensors of
// any size and any strides. Each says what its grid is; its constants are tile sizes, which change its speed but not its
// result. A launch is refused if its shapes do not match, a row is wider than its tile, its grid is too small, or an output
// overlaps another argument or itself. But an output may be the very same view as the input from which it gets its shape
// (q in attention), except in [Conv2D], [MatMul], [TopK] and [Transpose].
// Package [github.com/tilego/tilego/kernels/ops] has more operations, and picks the grid and the tiles for you.
package kernels

import "io/fs"

//go:generate go run ../cmd/tilego gen

// Source returns the files of the kernels, for [github.com/tilego/tilego.Load].
func Source() fs.FS { return tilegoFiles }
