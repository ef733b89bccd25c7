package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// These kernels convolve on a CPU. A program copies all that a box of outputs reads, zeros included, into one flat tile: its slab.
// The patches are a gather from that by evenly spaced indices, which a CPU's dot reads in place.

// How the images lie in memory, and so in a slab.
const (
	ByPixels = iota // channels last
	ByRows          // likewise, with the width and the channels as the last axis, and a width of 1
	ByPlanes        // channels first
)

// lattice is places in a slab: so many along each of four axes, so many elements apart.
type lattice [4]level

type level struct{ count, stride tl.Const }

// every returns the level of every n-th of some places that are stride apart. A single one has no stride, which might overflow.
func every(count, n, stride tl.Const) level { return level{count, min(count-1, 1) * n * stride} }

// first returns the lattice of the first n places, which must make one.
func (l lattice) first(n tl.Const) lattice {
	for _, axis := range [4]int{3, 2, 1, 0} {
		l[axis].count = min(l[axis].count, n)
		n /= l[axis].count
	}
	return l
}

func (l lattice) size() tl.Const { return l[0].count * l[1].count * l[2].count * l[3].count }

// offset returns where place i lies.
func (l lattice) offset(i int32) (offset int32) {
	for _, axis := range [4]int{3, 2, 1, 0} {
		offset += int32(uint32(i)%uint32(l[axis].count)) * l[axis].stride
		i = int32(uint32(i) / uint32(l[axis].count))
	}
	return offset
}

// windows returns a matrix with a row for each of starts, a column. A row has the elements of x at the places of l from there.
func windows[S tl.Float](x S, starts int32, l lattice) S {
	rows, index := tl.Shape(starts)[0], tl.Zeros[int32](1, l[0].count, l[1].count, l[2].count, l[3].count)
	least, most := tl.Const(0), tl.Shape(x)[0]-1
	for axis, a := range l {
		index += tl.Iota(tl.Const(axis)+1, 1, l[0].count, l[1].count, l[2].count, l[3].count) * a.stride
		least, most = least-min((a.count-1)*a.stride, 0), most-max((a.count-1)*a.stride, 0)
	}
	inside := tl.Reshape(min(max(starts, least), most), rows, 1, 1, 1, 1) // which shows that none is outside
	return tl.Reshape(tl.Gather(x, tl.Reshape(inside+index, -1), 0), rows, l.size())
}

// slab is what a box of outputs reads of some channels, of which each pixel has room for pitch.
type slab struct {
	window                  template.Window
	box                     template.Box
	layout, channels, pitch tl.Const
}

// sides returns its depth, height and width.
func (s slab) sides() (sides [3]tl.Const) {
	for axis, n := range [3]tl.Const{s.box.Depth, s.box.Height, s.box.Width} {
		a := s.window[axis]
		sides[axis] = (n-1)*a.Stride + (a.Window-1)*a.Dilation + 1
	}
	return sides
}

// strides returns how far apart its images, planes, rows, columns and channels are.
func (s slab) strides() [5]tl.Const {
	n := s.sides()
	pixels := n[0] * n[1] * n[2]
	if s.layout == ByPlanes {
		return [5]tl.Const{pixels * s.pitch, n[1] * n[2], n[2], 1, pixels}
	}
	return [5]tl.Const{pixels * s.pitch, n[1] * n[2] * s.pitch, n[2] * s.pitch, s.pitch, 1}
}

// pixels returns where each output of the box has its first tap.
func (s slab) pixels() lattice {
	w, by := s.window, s.strides()
	return lattice{{s.box.Images, by[0]}, every(s.box.Depth, w[0].Stride, by[1]), every(s.box.Height, w[1].Stride, by[2]), every(s.box.Width, w[2].Stride, by[3])}
}

// terms returns an output's taps and channels in the order of the weights, and how far the first is from its first tap. The axes of
// the window whose bits are in flips go backwards.
func (s slab) terms(channelsFirst tl.Flag, flips tl.Const) (l lattice, start tl.Const) {
	by := s.strides()
	for axis, a := range s.window {
		l[axis] = every(a.Window, a.Dilation, by[axis+1])
		if flips>>axis&1 != 0 {
			start, l[axis].stride = start+(a.Window-1)*l[axis].stride, -l[axis].stride
		}
	}
	l[3].count, l[3].stride = s.channels, by[4]
	if channelsFirst {
		return lattice{l[3], l[0], l[1], l[2]}, start
	}
	return l, start
}

// loadSlab returns the slab of the box at a corner, from a channel on.
func loadSlab[S, T tl.Float](in tl.Tensor[T], s slab, corner template.Pixel, channel int32) S {
	at, n := s.window.Input(corner, 0), s.sides()
	tiles := func() tl.Tiles[T] {
		switch s.layout {
		case ByRows:
			return in.Tiles(s.box.Images, n[0], n[1], 1, n[2]*s.pitch).Shift(at.Image, at.Z, at.Y, 0, at.X*s.pitch)
		case ByPlanes:
			return in.Permute(0, 4, 1, 2, 3).Tiles(s.box.Images, s.pitch, n[0], n[1], n[2]).Shift(at.Image, channel, at.Z, at.Y, at.X)
		}
		return in.Tiles(s.box.Images, n[0], n[1], n[2], s.pitch).Shift(at.Image, at.Z, at.Y, at.X, channel)
	}()
	return tl.Reshape(S(tiles.Load(0, 0, 0, 0, 0)), -1)
}

// ConvSlabs is [Conv] for outputs of oz×oy×ox pixels. With joined, a box has whole rows, and out has its height and width as one axis.
// weight is [depth, height, width, channels, groups·outputs], or has all its terms on the fourth axis, or if interleaved has each
// output's taps on the last. The programs go through bands of so many boxes, a tile of bn outputs at a time. With the channels
// last, so many narrow groups may share a slab together.
func ConvSlabs[T, D tl.Float, S float32 | float64](
	out, in, weight tl.Tensor[T], bias tl.Tensor[D], _ S, hasBias, joined, channelsFirst, interleaved tl.Flag,
	flips, activation, run, together, band, bn, bk tl.Const,
	groups, outputs, oz, oy, ox int32, layout, channels, pitch, images, depth, height, width tl.Const,
	_, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
) {
	w := template.Window{axisOf(oz, kz, sz, dz, pz), axisOf(oy, ky, sy, dy, py), axisOf(ox, kx, sx, dx, px)}
	s := slab{w, template.Box{Images: images, Depth: depth, Height: height, Width: width}, layout, channels, pitch}
	terms, start := s.terms(channelsFirst, flips)
	each := max(tl.CDiv(outputs, bn), 1)
	row, col := tl.Swizzle(tl.ProgramID(0), s.box.Count(w, out.Dim(0)), tl.CDiv(groups, together)*each, band)
	corner, first, output := s.box.Corner(w, row), col/each*together, col%each*bn

	weightsOf := func(k, output int32) T {
		if taps := w.Taps(); interleaved {
			rows := weight.At(0, 0, 0).Tiles(bk/taps, bn*taps).Shift(0, output*taps).Load(k, 0)
			tl.Barrier() // so that it is loaded in long rows
			return tl.Reshape(tl.Trans(tl.Reshape(rows, bk/taps, bn, taps)), bk, bn)
		}
		tap := template.Window{{Out: ky}, {Out: kx}, {Out: run / bk}}.Output(k)
		return weight.At(tap.Image, tap.Z, tap.Y).Tiles(bk, bn).Shift(0, output).Load(tap.X, 0)
	}
	x, box := loadSlab[S](in, s, corner, first*channels), s.box
	if joined {
		box.Height, box.Width, corner.Y, corner.X = 1, height*width, 0, corner.Y*width
	}
	for i := range together {
		group, sum := first+i, tl.Zeros[S](box.Size(), bn)
		for k := range terms.size() / bk {
			starts := s.pixels().offset(tl.Rows(box.Size())) + (start + i*channels + terms.offset(k*bk))
			sum = template.Dot(windows(x, starts, terms.first(bk)), S(weightsOf(k, group*outputs+output)), sum, false)
		}
		if hasBias {
			sum += S(bias.Tiles(1, bn).Load(group, col%each))
		}
		template.StoreBox(out.Slice(4, int64(group*outputs), int64((group+1)*outputs)), box, corner, output, T(activate(sum, activation)))
	}
}

// SlabGradient is [ConvWeightGradient] for outputs of oz×oy×ox pixels, which the boxes divide. A tile has all the taps of so many of a
// group's inputs, and a step takes one box. out is [images, pixels, channels], or has all images in one run of pixels. weight is
// [groups, outputs, runs, inputs·taps/runs], where a tile takes a part of each run.
func SlabGradient[T tl.Float, S float32 | float64](
	weight, out, in tl.Tensor[T], channelsFirst tl.Flag, runs tl.Const,
	inputs, oz, oy, ox int32, layout, channels, pitch, images, depth, height, width tl.Const,
	_, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
	partials tl.Tensor[S], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	w := template.Window{axisOf(oz, kz, sz, dz, pz), axisOf(oy, ky, sy, dy, py), axisOf(ox, kx, sx, dx, px)}
	s := slab{w, template.Box{Images: images, Depth: depth, Height: height, Width: width}, layout, channels, pitch}
	terms, _ := s.terms(channelsFirst, 0)
	outputs, each := weight.Dim(1), max(tl.CDiv(out.Dim(1), bk), 1)
	p := template.Product{Batches: weight.Dim(0), M: tl.CDiv(inputs, channels) * bm, N: outputs, K: out.Dim(0) * each * bk, BM: bm, BN: bn, BK: bk}
	step := func(t template.Tile, k int32, sum S) S {
		x := loadSlab[S](in, s, s.box.Corner(w, k), t.Batch*inputs+t.Row*channels)
		right := out.At(k/each).Tiles(bk, bn).Shift(0, t.Batch*outputs).Load(k%each, t.Col)
		return template.Dot(windows(x, terms.offset(tl.Rows(bm)), s.pixels()), S(right), sum, false)
	}
	split := template.Split[S]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum S) {
		weight.At(t.Batch).Tiles(t.Cols, runs, bm/runs).Store(T(tl.Reshape(tl.Trans(sum), t.Cols, runs, bm/runs)), t.Col, 0, t.Row)
	})
}
