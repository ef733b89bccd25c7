package native_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

var storedKinds = allKinds[1:]

func (a array) clone() array { return newArray(a.kind, len(a.bytes)/a.kind.Bytes(), a.at) }

func (a array) element(i int) []byte { return a.bytes[i*a.kind.Bytes():][:a.kind.Bytes()] }

// masks returns a mask with no lane on, with all, and with random ones, each as a constant and as loaded, and nil.
func (e *expectations) masks(rng *rand.Rand, visit func(mask *ir.Value, on func(lane int) bool)) {
	for _, bits := range []uint64{0, 1<<16 - 1, 1, rng.Uint64(), rng.Uint64()} {
		lanes := newArray(ir.I1, e.ISA.Lanes, func(lane int) uint64 { return bits >> lane })
		on := func(lane int) bool { return lanes.at(lane) != 0 }
		visit(e.Table(ir.I1, lanes.at), on)
		visit(e.read(lanes, e.Shape, nil), on)
	}
	visit(nil, func(int) bool { return true })
}

// expectMemory checks every byte of an array after the kernel has run.
func (e *expectations) expectMemory(got, want array, what ...any) {
	e.checks = append(e.checks, func(t *testing.T) {
		if !bytes.Equal(got.bytes, want.bytes) {
			t.Errorf("%v %v leaves\n%x, want\n%x", what, got.kind, got.bytes, want.bytes)
		}
	})
}

// checkAccess reads the elements where(lane) of one array, and writes those of another.
func (e *expectations) checkAccess(rng *rand.Rand, kind ir.Kind, index *ir.Value, where func(lane int) int) {
	e.masks(rng, func(mask *ir.Value, on func(lane int) bool) {
		from, values := randomArray(rng, kind, 2*e.ISA.Lanes), randomArray(rng, kind, e.ISA.Lanes)
		to, want := from.clone(), from.clone()
		middle := func(a array) vec.Address { return e.element(a, index).Plus(e.ISA.Lanes * kind.Bytes()) }
		var got *ir.Value
		if index.Type.IsTile() {
			got = e.Gather(kind, middle(from), mask)
			e.Scatter(middle(to), e.read(values, e.Shape, nil), mask)
		} else {
			got = e.Load(e.Vector(kind), middle(from), mask)
			e.Store(middle(to), e.read(values, e.Shape, nil), mask)
		}
		loaded := zeros(kind, e.ISA.Lanes)
		for lane := range e.ISA.Lanes {
			if on(lane) {
				copy(loaded.element(lane), from.element(e.ISA.Lanes+where(lane)))
				copy(want.element(e.ISA.Lanes+where(lane)), values.element(lane))
			}
		}
		e.expect(got, loaded.at, "load by", index.Type)
		e.expectMemory(to, want, "store by", index.Type)
	})
}

func TestMaskedAccess(t *testing.T) {
	eachKind(t, storedKinds, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		back := e.read(newArray(ir.I32, 1, func(int) uint64 { return ^uint64(2) }), ir.Shape{}, nil)
		e.checkAccess(rng, kind, back, func(lane int) int { return lane - 3 })
	})
}

func TestGatherAndScatter(t *testing.T) {
	eachKind(t, storedKinds, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		for _, index := range intKinds {
			n := e.ISA.Lanes
			indices := newArray(index, n, func(int) uint64 { return uint64(rng.IntN(n) - n/2) }) // some collide
			e.checkAccess(rng, kind, e.read(indices, e.Shape, nil), func(lane int) int { return int(index.Signed(indices.at(lane))) })
		}
	})
}

func TestAddressForms(t *testing.T) {
	displacements := []int{0, 1, 4, 64, 127, 128, 255, 256, 4095, 4096, 127 * 64, 128 * 64, 65520, 65536, 1 << 30, 1<<30 + 8, math.MaxInt >> 20}
	eachKind(t, []ir.Kind{ir.I8, ir.F16, ir.I32, ir.F32, ir.F64}, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		opaque := func(n int) *ir.Value {
			return e.read(newArray(ir.I64, 1, func(int) uint64 { return uint64(n) }), ir.Shape{}, nil)
		}
		for _, disp := range displacements {
			for _, scale := range []int{1, 2, 4, 8, 12, -1} {
				disp, step, shape := disp*(1-2*rng.IntN(2)), rng.IntN(9)-4, []ir.Shape{{}, e.Shape}[rng.IntN(2)]
				index := []*ir.Value{
					opaque(2 * step), e.Int(i64, int64(2*step)), e.Arith(ir.OpShl, opaque(step), e.Int(i64, 1)),
					e.Arith(ir.OpAdd, opaque(2*step-disp), e.Int(i64, int64(disp))),
				}[rng.IntN(4)]
				start := func(a array) vec.Address {
					base := e.Arith(ir.OpAdd, e.element(a, nil).Base, opaque(-disp-2*step*scale))
					return vec.Address{Base: base, Index: index, Scale: scale, Disp: disp}
				}
				from, to := randomArray(rng, kind, shape.Size()), zeros(kind, shape.Size())
				e.Prefetch(start(from).Plus(1<<29), scale == 2)
				e.Store(start(to), e.Load(ir.Type{Elem: kind, Shape: shape}, start(from), nil), nil)
				e.expectMemory(to, from, "a copy at", disp, "by", scale)
			}
		}
	})
}

func TestStreamingStore(t *testing.T) {
	eachKind(t, storedKinds, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		values := randomArray(rng, kind, e.ISA.Lanes)
		to := zeros(ir.I8, len(values.bytes)+e.ISA.Bytes())
		to = array{kind, to.bytes[-to.address()%uint64(e.ISA.Bytes()):][:len(values.bytes)]}
		e.Stream(e.element(to, nil), e.read(values, e.Shape, nil))
		e.expectMemory(to, values, "streaming")
	})
}

// updates holds the op of each atomic update, on integers and on floats.
var updates = []struct {
	update       ir.Update
	ints, floats ir.Code
}{
	{ir.Add, ir.OpAdd, ir.OpAdd}, {ir.Min, ir.OpSMin, ir.OpMinNum}, {ir.Max, ir.OpSMax, ir.OpMaxNum},
	{update: ir.And, ints: ir.OpAnd}, {update: ir.Or, ints: ir.OpOr}, {update: ir.Xor, ints: ir.OpXor},
	{update: ir.UMin, ints: ir.OpUMin}, {update: ir.UMax, ints: ir.OpUMax},
}

func TestAtomics(t *testing.T) {
	eachKind(t, storedKinds, func(e *expectations, rng *rand.Rand, kind ir.Kind) {
		// try updates the middle of three elements.
		try := func(what any, emit func(at vec.Address, old, x *ir.Value) *ir.Value, result func(old, x uint64) uint64) {
			for range 4 {
				before := newArray(kind, 4, func(int) uint64 { return random(rng, kind) &^ (1 << (kind.Bits() - 2)) }) // no NaN
				cell, x := before.clone(), e.read(before, ir.Shape{}, e.Int(i64, 3))
				old := e.read(before, ir.Shape{}, e.Int(i64, 1))
				e.expect(emit(e.element(cell, e.Int(i64, 1)), old, x), func(int) uint64 { return before.at(1) }, what)
				e.expectMemory(cell, newArray(kind, 4, func(i int) uint64 {
					if i == 1 {
						return result(before.at(1), before.at(3))
					}
					return before.at(i)
				}), what)
			}
		}
		second := func(_, x uint64) uint64 { return x }
		try("exchange", func(at vec.Address, _, x *ir.Value) *ir.Value { return e.Atomic(ir.Exchange, at, x) }, second)
		try("a swap", e.CAS, second)
		try("a failed swap", func(at vec.Address, _, x *ir.Value) *ir.Value { return e.CAS(at, x, x) }, func(old, _ uint64) uint64 { return old })
		for _, u := range updates {
			code := u.ints
			if kind.IsFloat() {
				code = u.floats
			}
			if code == 0 || kind.IsNarrowFloat() {
				continue
			}
			reference := scalar.Func(signature{code, nil, []ir.Kind{kind, kind}, kind}.op())
			try(u.update, func(at vec.Address, _, x *ir.Value) *ir.Value { return e.Atomic(u.update, at, x) },
				func(old, x uint64) uint64 { return reference(old, x, 0) })
		}
	})
}

func TestAtomicsLoseNoUpdate(t *testing.T) {
	const programs, each = 101, 201
	eachISA(t, func(t *testing.T, isa *vec.ISA) {
		for _, kind := range slices.Concat(intKinds, floatKinds) {
			k, total := newKernel(isa), zeros(kind, 1)
			number := func(n uint64) uint64 {
				if kind.IsFloat() {
					return scalar.FromFloat(kind, float64(n))
				}
				return kind.Wrap(n)
			}
			k.each(each, 1, func(*ir.Value) { k.Atomic(ir.Add, k.element(total, nil), k.Const(ir.Scalar(kind), number(1))) })
			k.run(t, programs)
			if total.at(0) != number(programs*each) {
				t.Errorf("the %v total is %#x, want %#x", kind, total.at(0), number(programs*each))
			}
		}
	})
}
