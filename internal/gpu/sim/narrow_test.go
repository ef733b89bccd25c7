package sim_test

import (
	"testing"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
)

func TestSamplesOnNarrowWarps(t *testing.T) {
	for _, name := range []string{"visa-dg2", "visa-pvc"} {
		gpu, err := target.ParseIntel(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range threadtest.Samples(gpu) {
			out, err := run(t.Context(), s, gpu)
			if err == nil {
				err = s.Check(out)
			}
			if err != nil {
				t.Errorf("%s on %s: %v", s.Name, name, err)
			}
		}
	}
}
