package tilego_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// sampleLaunch is a launch of a kernel from the manual, with the smallest grid and the values that it must give.
type sampleLaunch struct {
	grid tilego.Grid
	args []any
}

func sampleLaunches() map[string]sampleLaunch {
	type array = *tilegotest.Array[float32]
	launch := func(grid tilego.Grid, args ...any) sampleLaunch { return sampleLaunch{grid, args} }
	values := func(elements ...float32) array { return tilegotest.Values(elements) }
	want := func(elements ...float64) array {
		return tilegotest.Zeros[float32](len(elements)).Want(elements).Within(1e-6)
	}
	rows := func(count int, a array) array {
		a.Shape = []int{count, len(a.Data) / count}
		return a
	}
	matrix, indices := func() array { return rows(3, values(1, 2, 3, 5, 8, 12)) }, tilegotest.Values([]int32{2, 0, 1})
	one, two := tilego.Grid{1}, tilego.Grid{2}
	return map[string]sampleLaunch{
		"language.md Add":    launch(two, want(5, 7, 9), values(1, 2, 3), values(4, 5, 6), 2),
		"language.md Centre": launch(two, matrix().Want([]float64{-0.5, 0.5, -1, 1, -2, 2}), 2, 3),
		"language.md Blur":   launch(tilego.Grid{2, 1}, rows(3, want(11./9, 11./9, 31./9, 31./9, 28./9, 28./9)), matrix(), 2),
		"language.md Embed":  launch(two, rows(3, want(8, 12, 1, 2, 3, 5)), matrix(), indices, 2, 4),
		"language.md Collatz": launch(two,
			tilegotest.Zeros[int64](3).Want([]float64{0, 8, 111}), tilegotest.Values([]int64{1, 6, 27}), 2),
		"language.md Variance": launch(tilego.Grid{3}, want(0.25, 1, 4), matrix(), 4),
		"language.md Dropout":  launch(two, values(1, 2, 3).Want([]float64{0, 0, 0}), 7, 1, 2),
		"language.md Append": launch(one,
			tilegotest.Values([]int32{7, 7}).Want([]float64{7, 0}), tilegotest.Values([]int32{1}).Want([]float64{2}), tilegotest.Zeros[int32](1)),
		"from-triton.md AddPointers": launch(two, want(5, 7, 9), values(1, 2, 3), values(4, 5, 6), 3, 2),
		"launchers.md Scale":         launch(two, values(1, 2, 3).Want([]float64{2, 4, 6}), 2, 2),
	}
}

func TestManualKernelsAreRightAndRefuseASmallGrid(t *testing.T) {
	t.Parallel()
	dev, launches := tilegotest.Open(t, "cpu"), sampleLaunches()
	dev.SetOutput(nil)
	for _, page := range []string{"language.md", "from-triton.md", "launchers.md"} {
		for _, block := range goBlocks("docs/" + page) {
			if !strings.Contains(block, "tl.ProgramID") {
				continue
			}
			source := "package k\nimport \"github.com/tilego/tilego/tl\"\n" + block
			program := must(tilego.Load(fstest.MapFS{"k.go": {Data: []byte(source)}}))
			for _, name := range program.Kernels() {
				sample, ok := launches[page+" "+name]
				if !ok {
					t.Fatalf("%s in %s has no sample launch", name, page)
				}
				delete(launches, page+" "+name)
				t.Run(name, func(t *testing.T) { sample.check(t, dev, must(program.Kernel(name))) })
			}
		}
	}
	for name := range launches {
		t.Errorf("the manual lacks %s", name)
	}
}

func (s sampleLaunch) check(t *testing.T, dev *tilego.Device, k *tilego.Kernel) {
	tilegotest.CheckOn(t, []*tilego.Device{dev}, k, s.grid, s.args...)
	if s.grid[0] == 1 {
		return
	}
	grid, args := slices.Clone(s.grid), slices.Clone(s.args)
	grid[0]--
	for i, arg := range args {
		switch a := arg.(type) {
		case *tilegotest.Array[float32]:
			args[i] = must(tilego.FromSlice(dev, a.Data, a.Shape...))
		case *tilegotest.Array[int32]:
			args[i] = must(tilego.FromSlice(dev, a.Data, a.Shape...))
		case *tilegotest.Array[int64]:
			args[i] = must(tilego.FromSlice(dev, a.Data, a.Shape...))
		}
	}
	err := errors.Join(k.Launch(dev.Stream(), grid, args...), dev.Stream().Wait(t.Context()))
	if _, ok := errors.AsType[*tilego.AssertionError](err); !ok {
		t.Errorf("with grid %v: got %v, want a failed assertion", grid, err)
	}
}
