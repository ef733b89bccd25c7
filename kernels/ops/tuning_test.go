package ops_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

// The product adds to its own output, so any trial that wrote there would show.
func TestTuningRefinesAProduct(t *testing.T) {
	t.Parallel()
	d := seeded(t, tilegotest.Open(t, "cpu"), 1)
	a, b, want := d.eighths(40, 70), d.eighths(70, 50), d.eighths(40, 50)
	c, x, y := place[float32](d, want), place[float32](d, a), place[float32](d, b)
	trials := 0
	add := func(tuning *tilego.Tuning) {
		tuning.Progress = func(int, int) { trials++ }
		d.succeeds(ops.MatMul(d.s, c, x, y, ops.MatMulOptions{Bias: c, Tuning: tuning}))
		zeros(40, 50, 70).each(func(i []int, _ *float64) { *want.at(i[0], i[1]) += *a.at(i[0], i[2]) * *b.at(i[2], i[1]) })
		holds(d, c, want)
	}
	var tuned, loaded tilego.Tuning
	add(&tuned)
	searched, text := trials, ok(tuned.MarshalText())(d)
	if searched < 2 || !strings.Contains(string(text), " | ops.MatMul | float32[40,50]") || !strings.Contains(string(text), " bm=") {
		t.Errorf("after %d trials got %q", searched, text)
	}
	d.succeeds(loaded.UnmarshalText(text))
	add(&tuned)
	add(&loaded)
	if trials != searched {
		t.Error("a saved choice was tuned again")
	}
}

func TestTuningRefinesAttentionAndConvolution(t *testing.T) {
	t.Parallel()
	d := seeded(t, tilegotest.Open(t, "cpu"), 1)
	var tuning tilego.Tuning
	a := attention{
		q: d.eighths(1, 2, 20, 16), k: d.eighths(1, 1, 24, 16), v: d.eighths(1, 1, 24, 16), scale: 0.25, causal: true,
		bias: zeros(), mask: numbers{data: []float64{1}}, lengths: numbers{data: []float64{24}},
	}
	want, _ := a.forward()
	q := place[float32](d, a.q)
	d.succeeds(ops.Attention(d.s, q, q, place[float32](d, a.k), place[float32](d, a.v), 0.25, true, ops.AttentionOptions{Tuning: &tuning}))
	holds(d, q, want)

	x, w, sums := d.eighths(1, 16, 20), d.eighths(20, 16, 2), zeros(1, 20, 19)
	zeros(20, 19, 16, 2).each(func(i []int, _ *float64) {
		*sums.at(0, i[0], i[1]) += *x.at(0, i[2], i[1]+i[3]) * *w.at(i[0], i[2], i[3])
	})
	y := output[float32](d, sums.shape...)
	d.succeeds(ops.Conv(d.s, y, place[float32](d, x), place[float32](d, w), ops.ConvOptions{Tuning: &tuning}))
	holds(d, y, sums)
	if text := string(ok(tuning.MarshalText())(d)); !strings.Contains(text, "ops.Attention") || !strings.Contains(text, "ops.Conv") {
		t.Errorf("got %q", text)
	}
}
