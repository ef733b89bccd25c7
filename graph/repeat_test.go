package graph_test

import (
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

func TestRepeat(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		for _, checked := range []bool{false, true} {
			g := graph.New()
			total := g.State("total", graph.FromSlice([]float32{1}))
			total.Set(total.Get().Mul(2).Add(g.Input("x", graph.Float32, 1)))
			if checked {
				g.Assert(total.Get().NotEqual(127), "it is 127")
			}
			model, one := compile(t, g, dev, total.Get()), graph.FromSlice([]float32{1})
			out, err := model.Repeat(t.Context(), 4, one)
			if err != nil || out[0].String() != "float32[1]{31}" {
				t.Errorf("got %v, %v, want 31", out, err)
			}
			if _, err := model.Repeat(t.Context(), 3, one); (err != nil) != checked {
				t.Errorf("with an assertion %t in the second of three runs, got %v", checked, err)
			}
			if _, err := model.Repeat(t.Context(), 0, one); err == nil {
				t.Error("no runs are accepted")
			}
		}
	})
}

func TestRepeatWhile(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		count := g.State("count", graph.FromSlice([]float32{0}))
		count.Set(count.Get().Add(g.Input("x", graph.Float32, 1)))
		model, one := compile(t, g, dev, count.Get()), graph.FromSlice([]float32{1})
		countUpTo := func(limit float32, times, every int) (seen []float32) {
			err := model.RepeatWhile(t.Context(), times, every, func(out []*graph.Tensor) bool {
				got, _ := graph.ToSlice[float32](t.Context(), out[0])
				seen = append(seen, got[0])
				return got[0] < limit
			}, one)
			if err != nil {
				t.Fatal(err)
			}
			return seen
		}
		if got := countUpTo(100, 8, 3); !slices.Equal(got, []float32{3, 6, 8}) {
			t.Errorf("got %v, want every third count and the last", got)
		}
		got := countUpTo(12, 100, 2)
		if !slices.Equal(got, []float32{10, 12}) && !slices.Equal(got, []float32{10, 12, 14}) {
			t.Errorf("got %v, want the counts up to 12 and at most one more", got)
		}
		check(t, model, []int{1}, []float32{got[len(got)-1] + 1}, one) // no run went unreported
	})
}
