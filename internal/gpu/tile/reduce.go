package tile

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// mostPartials is how many of the warps' results a thread takes before lanes share them. They would otherwise set the
// kernel's need for registers, and so how many programs a core runs at once.
const mostPartials = 4

// Reduce does the reduction op on operands, which have one layout. outer maps the scalars that its block takes from outside.
// It combines within each thread, then within each warp, and then does the same again with the warps' results.
func Reduce(b *Builder, op *ir.Op, outer ir.Mapping, operands []Distributed) []Distributed {
	c, t := newCombiner(b, op, outer, operands)
	t = reduceInWarps(c, t)
	across := t.shape.Axis(op.Axis())
	if len(across) == 0 {
		return c.results(t)
	}
	t.shape[op.Axis()] = 1 << len(across) // a warp that has only padding has the identity, or says that it is padding
	to := layout.Layout{Regs: slices.Clone(t.Regs), Lanes: slices.Clone(t.Lanes), Warps: slices.Clone(t.Warps)}
	for _, bit := range across {
		to.Warps[slices.Index(to.Warps, bit)] = layout.None
		if free := slices.Index(to.Lanes, layout.None); free >= 0 && len(operands)<<len(to.Regs) >= mostPartials {
			to.Lanes[free] = bit
		} else {
			to.Regs = append(to.Regs, bit)
		}
	}
	return c.results(reduceInWarps(c, c.converted(t, to)))
}

// reduceInWarps leaves of the axis only the bits that tell warps apart.
func reduceInWarps(c *combiner, t items) items {
	bits := layout.Without(t.shape.Axis(c.op.Axis()), t.Warps)
	lanes := layout.Extract(layout.Mask(bits), t.Lanes)
	var tree func(index int, bits []int) item
	tree = func(index int, bits []int) item {
		if len(bits) == 0 {
			return t.at(index)
		}
		rest, top := bits[:len(bits)-1], bits[len(bits)-1]
		return c.combine(tree(index, rest), tree(index|1<<top, rest))
	}
	return c.without(t, bits, func(index int) item {
		x := tree(index, layout.Without(bits, t.Lanes))
		for step := 1; step <= lanes; step *= 2 {
			if step&lanes != 0 {
				x = c.combine(x, c.shuffled(thread.ShuffleXor, x, c.I32(step)))
			}
		}
		if _, commutes := c.op.Combiner(); !commutes && lanes != 0 {
			x = c.shuffled(thread.ShuffleIndex, x, c.Imm(ir.OpAnd, c.Thread, (c.Target.WarpSize-1)&^lanes)) // so that copies agree
		}
		return x
	})
}
