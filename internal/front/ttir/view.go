package ttir

import (
	"math"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds block pointers and tensor descriptors. Both are carried as their scalar parts, and become a view
// only where memory is accessed.

var paddings = syntax.Enum{First: 1, Cases: []string{"zero", "nan"}, Fallback: "zero"}

// indicesOf returns count integer scalars as i64.
func indicesOf(l *lowerer, values []value, count int) []*ir.Value {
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

func wantClass(l *lowerer, t *syntax.Type, want syntax.Class) {
	if t.Class != want {
		l.fail("needs a %s, not %v", map[syntax.Class]string{syntax.BlockPointer: "block pointer", syntax.Descriptor: "tensor descriptor"}[want], t)
	}
}

// baseOf returns the first operand as the base of a block pointer or a descriptor of type t.
func baseOf(l *lowerer, op instance, t *syntax.Type) []*ir.Value {
	base := l.plain(op.args[0])
	if base.Type.Elem != ir.Ptr || base.Type.Pointee != t.IR.Pointee {
		l.fail("%v cannot be the base of %v", op.args[0].typ, t)
	}
	return []*ir.Value{retype(l, base, t.IR)}
}

// paddingOf returns the scalar that stands outside an array of type t.
func paddingOf(l *lowerer, t *syntax.Type, nan bool) *ir.Value {
	if !nan {
		return l.Const(t.IR.Loaded(), 0)
	}
	if !t.IR.Pointee.IsFloat() {
		l.fail("cannot pad %v with NaN", t)
	}
	return l.Float(t.IR.Loaded(), math.NaN())
}

// access describes the tile of a block pointer or a descriptor at the given offsets.
func access(v value, offsets []*ir.Value) ir.ViewAccess {
	rank := v.typ.Rank()
	return ir.ViewAccess{Base: v.parts[0], Sizes: v.parts[1 : 1+rank], Strides: v.parts[1+rank : 1+2*rank], Offsets: offsets, Tile: v.typ.Target.IR.Shape}
}

func viewLoad(l *lowerer, op instance, a ir.ViewAccess, fill *ir.Value) *ir.Value {
	loaded := l.ViewLoad(l.View(a.Base, a.Sizes, a.Strides, a.Tile), fill, a.Offsets, a.Inside)
	loaded.Def.Flags = accessFlags(op)
	return fromMemory(l, op.args[0], loaded)
}

func viewStore(l *lowerer, op instance, a ir.ViewAccess, x *ir.Value) {
	l.ViewStore(l.View(a.Base, a.Sizes, a.Strides, a.Tile), x, a.Offsets, a.Inside)
	l.Block.Ops[len(l.Block.Ops)-1].Flags = accessFlags(op) & ir.Streaming
}

func makeBlockPointer(l *lowerer, op instance) []*ir.Value {
	t := op.Types[0]
	wantClass(l, t, syntax.BlockPointer)
	return append(baseOf(l, op, t), indicesOf(l, op.args[1:], 3*t.Rank())...)
}

func advance(l *lowerer, op instance) []*ir.Value {
	p := op.args[0]
	wantClass(l, p.typ, syntax.BlockPointer)
	parts := slices.Clone(p.parts)
	offsets := parts[1+2*p.typ.Rank():]
	for axis, step := range indicesOf(l, op.args[1:], len(offsets)) {
		if n, known := op.args[1+axis].parts[0].ConstInt(); !known || n != 0 {
			offsets[axis] = l.Arith(ir.OpAdd, offsets[axis], step)
		}
	}
	return parts
}

// blockAccess describes a load or a store, with the given number of operands, through a block pointer.
func blockAccess(l *lowerer, op instance, operands int) ir.ViewAccess {
	p := op.args[0]
	if len(op.args) != operands {
		l.fail("a block pointer takes no mask")
	}
	a := access(p, p.parts[1+2*p.typ.Rank():])
	a.Inside = 1<<p.typ.Rank() - 1
	for _, axis := range op.integers("boundaryCheck") {
		if axis < 0 || axis >= p.typ.Rank() {
			l.fail("%v has no axis %d", p.typ, axis)
		}
		a.Inside &^= 1 << axis
	}
	return a
}

func blockLoad(l *lowerer, op instance) *ir.Value {
	return viewLoad(l, op, blockAccess(l, op, 1), paddingOf(l, op.args[0].typ, op.choice("padding", paddings) == "nan"))
}

func blockStore(l *lowerer, op instance) {
	viewStore(l, op, blockAccess(l, op, 2), toMemory(l, op.args[0], op.args[1]))
}

func makeDescriptor(l *lowerer, op instance) []*ir.Value {
	t := op.Types[0]
	wantClass(l, t, syntax.Descriptor)
	parts := append(baseOf(l, op, t), indicesOf(l, op.args[1:], 2*t.Rank())...)
	return append(parts, readingOf(l, t, Descriptor{NaN: op.choice("padding", paddings) == "nan"})...)
}

// readingOf returns a descriptor's last two parts: whether it rounds, and its padding.
func readingOf(l *lowerer, t *syntax.Type, d Descriptor) []*ir.Value {
	return []*ir.Value{l.Bool(ir.Shape{}, d.TF32), paddingOf(l, t, d.NaN)}
}

// roundedBy returns what descriptor d makes of the numbers that it has read.
func roundedBy(l *lowerer, d value, x *ir.Value) *ir.Value {
	rounds := d.parts[len(d.parts)-2]
	if n, known := rounds.ConstInt(); x.Type.Elem != ir.F32 || known && n == 0 {
		return x
	}
	const dropped, exponent = 13, 0x7f800000
	bits := l.Convert(ir.OpBitcast, x, ir.I32)
	with := func(code ir.Code, v *ir.Value, n int64) *ir.Value { return l.Arith(code, v, l.Int(v.Type, n)) }
	half := with(ir.OpAdd, with(ir.OpAnd, with(ir.OpLShr, bits, dropped), 1), 1<<(dropped-1)-1) // ties go to even
	nearest := l.Convert(ir.OpBitcast, with(ir.OpAnd, l.Arith(ir.OpAdd, bits, half), -1<<dropped), ir.F32)
	finite := l.Cmp(ir.Ne, with(ir.OpAnd, bits, exponent), l.Int(bits.Type, exponent))
	return l.Select(l.Arith(ir.OpAnd, finite, l.Broadcast(rounds, x.Type.Shape)), nearest, x)
}

// descriptorAccess describes a tile of the given shape, which may lack leading axes of size 1 of the descriptor's own.
func descriptorAccess(l *lowerer, d value, offsets []value, tile ir.Shape) ir.ViewAccess {
	wantClass(l, d.typ, syntax.Descriptor)
	a := access(d, indicesOf(l, offsets, d.typ.Rank()))
	if dropped := a.Tile.Rank() - tile.Rank(); dropped > 0 && tile.Rank() > 0 && tile.Size() == a.Tile.Size() &&
		tile == ir.ShapeOf(a.Tile.Dims()[dropped:]...) {
		a.Tile = tile
	}
	return a
}

func descriptorLoad(l *lowerer, op instance) *ir.Value {
	d, shape := op.args[0], op.Result().Shape
	return l.Reshape(roundedBy(l, d, viewLoad(l, op, descriptorAccess(l, d, op.args[1:], shape), d.parts[len(d.parts)-1])), shape)
}

func descriptorWrite(l *lowerer, op instance) (ir.ViewAccess, *ir.Value) {
	a := descriptorAccess(l, op.args[0], op.args[2:], op.args[1].typ.IR.Shape)
	return a, l.Reshape(toMemory(l, op.args[0], op.args[1]), a.Tile)
}

func descriptorStore(l *lowerer, op instance) {
	a, x := descriptorWrite(l, op)
	viewStore(l, op, a, x)
}

var reduceKinds = syntax.Enum{First: 1, Cases: strings.Fields("add min max inc dec and or xor")}

func descriptorReduce(l *lowerer, op instance) {
	a, x := descriptorWrite(l, op)
	pointers, mask := l.Pointers(a)
	kind := op.choice("kind", reduceKinds)
	switch {
	case kind == "inc" || kind == "dec":
		countRound(l, kind == "inc", pointers, x, mask)
		return
	case (kind == "min" || kind == "max") && op.args[0].typ.Target.Unsigned:
		kind = "u" + kind
	}
	l.Value(ir.OpAtomic, x.Type, ir.Atomic{Update: updates[kind]}, pointers, x, mask)
}

// countRound atomically counts up or down by one, wrapping between zero and limit.
func countRound(l *lowerer, up bool, pointers, limit, mask *ir.Value) {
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
func rowPointers(l *lowerer, op instance) (pointers, mask *ir.Value) {
	d, rows := op.args[0], l.plain(op.args[1])
	wantClass(l, d.typ, syntax.Descriptor)
	if d.typ.Rank() != 2 || d.typ.Target.IR.Shape.Dim(0) != 1 || rows.Type.Shape.Rank() != 1 {
		l.fail("cannot pick the rows %v from %v", op.args[1].typ, d.typ)
	}
	zero := l.Int(ir.Scalar(ir.I64), 0)
	a := access(d, append([]*ir.Value{zero}, indicesOf(l, op.args[2:3], 1)...))
	a.Inside = 1 // the first row stands for them all
	pointers, mask = l.Pointers(a)

	rows = withAxis(l, l.Convert(ir.OpSExt, rows, ir.I64), 1)
	column, tile := rows.Type.Shape, a.Tile.WithDim(0, rows.Type.Shape.Dim(0))
	starts := l.Arith(ir.OpMul, rows, l.Broadcast(a.Strides[0], column))
	inside := l.Cmp(ir.ULt, rows, l.Broadcast(a.Sizes[0], column))
	return l.Arith(ir.OpAddPtr, l.Broadcast(pointers, tile), l.Broadcast(starts, tile)),
		l.Arith(ir.OpAnd, l.Broadcast(mask, tile), l.Broadcast(inside, tile))
}

func descriptorGather(l *lowerer, op instance) *ir.Value {
	pointers, mask := rowPointers(l, op)
	d := op.args[0]
	return roundedBy(l, d, fromMemory(l, d, l.Load(pointers, mask, l.Broadcast(d.parts[len(d.parts)-1], pointers.Type.Shape))))
}

func descriptorScatter(l *lowerer, op instance) {
	pointers, mask := rowPointers(l, op)
	l.Store(pointers, toMemory(l, op.args[0], op.args[3]), mask)
}
