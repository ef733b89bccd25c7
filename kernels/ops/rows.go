package ops

import (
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

// checkRows is check for an operation that holds whole rows.
func checkRows(op string, out operand, inputs ...operand) (sizes, error) {
	n, err := check(op, out, inputs...)
	if err == nil && n['n'] > MaxRow {
		return nil, fmt.Errorf("ops.%s: in has rows of %d elements, want at most %d", op, n['n'], MaxRow)
	}
	return n, err
}

// Softmax sets each row of the matrix out to the softmax of that of in.
func Softmax[T tilego.Float](s *tilego.Stream, out, in *tilego.Tensor[T]) error {
	n, err := check("Softmax", arg("out", out, "mn"), arg("in", in, "mn"))
	if err != nil {
		return err
	}
	if n['n'] > 16384 {
		return kernels.LaunchSoftmaxLong(s, tilego.Grid{n['m']}, out, in, 4096)
	}
	t := cutRows(n)
	return kernels.LaunchSoftmaxRows(s, t.grid, out, in, t.rows, t.width, t.options)
}

// LayerNorm gives each row of the matrix in a mean of 0 and a variance of 1, multiplies it by weight and adds bias.
func LayerNorm[T tilego.Float](s *tilego.Stream, out, in, weight, bias *tilego.Tensor[T], epsilon float32) error {
	n, err := checkRows("LayerNorm", arg("out", out, "mn"), arg("in", in, "mn"), arg("weight", weight, "n"), arg("bias", bias, "n"))
	if err != nil {
		return err
	}
	t := cutRows(n)
	return kernels.LaunchLayerNorm(s, t.grid, out, in, weight, bias, epsilon, t.rows, t.width, t.options)
}

// RMSNorm divides each row of the matrix in by its root mean square, and multiplies it by weight.
func RMSNorm[T tilego.Float](s *tilego.Stream, out, in, weight *tilego.Tensor[T], epsilon float32) error {
	n, err := checkRows("RMSNorm", arg("out", out, "mn"), arg("in", in, "mn"), arg("weight", weight, "n"))
	if err != nil {
		return err
	}
	t := cutRows(n)
	return kernels.LaunchRMSNorm(s, t.grid, out, in, weight, epsilon, t.rows, t.width, t.options)
}

// CumSum sets each row of the matrix out to the running sums of that of in.
func CumSum[T Number](s *tilego.Stream, out, in *tilego.Tensor[T]) error {
	n, err := checkRows("CumSum", arg("out", out, "mn"), arg("in", in, "mn"))
	if err != nil {
		return err
	}
	t := cutRows(n)
	return kernels.LaunchCumSum(s, t.grid, out, in, t.rows, t.width, t.options)
}
