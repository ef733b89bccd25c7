package prepare

import (
	"fmt"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// SimplifyDots leaves only dots of matrices whose kind isa multiplies, and returns a note on each one that it changes.
// A dot whose right operand is in panels becomes a microkernel at once.
//
// A product with a vector has nothing to reuse, so it becomes a reduction, which fuses with the load of the matrix and reads
// it once. A few vectors share that load, which is less work than to transpose the matrix or to fill only a few lanes.
func SimplifyDots(f *ir.Func, isa *vec.ISA) (notes []diag.Note) {
	small := smallOperands(f)
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpDot {
			return
		}
		how := simplifyDot(r, op, small[op], isa)
		if how != "" {
			notes = append(notes, diag.Note{Pos: op.Pos, Text: how})
		}
	})
	return notes
}

// simplifyDot rewrites one dot, and says how if it is no longer the same product.
func simplifyDot(r *ir.Rewriter, op *ir.Op, small bool, isa *vec.ISA) (how string) {
	a, b, acc := op.Args[0], op.Args[1], op.Args[2]
	rank, kind, widen := acc.Type.Shape.Rank(), acc.Type.Elem, ir.OpFConvert
	switch kind {
	case ir.F16:
		kind = ir.F32
	case ir.I32:
		widen = ir.OpSExt
	}
	m, k, n := a.Type.Shape.Dim(rank-2), a.Type.Shape.Dim(rank-1), b.Type.Shape.Dim(rank-1)
	acc = r.Convert(widen, acc, kind)
	wide := func(x *ir.Value) *ir.Value { return converted(&r.Builder, widen, x, kind) }
	var sum *ir.Value
	switch panels := panelsOf(b); {
	case panels != nil:
		sum = timesPanels(&r.Builder, a, panels, acc, small, isa)
	case m > 1 && k > 1 && n > 1 && kind == ir.I32, matmul.WindowsOf(a) != nil:
		return ""
	case k == 1:
		sum = r.Arith(ir.OpAdd, acc, product(&r.Builder, wide(a), wide(b), acc.Type.Shape))
		how = "multiplied element by element, since its depth is 1"
	case suitsInnerProducts(a, b, isa):
		sum = r.Value(ir.OpIntrinsic, acc.Type, matmul.Microkernel{Packing: matmul.InnerProducts(productOf(a, acc, false), isa)}, a, b.Def.Args[0], acc)
	case m == 1, matmul.OneByOne(m, k, b.Type.Elem, isa) && unpermuted(b, transposing(b)) != nil:
		sum = r.Arith(ir.OpAdd, acc, applyToEach(&r.Builder, wide(b), rank-2, wide(a), acc.Type.Shape))
		how = fmt.Sprintf("multiplied a row at a time with no packing, since it has only %d", m)
	case n == 1, matmul.OneByOne(n, k, a.Type.Elem, isa):
		sum = r.Arith(ir.OpAdd, acc, applyToEach(&r.Builder, wide(a), rank-1, wide(b), acc.Type.Shape))
		how = fmt.Sprintf("multiplied a column at a time with no packing, since it has only %d", n)
	case matmul.Choose(productOf(a, acc, small), isa).Operand == a.Type.Elem:
		sum = r.Dot(a, b, acc, 0)
	default:
		sum = r.Dot(wide(a), wide(b), acc, 0)
		how = fmt.Sprintf("widened to %v before it is multiplied, since no instruction here multiplies %v", kind, a.Type.Elem)
	}
	r.Replace(op, r.Convert(ir.OpFConvert, sum, op.Result().Type.Elem))
	return how
}

// suitsInnerProducts reports whether a few long rows of f32 meet a matrix that is loaded along its depth too. Several of its
// rows can then share each load of theirs. A matrix that is computed does better in the loop that computes it.
func suitsInnerProducts(a, b *ir.Value, isa *vec.ISA) bool {
	source := unpermuted(b, transposing(b))
	if source == nil || !source.Is(ir.OpLoad) || source.Type.Shape.Rank() != 2 || a.Type.Elem != ir.F32 || b.Type.Elem != ir.F32 {
		return false
	}
	m, k, n := a.Type.Shape.Dim(0), a.Type.Shape.Dim(1), b.Type.Shape.Dim(1)
	return m > 1 && n >= isa.Lanes && k >= matmul.LongRow && matmul.OneByOne(m, k, ir.F32, isa)
}

// transposing returns the order that swaps the last two axes of x.
func transposing(x *ir.Value) []int {
	rank := x.Type.Shape.Rank()
	return swapping(rank, rank-2, rank-1)
}

// converted converts a matrix, under its transposition if it has one, where that fuses with its load.
func converted(b *ir.Builder, code ir.Code, x *ir.Value, to ir.Kind) *ir.Value {
	if source := unpermuted(x, transposing(x)); source != nil && x.Type.Elem != to {
		return b.Permute(b.Convert(code, source, to), transposing(x)...)
	}
	return b.Convert(code, x, to)
}

func product(b *ir.Builder, x, y *ir.Value, shape ir.Shape) *ir.Value {
	var flags ir.Flags
	if x.Type.Elem.IsFloat() {
		flags = ir.Fusable
	}
	return b.Flagged(ir.OpMul, flags, b.Broadcast(x, shape), b.Broadcast(y, shape))
}

// applyToEach is TimesVector for each of the vectors that follow each other along the same axis of another matrix.
func applyToEach(b *ir.Builder, matrix *ir.Value, axis int, vectors *ir.Value, result ir.Shape) *ir.Value {
	order, across := transposing(vectors), axis
	if result.Dim(axis) == 1 {
		return b.Reshape(b.TimesVector(matrix, axis, vectors), result)
	}
	if axis == result.Rank()-1 {
		vectors, across = permuted(b, vectors, order), order[axis]
	}
	sums := make([]*ir.Value, result.Dim(axis))
	for i := range sums {
		sums[i] = b.Reshape(b.TimesVector(matrix, axis, b.Slice(vectors, across, i, i+1)), result.WithDim(axis, 1))
	}
	return b.Concat(axis, sums...)
}
