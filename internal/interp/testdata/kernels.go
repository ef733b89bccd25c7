// Package kernels holds what the interpreter's tests run. Their messages name lines of this file.
package kernels

import "github.com/tilego/tilego/tl"

func PastTheEnd(x tl.Ptr[int32]) {
	x.Add(tl.ProgramID(0)*8 + tl.Cols(8)).Store(1)
}

func BeforeTheStart(x tl.Ptr[int32]) {
	x.Store(x.Add(-3).Load())
}

func Endless(x tl.Ptr[int32]) {
	for x.Load() == 0 {
	}
}

func Assembly(x tl.Ptr[int32]) {
	x.Store(tl.PTX[int32]("mov.u32 $0, %laneid;", "=r", 1))
}

func Reports(x tl.Ptr[int32]) {
	tl.Printf("at %d", tl.ProgramID(0)*2+tl.Cols(2))
	tl.Assert(tl.ProgramID(0) < 1, "program %d is too late", tl.ProgramID(0))
}

func TwoStores(x tl.Ptr[int32]) {
	x.Add(tl.ProgramID(0) + tl.Cols(2)).Store(1)
}

func ReadsNeighbour(x tl.Ptr[int32]) {
	next := x.Add(tl.ProgramID(0) + 1).Load()
	x.Add(tl.ProgramID(0)).Store(next)
}

func ClearsThenAdds(x tl.Ptr[int32]) {
	if tl.ProgramID(0) == 0 {
		x.Store(0)
	}
	tl.AtomicAdd(x, 1, tl.Relaxed)
}

func locked(x tl.Ptr[int32], take, give tl.AtomicOption) {
	for tl.AtomicCAS(x, 0, 1, take) != 0 {
	}
	x.Add(1).Store(x.Add(1).Load() + 1)
	tl.AtomicSwap(x, 0, give)
}

func Lock(x tl.Ptr[int32])          { locked(x, tl.Acquire, tl.Release) }
func LockNoAcquire(x tl.Ptr[int32]) { locked(x, tl.Relaxed, tl.Release) }
func LockNoRelease(x tl.Ptr[int32]) { locked(x, tl.Acquire, tl.Relaxed) }

func LastFinishes(x tl.Ptr[int32]) {
	x.Add(2 + tl.ProgramID(0)).Store(1)
	if tl.AtomicAdd(x, 1, tl.AcqRel) == tl.NumPrograms(0)-1 {
		x.Add(1).Store(tl.ReduceSum(x.Add(2 + tl.Cols(4)).Load()))
	}
}

func WritesAfterRelease(x tl.Ptr[int32]) {
	tl.AtomicAdd(x, 1, tl.AcqRel)
	x.Add(1).Store(1)
}

func SharedReads(x tl.Ptr[int32]) {
	x.Add(1 + tl.ProgramID(0)).Store(x.Load())
}

func Traced(x tl.Ptr[int32]) {
	at := x.Add(tl.Rows(2)*2 + tl.Cols(2))
	half := float32(tl.ProgramID(0)*300+tl.Cols(300)) / 2
	for i := range int32(2) {
		at.Store(i + int32(tl.ReduceMax(half)))
	}
}
