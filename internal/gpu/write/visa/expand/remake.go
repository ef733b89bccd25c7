package expand

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// remakeAddresses works out the address and the mask of each access again just before it, from values that many share.
// The lowering makes them once, ahead of loops, where they would fill the registers: the finalizer seldom undoes that.
func remakeAddresses(f *ir.Func) {
	m := remaker{uses: f.UseCounts(), varies: make([]bool, f.NumValues())}
	for op := range f.All() {
		uniform := op.Code == ir.OpConst || op.Code == ir.OpProgramID || op.Code == ir.OpNumPrograms ||
			op.Code.IsElementwise() && !slices.ContainsFunc(op.Args, m.varying)
		for _, v := range op.Results {
			m.varies[v.ID] = !uniform
		}
		for _, block := range op.Blocks {
			for i, v := range block.Params {
				m.varies[v.ID] = op.Code != ir.OpFor || i > 0
			}
		}
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch thread.CodeOf(op) {
		case thread.Load, thread.Store, thread.LoadShared, thread.StoreShared, thread.Atomic:
			const depth = 4
			op.Args[0], op.Args[1] = m.remake(&r.Builder, op.Args[0], depth), m.remake(&r.Builder, op.Args[1], depth)
		}
	})
}

type remaker struct {
	uses   []int
	varies []bool // between lanes, and so takes a whole register
}

func (m remaker) varying(v *ir.Value) bool { return m.varies[v.ID] }

var cheap = []ir.Code{ir.OpAdd, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpAddPtr, ir.OpSExt, ir.OpZExt, ir.OpCmp}

func (m remaker) remake(b *ir.Builder, v *ir.Value, depth int) *ir.Value {
	const many = 4
	op := v.Def
	if depth == 0 || op == nil || !m.varying(v) || m.uses[v.ID] >= many || !slices.Contains(cheap, op.Code) || op.Args[0].Type.Elem.IsFloat() {
		return v
	}
	operands := ir.Mapping{}
	for _, arg := range op.Args {
		operands[arg] = m.remake(b, arg, depth-1)
	}
	return b.Copy(op, operands)[0]
}
