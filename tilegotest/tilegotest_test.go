package tilegotest_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

// spy collects complaints instead of failing.
type spy struct {
	testing.TB
	complaints string
}

func (s *spy) Errorf(format string, args ...any) { s.complaints += fmt.Sprintf(format, args...) }

// The examples that need a test to report to are run here.
func TestExamples(test *testing.T) {
	t = test
	ExampleCheck()
	ExampleArray_Want()
}

func TestWrongResultsAreReported(t *testing.T) {
	add, devices := tilegotest.Kernel(t, kernels.Source(), "Add"), []*tilego.Device{tilegotest.Open(t, "cpu")}
	x := tilegotest.Values([]float32{1, 2})
	out := func(want ...float64) *tilegotest.Array[float32] { return tilegotest.Zeros[float32](2).Want(want) }
	for _, c := range []struct {
		out, in *tilegotest.Array[float32]
		want    string
	}{
		{out(2, 4), x, ""},
		{out(2, 4.001).Within(1e-3), x, ""},
		{out(2, 4.001), x, "cpu: Add: argument 0: 1 of 2 elements are wrong; element [1] is 4, want 4.001"},
		{out(math.NaN(), math.Inf(1)).Within(1), x, "2 of 2 elements are wrong"},
		{out(-math.MaxFloat64, 4).Within(1e-12), x, "element [0] is 2"},
		{out(2), x, "1 are wanted"},
		{x, out(0, 0), "argument 0: 2 of 2 elements are wrong; element [0] is 0, want 1"},
	} {
		s := &spy{TB: t}
		tilegotest.CheckOn(s, devices, add, tilego.Grid{1}, c.out, c.in, c.in, 2)
		if !strings.Contains(s.complaints, c.want) || c.want == "" && s.complaints != "" {
			t.Errorf("got %q, want %q", s.complaints, c.want)
		}
	}
}

func TestIntegers(t *testing.T) {
	a := tilegotest.Integers[int8](1, -128, 127, 40, 100)
	if len(a.Data) != 4000 || slices.Min(a.Data) != -128 || slices.Max(a.Data) != 126 {
		t.Errorf("got %d integers from %d to %d", len(a.Data), slices.Min(a.Data), slices.Max(a.Data))
	}
	if !slices.Equal(a.Data, tilegotest.Integers[int8](1, -128, 127, 4000).Data) {
		t.Error("one seed gives two arrays")
	}
}
