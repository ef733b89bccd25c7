package kernels_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

// floats, ints and int8s stand for a tensor of zeros, by its shape.
type (
	floats []int
	ints   []int
	int8s  []int
)

// sample is a launch that is right, with the smallest grid, and in which no one size can change alone.
type sample struct {
	grid tilego.Grid
	args []any
}

var samples = map[string]sample{
	"Add":            {tilego.Grid{3}, []any{floats{9}, floats{9}, floats{9}, 4}},
	"SwiGLU":         {tilego.Grid{2, 3}, []any{floats{3, 9}, floats{3, 9}, floats{3, 9}, 2, 4}},
	"Softmax":        {tilego.Grid{1}, []any{floats{3, 8}, floats{3, 8}, 8}},
	"SoftmaxRows":    {tilego.Grid{2}, []any{floats{3, 8}, floats{3, 8}, 2, 8}},
	"SoftmaxLong":    {tilego.Grid{3}, []any{floats{3, 9}, floats{3, 9}, 4}},
	"LayerNorm":      {tilego.Grid{2}, []any{floats{3, 8}, floats{3, 8}, floats{8}, floats{8}, 0.1, 2, 8}},
	"RMSNorm":        {tilego.Grid{2}, []any{floats{3, 8}, floats{3, 8}, floats{8}, 0.1, 2, 8}},
	"CumSum":         {tilego.Grid{2}, []any{floats{3, 8}, floats{3, 8}, 2, 8}},
	"Transpose":      {tilego.Grid{3, 2}, []any{floats{9, 3}, floats{3, 9}, 2, 4}},
	"MatMul":         {tilego.Grid{1}, []any{floats{3, 5}, floats{3, 7}, floats{5, 7}, 2, 2, 4, false}},
	"Attention":      {tilego.Grid{2, 2}, []any{floats{2, 5, 8}, floats{2, 5, 8}, floats{2, 3, 8}, floats{2, 3, 8}, 0.5, 8, 4, 4, true}},
	"FlashAttention": {tilego.Grid{2, 2}, []any{floats{2, 5, 8}, floats{2, 5, 8}, floats{2, 3, 8}, floats{2, 3, 8}, 0.5, 8, 4, 4, true}},
	"RoPE":           {tilego.Grid{2, 2}, []any{floats{2, 3, 8}, floats{2, 3, 8}, ints{2}, 100, 2, 8, false}},
	"CrossEntropy":   {tilego.Grid{3}, []any{floats{3}, floats{3, 9}, floats{3, 9}, ints{3}, 4}},
	"TopK":           {tilego.Grid{3}, []any{floats{3, 2}, ints{3, 2}, floats{3, 2}, 2, 4}},
	"Histogram":      {tilego.Grid{1}, []any{ints{4}, floats{9}, 0, 1, 4, 8}},
	"Conv2D":         {tilego.Grid{6, 2, 2}, []any{floats{2, 3, 3, 5}, floats{2, 2, 2, 5}, floats{3, 2, 2, 3}, 1, 1, 2, 2, 4}},

	"Pack":             {tilego.Grid{2}, []any{floats{2, 128}, floats{17, 5}, 4}},
	"MatMulPacked":     {tilego.Grid{1}, []any{floats{3, 17}, floats{3, 5}, floats{2, 128}, 2, 16, 4}},
	"MatMulPackedInt8": {tilego.Grid{1}, []any{ints{3, 17}, int8s{3, 5}, int8s{2, 128}, 2, 16, 4}},
	"MatMulInt8":       {tilego.Grid{1}, []any{ints{3, 5}, int8s{3, 7}, int8s{5, 7}, 2, 2, 4}},
}

// with returns the sample with other arguments, by their places.
func (s sample) with(args map[int]any) sample {
	s.args = slices.Clone(s.args)
	for i, arg := range args {
		s.args[i] = arg
	}
	return s
}

// launcher returns a function that gives the error of Launch itself, and fails the test if one comes only later.
func launcher(t *testing.T) func(name string, s sample) error {
	dev := tilegotest.Open(t, "cpu")
	program, err := tilego.Load(kernels.Source())
	if err != nil {
		t.Fatal(err)
	}
	if names := slices.Sorted(maps.Keys(samples)); !slices.Equal(slices.Sorted(slices.Values(program.Kernels())), names) {
		t.Fatalf("the kernels are %v, but there are samples of %v", program.Kernels(), names)
	}
	return func(name string, s sample) error {
		t.Helper()
		k, err := program.Kernel(name)
		args := slices.Clone(s.args)
		for i := 0; i < len(args) && err == nil; i++ {
			switch shape := args[i].(type) {
			case floats:
				args[i], err = tilego.Zeros[float32](dev, shape...)
			case ints:
				args[i], err = tilego.Zeros[int32](dev, shape...)
			case int8s:
				args[i], err = tilego.Zeros[int8](dev, shape...)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		refusal := k.Launch(dev.Stream(), s.grid, args...)
		if err := dev.Stream().Wait(t.Context()); err != nil {
			t.Errorf("%s%v: %v", name, s, err)
		}
		return refusal
	}
}

func TestEveryKernelRefusesAWrongGrid(t *testing.T) {
	t.Parallel()
	launch := launcher(t)
	for name, right := range samples {
		if err := launch(name, right); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for axis := range 3 {
			grid := append(slices.Clone(right.grid), 1, 1)[:3]
			if axis < len(right.grid) {
				grid[axis]--
			} else {
				grid[axis]++
			}
			if err := launch(name, sample{grid, right.args}); err == nil || !strings.Contains(err.Error(), fmt.Sprint("along axis ", axis)) {
				t.Errorf("%s with grid %v: got %v", name, grid, err)
			}
		}
	}
}

func TestEveryKernelRefusesShapesThatDoNotMatch(t *testing.T) {
	t.Parallel()
	launch := launcher(t)
	for name, right := range samples {
		for i, arg := range right.args {
			if name == "Histogram" && i == 1 { // takes any length
				continue
			}
			for _, wrong := range slices.Concat(shortened[floats](arg), shortened[ints](arg), shortened[int8s](arg)) {
				if launch(name, right.with(map[int]any{i: wrong})) == nil {
					t.Errorf("%s takes shape %v for argument %d, in place of %v", name, wrong, i, arg)
				}
			}
		}
	}
}

// shortened returns arg with each of its sizes in turn made smaller, if it is an S.
func shortened[S ~[]int](arg any) (shapes []any) {
	shape, _ := arg.(S)
	for axis := range shape {
		shorter := slices.Clone(shape)
		shorter[axis]--
		shapes = append(shapes, shorter)
	}
	return shapes
}

func TestKernelsRefuseWhatTheyCannotCompute(t *testing.T) {
	t.Parallel()
	launch := launcher(t)
	const narrow = "in has rows of 8 elements, but width is 7"
	for _, c := range []struct {
		name string
		args map[int]any
		want string
	}{
		{"Softmax", map[int]any{2: 7}, narrow},
		{"SoftmaxRows", map[int]any{3: 7}, narrow},
		{"LayerNorm", map[int]any{6: 7}, narrow},
		{"RMSNorm", map[int]any{5: 7}, narrow},
		{"CumSum", map[int]any{3: 7}, narrow},
		{"Add", map[int]any{0: floats{10}}, "out has size 10 along axis 0, want 9"},
		{"Attention", map[int]any{5: 4}, "heads of 8 elements, but d is 4"},
		{"FlashAttention", map[int]any{5: 4}, "heads of 8 elements, but d is 4"},
		{"Attention", map[int]any{2: floats{2, 0, 8}, 3: floats{2, 0, 8}}, "no keys"},
		{"FlashAttention", map[int]any{4: -0.5}, "scale is -0.5"},
		{"RoPE", map[int]any{5: 16}, "in has size 8 along axis 2, want 16"},
		{"RoPE", map[int]any{3: 0}, "base is 0"},
		{"Histogram", map[int]any{2: 1}, "from 1 up to 1 cannot be cut"},
		{"Histogram", map[int]any{2: 2}, "from 2 up to 1 cannot be cut"},
		{"Histogram", map[int]any{3: math.Inf(1)}, "cannot be cut"},
		{"Conv2D", map[int]any{3: 0}, "out has size 3 along axis 2, want 1"},
		{"Conv2D", map[int]any{4: 0}, "stride is 0"},
	} {
		if err := launch(c.name, samples[c.name].with(c.args)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %v: got %v, want %q", c.name, c.args, err, c.want)
		}
	}
}
