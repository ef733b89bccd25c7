package ttir_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

func load(t testing.TB, text string) *tilego.Kernel {
	t.Helper()
	program, err := tilego.Load(fstest.MapFS{"k.ttir": {Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	k, err := program.Kernel(program.Kernels()[0])
	if err != nil {
		t.Fatal(err)
	}
	return k
}

// inEveryForm runs test on a kernel of testdata/generate.py, in each of the forms in which Triton printed it.
func inEveryForm(t *testing.T, name string, test func(*testing.T, *tilego.Kernel)) {
	t.Parallel()
	for _, form := range []string{"source", "kernel", "generic"} {
		t.Run(form, func(t *testing.T) { test(t, load(t, sample(t, name+"."+form))) })
	}
}

func TestDescriptorParameters(t *testing.T) {
	inEveryForm(t, "descriptors", func(t *testing.T, k *tilego.Kernel) {
		src := tilegotest.Values([]float32{1, 2, 3, 4, float32(math.NaN()), 6, 7, 8, 9}, 3, 3)
		out := tilegotest.Zeros[float32](3, 4).Want([]float64{4, 5, 6, 3, 7, -1, 9, 3, 10, 11, 12, 3})
		tilegotest.CheckOn(t, tilegotest.Devices(t), k, tilego.Grid{2}, out, src)
	})
}

func TestWhatTriton39Added(t *testing.T) {
	inEveryForm(t, "recent", func(t *testing.T, k *tilego.Kernel) {
		tilegotest.CheckOn(t, tilegotest.Devices(t), k, tilego.Grid{1}, tilegotest.Zeros[float32](4).Want([]float64{0, 4, -1, -8}),
			tilegotest.Zeros[int32](4).Want([]float64{1, 2, 3, 0}), tilegotest.Values([]float32{2}).Want([]float64{2.5}),
			tilegotest.Values([]float32{2, -4, 8, 16}))
	})
	if text := listing(t, sample(t, "recent.kernel")); !strings.Contains(text, "volatile") {
		t.Errorf("the load with .cv is not volatile:\n%s", text)
	}
}

func TestPollTimesOut(t *testing.T) {
	t.Parallel()
	k := load(t, `tt.func public @wait(%seen: !tt.ptr<i32>, %flag: !tt.ptr<i32>, %want: i32, %limit: i64) {
		%ok = tt.atomic_poll acquire, gpu, %flag, %want timeout %limit : !tt.ptr<i32>, i32 -> i1
		%word = arith.extui %ok : i1 to i32
		tt.store %seen, %word : !tt.ptr<i32>
		tt.return
	}`)
	for _, name := range []string{"cpu", "interp"} {
		dev := tilegotest.Open(t, name)
		wait := func(want int, limit time.Duration, seen float64) {
			tilegotest.CheckOn(t, []*tilego.Device{dev}, k, tilego.Grid{1}, tilegotest.Values([]int32{7}).Want([]float64{seen}),
				tilegotest.Values([]int32{1}), want, int64(limit))
		}
		wait(1, 0, 1)
		wait(1, time.Hour, 1)
		wait(2, 0, 0)
		const limit = 50 * time.Millisecond
		start := time.Now()
		wait(2, limit, 0)
		if took := time.Since(start); took < limit {
			t.Errorf("%s gave up after %v of %v", name, took, limit)
		}
	}
	dev := tilegotest.Open(t, "sim:sm_90")
	word, err := tilego.Zeros[int32](dev, 1)
	if err != nil {
		t.Fatal(err)
	}
	if err := k.Launch(dev.Stream(), tilego.Grid{1}, word, word, 1, 0); !strings.Contains(fmt.Sprint(err), "needs a clock") {
		t.Errorf("a GPU gave the error %v", err)
	}
}

// The launch works out a size that comes from parameters and the grid, and so GPUs can copy such tiles in bulk.
func TestComputedSize(t *testing.T) {
	t.Parallel()
	k := load(t, `tt.func public @k(%out: !tt.ptr<f32>, %n: i32) {
		%programs = tt.get_num_programs y : i32
		%size = arith.muli %programs, %n : i32
		%stride = arith.constant 1 : i64
		%zero = arith.constant 0 : i32
		%ones = arith.constant dense<1.0> : tensor<8xf32>
		%d = tt.make_tensor_descriptor %out, [%size], [%stride] : <f32>, <tensor<8xf32>>
		tt.descriptor_store %d[%zero], %ones : !tt.tensordesc<tensor<8xf32>>, tensor<8xf32>
		tt.return
	}`)
	devices := tilegotest.Devices(t)
	for _, test := range []struct{ programs, n, size int }{{1, 3, 3}, {1, 16, 8}, {1, 0, 0}, {1, -1, 0}, {2, math.MaxInt32, 0}, {4, 1 << 30, 0}} {
		want := append(slices.Repeat([]float64{1}, test.size), make([]float64, 8-test.size)...)
		tilegotest.CheckOn(t, devices, k, tilego.Grid{1, test.programs}, tilegotest.Zeros[float32](8).Want(want), test.n)
	}
}

func TestAddressesInMemoryAndInOtherSpaces(t *testing.T) {
	inEveryForm(t, "addresses", func(t *testing.T, k *tilego.Kernel) {
		for _, dev := range tilegotest.Devices(t) {
			out, err1 := tilego.Zeros[float32](dev, 4)
			table, err2 := tilego.Zeros[int64](dev, 4)
			src, err3 := tilego.FromSlice(dev, []float32{10, 1, 2, 3})
			if err := errors.Join(err1, err2, err3); err != nil {
				t.Fatal(err)
			}
			got, s := make([]float32, 4), dev.Stream()
			err := errors.Join(k.Launch(s, tilego.Grid{1}, out, table, src), out.Read(t.Context(), s, got))
			if want := []float32{13, 12, 11, 20}; err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %v and error %v, want %v", dev.Info().Name, got, err, want)
			}
		}
	})
}

func TestPrintAndAssert(t *testing.T) {
	want := []string{
		"pid (0, 0, 0) 100%",
		"pid (0, 0, 0) idx () hex: 0x0000000a",
		"pid (0, 0, 0) idx (0) two: (operand 0) 253",
		"pid (0, 0, 0) idx (0) x: -3",
		"pid (0, 0, 0) idx (0, 0) two: (operand 1) -1.500000",
		"pid (0, 0, 0) idx (1) two: (operand 0) 11",
		"pid (0, 0, 0) idx (1) x: 11",
		"pid (0, 0, 0) idx (1, 0) two: (operand 1) 5.500000",
	}
	inEveryForm(t, "reports", func(t *testing.T, k *tilego.Kernel) {
		for _, dev := range tilegotest.Devices(t) {
			var printed strings.Builder
			dev.SetOutput(&printed)
			src, err := tilego.FromSlice(dev, []int32{-3, 11})
			err = errors.Join(err, k.Launch(dev.Stream(), tilego.Grid{1}, src, 10), dev.Stream().Wait(t.Context()))
			failure, ok := errors.AsType[*tilego.AssertionError](err)
			if !ok || failure.File != "generate.py" || failure.Line != 39 || failure.Message != "x is too large" {
				t.Errorf("%s: got error %v", dev.Info().Name, err)
			}
			if got := slices.Sorted(strings.Lines(printed.String())); strings.Join(got, "") != strings.Join(want, "\n")+"\n" {
				t.Errorf("%s printed %q", dev.Info().Name, got)
			}
		}
	})
}

func TestInlineAssembly(t *testing.T) {
	inEveryForm(t, "assembly", func(t *testing.T, k *tilego.Kernel) {
		out := tilegotest.Zeros[int8](8).Want([]float64{-1, -2, -3, -4, 0, 127, -128, -8})
		tilegotest.CheckOn(t, tilegotest.Devices(t), k, tilego.Grid{1}, out, tilegotest.Values([]int8{0, 1, 2, 3, -1, -128, 127, 7}))
	})
}

func TestSampler(t *testing.T) {
	const rows, collatzSteps = 27, 111
	src, want := make([]float32, rows*16), make([]float64, 16)
	for i := range src {
		src[i] = float32(i % 7 % 3)
	}
	sum := 0.0
	for i := 15; i >= 0; i-- {
		for at, x := range src {
			sum += float64(x * src[at/16*16+i])
		}
		want[i] = -min(max(sum, 100), 4000)
	}
	inEveryForm(t, "sampler", func(t *testing.T, k *tilego.Kernel) {
		out, total := tilegotest.Zeros[float32](16).Want(want), tilegotest.Zeros[int32](1).Want([]float64{collatzSteps})
		tilegotest.CheckOn(t, tilegotest.Devices(t), k, tilego.Grid{1, 2}, out, total, tilegotest.Values(tilego.Convert[tilego.F16](src)), rows)
	})
}

// Every number of both formats goes to f32, and comes back from just above, which rounds to it.
func TestFNUZ(t *testing.T) {
	t.Parallel()
	const text = `tt.func public @k(%wide: !tt.ptr<f32>, %back: !tt.ptr<i8>) {
		%i = tt.get_program_id x : i32
		%byte = arith.trunci %i : i32 to i8
		%x = tt.bitcast %byte : i8 -> FORMAT
		%y = tt.fp_to_fp %x : FORMAT -> f32
		%p = tt.addptr %wide, %i : !tt.ptr<f32>, i32
		tt.store %p, %y : !tt.ptr<f32>
		%little = arith.constant 1.02 : f32
		%more = arith.mulf %y, %little : f32
		%z = tt.fp_to_fp %more, rounding = rtne : f32 -> FORMAT
		%bits = tt.bitcast %z : FORMAT -> i8
		%q = tt.addptr %back, %i : !tt.ptr<i8>, i32
		tt.store %q, %bits : !tt.ptr<i8>
		tt.return
	}`
	for name, f := range map[string]struct{ mantissa, bias int }{"f8E4M3FNUZ": {3, 8}, "f8E5M2FNUZ": {2, 16}} {
		wide, back := make([]float64, 256), make([]float64, 256)
		for i := range 128 {
			exponent, fraction := i>>f.mantissa, i%(1<<f.mantissa)
			if exponent > 0 {
				fraction += 1 << f.mantissa
			}
			wide[i] = math.Ldexp(float64(fraction), max(exponent, 1)-f.bias-f.mantissa)
			wide[128+i], back[i], back[128+i] = -wide[i], float64(i), float64(128+i)
		}
		wide[128] = math.NaN()
		tilegotest.CheckOn(t, tilegotest.Devices(t), load(t, strings.ReplaceAll(text, "FORMAT", name)), tilego.Grid{256},
			tilegotest.Zeros[float32](256).Want(wide), tilegotest.Zeros[uint8](256).Want(back))
	}
}
