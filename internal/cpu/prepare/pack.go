package prepare

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// PackOperands turns each dot into a microkernel, and packs its right operand outside the loops in which that stays the same:
//
//	for { dot(a, b, acc) }  =>  packed = pack(b); for { microkernel(a, packed, acc) }
func PackOperands(f *ir.Func, isa *vec.ISA) {
	small := smallOperands(f)
	depths := make([]int, f.NumValues()) // by value ID: the index in blocks of the one that defines it
	var blocks []*ir.Block               // those around the op, outermost first
	var loops []bool                     // whether each of them repeats
	var visit func(block *ir.Block, loop bool)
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
				packOperand(&ir.Builder{Func: f, Block: block, Pos: op.Pos}, &ir.Builder{Func: f, Block: blocks[home], Pos: op.Pos}, op, small[op], isa)
			}
			block.Ops = append(block.Ops, op)
		}
		blocks, loops = blocks[:len(blocks)-1], loops[:len(loops)-1]
	}
	visit(f.Body, false)
}

// packOperand rewrites one dot. near stands before it, and far where its right operand is to be packed.
func packOperand(near, far *ir.Builder, op *ir.Op, small bool, isa *vec.ISA) {
	a, b, acc := op.Args[0], op.Args[1], op.Args[2]
	last := acc.Type.Shape.Rank() - 1
	p := matmul.Plan(productOf(a, acc, small), isa)
	in := p.Instruction
	loadedEachTime := b.Is(ir.OpLoad) && far.Block == near.Block
	p.ByRows = matmul.TooFewToPack(p.M) && loadedEachTime && in.Op == vec.None && p.Batch == 1 && p.N%isa.Lanes == 0 && matmul.WindowsOf(a) == nil
	if p.ByRows {
		op.Code, op.Flags, op.Attr = ir.OpIntrinsic, 0, matmul.Microkernel{Packing: p}
		return
	}
	depthAxis := last - 1
	if source := unpermuted(b, transposing(b)); source != nil {
		b, depthAxis, p.Transposed = source, last, true
	}
	if in.Excess != 0 {
		acc = withoutExcess(near, a, acc, in.Excess)
		b = far.Arith(ir.OpAdd, b, far.Int(b.Type, int64(in.Excess)))
	}
	a, b = near.Convert(ir.OpSExt, a, in.Operand), far.Convert(ir.OpSExt, b, in.Operand)
	a, b = padded(near, a, last, in.Depth()), padded(far, b, depthAxis, in.Depth())
	op.Code, op.Flags, op.Attr = ir.OpIntrinsic, 0, matmul.Microkernel{Packing: p}
	op.Args = []*ir.Value{a, far.Value(ir.OpIntrinsic, b.Type, matmul.Pack{Packing: p}, b), acc}
}

// smallOperands returns the dots whose right operands are bytes within ±[matmul.SmallBytes].
func smallOperands(f *ir.Func) map[*ir.Op]bool {
	var ranges *analysis.Facts
	small := map[*ir.Op]bool{}
	for op := range f.All() {
		if op.Code != ir.OpDot || op.Args[1].Type.Elem != ir.I8 {
			continue
		}
		if ranges == nil {
			ranges = analysis.Analyze(f)
		}
		small[op] = ranges.Range(op.Args[1]).Magnitude() <= matmul.SmallBytes
	}
	return small
}

// productOf describes the dot that has the given left operand and sum.
func productOf(a, acc *ir.Value, small bool) matmul.Product {
	shape := acc.Type.Shape
	last := shape.Rank() - 1
	m, n := shape.Dim(last-1), shape.Dim(last)
	return matmul.Product{Batch: shape.Size() / (m * n), M: m, K: a.Type.Shape.Dim(last), N: n, Operand: a.Type.Elem, Sum: acc.Type.Elem, Small: small}
}

// withoutExcess takes n times each row of a off acc, which is what the sums gain if the right operand's bytes gain n
// to become unsigned.
func withoutExcess(b *ir.Builder, a, acc *ir.Value, n int) *ir.Value {
	excess := b.Reduce(ir.OpAdd, b.Convert(ir.OpSExt, a, ir.I32), a.Type.Shape.Rank()-1)
	excess = b.Arith(ir.OpMul, excess, b.Int(excess.Type, int64(n)))
	return b.Arith(ir.OpSub, acc, b.Broadcast(excess, acc.Type.Shape))
}

// padded adds zeros to make an axis of x a multiple of unit.
func padded(b *ir.Builder, x *ir.Value, axis, unit int) *ir.Value {
	size := x.Type.Shape.Dim(axis)
	if size%unit == 0 {
		return x
	}
	return b.Concat(axis, x, b.Const(x.Type.WithShape(x.Type.Shape.WithDim(axis, unit-size%unit)), 0))
}
