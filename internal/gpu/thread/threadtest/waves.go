package threadtest

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// butterflies shuffles by every constant, for which a writer may have an instruction each.
func butterflies(t *target.Target) Sample {
	a := answersOfWarp(t, 0, "out")
	for n := range t.WarpSize {
		a.expect(fmt.Sprint("shuffle.xor by ", n), a.Shuffle(thread.ShuffleXor, a.Thread, a.I32(n)), func(lane int) int { return lane ^ n })
	}
	a.expect("shuffle.index of a constant", a.Shuffle(thread.ShuffleIndex, a.Thread, a.I32(t.WarpSize+3)), func(int) int { return 3 })
	return a.sample("butterflies")
}

func answersOfWarp(t *target.Target, sharedBytes int, params ...string) *answers {
	return &answers{Builder: New(1, sharedBytes, params...), lanes: t.WarpSize}
}

// traps has sequences that an optimising assembler has got wrong.
func traps(t *target.Target) Sample {
	const middle, start = 128, 126
	a := answersOfWarp(t, 0, "bytes", "out")
	input := make([]byte, 2*middle)
	for i := range input {
		input[i] = byte(i)
	}
	base := a.At(0, a.I32(0), middle)
	first := a.Convert(ir.OpZExt, a.LoadGlobal(0, ir.I8, 1, a.At(0, a.I32(0), start), nil)[0], ir.I32)
	for step := range 4 {
		index := a.Convert(ir.OpNarrow, a.With(ir.OpAdd, first, step), ir.I8)
		loaded := a.LoadGlobal(thread.ReadOnly, ir.I8, 1, a.Arith(ir.OpAddPtr, base, index), nil)[0]
		a.expect("a load at an index that wraps", loaded, func(int) int { return middle + int(int8(start+step)) })
	}
	if t.Converts(ir.F16) {
		half := func(n *ir.Value) *ir.Value {
			return a.Convert(ir.OpFConvert, a.Convert(ir.OpFConvert, a.Convert(ir.OpSToF, n, ir.F32), ir.F16), ir.F32)
		}
		product := a.Arith(ir.OpMul, half(a.Arith(ir.OpNeg, first)), half(a.With(ir.OpSub, first, start)))
		a.expect("a rounded product that is -0", a.Convert(ir.OpFConvert, product, ir.F16), func(int) int { return 0x8000 })
	}
	return a.sample("traps", input)
}

// linearCopies copies runs of bytes in the reverse order of lanes, with zeros in lane 3.
func linearCopies(t *target.Target, bytes int) Sample {
	const start = 64
	a := answersOfWarp(t, start+t.WarpSize*bytes, "bytes", "out")
	last := t.WarpSize - 1
	a.LinearCopy(bytes, a.I32(start), a.At(0, a.Linear(a.Thread, -bytes, last*bytes), 0), a.Is(ir.Ne, a.Thread, 3))
	a.AsyncCommit()
	a.AsyncWait(0)
	input := make([]byte, t.WarpSize*bytes)
	for lane := range t.WarpSize {
		input[(last-lane)*bytes+bytes-1] = byte(lane - 3)
	}
	input[(last-3)*bytes+bytes-1] = 99
	a.expect("linear.copy", a.LoadShared(ir.I8, 1, a.Linear(a.Thread, bytes, start+bytes-1), nil)[0], func(lane int) int { return lane - 3 })
	return a.sample(fmt.Sprint("linear.", bytes), input)
}

// columns reads the columns of matrices whose elements are their own indices.
func columns(t *target.Target) Sample {
	a := answersOfWarp(t, 8*t.WarpSize, "out")
	mine, pair := a.Linear(a.Thread, 8, 0), func(low, high int) int { return low | high<<16 }
	a.StoreShared(mine, nil, a.Linear(a.Thread, pair(4, 4), pair(0, 1)), a.Linear(a.Thread, pair(4, 4), pair(2, 3)))
	a.SyncWarp()
	for i, word := range a.LoadColumn(mine) {
		a.expect("column.load", word, func(lane int) int {
			first := lane/16*64 + 32*i + lane%16
			return pair(first, first+16)
		})
	}
	return a.sample("columns")
}
