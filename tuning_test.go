package tilego_test

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tilego/tilego"
)

func TestTuning(t *testing.T) {
	r := on(t, "cpu")
	x, trials := must(tilego.Zeros[float32](r.dev, 2)), 0
	bind := func(tuning *tilego.Tuning, steps ...int) (*tilego.Call, error) {
		var configs []tilego.Config
		for _, step := range steps {
			configs = append(configs, tilego.Config{"step": step, "warps": 4})
		}
		tuning.Progress = func(int, int) { trials++ }
		return tuning.Bind(t.Context(), r.s, r.kernel("Spin"), configs, func(c tilego.Config) (tilego.Grid, []any) {
			return tilego.Grid{1}, []any{x, c["step"]}
		})
	}

	// The first two candidates differ by a factor of 500, and the third does not compile.
	var tuned, loaded tilego.Tuning
	call := must(bind(&tuned, 1, 500, 1000))
	holds(r, x, 0, 0)
	r.ok(call.Launch(r.s))
	holds(r, x, 1, 2)
	text := string(must(tuned.MarshalText()))
	if !strings.HasPrefix(text, "tilego tuning 1\n") || !strings.HasSuffix(text, " | Spin | float32[2] warps=4 | step=500\n") || trials != 3 {
		t.Errorf("after %d trials got %q", trials, text)
	}

	r.ok(loaded.UnmarshalText([]byte("\ufeff# saved on Windows\r\n" + strings.ReplaceAll(text, "\n", " \r\n"))))
	must(bind(&loaded, 2, 500))
	if trials != 3 {
		t.Error("a saved choice was tuned again")
	}
	must(bind(&loaded, 100, 200))
	if trials != 5 {
		t.Error("a saved choice that is no candidate was used")
	}

	r.fails(second(bind(&tuned, 1000, 2000)), "step is too large")
	r.fails(second(bind(&tuned)), "no candidates")
	r.fails(loaded.UnmarshalText([]byte("tilego tuning 2\n")), "has version 2")
	r.fails(loaded.UnmarshalText([]byte("{}")), "line 1: want the header")
	r.fails(loaded.UnmarshalText([]byte("tilego tuning 1\na | b | c | x=y")), "line 2:")
}

func TestTuningChoosesAmongWork(t *testing.T) {
	r := on(t, "cpu")
	x, configs := must(tilego.Zeros[float32](r.dev, 2)), []tilego.Config{{"step": 1}, {"step": 500}}
	spin := func(s *tilego.Stream, i int) error {
		return r.kernel("Spin").Launch(s, tilego.Grid{1}, x, configs[i]["step"])
	}
	var tuning tilego.Tuning
	r.ok(tuning.UnmarshalText([]byte("tilego tuning 1\n")))
	if i := must(tuning.Choose(t.Context(), r.s, "spins of 2", configs, spin)); i != 1 {
		t.Errorf("chose %v", configs[i])
	}
	if text := string(must(tuning.MarshalText())); !strings.HasSuffix(text, " | spins | of 2 | step=500\n") {
		t.Errorf("got %q", text)
	}
	broken := func(*tilego.Stream, int) error { return errors.New("broken") }
	must(tuning.Choose(t.Context(), r.s, "spins of 2", configs, broken))
	r.fails(second(tuning.Choose(t.Context(), r.s, "spins of 3", configs, broken)), "tuning spins: with step=1: broken")
	r.fails(second(tuning.Choose(t.Context(), r.s, "a | b", configs, spin)), "no name for a problem")
	r.fails(second(tuning.Choose(t.Context(), r.s, "spins", nil, spin)), "no candidates")
}

func TestTuningNamesTheProcessor(t *testing.T) {
	tunes := func(tuning *tilego.Tuning, cores int) (searched bool) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		r := on(t, "cpu")
		x := must(tilego.Zeros[float32](r.dev, 2))
		tuning.Progress = func(int, int) { searched = true }
		must(tuning.Bind(t.Context(), r.s, r.kernel("Spin"), []tilego.Config{{"step": 500}, {"step": 999}}, func(c tilego.Config) (tilego.Grid, []any) {
			return tilego.Grid{1}, []any{x, c["step"]}
		}))
		return searched
	}
	var fresh, old tilego.Tuning
	if !tunes(&fresh, 2) || tunes(&fresh, 3) {
		t.Errorf("want one search for both counts of cores, and got\n%s", must(fresh.MarshalText()))
	}
	for _, target := range []string{"amd64-avx2", "amd64-avx512", "arm64"} {
		if err := old.UnmarshalText([]byte("tilego tuning 1\n3-core CPU, " + target + " | Spin | float32[2] | step=999")); err != nil {
			t.Fatal(err)
		}
	}
	if tunes(&old, 3) {
		t.Error("a line that names the count of cores no longer applies")
	}
}

func TestTuningFindsSavedChoices(t *testing.T) {
	type configs = []tilego.Config
	r := on(t, "interp")
	x := must(tilego.Zeros[float32](r.dev, 2))
	// Binding a step of 1000 fails, so the tests that offer it show which candidate was chosen.
	grid := configs{{"step": 1000, "warps": 4}, {"step": 1000, "warps": 8}, {"step": 999, "warps": 4}, {"step": 999, "warps": 8}}
	for _, test := range []struct {
		name    string
		saved   []string
		warps   int
		configs configs
		tunes   bool
	}{
		{"a fixed constant now varies", []string{"step=999 | warps=8"}, 0, grid, false},
		{"fixed warps now vary", []string{"warps=8 | step=999"}, 0, grid, false},
		{"only the winner", []string{"| step=999 warps=8"}, 0, grid[3:], false},
		{"warps are constant", []string{"| step=999 warps=8"}, 0, configs{grid[1], grid[3]}, false},
		{"warps are an option", []string{"| step=999 warps=8"}, 8, configs{{"step": 1000}, {"step": 999}}, false},
		{"a constant is in no config", []string{"| step=999 warps=8"}, 0, configs{{"warps": 4}, {"warps": 8}}, false},
		{"the default won", []string{"step=999 | warps=0"}, 0, configs{{"warps": 4}, {}}, false},
		{"the same search counts first", []string{"| step=1000 warps=8", "warps=8 | step=999"}, 0, configs{grid[1], grid[3]}, false},
		{"then the widest", []string{"step=1000 | warps=8", "warps=8 | stages=0 step=999"}, 0, grid, false},
		{"warps were never chosen", []string{"| step=999"}, 0, grid, true},
		{"other warps", []string{"| step=999 warps=8"}, 4, configs{{"step": 1000}, {"step": 999}}, true},
		{"another constant", []string{"step=998 | warps=8"}, 0, grid, true},
	} {
		tunes := false
		tuning := tilego.Tuning{Progress: func(int, int) { tunes = true }}
		for _, line := range test.saved {
			r.ok(tuning.UnmarshalText([]byte("tilego tuning 1\nthe reference interpreter | Spin | float32[2] " + line)))
		}
		k := r.kernel("Spin").With(tilego.Options{Warps: test.warps})
		_, err := tuning.Bind(t.Context(), r.s, k, test.configs, func(c tilego.Config) (tilego.Grid, []any) {
			return tilego.Grid{1}, []any{x, cmp.Or(c["step"], 999)}
		})
		if err != nil || tunes != test.tunes {
			t.Errorf("%s: tuned again: %v, want %v; error: %v", test.name, tunes, test.tunes, err)
		}
	}
}

func TestTuningKeepsTypesApart(t *testing.T) {
	r := on(t, "interp")
	x, trials := must(tilego.Zeros[float32](r.dev, 2)), 0
	tuning := tilego.Tuning{Progress: func(int, int) { trials++ }}
	bind := func(acc any, configs ...tilego.Config) {
		k := r.kernel("Widen").With(tilego.Options{Types: map[string]any{"Acc": acc}})
		must(tuning.Bind(t.Context(), r.s, k, configs, func(tilego.Config) (tilego.Grid, []any) { return tilego.Grid{1}, []any{x} }))
	}
	bind(float32(0), tilego.Config{"warps": 4}) // a lone candidate must not decide the searches below
	for _, acc := range []any{float32(0), float64(0), float32(0)} {
		bind(acc, tilego.Config{"warps": 4}, tilego.Config{"warps": 8})
	}
	if trials != 4 {
		t.Errorf("got %d trials, want 2 for each type", trials)
	}
}

func TestTuningLeavesTensorsWhole(t *testing.T) {
	everywhere(t, func(r rig) {
		matrix := must(tilego.FromSlice(r.dev, count(6), 3, 2))
		columns := must(matrix.Permute(1, 0))
		tuned, other := must(columns.At(0)), must(columns.At(1))
		tune := func(ctx context.Context, progress func(), steps ...int) error {
			tuning := tilego.Tuning{Progress: func(int, int) { progress() }}
			configs := []tilego.Config{{"step": steps[0]}, {"step": steps[1]}}
			return second(tuning.Bind(ctx, r.s, r.kernel("Bump"), configs, func(c tilego.Config) (tilego.Grid, []any) {
				return tilego.Grid{3}, []any{tuned, c["step"]}
			}))
		}
		r.fails(tune(r.Context(), func() {}, 1, 13), "unlucky")
		holds(r, matrix, count(6)...)

		ctx, cancel := context.WithCancel(r.Context())
		r.fails(tune(ctx, cancel, 1, 2), "canceled")
		holds(r, matrix, count(6)...)

		// What others write meanwhile stays, even between the tuned tensor's elements.
		r.ok(tune(r.Context(), func() { r.ok(other.Write(r.Context(), r.s, []int32{7, 8, 9})) }, 1, 2))
		holds(r, matrix, 0, 7, 2, 8, 4, 9)
		r.ok(r.s.Wait(r.Context()))
	})
}

func TestTuningRefusesWritesByAddress(t *testing.T) {
	r := on(t, "cpu")
	x := r.ints(0)
	table := must(tilego.FromSlice(r.dev, []uint64{uint64(x.Address())}))
	_, err := new(tilego.Tuning).Bind(t.Context(), r.s, r.kernel("Scatter"), []tilego.Config{{"warps": 1}, {"warps": 2}},
		func(tilego.Config) (tilego.Grid, []any) { return tilego.Grid{1}, []any{table} })
	r.fails(err, "cannot be tuned")
	holds(r, x, 0)
}

func TestClosingTheStreamEndsTuning(t *testing.T) {
	r := on(t, "cpu")
	s, out, flag := must(r.dev.NewStream()), r.ints(0), r.ints(0)
	defer time.AfterFunc(50*time.Millisecond, func() { _ = s.Close() }).Stop()
	_, err := new(tilego.Tuning).Bind(t.Context(), s, r.kernel("Forever"), []tilego.Config{{"warps": 1}, {"warps": 2}},
		func(tilego.Config) (tilego.Grid, []any) { return tilego.Grid{1}, []any{out, flag} })
	if !errors.Is(err, tilego.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
