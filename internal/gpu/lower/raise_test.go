package lower_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/parse"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/testing/randprog"
)

// Of the random products through pointers, this runs those that get windows.
func TestRandomKernelsWithWindows(t *testing.T) {
	gpu, count, raised := must(target.Parse("sm_90")), cmp.Or(*seeds, 40), 0
	for n := range count {
		seed := 8*(*firstSeed+n) + 7
		p := randprog.Generate(seed)
		f := p.Func.Clone()
		opt.Optimize(f, nil)
		k := must(lower.Lower(f, gpu, lower.Options{Warps: p.Warps, Stages: p.Stages}))
		if !slices.ContainsFunc(k.TensorMaps, func(m thread.TensorMap) bool { return len(m.Box) == 4 }) {
			continue
		}
		raised++
		if err := differs(t, p, gpu); err != nil {
			t.Errorf("seed %d: %v\n%s\n%s", seed, err, p.Launch(), ir.Print(p.Func))
		}
	}
	t.Logf("%d of %d kernels have windows", raised, count)
	if raised == 0 {
		t.Error("no kernel has windows")
	}
}

// Of the random products with unaligned rows, this runs those in which operands are shifted.
func TestRandomKernelsWithShifts(t *testing.T) {
	targets, count, shifted := []*target.Target{must(target.Parse("sm_80")), must(target.Parse("sm_90"))}, cmp.Or(*seeds, 16), 0
	for n := range count {
		seed, gpu, found := 20*(*firstSeed+n)+15, targets[n/2%2], false
		p := randprog.Generate(seed)
		f := p.Func.Clone()
		opt.Optimize(f, nil)
		must(lower.Lower(f, gpu, lower.Options{Warps: p.Warps, Stages: p.Stages, Watch: func(pass string, f *ir.Func) {
			found = found || pass == "shift" && strings.Contains(ir.Print(f), "overhangs")
		}}))
		if !found {
			continue
		}
		shifted++
		if err := differs(t, p, gpu); err != nil {
			t.Errorf("seed %d on %s: %v\n%s\n%s", seed, gpu.Name, err, p.Launch(), ir.Print(p.Func))
		}
	}
	t.Logf("%d of %d kernels shift", shifted, count)
	if shifted == 0 {
		t.Error("no kernel shifts")
	}
}

// A row whose offsets overflow is not in one piece.
func TestShiftsRestOnProof(t *testing.T) {
	source := string(must(os.ReadFile("testdata/shift_pointers.txtar")))
	_, source, _ = strings.Cut(source, "-- in --\n")
	source, _, _ = strings.Cut(source, "-- want --")
	for hint, want := range map[string]bool{"compact": true, "": false} {
		edited := strings.NewReplacer("range=[97, 127]", "range=[97, 1073741824]", "compact", hint).Replace(source)
		k := must(lower.Lower(must(parse.Func("edited", edited, nil)), must(target.Parse("sm_90")), lower.Options{Warps: 4}))
		if got := strings.Contains(ir.Print(k.Func), "overhangs"); got != want {
			t.Errorf("with the hint %q, shifting is %v, want %v", hint, got, want)
		}
	}
}

// Each case edits a kernel that gets windows into one whose launches may need more memory than a test has.
func TestWindowsRestOnProof(t *testing.T) {
	source := string(must(os.ReadFile("testdata/raise_pointers.txtar")))
	_, source, _ = strings.Cut(source, "-- in --\n")
	source, _, _ = strings.Cut(source, "-- want --")
	for name, c := range map[string]struct {
		edits []string
		maps  int
	}{
		"offsets that may overflow in compact memory": {[]string{"range=[96, 128]", "range=[96, 1073741824]"}, 3},
		"offsets that may overflow in any memory":     {[]string{"range=[96, 128]", "range=[96, 1073741824]", " compact", ""}, 0},
		"offsets that cannot overflow":                {[]string{" compact", ""}, 3},
		"a stride that may be negative":               {[]string{"range=[96, 128]", "range=[-128, 128]"}, 0},
		"a false promise that rows do not wrap": {
			[]string{"%ms : i32[64, 1]\n\t%strides", "%ms : i32[64, 1] {contiguity=[64, 1]}\n\t%strides", "%kept = cmp<lt>", "%kept = cmp<le>"}, 0,
		},
	} {
		f := must(parse.Func(name, strings.NewReplacer(c.edits...).Replace(source), nil))
		k := must(lower.Lower(f, must(target.Parse("sm_90")), lower.Options{Warps: 4}))
		if len(k.TensorMaps) != c.maps {
			t.Errorf("%s: got %d tensor maps, want %d", name, len(k.TensorMaps), c.maps)
		}
	}
}
