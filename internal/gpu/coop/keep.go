package coop

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// KeepAccumulators leaves a loop's accumulator as cooperative matrices, so that it goes through shared memory once and
// not in every iteration:
//
//	r = for r { yield unpack(mma(a, b, pack(r))) }   =>   r = unpack(for m = pack(r) { yield mma(a, b, m) })
func KeepAccumulators(f *ir.Func) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch c, ok := op.Attr.(conversion); {
		case ok && c.packs && c.unpackOf(op.Args) != nil:
			r.Replace(op, c.unpackOf(op.Args).Args...)
		case op.Code == ir.OpFor:
			carryMatrices(r, op)
		}
	})
}

// carryMatrices moves out of a loop each pack of its carried values whose places are yielded by an unpack.
func carryMatrices(r *ir.Rewriter, loop *ir.Op) {
	type moved struct {
		*Accumulator
		place, count int // among the carried values
	}
	var moves []moved
	body, init, types := loop.Body(), slices.Clone(loop.Init()), ir.TypesOf(loop.Results)
	for place := range slices.Backward(loop.Results) { // which keeps the places that are yet to be looked at
		pack := solePack(body, loop.Carried()[place:])
		if pack == nil {
			continue
		}
		a, end := pack.Attr.(conversion).Accumulator, place+len(pack.Args)
		unpack := a.unpackOf(loop.Next()[place:end])
		if unpack == nil {
			continue
		}
		for _, matrix := range pack.Results {
			matrix.Def = nil
		}
		body.Ops = slices.DeleteFunc(body.Ops, func(op *ir.Op) bool { return op == pack })
		body.Params = slices.Concat([]*ir.Value{loop.Counter()}, loop.Carried()[:place], pack.Results, loop.Carried()[end:])
		body.Yields = slices.Replace(body.Yields, place, end, unpack.Args...)
		init = slices.Replace(init, place, end, a.pack(&r.Builder, init[place:end])...)
		types = slices.Replace(types, place, end, ir.TypesOf(pack.Results)...)
		moves = append(moves, moved{a, place, len(pack.Results)})
	}
	if len(moves) == 0 {
		return
	}
	results := slices.Clone(r.Emit(&ir.Op{Code: ir.OpFor, Args: slices.Concat(loop.Bounds(), init), Blocks: loop.Blocks}, types...))
	for _, m := range slices.Backward(moves) {
		results = slices.Replace(results, m.place, m.place+m.count, m.unpack(&r.Builder, results[m.place:][:m.count])...)
	}
	r.Replace(loop, results...)
}

// solePack returns the op of a block that packs the first few of params, if nothing else uses them.
func solePack(block *ir.Block, params []*ir.Value) *ir.Op {
	i := slices.IndexFunc(block.Ops, func(op *ir.Op) bool {
		c, ok := op.Attr.(conversion)
		return ok && c.packs && op.Args[0] == params[0] && slices.Equal(op.Args, params[:min(len(op.Args), len(params))])
	})
	if i < 0 {
		return nil
	}
	pack := block.Ops[i]
	packed := func(v *ir.Value) bool { return v.Def == nil && slices.Contains(pack.Args, v) }
	usesToo := func(op *ir.Op) bool { return op != pack && slices.ContainsFunc(op.Inputs(), packed) }
	if slices.ContainsFunc(block.Ops, usesToo) || slices.ContainsFunc(block.Yields, packed) {
		return nil
	}
	return pack
}
