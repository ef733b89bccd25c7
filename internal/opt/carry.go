package opt

import "github.com/tilego/tilego/internal/ir"

// CarryOffsets makes counted loops carry a scalar offset in place of each tile of pointers or integers that moves as a whole:
//
//	for p = start { load p; yield p + splat(n) }  =>  for o = 0 { load start + splat(o); yield o + n }
//
// The tile is then index arithmetic, which a back end can work out in any layout and for any iteration, and need not keep.
// wanted picks among a loop's carried tiles, and nil takes all. Inner loops come first, so that the tile they give is
// such a move for the loop around them.
func CarryOffsets(f *ir.Func, wanted func(loop *ir.Op, tile *ir.Value) bool) {
	var visit func(block *ir.Block)
	visit = func(block *ir.Block) {
		old := block.Ops
		block.Ops = make([]*ir.Op, 0, len(old))
		for _, op := range old {
			for _, inner := range op.Blocks {
				visit(inner)
			}
			var after ir.Block
			if op.Code == ir.OpFor {
				for i, tile := range op.Carried() {
					if tile.Type.IsTile() && (wanted == nil || wanted(op, tile)) {
						carryOffset(&ir.Builder{Func: f, Block: block, Pos: op.Pos}, op, i, &after)
					}
				}
			}
			block.Ops = append(append(block.Ops, op), after.Ops...)
		}
	}
	visit(f.Body)
}

// carryOffset rewrites the loop's carried tile i, if it moves as a whole. b stands before the loop, and the ops that must
// follow the loop go to after. The tile and the loop's result keep their uses, and only get new definitions.
func carryOffset(b *ir.Builder, loop *ir.Op, i int, after *ir.Block) {
	body, start, tile := loop.Body(), loop.Init()[i], loop.Carried()[i]
	add, kind := ir.OpAdd, tile.Type.Elem
	if kind == ir.Ptr {
		add, kind = ir.OpAddPtr, ir.I64
	}
	if !kind.IsInt() || kind == ir.I1 {
		return
	}
	moves, ok := movesOf(tile, loop.Next()[i], add)
	if !ok {
		return
	}
	offset, total := b.Func.NewValue(ir.Scalar(kind)), b.Func.NewValue(ir.Scalar(kind))
	redefine := func(v, offset *ir.Value, in *ir.Block) {
		inner := ir.Builder{Func: b.Func, Block: in, Pos: b.Pos}
		spread := inner.Broadcast(offset, v.Type.Shape)
		v.Def = &ir.Op{Code: add, Args: []*ir.Value{start, spread}, Results: []*ir.Value{v}, Pos: b.Pos}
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
	loop.Init()[i], loop.Carried()[i], loop.Next()[i] = b.Int(offset.Type, 0), offset, next
	loop.Results[i], total.Def = total, loop
}

// movesOf returns the scalars that, added to from with the op add, give to.
func movesOf(from, to *ir.Value, add ir.Code) (moves []*ir.Value, ok bool) {
	for to != from {
		if !to.Is(add) {
			return nil, false
		}
		x, by := to.Def.Args[0], to.Def.Args[1]
		if add == ir.OpAdd && by.Splat() == nil {
			x, by = by, x
		}
		if by.Splat() == nil {
			return nil, false
		}
		to, moves = x, append(moves, by.Splat())
	}
	return moves, true
}
