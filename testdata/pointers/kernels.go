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
	const group = 8
	id, perGroup := tl.ProgramID(0), group*tl.CDiv(n, bn)
	first := id / perGroup * group
	height := min(tl.CDiv(m, bm)-first, group)
	i, j := first+id%perGroup%height, id%perGroup/height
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

// Banded is a persistent product of tensors, c = a·bᵀ, that goes through bands of rows. With paged, their height is in a table.
func Banded(c, a, b tl.Tensor[tl.F16], table tl.Tensor[int32], bm, bn, bk tl.Const, paged tl.Flag) {
	left, right, out := a.Tiles(bm, bk), b.Tiles(bn, bk), c.Tiles(bm, bn)
	rows, cols, group := out.Count(0), out.Count(1), int32(8)
	if paged {
		group = table.Load(0)
	}
	for t := tl.ProgramID(0); t < rows*cols; t += tl.NumPrograms(0) {
		first, inBand := t/(group*cols)*group, t%(group*cols)
		height := min(rows-first, group)
		i, j := first+inBand%height, inBand/height
		acc := tl.Zeros[float32](bm, bn)
		for k := range left.Count(1) {
			acc = tl.Dot(left.Load(i, k), tl.Trans(right.Load(j, k)), acc)
		}
		out.Store(tl.F16(acc), i, j)
	}
}
