package prepare

import "github.com/tilego/tilego/internal/ir"

// WidenLate moves the widening of a loaded tile to the arithmetic that first uses it. Kernels widen each tile as they load it, and
// an assembler moves nothing across a branch, such as that of an exact square root. So all would be awaited, and held at twice the size.
func WidenLate(f *ir.Func) { widenLate(f.Body) }

func widenLate(b *ir.Block) {
	firstUser := map[*ir.Value]*ir.Op{}
	for _, op := range b.Ops {
		for _, v := range op.Inputs() {
			if firstUser[v] == nil {
				firstUser[v] = op
			}
		}
		for _, inner := range op.Blocks {
			widenLate(inner)
		}
	}
	before, ops := map[*ir.Op][]*ir.Op{}, make([]*ir.Op, 0, len(b.Ops))
	for _, op := range b.Ops {
		ops = append(ops, before[op]...)
		if widensLoad(op) {
			if user := firstUser[op.Result()]; user != nil && user.Code.IsElementwise() {
				before[user] = append(before[user], op)
				continue
			}
		}
		ops = append(ops, op)
	}
	b.Ops = ops
}

func widensLoad(op *ir.Op) bool {
	if op.Code != ir.OpFConvert {
		return false
	}
	x := op.Args[0]
	return x.Def != nil && x.Def.IsLoad() && x.Type.IsTile() && op.Result().Type.Elem.Bits() > x.Type.Elem.Bits()
}
