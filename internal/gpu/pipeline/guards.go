package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/ir"
)

// NestGuards removes the exits of guards, so that a producer can take the same way as the consumers:
//
//	if c { x; exit }; rest   =>   if c { x } else { rest }
func NestGuards(f *ir.Func) { nestGuards(f.Body) }

func nestGuards(block *ir.Block) {
	for place, op := range block.Ops {
		if leaves, stays, ok := schedule.Guard(op); ok {
			leaves.Ops, stays.Ops = leaves.Ops[:len(leaves.Ops)-1], slices.Concat(stays.Ops, block.Ops[place+1:])
			block.Ops = block.Ops[:place+1]
			nestGuards(leaves)
			nestGuards(stays)
			return
		}
		if op.Code == ir.OpIf && place == len(block.Ops)-1 && len(op.Results) == 0 {
			nestGuards(op.Blocks[0])
			nestGuards(op.Blocks[1])
		}
	}
}
