// Package pointers has kernels as they are ported from Triton. With paged, each finds its rows through a table, so that
// no launch can prove its accesses right.
package pointers

import "github.com/tilego/tilego/tl"

// Softmax takes a row of n elements in each program.
func Softmax[T tl.Float](out, in tl.Ptr[T], table tl.Ptr[int32], n int32, width tl.Const, paged tl.Flag) {
	row, i := tl.ProgramID(0), tl.Arange(width)
	if paged {
		row = table.Add(row).Load()
	}
	x := float32(in.Add(row*n + i).Mask(i < n).Pad(-tl.Inf[T]()).Load())
	e := tl.Exp(x - tl.ReduceMax(x))
	out.Add(row*n + i).Mask(i < n).Store(T(e / tl.ReduceSum(e)))
}

// Product sets c = a·b, for row-major matrices of shapes [m, k] and [k, n].
func Product[T tl.F16 | float32](c, a, b tl.Ptr[T], table tl.Ptr[int32], m, n, k int32, bm, bn, bk tl.Const, paged tl.Flag) {
	i, j := tl.Swizzle(tl.ProgramID(0), tl.CDiv(m, bm), tl.CDiv(n, bn), 8)
	rows, cols := i*bm+tl.Rows(bm), j*bn+tl.Cols(bn)
	if paged {
		rows = table.Add(rows).Mask(rows < m).Pad(m).Load()
	}
	left, right := a.Add(rows*k+tl.Cols(bk)).Mask(rows < m), b.Add(tl.Rows(bk)*n+cols).Mask(cols < n)
	acc := tl.Zeros[float32](bm, bn)
	for done := int32(0); done < k; done += bk {
		acc = tl.Dot(left.Mask(tl.Cols(bk) < k-done).Load(), right.Mask(tl.Rows(bk) < k-done).Load(), acc)
		left, right = left.Add(bk), right.Add(bk*n)
	}
	c.Add(rows*n + cols).Mask(rows < m && cols < n).Store(T(acc))
}
