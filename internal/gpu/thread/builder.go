package thread

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Builder appends thread IR. Each method emits the intrinsic of its name, which [Code] defines. A nil on is true.
type Builder struct{ ir.Builder }

// NewBuilder returns a builder at the end of f's body.
func NewBuilder(f *ir.Func) *Builder { return &Builder{*ir.NewBuilder(f)} }

// I32 returns a constant.
func (b *Builder) I32(n int) *ir.Value { return b.Int(ir.Scalar(i32), int64(n)) }

// Intrinsic emits any intrinsic, and takes args for its own. It panics if they or the results do not suit it.
func (b *Builder) Intrinsic(in Intrinsic, args []*ir.Value, results ...ir.Type) []*ir.Value {
	op := &ir.Op{Code: ir.OpIntrinsic, Attr: in, Args: args}
	values := b.Emit(op, results...)
	if err := in.Check(op); err != nil {
		panic(err)
	}
	return values
}

func (b *Builder) do(in Intrinsic, args ...*ir.Value) { b.Intrinsic(in, slices.Clone(args)) }

func (b *Builder) value(in Intrinsic, k ir.Kind, args ...*ir.Value) *ir.Value {
	return b.Intrinsic(in, slices.Clone(args), ir.Scalar(k))[0]
}

func (b *Builder) orTrue(on *ir.Value) *ir.Value {
	if on == nil {
		return b.Bool(ir.Shape{}, true)
	}
	return on
}

// join returns first and then rest in a new slice.
func join(rest []*ir.Value, first ...*ir.Value) []*ir.Value { return slices.Concat(first, rest) }

func repeat(k ir.Kind, n int) []ir.Type { return slices.Repeat([]ir.Type{ir.Scalar(k)}, n) }

// ThreadID returns the thread's number in its program.
func (b *Builder) ThreadID() *ir.Value { return b.value(Intrinsic{Code: ThreadID}, i32) }

// Cast returns the bits of x as type t, which is as wide.
func (b *Builder) Cast(x *ir.Value, t ir.Type) *ir.Value {
	if x.Is(ir.OpBitcast) {
		x = x.Def.Args[0]
	}
	if x.Type == t {
		return x
	}
	return b.Value(ir.OpBitcast, t, nil, x)
}

// Pack joins 1, 2 or 4 values into an integer. It folds constants, undoes Unpack, and converts f32 in pairs.
func (b *Builder) Pack(parts ...*ir.Value) *ir.Value {
	k := parts[0].Type.Elem
	whole := ir.Scalar(ir.IntKind(len(parts) * k.Bits()))
	if len(parts) == 1 {
		return b.Cast(parts[0], whole)
	}
	if def := parts[0].Def; CodeOf(def) == Unpack && slices.Equal(def.Results, parts) {
		return def.Args[0]
	}
	if bits, ok := packedConst(parts); ok {
		return b.Const(whole, bits)
	}
	if !k.IsNarrowFloat() || slices.ContainsFunc(parts, func(v *ir.Value) bool { return !isRoundedF32(v) }) {
		return b.value(Intrinsic{Code: Pack}, whole.Elem, parts...)
	}
	var pairs []*ir.Value
	for pair := range slices.Chunk(parts, 2) {
		pairs = append(pairs, b.ConvertPair(k, pair[0].Def.Args[0], pair[1].Def.Args[0]))
	}
	return b.Pack(pairs...)
}

func packedConst(parts []*ir.Value) (packed uint64, ok bool) {
	for i, part := range parts {
		bits, ok := part.Const()
		if !ok {
			return 0, false
		}
		packed |= bits << (i * part.Type.Elem.Bits())
	}
	return packed, true
}

func isRoundedF32(v *ir.Value) bool {
	return v.Is(ir.OpFConvert) && v.Def.Flags == 0 && v.Def.Args[0].Type.Elem == f32
}

// Unpack splits the integer x into values of kind k, of which there may be just one. It undoes Pack.
func (b *Builder) Unpack(x *ir.Value, k ir.Kind) []*ir.Value {
	n := x.Type.Elem.Bits() / k.Bits()
	if n == 1 {
		return []*ir.Value{b.Cast(x, ir.Scalar(k))}
	}
	if CodeOf(x.Def) == Pack && x.Def.Args[0].Type.Elem == k {
		return slices.Clone(x.Def.Args)
	}
	return slices.Clone(b.Intrinsic(Intrinsic{Code: Unpack}, []*ir.Value{x}, repeat(k, n)...))
}

// ConvertPair rounds two f32 to the narrow float k and packs them.
func (b *Builder) ConvertPair(k ir.Kind, low, high *ir.Value) *ir.Value {
	return b.value(Intrinsic{Code: ConvertPair, Kind: k}, ir.IntKind(2*k.Bits()), low, high)
}

// LoadGlobal reads n values of kind k at p. Where on is false it gives the fills, or zeros if there are none.
func (b *Builder) LoadGlobal(flags Flags, k ir.Kind, n int, p, on *ir.Value, fills ...*ir.Value) []*ir.Value {
	return b.Intrinsic(Intrinsic{Code: Load, Flags: flags}, join(fills, p, b.orTrue(on)), repeat(k, n)...)
}

// StoreGlobal writes values at p.
func (b *Builder) StoreGlobal(flags Flags, p, on *ir.Value, values ...*ir.Value) {
	b.Intrinsic(Intrinsic{Code: Store, Flags: flags}, join(values, p, b.orTrue(on)))
}

// LoadShared is LoadGlobal for shared memory.
func (b *Builder) LoadShared(k ir.Kind, n int, addr, on *ir.Value, fills ...*ir.Value) []*ir.Value {
	return b.Intrinsic(Intrinsic{Code: LoadShared}, join(fills, addr, b.orTrue(on)), repeat(k, n)...)
}

// StoreShared writes values at addr.
func (b *Builder) StoreShared(addr, on *ir.Value, values ...*ir.Value) {
	b.Intrinsic(Intrinsic{Code: StoreShared}, join(values, addr, b.orTrue(on)))
}

// Atomic updates the element at p with x, and returns its old value.
func (b *Builder) Atomic(how ir.Atomic, p, on, x *ir.Value) *ir.Value {
	return b.value(Intrinsic{Code: Atomic, Atomic: how}, x.Type.Elem, p, b.orTrue(on), x)
}

// CAS writes x at p if the bits there are those expected, and returns the old value.
func (b *Builder) CAS(how ir.Atomic, p, on, expected, x *ir.Value) *ir.Value {
	return b.value(Intrinsic{Code: CAS, Atomic: how}, x.Type.Elem, p, b.orTrue(on), expected, x)
}

// AtomicVector adds the floats of kind k in some words to those at p.
func (b *Builder) AtomicVector(how ir.Atomic, k ir.Kind, p, on *ir.Value, words ...*ir.Value) {
	b.Intrinsic(Intrinsic{Code: AtomicVector, Atomic: how, Kind: k}, join(words, p, b.orTrue(on)))
}

// Fence releases for the relaxed atomics after it, or acquires for those before it.
func (b *Builder) Fence(order ir.Order, scope ir.Scope) {
	b.do(Intrinsic{Code: Fence, Atomic: ir.Atomic{Order: order, Scope: scope}})
}

// AtomicShared adds x to the i32 at addr, and returns its old value.
func (b *Builder) AtomicShared(addr, on, x *ir.Value) *ir.Value {
	return b.value(Intrinsic{Code: AtomicShared}, i32, addr, b.orTrue(on), x)
}

// Barrier waits for all the program's threads.
func (b *Builder) Barrier() { b.Do(ir.OpBarrier, nil) }

// Shuffle returns another lane's x, which may be of any type. The code is one of the four shuffles.
func (b *Builder) Shuffle(code Code, x, n *ir.Value) *ir.Value {
	switch bits := x.Type.Elem.Bits(); {
	case bits == 64:
		halves := b.Unpack(b.Pack(x), i32)
		return b.Cast(b.Pack(b.Shuffle(code, halves[0], n), b.Shuffle(code, halves[1], n)), x.Type)
	case bits < 32:
		word := b.Shuffle(code, b.Convert(ir.OpZExt, b.Pack(x), i32), n)
		return b.Cast(b.Convert(ir.OpNarrow, word, ir.IntKind(bits)), x.Type)
	}
	return b.value(Intrinsic{Code: code}, x.Type.Elem, x, n)
}

// Ballot returns a bit for each lane in which x holds, in an i32, or in an i64 if the warp is larger.
func (b *Builder) Ballot(x *ir.Value, warpSize int) *ir.Value {
	return b.value(Intrinsic{Code: Ballot}, ir.IntKind(max(warpSize, 32)), x)
}

// SyncWarp orders the accesses of a warp's lanes.
func (b *Builder) SyncWarp() { b.do(Intrinsic{Code: SyncWarp}) }

// Elect returns true in one lane of the warp.
func (b *Builder) Elect() *ir.Value { return b.value(Intrinsic{Code: Elect}, i1) }

// MMA returns acc + x·y.
func (b *Builder) MMA(p target.Product, x, y, acc []*ir.Value) []*ir.Value {
	return b.Intrinsic(Intrinsic{Code: MMA, Product: p}, slices.Concat(x, y, acc), ir.TypesOf(acc)...)
}

func flagIf(set bool, flag Flags) Flags {
	if set {
		return flag
	}
	return 0
}

// LoadMatrix returns a word of each of n matrices.
func (b *Builder) LoadMatrix(n int, transposed bool, addr *ir.Value) []*ir.Value {
	return b.Intrinsic(Intrinsic{Code: LoadMatrix, Flags: flagIf(transposed, Transposed)}, []*ir.Value{addr}, repeat(i32, n)...)
}

// StoreMatrix writes a matrix for each word.
func (b *Builder) StoreMatrix(transposed bool, addr *ir.Value, words ...*ir.Value) {
	b.Intrinsic(Intrinsic{Code: StoreMatrix, Flags: flagIf(transposed, Transposed)}, join(words, addr))
}

// LoadColumn returns the two words of the lane's column.
func (b *Builder) LoadColumn(addr *ir.Value) []*ir.Value {
	return b.Intrinsic(Intrinsic{Code: LoadColumn}, []*ir.Value{addr}, repeat(i32, 2)...)
}

// LinearCopy starts to fill bytes for each lane from addr on, with those at p, or with zeros where inside is false.
func (b *Builder) LinearCopy(bytes int, addr, p, inside *ir.Value) {
	b.do(Intrinsic{Code: LinearCopy, Count: bytes}, addr, p, b.orTrue(inside))
}

// AsyncCopy starts to fill bytes at addr with size bytes from p and then zeros. A nil size is all of them.
func (b *Builder) AsyncCopy(flags Flags, bytes int, addr, p, size, on *ir.Value) {
	if size == nil {
		size = b.I32(bytes)
	}
	b.do(Intrinsic{Code: AsyncCopy, Flags: flags, Count: bytes}, addr, p, size, b.orTrue(on))
}

// AsyncCommit closes a group of copies.
func (b *Builder) AsyncCommit() { b.do(Intrinsic{Code: AsyncCommit}) }

// AsyncWait waits for all groups of copies but the latest few.
func (b *Builder) AsyncWait(pending int) { b.do(Intrinsic{Code: AsyncWait, Count: pending}) }
