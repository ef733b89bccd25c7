package filetest

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Runner runs one program of some form of a function. It gets the bits of each argument's elements, and the buffers that
// pointers among them address, and returns the bits of each result.
type Runner func(args [][]uint64, buffers memory.Map) ([][]uint64, error)

// Interpret returns the Runner that interprets f.
func Interpret(t *testing.T, f *ir.Func) Runner {
	return func(args [][]uint64, buffers memory.Map) ([][]uint64, error) {
		return interp.Call(t.Context(), f, args, buffers, interp.Options{})
	}
}

// Trials says how hard [SameMeaning] tries. Zero fields have their defaults.
type Trials struct {
	Count  int // of sets of arguments; 30
	Length int // of each buffer, in elements; 1024
}

// SameMeaning checks that after gives the same results and leaves the same memory as the interpreter does for before.
//
// The arguments are random and keep their hints. Integers lie between -8 and 64 unless a range says otherwise, and floats
// are so small that sums and products are exact. A pointer whose hint names no alias class overlaps the one before it.
func SameMeaning(t *testing.T, before *ir.Func, after Runner, trials Trials) {
	t.Helper()
	count, length := cmp.Or(trials.Count, 30), cmp.Or(trials.Length, 1024)
	compared := 0
	for seed := range uint64(count) {
		want, err := outcome(before, Interpret(t, before), seed, length)
		if err != nil {
			continue // these arguments lead outside the buffers
		}
		compared++
		got, err := outcome(before, after, seed, length)
		if err != nil {
			t.Fatalf("trial %d: %v", seed, err)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("trial %d: the results differ", seed)
		}
	}
	if 3*compared < count {
		t.Errorf("only %d of %d trials ran", compared, count)
	}
}

// outcome returns all that run gives and leaves in memory, on the arguments for f that seed chooses.
func outcome(f *ir.Func, run Runner, seed uint64, length int) (all []uint64, err error) {
	args, buffers := arguments(rand.New(rand.NewPCG(seed, 0)), f, length)
	results, err := run(args, buffers)
	for i, result := range results {
		kind := f.Body.Yields[i].Type.Elem
		for _, bits := range result {
			if kind.IsFloat() && math.IsNaN(scalar.ToFloat(kind, bits)) {
				bits = math.MaxUint64
			}
			all = append(all, bits)
		}
	}
	for _, b := range buffers {
		for _, x := range b.Data {
			all = append(all, uint64(x))
		}
	}
	return all, err
}

func arguments(random *rand.Rand, f *ir.Func, length int) (args [][]uint64, buffers memory.Map) {
	for _, param := range f.Body.Params {
		elements := make([]uint64, param.Type.Shape.Size())
		for i := range elements {
			elements[i] = number(random, param)
		}
		if param.Type.Elem == ir.Ptr {
			if len(buffers) == 0 || param.Hint != nil && param.Hint.Alias != 0 {
				buffers = append(buffers, filledBuffer(random, param.Type.Pointee, length))
			}
			elements[0] = buffers[len(buffers)-1].Address()
		}
		args = append(args, elements)
	}
	return args, buffers
}

// filledBuffer returns a buffer that is aligned as a device's are.
func filledBuffer(random *rand.Rand, kind ir.Kind, length int) memory.Buffer {
	const alignment = 256
	whole := memory.Buffer{Data: make([]byte, alignment+length*kind.Bytes()+8)}
	data := whole.Data[-whole.Address()%alignment:][:0]
	for range length {
		bits := uint64(random.IntN(8))
		if kind.IsFloat() {
			bits = scalar.FromFloat(kind, float64(bits))
		}
		data = binary.LittleEndian.AppendUint64(data, bits)[:len(data)+kind.Bytes()]
	}
	return memory.Buffer{Data: data}
}

func number(random *rand.Rand, param *ir.Value) uint64 {
	kind, hint := param.Type.Elem, cmp.Or(param.Hint, &ir.Hint{})
	if kind.IsFloat() {
		choices := []float64{0, math.Copysign(0, -1), 1, -2, 3, 0.5}
		if param.Type.IsScalar() {
			choices = append(choices, math.Inf(1), math.NaN())
		}
		return scalar.FromFloat(kind, choices[random.IntN(len(choices))])
	}
	step := int64(1)
	if hint.Divisibility != nil {
		step = hint.Divisibility[0]
	}
	low, high := int64(-8), int64(64)
	if r := hint.Range; r != nil {
		low = min(max(low, r.Min), r.Max)
		high = min(max(high, low+step), r.Max)
	}
	first := low + (step-low%step)%step
	return kind.Wrap(uint64(first + step*random.Int64N((high-first)/step+1)))
}
