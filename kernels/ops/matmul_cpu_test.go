package ops_test

import (
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

// Only large products are turned or split, so this draws shapes until the cost model has asked for each way.
func TestLargeProductsOnTheCPU(t *testing.T) {
	dev := tilegotest.Open(t, "cpu")
	d, machine := seeded(t, dev, 1), tiling.MachineOf(device.Info(dev.Info()))
	type way struct{ turned, split, leftByColumns bool }
	seen := map[way]bool{}
	for range 300 {
		p := tiling.Product{
			Batches: 1, M: 5 + d.IntN(pick(d, 40, 900)), N: 5 + d.IntN(pick(d, 40, 900)), K: 1 + d.IntN(900), Bytes: 4,
			LeftByColumns: d.oneIn(2), RightByRows: d.oneIn(2), ByColumns: d.oneIn(4),
		}
		if w := (way{machine.Turns(p), machine.Product(p).Parts > 1, p.LeftByColumns}); !seen[w] {
			seen[w] = true
			multiplyLarge(d, p)
		}
	}
	if len(seen) < 3 {
		t.Errorf("the only ways were %+v", seen)
	}
}

func multiplyLarge(d draw, p tiling.Product) {
	laidOut := func(x numbers, byColumns bool) *tilego.Tensor[float32] {
		rows := ok(tilego.FromSlice(d.dev, elements[float32](x.data), x.shape...))(d)
		if !byColumns {
			return rows
		}
		columns := ok(ok(tilego.Zeros[float32](d.dev, x.shape[1], x.shape[0]))(d).Permute(1, 0))(d)
		d.succeeds(ops.Copy(d.s, columns, rows))
		return columns
	}
	a, b, bias, want := d.eighths(p.M, p.K), d.eighths(p.K, p.N), d.eighths(1, p.N), zeros(p.M, p.N)
	c := laidOut(want, p.ByColumns)
	for i := range p.M {
		row := want.data[i*p.N:][:p.N]
		copy(row, bias.data)
		for k, x := range a.data[i*p.K:][:p.K] {
			for j, y := range b.data[k*p.N:][:p.N] {
				row[j] += x * y
			}
		}
	}
	d.succeeds(ops.MatMul(d.s, c, laidOut(a, p.LeftByColumns), laidOut(b, !p.RightByRows), ops.MatMulOptions{Bias: laidOut(bias, false)}))
	holds(d, c, want)
}
