package kernels

import "github.com/tilego/tilego/tl"

// Conv2D is the convolution of neural networks, with zeros around the image. in is [n, inputs, height, width], weight is
// [outputs, inputs, rows, cols], and out is [n, outputs, outHeight, outWidth]. A program makes bo channels of bw pixels
// of one row, from bi channels at a time. Its grid is {n·outHeight, ⌈outWidth/bw⌉, ⌈outputs/bo⌉}.
func Conv2D[T tl.F16 | tl.BF16 | float32](out, in, weight tl.Tensor[T], padding int32, stride, bo, bi, bw tl.Const) {
	tl.StaticAssert(stride > 0, "stride is %d, want a positive number", stride)
	outSize := func(axis tl.Const) int64 {
		places := in.Dim64(axis) + 2*int64(padding) - weight.Dim64(axis) + 1 // at which the weights fit, with a stride of 1
		return tl.CDiv(max(places, 0), int64(stride))
	}
	tl.AssertShape("weight", weight, weight.Dim64(0), in.Dim64(1))
	tl.AssertShape("out", out, in.Dim64(0), weight.Dim64(0), outSize(2), outSize(3))
	tl.AssertGrid(out.Dim64(0)*out.Dim64(2), tileCount(out.Dim64(3), bw), tileCount(out.Dim64(1), bo))
	tl.AssertApart(out, in, weight)

	image, y := tl.ProgramID(0)/out.Dim(2), tl.ProgramID(0)%out.Dim(2)
	j, o := tl.ProgramID(1), tl.ProgramID(2)
	lines, taps := in.At(image).Permute(1, 0, 2), weight.Permute(2, 3, 0, 1)
	pixels := func(i, dy, dx int32) T {
		line := lines.At(y*stride + dy - padding)
		if stride == 1 {
			return line.Tiles(bi, bw).Shift(0, dx-padding).Load(i, j)
		}
		return line.Load(i*bi+tl.Rows(bi), (j*bw+tl.Cols(bw))*stride+dx-padding)
	}

	acc := tl.Zeros[float32](bo, bw)
	for dy := range taps.Dim(0) {
		for dx := range taps.Dim(1) {
			tap := taps.At(dy, dx).Tiles(bo, bi)
			for i := range tap.Count(1) {
				acc = tl.Dot(tap.Load(o, i), pixels(i, dy, dx), acc)
			}
		}
	}
	out.At(image).Permute(1, 0, 2).At(y).Tiles(bo, bw).Store(T(acc), o, j)
}
