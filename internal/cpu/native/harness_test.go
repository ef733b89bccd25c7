package native_test

import (
	"encoding/binary"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"

	"github.com/tilego/tilego/internal/cpu/native"
	"github.com/tilego/tilego/internal/cpu/pool"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/testing/filetest"
)

var (
	intKinds   = []ir.Kind{ir.I8, ir.I16, ir.I32, ir.I64}
	floatKinds = []ir.Kind{ir.F32, ir.F64}
	allKinds   = []ir.Kind{ir.I1, ir.I8, ir.I16, ir.I32, ir.I64, ir.F8E4M3, ir.F16, ir.BF16, ir.F32, ir.F64}
	i32, i64   = ir.Scalar(ir.I32), ir.Scalar(ir.I64)
)

var listing = flag.String("code", "", "a file in which to leave the machine code that ran last, for a disassembler")

// eachISA runs a test on the host's instruction sets.
func eachISA(t *testing.T, test func(t *testing.T, isa *vec.ISA)) {
	if len(native.Host()) == 0 {
		t.Skip("this processor has none of our instruction sets")
	}
	for _, isa := range native.Host() {
		t.Run(isa.Name, func(t *testing.T) { test(t, isa) })
	}
}

// array is elements in memory. A truth value takes a byte.
type array struct {
	kind  ir.Kind
	bytes []byte
}

// heap keeps arrays off the goroutine's stack, which may move.
var heap []byte

func newArray(kind ir.Kind, n int, element func(i int) uint64) array {
	a := array{kind, make([]byte, 0, n*kind.Bytes()+8)}
	for i := range n {
		a.bytes = binary.LittleEndian.AppendUint64(a.bytes, kind.Wrap(element(i)))[:(i+1)*kind.Bytes()]
	}
	heap = a.bytes
	return a
}

func zeros(kind ir.Kind, n int) array { return newArray(kind, n, func(int) uint64 { return 0 }) }

func (a array) at(i int) uint64 {
	var word [8]byte
	copy(word[:], a.bytes[i*a.kind.Bytes():][:a.kind.Bytes()])
	return binary.LittleEndian.Uint64(word[:])
}

func (a array) address() uint64 { return memory.Buffer{Data: a.bytes}.Address() }

// kernel builds a function over the addresses of arrays.
type kernel struct {
	*vec.Builder
	arrays []array
}

func newKernel(isa *vec.ISA) *kernel {
	return &kernel{Builder: vec.NewBuilder(ir.NewBuilder(ir.NewFunc("test")), isa)}
}

// element returns the address of a[index]. The index may be nil.
func (k *kernel) element(a array, index *ir.Value) vec.Address {
	k.arrays = append(k.arrays, a)
	return vec.Address{Base: k.Func.AddParam("", i64), Index: index, Scale: a.kind.Bytes()}
}

func (k *kernel) read(a array, shape ir.Shape, index *ir.Value) *ir.Value {
	if a.kind == ir.I1 {
		return k.Convert(ir.OpNarrow, k.Load(ir.Type{Elem: ir.I8, Shape: shape}, k.element(a, index), nil), ir.I1)
	}
	return k.Load(ir.Type{Elem: a.kind, Shape: shape}, k.element(a, index), nil)
}

func (k *kernel) write(a array, index, x *ir.Value) {
	if a.kind == ir.I1 {
		x = k.Convert(ir.OpZExt, x, ir.I8)
	}
	k.Store(k.element(a, index), x, nil)
}

// each emits a loop over the elements up to n.
func (k *kernel) each(n, step int, body func(i *ir.Value)) {
	k.For(k.Int(i64, 0), k.Int(i64, int64(n)), k.Int(i64, int64(step)), nil, func(i *ir.Value, _ []*ir.Value) []*ir.Value {
		body(i)
		return nil
	})
}

func (k *kernel) compile(t testing.TB) (*native.Code, []uint64) {
	t.Helper()
	if err := ir.Verify(k.Func); err != nil {
		t.Fatal(err)
	}
	if *listing != "" {
		assembled, err := native.Assemble(k.Func.Clone(), k.ISA, nil)
		if err := errors.Join(err, os.WriteFile(*listing, assembled.Text[:assembled.Data], 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	code, err := native.Compile(k.Func, k.ISA, filetest.Verifier(t))
	if err != nil {
		t.Fatal(err)
	}
	var args []uint64
	for _, a := range k.arrays {
		args = append(args, a.address())
	}
	return code, args
}

func (k *kernel) run(t testing.TB, programs int) {
	t.Helper()
	code, args := k.compile(t)
	if err := pool.Run(t.Context(), code, 0, [3]int{programs, 1, 1}, args); err != nil {
		t.Fatal(err)
	}
	runtime.KeepAlive(k.arrays)
	if err := code.Close(); err != nil {
		t.Fatal(err)
	}
}

// runPausing runs one program, and at each of its polls another that overwrites every register.
func (k *kernel) runPausing(t testing.TB) {
	t.Helper()
	other, pauses := newKernel(k.ISA), 0
	var busy []*ir.Value
	for range k.ISA.Registers {
		for _, t := range []ir.Type{other.Vector(ir.I32), other.Vector(ir.I1), i64} {
			busy = append(busy, other.read(newArray(t.Elem, k.ISA.Lanes, func(i int) uint64 { return uint64(i) * 0x9e3779b97f4a7c15 }), t.Shape, nil))
		}
	}
	for _, x := range busy {
		other.write(zeros(x.Type.Elem, k.ISA.Lanes), nil, x)
	}
	otherCode, otherArgs := other.compile(t)
	code, args := k.compile(t)
	code.RunPausing(args, func() {
		if err := pool.Run(t.Context(), otherCode, 0, [3]int{1, 1, 1}, otherArgs); err != nil {
			t.Fatal(err)
		}
		pauses++
	})
	runtime.KeepAlive([]*kernel{k, other})
	if err := errors.Join(code.Close(), otherCode.Close()); err != nil || pauses == 0 {
		t.Fatalf("the code paused %d times; error %v", pauses, err)
	}
}

// edges returns the values of a kind at which ops change their behaviour.
func edges(kind ir.Kind) (values []uint64) {
	top := uint64(1) << (kind.Bits() - 1)
	if kind.IsInt() {
		for _, n := range []uint64{0, 1, 2, 3, 7, 31, 32, 63, 64, 256, 1 << 32, 1<<24 + 1, top - 1, top} {
			values = append(values, kind.Wrap(n), kind.Wrap(-n))
		}
		return values
	}
	for _, x := range []float64{0, 0.5, 1, 1.5, 2.5, 65520, 1 << 31, 1<<31 - 0.5, 1 << 32, 1 << 63, 1 << 64, math.Inf(1), math.NaN()} {
		values = append(values, scalar.FromFloat(kind, x), scalar.FromFloat(kind, x)^top)
	}
	return append(values, 1, scalar.FromFloat(kind, math.Inf(1))+1) // the least subnormal, and a signalling NaN
}

func random(rng *rand.Rand, kind ir.Kind) uint64 {
	switch {
	case rng.IntN(2) == 0:
		return kind.Wrap(rng.Uint64())
	case kind.IsInt():
		return kind.Wrap(uint64(int64(rng.Uint64()) >> rng.IntN(64)))
	}
	return scalar.FromFloat(kind, math.Ldexp(rng.NormFloat64(), rng.IntN(40)-4))
}

func randomArray(rng *rand.Rand, kind ir.Kind, n int) array {
	return newArray(kind, n, func(int) uint64 { return random(rng, kind) })
}

// same compares elements, and takes all NaNs for one.
func same(kind ir.Kind, x, y uint64) bool {
	return x == y || kind.IsFloat() && math.IsNaN(scalar.ToFloat(kind, x)) && math.IsNaN(scalar.ToFloat(kind, y))
}
