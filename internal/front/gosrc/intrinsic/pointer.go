package intrinsic

import (
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

func pointerAt(c *Call) sym.Value {
	x, elem := c.Args[0].IR, c.typeArg(0)
	return sym.PointerOf(typed.PointerTo(c.Typed, c.Value(ir.OpBitcast, ir.PointerTo(elem.Stored()).WithShape(x.Type.Shape), nil, x), elem))
}

func pointerAddress(c *Call) sym.Value {
	return sym.NumberOf(c.Typed.Bitcast(typed.Of(c.pointer(c.Callee.Receiver).Address), typed.Elem{Kind: ir.I64, Unsigned: true}))
}

// changePointer compiles a method that gives another pointer.
func changePointer(change func(typed.Pointer, *typed.Builder, sym.Number) typed.Pointer) Func {
	return func(c *Call) sym.Value {
		return sym.PointerOf(change(c.pointer(c.Callee.Receiver), c.Typed, c.Args[0].Number))
	}
}

func flagPointer(flag ir.Flags) Func {
	return func(c *Call) sym.Value {
		p := c.pointer(c.Callee.Receiver)
		p.Flags |= flag
		return sym.PointerOf(p)
	}
}

func loadPointer(c *Call) sym.Value {
	if !c.Frame.Fn.Library {
		c.RawLoads++
	}
	return sym.NumberOf(c.pointer(c.Callee.Receiver).Load(c.Typed))
}

// written returns x in the shape of the elements that it is written to.
func written(c *Call, x sym.Value, p typed.Pointer) sym.Number {
	if x.Shape().Size() == 1 {
		x = x.With(c.Reshape(x.IR, ir.Shape{}))
	}
	return c.fit(x, p.Shape(), c.Name+" cannot write shape %v to elements of shape %v")
}

func storePointer(c *Call) sym.Value {
	p := c.pointer(c.Callee.Receiver)
	p.Store(c.Typed, written(c, c.Args[0], p))
	return sym.Value{}
}

func atomic(update ir.Update) Func {
	return func(c *Call) sym.Value {
		p := c.pointer(c.Args[0])
		x, how := written(c, c.Args[1], p), atomicOptions(c, 2)
		how.Update = update
		return sym.NumberOf(p.Atomic(c.Typed, how, x))
	}
}

func compareAndSwap(c *Call) sym.Value {
	p := c.pointer(c.Args[0])
	return sym.NumberOf(p.CompareAndSwap(c.Typed, atomicOptions(c, 3), written(c, c.Args[1], p), written(c, c.Args[2], p)))
}

// atomicOptions reads tl's constants, which are the IR's orders and then its scopes.
func atomicOptions(c *Call, arg int) ir.Atomic {
	const firstScope = int(ir.AcqRel) + 1
	c.CheckKnown(arg)
	attr, orders, scopes := ir.Atomic{Order: ir.AcqRel}, 0, 0
	for _, option := range c.intsArg(arg) {
		if option < firstScope {
			attr.Order, orders = ir.Order(option), orders+1
		} else {
			attr.Scope, scopes = ir.Scope(option-firstScope), scopes+1
		}
	}
	if orders > 1 || scopes > 1 || attr.Scope > ir.System {
		c.Failf("%s takes at most one of tl's orders and one of its scopes", c.Name)
	}
	return attr
}
