package typed

import "github.com/tilego/tilego/internal/ir"

// Pointer is a pointer or a tile of pointers, with a mask that says which may be followed. Its parts have one shape.
// Its methods broadcast it along with their operands, but for what is written, which must fit its shape.
type Pointer struct {
	Address, Mask *ir.Value
	Fill          Value // what a load gives where the mask is off; it has the type of the elements
	Flags         ir.Flags
}

// PointerTo returns the pointers at address, all on.
func PointerTo(b *Builder, address *ir.Value, elem Elem) Pointer {
	shape := address.Type.Shape
	return Pointer{Address: address, Mask: b.IR.Bool(shape, true), Fill: b.Broadcast(b.Bits(elem, 0), shape)}
}

// Shape returns the shape of p's parts.
func (p Pointer) Shape() ir.Shape { return p.Address.Type.Shape }

// along returns p and x in their common shape.
func (p Pointer) along(b *Builder, x Value) (Pointer, Value) {
	shape := b.Unify(p.Shape(), x.Shape())
	p.Address, p.Mask, p.Fill = b.IR.Broadcast(p.Address, shape), b.IR.Broadcast(p.Mask, shape), b.Broadcast(p.Fill, shape)
	return p, b.Broadcast(x, shape)
}

// Add moves p by a number of elements.
func (p Pointer) Add(b *Builder, offset Value) Pointer {
	if offset.Unsigned || offset.Elem().Kind < ir.I32 {
		offset = b.Convert(offset, Elem{Kind: ir.I64})
	}
	p, offset = p.along(b, offset)
	p.Address = b.IR.Arith(ir.OpAddPtr, p.Address, offset.IR)
	return p
}

// Masked turns off the pointers where keep is false.
func (p Pointer) Masked(b *Builder, keep Value) Pointer {
	p, keep = p.along(b, keep)
	p.Mask = b.Binary(And, Of(p.Mask), keep).IR
	return p
}

// Padded sets what a load gives where the mask is off.
func (p Pointer) Padded(b *Builder, fill Value) Pointer {
	p, fill = p.along(b, fill)
	p.Fill = fill
	return p
}

// Element moves a single pointer to the element at index of a strided array, and turns it off outside the array.
// The sizes and strides are scalars of i64.
func (p Pointer) Element(b *Builder, index []Value, sizes, strides []*ir.Value) Pointer {
	// Each axis is worked on in its own index's shape, which may be a single row or column.
	for axis, at := range index {
		at = b.Convert(at, Elem{Kind: ir.I64})
		offset := b.Binary(Mul, at, Of(strides[axis]))
		p.Address = b.Elementwise(ir.OpAddPtr, 0, Of(p.Address), offset).IR
		inside := b.Binary(And, b.Compare(ir.Ge, at, b.Int(at.Elem(), 0)), b.Compare(ir.Lt, at, Of(sizes[axis])))
		p.Mask = b.Binary(And, Of(p.Mask), inside).IR
	}
	p.Mask, p.Fill = b.IR.Broadcast(p.Mask, p.Shape()), b.Broadcast(p.Fill, p.Shape())
	return p
}

// Load reads the elements that p points at.
func (p Pointer) Load(b *Builder) Value {
	op := &ir.Op{Code: ir.OpLoad, Flags: p.Flags, Args: []*ir.Value{p.Address, p.Mask, toMemory(b, p.Fill)}}
	return fromMemory(b, b.IR.Emit(op, p.Address.Type.Loaded())[0], p.Fill.Elem())
}

// Store writes x.
func (p Pointer) Store(b *Builder, x Value) {
	b.IR.Emit(&ir.Op{Code: ir.OpStore, Flags: p.Flags & ir.Streaming, Args: []*ir.Value{p.Address, toMemory(b, b.Broadcast(x, p.Shape())), p.Mask}})
}

// Atomic updates the elements with x, and returns what they were. ir.Min and ir.Max go by the elements' sign.
func (p Pointer) Atomic(b *Builder, how ir.Atomic, x Value) Value {
	if p.Fill.Unsigned && how.Update == ir.Min {
		how.Update = ir.UMin
	} else if p.Fill.Unsigned && how.Update == ir.Max {
		how.Update = ir.UMax
	}
	return p.Fill.With(b.IR.Value(ir.OpAtomic, p.Address.Type.Loaded(), how, p.Address, b.Broadcast(x, p.Shape()).IR, p.Mask))
}

// CompareAndSwap writes x to the elements that have the bits of expected, and returns what they were.
func (p Pointer) CompareAndSwap(b *Builder, how ir.Atomic, expected, x Value) Value {
	expected, x = b.Broadcast(expected, p.Shape()), b.Broadcast(x, p.Shape())
	return p.Fill.With(b.IR.Value(ir.OpCAS, p.Address.Type.Loaded(), how, p.Address, expected.IR, x.IR, p.Mask))
}

// LoadTile reads a tile of a strided array, with the scalar fill outside the array.
func LoadTile(b *Builder, at ir.ViewAccess, flags ir.Flags, fill Value) Value {
	op := viewOp(b, ir.OpViewLoad, at, flags, fill)
	return fromMemory(b, b.IR.Emit(op, op.Args[0].Type.Loaded())[0], fill.Elem())
}

// StoreTile writes x to the part of a tile that is inside its array.
func StoreTile(b *Builder, at ir.ViewAccess, flags ir.Flags, x Value) {
	b.IR.Emit(viewOp(b, ir.OpViewStore, at, flags, b.Broadcast(x, at.Tile)))
}

func viewOp(b *Builder, code ir.Code, at ir.ViewAccess, flags ir.Flags, operand Value) *ir.Op {
	view := b.IR.View(at.Base, at.Sizes, at.Strides, at.Tile)
	return &ir.Op{Code: code, Flags: flags, Args: append([]*ir.Value{view, toMemory(b, operand)}, at.Offsets...)}
}

// toMemory and fromMemory convert between a truth value and the byte that holds it.
func toMemory(b *Builder, x Value) *ir.Value { return b.IR.Convert(ir.OpZExt, x.IR, x.Elem().Stored()) }

func fromMemory(b *Builder, x *ir.Value, elem Elem) Value {
	if elem.Kind == ir.I1 {
		return b.Convert(Of(x), elem)
	}
	return Value{x, elem.Unsigned}
}
