package ops_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

const side = 70 // more than one tile of a transpose, or of queries

var vector, matrix, stack = []int{side}, []int{side, side}, []int{1, side, side}

// operations have their output first.
var operations = map[string]struct {
	shapes  [][]int
	inPlace []int // the inputs that may be the output
	call    func(s *tilego.Stream, t []tensor) error
}{
	"Add":       {[][]int{vector, vector, vector}, []int{1, 2}, func(s *tilego.Stream, t []tensor) error { return ops.Add(s, t[0], t[1], t[2]) }},
	"SwiGLU":    {[][]int{matrix, matrix, matrix}, []int{1, 2}, func(s *tilego.Stream, t []tensor) error { return ops.SwiGLU(s, t[0], t[1], t[2]) }},
	"MatMul":    {[][]int{matrix, matrix, matrix}, nil, func(s *tilego.Stream, t []tensor) error { return ops.MatMul(s, t[0], t[1], t[2]) }},
	"Transpose": {[][]int{matrix, matrix}, nil, func(s *tilego.Stream, t []tensor) error { return ops.Transpose(s, t[0], t[1]) }},
	"Softmax":   {[][]int{matrix, matrix}, []int{1}, func(s *tilego.Stream, t []tensor) error { return ops.Softmax(s, t[0], t[1]) }},
	"CumSum":    {[][]int{matrix, matrix}, []int{1}, func(s *tilego.Stream, t []tensor) error { return ops.CumSum(s, t[0], t[1]) }},
	"RMSNorm":   {[][]int{matrix, matrix, vector}, []int{1}, func(s *tilego.Stream, t []tensor) error { return ops.RMSNorm(s, t[0], t[1], t[2], 1) }},
	"LayerNorm": {[][]int{matrix, matrix, vector, vector}, []int{1}, func(s *tilego.Stream, t []tensor) error {
		return ops.LayerNorm(s, t[0], t[1], t[2], t[3], 1)
	}},
	"Attention": {[][]int{stack, stack, stack, stack}, []int{1}, func(s *tilego.Stream, t []tensor) error {
		return ops.Attention(s, t[0], t[1], t[2], t[3], 0.5, true)
	}},
}

func (b bench) read(t tensor) []float32 {
	b.Helper()
	elements := make([]float32, t.Len())
	if err := t.Read(b.Context(), b.s, elements); err != nil {
		b.Fatal(err)
	}
	return elements
}

func (b bench) must(t tensor, err error) tensor {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
	return t
}

// rightOrRefused calls an operation, and reports whether it ran. If so, it must give what it gives for copies of its operands.
func (b bench) rightOrRefused(name string, operands []tensor) bool {
	b.Helper()
	var copies []tensor
	for _, t := range operands {
		copies = append(copies, b.must(tilego.FromSlice(b.dev, b.read(t), t.Shape()...)))
	}
	err := operations[name].call(b.s, operands)
	if err != nil && !strings.Contains(err.Error(), "overlap") {
		b.Fatal(err)
	}
	if err == nil {
		err := operations[name].call(b.s, copies)
		b.expect(err, operands[0], tilego.Convert[float64](b.read(copies[0])))
	}
	return err == nil
}

func TestOutputThatIsAnInput(t *testing.T) {
	onEachDevice(t, [][]int{nil}, func(b bench, _ []int) {
		for name, op := range operations {
			for input := 1; input < len(op.shapes) && slices.Equal(op.shapes[input], op.shapes[0]); input++ {
				var operands []tensor
				for i, shape := range op.shapes {
					x, _ := b.random(uint64(i), shape...)
					operands = append(operands, x)
				}
				operands[0] = operands[input]
				got, want := b.rightOrRefused(name, operands), slices.Contains(op.inPlace, input)
				if got != want {
					b.Errorf("%s with input %d as its output: ran is %v, want %v", name, input, got, want)
				}
			}
		}
	})
}

// The operands are random views of one wide matrix: shifted, transposed, reversed, broadcast and interleaved.
func TestViewsOfOneTensor(t *testing.T) {
	t.Parallel()
	const pitch = 6 * side
	dev := tilegotest.Open(t, "cpu")
	b := bench{t, dev, dev.Stream()}
	for name, op := range operations {
		source, ran := rand.New(rand.NewPCG(1, 2)), map[bool]int{}
		pick := func(choices ...int) int { return choices[source.IntN(len(choices))] }
		for range 40 {
			memory, _ := b.random(1, 2*side*pitch)
			var operands []tensor
			for _, shape := range op.shapes {
				strides := [][]int{{0, pitch, 1}, {0, pitch, 1}, {0, 1, pitch}, {0, -pitch, 2}, {0, pick(0, 1, side-1), 1}}[source.IntN(5)]
				offset := (side-1)*pitch + pick(0, 0, 1, side-1, side, 2*side, 4*side)
				operands = append(operands, b.must(memory.Strided(offset, shape, strides[3-len(shape):])))
			}
			ran[b.rightOrRefused(name, operands)]++
		}
		if ran[true] == 0 || ran[false] == 0 {
			t.Errorf("%s ran %d times, and was refused %d times", name, ran[true], ran[false])
		}
	}
}

func TestOverlapsAreNamed(t *testing.T) {
	dev := tilegotest.Open(t, "cpu")
	b, data := bench{t, dev, dev.Stream()}, make([]float32, 8)
	x, shifted := b.must(tilego.Wrap(dev, data[:4])), b.must(tilego.Wrap(dev, data[3:7])) // two tensors on one slice
	repeated, y := b.must(x.Strided(0, []int{4}, []int{0})), b.must(tilego.Zeros[float32](dev, 4))
	for want, err := range map[string]error{
		"out overlaps y, and is not the same view": ops.Add(b.s, x, x, shifted),
		"elements of out overlap each other":       ops.Add(b.s, repeated, y, y),
	} {
		if err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Asking a tensor for its Address would keep it until its device is closed.
func TestOperandsAreLeftToTheGarbageCollector(t *testing.T) {
	dev := tilegotest.Open(t, "cpu")
	s, err := dev.NewStream()
	if err != nil {
		t.Fatal(err)
	}
	x, err := tilego.Zeros[float32](dev, 100)
	if err != nil {
		t.Fatal(err)
	}
	memory := weak.Make((*device.Tensor)(x).View().Buffer)
	if err := errors.Join(ops.Add(s, x, x, x), s.Close()); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if memory.Value() != nil {
		t.Error("the tensor outlives its last use")
	}
}
