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

// Double fails for a number that is not positive, after as many idle steps as delay says.
func Double(out, in tl.Tensor[int32], delay int32) {
	value := in.Load(0)
	noise := uint32(value)
	for range delay {
		noise = noise*1664525 + 1013904223
	}
	out.Store(int32(noise), 1)
	tl.Assert(value > 0, "%d is not positive", value)
	out.Store(2*value, 0)
}

// Forever ends only if the flag is set.
func Forever(out, flag tl.Tensor[int32]) {
	for tl.AtomicOr(flag.Elem(0), 0) == 0 {
	}
	out.Store(1, 0)
}

// Follow copies the number whose address the table holds.
func Follow(out tl.Tensor[int32], table tl.Tensor[uint64]) {
	out.Store(tl.PtrAt[int32](table.Load(0)).Load(), 0)
}

// Bump adds one to each element of x, and fails if step is 13.
func Bump(x tl.Tensor[int32], step tl.Const) {
	value := x.Load(tl.ProgramID(0))
	x.Store(value+1, tl.ProgramID(0))
	tl.Assert(step != 13 || value < 0, "unlucky")
}

// SwapBytes swaps the two bytes of each element, in inline PTX.
func SwapBytes(x tl.Tensor[uint16]) {
	x.Tiles(3).Store(tl.PTX[uint16]("prmt.b32 $0, $1, 0, 0x2301;", "=r,r", 2, x.Tiles(3).Load(0)), 0)
}

// Lane has PTX that is not plain.
func Lane(x tl.Tensor[uint16]) {
	x.Store(uint16(tl.PTX[int32]("mov.u32 $0, %laneid;", "=r", 1)), 0)
}

// Choose writes through a pointer that starts out unset, and fails if in is not positive.
func Choose(out tl.Ptr[int32], in, flag tl.Tensor[int32]) {
	var to tl.Ptr[int32]
	if flag.Load(0) != 0 {
		to = out
	}
	tl.Assert(in.Load(0) > 0, "%d is not positive", in.Load(0))
	to.Store(1)
}

// Scatter stores 1 at the address that the table holds.
func Scatter(table tl.Tensor[uint64]) {
	tl.PtrAt[int32](table.Load(0)).Store(1)
}

// Place gives each program's element its number, counted from the end.
func Place(out tl.Tensor[int32]) {
	i := tl.ProgramID(0) + tl.NumPrograms(0)*(tl.ProgramID(1)+tl.NumPrograms(1)*tl.ProgramID(2))
	out.Store(tl.NumPrograms(0)*tl.NumPrograms(1)*tl.NumPrograms(2)-i, i)
}
