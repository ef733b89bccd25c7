//go:build unix

package lower_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tilego/tilego/internal/cpu"
	"github.com/tilego/tilego/internal/cpu/lower"
	"github.com/tilego/tilego/internal/cpu/native"
	"github.com/tilego/tilego/internal/cpu/pool"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/testing/filetest"
)

// kernel builds a test's IR together with its launch. Its numbers are small and whole, so sums are exact in any order
// and results compare bit for bit.
type kernel struct {
	*ir.Builder
	t       testing.TB
	random  *rand.Rand
	grid    [3]int
	args    []uint64
	buffers memory.Map

	multipliesBytes bool       // outside a dot
	caches          vec.Caches // if set, instead of the processor's
}

func newKernel(t testing.TB, seed uint64) *kernel {
	return &kernel{Builder: ir.NewBuilder(ir.NewFunc("test")), t: t, random: rand.New(rand.NewPCG(seed, 1)), grid: [3]int{1, 1, 1}}
}

// guarded returns memory that lies against one of the two unreadable pages around it.
func (k *kernel) guarded(size int) []byte {
	page := os.Getpagesize()
	inner := (size + page - 1) / page * page
	all, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		err = unix.Mprotect(all[page:page+inner], unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		k.t.Fatal(err)
	}
	k.t.Cleanup(func() { _ = unix.Munmap(all) })
	if k.random.IntN(4) == 0 {
		return all[page:][:size]
	}
	return all[page+inner-size:][:size]
}

// param adds a parameter, whose value the compiler cannot know.
func (k *kernel) param(t ir.Type, bits uint64) *ir.Value {
	k.args = append(k.args, t.Elem.Wrap(bits))
	p := k.Func.AddParam("", t)
	if t.Elem == ir.Ptr {
		p.Hint = &ir.Hint{Alias: len(k.args)}
	}
	return p
}

func (k *kernel) number(kind ir.Kind, n int) *ir.Value { return k.param(ir.Scalar(kind), uint64(n)) }

// buffer adds a pointer to n random elements.
func (k *kernel) buffer(kind ir.Kind, n int) *ir.Value {
	b := memory.Buffer{Data: k.guarded(n * kind.Bytes())}
	for element := range slices.Chunk(b.Data, kind.Bytes()) {
		var bits [8]byte
		switch small := float64(k.random.IntN(7) - 3); {
		case kind.IsFloat():
			binary.LittleEndian.PutUint64(bits[:], scalar.FromFloat(kind, small))
		default:
			binary.LittleEndian.PutUint64(bits[:], k.random.Uint64())
		}
		copy(element, bits[:])
	}
	k.buffers = append(k.buffers, b)
	return k.param(ir.PointerTo(kind), b.Address())
}

// op applies a binary op to x and y, which it broadcasts.
func (k *kernel) op(code ir.Code, x, y *ir.Value) *ir.Value {
	if !y.Type.Shape.BroadcastsTo(x.Type.Shape) {
		x = k.Broadcast(x, y.Type.Shape)
	}
	return k.Arith(code, x, k.Broadcast(y, x.Type.Shape))
}

func (k *kernel) with(code ir.Code, x *ir.Value, n int) *ir.Value {
	return k.Arith(code, x, k.Int(x.Type, int64(n)))
}

// dense returns pointers to the elements of a new row-major array.
func (k *kernel) dense(t ir.Type) *ir.Value {
	pointers := k.Broadcast(k.buffer(t.Elem, t.Shape.Size()), t.Shape)
	for axis := range t.Shape.Rank() {
		pointers = k.Arith(ir.OpAddPtr, pointers, k.with(ir.OpMul, k.Iota(t.Shape, axis), t.Shape.Stride(axis)))
	}
	return pointers
}

func (k *kernel) input(kind ir.Kind, dims ...int) *ir.Value {
	if kind == ir.I1 {
		x := k.input(ir.I8, dims...)
		return k.Cmp(ir.Lt, x, k.Int(x.Type, 0))
	}
	return k.Load(k.dense(ir.Tile(kind, dims...)), nil, nil)
}

func (k *kernel) output(tiles ...*ir.Value) {
	for _, x := range tiles {
		if x.Type.Elem == ir.I1 {
			x = k.Convert(ir.OpZExt, x, ir.I8)
		}
		k.Store(k.dense(x.Type), x, nil)
	}
}

// view adds a matrix, and returns its view for tiles of the given shape. Its sizes and its longer stride are parameters.
func (k *kernel) view(kind ir.Kind, rows, columns int, byColumns bool, tile ...int) *ir.Value {
	strides := []*ir.Value{k.number(ir.I64, columns), k.Int(ir.Scalar(ir.I64), 1)}
	if byColumns {
		strides = []*ir.Value{strides[1], k.number(ir.I64, rows)}
	}
	return k.View(k.buffer(kind, rows*columns), []*ir.Value{k.number(ir.I64, rows), k.number(ir.I64, columns)}, strides, ir.ShapeOf(tile...))
}

func (k *kernel) offsets(at ...int) (offsets []*ir.Value) {
	for _, n := range at {
		offsets = append(offsets, k.number(ir.I64, n))
	}
	return offsets
}

// optimized returns the kernel as a back end gets it.
func (k *kernel) optimized() *ir.Func {
	k.t.Helper()
	if err := ir.Verify(k.Func); err != nil {
		k.t.Fatal(err)
	}
	f := k.Func.Clone()
	opt.Optimize(f, nil)
	return f
}

func (k *kernel) lowered(isa *vec.ISA) *lower.Program {
	k.t.Helper()
	if k.caches != (vec.Caches{}) {
		isa = new(*isa)
		isa.Caches = k.caches
	}
	program, err := lower.Lower(k.optimized(), isa, lower.Options{Watch: filetest.Verifier(k.t)})
	if err != nil {
		k.t.Fatal(err)
	}
	return program
}

func (k *kernel) snapshot() (contents [][]byte) {
	for _, b := range k.buffers {
		contents = append(contents, bytes.Clone(b.Data))
	}
	return contents
}

// check runs the kernel with each instruction set, and if it has a narrow dot with models of those that this processor
// may lack. It compares all memory with what the interpreter leaves.
func (k *kernel) check() {
	k.t.Helper()
	f, before := k.optimized(), k.snapshot()
	if err := interp.Run(k.t.Context(), k.Func, k.grid, k.args, k.buffers, interp.Options{}); err != nil {
		k.t.Fatal(err)
	}
	want, sets := k.snapshot(), cpu.Supported()
	supported := len(sets)
	for op := range f.All() {
		if op.Code == ir.OpDot && (op.Args[0].Type.Elem == ir.I8 || op.Args[0].Type.Elem == ir.BF16) || k.multipliesBytes {
			sets = append(sets, modelledSets()...)
			break
		}
	}
	for i, isa := range sets {
		for i, b := range k.buffers {
			copy(b.Data, before[i])
		}
		program, runsAs := k.lowered(isa), sets[min(i, supported-1)]
		if i >= supported {
			model(program, runsAs)
		}
		k.run(program, runsAs)
		for i, b := range k.buffers {
			for at := range b.Data {
				if b.Data[at] != want[i][at] {
					k.t.Fatalf("%s: byte %d of buffer %d is %#x, want %#x, in\n%v", isa.Name, at, i, b.Data[at], want[i][at], f)
				}
			}
		}
	}
}

func (k *kernel) run(program *lower.Program, isa *vec.ISA) {
	k.t.Helper()
	code, err := native.Compile(program.Func, isa, filetest.Verifier(k.t))
	if err != nil {
		k.t.Fatal(err)
	}
	if err := errors.Join(pool.Run(k.t.Context(), code, program.Scratch, k.grid, k.args), code.Close()); err != nil {
		k.t.Fatal(err)
	}
}

// try checks the kernel that build makes.
func try(t *testing.T, name string, build func(k *kernel)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		k := newKernel(t, uint64(len(name)))
		build(k)
		k.check()
	})
}
