package tilego_test

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"weak"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

func TestBadLaunches(t *testing.T) {
	everywhere(t, func(r rig) {
		x, floats, matrix := r.ints(1), must(tilego.Zeros[float32](r.dev, 1)), must(tilego.Zeros[int32](r.dev, 1, 1))
		closed, elsewhere := r.ints(1), on(r.T, "interp").ints(1)
		r.ok(closed.Close())
		scale, one := r.kernel("Scale"), tilego.Grid{1}
		for want, args := range map[string][]any{
			"Scale: got 2 arguments, want 4 (out, in, factor, block)":    {x, x},
			"argument in: got a tensor of float32, but T is int32":       {x, floats, 1, 4},
			"argument in: got a number, want a tensor":                   {x, 3, 1, 4},
			"argument factor: got a tensor, want a number of type int32": {x, x, x, 4},
			"argument factor: got float64, want int32":                   {x, x, 1.5, 4},
			"argument factor: 2147483648 does not fit in int32":          {x, x, 1 << 31, 4},
			"argument block: got bool, want int32":                       {x, x, 1, true},
			"argument out: got a []int32":                                {[]int32{1}, x, 1, 4},
			"argument out: got nil":                                      {nil, x, 1, 4},
			"argument in: the tensor is nil":                             {x, (*tilego.Tensor[int32])(nil), 1, 4},
			"argument in: the tensor is closed":                          {x, closed, 1, 4},
			"argument in: the tensor ":                                   {x, elsewhere, 1, 4},
			"kernels.go:7:":                                              {x, matrix, 1, 4},
		} {
			r.fails(scale.Launch(r.s, one, args...), want)
		}
		r.fails(scale.Launch(nil, one, x, x, 1, 4), "the stream is nil")
		r.fails(r.s.Await(nil), "the event is nil")
		r.fails(second(must(r.s.Record()).Since(r.Context(), nil)), "the event is nil")
		r.fails(second(r.dev.Capture(nil)), "to capture is nil")
		r.fails(second(tilego.Load(nil)), "to load are nil")
		r.fails(scale.Launch(r.s, tilego.Grid{}, x, x, 1, 4), "one to three axes")
		r.fails(scale.Launch(r.s, tilego.Grid{1, 1, 1, 1}, x, x, 1, 4), "one to three axes")
		r.fails(scale.Launch(r.s, tilego.Grid{-1}, x, x, 1, 4), "an axis takes 0 to")
		r.fails(scale.With(tilego.Options{Warps: 3}).Launch(r.s, one, x, x, 1, 4), "warps is 3")
		r.fails(second(r.program.Kernel("Scal")), `no kernel "Scal"; the kernels are `)

		r.ok(scale.Launch(r.s, tilego.Grid{5, 0}, x, x, 9, 4))
		r.ok(scale.Launch(r.s, one, x, x, uint8(3), int64(4)))
		holds(r, x, 3)
	})
}

func TestCDiv(t *testing.T) {
	for n, want := range map[int]int{0: 0, 1: 1, 64: 1, 65: 2} {
		if got := tilego.CDiv(n, 64); got != want {
			t.Errorf("%d elements take %d tiles of 64, want %d", n, got, want)
		}
	}
}

func TestLoadReportsMistakes(t *testing.T) {
	r := on(t, "interp")
	r.fails(second(tilego.Load(fstest.MapFS{"notes.txt": {}})), "no kernels")
	r.fails(second(tilego.Load(fstest.MapFS{"k.go": {Data: []byte("package k\nfunc (")}})), "k.go:2:")
	r.fails(second(tilego.Load(fstest.MapFS{"k.ttir": {Data: []byte("module {")}})), "k.ttir:1:")
	r.fails(second(tilego.Open("gpu")), `unknown device "gpu"`)
}

func TestTritonKernel(t *testing.T) {
	double := tilegotest.Kernel(t, must(fs.Sub(testdata, "testdata/triton")), "double")
	x := tilegotest.Values([]float32{1, 2, 3, 4, 5}).Want([]float64{2, 4, 6, 4, 5})
	tilegotest.Check(t, double, tilego.Grid{1}, x, 3)
}

// Each launch has other facts than the one before, so each must get other code.
func TestSpecialisation(t *testing.T) {
	everywhere(t, func(r rig) {
		scale := r.kernel("Scale")
		for _, c := range [][3]int{{0, 64, 1}, {1, 64, 1}, {0, 63, 1}, {0, 60, 1}, {0, 64, 2}, {4, 64, 0}} {
			start, n, stride := c[0], c[1], c[2]
			in, out := must(r.ints(count(200)...).Strided(start, []int{n}, []int{stride})), r.ints(make([]int32, 64)...)
			r.ok(scale.Launch(r.s, tilego.Grid{1}, out, in, 2, 64))
			want := make([]int32, 64)
			for i := range n {
				want[i] = int32(2 * (start + i*stride))
			}
			holds(r, out, want...)
		}

		shift, x := r.kernel("Shift"), r.ints(make([]int32, 128)...)
		r.ok(shift.Launch(r.s, tilego.Grid{1}, r.ints(make([]int32, 64)...), must(x.Slice(0, 0, 64))))
		r.ok(shift.Launch(r.s, tilego.Grid{1}, must(x.Slice(0, 16, 80)), must(x.Slice(0, 0, 64))))
		holds(r, must(x.Slice(0, 0, 80)), slices.Concat(make([]int32, 16), slices.Repeat([]int32{1}, 16), slices.Repeat([]int32{2}, 48))...)
	})
}

func TestTypeParameterByOption(t *testing.T) {
	r := on(t, "cpu")
	x := must(tilego.FromSlice(r.dev, []float32{1.01}))
	r.fails(r.kernel("Widen").Launch(r.s, tilego.Grid{1}, x), "Acc")
	r.ok(r.kernel("Widen").With(tilego.Options{Types: map[string]any{"Acc": float64(0)}}).Launch(r.s, tilego.Grid{1}, x))
	holds(r, x, 1.01)
	r.ok(r.kernel("Widen").With(tilego.Options{Types: map[string]any{"Acc": tilego.BF16{}}}).Launch(r.s, tilego.Grid{1}, x))
	holds(r, x, 1.0078125)

	misspelt := tilego.Options{Types: map[string]any{"Acc": float64(0), "Ac": float32(0)}}
	r.fails(r.kernel("Widen").With(misspelt).Launch(r.s, tilego.Grid{1}, x), "Widen has no type parameter Ac")
	byName := tilego.Options{Types: map[string]any{"Acc": "float64"}}
	r.fails(r.kernel("Widen").With(byName).Launch(r.s, tilego.Grid{1}, x), `Options.Types["Acc"] is a string`)
}

func TestAssertion(t *testing.T) {
	everywhere(t, func(r rig) {
		r.ok(r.kernel("Positive").Launch(r.s, tilego.Grid{3}, r.ints(1, 2, -7)))
		err := r.s.Wait(r.Context())
		got, ok := errors.AsType[*tilego.AssertionError](err)
		if !ok || got.File != "kernels.go" || got.Line != 26 || got.Program != [3]int{2, 0, 0} || !strings.Contains(got.Message, "-7 is not positive") {
			r.Errorf("got %#v", err)
		}
		r.ok(r.kernel("Positive").Launch(r.s, tilego.Grid{3}, r.ints(1, 2, 3)))
		r.ok(r.s.Wait(r.Context()))
	})
}

func TestCheckedMode(t *testing.T) {
	everywhere(t, func(r rig) {
		poke, x := r.kernel("Poke").With(tilego.Options{Checked: true}), must(tilego.Zeros[float32](r.dev, 2))
		r.ok(poke.Launch(r.s, tilego.Grid{1}, x, 2))
		err := r.s.Wait(r.Context())
		if got, ok := errors.AsType[*tilego.AssertionError](err); !ok || got.Line != 34 {
			r.Errorf("got %#v", err)
		}
		r.ok(poke.Launch(r.s, tilego.Grid{1}, x, 1))
		holds(r, x, 0, 1)
	})
}

func TestPlainPTXRunsEverywhere(t *testing.T) {
	everywhere(t, func(r rig) {
		x := must(tilego.FromSlice(r.dev, []uint16{0x1234, 0xff00, 1}))
		r.ok(r.kernel("SwapBytes").Launch(r.s, tilego.Grid{1}, x))
		holds(r, x, 0x3412, 0xff, 0x100)
		if !strings.HasPrefix(r.dev.Info().Name, "cuda") {
			r.fails(r.run(r.kernel("Lane"), 1, x), "inline assembly")
		}
	})
}

func TestPrintsComeInOrder(t *testing.T) {
	everywhere(t, func(r rig) {
		var text strings.Builder
		r.dev.SetOutput(&text)
		for _, n := range []int{16, 5, 16} {
			r.ok(r.kernel("Say").Launch(r.s, tilego.Grid{2}, n))
		}
		r.ok(r.s.Wait(r.Context()))
		r.ok(r.s.Wait(r.Context()))
		if want := "16 from 0\n16 from 1\n5 from 0\n5 from 1\n16 from 0\n16 from 1\n"; text.String() != want {
			r.Errorf("got %q, want %q", text.String(), want)
		}
	})
}

func TestRacesAndTrace(t *testing.T) {
	r := on(t, "interp")
	race, x := r.kernel("Race"), r.ints(0)
	r.ok(race.Launch(r.s, tilego.Grid{2}, x))
	r.fails(r.s.Wait(t.Context()), "race")

	var trace strings.Builder
	r.ok(race.With(tilego.Options{AllowRaces: true, Trace: &trace, TraceProgram: [3]int{1}}).Launch(r.s, tilego.Grid{2}, x))
	holds(r, x, 1)
	if !strings.Contains(trace.String(), "kernels.go:48") {
		t.Errorf("got the trace %q", trace.String())
	}
}

// Each launch differs in one way from some earlier one, which the stream remembers.
func TestLaunchesThatNearlyRepeat(t *testing.T) {
	everywhere(t, func(r rig) {
		scale, out, in := r.kernel("Scale"), r.ints(0, 0, 0, 0), r.ints(1, 2, 3, 4)
		launch := func(grid int, in *tilego.Tensor[int32], factor any, want ...int32) {
			r.Helper()
			r.ok(out.Write(r.Context(), r.s, make([]int32, 4)))
			r.ok(scale.Launch(r.s, tilego.Grid{grid}, out, in, factor, 2))
			holds(r, out, want...)
		}
		for range 2 {
			launch(2, in, 1, 1, 2, 3, 4)
			launch(1, in, 1, 1, 2, 0, 0)
			launch(2, in, int8(-1), -1, -2, -3, -4)
			launch(2, in, uint8(255), 255, 510, 765, 1020)
			launch(2, r.ints(4, 3, 2, 1), 1, 4, 3, 2, 1)
			launch(2, must(in.Slice(0, 0, 2)), 1, 1, 2, 0, 0)
			launch(2, must(in.Slice(0, 1, 3)), 1, 2, 3, 0, 0)
			launch(2, must(in.Strided(0, []int{2}, []int{2})), 1, 1, 3, 0, 0)
		}
		r.fails(scale.With(tilego.Options{Warps: 3}).Launch(r.s, tilego.Grid{2}, out, in, 1, 2), "3")
		r.ok(in.Close())
		r.fails(scale.Launch(r.s, tilego.Grid{2}, out, in, 1, 2), "argument in: the tensor is closed")
	})
}

func TestLaunchKeepsNoTensorAlive(t *testing.T) {
	r, data := on(t, "cpu"), make([]float32, 1024)
	x, memory := must(tilego.Wrap(r.dev, data)), weak.Make(&data[0])
	r.ok(r.kernel("Scale").Launch(r.s, tilego.Grid{1}, x, x, 2, 1024))
	r.ok(r.s.Wait(t.Context()))
	for deadline := time.Now().Add(time.Minute); memory.Value() != nil && time.Now().Before(deadline); {
		runtime.GC()
	}
	if memory.Value() != nil {
		t.Error("the tensor's memory is still held")
	}
	runtime.KeepAlive(r)
}

func TestLaunchAllocatesNothing(t *testing.T) {
	for _, dev := range tilegotest.Devices(t) {
		info, r := dev.Info(), newRig(t, dev)
		if info.Target == "" || strings.HasPrefix(info.Name, "sim") {
			continue
		}
		for _, name := range []string{"Race", "Positive"} {
			call := must(r.kernel(name).Bind(tilego.Grid{1}, r.ints(1)))
			if n := testing.AllocsPerRun(1000, func() { r.ok(call.Launch(r.s)) }); n > 0 {
				t.Errorf("%s on %s: %v allocations a launch", name, info.Name, n)
			}
		}
		x, scale, factor := must(tilego.FromSlice(dev, []float32{1})), r.kernel("Scale"), 1000.0
		y := must(tilego.Zeros[float32](dev, 1))
		n := testing.AllocsPerRun(1000, func() {
			factor++
			r.ok(scale.Launch(r.s, tilego.Grid{1}, y, x, factor, 64))
		})
		var got [1]float32
		r.ok(y.Read(t.Context(), r.s, got[:]))
		if n > 0 || got[0] != float32(factor) {
			t.Errorf("with new arguments on %s: %v allocations a launch, and %v for %v", info.Name, n, got[0], factor)
		}
	}
}

func BenchmarkLaunch(b *testing.B) {
	dev := tilegotest.Open(b, "")
	x, scale, s := must(tilego.Zeros[float32](dev, 64)), tilegotest.Kernel(b, files, "Scale"), dev.Stream()
	one, many := must(scale.Bind(tilego.Grid{1}, x, x, 1, 64)), must(scale.Bind(tilego.Grid{4}, x, x, 1, 16))
	run := func(name string, launch func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := launch(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("bound", func() error { return one.Launch(s) })
	run("repeated", func() error { return scale.Launch(s, tilego.Grid{1}, x, x, 1, 64) })
	factor := 0.0
	run("new each time", func() error { factor++; return scale.Launch(s, tilego.Grid{1}, x, x, factor, 64) })
	run("four programs", func() error { return many.Launch(s) })
	run("four programs and a wait", func() error { return errors.Join(many.Launch(s), s.Wait(b.Context())) })
}

// BenchmarkRound shows that memory stays flat: run it with -benchtime 10000x. Executable memory is not Go's, so on
// Linux it reports the growth of the resident set too.
func BenchmarkRound(b *testing.B) {
	dev := tilegotest.Open(b, "")
	round := func() {
		program, x := must(tilego.Load(files)), must(tilego.Zeros[float32](dev, 4096))
		launchErr := must(program.Kernel("Scale")).Launch(dev.Stream(), tilego.Grid{4}, x, x, 2, 1024)
		if err := errors.Join(launchErr, x.Close(), program.Close(), dev.Stream().Wait(b.Context())); err != nil {
			b.Fatal(err)
		}
	}
	for range 200 {
		round()
	}
	heap, resident := memoryInUse()
	for b.Loop() {
		round()
	}
	heapAfter, residentAfter := memoryInUse()
	b.ReportMetric(heapAfter-heap, "heap-growth-KiB")
	b.ReportMetric(residentAfter-resident, "resident-growth-KiB")
}

func memoryInUse() (heap, resident float64) {
	runtime.GC()
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		resident = must(strconv.ParseFloat(strings.Fields(string(text))[1], 64)) * float64(os.Getpagesize())
	}
	return float64(stats.HeapAlloc) / 1024, resident / 1024
}
