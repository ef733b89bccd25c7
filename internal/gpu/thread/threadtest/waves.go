package threadtest

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/scalar"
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

// pairedSums has every lane but the first add to one pair of floats of kind k.
func pairedSums(t *target.Target, k ir.Kind) Sample {
	a := answersOfWarp(t, 0, "pair", "out")
	pair := func(n int) int { return int(scalar.FromFloat(k, float64(n)) | scalar.FromFloat(k, float64(-2*n))<<16) }
	cell := a.At(0, a.I32(0), 0)
	a.AtomicPair(ir.Atomic{Update: ir.Add}, k, cell, a.Is(ir.Ne, a.Thread, 0), a.Const(ir.Scalar(ir.I32), uint64(pair(1))))
	a.Barrier()
	a.expect("atomic.pair", a.LoadGlobal(thread.Volatile, ir.I32, 1, cell, nil)[0], func(int) int { return pair(t.WarpSize - 1) })
	return a.sample("pairs."+k.String(), make([]byte, 4))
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
