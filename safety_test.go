package tilego_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
)

var strays = must(fs.Sub(testdata, "testdata/safety"))

func (r rig) straying() rig {
	r.program = must(tilego.Load(strays))
	return r
}

// run returns the failure of a launch, whenever that comes.
func (r rig) run(k *tilego.Kernel, grid int, args ...any) error {
	return errors.Join(k.Launch(r.s, tilego.Grid{grid}, args...), r.s.Wait(r.Context()))
}

// fenced returns a tensor of n sevens with memory of its own, and a function that checks what lies on both sides of it.
func (r rig) fenced(n int) (x *tilego.Tensor[int32], intact func()) {
	const margin = 256
	whole := r.ints(slices.Repeat([]int32{7}, n+2*margin)...)
	return must(tilego.WrapPointer[int32](r.dev, whole.Address()+4*margin, n)), func() {
		r.Helper()
		holds(r, must(whole.Slice(0, 0, margin)), slices.Repeat([]int32{7}, margin)...)
		holds(r, must(whole.Slice(0, margin+n, n+2*margin)), slices.Repeat([]int32{7}, margin)...)
	}
}

func TestRunTimeErrors(t *testing.T) {
	// A program may stray into the other's half, which Go's race detector would see if the simulator ran both at once.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	lines := strings.Split(string(must(fs.ReadFile(strays, "kernels.go"))), "\n")
	everywhere(t, func(r rig) {
		r = r.straying()
		for _, name := range r.program.Kernels() {
			line := 1 + slices.IndexFunc(lines, func(text string) bool { return strings.HasSuffix(text, "// "+name) })
			if line == 0 {
				continue
			}
			for _, by := range []int32{0, 1, -1, 99, math.MaxInt32 - 20, math.MinInt32 + 21} {
				x, intact := r.fenced(40)
				err := r.run(r.kernel(name).With(tilego.Options{AllowRaces: true}), 2, x, r.ints(by, by), by)
				got, failed := errors.AsType[*tilego.AssertionError](err)
				mayStay := name == "Walk" && by == -1
				if by == 0 && err != nil || by != 0 && !mayStay && (!failed || got.Line != line) {
					r.Errorf("%s by %d, which strays at line %d: %v", name, by, line, err)
				}
				intact()
			}
		}
	})
}

// These have their checks in loops that load ahead.
func TestChecksInPipelines(t *testing.T) {
	const n = 128
	everywhere(t, func(r rig) {
		r.program = must(tilego.Load(pointerKernels))
		a, c := must(tilego.FromSlice(r.dev, tilego.Convert[tilego.F16](slices.Repeat([]float32{1}, n*n)), n, n)), must(tilego.Zeros[tilego.F16](r.dev, n, n))
		for name, rest := range map[string][]any{"Banded": {64, 64, 32, true}, "Product": {n, n, n, 64, 64, 32, true}} {
			table := count(n)
			slices.Reverse(table)
			r.ok(c.Write(r.Context(), r.s, make([]tilego.F16, n*n)))
			r.ok(r.run(r.kernel(name), 4, append([]any{c, a, a, r.ints(table...)}, rest...)...))
			holds(r, c, tilego.Convert[tilego.F16](slices.Repeat([]float32{n}, n*n))...)

			table[0], table[70] = 0, -1<<20
			want := map[string]string{"Banded": "division by zero", "Product": "load from a[-134217728]"}[name]
			r.fails(r.run(r.kernel(name).With(tilego.Options{AllowRaces: true}), 4, append([]any{c, a, a, r.ints(table...)}, rest...)...), want)
		}
	})
}

func TestALoadThatLeavesItsLoopStaysOff(t *testing.T) {
	everywhere(t, func(r rig) {
		x := r.ints(1)
		r.ok(r.run(r.straying().kernel("Never"), 1, x, 0))
		holds(r, x, 0)
	})
}

func TestALoopThatDoesNothingMayNeverEnd(t *testing.T) {
	for _, name := range hostDevices {
		for form := range 6 {
			t.Run(fmt.Sprint(name, "/", form), func(t *testing.T) {
				t.Parallel()
				r := on(t, name).straying()
				s, out := must(r.dev.NewStream()), r.ints(0)
				r.ok(r.run(r.kernel("Idle"), 1, out, r.ints(1), form))
				holds(r, out, 1)
				r.ok(r.kernel("Idle").Launch(s, tilego.Grid{1}, out, r.ints(0), form))
				if err := s.Close(); !errors.Is(err, tilego.ErrClosed) {
					t.Errorf("the kernel ended by itself: closing its stream gave %v", err)
				}
			})
		}
	}
}

func TestPaddingGivesOneValue(t *testing.T) {
	everywhere(t, func(r rig) {
		out, in, padding := r.ints(make([]int32, 16)...), r.ints(2, -1, 1<<30), r.straying().kernel("Padding")
		r.ok(r.run(padding, 1, out, in))
		holds(r, out, 3, -7, 0, 7, 1, 0, 7, 0, 102, 0, 0, 100, 1<<30, 0, 0, 2)
		r.fails(r.run(padding.With(tilego.Options{Checked: true}), 1, out, in), "division by zero")
	})
}

func TestOnlyUncheckedKernelsLeaveAView(t *testing.T) {
	r := on(t, "cpu").straying()
	whole, table := r.ints(make([]int32, 41)...), r.ints(1)
	view := must(whole.Slice(0, 0, 40))
	r.ok(r.run(r.kernel("Store").With(tilego.Options{Unchecked: true}), 2, view, table, 1))
	holds(r, must(whole.Slice(0, 40, 41)), 1)
	r.fails(r.run(r.kernel("Store"), 2, view, table, 1), "store to p[40] is outside its buffer, p[0:40]")
}

func TestPreconditions(t *testing.T) {
	everywhere(t, func(r rig) {
		x := r.ints(0, 0, 0)
		for _, options := range []tilego.Options{{}, {Checked: true}, {Unchecked: true}} {
			rows := r.straying().kernel("Rows").With(options)
			refuses := func(want string, grid int, args ...any) {
				r.Helper()
				for _, err := range []error{rows.Launch(r.s, tilego.Grid{grid}, args...), second(rows.Bind(tilego.Grid{grid}, args...))} {
					if got, ok := errors.AsType[*tilego.AssertionError](err); !ok || got.Message != want || got.Line == 0 || got.Kernel != "Rows" {
						r.Errorf("got %v, want %q", err, want)
					}
				}
			}
			refuses("scale is -1", 1, x, -1, false, 4)
			r.ok(r.run(rows, 1, x, 1, false, 4))
			refuses("scale is NaN", 1, x, math.NaN(), false, 4)
			refuses("3 elements are not wide", 1, x, 1, true, 4)
			refuses("scale is over 9", 2, x, 10, false, 4)
			refuses("1 programs are too few", 1, x, 1, false, 2)
			refuses("0 programs are too few", 0, x, 1, false, 4)
			r.ok(r.run(rows, 0, r.ints(), 1, true, 4))
		}
		holds(r, x, 1, 1, 1)
	})
}

func TestIndirectPreconditions(t *testing.T) {
	r := on(t, "cpu").straying()
	for form := range 10 {
		k, x := r.kernel("Indirect"), r.ints(0, 0)
		err := k.Launch(r.s, tilego.Grid{2}, x, 8, form)
		if got, ok := errors.AsType[*tilego.AssertionError](err); !ok || !strings.HasPrefix(got.Message, "n is 8") || got.Line == 0 || got.Kernel != "Indirect" {
			t.Errorf("form %d: Launch gave %v", form, err)
		}
		holds(r, x, 0, 0)
		r.ok(r.run(k, 0, x, 8, form))
		r.ok(r.run(k, 2, x, 3, form))
	}
}

func TestAssertionsThatMemoryMaySpare(t *testing.T) {
	r := on(t, "cpu").straying()
	for form := range 4 {
		r.ok(r.run(r.kernel("Excused"), 1, r.ints(0), 2, form))
		r.ok(r.kernel("Excused").Launch(r.s, tilego.Grid{1}, r.ints(1, 1), 2, form))
		r.fails(r.s.Wait(r.Context()), "reached")
	}
}

func TestNumbersMustFit(t *testing.T) {
	r := on(t, "interp")
	floats, halves := must(tilego.Zeros[float32](r.dev, 1)), must(tilego.Zeros[tilego.F16](r.dev, 1))
	r.fails(r.run(r.kernel("Scale"), 1, floats, floats, 1e300, 4), "argument factor: 1e+300 does not fit in float32")
	r.fails(r.run(r.kernel("Scale"), 1, halves, halves, -65520, 4), "argument factor: -65520 does not fit in F16")
	r.ok(r.run(r.kernel("Scale"), 1, halves, halves, 65519, 4))
	r.ok(r.run(r.kernel("Scale"), 1, floats, floats, math.Inf(-1), 4))
}

func TestFailureEndsThoseWhoWaitForItsLock(t *testing.T) {
	everywhere(t, func(r rig) {
		r.fails(r.run(r.straying().kernel("Stuck"), 9, r.ints(0), r.ints(0)), "the count is 2")
	})
}

func TestTritonStaysInItsArgumentsOnTheCPU(t *testing.T) {
	r := on(t, "cpu")
	r.program = must(tilego.Load(must(fs.Sub(testdata, "testdata/triton"))))
	out := r.ints(make([]int32, 8)...)
	in, _ := r.fenced(5)
	r.ok(r.run(r.kernel("copy"), 1, out, in))
	holds(r, out, 7, 7, 7, 7, 7, 0, 0, 0)

	short, intact := r.fenced(5)
	r.fails(r.run(r.kernel("copy"), 1, short, out), "store to out[5] is outside its buffer")
	intact()
}
