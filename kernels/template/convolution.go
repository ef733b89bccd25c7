package template

import "github.com/tilego/tilego/tl"

// Axis is one axis of the window of a convolution or a pooling. Output i takes, for each tap t below Window,
// the input at i·Stride + t·Dilation − Padding.
type Axis struct{ Out, Window, Stride, Dilation, Padding int32 }

// Window is a window's axes: depth, height and width. Fields that are known when compiling make the kernel faster.
type Window [3]Axis

// Flat returns an axis that is not there, for windows of one or two dimensions.
func Flat() Axis { return Axis{Out: 1, Window: 1, Stride: 1, Dilation: 1} }

// Pixel is a place in a batch of images. Its fields are scalars or tiles.
type Pixel struct{ Image, Z, Y, X int32 }

// Pixels returns how many outputs an image has in each channel.
func (w Window) Pixels() int32 { return w[0].Out * w[1].Out * w[2].Out }

// Taps returns how many inputs an output takes from each channel.
func (w Window) Taps() int32 { return w[0].Window * w[1].Window * w[2].Window }

// Output returns the place of the i-th output pixel of all images, in row-major order.
func (w Window) Output(i int32) (p Pixel) {
	i, p.X = divide(i, w[2].Out)
	i, p.Y = divide(i, w[1].Out)
	p.Image, p.Z = divide(i, w[0].Out)
	return p
}

// Input returns the place that an output reads at one of its taps, which may lie outside the image.
func (w Window) Input(out Pixel, tap int32) Pixel {
	tap, x := divide(tap, w[2].Window)
	z, y := divide(tap, w[1].Window)
	return Pixel{out.Image, w[0].input(out.Z, z), w[1].input(out.Y, y), w[2].input(out.X, x)}
}

func (a Axis) input(out, tap int32) int32 { return out*a.Stride - a.Padding + tap*a.Dilation }

// divide is for an i that is not negative.
func divide(i, n int32) (quotient, remainder int32) {
	by := uint32(max(n, 1))
	return int32(uint32(i) / by), int32(uint32(i) % by)
}

// Patches returns a tile of the matrix that makes a convolution a [Product] (im2col). It has a row for each output pixel,
// and a column for each tap and channel, with the channels of a tap side by side. The tile is [rows, cols], and i and j count
// tiles. load gathers from the input, and gives zero outside it, which includes any channel from the given number on.
//
// With aligned, a tile has one tap: channels is a multiple of cols, or the window has just one.
func Patches[T tl.Number](w Window, channels, i, j int32, rows, cols tl.Const, aligned tl.Flag, load func(at Pixel, channel int32) T) T {
	out := w.Output(i*rows + tl.Rows(rows))
	if aligned {
		tap, block := divide(j, tl.CDiv(channels, cols))
		return load(w.Input(out, tap), block*cols+tl.Cols(cols))
	}
	tap, channel := divide(j*cols+tl.Cols(cols), channels)
	return load(w.Input(out, tap), channel+tl.Where(tap < w.Taps(), 0, channels))
}

// Box cuts the outputs into boxes of so many images, planes, rows and columns. Where strides are 1, a tap of a box reads
// a box of the input, which is one plain tile.
type Box struct{ Images, Depth, Height, Width tl.Const }

// Size returns the number of pixels in a box.
func (b Box) Size() tl.Const { return b.Images * b.Depth * b.Height * b.Width }

// Count returns how many boxes cover the outputs of so many images.
func (b Box) Count(w Window, images int32) int32 {
	return tl.CDiv(images, b.Images) * b.boxes(w).Pixels()
}

// Corner returns the first pixel of box i.
func (b Box) Corner(w Window, i int32) Pixel {
	p := b.boxes(w).Output(i)
	return Pixel{p.Image * b.Images, p.Z * b.Depth, p.Y * b.Height, p.X * b.Width}
}

// Pixels returns the pixels of a box, as columns in the order of [LoadBox]'s rows.
func (b Box) Pixels(corner Pixel) Pixel {
	p := Window{{Out: b.Depth}, {Out: b.Height}, {Out: b.Width}}.Output(tl.Rows(b.Size()))
	return Pixel{corner.Image + p.Image, corner.Z + p.Z, corner.Y + p.Y, corner.X + p.X}
}

func (b Box) boxes(w Window) Window {
	w[0].Out, w[1].Out, w[2].Out = tl.CDiv(w[0].Out, b.Depth), tl.CDiv(w[1].Out, b.Height), tl.CDiv(w[2].Out, b.Width)
	return w
}

// LoadBox returns a box of x, which is [images, depth, height, width, channels], as a matrix with a row for each pixel.
func LoadBox[T tl.Number](x tl.Tensor[T], b Box, corner Pixel, channel int32, channels tl.Const) T {
	return tl.Reshape(boxAt(x, b, corner, channel, channels).Load(0, 0, 0, 0, 0), b.Size(), channels)
}

// StoreBox writes what [LoadBox] reads.
func StoreBox[T tl.Number](x tl.Tensor[T], b Box, corner Pixel, channel int32, value T) {
	channels := tl.Shape(value)[1]
	boxAt(x, b, corner, channel, channels).Store(tl.Reshape(value, b.Images, b.Depth, b.Height, b.Width, channels), 0, 0, 0, 0, 0)
}

func boxAt[T tl.Number](x tl.Tensor[T], b Box, corner Pixel, channel int32, channels tl.Const) tl.Tiles[T] {
	return x.Tiles(b.Images, b.Depth, b.Height, b.Width, channels).Shift(corner.Image, corner.Z, corner.Y, corner.X, channel)
}
