package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// ConvPanels is [Conv] as a CPU runs it fastest. in is [images, depth, height, width·channels], so the window's last axis counts
// elements, and each of its taps reads a run of them. A step has bk of one run. panels is the weights as [tl.ToPanels] lays them out.
func ConvPanels[D tl.Float](
	out, in, panels tl.Tensor[float32], bias tl.Tensor[D], hasBias tl.Flag, activation, run tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx tl.Const, sx, dx, pz, py, px int32,
	partials tl.Tensor[float32], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	p := template.Product{Batches: 1, M: out.Dim(0) * w.Pixels(), N: out.Dim(4), K: w.Taps() * run, BM: bm, BN: bn, BK: bk}
	step := func(t template.Tile, k int32, sum float32) float32 {
		left := template.Patches(w, run, t.Row, k, bm, bk, true, func(at template.Pixel, i int32) float32 {
			return in.Load(at.Image, at.Z, at.Y, at.X+i)
		})
		return tl.Dot(left, tl.FromPanels(panels.Tiles(bn/tl.PanelColumns, bk*tl.PanelColumns).Load(t.Col, k)), sum)
	}
	split := template.Split[float32]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum float32) {
		if hasBias {
			sum += float32(bias.Tiles(1, t.Cols).Load(0, t.Col))
		}
		at := w.Output(t.Row*bm + tl.Rows(bm))
		out.Store(activate(sum, activation), at.Image, at.Z, at.Y, at.X, t.Col*t.Cols+tl.Cols(t.Cols))
	})
}

// PackPanels lays out weights, [outputs, channels·taps], as panels, [⌈outputs/16⌉, taps, channels, 16]. A program takes
// block channels of one panel.
func PackPanels(panels, weight tl.Tensor[float32], taps, block tl.Const) {
	blocks := tl.CDiv(panels.Dim(2), block)
	panel, j := tl.ProgramID(0)/max(blocks, 1), tl.ProgramID(0)%max(blocks, 1)
	x := tl.Reshape(tl.Trans(weight.Tiles(tl.PanelColumns, block*taps).Load(panel, j)), block, taps, tl.PanelColumns)
	panels.At(panel).Tiles(taps, block, tl.PanelColumns).Store(tl.Permute(x, 1, 0, 2), 0, j, 0)
}

// Strips copies what each column of outputs reads of in, row after row, so that a whole window lies side by side. in is as for
// [ConvPanels], and out is [images, depth, columns, rows, cols], with top rows of zeros first. A program takes one tile of a strip.
func Strips[T tl.Float](out, in tl.Tensor[T], stride, left, top int32, rows, cols tl.Const) {
	at := template.Window{{Out: out.Dim(1)}, {Out: tl.CDiv(out.Dim(3), rows)}, {Out: out.Dim(2)}}.Output(tl.ProgramID(0))
	x := in.At(at.Image, at.Z).Tiles(rows, cols).Shift(-top, at.X*stride-left).Load(at.Y, 0)
	out.At(at.Image, at.Z, at.X).Tiles(rows, cols).Store(x, at.Y, 0)
}
