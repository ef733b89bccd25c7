package target

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/ir"
)

func TestParse(t *testing.T) {
	for _, c := range [][2]string{
		{"sm_80", "sm_80"}, {"sm_87", "sm_80"}, {"sm_89", "sm_89"}, {"sm_90", "sm_90a"}, {"sm_90a", "sm_90a"}, {"sm_100", "sm_100a"},
		{"sm_75", "sm_75"}, {"sm_121", "sm_121a"}, {"sm_90:cuda12.0", "sm_90a"}, {"sm_150", "sm_90"},
	} {
		gpu, err := Parse(c[0])
		if err != nil || gpu.PTX.Target != c[1] || (len(gpu.GroupMatrices) > 0) != (c[1] == "sm_90a") {
			t.Errorf("%s: got %v, %v; want PTX for %s", c[0], gpu, err, c[1])
		}
	}
	for _, c := range [][2]string{
		{"sm_70", "too old"}, {"sm_", "unknown"}, {"sm_-90", "unknown"}, {"90", "unknown"},
		{"sm_80:cuda11.8", "too old"}, {"sm_120:cuda12.6", "too old"}, {"sm_90:12", "unknown"},
	} {
		if _, err := Parse(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: got %v, want %s", c[0], err, c[1])
		}
	}
}

func TestFragmentsHoldEachElementOnce(t *testing.T) {
	gpu := nvidia(90)
	all := append(gpu.Matrices, nvidia(75).Matrices...)
	for _, m := range gpu.GroupMatrices {
		for n := range 300 {
			if wide, ok := m.Widened(n); ok {
				all = append(all, wide)
			}
		}
	}
	if want := 11 + 7*32 + 18; len(all) != want {
		t.Errorf("%d instructions, want %d", len(all), want)
	}
	for _, m := range all {
		if err := m.Validate(); err != nil {
			t.Error(err)
		}
	}
	broken := warpMatrix(ir.F16, ir.F16)
	broken.FragB.Lanes[0] = broken.FragB.Elements[0]
	if broken.Validate() == nil {
		t.Error("a repeated basis passes")
	}
}

// The formulas are those of the PTX manual for mma.m16n8k16.
func TestHalfPrecisionFragments(t *testing.T) {
	m := warpMatrix(ir.F16, ir.F16)
	for lane := range 32 {
		group, pair := lane/4, lane%4*2
		for i := range 8 {
			check := func(name string, f Fragment, row, col int) {
				if r, c := f.At(lane, i); i < 1<<len(f.Elements) && (r != row || c != col) {
					t.Errorf("%s%d of lane %d is at (%d, %d), want (%d, %d)", name, i, lane, r, c, row, col)
				}
			}
			check("a", m.FragA, group+i/2%2*8, pair+i%2+i/4*8)
			check("b", m.FragB, pair+i%2+i/2*8, group)
			check("c", m.FragC, group+i/2*8, pair+i%2)
		}
	}
}
