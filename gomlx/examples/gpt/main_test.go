package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestResumingChangesNothing(t *testing.T) {
	t.Setenv("GOMLX_BACKEND", "tilego:cpu")
	t.Chdir(t.TempDir())
	if err := os.WriteFile("text", []byte(strings.Repeat("the cat sat on the mat. ", 20)), 0o666); err != nil {
		t.Fatal(err)
	}
	train := func(dir string, flags ...string) (string, error) {
		var out strings.Builder
		small := []string{"-dir", dir, "-batch", "4", "-length", "16", "-width", "32", "-layers", "1", "-rate", "0.01"}
		err := run(t.Context(), slices.Concat(small, flags, []string{"text"}), &out)
		return out.String(), err
	}
	for _, c := range []struct{ dir, steps, want string }{{"once", "40", "40/40"}, {"twice", "15", "from step 0"}, {"twice", "40", "from step 15"}} {
		if out, err := train(c.dir, "-steps", c.steps); err != nil || !strings.Contains(out, c.want) {
			t.Fatalf("got %q, %v; want %q", out, err, c.want)
		}
	}
	once, _ := readLosses("once", 100)
	twice, _ := readLosses("twice", 100)
	if len(once) != 40 || once[39] > once[0]/2 || !slices.Equal(once, twice) {
		t.Errorf("the losses are %v, and with a break %v", once, twice)
	}

	// Neither a run that diverges nor a save that was cut short spoils the last good checkpoint.
	if _, err := train("twice", "-steps", "60", "-rate", "1e30"); err == nil || !strings.Contains(err.Error(), "the loss is") {
		t.Errorf("a huge rate gave %v", err)
	}
	if err := os.WriteFile(filepath.Join("twice", "checkpoint-n0000009-20990101-000000-step-00000050.json"), nil, 0o666); err != nil {
		t.Fatal(err)
	}
	if out, err := train("twice", "-steps", "40"); err != nil || !strings.Contains(out, "set aside") || !strings.Contains(out, "from step 40") {
		t.Errorf("got %q, %v", out, err)
	}

	var svg struct {
		Polyline struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	text, _ := os.ReadFile(filepath.Join("twice", "loss.svg"))
	if err := xml.Unmarshal(text, &svg); err != nil || len(strings.Fields(svg.Polyline.Points)) != 40 {
		t.Errorf("the plot is %s, %v", text, err)
	}

	for want, flags := range map[string][]string{"has -length 16 -width 32": {"-width", "64"}, "a multiple": {"-heads", "5"}, "needs 1001": {"-length", "1000"}} {
		if _, err := train("twice", flags...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", flags, err, want)
		}
	}
}
