package graph_test

import (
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
