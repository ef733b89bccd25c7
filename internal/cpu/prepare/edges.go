package prepare

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// SplitAtEdges takes the bounds checks out of innermost loops over short rows, which are otherwise made for each row and
// take longer than the row does.
func SplitAtEdges(f *ir.Func) {
	opt.SplitAtEdges(f, func(loop *ir.Op) bool {
		return loop.IsInnermostLoop() && !loop.ContainsCode(ir.OpDot) && loop.Contains(hasShortRows)
	})
}

// hasShortRows reports whether op loads short rows, or cuts what is loaded into them.
func hasShortRows(op *ir.Op) bool {
	if op.Code != ir.OpViewLoad && (op.Code != ir.OpReshape || !op.Args[0].Is(ir.OpViewLoad)) {
		return false
	}
	sizes := affine.Squeeze(op.Result().Type.Shape)
	return len(sizes) > 0 && sizes[len(sizes)-1] <= affine.ShortRow
}
