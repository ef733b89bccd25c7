package gosrc

import (
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// pointer is a tl.Ptr. Its three parts have one shape, and fill has the type of the elements.
type pointer struct {
	address, mask *ir.Value
	fill          value
	flags         ir.Flags
}

func (c *compiler) newPointer(address *ir.Value, elem front.Elem) pointer {
	shape := address.Type.Shape
	return pointer{address: address, mask: c.Bool(shape, true), fill: c.broadcast(c.element(elem, 0), shape)}
}

func (p pointer) value() value {
	return value{form: pointerForm, parts: []value{numberOf(p.address, false), numberOf(p.mask, false), p.fill}, static: p.flags}
}

func pointerIn(v value) pointer {
	return pointer{v.parts[0].ir, v.parts[1].ir, v.parts[2], v.static.(ir.Flags)}
}

// handle refuses the zero value of a Ptr, a Tensor or a Tiles.
func (c *call) handle(v value) value {
	if v.form == nilForm {
		c.failf("%s is used on a value that has never been set", c.name)
	}
	return v
}

// pointerWith returns a pointer broadcast along with other operands.
func (c *call) pointerWith(v value, others ...value) pointer {
	return pointerIn(c.broadcast(c.handle(v), c.unify(c.name, c.shapeOf(c.name, v), c.shapeOf(c.name, others...))))
}

func (c *call) pointerAt() value {
	x, elem := c.args[0].ir, c.typeArg(0)
	return c.newPointer(c.Value(ir.OpBitcast, ir.PointerTo(stored(elem.Kind)).WithShape(x.Type.Shape), nil, x), elem).value()
}

func (c *call) address() value {
	return numberOf(c.bitsOf(c.pointerWith(c.callee.receiver).address), true)
}

func (c *call) advance() value {
	p := c.pointerWith(c.callee.receiver, c.args[0])
	p.address = c.Arith(ir.OpAddPtr, p.address, c.Broadcast(c.args[0].ir, p.address.Type.Shape))
	return p.value()
}

func (c *call) maskPointer() value {
	p := c.pointerWith(c.callee.receiver, c.args[0])
	p.mask = c.and(p.mask, c.args[0].ir)
	return p.value()
}

func (c *call) padPointer() value {
	p := c.pointerWith(c.callee.receiver, c.args[0])
	p.fill = c.broadcast(c.args[0], p.address.Type.Shape)
	return p.value()
}

func flagPointer(flag ir.Flags) intrinsic {
	return func(c *call) value {
		p := c.pointerWith(c.callee.receiver)
		p.flags |= flag
		return p.value()
	}
}

// toMemory and fromMemory convert between a bool and the byte that holds it.
func (c *compiler) toMemory(x *ir.Value) *ir.Value {
	return c.Convert(ir.OpZExt, x, stored(x.Type.Elem))
}

func (c *compiler) fromMemory(x *ir.Value, like value) value {
	if like.ir.Type.Elem == ir.I1 {
		x = c.Cmp(ir.Ne, x, c.Int(x.Type, 0))
	}
	return like.with(x)
}

func (c *call) loadPointer() value {
	p := c.pointerWith(c.callee.receiver)
	if !c.frame.fn.library {
		c.rawLoads++
	}
	op := &ir.Op{Code: ir.OpLoad, Flags: p.flags, Args: []*ir.Value{p.address, p.mask, c.toMemory(p.fill.ir)}}
	return c.fromMemory(c.Emit(op, p.address.Type.Loaded())[0], p.fill)
}

func (c *call) written(x value, p pointer) *ir.Value {
	if x.shape().Size() == 1 {
		x = x.with(c.Reshape(x.ir, ir.Shape{}))
	}
	return c.toMemory(c.fit(x, p.address.Type.Shape, c.name+" cannot write shape %v to elements of shape %v"))
}

func (c *call) storePointer() value {
	p := c.pointerWith(c.callee.receiver)
	c.Emit(&ir.Op{Code: ir.OpStore, Flags: p.flags & ir.Streaming, Args: []*ir.Value{p.address, c.written(c.args[0], p), p.mask}})
	return value{}
}

func atomic(code ir.Code, signed, unsigned ir.Update) intrinsic {
	return func(c *call) value {
		p, last := c.pointerWith(c.args[0]), len(c.args)-1
		args := []*ir.Value{p.address}
		for _, x := range c.args[1:last] {
			args = append(args, c.written(x, p))
		}
		attr := c.atomicOptions(last)
		attr.Update = bySign(p.fill.unsigned, signed, unsigned)
		return p.fill.with(c.Value(code, p.address.Type.Loaded(), attr, append(args, p.mask)...))
	}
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
