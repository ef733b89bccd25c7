package graph

import (
	"sync"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/graph/runs"
	"github.com/tilego/tilego/internal/tiling"
)

var sumRuns = sync.OnceValues(func() (*tilego.Kernel, error) {
	program, err := tilego.Load(runs.Source())
	if err != nil {
		return nil, err
	}
	return program.Kernel("Sum")
})

// AddRows returns the matrix of floats x with row i of updates added to its row index[i], as for the gradient of embeddings.
// An index outside x is dropped. Unlike [Value.Scatter] it adds in a fixed order, so that every run gives the same bits.
func (x Value) AddRows(index, updates Value) Value {
	return whenStatic(x.Elem(), x.Shape(), []Value{x, index, updates}, func(args []Value) Value {
		x, index, updates, g := args[0], args[1], args[2], args[0].g
		if x.Rank() != 2 || index.Rank() != 1 || !x.Elem().IsFloat() || !index.Elem().IsInt() || updates.Elem() != x.Elem() ||
			updates.Rank() != 2 || updates.Shape()[0] != index.Shape()[0] || updates.Shape()[1] != x.Shape()[1] {
			return g.fail("want a matrix of floats, and an index for each row of the updates; got %v, %v, %v", x, index, updates)
		}
		kernel, err := sumRuns()
		if err != nil {
			return g.fail("%w", err)
		}
		rows, count, width := x.Shape()[0], index.Shape()[0], x.Shape()[1]
		if rows == 0 || count == 0 || width == 0 {
			return x
		}
		index = index.Convert(Int64)
		keys := index.Less(rows).Where(index.Max(-1), -1).Convert(Int32)
		order := keys.ArgSort(0, false)
		keys = keys.Gather(order)
		starts := g.Scalar(Int32, count).Broadcast(rows).Scatter(Minimum, g.Iota(Int32, 0, count), keys)
		return x.wide(func(x Value) Value {
			const bm, widest = 8, 256
			bn := min(tiling.Cover(width), widest)
			sums := g.Launch(kernel, tilego.Grid{count * tilego.CDiv(width, bn)},
				Output{x.Elem(), updates.Shape()}, updates.Convert(x.Elem()), keys, order.Convert(Int32), bm, bn)[0]
			return x.Add(sums.Gather(starts.ExpandDims(1), x.Indices(1)))
		})
	})
}
