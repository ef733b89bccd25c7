// Package threadtest holds small programs, written directly in thread IR, that use every op and intrinsic between them.
// Their results are worked out in plain Go, so they test the simulator, a writer and real hardware against each other
// with no lowering in between.
package threadtest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
)

// Sample is a kernel with its launch. Each parameter points at a buffer, and the last is the output.
type Sample struct {
	Name    string
	Kernel  *thread.Kernel
	Grid    [3]int
	Buffers [][]byte
	Check   func(out []byte) error
}

// Samples returns all that t can run.
func Samples(t *target.Target) []Sample {
	samples := []Sample{Arithmetic(t), Lanes(t), Loops(t), butterflies(t), negations(t), traps(t)}
	for _, k := range []ir.Kind{ir.F16, ir.BF16, ir.F32} {
		for words := 1; 4*words <= t.AtomicAddWidth(k)*k.Bytes(); words *= 2 {
			if 4*words > k.Bytes() {
				samples = append(samples, vectorSums(t, k, words))
			}
		}
	}
	if t.Arithmetic.PairedFMA && t.PickBytes {
		samples = append(samples, packedArithmetic(t))
	}
	for _, bytes := range t.LinearCopy {
		samples = append(samples, linearCopies(t, bytes))
	}
	if t.TransposedLoad {
		samples = append(samples, columns(t))
	}
	for _, m := range t.Matrices {
		if t.AsyncCopy && t.WarpSize == 32 {
			samples = append(samples, WarpProduct(m))
		} else {
			samples = append(samples, plainProduct(m))
		}
	}
	if m, ok := t.Matrix(ir.F16, ir.F16); ok && t.BlockAccess {
		samples = append(samples, blockProduct(m))
	}
	for _, p := range t.Cooperative {
		samples = append(samples, cooperativeProduct(t, p, false), cooperativeProduct(t, p, true))
	}
	for _, m := range t.GroupMatrices {
		samples = append(samples, GroupProduct(m, Pipeline{Swizzle: 128}), GroupProduct(m, Pipeline{Swizzle: 64, Registers: true, Overlap: t.Overlap}))
	}
	if m, ok := t.GroupMatrix(ir.F16, ir.F16, 8); ok {
		for _, swizzle := range []int{0, 32, 64, 128} {
			samples = append(samples,
				GroupProduct(m, Pipeline{Swizzle: swizzle, Flags: thread.TransposedA, Cluster: 2}),
				GroupProduct(m, Pipeline{Swizzle: swizzle, Flags: thread.TransposedB}))
		}
		samples = append(samples, Exchange())
	}
	return samples
}

// Memory returns copies of the buffers, and the arguments that point at them.
func (s Sample) Memory() (mem memory.Map, args []uint64) {
	for i, data := range s.Buffers {
		mem = append(mem, memory.Buffer{Name: s.Kernel.Func.Body.Params[i].Name, Data: slices.Clone(data)})
		args = append(args, mem[i].Address())
	}
	return mem, args
}

// Builder is a thread.Builder with shorthands for address arithmetic.
type Builder struct {
	*thread.Builder
	Kernel *thread.Kernel
	Thread *ir.Value
}

// New starts a kernel whose parameters have the given names, and point at bytes.
func New(warps, sharedBytes int, params ...string) *Builder {
	f := ir.NewFunc("sample")
	for _, name := range params {
		f.AddParam(name, ir.PointerTo(ir.I8))
	}
	b := &Builder{Builder: thread.NewBuilder(f), Kernel: &thread.Kernel{Func: f, Warps: warps, SharedBytes: sharedBytes}}
	b.Thread = b.ThreadID()
	return b
}

// With applies an op to an i32 and a constant.
func (b *Builder) With(code ir.Code, x *ir.Value, n int) *ir.Value { return b.Arith(code, x, b.I32(n)) }

// Is compares an i32 with a constant.
func (b *Builder) Is(pred ir.Pred, x *ir.Value, n int) *ir.Value { return b.Cmp(pred, x, b.I32(n)) }

// Linear returns x·scale + offset.
func (b *Builder) Linear(x *ir.Value, scale, offset int) *ir.Value {
	return b.With(ir.OpAdd, b.With(ir.OpMul, x, scale), offset)
}

// At returns the address that is x + offset bytes past a parameter.
func (b *Builder) At(param int, x *ir.Value, offset int) *ir.Value {
	base := b.Func.Body.Params[param]
	return b.Arith(ir.OpAddPtr, b.Arith(ir.OpAddPtr, base, x), b.I32(offset))
}

// When emits an if with no results.
func (b *Builder) When(cond *ir.Value, then func()) {
	b.If(cond, func() []*ir.Value { then(); return nil }, nil)
}

// Repeat emits a loop from 0 to n.
func (b *Builder) Repeat(n int, init []*ir.Value, body func(i *ir.Value, carried []*ir.Value) []*ir.Value) []*ir.Value {
	return b.For(b.I32(0), b.I32(n), b.I32(1), init, body)
}

// answers gives each question a row of the output, with 8 bytes for each thread.
type answers struct {
	*Builder
	lanes  int
	checks []func(thread int, got uint64) error
}

func (a *answers) threads() int { return a.lanes * a.Kernel.Warps }

func (a *answers) judge(x *ir.Value, check func(thread int, got uint64) error) {
	if x.Type.Elem == ir.I1 {
		x = a.Convert(ir.OpZExt, x, ir.I8)
	}
	out := len(a.Func.Body.Params) - 1
	a.StoreGlobal(0, a.At(out, a.With(ir.OpMul, a.Thread, 8), len(a.checks)*8*a.threads()), nil, x)
	a.checks = append(a.checks, check)
}

func (a *answers) expect(question string, x *ir.Value, want func(thread int) int) {
	a.judge(x, func(thread int, got uint64) error {
		if want := x.Type.Elem.Wrap(uint64(want(thread))); got != want {
			return fmt.Errorf("%s in thread %d is %#x, want %#x", question, thread, got, want)
		}
		return nil
	})
}

// sample ends the kernel. Its check lists the first wrong answer to each question.
func (a *answers) sample(name string, inputs ...[]byte) Sample {
	threads := a.threads()
	check := func(out []byte) error {
		var wrong []error
		for row, check := range a.checks {
			for thread := range threads {
				if err := check(thread, binary.LittleEndian.Uint64(out[8*(row*threads+thread):])); err != nil {
					wrong = append(wrong, err)
					break
				}
			}
		}
		return errors.Join(wrong...)
	}
	return Sample{name, a.Kernel, [3]int{1, 1, 1}, append(inputs, make([]byte, 8*threads*len(a.checks))), check}
}
