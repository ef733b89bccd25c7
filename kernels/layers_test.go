package kernels_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tool/reference"
	"github.com/tilego/tilego/tilegotest"
)

func TestRMSNorm(t *testing.T) {
	c := newChecker(t, "RMSNorm")
	rmsNorm[float32](c, 5, 781, 781)
	rmsNorm[float32](c, 1, 1, 8)
	rmsNorm[tilego.BF16](c, 3, 63, 64)
}

func rmsNorm[T tilego.Float](c checker, rows, cols, width int) {
	const epsilon = 0.125
	x, weight := tilegotest.Random[T](1, rows, cols), tilegotest.Random[T](2, cols)
	want := eachRow(x.Float64s(), cols, func(row []float64) {
		rms := math.Sqrt(reference.Dot(row, row)/float64(cols) + epsilon)
		for j, w := range weight.Float64s() {
			row[j] *= w / rms
		}
	})
	c.check(label[T](rows, cols), tilego.Grid{cdiv(rows, 2)}, output[T](want, rows, cols), x, weight, epsilon, 2, width)
}

func TestRoPE(t *testing.T) {
	c := newChecker(t, "RoPE")
	rope[float32](c, 5, 24, false)
	rope[float32](c, 5, 24, true)
	rope[tilego.F16](c, 3, 64, false)
}

func rope[T tilego.Float](c checker, heads, d int, interleaved bool) {
	const base = 10000
	positions := []int32{0, 1, 37}
	x := tilegotest.Random[T](1, len(positions), heads, d)
	want := x.Float64s()
	for head := range len(positions) * heads {
		for k := range d / 2 {
			p, q := &want[head*d+k], &want[head*d+k+d/2]
			if interleaved {
				p, q = &want[head*d+2*k], &want[head*d+2*k+1]
			}
			sin, cos := math.Sincos(float64(positions[head/heads]) * math.Pow(base, -2*float64(k)/float64(d)))
			*p, *q = *p*cos-*q*sin, *p*sin+*q*cos
		}
	}
	c.check(label[T](heads, d, interleaved), tilego.Grid{len(positions), cdiv(heads, 4)},
		output[T](want, x.Shape...), x, tilegotest.Values(positions), base, 4, d, interleaved)
}

func TestCrossEntropy(t *testing.T) {
	c := newChecker(t, "CrossEntropy")
	for _, classes := range []int{3, 781} {
		targets := []int32{2, -100, int32(classes - 1)}
		logits := tilegotest.Random[float32](1, len(targets), classes)
		for j := range classes / 2 { // whole blocks that are masked off
			logits.Data[2*classes+j] = float32(math.Inf(-1))
		}
		loss, gradient := make([]float64, len(targets)), logits.Float64s()
		for i, target := range targets {
			row := gradient[i*classes:][:classes]
			reference.Softmax(row)
			if target < 0 {
				clear(row)
				continue
			}
			loss[i] = -math.Log(row[target])
			row[target]--
		}
		c.check(label[float32](classes), tilego.Grid{len(targets)},
			output[float32](loss, len(targets)), logits.Want(gradient).Within(2e-5), logits, tilegotest.Values(targets), 100)
	}
}

func TestTopK(t *testing.T) {
	c := newChecker(t, "TopK")
	topK[float32](c, 781, 5, 27)
	topK[tilego.BF16](c, 300, 8, 56) // few bits make for equals
	topK[float32](c, 1, 1, 4)
}

func topK[T tilego.Float](c checker, cols, k, block int) {
	const rows = 2
	x := tilegotest.Random[T](1, rows, cols)
	var values, columns []float64
	eachRow(x.Float64s(), cols, func(row []float64) {
		order := make([]int, cols)
		for j := range order {
			order[j] = j
		}
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(row[b], row[a]) })
		for _, j := range order[:k] {
			values, columns = append(values, row[j]), append(columns, float64(j))
		}
	})
	c.check(label[T](cols, k), tilego.Grid{rows}, tilegotest.Zeros[T](rows, k).Want(values), tilegotest.Zeros[int32](rows, k).Want(columns), x, k, block)
}

func TestHistogram(t *testing.T) {
	c := newChecker(t, "Histogram")
	const low, high, bins = -1, 2, 12
	for _, n := range []int{0, 63, 2000} {
		x, want := tilegotest.Random[tilego.F16](1, n), make([]float64, bins)
		for _, v := range x.Float64s() {
			if low <= v && v < high {
				want[int((v-low)/(high-low)*bins)]++
			}
		}
		c.check(label[tilego.F16](n), tilego.Grid{3}, tilegotest.Zeros[int32](bins).Want(want), x, low, high, bins, 200)
	}
}

func TestConv2D(t *testing.T) {
	c := newChecker(t, "Conv2D")
	conv2D[float32](c, 1, 1)
	conv2D[tilego.F16](c, 0, 1)
	conv2D[float32](c, 2, 2)
}

func conv2D[T tilego.Float](c checker, padding, stride int) {
	const n, inputs, outputs, height, width, rows, cols, block = 2, 18, 17, 3, 19, 2, 3, 16
	outHeight, outWidth := (height+2*padding-rows)/stride+1, (width+2*padding-cols)/stride+1
	in, weight := tilegotest.Random[T](1, n, inputs, height, width), tilegotest.Random[T](2, outputs, inputs, rows, cols)
	pixels, taps, want := in.Float64s(), weight.Float64s(), make([]float64, n*outputs*outHeight*outWidth)
	for at := range want {
		image, o := at/(outWidth*outHeight*outputs), at/(outWidth*outHeight)%outputs
		for tap, w := range taps[o*inputs*rows*cols:][:inputs*rows*cols] {
			y, x := at/outWidth%outHeight*stride+tap/cols%rows-padding, at%outWidth*stride+tap%cols-padding
			if 0 <= y && y < height && 0 <= x && x < width {
				want[at] += w * pixels[((image*inputs+tap/(rows*cols))*height+y)*width+x]
			}
		}
	}
	c.check(label[T](padding, stride), tilego.Grid{n * outHeight, cdiv(outWidth, block), cdiv(outputs, block)},
		output[T](want, n, outputs, outHeight, outWidth), in, weight, padding, stride, block, block, block)
}
