package ops

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
)

// MaxRow is the longest row that LayerNorm, RMSNorm and CumSum take, since they hold it whole.
const MaxRow = 1 << 16

// rowTiles is how a matrix is cut into whole rows.
type rowTiles struct {
	grid        tilego.Grid
	rows, width int
	options     tilego.Options
}

func cutRows(n sizes) rowTiles {
	// Four widths to an octave keep down both the padding and the number of variants to compile.
	step := max(1<<bits.Len(uint(n['n']))/8, 16)
	width := cdiv(max(n['n'], 1), step) * step
	rows := max(1024/tile(width, 1024), 1)
	warps := min(max(tile(rows*width, MaxRow)/1024, 2), 16)
	return rowTiles{tilego.Grid{cdiv(n['m'], rows)}, rows, width, tilego.Options{Warps: warps}}
}

func (n sizes) rowFits() error {
	if n['n'] > MaxRow {
		return fmt.Errorf("in has rows of %d elements, want at most %d", n['n'], MaxRow)
	}
	return nil
}

// Softmax sets each row of the matrix out to the softmax of that of in.
func Softmax[T tilego.Float](s *tilego.Stream, out, in *tilego.Tensor[T]) error {
	n := sizes{}
	if err := cmp.Or(match(n, "in", in, "mn"), match(n, "out", out, "mn")); err != nil {
		return fmt.Errorf("ops.Softmax: %w", err)
	}
	if n['n'] > 16384 {
		return kernels.LaunchSoftmaxLong(s, tilego.Grid{n['m']}, out, in, 4096)
	}
	t := cutRows(n)
	return kernels.LaunchSoftmaxRows(s, t.grid, out, in, t.rows, t.width, t.options)
}

// LayerNorm gives each row of the matrix in a mean of 0 and a variance of 1, multiplies it by weight and adds bias.
func LayerNorm[T tilego.Float](s *tilego.Stream, out, in, weight, bias *tilego.Tensor[T], epsilon float32) error {
	n := sizes{}
	if err := cmp.Or(match(n, "in", in, "mn"), match(n, "weight", weight, "n"), match(n, "bias", bias, "n"), match(n, "out", out, "mn"), n.rowFits()); err != nil {
		return fmt.Errorf("ops.LayerNorm: %w", err)
	}
	t := cutRows(n)
	return kernels.LaunchLayerNorm(s, t.grid, out, in, weight, bias, epsilon, t.rows, t.width, t.options)
}

// RMSNorm divides each row of the matrix in by its root mean square, and multiplies it by weight.
func RMSNorm[T tilego.Float](s *tilego.Stream, out, in, weight *tilego.Tensor[T], epsilon float32) error {
	n := sizes{}
	if err := cmp.Or(match(n, "in", in, "mn"), match(n, "weight", weight, "n"), match(n, "out", out, "mn"), n.rowFits()); err != nil {
		return fmt.Errorf("ops.RMSNorm: %w", err)
	}
	t := cutRows(n)
	return kernels.LaunchRMSNorm(s, t.grid, out, in, weight, epsilon, t.rows, t.width, t.options)
}

// CumSum sets each row of the matrix out to the running sums of that of in.
func CumSum[T Number](s *tilego.Stream, out, in *tilego.Tensor[T]) error {
	n := sizes{}
	if err := cmp.Or(match(n, "in", in, "mn"), match(n, "out", out, "mn"), n.rowFits()); err != nil {
		return fmt.Errorf("ops.CumSum: %w", err)
	}
	t := cutRows(n)
	return kernels.LaunchCumSum(s, t.grid, out, in, t.rows, t.width, t.options)
}
