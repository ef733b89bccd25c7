package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// SplitAtEdges cuts each wanted loop where a tile first reaches past its view, so that the first part checks no bounds:
//
//	for i < n { viewload v, 16·i }  =>  for i < min(n, size/16) { viewload inside v, 16·i }; for the rest { viewload v, 16·i }
func SplitAtEdges(f *ir.Func, wanted func(loop *ir.Op) bool) {
	var facts *analysis.Facts
	for op := range f.All() {
		if op.Code == ir.OpFor && wanted(op) {
			facts = analysis.Analyze(f)
			break
		}
	}
	if facts == nil {
		return
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpFor || !wanted(op) {
			return
		}
		loop := analysis.LoopOf(op)
		step, ok := constantStep(op, facts)
		edges := edgesOf(loop, facts)
		if !ok || len(edges) == 0 {
			return
		}
		loop.Counter.Hint = counterHint(loop.Counter, facts)
		end := widened(&r.Builder, op.To())
		for _, e := range edges {
			end = r.Arith(ir.OpSMin, end, e.end(&r.Builder, loop))
		}
		first, _ := cutLoop(&r.Builder, op, end, step)
		for _, e := range edges {
			access := first.Body().Ops[slices.Index(op.Body().Ops, e.access)]
			access.Attr = access.ViewAccess().Inside | 1<<e.axis
		}
	})
}

// edge is an axis along which an access stays where it is, or moves forwards with its loop's counter.
type edge struct {
	access *ir.Op
	axis   int
	offset analysis.Linear
	slope  int64
}

func edgesOf(loop *analysis.Loop, facts *analysis.Facts) (edges []edge) {
	for _, op := range loop.Op.Body().Ops {
		if !op.IsViewAccess() {
			continue
		}
		a := op.ViewAccess()
		for axis, size := range a.Sizes {
			offset := analysis.LinearOf(facts, a.Offsets[axis], loop.Invariant)
			slope, ok := loop.Slope(offset)
			exact := offset.Bits == 64 && offset.Rest.Min == offset.Rest.Max && offset.Bounds(facts) != analysis.Unbounded()
			if ok && exact && slope >= 0 && !a.Inside.Has(axis) && loop.Invariant(size) {
				edges = append(edges, edge{op, axis, offset, slope})
			}
		}
	}
	return edges
}

// end computes, as an i64, a counter below which the access is inside along the edge's axis.
func (e edge) end(b *ir.Builder, loop *analysis.Loop) *ir.Value {
	a, from := e.access.ViewAccess(), widened(b, loop.Op.From())
	long := func(n int64) *ir.Value { return b.Int(from.Type, n) }
	atZero := threshold{slope: 1, gap: e.offset}.emit(b, loop)
	size := b.Arith(ir.OpSMin, b.Arith(ir.OpSMax, a.Sizes[e.axis], long(0)), long(analysis.MaxSum)) // so that nothing wraps
	room := b.Arith(ir.OpSub, size, b.Arith(ir.OpAdd, atZero, long(analysis.ExtentOf(a, e.axis)-1)))
	end := b.Select(b.Cmp(ir.Gt, room, long(0)), widened(b, loop.Op.To()), from)
	if e.slope > 0 {
		end = ceilDiv(b, room, e.slope)
	}
	start := b.Arith(ir.OpAdd, atZero, b.Arith(ir.OpMul, from, long(e.slope)))
	return b.Select(b.Cmp(ir.Ge, start, long(0)), end, from)
}
