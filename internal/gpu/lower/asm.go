package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// asm emits a copy of inline assembly for each group of a thread's elements. As in Triton, narrow elements of a group
// share a word, and a group that the thread cannot fill is made up with repeats.
func (l *lowering) asm(op *ir.Op) {
	pack, in := op.Attr.(ir.Asm).Pack, l.scalarLayout
	if values := slices.Concat(op.Results, op.Args); len(values) > 0 {
		in = l.plan.layoutOf(values[0])
	}
	perWord := func(v *ir.Value) int {
		if v.Type.Elem == ir.I1 {
			return 1
		}
		return min(max(4/v.Type.Elem.Bytes(), 1), pack)
	}
	var types []ir.Type
	for _, v := range op.Results {
		word := v.Type.Element()
		if perWord(v) > 1 {
			word = ir.Scalar(ir.IntKind(perWord(v) * v.Type.Elem.Bits()))
		}
		types = append(types, slices.Repeat([]ir.Type{word}, pack/perWord(v))...)
	}
	results := make([][]*ir.Value, len(op.Results))
	for first := 0; first < in.Len(); first += pack {
		var args []*ir.Value
		for _, v := range op.Args {
			regs, group := l.tile(v, in).regs, make([]*ir.Value, pack)
			for i := range group {
				group[i] = regs[(first+i)%len(regs)]
			}
			for part := range slices.Chunk(group, perWord(v)) {
				if args = append(args, part[0]); len(part) > 1 {
					args[len(args)-1] = l.Pack(part...)
				}
			}
		}
		words := l.Emit(&ir.Op{Code: ir.OpAsm, Attr: op.Attr, Args: args}, types...)
		for i, v := range op.Results {
			for _, word := range words[:pack/perWord(v)] {
				if perWord(v) == 1 {
					results[i] = append(results[i], word)
				} else {
					results[i] = append(results[i], l.Unpack(word, v.Type.Elem)...)
				}
			}
			words = words[pack/perWord(v):]
		}
	}
	for i, v := range op.Results {
		l.set(v, tile{in, shapeOf(v), results[i][:in.Len()]})
	}
}
