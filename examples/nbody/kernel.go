package main

import "github.com/tilego/tilego/tl"

// vector holds a tile for each coordinate.
type vector [3]float32

func (v vector) plus(scale float32, w vector) (sum vector) {
	for k := range v {
		sum[k] = v[k] + scale*w[k]
	}
	return sum
}

func (v vector) squaredLength() float32 { return v[0]*v[0] + v[1]*v[1] + v[2]*v[2] }

// load reads block i of vectors from a tensor of shape [3, n].
func load(t tl.Tensor[float32], i int32, block tl.Const) (v vector) {
	for k := range v {
		v[k] = t.At(int32(k)).Tiles(block).Load(i)
	}
	return v
}

func (v vector) store(t tl.Tensor[float32], i int32, block tl.Const) {
	for k, coordinate := range v {
		t.At(int32(k)).Tiles(block).Store(coordinate, i)
	}
}

// Step advances bodies under their own gravity by the time dt. It updates velocity in place, and writes the new positions
// to next. All three are [3, n]. softening is added to every squared distance, and is positive. Its grid is {⌈n/block⌉}.
func Step(next, position, velocity, mass tl.Tensor[float32], dt, softening float32, block, others tl.Const) {
	n := mass.Dim64(0)
	tl.AssertShape("next", next, 3, n)
	tl.AssertShape("position", position, 3, n)
	tl.AssertShape("velocity", velocity, 3, n)
	tl.AssertApart(next, position, velocity, mass)
	tl.AssertApart(velocity, position, mass)
	tl.Assert(softening > 0, "softening is %g, want a positive number", softening)
	tl.AssertGrid(tl.CDiv(n, int64(block)))

	i := tl.ProgramID(0)
	own := load(position, i, block)
	pull := tl.Broadcast(vector{}, others, block)
	for j := range mass.Tiles(others).Count(0) {
		apart := tl.ExpandDims(load(position, j, others), 1).plus(-1, tl.ExpandDims(own, 0))
		near := tl.Rsqrt(apart.squaredLength() + softening)
		weight := tl.ExpandDims(mass.Tiles(others).Load(j), 1) // past the last body it is zero
		pull = pull.plus(weight*near*near*near, apart)
	}
	acceleration := tl.Reduce(pull, func(a, b vector) vector { return a.plus(1, b) }, 0)
	speed := load(velocity, i, block).plus(dt, tl.Squeeze(acceleration, 0))
	speed.store(velocity, i, block)
	own.plus(dt, speed).store(next, i, block)
}
