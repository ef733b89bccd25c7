package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// ConvPanels is [Conv] as a CPU runs it fastest. in is [images, depth, height, width·channels], so the window's last axis counts
// elements, and each of its taps reads a run of them. A step has bk of one run. panels is [⌈outputs/16⌉, window…, run·16], as [tl.ToPanels] lays out each tap.
// planar is as for [outputAt].
func ConvPanels[D tl.Float](
	out, in, panels tl.Tensor[float32], bias tl.Tensor[D], hasBias, planar tl.Flag, activation, run tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx tl.Const, sx, dx, pz, py, px int32,
	partials tl.Tensor[float32], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	p := template.Product{Batches: 1, M: out.Dim(0) * w.Pixels(), N: out.Dim(4), K: w.Taps() * run, BM: bm, BN: bn, BK: bk}
	step := func(t template.Tile, k int32, sum float32) float32 {
		left := template.Patches(w, run, t.Row, k, bm, bk, true, func(at template.Pixel, i int32) float32 {
			return in.Load(at.Image, at.Z, at.Y, at.X+i)
		})
		tap := template.Window{{Out: ky}, {Out: kx}, {Out: run / bk}}.Output(k)
		right := panels.Permute(1, 2, 3, 0, 4).At(tap.Image, tap.Z, tap.Y).Tiles(bn/tl.PanelColumns, bk*tl.PanelColumns).Load(t.Col, tap.X)
		return tl.Dot(left, tl.FromPanels(right), sum)
	}
	split := template.Split[float32]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum float32) {
		if hasBias {
			sum += float32(bias.Tiles(1, t.Cols).Load(0, t.Col))
		}
		outputAt(out, w, planar, t.Row*bm+tl.Rows(bm), t.Col*t.Cols+tl.Cols(t.Cols)).Store(activate(sum, activation))
	})
}

// outputAt returns the place in out of a pixel, counted through all images, and a channel. With planar the pixels of each channel lie
// side by side, and are taken as one run.
func outputAt[T tl.Float](out tl.Tensor[T], w template.Window, planar tl.Flag, pixel, channel int32) tl.Ptr[T] {
	if planar {
		planes := tl.TensorOf(out.Base(), []int64{out.Dim64(0), int64(w.Pixels()), out.Dim64(4)}, []int64{out.Stride(0), 1, out.Stride(4)})
		at := template.Window{template.Flat(), template.Flat(), {Out: w.Pixels()}}.Output(pixel)
		return planes.Elem(at.Image, at.X, channel)
	}
	at := w.Output(pixel)
	return out.Elem(at.Image, at.Z, at.Y, at.X, channel)
}

// PackPanels lays out weights, [outputs, channels·taps], as panels, [⌈outputs/16⌉, taps, channels·16]. A program takes
// block channels of one panel.
func PackPanels(panels, weight tl.Tensor[float32], taps, block tl.Const) {
	blocks := tl.CDiv(panels.Dim(2), block*tl.PanelColumns)
	panel, j := tl.ProgramID(0)/max(blocks, 1), tl.ProgramID(0)%max(blocks, 1)
	x := tl.Reshape(tl.Trans(weight.Tiles(tl.PanelColumns, block*taps).Load(panel, j)), block, taps, tl.PanelColumns)
	panels.At(panel).Tiles(taps, block*tl.PanelColumns).Store(tl.Reshape(tl.Permute(x, 1, 0, 2), taps, block*tl.PanelColumns), 0, j)
}

// PackTurnedPanels is [PackPanels] for weights that are [channels, outputs·taps], as those of a transposed convolution are.
func PackTurnedPanels(panels, weight tl.Tensor[float32], taps, block tl.Const) {
	count := max(panels.Dim(0), 1)
	panel, j := tl.ProgramID(0)%count, tl.ProgramID(0)/count
	rows := weight.Tiles(block, tl.PanelColumns*taps).Load(j, panel)
	tl.Barrier() // so that it is loaded in long rows
	x := tl.Reshape(rows, block, tl.PanelColumns, taps)
	panels.At(panel).Tiles(taps, block*tl.PanelColumns).Store(tl.Reshape(tl.Permute(x, 2, 0, 1), taps, block*tl.PanelColumns), 0, j)
}

// StackWindowRows copies the rows of in that each row of outputs reads into the channels of one, with left columns of zeros
// first. in runs along its width, and out is [images, depth, rows, columns·ky·channels]. A program takes cols columns.
func StackWindowRows[T tl.Float](out, in tl.Tensor[T], ky, sy, dy, channels, cols tl.Const, top, left int32) {
	size := cols * ky * channels
	at := template.Window{{Out: out.Dim(1)}, {Out: out.Dim(2)}, {Out: tl.CDiv(out.Dim(3), size)}}.Output(tl.ProgramID(0))
	k := tl.Rows(ky * channels)
	x := in.Load(at.Image, at.Z, at.Y*sy-top+k/channels*dy, at.X*cols-left+tl.Cols(cols), k%channels)
	out.At(at.Image, at.Z, at.Y).Tiles(size).Store(tl.Reshape(tl.Trans(x), size), at.X)
}
