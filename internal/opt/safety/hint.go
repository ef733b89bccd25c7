package safety

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// checkHints leaves no hint that may be false.
func (k *kernel) checkHints() {
	found := false
	for op := range k.f.All() {
		found = found || op.IsPromise()
		if k.Lenient && op.Code != ir.OpProgramID && op.Code != ir.OpNumPrograms {
			forget(op.Results)
			for _, block := range op.Blocks {
				forget(block.Params)
			}
		}
	}
	if k.Lenient || !found {
		return
	}
	facts := analysis.Analyze(k.f)
	ir.Rewrite(k.f, func(r *ir.Rewriter, op *ir.Op) {
		if op.IsPromise() {
			h := hintChecker{&r.Builder, op.Args[0], facts.Of(op.Args[0]), facts.Of(op.Result())}
			op.Result().Hint = h.check(*op.Result().Hint)
			op.Args[0] = h.x
		}
	})
}

func forget(values []*ir.Value) {
	for _, v := range values {
		v.Hint = nil
	}
}

// hintChecker checks what a hint makes the compiler believe of x, beyond what it knew. Where it can, it also changes x
// so that this is true, and a program that fails the check can then go on.
type hintChecker struct {
	*ir.Builder
	x               *ir.Value
	known, believed analysis.Fact
}

// check returns a hint that says just what has been checked. As written, it might come to mean more after other passes.
func (h *hintChecker) check(hint ir.Hint) *ir.Hint {
	if len(hint.Divisibility)+len(hint.Contiguity)+len(hint.Constancy) > 0 {
		hint.Divisibility, hint.Contiguity, hint.Constancy = h.believed.Divisibility, h.believed.Contiguity, h.believed.Constancy
		if h.x.Type.IsScalar() {
			h.checkMultiple()
		} else {
			h.checkRuns()
		}
	}
	if r := hint.Range; r != nil && (h.known.Min < r.Min || h.known.Max > r.Max) {
		h.checkRange(*r)
	}
	return &hint
}

func (h *hintChecker) checkRange(r ir.Range) {
	x, all := h.x, analysis.RangeOfKind(h.x.Type.Elem)
	least, most := max(r.Min, all.Min), min(r.Max, all.Max)
	ok := h.Arith(ir.OpAnd, h.Cmp(ir.Ge, x, h.Int(x.Type, least)), h.Cmp(ir.Le, x, h.Int(x.Type, most)))
	op := expect(h.Builder, ok, fmt.Sprintf("tl.Within promises %d to %d, but the value is %%d", r.Min, r.Max), x)
	// Clamping to multiples keeps a divisor, but nothing keeps a run.
	multiple := slices.Max(h.believed.Divisibility)
	if slices.Max(h.believed.Contiguity) > 1 || most&-multiple < least {
		op.Flags = 0
		return
	}
	h.x = h.Arith(ir.OpSMin, h.Arith(ir.OpSMax, x, h.Int(x.Type, (least+multiple-1)&-multiple)), h.Int(x.Type, most&-multiple))
}

// bits returns x as integers, and by how much each differs from the one before it in a run.
func (h *hintChecker) bits() (x *ir.Value, step int64) {
	if h.x.Type.Elem == ir.Ptr {
		return h.Convert(ir.OpBitcast, h.x, ir.I64), int64(h.x.Type.Pointee.Bytes())
	}
	return h.x, 1
}

func multipleFormat(n int64) string {
	return fmt.Sprintf("tl.MultipleOf promises a multiple of %d, but the value is %%d", n)
}

func (h *hintChecker) checkMultiple() {
	n := h.believed.Divisibility[0]
	if n <= h.known.Divisibility[0] {
		return
	}
	x, _ := h.bits()
	rest := h.Arith(ir.OpAnd, x, h.Int(x.Type, n-1))
	op := expect(h.Builder, h.Cmp(ir.Eq, rest, h.Int(x.Type, 0)), multipleFormat(n), x)
	if h.x.Type.Elem == ir.Ptr {
		op.Flags = 0
		return
	}
	h.x = h.Arith(ir.OpAnd, x, h.Int(x.Type, -n))
}

// checkRuns compares each element of a tile with its neighbours.
func (h *hintChecker) checkRuns() {
	x, step := h.bits()
	shape := x.Type.Shape
	// inPiece returns which elements of a shape are not the first of a piece, given the index of its first element.
	inPiece := func(shape ir.Shape, axis int, first, length int64) *ir.Value {
		index := h.Iota(shape, axis)
		index = h.Arith(ir.OpAnd, h.Arith(ir.OpAdd, index, h.Int(index.Type, first)), h.Int(index.Type, length-1))
		return h.Cmp(ir.Ne, index, h.Int(index.Type, 0))
	}
	for axis := range shape.Rank() {
		follows := func(name string, length, by int64) {
			before, after := h.Slice(x, axis, 0, shape.Dim(axis)-1), h.Slice(x, axis, 1, shape.Dim(axis))
			ok := h.Cmp(ir.Eq, h.Arith(ir.OpAdd, before, h.Int(before.Type, by)), after)
			ok = h.Arith(ir.OpOr, ok, h.Not(inPiece(ok.Type.Shape, axis, 1, length)))
			format := fmt.Sprintf("%s promises runs of %d along axis %d, but %%d follows %%d", name, min(length, int64(shape.Dim(axis))), axis)
			h.Do(ir.OpAssert, ir.Text(format), ok, after, before)
		}
		run, n := h.believed.Contiguity[axis], h.believed.Divisibility[axis]
		if run > h.known.Contiguity[axis] {
			follows("tl.Contiguous", run, step)
		}
		if same := h.believed.Constancy[axis]; same > h.known.Constancy[axis] {
			follows("tl.Repeated", same, 0)
		}
		if n > h.known.Divisibility[axis] {
			ok := h.Cmp(ir.Eq, h.Arith(ir.OpAnd, x, h.Int(x.Type, n-1)), h.Int(x.Type, 0))
			h.Do(ir.OpAssert, ir.Text(multipleFormat(n)), h.Arith(ir.OpOr, ok, inPiece(shape, axis, 0, run)), x)
		}
	}
}
