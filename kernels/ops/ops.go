// Package ops is a library of operations on tensors, for every device. Each checks its shapes, chooses its own tiles, and queues
// its work on the stream that is its first argument.
//
//	err := ops.MatMul(stream, c, a, b) // queues c = a·b
//
// Tensors may have any strides. An operation works in place if its output is the same view as x or y in Add, gate or up in
// SwiGLU, q in Attention, a product's Bias, or the input of Copy, RoPE or an operation on rows. An output that shares an element
// with an input in any other way, or whose own elements overlap, is an error.
//
// Floats are computed in float32, except by Add and CumSum, and in products, convolutions and reductions of float64.
// Scratch memory comes from the stream's pool; see [tilego.Empty].
package ops

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tiling"
)

// Number is any element but a truth value.
type Number interface {
	tilego.Float | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// tile returns the power of two from 16 to limit that covers n, if one does.
func tile(n, limit int) int { return min(max(tiling.Cover(n), 16), limit) }

// Add sets out = x + y for vectors.
func Add[T Number](s *tilego.Stream, out, x, y *tilego.Tensor[T]) error {
	return plain("Add", s, list{out, x, y}, func(c *call) {
		to, first, second := arrayOf("out", out), arrayOf("x", x), arrayOf("y", y)
		if c.alike(1, first, second, to) && c.apart(to, 2, first, second) {
			block := c.choose(16384, 1024)
			c.launchSimple("Add", tilego.Grid{cdiv(to.len(), block)}, 0, to, first, second, block)
		}
	})
}

// alike requires arrays of one shape and the given rank.
func (c *call) alike(rank int, first array, others ...array) bool {
	c.ranked(rank, rank, first)
	for _, a := range others {
		c.shaped(a, first.shape...)
	}
	return c.err == nil
}

// SwiGLU sets out = gate·sigmoid(gate)·up for matrices.
func SwiGLU[T tilego.Float](s *tilego.Stream, out, gate, up *tilego.Tensor[T]) error {
	return plain("SwiGLU", s, list{out, gate, up}, func(c *call) {
		to, first, second := arrayOf("out", out), arrayOf("gate", gate), arrayOf("up", up)
		if !c.alike(2, first, second, to) || !c.apart(to, 2, first, second) {
			return
		}
		m, n, size := first.dim(0), first.dim(1), c.choose(4096, 1024)
		cols := tile(n, size)
		rows := max(size/cols, 1)
		c.launchSimple("SwiGLU", tilego.Grid{cdiv(m, rows), cdiv(n, cols)}, 0, to, first, second, rows, cols)
	})
}

// Transpose sets the matrix out to the transpose of in.
func Transpose[T tilego.Element](s *tilego.Stream, out, in *tilego.Tensor[T]) error {
	return plain("Transpose", s, list{out, in}, func(c *call) {
		to, from := arrayOf("out", out), arrayOf("in", in)
		if !c.ranked(2, 2, from) || !c.shaped(to, from.dim(1), from.dim(0)) || !c.apart(to, 0, from) {
			return
		}
		const side = 64
		c.launchSimple("Transpose", tilego.Grid{cdiv(from.dim(1), side), cdiv(from.dim(0), side)}, 0, to, from, side, side)
	})
}

// RoPE applies the rotary position embedding to in, which is [tokens, heads, size] like out. Pair k of each head turns by the
// token's position times base^(−2k/size). A pair is elements 2k and 2k+1 if interleaved, and else k and k + size/2.
func RoPE[T tilego.Float](s *tilego.Stream, out, in *tilego.Tensor[T], positions *tilego.Tensor[int32], base float32, interleaved bool) error {
	return plain("RoPE", s, list{out, in, positions, base, interleaved}, func(c *call) {
		y, x, places := arrayOf("out", out), arrayOf("in", in), arrayOf("positions", positions)
		if !c.alike(3, x, y) || !c.shaped(places, x.dim(0)) ||
			!c.require(x.dim(2)%2 == 0 && x.dim(2) <= maxHead, "a head has %d elements, want an even number up to %d", x.dim(2), maxHead) || x.len() == 0 {
			return
		}
		heads := min(tiling.Cover(x.dim(1)), 4096/tiling.Cover(x.dim(2)))
		c.launchSimple("RoPE", tilego.Grid{x.dim(0), cdiv(x.dim(1), heads)}, 0, y, x, places, base, heads, x.dim(2), interleaved)
	})
}
