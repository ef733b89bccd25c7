package ops

import (
	"cmp"
	"fmt"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// Quantized is a matrix of weights, [n, k], each of which is (q − zero)·scale for an unsigned q of 4 or 8 bits.
type Quantized struct {
	Bits  int
	Words *tilego.Tensor[uint16] // from [Pack]

	// Each Group of weights along k has a scale and a zero. Group is a multiple of 32, and both tensors are floats of one
	// type and shape [⌈k/Group⌉, n]. Without Zeros, the zero is 8 or 128.
	Group         int
	Scales, Zeros Tensor
}

// Pack returns the Words of a [Quantized] on a device. values has a byte for each q, in row-major order.
func Pack(dev *tilego.Device, bits int, values []uint8, n, k int) (*tilego.Tensor[uint16], error) {
	switch {
	case bits != 4 && bits != 8:
		return nil, fmt.Errorf("ops.Pack: bits is %d, want 4 or 8", bits)
	case n < 0 || k < 0 || len(values) != n*k || k > 0 && len(values)/k != n:
		return nil, fmt.Errorf("ops.Pack: a slice of %d elements does not have shape [%d %d]", len(values), n, k)
	}
	width, runs := wordsInRow(k, bits), 16/bits
	words := make([]uint16, n*width)
	for i, q := range values {
		if int(q)>>bits != 0 {
			return nil, fmt.Errorf("ops.Pack: element %d is %d, which does not fit in %d bits", i, q, bits)
		}
		run := i % k / library.Run
		words[i/k*width+run/runs*library.Run+i%k%library.Run] |= uint16(q) << (run % runs * bits)
	}
	return tilego.FromSlice(dev, words, n, width)
}

func wordsInRow(k, bits int) int { return cdiv(k, library.Run*16/bits) * library.Run }

// QuantizedMatMul sets c = a·wᵀ, for a of shape [m, k] and c of [m, n]. The weights may be rounded to a's type as they are multiplied,
// and never expanded in memory. Of the options it takes Bias, Activation and Tuning.
func QuantizedMatMul[C tilego.Float, T tilego.F16 | tilego.BF16 | float32](
	s *tilego.Stream, c *tilego.Tensor[C], a *tilego.Tensor[T], w Quantized, options ...MatMulOptions,
) error {
	out, x, words, scales, zeros := arrayOf("c", c), arrayOf("a", a), arrayOf("Words", w.Words), arrayOf("Scales", w.Scales), arrayOf("Zeros", w.Zeros)
	return run("QuantizedMatMul", s, list{c, a, w}, options, func(c *call, o MatMulOptions) {
		if !c.ranked(2, 2, x, words) || !c.require(w.Bits == 4 || w.Bits == 8, "Bits is %d, want 4 or 8", w.Bits) ||
			!c.require(w.Group > 0 && w.Group%library.Run == 0, "Group is %d, want a multiple of %d", w.Group, library.Run) {
			return
		}
		m, n, k, bias := x.dim(0), words.dim(0), x.dim(1), arrayOf("Bias", o.Bias)
		if !c.shaped(words, n, wordsInRow(k, w.Bits)) || !c.shaped(scales, cdiv(k, w.Group), n) || !c.floats(scales, bias) ||
			zeros.present() && !(c.shaped(zeros, scales.shape...) && c.require(zeros.elem == scales.elem, "Zeros and Scales differ in type")) ||
			!c.shaped(out, m, n) || !c.broadcasts(bias, m, n) || !c.knows(o.Activation) || !c.counts("rows, columns or terms", m, n, k, w.Group) ||
			!c.require(cmp.Or(o.Scale, 1) == 1 && o.ScaleA == nil && o.ScaleB == nil && !o.Fast, "only Bias, Activation and Tuning apply") ||
			!c.apart(out, 1, bias, x, words, scales, zeros) || out.len() == 0 {
			return
		}
		if bias.present() {
			bias = bias.padded(2)
		}
		if !c.streams(x, 1) {
			x = c.packed(x)
		}
		problem := tiling.Product{
			M: n, N: m, K: k, Bytes: x.bytes(), Bits: w.Bits, Gathered: !words.aligned(1), Ways: k > 0 && k%library.Line == 0 && scales.aligned(1),
		}
		plan := c.Product(problem)
		args := []any{
			out, tidy(x), words, scales, zeros.or(out, scales.elem, 2), bias.or(out, f32, 2),
			w.Bits, w.Group, formOf(bias), int(o.Activation), zeros.present(),
		}
		if plan.Ways > 0 {
			args[1] = tidy(x.split(1, k/library.Line).move(1, 0))
			c.launch("QuantizedVectors", plan, append(args, plan.Ways, plan.BM, plan.BN, plan.BK)...)
			return
		}
		c.launchProduct("QuantizedMatMul", plan, f32, append(args, c.GPU() && m <= plan.BN)...)
	})
}
