package lower_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/gpu/sim"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/kernels"
)

// sample is a launch of a ready-made kernel, with one program.
type sample struct {
	kernel        string
	warps, stages int
	args          []any // tensors, ints, float64s and bools
}

type tensor struct {
	kind  ir.Kind
	sizes []int64
}

func of(kind ir.Kind, sizes ...int64) tensor { return tensor{kind, sizes} }

// lowered is a sample that is ready for the simulator.
type lowered struct {
	*thread.Kernel
	target  *target.Target
	values  []uint64
	buffers memory.Map
}

func (s sample) lower(t *testing.T, targetName string, grid ...int) lowered {
	t.Helper()
	l := lowered{target: must(compile.GPUTarget(targetName))}
	var args []compile.Arg
	for i, arg := range s.args {
		switch arg := arg.(type) {
		case tensor:
			l.buffers = append(l.buffers, arg.filled(fmt.Sprint("argument ", i)))
			args = append(args, arg.at(l.buffers[len(l.buffers)-1].Address()))
		case int:
			args = append(args, compile.Arg{Elem: front.Elem{Kind: ir.I64}, Bits: uint64(arg)})
		case float64:
			args = append(args, compile.Arg{Elem: front.Elem{Kind: ir.F64}, Bits: scalar.FromFloat(ir.F64, arg)})
		case bool:
			args = append(args, compile.Arg{Elem: front.Elem{Kind: ir.I1}, Bits: map[bool]uint64{true: 1}[arg]})
		}
	}
	k := must(source.Find(must(source.Load(kernels.Source(), os.DirFS("testdata"))), s.kernel))
	launch := must(compile.Specialise(k, [3]int(slices.Concat(grid, []int{1, 1, 1})), args, nil))
	unit := must(compile.Build(k, launch.Spec(), compile.Options{Warps: s.warps, Stages: s.stages, Verify: true}))
	l.Kernel, l.values = must(unit.Lower(l.target)), launch.Values
	return l
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (x tensor) filled(name string) memory.Buffer {
	const alignment = 256
	random, size := rand.New(rand.NewPCG(1, 0)), x.kind.Bytes()
	for _, n := range x.sizes {
		size *= int(n)
	}
	b := memory.Buffer{Name: name, Data: make([]byte, size+alignment)}
	b.Data = b.Data[-b.Address()%alignment:][:size]
	for element := range slices.Chunk(b.Data, x.kind.Bytes()) {
		bits := uint64(0)
		if x.kind.IsFloat() {
			bits = scalar.FromFloat(x.kind, random.NormFloat64())
		}
		for i := range element {
			element[i] = byte(bits >> (8 * i))
		}
	}
	return b
}

func (x tensor) at(address uint64) compile.Arg {
	arg := compile.Arg{Elem: front.Elem{Kind: x.kind}, Bits: address, InMemory: true, Sizes: x.sizes, Strides: make([]int64, len(x.sizes))}
	stride := int64(1)
	for axis, size := range slices.Backward(x.sizes) {
		arg.Strides[axis], stride = stride, stride*size
	}
	return arg
}

// run simulates k, which is l's kernel or a mutant of it.
func (l lowered) run(t *testing.T, k *thread.Kernel) error {
	return sim.Run(t.Context(), k, l.target, [3]int{1, 1, 1}, l.values, l.buffers)
}

func matMul(kind ir.Kind, stages int) sample {
	return sample{"MatMul", 4, stages, []any{of(kind, 128, 64), of(kind, 128, 320), of(kind, 64, 320), 64, 64, 64, false}}
}

func attention(kind ir.Kind) sample {
	keys := of(kind, 1, 300, 64)
	return sample{"FlashAttention", 4, 2, []any{of(kind, 1, 64, 64), of(kind, 1, 64, 64), keys, keys, 0.125, 64, 64, 64, false}}
}

func onNVIDIA(t *testing.T, s sample, test func(*testing.T, lowered)) {
	for _, name := range []string{"sm_80", "sm_90"} {
		t.Run(s.kernel+"/"+name, func(t *testing.T) { test(t, s.lower(t, name)) })
	}
}
