package opt

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// Hoist moves each op out of the loops in which it would compute the same every iteration. No pure op can fault, so it may run
// even if the loop does not; but only cheap ones leave an if. One sweep is enough, since an op comes after its arguments.
func Hoist(f *ir.Func) {
	h := hoister{f: f, aliases: analysis.Memory(f), depths: map[*ir.Value]int{}}
	h.block(nil, f.Body)
}

type hoister struct {
	f       *ir.Func
	aliases *analysis.Aliases
	depths  map[*ir.Value]int // the place in frames of the block that defines a value; 0 if absent
	frames  []frame
}

// frame is a block that is being gone through. Ops that move out to it land just before the op whose block comes next.
type frame struct {
	owner *ir.Op
	block *ir.Block
	plain bool // whether every iteration runs to the block's end
}

func (h *hoister) block(owner *ir.Op, block *ir.Block) {
	here, old := len(h.frames), block.Ops
	h.frames = append(h.frames, frame{owner, block, owner != nil && owner.Code == ir.OpFor && !mayEnd(block)})
	h.define(block.Params, here)
	block.Ops = make([]*ir.Op, 0, len(old))
	for _, op := range old {
		for _, inner := range op.Blocks {
			h.block(op, inner)
		}
		depth := here
		if analysis.IsLoad(op) {
			depth = h.placeLoad(op, here)
		} else if !isControl(op) && op.Effects() == 0 {
			depth = h.place(op, here)
		}
		h.frames[depth].block.Ops = append(h.frames[depth].block.Ops, op)
		h.define(op.Results, depth)
	}
	h.frames = h.frames[:here]
}

func mayEnd(block *ir.Block) bool {
	for op := range block.All() {
		if op.Code == ir.OpExit || op.Code == ir.OpAssert && !op.Has(ir.Continues) {
			return true
		}
	}
	return false
}

func (h *hoister) define(values []*ir.Value, depth int) {
	for _, v := range values {
		if depth > 0 {
			h.depths[v] = depth
		}
	}
}

// needs returns the depth of the innermost value from outside that op uses.
func (h *hoister) needs(op *ir.Op, here int) (depth int) {
	use := func(values []*ir.Value) {
		for _, v := range values {
			if d := h.depths[v]; d <= here {
				depth = max(depth, d)
			}
		}
	}
	use(op.Args)
	for _, combiner := range op.Blocks {
		use(combiner.Yields)
		for _, inner := range combiner.Ops {
			use(inner.Args)
		}
	}
	return depth
}

func (h *hoister) place(op *ir.Op, here int) int {
	depth, budget := here, maxIndexOps
	for level, needs := here, h.needs(op, here); level > needs; level-- {
		if h.frames[level].owner.Code != ir.OpIf {
			depth = level - 1
		} else if len(op.Results) != 1 || op.Result().Type.IsTile() && !isIndex(op.Result(), &budget) || op.Code == ir.OpMath {
			break
		}
	}
	return depth
}

// beforeAnyView is an offset at which a tile has no element inside its view. It is well aligned, and fits in an i32.
const beforeAnyView = -1 << 30

// placeLoad moves a load out of one loop, and turns it off for when that has no iterations. Even a view needs that,
// since only the accesses that a kernel makes are checked against its arguments.
func (h *hoister) placeLoad(load *ir.Op, here int) int {
	loop := h.frames[here].owner
	if !h.frames[here].plain || h.needs(load, here) == here || load.Attr != nil || !h.aliases.Stable(load, loop) {
		return here
	}
	b := ir.Builder{Func: h.f, Block: h.frames[here-1].block, Pos: load.Pos}
	start, step := len(b.Block.Ops), loop.Step()
	runs := b.Arith(ir.OpAnd, b.Cmp(ir.Lt, loop.From(), loop.To()), b.Cmp(ir.Gt, step, b.Int(step.Type, 0)))
	if mask := load.Args[1]; load.Code == ir.OpLoad {
		load.Args[1] = b.Arith(ir.OpAnd, mask, b.Broadcast(runs, mask.Type.Shape))
	} else {
		load.Args[2] = b.Select(runs, load.Args[2], b.Int(load.Args[2].Type, beforeAnyView))
	}
	for _, op := range b.Block.Ops[start:] {
		h.define(op.Results, here-1)
	}
	return here - 1
}
