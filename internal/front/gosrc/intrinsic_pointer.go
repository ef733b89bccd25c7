package gosrc

import (
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// pointerOf returns a tl.Ptr as a value.
func pointerOf(p typed.Pointer) value {
	return value{form: pointerForm, parts: []value{signed(p.Address), signed(p.Mask), numberOf(p.Fill)}, static: p.Flags}
}

func pointerIn(v value) typed.Pointer {
	return typed.Pointer{Address: v.parts[0].IR, Mask: v.parts[1].IR, Fill: v.parts[2].number, Flags: v.static.(ir.Flags)}
}

// handle refuses the zero value of a Ptr, a Tensor or a Tiles.
func (c *call) handle(v value) value {
	if v.form == nilForm {
		c.failf("%s is used on a value that has never been set", c.name)
	}
	return v
}

// pointer returns a tl.Ptr. Its parts may have come to differ in shape, where a branch chose between two.
func (c *call) pointer(v value) typed.Pointer {
	return pointerIn(c.broadcast(c.handle(v), c.shapeOf(v)))
}

func (c *call) pointerAt() value {
	x, elem := c.args[0].IR, c.typeArg(0)
	return pointerOf(typed.PointerTo(c.typed, c.Value(ir.OpBitcast, ir.PointerTo(elem.Stored()).WithShape(x.Type.Shape), nil, x), elem))
}

func (c *call) address() value {
	return numberOf(c.typed.Bitcast(typed.Of(c.pointer(c.callee.receiver).Address), typed.Elem{Kind: ir.I64, Unsigned: true}))
}

// changePointer compiles a method that gives another pointer.
func changePointer(change func(typed.Pointer, *typed.Builder, number) typed.Pointer) intrinsic {
	return func(c *call) value { return pointerOf(change(c.pointer(c.callee.receiver), c.typed, c.args[0].number)) }
}

func flagPointer(flag ir.Flags) intrinsic {
	return func(c *call) value {
		p := c.pointer(c.callee.receiver)
		p.Flags |= flag
		return pointerOf(p)
	}
}

func (c *call) loadPointer() value {
	if !c.frame.fn.library {
		c.rawLoads++
	}
	return numberOf(c.pointer(c.callee.receiver).Load(c.typed))
}

// written returns x in the shape of the elements that it is written to.
func (c *call) written(x value, p typed.Pointer) number {
	if x.Shape().Size() == 1 {
		x = x.with(c.Reshape(x.IR, ir.Shape{}))
	}
	return c.fit(x, p.Shape(), c.name+" cannot write shape %v to elements of shape %v")
}

func (c *call) storePointer() value {
	p := c.pointer(c.callee.receiver)
	p.Store(c.typed, c.written(c.args[0], p))
	return value{}
}

func atomic(update ir.Update) intrinsic {
	return func(c *call) value {
		p := c.pointer(c.args[0])
		x, how := c.written(c.args[1], p), c.atomicOptions(2)
		how.Update = update
		return numberOf(p.Atomic(c.typed, how, x))
	}
}

func (c *call) compareAndSwap() value {
	p := c.pointer(c.args[0])
	return numberOf(p.CompareAndSwap(c.typed, c.atomicOptions(3), c.written(c.args[1], p), c.written(c.args[2], p)))
}

// atomicOptions reads tl's constants, which are the IR's orders and then its scopes.
func (c *call) atomicOptions(arg int) ir.Atomic {
	const firstScope = int(ir.AcqRel) + 1
	c.checkKnown(arg)
	attr, orders, scopes := ir.Atomic{Order: ir.AcqRel}, 0, 0
	for _, option := range c.intsArg(arg) {
		if option < firstScope {
			attr.Order, orders = ir.Order(option), orders+1
		} else {
			attr.Scope, scopes = ir.Scope(option-firstScope), scopes+1
		}
	}
	if orders > 1 || scopes > 1 || attr.Scope > ir.System {
		c.failf("%s takes at most one of tl's orders and one of its scopes", c.name)
	}
	return attr
}
