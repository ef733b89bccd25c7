package typed_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

var (
	i8, u8, u64 = typed.Elem{Kind: ir.I8}, typed.Elem{Kind: ir.I8, Unsigned: true}, typed.Elem{Kind: ir.I64, Unsigned: true}
	i32, i64    = typed.Elem{Kind: ir.I32}, typed.Elem{Kind: ir.I64}
	f32, truth  = typed.Elem{Kind: ir.F32}, typed.Elem{Kind: ir.I1}
)

func Example() {
	b := typed.NewBuilder("f")
	x := b.Broadcast(b.Param("x", u8), ir.ShapeOf(4, 1))
	y := b.Broadcast(b.Binary(typed.Add, b.Int(u8, 200), b.Int(u8, 59)), ir.ShapeOf(1, 8))
	b.IR.Block.Yields = []*ir.Value{b.Binary(typed.Div, x, y).IR}
	fmt.Print(ir.Print(b.Finish()))
	// Output:
	// func @f(%x: i8) {
	// 	%0 = const<3> : i8
	// 	%1 = broadcast %x : i8[4, 1]
	// 	%2 = broadcast %0 : i8[1, 8]
	// 	%3 = broadcast %1 : i8[4, 8]
	// 	%4 = broadcast %2 : i8[4, 8]
	// 	%5 = udiv %3, %4 : i8[4, 8]
	// 	return %5
	// }
}

// run finishes b, and returns the elements of result for the given arguments.
func run(t *testing.T, b *typed.Builder, result typed.Value, buffers memory.Map, args ...uint64) []uint64 {
	t.Helper()
	b.IR.Block.Yields = []*ir.Value{result.IR}
	f := b.Finish()
	if err := ir.Verify(f); err != nil {
		t.Fatalf("%v in\n%s", err, ir.Print(f))
	}
	got, err := interp.Call(t.Context(), f, slices.Collect(slices.Chunk(args, 1)), buffers, interp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return got[0]
}

// agree checks an operation on two bytes, both when it is folded and when it runs.
func agree[T int8 | uint8](t *testing.T, name string, elem typed.Elem, emit func(b *typed.Builder, x, y typed.Value) typed.Value, want func(x, y T) T) {
	t.Helper()
	for _, x := range []uint8{0, 1, 100, 128, 255} {
		for _, y := range []uint8{1, 3, 100, 128, 255} {
			b := typed.NewBuilder(name)
			folded, known := emit(b, b.Bits(elem, uint64(x)), b.Bits(elem, uint64(y))).Known()
			ran := run(t, b, emit(b, b.Param("x", elem), b.Param("y", elem)), nil, uint64(x), uint64(y))[0]
			if want := want(T(x), T(y)); !known || folded != int64(want) || T(ran) != want {
				t.Errorf("%s of %T %d and %d folds to %d and runs to %d, want %d", name, want, T(x), T(y), folded, T(ran), want)
			}
		}
	}
}

func checkBytes[T int8 | uint8](t *testing.T, elem typed.Elem) {
	for op, want := range map[typed.Op]func(x, y T) T{
		typed.Add: func(x, y T) T { return x + y }, typed.Sub: func(x, y T) T { return x - y }, typed.Mul: func(x, y T) T { return x * y },
		typed.Div: func(x, y T) T { return x / y }, typed.Rem: func(x, y T) T { return x % y },
		typed.Min: func(x, y T) T { return min(x, y) }, typed.Max: func(x, y T) T { return max(x, y) },
		typed.And: func(x, y T) T { return x & y }, typed.Or: func(x, y T) T { return x | y }, typed.Xor: func(x, y T) T { return x ^ y },
		typed.Shl: func(x, y T) T { return x << uint8(y) }, typed.Shr: func(x, y T) T { return x >> uint8(y) },
	} {
		agree(t, fmt.Sprint("op", op), elem, func(b *typed.Builder, x, y typed.Value) typed.Value { return b.Binary(op, x, y) }, want)
	}
	agree(t, "less", elem, func(b *typed.Builder, x, y typed.Value) typed.Value {
		return b.Where(b.Compare(ir.Lt, x, y), b.Abs(x), b.Neg(y))
	}, func(x, y T) T {
		if x >= y {
			return -y
		} else if x < 0 {
			return -x
		}
		return x
	})
	agree(t, "widen", elem, func(b *typed.Builder, x, y typed.Value) typed.Value {
		mean := b.Binary(typed.Div, b.Binary(typed.Add, b.Convert(x, f32), b.Convert(b.Convert(y, i64), f32)), b.Int(f32, 2))
		return b.Convert(mean, elem)
	}, func(x, y T) T { return T((int(x) + int(y)) / 2) })
	agree(t, "wideCount", elem, func(b *typed.Builder, x, y typed.Value) typed.Value {
		return b.Binary(typed.Shr, x, b.Binary(typed.Shl, b.Convert(y, u64), b.Int(i32, 8)))
	}, func(x, y T) T { return x >> (uint64(y) << 8) })
	agree(t, "truth", elem, func(b *typed.Builder, x, y typed.Value) typed.Value {
		return b.Convert(b.Binary(typed.And, b.Convert(x, truth), b.Convert(y, truth)), elem)
	}, func(x, _ T) T { return T(min(uint8(x), 1)) })
}

func TestOperatorsAgreeWithGo(t *testing.T) {
	checkBytes[int8](t, i8)
	checkBytes[uint8](t, u8)
}

func TestExtremes(t *testing.T) {
	b := typed.NewBuilder("f")
	for elem, want := range map[typed.Elem][2]uint64{
		i8: {0x80, 0x7f}, u8: {0, 0xff}, u64: {0, math.MaxUint64}, {Kind: ir.F16}: {0xfbff, 0x7bff}, {Kind: ir.F8E4M3}: {0xfe, 0x7e},
	} {
		if b.Least(elem) != b.Bits(elem, want[0]) || b.Greatest(elem) != b.Bits(elem, want[1]) {
			t.Errorf("%v goes from %v to %v, want %#x", elem, b.Least(elem).IR.Def.Attr, b.Greatest(elem).IR.Def.Attr, want)
		}
	}
}

func TestDivisionByZeroIsNotFolded(t *testing.T) {
	b := typed.NewBuilder("f")
	if n, known := b.Binary(typed.Div, b.Int(i32, 1), b.Int(i32, 0)).Known(); known {
		t.Errorf("1/0 is %d", n)
	}
}

func TestConversionKeepsAProductFromFusing(t *testing.T) {
	b := typed.NewBuilder("f")
	x := b.Param("x", f32)
	free, kept := b.Binary(typed.Mul, x, x), b.Binary(typed.Mul, x, x)
	b.Convert(b.Neg(kept), f32)
	if free.IR.Def.Flags != ir.Fusable || kept.IR.Def.Flags != 0 {
		t.Errorf("the products have flags %v and %v", free.IR.Def.Flags, kept.IR.Def.Flags)
	}
}

func TestShapes(t *testing.T) {
	const big = 1 << 12
	for _, test := range []struct {
		x, y []int
		want string
	}{
		{nil, []int{3, 5}, "[3, 5]"},
		{[]int{3, 1}, []int{1, 5}, "[3, 5]"},
		{[]int{3, 4}, []int{3, 5}, "cannot combine shapes [3, 4] and [3, 5]"},
		{[]int{5}, []int{5, 5}, "cannot combine shapes [5] and [5, 5], whose ranks differ"},
		{[]int{big, 1}, []int{1, big}, (&typed.SizeError{Shape: ir.ShapeOf(big, big)}).Error()},
	} {
		var got any
		func() {
			defer func() {
				if err, _ := recover().(error); errors.As(err, new(*typed.ShapeError)) || errors.As(err, new(*typed.SizeError)) {
					got = err
				}
			}()
			b := typed.NewBuilder("f")
			one := b.Int(f32, 1)
			got = b.Binary(typed.Add, b.Broadcast(one, ir.ShapeOf(test.x...)), b.Broadcast(one, ir.ShapeOf(test.y...))).Shape()
		}()
		if fmt.Sprint(got) != test.want {
			t.Errorf("%v + %v gives %v, want %s", test.x, test.y, got, test.want)
		}
	}
}

// Each access is to a 2×3 matrix of bytes.
func TestMemory(t *testing.T) {
	type matrix struct {
		typed.Pointer
		sizes, strides []*ir.Value
	}
	iota := func(b *typed.Builder, axis int, dims ...int) typed.Value {
		return typed.Of(b.IR.Iota(ir.ShapeOf(dims...), axis))
	}
	tile := func(m matrix) ir.ViewAccess {
		return ir.ViewAccess{Base: m.Address, Sizes: m.sizes, Strides: m.strides, Offsets: []*ir.Value{m.strides[1], m.strides[1]}, Tile: ir.ShapeOf(1, 3)}
	}
	for name, test := range map[string]struct {
		elem         typed.Elem
		access       func(b *typed.Builder, m matrix) typed.Value
		gives, after string
	}{
		"gather": {u8, func(b *typed.Builder, m matrix) typed.Value {
			cols := b.Binary(typed.Sub, iota(b, 1, 1, 5), b.Int(i32, 1))
			return m.Element(b, []typed.Value{iota(b, 0, 2, 1), cols}, m.sizes, m.strides).Padded(b, b.Int(u8, 9)).Load(b)
		}, "[9 0 1 2 9 9 3 200 5 9]", "[0 1 2 3 200 5]"},
		"truth values": {truth, func(b *typed.Builder, m matrix) typed.Value {
			p := m.Add(b, iota(b, 0, 6))
			loaded := p.Load(b)
			p.Masked(b, b.Compare(ir.Lt, iota(b, 0, 6), b.Int(i32, 3))).Store(b, b.Not(loaded))
			return loaded
		}, "[0 1 1 1 1 1]", "[1 0 0 3 200 5]"},
		"unsigned offset": {u8, func(b *typed.Builder, m matrix) typed.Value {
			return m.Add(b, b.Int(i32, -250)).Add(b, b.Int(u8, 255)).Load(b)
		}, "[5]", "[0 1 2 3 200 5]"},
		"unsigned maximum": {u8, func(b *typed.Builder, m matrix) typed.Value {
			return m.Add(b, iota(b, 0, 5)).Atomic(b, ir.Atomic{Update: ir.Max}, b.Int(u8, 2))
		}, "[0 1 2 3 200]", "[2 2 2 3 200 5]"},
		"signed maximum": {i8, func(b *typed.Builder, m matrix) typed.Value {
			return m.Add(b, b.Int(i32, 4)).Atomic(b, ir.Atomic{Update: ir.Max}, b.Int(i8, 2))
		}, "[200]", "[0 1 2 3 2 5]"},
		"swap": {u8, func(b *typed.Builder, m matrix) typed.Value {
			return m.Add(b, iota(b, 0, 2)).CompareAndSwap(b, ir.Atomic{}, b.Int(u8, 1), b.Int(u8, 7))
		}, "[0 1]", "[0 7 2 3 200 5]"},
		"tiles": {truth, func(b *typed.Builder, m matrix) typed.Value {
			loaded := typed.LoadTile(b, tile(m), 0, b.Bool(false))
			typed.StoreTile(b, tile(m), 0, b.Bool(true))
			return loaded
		}, "[1 1 0]", "[0 1 2 3 1 1]"},
	} {
		b, buffer := typed.NewBuilder("f"), memory.Buffer{Data: []byte{0, 1, 2, 3, 200, 5}}
		size := func(n int64) *ir.Value { return b.Int(i64, n).IR }
		base := typed.PointerTo(b, b.IR.Func.AddParam("p", ir.PointerTo(test.elem.Stored())), test.elem)
		result := test.access(b, matrix{base, []*ir.Value{size(2), size(3)}, []*ir.Value{size(3), size(1)}})
		if got := run(t, b, result, memory.Map{buffer}, buffer.Address()); fmt.Sprint(got) != test.gives || fmt.Sprint(buffer.Data) != test.after {
			t.Errorf("%s gives %v and leaves %v, want %s and %s", name, got, buffer.Data, test.gives, test.after)
		}
	}
}
