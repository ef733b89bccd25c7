package lower

import (
	"fmt"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// A dot multiplies a matrix by up to maxVectors rows or columns one by one, if their sums are long.
const (
	maxVectors = 4
	longSum    = 64
)

// simplifyDot leaves only dots of matrices in f32, f64 or i8. A product with a vector has nothing to reuse, so it
// becomes a reduction, which fuses with the load of the matrix and reads it once. A few vectors share that load, which
// is less work than to transpose the matrix or to fill only a few lanes.
func simplifyDot(r *ir.Rewriter, op *ir.Op) {
	if op.Code != ir.OpDot {
		return
	}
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
	if m > 1 && k > 1 && n > 1 && kind == ir.I32 {
		return
	}
	a, b = converted(&r.Builder, widen, a, kind), converted(&r.Builder, widen, b, kind)
	var sum *ir.Value
	switch {
	case k == 1:
		sum = r.Arith(ir.OpAdd, acc, product(&r.Builder, a, b, acc.Type.Shape))
	case m == 1, m <= maxVectors && k >= longSum && unpermuted(b, transposing(b)) != nil:
		sum = r.Arith(ir.OpAdd, acc, applyToEach(&r.Builder, b, rank-2, a, acc.Type.Shape))
	case n == 1, n <= maxVectors && k >= longSum:
		sum = r.Arith(ir.OpAdd, acc, applyToEach(&r.Builder, a, rank-1, b, acc.Type.Shape))
	default:
		sum = r.Dot(a, b, acc, 0)
	}
	r.Replace(op, r.Convert(ir.OpFConvert, sum, op.Result().Type.Elem))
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

// packing is the op that lays out the second operand of a dot for the microkernel: in panels of a few vectors' width,
// each of which is read from start to end. Where a lane takes several products at once, their factors lie together.
type packing struct {
	batch, m, k, n int
	transposed     bool    // the argument is [n, k]
	kind           ir.Kind // of a lane
	group          int     // elements in a lane
	block          block
	lanes          int
}

func (p packing) String() string {
	return fmt.Sprintf("pack %d rows, %d vectors", p.block.rows, p.block.vectors)
}
func (packing) Effects() ir.Effects { return 0 }
func (packing) Check(*ir.Op) error  { return nil }

func (p packing) depth() int      { return p.k / p.group }
func (p packing) width() int      { return p.block.vectors * p.lanes }
func (p packing) rowBytes() int   { return p.width() * p.kind.Bytes() }
func (p packing) panelBytes() int { return p.depth() * p.rowBytes() }
func (p packing) batchBytes() int { return roundUp(p.n, p.width()) / p.width() * p.panelBytes() }
func (p packing) bytes() int      { return p.batch * p.batchBytes() }

// packOperands gives each dot a packed second operand, made outside the loops in which it does not change.
func packOperands(f *ir.Func, isa *vec.ISA) {
	depths := make([]int, f.NumValues())
	var blocks []*ir.Block
	var visit func(block *ir.Block, loop bool)
	var loops []bool
	visit = func(block *ir.Block, loop bool) {
		old := block.Ops
		block.Ops = make([]*ir.Op, 0, len(old))
		blocks, loops = append(blocks, block), append(loops, loop)
		for _, v := range block.Params {
			depths[v.ID] = len(blocks) - 1
		}
		for _, op := range old {
			for _, inner := range op.Blocks {
				visit(inner, op.Code != ir.OpIf)
			}
			for _, v := range op.Results {
				depths[v.ID] = len(blocks) - 1
			}
			if op.Code == ir.OpDot {
				home := len(blocks) - 1
				for depth := home; depth > depths[op.Args[1].ID]; depth-- {
					if loops[depth] {
						home = depth - 1
					}
				}
				packOperand(&ir.Builder{Func: f, Block: block, Pos: op.Pos}, &ir.Builder{Func: f, Block: blocks[home], Pos: op.Pos}, op, isa)
			}
			block.Ops = append(block.Ops, op)
		}
		blocks, loops = blocks[:len(blocks)-1], loops[:len(loops)-1]
	}
	visit(f.Body, false)
}

// packOperand rewrites one dot. near stands before it, and far where its second operand is to be packed.
func packOperand(near, far *ir.Builder, op *ir.Op, isa *vec.ISA) {
	a, b, acc := op.Args[0], op.Args[1], op.Args[2]
	shape := acc.Type.Shape
	last := shape.Rank() - 1
	p := packing{m: shape.Dim(last - 1), n: shape.Dim(last), kind: acc.Type.Elem, group: 1, lanes: isa.Lanes}
	p.batch, p.block = shape.Size()/(p.m*p.n), chooseBlock(p.m, p.n, p.kind, isa)
	depthAxis := last - 1
	if source := unpermuted(b, transposing(b)); source != nil {
		b, depthAxis, p.transposed = source, last, true
	}
	switch {
	case p.kind != ir.I32:
	case isa.DotQuads:
		// The instruction wants one side unsigned, so b gains 128, and that is taken off again.
		excess := near.Reduce(ir.OpAdd, near.Convert(ir.OpSExt, a, ir.I32), last)
		excess = near.Arith(ir.OpShl, excess, near.Int(excess.Type, 7))
		acc = near.Arith(ir.OpSub, acc, near.Broadcast(excess, shape))
		b, p.group = far.Arith(ir.OpXor, b, far.Int(b.Type, 128)), 4
	default:
		a, b, p.group = near.Convert(ir.OpSExt, a, ir.I16), far.Convert(ir.OpSExt, b, ir.I16), 2
	}
	a, b = padded(near, a, last, p.group), padded(far, b, depthAxis, p.group)
	p.k = a.Type.Shape.Dim(last)
	op.Args = []*ir.Value{a, far.Value(ir.OpIntrinsic, b.Type, p, b), acc}
}

// padded adds zeros to make an axis of x a multiple of unit.
func padded(b *ir.Builder, x *ir.Value, axis, unit int) *ir.Value {
	size := x.Type.Shape.Dim(axis)
	if size%unit == 0 {
		return x
	}
	return b.Concat(axis, x, b.Const(x.Type.WithShape(x.Type.Shape.WithDim(axis, unit-size%unit)), 0))
}
