package prepare

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

// SimplifyScans drops the reductions and scans of one element, and leaves only scans that go forwards:
//
//	scan reverse x  =>  flip(scan(flip(x)))
func SimplifyScans(f *ir.Func) { ir.Rewrite(f, simplifyScan) }

func simplifyScan(r *ir.Rewriter, op *ir.Op) {
	switch {
	case op.Code != ir.OpReduce && op.Code != ir.OpScan:
	case op.Args[0].Type.Shape.Dim(op.Axis()) == 1:
		r.Replace(op, op.Args...)
	case op.Has(ir.Reverse):
		flipped := func(tiles []*ir.Value) (flips []*ir.Value) {
			for _, x := range tiles {
				flips = append(flips, r.Value(ir.OpIntrinsic, x.Type, affine.Flip{Axis: op.Axis()}, x))
			}
			return flips
		}
		forward := &ir.Op{Code: ir.OpScan, Attr: op.Attr, Args: flipped(op.Args), Blocks: op.Blocks}
		r.Replace(op, flipped(r.Emit(forward, ir.TypesOf(op.Results)...))...)
	}
}
