// Package safety has kernels that stray. A comment marks the line at which each does.
package safety

import "github.com/tilego/tilego/tl"

// Each of these writes only to p[0:40] if by is 0, and leaves p if it is large, or negative. The tensor table holds by too,
// where no launch can see it.

func Store(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	p.Add(tl.ProgramID(0)*20 + tl.Arange(20) + by).Store(1) // Store
}

func Load(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	i := tl.ProgramID(0)*20 + tl.Arange(20)
	p.Add(i).Store(p.Add(i + by).Load()) // Load
}

func Scalar(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	p.Add(tl.ProgramID(0)*39 + table.Load(0)).Store(1) // Scalar
}

func Scatter(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	i := tl.ProgramID(0)*20 + tl.Arange(20)
	p.Add(i + table.Load(i%2)).Store(1) // Scatter
}

func Far(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	p.Add64(int64(tl.ProgramID(0)*20+tl.Arange(20)) + int64(by)<<29).Store(1) // Far
}

// astray is 1 unless by is 0. An address wraps after 1<<62 elements of int32.
func astray(by int32) int64 { return int64(min(uint32(by), 1)) }

func Wrap(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	p.Add64(astray(by) << 62).Add(tl.ProgramID(0)).Store(1) // Wrap
}

func WrapAtLaunch(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	p.Add64(astray(by) << 61).Add64(astray(by) << 61).Store(1) // WrapAtLaunch
}

func WrapTile(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	i := int64(tl.Arange(4))
	p.Add64(1 << 62).Add64(i*astray(table.Load(0))<<62 + i - 1<<62).Store(1) // WrapTile
}

func WrapScalar(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	p.Add64(astray(table.Load(0)) << 62).Add(tl.Arange(40)).Store(1) // WrapScalar
}

func WrapLoop(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	q := p.Add(tl.Arange(40))
	for i := int32(0); i < 64+table.Load(2); i += 4 {
		q = q.Add64(astray(table.Load(0)) << 58)
	}
	q.Store(1) // WrapLoop
}

func WrapEither(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	q := table.Base()
	if table.Load(1) == by {
		q = p.Add64(astray(by) << 62)
	}
	q.Store(1) // WrapEither
}

func WrapStride(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	tl.TensorOf(p, []int64{2, 8}, []int64{astray(by)<<62 + 8, 1}).Tiles(2, 8).Store(1, 0, 0) // WrapStride
}

func Atomic(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	tl.AtomicAdd(p.Add(tl.Arange(40)+by), 1) // Atomic
}

func Swap(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	tl.AtomicCAS(p.Add(tl.ProgramID(0)*39+by), 7, 1) // Swap
}

func Walk(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	q := p.Add(tl.ProgramID(0)*20 + tl.Arange(4))
	for range 5 {
		q.Store(1) // Walk
		q = q.Add(4 + 2*by)
	}
}

func Described(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	tl.TensorOf(p.Add(by), []int64{5, 8}, []int64{8, 1}).Tiles(4, 8).Store(1, tl.ProgramID(0), 0) // Described
}

func Either(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	q := table.Base()
	if table.Load(1) == by {
		q = p
	}
	q.Add(tl.ProgramID(0)*20 + tl.Arange(20) + by).Store(1) // Either
}

func Base(p, table tl.Tensor[int32], by int32) {
	p.Base().Add(tl.ProgramID(0)*20 + tl.Arange(20) + by).Store(1) // Base
}

func Row(p, table tl.Tensor[int32], by int32) {
	p.Elem(tl.ProgramID(0)*20 + tl.Arange(20)).Add(by).Store(1) // Row
}

func Within(p, table tl.Tensor[int32], by int32) {
	p.Store(1, tl.Within(tl.ProgramID(0)*39+table.Load(0), 0, 39)) // Within
}

func WithinTile(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	i := tl.ProgramID(0)*20 + tl.Arange(20)
	p.Add(tl.Within(i+table.Load(i%2), 0, 39)).Store(1) // WithinTile
}

func Multiple(p, table tl.Tensor[int32], by int32) {
	start := tl.MultipleOf(tl.ProgramID(0)*32+table.Load(0), 8) // Multiple
	p.Store(1, start+tl.Arange(8))
}

func Contiguous(p, table tl.Tensor[int32], by int32) {
	i := tl.Arange(8)
	p.Store(1, tl.Contiguous(tl.ProgramID(0)*32+i+i*table.Load(0), 8)) // Contiguous
}

func Repeated(p, table tl.Tensor[int32], by int32) {
	i := tl.Arange(8)
	p.Store(1, tl.ProgramID(0)*32+i+tl.Repeated(i*table.Load(0), 8)) // Repeated
}

func Divide(p, table tl.Tensor[int32], by int32) {
	p.Store(7/tl.Where(table.Load(0) == 0, int32(1), 0), tl.ProgramID(0)) // Divide
}

func Remainder(p, table tl.Tensor[int32], by int32) {
	p.Store(int32(7%tl.Where(by == 0, uint64(1), 0)), tl.ProgramID(0)) // Remainder
}

func Item(p, table tl.Tensor[int32], by int32) {
	p.Store(tl.Item(tl.Arange(8), tl.ProgramID(0)*7+table.Load(0)), tl.ProgramID(0)) // Item
}

func Search(p tl.Ptr[int32], table tl.Tensor[int32], by int32) {
	q := p
	for q.Load() != 7+by { // Search
		q = q.Add(1)
	}
}

// Idle has loops that do nothing, and never end if x holds 0.
func Idle(out, x tl.Tensor[int32], form tl.Const) {
	a := x.Load(0)
	switch form {
	case 0:
		if a == 0 {
			for {
			}
		}
	case 1:
		for a != 1 {
			a *= 2
		}
	case 2:
		for i := int32(0); i < 8; i += a {
		}
	case 3:
		for range a + 2 {
			for x.Load(0) == 0 {
			}
		}
	case 4:
		for v := tl.Arange(64) * a; tl.ReduceMax(v) < 99; {
			v *= 2
		}
	case 5:
		for i := range a + 2 {
			for a == 0 {
			}
			if i >= a {
				break
			}
		}
	}
	out.Store(1, 0)
}

// Padding divides by zero and gathers out of range in some elements of tiles.
func Padding(out, in tl.Tensor[int32]) {
	x := in.Tiles(4).Load(0)
	out.Tiles(4).Store(7/x, 0)
	out.Tiles(4).Store(7%x, 1)
	out.Tiles(4).Store(tl.Gather(tl.Arange(4)+100, x, 0), 2)
	out.Tiles(4).Store(tl.Gather(in.Base().Add(tl.Arange(4)), x, 0).Load(), 3)
}

// Rows has preconditions. The one under an if applies only where that does.
func Rows(x tl.Tensor[int32], scale float32, wide bool, width tl.Const) {
	tl.Assert(int64(tl.NumPrograms(0))*int64(width) >= x.Dim64(0), "%d programs are too few", tl.NumPrograms(0))
	tl.Assert(scale > 0, "scale is %v", scale)
	if wide {
		tl.Assert(x.Dim(0) >= width, "%d elements are not wide", x.Dim(0))
	}
	if tl.ProgramID(0)*width >= x.Dim(0) {
		return
	}
	tl.Assert(scale <= 9, "scale is over 9")
	x.Tiles(width).Store(1, tl.ProgramID(0))
}

// Indirect has a precondition that is no plain comparison of its arguments. It fails if n is 8, and holds if n is 3.
func Indirect(x tl.Tensor[int32], n int32, form tl.Const) {
	ones := func(n int32) (count int32) {
		for ; n != 0; n &= n - 1 {
			count++
		}
		return count
	}
	switch form {
	case 0:
		tl.Assert(n < 8, "n is %d in program %d", n, tl.ProgramID(0))
	case 1:
		tl.Assert(tl.Arange(16)*tl.Arange(16) != 2*n, "n is %d", n)
	case 2:
		tl.Assert(tl.ReduceSum(tl.Rows(2)*n+tl.Cols(4)) < 40, "n is %d", n)
	case 3:
		tl.Assert(ones(n) > 1, "n is %d", n)
	case 4:
		for i := range n {
			x.Store(x.Load(tl.ProgramID(0))+1, tl.ProgramID(0))
			tl.Assert(i != 5, "n is %d", n)
		}
	case 5:
		for i := range n {
			tl.Assert(n < 8, "n is %d", n)
			if x.Load(i+2) == 0 {
				break
			}
		}
	case 6:
		for {
			tl.Assert(n < 8, "n is %d", n)
			if x.Load(2) == 0 {
				break
			}
		}
	case 7:
		tl.Assert(tl.Log(float32(n)) < 2, "n is %d", n)
	case 8:
		for i := range tl.NumPrograms(0) {
			if i == n {
				return
			}
		}
		if tl.ProgramID(0) < n && ones(n) == 1 {
			tl.Assert(n < 8, "n is %d", n)
		}
	case 9:
		if x.Load(2) == 0 {
			x.Store(1, tl.ProgramID(0))
		}
		tl.Assert(ones(n+tl.NumPrograms(0)-2) > 1, "n is %d", n)
	}
}

// Excused has an assertion that is false, and that no program reaches if x holds 0.
func Excused(x tl.Tensor[int32], n int32, form tl.Const) {
	switch form {
	case 0:
		if x.Load(0) == 0 {
			return
		}
	case 1:
		for i := range n {
			if x.Load(i) == 0 {
				return
			}
		}
	case 2:
		for i := range n {
			if x.Load(i) == 0 {
				n = 0
				break
			}
			tl.Assert(i < 0, "reached")
		}
	case 3:
		for range 1 - x.Load(0) {
			n = 0
		}
	}
	tl.Assert(tl.Arange(4) >= n, "reached")
}

// Stuck fails while it holds a lock.
func Stuck(lock tl.Ptr[int32], count tl.Tensor[int32]) {
	for tl.AtomicCAS(lock, 0, 1, tl.Acquire) != 0 {
	}
	n := count.Load(0)
	tl.Assert(n < 2, "the count is %d", n)
	count.Store(n+1, 0)
	tl.AtomicSwap(lock, 0, tl.Release)
}

// Never would load far outside p, if its loop ran.
func Never(p tl.Ptr[int32], n int32) {
	far, sum := tl.TensorOf(p, []int64{2, 4}, []int64{1 << 40, 1}).Tiles(1, 4), tl.Zeros[int32](1, 4)
	for i := range n {
		sum += far.Load(1, 0) * i
	}
	p.Store(tl.ReduceSum(sum))
}

func Ones(x tl.Tensor[int32], block tl.Const) { x.Tiles(block).Store(1, tl.ProgramID(0)) }

// Wait waits for a value that never comes.
func Wait(x tl.Ptr[int32]) {
	for tl.AtomicAdd(x, 0) != -1 {
	}
}
