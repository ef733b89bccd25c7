package tilego_test

import (
	"strings"
	"testing"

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
	if !strings.HasPrefix(text, "tilego tuning 1\n") || !strings.HasSuffix(text, " | Spin | float32[2] | step=500\n") || trials != 3 {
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
