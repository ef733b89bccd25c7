package lower

import "github.com/tilego/tilego/internal/ir"

// carryOffsets makes loops carry a scalar offset in place of each tile of pointers or integers that moves as a whole.
// The tile is then index arithmetic, with slopes, and needs no memory. Inner loops come first, so that what they
// give is such a move for the loop around them.
func carryOffsets(f *ir.Func, block *ir.Block) {
	old := block.Ops
	block.Ops = make([]*ir.Op, 0, len(old))
	b := &ir.Builder{Func: f, Block: block}
	for _, op := range old {
		for _, inner := range op.Blocks {
			carryOffsets(f, inner)
		}
		var after ir.Block
		if b.Pos = op.Pos; op.Code == ir.OpFor {
			for i := range op.Results {
				carryOffset(b, op, i, &after)
			}
		}
		block.Ops = append(append(block.Ops, op), after.Ops...)
	}
}

// carryOffset rewrites one carried value of loop if it can. b stands before the loop.
func carryOffset(b *ir.Builder, loop *ir.Op, i int, after *ir.Block) {
	body, init := loop.Blocks[0], loop.Args[3+i]
	tile := body.Params[1+i]
	code, kind := ir.OpAdd, tile.Type.Elem
	if kind == ir.Ptr {
		code, kind = ir.OpAddPtr, ir.I64
	}
	if !tile.Type.IsTile() || !kind.IsInt() || kind == ir.I1 {
		return
	}
	moves, ok := movesOf(tile, body.Yields[i], code)
	if !ok {
		return
	}
	offset, total := b.Func.NewValue(ir.Scalar(kind)), b.Func.NewValue(ir.Scalar(kind))
	redefine := func(v, offset *ir.Value, in *ir.Block) {
		inner := ir.Builder{Func: b.Func, Block: in, Pos: b.Pos}
		spread := inner.Broadcast(offset, v.Type.Shape)
		v.Def = &ir.Op{Code: code, Args: []*ir.Value{init, spread}, Results: []*ir.Value{v}, Pos: b.Pos}
		in.Ops = append(in.Ops, v.Def)
	}
	var head ir.Block
	redefine(tile, offset, &head)
	redefine(loop.Results[i], total, after)
	body.Ops = append(head.Ops, body.Ops...)

	end, next := ir.Builder{Func: b.Func, Block: body, Pos: b.Pos}, offset
	for _, move := range moves {
		next = end.Arith(ir.OpAdd, next, end.Convert(ir.OpSExt, move, kind))
	}
	loop.Args[3+i], body.Params[1+i], body.Yields[i] = b.Int(offset.Type, 0), offset, next
	loop.Results[i], total.Def = total, loop
}

// movesOf returns the scalars that, added to from with code, give to.
func movesOf(from, to *ir.Value, code ir.Code) (moves []*ir.Value, ok bool) {
	for to != from {
		if !to.Is(code) {
			return nil, false
		}
		x, by := to.Def.Args[0], to.Def.Args[1]
		if code == ir.OpAdd && by.Splat() == nil {
			x, by = by, x
		}
		if by.Splat() == nil {
			return nil, false
		}
		to, moves = x, append(moves, by.Splat())
	}
	return moves, true
}
