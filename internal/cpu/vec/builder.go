package vec

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// Builder is an [ir.Builder] that also emits this package's intrinsics.
type Builder struct {
	*ir.Builder
	ISA   *ISA
	Shape ir.Shape // of every vector

	// Constants, if set, keeps each constant for its next use. That takes a Simplify that puts them before all blocks.
	Constants map[Constant]*ir.Value
}

// Constant is a scalar, or a vector of its copies.
type Constant struct {
	kind   ir.Kind
	vector bool
	bits   uint64
}

// Const is [ir.Builder.Const] for a scalar or a vector.
func (b *Builder) Const(t ir.Type, bits uint64) *ir.Value {
	if b.Constants == nil {
		return b.Builder.Const(t, bits)
	}
	key := Constant{t.Elem, t.IsTile(), bits}
	known := b.Constants[key]
	if known == nil {
		known = b.Builder.Const(t, bits)
		b.Constants[key] = known
	}
	return known
}

// Int is Const for integers.
func (b *Builder) Int(t ir.Type, n int64) *ir.Value { return b.Const(t, uint64(n)) }

// NewBuilder returns a builder that emits through b.
func NewBuilder(b *ir.Builder, isa *ISA) *Builder {
	return &Builder{Builder: b, ISA: isa, Shape: ir.ShapeOf(isa.Lanes)}
}

// Vector returns the type of a vector of kind k.
func (b *Builder) Vector(k ir.Kind) ir.Type { return ir.Type{Elem: k, Shape: b.Shape} }

// Splat returns the vector of a scalar's copies. A vector is returned as it is.
func (b *Builder) Splat(x *ir.Value) *ir.Value { return b.Broadcast(x, b.Shape) }

// Address is Base + Index·Scale + Disp, in bytes.
type Address struct {
	Base  *ir.Value // a scalar pointer or i64
	Index *ir.Value // nil, or signed integers: a scalar, or a vector for a gather or a scatter
	Scale int       // 0 counts as 1; 1, 2, 4 and 8 are free
	Disp  int
}

// Plus returns the address a number of bytes further on.
func (a Address) Plus(bytes int) Address {
	a.Disp += bytes
	return a
}

// AddressOf returns the address of an access.
func AddressOf(op *ir.Op) Address {
	in := Of(op)
	return Address{Base: op.Args[0], Index: op.Args[1], Scale: int(in.Scale), Disp: int(in.Disp)}
}

// Access emits the intrinsic in at an address. It returns the result of type t, or nil if the intrinsic has none.
func (b *Builder) Access(in Intrinsic, t ir.Type, at Address, rest ...*ir.Value) *ir.Value {
	i64 := ir.Scalar(ir.I64)
	base, index, scale := at.Base, at.Index, max(at.Scale, 1)
	free := at.Scale >= 0 && scale <= 8 && bits.OnesCount(uint(scale)) == 1
	switch {
	case index == nil:
		index, scale = b.Int(i64, 0), 1
	case !free:
		index = b.Convert(ir.OpSExt, index, ir.I64)
		index, scale = b.Arith(ir.OpMul, index, b.Int(index.Type, int64(at.Scale))), 1
	case index.Type.IsScalar():
		index = b.Convert(ir.OpSExt, index, ir.I64)
	case index.Type.Elem < ir.I32:
		index = b.Convert(ir.OpSExt, index, ir.I32)
	}
	in.Scale, in.Disp = uint8(scale), int32(at.Disp)
	if at.Disp < -maxDisp || at.Disp > maxDisp {
		base, in.Disp = b.Arith(ir.OpAdd, b.Convert(ir.OpBitcast, base, ir.I64), b.Int(i64, int64(at.Disp))), 0
	}
	op := &ir.Op{Code: ir.OpIntrinsic, Attr: in, Args: append([]*ir.Value{base, index}, rest...)}
	if ops[in.Op].results == 0 {
		b.Emit(op)
		return nil
	}
	return b.Emit(op, t)[0]
}

// maxDisp leaves a code generator room to add to a displacement.
const maxDisp = 1 << 30

func (b *Builder) orTrue(mask *ir.Value, t ir.Type) *ir.Value {
	if mask == nil {
		return b.Const(t.WithElem(ir.I1), 1)
	}
	return mask
}

// Load reads a scalar, or a vector of consecutive elements, of type t. The mask is nil or a vector's.
func (b *Builder) Load(t ir.Type, at Address, mask *ir.Value) *ir.Value {
	return b.Access(Intrinsic{Op: Load}, t, at, b.orTrue(mask, t))
}

// LoadVolatile is a Load that is never merged with another or moved.
func (b *Builder) LoadVolatile(t ir.Type, at Address, mask *ir.Value) *ir.Value {
	return b.Access(Intrinsic{Op: Load, Volatile: true}, t, at, b.orTrue(mask, t))
}

// Store writes a scalar, or a vector to consecutive elements. The mask is nil or a vector's.
func (b *Builder) Store(at Address, x, mask *ir.Value) {
	b.Access(Intrinsic{Op: Store}, x.Type, at, b.orTrue(mask, x.Type), x)
}

// Stream writes a vector past the caches. The address must be a multiple of [ISA.Bytes].
func (b *Builder) Stream(at Address, x *ir.Value) {
	b.Access(Intrinsic{Op: Store, Streaming: true}, x.Type, at, b.orTrue(nil, x.Type), x)
}

// Gather reads a vector of kind k from an address whose index is a vector. The mask may be nil.
func (b *Builder) Gather(k ir.Kind, at Address, mask *ir.Value) *ir.Value {
	return b.Access(Intrinsic{Op: Gather}, b.Vector(k), at, b.orTrue(mask, b.Vector(k)))
}

// Scatter writes a vector to an address whose index is a vector. The mask may be nil.
func (b *Builder) Scatter(at Address, x, mask *ir.Value) {
	b.Access(Intrinsic{Op: Scatter}, x.Type, at, b.orTrue(mask, x.Type), x)
}

// Prefetch asks for a cache line, into the second cache if far and otherwise into the first.
func (b *Builder) Prefetch(at Address, far bool) {
	b.Access(Intrinsic{Op: Prefetch, Far: far}, ir.Type{}, at)
}

// Atomic updates a scalar and returns its old value. A narrow float can only be exchanged.
func (b *Builder) Atomic(update ir.Update, at Address, x *ir.Value) *ir.Value {
	return b.Access(Intrinsic{Op: Atomic, Update: update}, x.Type, at, x)
}

// CAS replaces a scalar with x if it has the expected bits, and returns its old value.
func (b *Builder) CAS(at Address, expected, x *ir.Value) *ir.Value {
	return b.Access(Intrinsic{Op: CAS}, x.Type, at, expected, x)
}

// Poll lets the Go scheduler in. A loop that may run long needs one, unless it holds another loop.
func (b *Builder) Poll() { b.Do(ir.OpIntrinsic, Intrinsic{Op: Poll}) }

// Intrinsic emits an intrinsic that has a result of type t and no options.
func (b *Builder) Intrinsic(op Op, t ir.Type, args ...*ir.Value) *ir.Value {
	return b.Value(ir.OpIntrinsic, t, Intrinsic{Op: op}, args...)
}

// Scratch returns the address, as an i64, of memory that is the program's own while it runs.
func (b *Builder) Scratch() *ir.Value { return b.Intrinsic(Scratch, ir.Scalar(ir.I64)) }

// Table returns the constant vector of kind k with the given bits.
func (b *Builder) Table(k ir.Kind, bits func(lane int) uint64) *ir.Value {
	lanes := make([]uint64, b.ISA.Lanes)
	for i := range lanes {
		lanes[i] = k.Wrap(bits(i))
	}
	return b.Value(ir.OpIntrinsic, b.Vector(k), Intrinsic{Op: Table, Lanes: LanesOf(lanes)})
}

// FirstLanes returns the mask of the lanes below n, a scalar i32 or i64 of any value.
func (b *Builder) FirstLanes(n *ir.Value) *ir.Value {
	if known, ok := n.ConstInt(); ok {
		if known >= int64(b.ISA.Lanes) {
			return b.Bool(b.Shape, true)
		}
		return b.Table(ir.I1, func(lane int) uint64 { return uint64(int64(lane)-max(known, 0)) >> 63 })
	}
	if n.Type.Elem == ir.I64 {
		n = b.Arith(ir.OpSMin, b.Arith(ir.OpSMax, n, b.Int(n.Type, 0)), b.Int(n.Type, int64(b.ISA.Lanes)))
		n = b.Convert(ir.OpNarrow, n, ir.I32)
	}
	return b.Cmp(ir.Gt, b.Splat(n), b.Iota(b.Shape, 0))
}

// Shuffle returns the vector whose every lane is the given one of x and y laid end to end. y may be nil.
func (b *Builder) Shuffle(x, y *ir.Value, source func(lane int) int) *ir.Value {
	if y == nil {
		y = x
	}
	lanes := make([]int, x.Type.Shape.Size())
	for i := range lanes {
		lanes[i] = source(i)
	}
	return b.Value(ir.OpIntrinsic, x.Type, Intrinsic{Op: Shuffle, Lanes: LanesOf(lanes)}, x, y)
}

// Permute returns the vector of x[indices[i]], for a vector of i32.
func (b *Builder) Permute(x, indices *ir.Value) *ir.Value {
	return b.Intrinsic(Permute, x.Type, x, indices)
}

// Extract returns one lane of x.
func (b *Builder) Extract(x *ir.Value, lane int) *ir.Value {
	return b.Value(ir.OpIntrinsic, x.Type.Element(), Intrinsic{Op: Extract, Lane: uint8(lane)}, x)
}

// Insert returns x with one lane replaced.
func (b *Builder) Insert(x, scalar *ir.Value, lane int) *ir.Value {
	return b.Value(ir.OpIntrinsic, x.Type, Intrinsic{Op: Insert, Lane: uint8(lane)}, x, scalar)
}

// MaskBits returns an i32 whose bit i is lane i of mask.
func (b *Builder) MaskBits(mask *ir.Value) *ir.Value {
	return b.Intrinsic(MaskBits, ir.Scalar(ir.I32), mask)
}

// Any returns whether some lane of mask holds.
func (b *Builder) Any(mask *ir.Value) *ir.Value {
	return b.Cmp(ir.Ne, b.MaskBits(mask), b.Int(ir.Scalar(ir.I32), 0))
}

// All returns whether every lane of mask holds.
func (b *Builder) All(mask *ir.Value) *ir.Value {
	return b.Cmp(ir.Eq, b.MaskBits(mask), b.Int(ir.Scalar(ir.I32), 1<<b.ISA.Lanes-1))
}

// Scale returns x·2ⁿ, with subnormals and overflow, for vectors of floats of which n is whole. It needs [ISA.Scales].
func (b *Builder) Scale(x, n *ir.Value) *ir.Value { return b.Intrinsic(Scale, x.Type, x, n) }

// WidenPair returns the low (0) or high (1) two bytes of each lane of a vector of i32, as two signed i16.
func (b *Builder) WidenPair(x *ir.Value, half int) *ir.Value {
	return b.Value(ir.OpIntrinsic, x.Type, Intrinsic{Op: WidenPair, Lane: uint8(half)}, x)
}

// TileZero clears a tile register.
func (b *Builder) TileZero(tile uint8) {
	b.Do(ir.OpIntrinsic, Intrinsic{Op: TileZero, Tiles: [3]uint8{tile}})
}

// TileLoad fills a tile register from rows that are stride bytes apart. With once, they need not stay in the first cache.
func (b *Builder) TileLoad(tile uint8, at Address, stride *ir.Value, once bool) {
	b.Access(Intrinsic{Op: TileLoad, Tiles: [3]uint8{tile}, Once: once}, ir.Type{}, at, stride)
}

// TileStore writes a tile register to rows that are stride bytes apart.
func (b *Builder) TileStore(tile uint8, at Address, stride int) {
	b.Access(Intrinsic{Op: TileStore, Tiles: [3]uint8{tile}}, ir.Type{}, at, b.Int(ir.Scalar(ir.I64), int64(stride)))
}

// TileDot adds to one tile register the product of two others, which hold elements of a kind.
func (b *Builder) TileDot(operand ir.Kind, sum, left, right uint8) {
	b.Do(ir.OpIntrinsic, Intrinsic{Op: TileDot, Tiles: [3]uint8{sum, left, right}, Operand: operand})
}
