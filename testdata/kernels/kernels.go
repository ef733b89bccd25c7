package kernels

import "github.com/tilego/tilego/tl"

func Scale[T tl.Number](out, in tl.Tensor[T], factor T, block tl.Const) {
	i := tl.ProgramID(0)
	out.Tiles(block).Store(factor*in.Tiles(block).Load(i), i)
}

func Copy(out, in tl.Tensor[int32]) {
	out.Tiles(4, 4).Store(in.Tiles(4, 4).Load(0, 0), 0, 0)
}

// Shift sees its first store through the second argument if the two overlap.
func Shift(out, in tl.Tensor[int32]) {
	out.Tiles(64).Store(in.Tiles(64).Load(0)+1, 0)
	out.Tiles(64).Store(in.Tiles(64).Load(0)+1, 0)
}

func Count(counter tl.Tensor[int32], step int32) {
	tl.AtomicAdd(counter.Elem(0), step)
}

func Positive(x tl.Tensor[int32]) {
	value := x.Load(tl.ProgramID(0))
	tl.Assert(value > 0, "%d is not positive", value)
}

func Say(n int32) {
	tl.Printf("%d from %d", n, tl.ProgramID(0))
}

func Poke(p tl.Ptr[float32], at int32) {
	p.Add(at).Store(1)
}

func Length(out tl.Tensor[int64], x tl.Tensor[uint8]) {
	out.Store(int64(x.Dim(0)), 0)
}

func Ends(out, x tl.Tensor[uint8]) {
	last := x.Dim64(0) - 1
	x.Elem64(last).Store(7)
	out.Tiles(4).Store(x.Tiles(4).Shift64(last-2).Load(0), 0)
}

func Race(x tl.Tensor[int32]) {
	x.Store(tl.ProgramID(0), 0)
}

func Widen[Acc tl.Float](x tl.Tensor[float32]) {
	x.Store(float32(Acc(x.Load(0))), 0)
}

// Spin takes longer the smaller step is, and adds one to x.
func Spin(x tl.Tensor[float32], step tl.Const) {
	tl.StaticAssert(step < 1000, "step is too large")
	sum := x.Load(1)
	for i := int32(0); i < 100000; i += step {
		sum = sum*0.5 + 1
	}
	x.Store(sum, 1)
	x.Store(x.Load(0)+1, 0)
}
