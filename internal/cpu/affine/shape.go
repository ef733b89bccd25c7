// Package affine finds where the indices and pointers of a tile are affine functions of its coordinates.
//
// Given
//
//	%i = iota<1> : i32[4, 64]
//	%p = addptr %base, %i : ptr<f32>[4, 64]
//
// %p has a [Slope] of 0 along axis 0 and of 4 bytes along axis 1. So one scalar address stands for a whole row, and a load
// through %p needs no gather. An op that only rearranges a tile, such as a slice or a transposition, has a [Map] instead.
//
// A slope may be guarded: it then holds over a run of elements, whose length is known only when the kernel runs. That is
// because Triton kernels index with i % n and i / n for an n that is an argument.
package affine

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Squeeze returns the sizes of a shape that exceed 1. Indices, slopes and strides count only those axes, so that a reshape
// which adds or drops the others changes nothing. Vectors lie along the last of them, and a row is a run along that axis.
func Squeeze(shape ir.Shape) []int {
	return slices.DeleteFunc(shape.Dims(), func(size int) bool { return size == 1 })
}

// SqueezedAxis returns the place of an axis among those that [Squeeze] leaves, or -1 if its size is 1.
func SqueezedAxis(shape ir.Shape, axis int) int {
	if shape.Dim(axis) == 1 {
		return -1
	}
	place := 0
	for before := range axis {
		if shape.Dim(before) > 1 {
			place++
		}
	}
	return place
}

// IsSingle reports whether v has one element, and so is held in a scalar.
func IsSingle(v *ir.Value) bool { return v.Type.Shape.Size() == 1 }

// Direction is a step through a tile: By elements along a squeezed axis. The zero Direction stays on one element.
type Direction struct{ Axis, By int }

// AlongRows returns the step from one element of a row of v to the next.
func AlongRows(v *ir.Value) Direction {
	if IsSingle(v) {
		return Direction{}
	}
	return Direction{len(Squeeze(v.Type.Shape)) - 1, 1}
}

// WorthTransposing reports whether an axis fills enough of a vector for a transposition by shuffles to beat a gather.
func WorthTransposing(size, lanes int) bool { return 2*size >= lanes }

// ShortRow is the length up to which the work of starting a row counts beside that on its elements.
const ShortRow = 64

// MaxInterleave is the greatest distance between elements, in elements, at which whole vectors and shuffles beat a gather.
const MaxInterleave = 4

// IsInterleaved reports whether elements of a kind that are stride bytes apart have gaps, and lie within MaxInterleave.
func IsInterleaved(stride int, k ir.Kind) bool {
	return stride > k.Bytes() && stride <= MaxInterleave*k.Bytes() && stride%k.Bytes() == 0
}

// Interleaves reports whether op joins a few tiles element by element.
func Interleaves(op *ir.Op) bool {
	if op.Code != ir.OpConcat {
		return false
	}
	shape := op.Result().Type.Shape
	return shape.Stride(op.Axis()) == 1 && shape.Dim(op.Axis()) == len(op.Args) && len(op.Args) <= MaxInterleave
}
