package kernels_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

// inPlace has, for the kernels that work in place, an output and then the inputs that may be the same view.
var inPlace = map[string][]int{
	"Add": {0, 1, 2}, "SwiGLU": {0, 1, 2}, "Softmax": {0, 1}, "SoftmaxRows": {0, 1}, "SoftmaxLong": {0, 1}, "LayerNorm": {0, 1}, "RMSNorm": {0, 1},
	"CumSum": {0, 1}, "Attention": {0, 1}, "FlashAttention": {0, 1}, "RoPE": {0, 1}, "CrossEntropy": {1, 2},
}

func shapeOf(arg any) []int {
	if shape, ok := arg.(ints); ok {
		return shape
	}
	if shape, ok := arg.(int8s); ok {
		return shape
	}
	shape, _ := arg.(floats)
	return shape
}

func TestEveryKernelRefusesAnOutputThatOverlaps(t *testing.T) {
	t.Parallel()
	dev := tilegotest.Open(t, "cpu")
	const room = 256 // for each argument
	for name, s := range samples {
		k := tilegotest.Kernel(t, kernels.Source(), name)
		// launch puts the tensors in one piece of memory, but moves one by so many elements.
		launch := func(moved, by int) ([]float32, error) {
			memory := must(tilego.FromSlice(dev, tilegotest.Random[float32](1, room*len(s.args)).Data))
			args := slices.Clone(s.args)
			for i, arg := range args {
				address := memory.Address() + uintptr(4*room*i)
				if i == moved {
					address += uintptr(4 * by)
				}
				switch shape := arg.(type) {
				case floats:
					args[i] = must(tilego.WrapPointer[float32](dev, address, shape...))
				case int8s:
					args[i] = must(tilego.WrapPointer[int8](dev, address, shape...))
				case ints:
					integers := must(tilego.WrapPointer[int32](dev, address, shape...))
					if err := integers.Write(t.Context(), dev.Stream(), make([]int32, integers.Len())); err != nil {
						t.Fatal(err)
					}
					args[i] = integers
				}
			}
			if err := k.Launch(dev.Stream(), s.grid, args...); err != nil {
				return nil, err
			}
			out := args[moved].(interface{ Len() int }).Len()
			after := make([]float32, memory.Len())
			if err := errors.Join(dev.Stream().Wait(t.Context()), memory.Read(t.Context(), dev.Stream(), after)); err != nil {
				t.Fatal(err)
			}
			return after[room*moved+by:][:out], nil
		}
		outputs := 1
		if name == "CrossEntropy" || name == "TopK" {
			outputs = 2
		}
		for out := range outputs {
			want := must(launch(out, 0))
			for other, arg := range s.args {
				if other == out || shapeOf(arg) == nil {
					continue
				}
				for shift := range 2 {
					got, err := launch(out, room*(other-out)+shift)
					allowed := shift == 0 && slices.Index(inPlace[name], out) == 0 && slices.Contains(inPlace[name], other)
					if allowed && !slices.Equal(got, want) || !allowed && (err == nil || !strings.Contains(err.Error(), "overlaps")) {
						t.Errorf("%s with argument %d at %d elements into argument %d: got %v, %v", name, out, shift, other, got, err)
					}
				}
			}
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
