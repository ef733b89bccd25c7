package ops

import (
	"math/bits"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// MaxRow was the longest row that LayerNorm, RMSNorm and CumSum took.
//
// Deprecated: rows may have any length.
const MaxRow = 1 << 16

// rowTiles is how a matrix is cut: into whole rows, or else each row into chunks of blocks.
type rowTiles struct {
	grid               tilego.Grid
	rows, width, warps int

	chunks int // 0 for whole rows
}

const (
	rowBlock   = 4096  // elements of a chunk that a program takes at a time
	longestRow = 16384 // that it holds whole
)

func (c *call) cutRows(in array) rowTiles {
	m, n := in.dim(0), in.dim(1)
	if n > longestRow {
		chunks := c.chunks(m, n)
		return rowTiles{grid: tilego.Grid{m * chunks}, chunks: chunks}
	}
	width := c.rowWidth(n)
	rows := max(1024/tile(width, 1024), 1)
	if line := 64 / in.bytes(); !c.GPU() && in.strides[0] == 1 && m >= line { // memory runs down the columns
		rows = max(rows, line)
	}
	warps := min(max(tiling.Cover(rows*width)/1024, 2), 16)
	return rowTiles{grid: tilego.Grid{cdiv(m, rows)}, rows: rows, width: width, warps: warps}
}

// rowWidth returns the width of a tile for rows of n. Four widths to an octave keep down both the padding and the number of
// variants to compile. On a CPU, bounds checks take longer than a short row does, unless it just fills its tile.
func (c *call) rowWidth(n int) int {
	const shortRow = 128
	if !c.GPU() && n <= shortRow {
		return max(n, 1)
	}
	return roundUp(max(n, 1), max(1<<bits.Len(uint(n))/8, 16))
}

// chunks returns into how many parts each of m rows must be cut to fill the device.
func (c *call) chunks(m, n int) int {
	if !c.GPU() && (m%c.Units == 0 || m*n < leastShared) {
		return 1
	}
	blocks := max(cdiv(n, rowBlock), 1)
	return cdiv(blocks, cdiv(blocks, min(cdiv(c.choose(2, 16)*c.Units, max(m, 1)), library.MostChunks)))
}

// onRows checks an operation on the last axis, and visits its tensors as matrices. The vectors are as long as a row.
func (c *call) onRows(to, from Tensor, vectors []array, visit func(out, in array, t rowTiles)) {
	out, in := arrayOf("out", to), arrayOf("in", from)
	if !c.ranked(1, anyRank, in) {
		return
	}
	for _, v := range vectors {
		c.shaped(v, in.dim(-1))
	}
	if c.shaped(out, in.shape...) && c.apart(out, 1, append([]array{in}, vectors...)...) && out.len() > 0 {
		eachBatch(in.rank()-1, 1, []array{out, in}, func(a []array) { visit(a[0], a[1], c.cutRows(a[1])) })
	}
}

// summarise returns the summaries of the chunks of in's rows.
func (c *call) summarise(in array, chunks, kind int) array {
	summaries := c.temporary(f32, 3, in.dim(0), chunks)
	c.launch("SummariseRows", tiling.Plan{Programs: in.dim(0) * chunks}, summaries, in, kind, rowBlock)
	return summaries
}

func (c *call) normalise(out, in, weight, bias array, epsilon float32, t rowTiles, kind int) {
	summaries := absent(in, f32, 3)
	if t.chunks > 1 {
		summaries = c.summarise(in, t.chunks, kind)
	}
	c.launch("FinishRows", tiling.Plan{Programs: t.grid[0]}, out, in, weight.or(out, out.elem, 1), bias.or(out, out.elem, 1),
		summaries, epsilon, kind, rowBlock, t.chunks == 1)
}

// Softmax sets each row of out, along its last axis, to the softmax of that of in.
func Softmax[T tilego.Float](s *tilego.Stream, out, in *tilego.Tensor[T]) error {
	return plain("Softmax", s, list{out, in}, func(c *call) {
		c.onRows(out, in, nil, func(out, in array, t rowTiles) {
			if t.chunks > 0 {
				c.normalise(out, in, array{}, array{}, 0, t, library.Softmax)
				return
			}
			c.launchSimple("SoftmaxRows", t.grid, t.warps, out, in, t.rows, t.width)
		})
	})
}

// LayerNorm gives each row of in a mean of 0 and a variance of 1, multiplies it by weight and adds bias.
func LayerNorm[T tilego.Float](s *tilego.Stream, out, in, weight, bias *tilego.Tensor[T], epsilon float32) error {
	return plain("LayerNorm", s, list{out, in, weight, bias, epsilon}, func(c *call) {
		vectors := []array{arrayOf("weight", weight), arrayOf("bias", bias)}
		c.onRows(out, in, vectors, func(out, in array, t rowTiles) {
			if t.chunks > 0 {
				c.normalise(out, in, vectors[0], vectors[1], epsilon, t, library.LayerNorm)
				return
			}
			c.launchSimple("LayerNorm", t.grid, t.warps, out, in, vectors[0], vectors[1], epsilon, t.rows, t.width)
		})
	})
}

// RMSNorm divides each row of in by its root mean square, and multiplies it by weight.
func RMSNorm[T tilego.Float](s *tilego.Stream, out, in, weight *tilego.Tensor[T], epsilon float32) error {
	return plain("RMSNorm", s, list{out, in, weight, epsilon}, func(c *call) {
		vectors := []array{arrayOf("weight", weight)}
		c.onRows(out, in, vectors, func(out, in array, t rowTiles) {
			if t.chunks > 0 {
				c.normalise(out, in, vectors[0], array{}, epsilon, t, library.RMSNorm)
				return
			}
			c.launchSimple("RMSNorm", t.grid, t.warps, out, in, vectors[0], epsilon, t.rows, t.width)
		})
	})
}

// CumSum sets each row of out to the running sums of that of in.
func CumSum[T Number](s *tilego.Stream, out, in *tilego.Tensor[T]) error {
	return plain("CumSum", s, list{out, in}, func(c *call) {
		c.onRows(out, in, nil, func(out, in array, t rowTiles) {
			if t.chunks == 0 {
				c.launchSimple("CumSum", t.grid, t.warps, out, in, t.rows, t.width)
				return
			}
			sums, plan := c.temporary(widened(in.elem), in.dim(0), t.chunks), tiling.Plan{Programs: t.grid[0]}
			c.launch("SumChunks", plan, sums, in, rowBlock)
			c.launch("ScanChunks", plan, out, in, sums, rowBlock)
		})
	})
}

// widened returns float32 for a narrow float, and any other type as it is.
func widened(elem front.Elem) front.Elem {
	if elem.Kind.IsNarrowFloat() {
		return f32
	}
	return elem
}

// CrossEntropy sets loss[i] = −log softmax(logits[i])[targets[i]], and gradient, unless that is nil, to its derivative by
// the logits. gradient may be logits itself. A row with a negative target has no loss and no gradient, and a target
// past the last class fails the stream's next wait.
func CrossEntropy[T tilego.Float](
	s *tilego.Stream, loss *tilego.Tensor[float32], gradient, logits *tilego.Tensor[T], targets *tilego.Tensor[int32],
) error {
	return plain("CrossEntropy", s, list{loss, gradient, logits, targets}, func(c *call) {
		out, slopes, in, classes := arrayOf("loss", loss), arrayOf("gradient", gradient), arrayOf("logits", logits), arrayOf("targets", targets)
		if !c.ranked(2, 2, in) || !c.shaped(classes, in.dim(0)) || !c.shaped(out, in.dim(0)) || !c.apart(out, 0, in, classes) {
			return
		}
		switch t := c.cutRows(in); {
		case gradient == nil && t.chunks == 0:
			c.launch("RowLosses", tiling.Plan{Programs: t.grid[0], Warps: t.warps}, out, in, classes, t.rows, t.width)
		case gradient == nil:
			c.launch("Losses", tiling.Plan{Programs: in.dim(0)}, out, in, classes, c.summarise(in, t.chunks, library.Softmax))
		case c.shaped(slopes, in.shape...):
			c.launchSimple("CrossEntropy", tilego.Grid{in.dim(0)}, 0, out, slopes, in, classes, tile(in.dim(1), rowBlock))
		}
	})
}
