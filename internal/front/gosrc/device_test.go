package gosrc_test

import (
	_ "embed"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/tilegotest"
)

//go:embed headers_test.go
var headerSource []byte

func kernelBeside(t *testing.T, helpers []byte, source string) *tilego.Kernel {
	t.Helper()
	source = strings.Replace(header, "package kernels", "package gosrc_test", 1) + source
	return tilegotest.Kernel(t, fstest.MapFS{"helpers.go": {Data: helpers}, "k.go": {Data: []byte(source)}}, "K")
}

func TestCountedLoopsAgreeWithGo(t *testing.T) {
	checkLoops[int32](t, math.MaxInt32)
	checkLoops[int64](t, math.MaxInt64)
}

// checkLoops takes bounds and steps from near zero, the ends of the range, and its eighths. They come from memory, of
// which nothing is known, and then as arguments, from which the launch proves what it can.
func checkLoops[T int32 | int64](t *testing.T, greatest T) {
	const cases = 600
	loaded := kernelBeside(t, headerSource, `func K[T int32 | int64](out tl.Tensor[int32], in tl.Tensor[T]) {
		i := tl.ProgramID(0)
		out.Store(both(i%headers, in.Load(i, 0), in.Load(i, 1), in.Load(i, 2)), i)
	}`)
	passed := kernelBeside(t, headerSource, fmt.Sprintf(`func K(out tl.Tensor[int32], header tl.Const, first, limit, step %T) {
		out.Store(both(header, first, limit, step), 0)
	}`, greatest))
	random, cpu := rand.New(rand.NewPCG(1, 2)), []*tilego.Device{tilegotest.Open(t, "cpu")}
	pick := func() T {
		return []T{0, greatest, T(random.IntN(8)) * (greatest/4 + 1)}[random.IntN(3)] + T(random.IntN(7)-3)
	}
	var in []T
	var want []float64
	for i := range int32(cases) {
		first, limit, step := pick(), pick(), pick()
		in, want = append(in, first, limit, step), append(want, float64(both(i%headers, first, limit, step)))
		tilegotest.CheckOn(t, cpu, passed, tilego.Grid{1}, tilegotest.Zeros[int32](1).Want(want[i:]), i%headers, first, limit, step)
	}
	tilegotest.Check(t, loaded, tilego.Grid{cases}, tilegotest.Zeros[int32](cases).Want(want), tilegotest.Values(in, cases, 3))
}

// wantError launches a kernel of a tensor and a number on every device, and expects a failure at a line of k.go.
func wantError(t *testing.T, k *tilego.Kernel, n int32, line string) {
	t.Helper()
	for _, dev := range tilegotest.Devices(t) {
		x, err := tilego.Zeros[int32](dev, 8)
		if err != nil {
			t.Fatal(err)
		}
		err = errors.Join(k.Launch(dev.Stream(), tilego.Grid{1}, x, n), dev.Stream().Wait(t.Context()))
		if err == nil || !strings.Contains(err.Error(), "k.go:"+line+":") {
			t.Errorf("on %v with %d: got %v, want an error at line %s", dev, n, err, line)
		}
	}
}

// The limit alone would put every access inside.
func TestACounterThatWrapsStaysChecked(t *testing.T) {
	for _, body := range []string{"", "if i < -9 { break }"} {
		k := kernelBeside(t, headerSource, "func K(p tl.Ptr[int32], step int32) { for i := int32(2); i < 8; i += step { p.Add(i).Store(1); "+body+" } }")
		wantError(t, k, -1<<30, "5")
		wantError(t, k, math.MaxInt32, "5")
	}
}

// No range says that these bounds leave room for a step.
func TestLoopsThatMightWrapStayCounted(t *testing.T) {
	k := loadOne(t, `func K(c tl.Tensor[float32], a, b tl.Tensor[tl.F16], ends tl.Tensor[int32]) {
		m, n := ends.Load(0), ends.Load(1)
		for t := tl.ProgramID(0); t < m; t += tl.NumPrograms(0) {
			acc := tl.Zeros[float32](128, 128)
			for k := int32(0); k < n; k += 64 {
				acc = tl.Dot(a.Tiles(128, 64).Shift(0, k).Load(t, 0), b.Tiles(64, 128).Shift(k, 0).Load(0, 0), acc)
			}
			c.Tiles(128, 128).Store(acc, t, 0)
		}
	}`)
	f := verified(t)(k.Build(front.Binding{}))
	opt.Optimize(f, nil)
	if fors := len(opsOf(f, ir.OpFor)); fors != 2 {
		t.Errorf("%d loops are counted, want 2:\n%s", fors, ir.Print(f))
	}
	for _, loop := range opsOf(f, ir.OpWhile) {
		if loop.Effects() != 0 {
			t.Errorf("a while holds the loads, and so no producer warp can run ahead:\n%s", ir.Print(f))
		}
	}
}

func TestNarrowConstantsRoundAsVariablesDo(t *testing.T) {
	for _, narrow := range []string{"tl.F16", "tl.BF16", "tl.F8E4M3", "tl.F8E5M2"} {
		for _, expr := range []string{
			"a + b + b", "a*c/3 - b", "N(float32(c) * 0.7)", "N(int32(a*1.0625 + 1))", "max(c*c, 0.01)", "-(c - c)", "N(float64(c)/3) + 0.3",
		} {
			k := loadOne(t, "type N = "+narrow+`
				const a, b, c N = 256, 0.3, 0.1
				const named = `+expr+`
				const again, wide = named, float32(named)
				func K(p tl.Ptr[float32]) {
					p.Store(float32(again))
					p.Store(wide)
					p.Store(float32(`+expr+`))
					a, b, c := a, b, c
					_, _, _ = a, b, c
					p.Store(float32(`+expr+`))
				}`)
			stores := opsOf(verified(t)(k.Build(front.Binding{})), ir.OpStore)
			want, _ := stores[3].Args[1].Const()
			for i, store := range stores {
				if got, known := store.Args[1].Const(); !known || got != want {
					t.Errorf("%s in %s: store %d has bits %#x, but variables give %#x", expr, narrow, i, got, want)
				}
			}
		}
	}
}

func TestAPointerThatWasNotSetIsAnError(t *testing.T) {
	k := kernelBeside(t, headerSource, `func K(p tl.Ptr[int32], n int32) {
		var q tl.Ptr[int32]
		var empty tl.Tensor[int32]
		if n > 5 {
			q, empty = p, tl.TensorOf(p, []int64{1}, []int64{1})
		}
		q.Store(empty.Load(0) + 1)
	}`)
	tilegotest.Check(t, k, tilego.Grid{1}, tilegotest.Values([]int32{7}).Want([]float64{8}), 6)
	wantError(t, k, 5, "11")
}
