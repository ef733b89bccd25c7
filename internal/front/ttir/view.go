package ttir

import (
	"math"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// This file holds block pointers and tensor descriptors. Both are carried as their scalar parts, and become a view
// only where memory is accessed.

var paddings = enum{1, []string{"zero", "nan"}, "zero"}

// indices returns count integer scalars as i64.
func (l *lowerer) indices(values []value, count int) []*ir.Value {
	if len(values) != count {
		l.fail("has %d sizes, strides and offsets, want %d", len(values), count)
	}
	indices := l.plains(values)
	for i, index := range indices {
		if !index.Type.IsScalar() {
			l.fail("%v is no size, stride or offset", values[i].typ)
		}
		indices[i] = l.Convert(ir.OpSExt, index, ir.I64)
	}
	return indices
}

func (l *lowerer) wantClass(t *typ, want class) {
	if t.class != want {
		l.fail("needs a %s, not %v", map[class]string{blockPointer: "block pointer", descriptor: "tensor descriptor"}[want], t)
	}
}

// base returns the first operand as the base of a block pointer or a descriptor of type t.
func (l *lowerer) base(op instance, t *typ) []*ir.Value {
	base := l.plain(op.args[0])
	if base.Type.Elem != ir.Ptr || base.Type.Pointee != t.ir.Pointee {
		l.fail("%v cannot be the base of %v", op.args[0].typ, t)
	}
	return []*ir.Value{l.retype(base, t.ir)}
}

// padding returns the scalar that stands outside an array of type t.
func (l *lowerer) padding(t *typ, nan bool) *ir.Value {
	if !nan {
		return l.Const(t.ir.Loaded(), 0)
	}
	if !t.ir.Pointee.IsFloat() {
		l.fail("cannot pad %v with NaN", t)
	}
	return l.Float(t.ir.Loaded(), math.NaN())
}

// access describes the tile of a block pointer or a descriptor at the given offsets.
func access(v value, offsets []*ir.Value) ir.ViewAccess {
	rank := v.typ.rank()
	return ir.ViewAccess{Base: v.parts[0], Sizes: v.parts[1 : 1+rank], Strides: v.parts[1+rank : 1+2*rank], Offsets: offsets, Tile: v.typ.target.ir.Shape}
}

func (l *lowerer) viewLoad(op instance, a ir.ViewAccess, fill *ir.Value) *ir.Value {
	loaded := l.ViewLoad(l.View(a.Base, a.Sizes, a.Strides, a.Tile), fill, a.Offsets, a.Inside)
	loaded.Def.Flags = accessFlags(op)
	return l.fromMemory(op.args[0], loaded)
}

func (l *lowerer) viewStore(op instance, a ir.ViewAccess, x *ir.Value) {
	l.ViewStore(l.View(a.Base, a.Sizes, a.Strides, a.Tile), x, a.Offsets, a.Inside)
	l.Block.Ops[len(l.Block.Ops)-1].Flags = accessFlags(op) & ir.Streaming
}

func (l *lowerer) makeBlockPointer(op instance) []*ir.Value {
	t := op.types[0]
	l.wantClass(t, blockPointer)
	return append(l.base(op, t), l.indices(op.args[1:], 3*t.rank())...)
}

func (l *lowerer) advance(op instance) []*ir.Value {
	p := op.args[0]
	l.wantClass(p.typ, blockPointer)
	parts := slices.Clone(p.parts)
	offsets := parts[1+2*p.typ.rank():]
	for axis, step := range l.indices(op.args[1:], len(offsets)) {
		if n, known := op.args[1+axis].parts[0].ConstInt(); !known || n != 0 {
			offsets[axis] = l.Arith(ir.OpAdd, offsets[axis], step)
		}
	}
	return parts
}

// blockAccess describes a load or a store, with the given number of operands, through a block pointer.
func (l *lowerer) blockAccess(op instance, operands int) ir.ViewAccess {
	p := op.args[0]
	if len(op.args) != operands {
		l.fail("a block pointer takes no mask")
	}
	a := access(p, p.parts[1+2*p.typ.rank():])
	a.Inside = 1<<p.typ.rank() - 1
	for _, axis := range op.integers("boundaryCheck") {
		if axis < 0 || axis >= p.typ.rank() {
			l.fail("%v has no axis %d", p.typ, axis)
		}
		a.Inside &^= 1 << axis
	}
	return a
}

func (l *lowerer) blockLoad(op instance) *ir.Value {
	return l.viewLoad(op, l.blockAccess(op, 1), l.padding(op.args[0].typ, op.choice("padding", paddings) == "nan"))
}

func (l *lowerer) blockStore(op instance) {
	l.viewStore(op, l.blockAccess(op, 2), l.toMemory(op.args[0], op.args[1]))
}

func (l *lowerer) makeDescriptor(op instance) []*ir.Value {
	t := op.types[0]
	l.wantClass(t, descriptor)
	parts := append(l.base(op, t), l.indices(op.args[1:], 2*t.rank())...)
	return append(parts, l.padding(t, op.choice("padding", paddings) == "nan"))
}

// descriptorAccess describes a tile of the given shape, which may lack leading axes of size 1 of the descriptor's own.
func (l *lowerer) descriptorAccess(d value, offsets []value, tile ir.Shape) ir.ViewAccess {
	l.wantClass(d.typ, descriptor)
	a := access(d, l.indices(offsets, d.typ.rank()))
	if dropped := a.Tile.Rank() - tile.Rank(); dropped > 0 && tile.Rank() > 0 && tile.Size() == a.Tile.Size() &&
		tile == ir.ShapeOf(a.Tile.Dims()[dropped:]...) {
		a.Tile = tile
	}
	return a
}

func (l *lowerer) descriptorLoad(op instance) *ir.Value {
	d, shape := op.args[0], op.result().Shape
	return l.Reshape(l.viewLoad(op, l.descriptorAccess(d, op.args[1:], shape), d.parts[len(d.parts)-1]), shape)
}

func (l *lowerer) descriptorWrite(op instance) (ir.ViewAccess, *ir.Value) {
	a := l.descriptorAccess(op.args[0], op.args[2:], op.args[1].typ.ir.Shape)
	return a, l.Reshape(l.toMemory(op.args[0], op.args[1]), a.Tile)
}

func (l *lowerer) descriptorStore(op instance) {
	a, x := l.descriptorWrite(op)
	l.viewStore(op, a, x)
}

var reduceKinds = enum{first: 1, cases: strings.Fields("add min max inc dec and or xor")}

func (l *lowerer) descriptorReduce(op instance) {
	a, x := l.descriptorWrite(op)
	pointers, mask := l.Pointers(a)
	kind := op.choice("kind", reduceKinds)
	switch {
	case kind == "inc" || kind == "dec":
		l.countRound(kind == "inc", pointers, x, mask)
		return
	case (kind == "min" || kind == "max") && op.args[0].typ.target.unsigned:
		kind = "u" + kind
	}
	l.Value(ir.OpAtomic, x.Type, ir.Atomic{Update: updates[kind]}, pointers, x, mask)
}

// countRound atomically counts up or down by one, wrapping between zero and limit.
func (l *lowerer) countRound(up bool, pointers, limit, mask *ir.Value) {
	zero, one := l.Int(limit.Type, 0), l.Int(limit.Type, 1)
	try := func(state []*ir.Value) []*ir.Value {
		guess, pending := state[0], state[1]
		var next *ir.Value
		if up {
			next = l.Select(l.Cmp(ir.UGe, guess, limit), zero, l.Arith(ir.OpAdd, guess, one))
		} else {
			next = l.Arith(ir.OpUMin, l.Arith(ir.OpSub, guess, one), limit)
		}
		found := l.Value(ir.OpCAS, guess.Type, ir.Atomic{}, pointers, guess, next, pending)
		pending = l.Arith(ir.OpAnd, pending, l.Cmp(ir.Ne, found, guess))
		return []*ir.Value{l.ReduceAll(ir.OpOr, pending), found, pending}
	}
	l.While([]*ir.Value{zero, mask}, try, func(state []*ir.Value) []*ir.Value { return state })
}

// rowPointers spells out the rows that a gather or a scatter picks from a descriptor.
func (l *lowerer) rowPointers(op instance) (pointers, mask *ir.Value) {
	d, rows := op.args[0], l.plain(op.args[1])
	if l.wantClass(d.typ, descriptor); d.typ.rank() != 2 || d.typ.target.ir.Shape.Dim(0) != 1 || rows.Type.Shape.Rank() != 1 {
		l.fail("cannot pick the rows %v from %v", op.args[1].typ, d.typ)
	}
	zero := l.Int(ir.Scalar(ir.I64), 0)
	a := access(d, append([]*ir.Value{zero}, l.indices(op.args[2:3], 1)...))
	a.Inside = 1 // the first row stands for them all
	pointers, mask = l.Pointers(a)

	rows = l.withAxis(l.Convert(ir.OpSExt, rows, ir.I64), 1)
	column, tile := rows.Type.Shape, a.Tile.WithDim(0, rows.Type.Shape.Dim(0))
	starts := l.Arith(ir.OpMul, rows, l.Broadcast(a.Strides[0], column))
	inside := l.Cmp(ir.ULt, rows, l.Broadcast(a.Sizes[0], column))
	return l.Arith(ir.OpAddPtr, l.Broadcast(pointers, tile), l.Broadcast(starts, tile)),
		l.Arith(ir.OpAnd, l.Broadcast(mask, tile), l.Broadcast(inside, tile))
}

func (l *lowerer) descriptorGather(op instance) *ir.Value {
	pointers, mask := l.rowPointers(op)
	d := op.args[0]
	return l.fromMemory(d, l.Load(pointers, mask, l.Broadcast(d.parts[len(d.parts)-1], pointers.Type.Shape)))
}

func (l *lowerer) descriptorScatter(op instance) {
	pointers, mask := l.rowPointers(op)
	l.Store(pointers, l.toMemory(op.args[0], op.args[3]), mask)
}
