package emit

import (
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// atomic lets each element's owner do the update. Barriers extend its order from that thread to the whole program.
func atomic(e *emitter, op *ir.Op) {
	v, how, a := op.Result(), op.Attr.(ir.Atomic), e.plan.Accesses[op]
	x, locate, owns := e.in(op.Args[len(op.Args)-2], a.Layout), locate(e, op, a.Layout), e.Owns(a.Layout)
	expected, each := e.in(op.Args[1], a.Layout), how
	fence := func(order ir.Order) {
		if a.Fenced {
			e.Fence(order, how.Scope)
		}
	}
	if a.Fenced {
		each.Order = ir.Relaxed
	}
	if how.Order&ir.Release != 0 {
		e.SyncGlobal()
		fence(ir.Release)
	}
	var old tile.Distributed
	if len(a.Vector) > 0 {
		eachVector(op, a, func(indices []int) {
			pointer, on := locate(indices[0])
			e.AtomicVector(each, v.Type.Elem, pointer, e.And(on, owns), tile.PackEach(e.Builder, x.AtEach(indices), 4/v.Type.Elem.Bytes())...)
		})
	} else {
		old = e.fill(v, a.Layout, func(index int) *ir.Value {
			pointer, on := locate(index)
			if op.Code == ir.OpCAS {
				return e.CAS(each, pointer, e.And(on, owns), expected.At(index), x.At(index))
			}
			return e.Atomic(each, pointer, e.And(on, owns), x.At(index))
		})
	}
	if how.Order&ir.Acquire != 0 {
		fence(ir.Acquire)
		e.SyncGlobal()
	}
	if !a.Unused {
		e.set(v, tile.FromOwners(e.Builder, old))
	}
}
