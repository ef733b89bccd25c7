package coop

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// Expand replaces each conversion in the function that b has built by accesses to shared memory, a matrix at a time.
func Expand(b *tile.Builder) {
	uses := b.Func.UseCounts()
	ir.Rewrite(b.Func, func(r *ir.Rewriter, op *ir.Op) {
		b.Block, b.Pos = r.Block, op.Pos
		switch c, ok := op.Attr.(conversion); {
		case !ok:
		case c.packs:
			r.Replace(op, toMatrices(b, c.Accumulator, op.Args)...)
		case slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return uses[v.ID] > 0 }):
			r.Replace(op, fromMatrices(b, c.Accumulator, op.Args)...)
		default:
			r.Replace(op, op.Results...)
		}
	})
}

// scratchFor claims room for one matrix of each warp, and returns it with the layout within a warp.
func scratchFor(b *tile.Builder, a *Accumulator) (tile.Shared, layout.Layout) {
	size := a.product.C.Bytes()
	bytes, offsets := a.product.M*a.product.N*size, layout.Dense(slices.Concat(a.Regs[:a.own], a.Lanes), a.shape.Bits(), size)
	s := tile.NewShared(b, a.shape, ir.Scalar(a.product.C), offsets, bytes<<b.Machine.Warps, 16)
	s.Addr = b.Arith(ir.OpAdd, s.Buffer, b.Imm(ir.OpMul, b.Imm(ir.OpLShr, b.Thread, b.Machine.Lanes), bytes))
	return s, layout.Layout{Regs: a.Regs, Lanes: a.Lanes}
}

func toMatrices(b *tile.Builder, a *Accumulator, regs []*ir.Value) (matrices []*ir.Value) {
	p, x := a.product, a.tile(b, regs)
	if isOneConstant(regs) {
		return slices.Repeat([]*ir.Value{b.CooperativeFill(p, regs[0])}, len(a.Firsts()))
	}
	s, inWarp := scratchFor(b, a)
	x.Layout = inWarp
	for _, first := range a.Firsts() {
		s.WritePart(b, x, nil, ^layout.Mask(a.Regs[:a.own]), first)
		b.SyncWarp()
		matrices = append(matrices, b.CooperativeLoad(p, thread.RoleC, false, s.Addr, p.N*p.C.Bytes()))
		b.SyncWarp()
	}
	b.Release(s.Buffer)
	return matrices
}

func isOneConstant(regs []*ir.Value) bool {
	first, _ := regs[0].Const()
	return !slices.ContainsFunc(regs, func(v *ir.Value) bool {
		bits, ok := v.Const()
		return !ok || bits != first
	})
}

func fromMatrices(b *tile.Builder, a *Accumulator, matrices []*ir.Value) (regs []*ir.Value) {
	s, inWarp := scratchFor(b, a)
	read := s.Reader(b, inWarp)
	for _, index := range a.indices(0) {
		if index&layout.Mask(a.Regs[:a.own]) == 0 {
			b.SyncWarp()
			b.CooperativeStore(a.product, s.Addr, a.product.N*a.product.C.Bytes(), matrices[0])
			b.SyncWarp()
			matrices = matrices[1:]
		}
		regs = append(regs, read(index))
	}
	b.Release(s.Buffer)
	return regs
}
