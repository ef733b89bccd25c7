// Package testdata holds kernels that take the lowering's less common paths.
package testdata

import "github.com/tilego/tilego/tl"

// Fused sets c = relu(a·b + bias) + residual, where a or b may be stored transposed.
func Fused[T tl.F16 | tl.BF16 | float32](c, a, b, bias, residual tl.Tensor[T], bm, bn, bk tl.Const, transA, transB tl.Flag) {
	out := c.Tiles(bm, bn)
	for t := tl.ProgramID(0); t < out.Count(0)*out.Count(1); t += tl.NumPrograms(0) {
		i, j := tl.Swizzle(t, out.Count(0), out.Count(1), 8)
		acc, steps := tl.Zeros[float32](bm, bn), tl.CDiv(a.Dim(1), bk)
		if transA {
			steps = tl.CDiv(a.Dim(0), bk)
		}
		for k := range steps {
			acc = tl.FastDot(tileOf(a, i, k, bm, bk, transA), tileOf(b, k, j, bk, bn, transB), acc)
		}
		acc += float32(tl.ExpandDims(bias.Tiles(bn).Load(j), 0))
		out.Store(T(max(acc, 0)+float32(residual.Tiles(bm, bn).Load(i, j))), i, j)
	}
}

func tileOf[T tl.Float](x tl.Tensor[T], i, j int32, rows, cols tl.Const, transposed tl.Flag) T {
	if transposed {
		return tl.Trans(x.Tiles(cols, rows).Load(j, i))
	}
	return x.Tiles(rows, cols).Load(i, j)
}

// Integers sets c = a·bᵀ.
func Integers(c tl.Tensor[int32], a, b tl.Tensor[int8], bm, bn, bk tl.Const) {
	i, j, acc := tl.ProgramID(0), tl.ProgramID(1), tl.Zeros[int32](bm, bn)
	for k := range tl.CDiv(a.Dim(1), bk) {
		acc = tl.DotInt32(a.Tiles(bm, bk).Load(i, k), tl.Trans(b.Tiles(bn, bk).Load(j, k)), acc)
	}
	c.Tiles(bm, bn).Store(acc, i, j)
}

// Pointers sets c = a·b through tiles of pointers, for sizes that the tiles divide.
func Pointers(c, a, b tl.Ptr[tl.F16], n, depth int32, bm, bn, bk tl.Const) {
	row, col := tl.ProgramID(0)*bm+tl.Rows(bm), tl.ProgramID(1)*bn+tl.Cols(bn)
	left, right := a.Add(row*depth+tl.Cols(bk)), b.Add(tl.Rows(bk)*n+col)
	acc := tl.Zeros[float32](bm, bn)
	for range depth / bk {
		acc = tl.Dot(left.Load(), right.Load(), acc)
		left, right = left.Add(bk), right.Add(bk*n)
	}
	c.Add(row*n + col).Store(tl.F16(acc))
}

// Guarded sets c = a·b, in the programs that have rows.
func Guarded(c, a, b tl.Tensor[tl.F16], bm, bn, bk tl.Const, asserts tl.Flag) {
	i, acc := tl.ProgramID(0), tl.Zeros[float32](bm, bn)
	if i*bm >= c.Dim(0) {
		return
	}
	if asserts {
		tl.Assert(a.Dim(1) == b.Dim(0), "the shapes do not fit")
	}
	for k := range tl.CDiv(a.Dim(1), bk) {
		acc = tl.Dot(a.Tiles(bm, bk).Load(i, k), b.Tiles(bk, bn).Load(k, 0), acc)
	}
	if asserts {
		tl.Assert(tl.IsFinite(acc), "the product overflows")
	}
	c.Tiles(bm, bn).Store(tl.F16(acc), i, 0)
}

// Squares sums the squares of the matrices at p, and leaves its loop where extent ends.
func Squares(c, extent tl.Tensor[tl.F16], p tl.Ptr[tl.F16], n tl.Const) {
	acc := tl.Zeros[float32](n, n)
	for k := range int32(100) {
		if tl.IsNaN(extent.Elem(k).Pad(tl.NaN[tl.F16]()).Load()) {
			c.Tiles(n, n).Store(tl.F16(acc), 0, 0)
			return
		}
		x := p.Add((k*n+tl.Rows(n))*n + tl.Cols(n)).Load()
		acc = tl.Dot(x, x, acc)
	}
}

// Copy copies a matrix.
func Copy[T tl.Element](out, in tl.Tensor[T], rows, width tl.Const) {
	i, j := tl.ProgramID(0), tl.ProgramID(1)
	out.Tiles(rows, width).Store(in.Tiles(rows, width).Load(i, j), i, j)
}

// Accumulate adds x to sum.
func Accumulate[T tl.Float](sum, x tl.Tensor[T], block tl.Const) {
	tl.AtomicAdd(sum.Tiles(block).Elems(0), x.Tiles(block).Load(0), tl.Relaxed)
}

// Routed sets c = a·b, where a table says which tiles of b to take. No launch can prove that it stays inside the table.
func Routed(c, a, b tl.Tensor[tl.F16], start, table tl.Ptr[int32], bm, bn, bk tl.Const) {
	i, first, acc := tl.ProgramID(0), start.Load(), tl.Zeros[float32](bm, bn)
	for k := range tl.CDiv(a.Dim(1), bk) {
		acc = tl.Dot(a.Tiles(bm, bk).Load(i, k), b.Tiles(bk, bn).Load(table.Add(first+k).Load(), 0), acc)
	}
	c.Tiles(bm, bn).Store(tl.F16(acc), i, 0)
}

// Centred takes the mean from the row that an index picks, and counts the programs.
func Centred(out tl.Tensor[float32], rows tl.Ptr[float32], index, count tl.Ptr[int32], width tl.Const) {
	x := rows.Add(index.Load()*width + tl.Arange(width)).Load()
	ticket := tl.AtomicAdd(count, 1, tl.Relaxed)
	out.Tiles(width).Store(x-tl.ReduceSum(x)/float32(width), ticket)
}

// DivideRows divides each row of x by its element of the column y.
func DivideRows(out, x, y tl.Tensor[float32], width tl.Const) {
	i := tl.ProgramID(0)
	out.Tiles(32, width).Store(x.Tiles(32, width).Load(i, 0)/y.Tiles(32, 1).Load(i, 0), i, 0)
}

// DivideInLoop divides each of x by the program's own divisor, signed and unsigned.
func DivideInLoop(out, x, divisors tl.Tensor[int32]) {
	d, row := divisors.Load(tl.ProgramID(0)), out.At(tl.ProgramID(0))
	for i := range x.Dim(0) {
		n := x.Load(i)
		row.Store(n/d, i, 0)
		row.Store(n%d, i, 1)
		row.Store(int32(uint32(n)/uint32(d)), i, 2)
		row.Store(int32(uint32(n)%uint32(d)), i, 3)
	}
}

// DivideByQuotients divides each of x by each of x over d.
func DivideByQuotients(out, x tl.Tensor[uint32], d uint32) {
	for i := range x.Dim(0) {
		quotient := x.Load(i) / d
		for j := range x.Dim(0) {
			out.Store(x.Load(j)/quotient, i, j)
		}
	}
}

// StoreBetweenDots has a loop like attention's, whose steps store the powers of the step before, two to a tile.
func StoreBetweenDots(powers, out tl.Tensor[float32], a, b tl.Tensor[tl.F16], n int32) {
	tl.AssertApart(powers, a, b, out)
	q, sum, last := a.Tiles(64, 64).Load(0, 0), tl.Zeros[float32](64, 64), tl.Zeros[float32](64, 64)
	for k := range n {
		x := tl.Dot(q, tl.Trans(b.Tiles(64, 64).Load(k, 0)), float32(0))
		if k%4 != 3 {
			powers.Tiles(64, 64).Store(last, k/2, 0)
		}
		last = tl.FastExp2(x)
		sum = tl.Dot(tl.F16(last), b.Tiles(64, 64).Load(k, 1), sum)
	}
	out.Tiles(64, 64).Store(sum, 0, 0)
}

// Restamp stores each step's number in one of two tiles. Every third lies so many rows further on.
func Restamp(out tl.Tensor[int32], apart tl.Flag, shift tl.Const) {
	if apart {
		tl.AssertApart(out)
	}
	for i := range out.Dim(0) / 16 {
		tiles := out.Tiles(48, 32)
		if shift != 0 {
			tiles = tiles.Shift(i%3/2*shift, 0)
		}
		tiles.Store(i, i%2, 0)
	}
}
