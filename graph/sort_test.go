package graph_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tilego/tilego/graph"
)

func TestSorts(t *testing.T) {
	tests := []struct {
		elem              graph.Elem
		rows, size, count int
	}{
		{graph.Float32, 2, 4500, 4500}, {graph.Float32, 2, 5000, 20}, {graph.F16, 70, 500, 3}, {graph.Int8, 3, 70, 1},
		{graph.Uint32, 3, 33, 33}, {graph.Int64, 3, 70, 5}, {graph.Uint64, 1, 70, 70}, {graph.Float64, 2, 70, 70},
		{graph.BF16, 2, 70, 5}, {graph.Uint16, 1, 3000, 9}, {graph.Float32, 3, 1, 1},
	}
	interp := open(t, "interp")
	for _, name := range fusingDevices() {
		dev := open(t, name)
		for i, test := range tests {
			if strings.HasPrefix(name, "sim") && test.rows*test.size > 9000 {
				continue
			}
			t.Run(fmt.Sprint(name, test), func(t *testing.T) {
				n := newNetwork()
				x := n.g.Input("x", graph.Int64, test.size, test.rows).Sub(100) // with ties
				if test.elem.IsFloat() {
					x = x.Equal(7).Where(math.NaN(), x.Convert(test.elem).Div(3))
				} else {
					x = x.Mul(0x3456789b).Convert(test.elem)
				}
				y := x.ArgSort(0, i%2 == 1).Slice(0, 0, test.count)
				agree(t, compile(t, n.g, dev, y), compile(t, n.g, interp, y), 0, n.tokens(200, test.size, test.rows))
			})
		}
	}
}
