package ops

import (
	"math"

	"github.com/tilego/tilego/graph"
)

var signalOps = table{
	"DFT":             op(1, 3, "axis inverse onesided", dft),
	"STFT":            op(2, 4, "onesided", stft),
	"HannWindow":      op(1, 1, "output_datatype periodic", func(c *Call) value { return c.cosineWindow(0.5, 0.5, 0) }),
	"BlackmanWindow":  op(1, 1, "output_datatype periodic", func(c *Call) value { return c.cosineWindow(0.42, 0.5, 0.08) }),
	"HammingWindow":   op(1, 1, "alpha beta output_datatype periodic", hammingWindow),
	"MelWeightMatrix": op(5, 5, "output_datatype", melWeightMatrix),
}

// maxTransform bounds a Fourier transform, which is a product with a matrix of its length squared.
const maxTransform = 1 << 14

// transform returns the first few terms of a Fourier transform of length n. The last two axes of x are time, and the parts
// of a real or complex number.
func (c *Call) transform(x value, n, terms int, sign float64) value {
	length, parts := c.dim(x, -2), c.dim(x, -1)
	c.require(0 < n && n <= maxTransform, "a transform must have from 1 to %d points, not %d", maxTransform, n)
	c.require(parts == 1 || parts == 2, "%v is neither real nor complex", x)
	// Entry [k, p, q] is what part p of a number gives to part q of its product with the kth root of 1.
	roots := make([]float64, 0, 4*n)
	for k := range n {
		sin, cos := math.Sincos(sign * 2 * math.Pi * float64(k) / float64(n))
		if 4*k%n == 0 {
			sin, cos = math.Round(sin), math.Round(cos)
		}
		roots = append(roots, cos, sin, -sin, cos)
	}
	turns := along(c.count(length), 0, 4).Mul(along(c.count(terms), 2, 4)).Rem(n)
	matrix := c.Graph.Constant(graph.FromSlice(roots, n, 2, 2)).Convert(x.Elem()).Gather(turns, along(c.count(parts), 1, 4), c.count(2))
	return x.MergeAxes(-2, -1).MatMul(matrix.Reshape(length*parts, 2*terms)).SplitAxis(-1, terms, 2)
}

func dft(c *Call) value {
	axis := -2
	switch {
	case c.has(2):
		axis = c.knownInt(c.in(2))
	case c.Opset < 20:
		axis = c.int("axis", 1)
	}
	x, inverse, onesided := c.moveAxis(widened(c.in(0)), axis, -2), c.flag("inverse"), c.flag("onesided")
	n := c.dim(x, -2)
	switch {
	case c.has(1):
		n = c.knownInt(c.in(1))
	case inverse && onesided:
		n = 2 * (n - 1)
	}
	first := func(count int) value { return x.Slice(-2, 0, min(count, c.dim(x, -2))) }
	switch {
	case inverse && onesided: // each term but the real ones stands for its conjugate too
		x = first(n/2 + 1)
		x = c.transform(x.Indices(-2).Mul(2).Rem(n).Equal(0).Where(x, x.Mul(2)), n, n, 1).Slice(-1, 0, 1).Div(n)
	case inverse:
		x = c.transform(first(n), n, n, 1).Div(n)
	case onesided:
		x = c.transform(first(n), n, n/2+1, -1)
	default:
		x = c.transform(first(n), n, n, -1)
	}
	return c.moveAxis(x, -2, axis).Convert(c.in(0).Elem())
}

func stft(c *Call) value {
	x := widened(c.in(0))
	if x.Rank() == 2 { // as PyTorch writes a real signal
		x = x.ExpandDims(2)
	}
	n := c.shape(x, 3)[1]
	switch {
	case c.has(3):
		n = c.knownInt(c.in(3))
	case c.has(2):
		n = c.dim(c.in(2), 0)
	}
	frames, terms := x.Windows(1, n, c.knownInt(c.in(1)), 1).Transpose(), n
	if c.has(2) {
		frames = frames.Mul(widened(c.in(2)).ExpandDims(1))
	}
	if c.int("onesided", 1) != 0 {
		terms = n/2 + 1
	}
	return c.transform(frames, n, terms, -1).Convert(c.in(0).Elem())
}

func hammingWindow(c *Call) value {
	if c.Opset < 29 {
		return c.cosineWindow(25.0/46, 21.0/46, 0)
	}
	return c.cosineWindow(c.float("alpha", 0.54), c.float("beta", 0.46), 0)
}

// cosineWindow returns a − b·cos θ + d·cos 2θ over one turn.
func (c *Call) cosineWindow(a, b, d float64) value {
	size := c.knownInt(c.in(0))
	period := size
	if c.int("periodic", 1) == 0 {
		period--
	}
	angle := c.Graph.Iota(graph.Float64, 0, size).Mul(2 * math.Pi / float64(max(period, 1)))
	return angle.Mul(2).Cos().Mul(d).Sub(angle.Cos().Mul(b)).Add(a).Convert(c.elem("output_datatype", graph.Float32))
}

func melWeightMatrix(c *Call) value {
	bands, length, rate := c.knownInt(c.in(0)), c.knownInt(c.in(1)), c.knownInt(c.in(2))
	c.require(0 < bands && bands <= maxList && length > 0 && rate > 0, "the sizes and the rate are out of range")
	mel := func(input int) float64 { return 2595 * math.Log10(1+c.knownFloats(c.in(input).Reshape())[0]/700) }
	low, high, edges := mel(3), mel(4), make([]float64, bands+2)
	for i := range edges {
		hertz := 700 * (math.Pow(10, (low+float64(i)*(high-low)/float64(bands+2))/2595) - 1)
		edges[i] = math.Floor(float64(length+1) * hertz / float64(rate))
	}
	all, bin := c.Graph.Constant(graph.FromSlice(edges)), c.Graph.Iota(graph.Float64, 0, length/2+1, 1)
	left, centre, right := all.Slice(0, 0, bands), all.Slice(0, 1, bands+1), all.Slice(0, 2, bands+2)
	slopes := bin.Less(centre).Where(bin.Sub(left).Div(centre.Sub(left)), right.Sub(bin).Div(right.Sub(centre)))
	return bin.Equal(centre).Where(1, slopes.Max(0)).Convert(c.elem("output_datatype", graph.Float32))
}
