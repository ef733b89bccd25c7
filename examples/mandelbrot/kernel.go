package main

import "github.com/tilego/tilego/tl"

// Mandelbrot counts, up to limit, the steps for which each pixel's orbit stays within radius 2. Pixel (0, 0) is the
// point (left, top). A program stops as soon as all its pixels have escaped. Its grid is {⌈width/cols⌉, ⌈height/rows⌉}.
func Mandelbrot(steps tl.Tensor[int32], left, top, pixel float64, limit int32, rows, cols tl.Const) {
	tiles := steps.Tiles(rows, cols)
	tl.AssertGrid(int64(tiles.Count(1)), int64(tiles.Count(0)))

	j, i := tl.ProgramID(0), tl.ProgramID(1)
	re, im := left+pixel*float64(j*cols+tl.Cols(cols)), top-pixel*float64(i*rows+tl.Rows(rows))

	x, y := tl.Zeros[float64](rows, cols), tl.Zeros[float64](rows, cols)
	inside, count := tl.Full(true, rows, cols), tl.Zeros[int32](rows, cols)
	for range limit {
		x, y = x*x-y*y+re, 2*x*y+im
		inside = inside && x*x+y*y <= 4
		if !tl.Any(inside) {
			break
		}
		count = tl.Where(inside, count+1, count)
	}
	tiles.Store(count, i, j)
}
