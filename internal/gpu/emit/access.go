package emit

import (
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

func load(e *emitter, op *ir.Op) {
	switch a := e.plan.Accesses[op]; {
	case a.FillsRing(): // see ringCopy
	case a.Way == plan.Block:
		e.set(op.Result(), blockLoad(e, op, a))
	case a.Way == plan.Realigned:
		e.set(op.Result(), newRealignedRow(e, op, a).load(op))
	default:
		e.set(op.Result(), vectorLoad(e, op, a))
	}
}

func store(e *emitter, op *ir.Op) {
	a := e.plan.Accesses[op]
	if a.Way == plan.TMA {
		e.stores.store(e, op, a)
		return
	}
	switch x := e.in(op.Args[1], a.Layout); a.Way {
	case plan.Block:
		blockStore(e, op, a, x)
	case plan.Realigned:
		newRealignedRow(e, op, a).store(x)
	default:
		vectorStore(e, op, a, x)
	}
}

// eachVector visits the indices of each run of registers that one instruction covers, leaving out padding.
func eachVector(op *ir.Op, a *plan.Access, visit func(indices []int)) {
	shape, indices := layout.ShapeOf(op.Args[0]), make([]int, 1<<len(a.Vector))
	for reg := range a.Layout.Len() {
		if first := a.Layout.Index(reg); first&layout.Mask(a.Vector) == 0 && shape.Holds(first) {
			for i := range indices {
				indices[i] = first | layout.Deposit(i, a.Vector)
			}
			visit(indices)
		}
	}
}

func vectorLoad(e *emitter, op *ir.Op, a *plan.Access) tile.Distributed {
	v := op.Result()
	var fill tile.Distributed
	if op.IsViewAccess() {
		pad := e.scalar(op.Fill())
		fill = e.fill(v, a.Layout, func(int) *ir.Value { return pad })
	} else {
		fill = e.in(op.Fill(), a.Layout)
	}
	locate, result := locate(e, op, a.Layout), e.fill(v, a.Layout, fill.At)
	constant := e.plan.Constant(v) & layout.Mask(a.Layout.Regs) &^ layout.Mask(a.Vector)
	eachVector(op, a, func(indices []int) {
		if indices[0]&constant != 0 && !op.Has(ir.Volatile) {
			for _, index := range indices {
				result.Set(index, result.At(index&^constant))
			}
			return
		}
		pointer, on := locate(indices[0])
		var fills []*ir.Value
		if on != nil {
			fills = tile.ToWords(e.Builder, fill.AtEach(indices)...)
		}
		kind, n := tile.WordsFor(v.Type, len(indices))
		for i, x := range tile.FromWords(e.Builder, e.LoadGlobal(a.Flags, kind, n, pointer, on, fills...), v.Type) {
			result.Set(indices[i], x)
		}
	})
	if op.Has(ir.Volatile) { // threads that hold copies of an element may have read different values
		return tile.FromOwners(e.Builder, result)
	}
	return result
}

func vectorStore(e *emitter, op *ir.Op, a *plan.Access, x tile.Distributed) {
	locate, owns := locate(e, op, a.Layout), e.Owns(a.Layout)
	eachVector(op, a, func(indices []int) {
		pointer, on := locate(indices[0])
		e.StoreGlobal(a.Flags, pointer, e.And(on, owns), tile.ToWords(e.Builder, x.AtEach(indices)...)...)
	})
}
