package codegen

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// tile is a variable with the number of its values that a program takes at a time.
type tile struct {
	*index.Atom
	size int
}

// Bounds on tiles, in elements.
const (
	wholeRow     = 1 << 13 // a reduction holds a row of up to so many, and does not read it again
	fewColumns   = 8       // fewer are a loop, as for the window of a pooling
	shortest     = 256     // of a tile with one axis, so that short lengths share a kernel
	mostUnrolled = 9       // iterations over columns
	mostAxes     = 3
	transposing  = 64 // the side of a tile that is read along one axis and written along another
)

// chooseTiles returns the axes of a tile, the one along which the largest access is contiguous last.
func (w *writer) chooseTiles() (tiles []tile) {
	k := w.kernel
	if k.Stores[0].Value.Kind == fuse.Sort && !w.GPU() && len(k.Rows) > 0 { // each lane of a vector sorts a row of its own
		const lanes = 8
		return []tile{{k.Columns[0], tiling.Cover(k.Columns[0].Size)}, {slices.MaxFunc(k.Rows, func(a, b *index.Atom) int { return a.Size - b.Size }), lanes}}
	}
	accesses := heavyAccesses(k)
	order := slices.Concat(k.Rows, k.Columns)
	slices.SortStableFunc(order, func(a, b *index.Atom) int { return strideOf(accesses[0], a) - strideOf(accesses[0], b) })
	isColumn := func(v *index.Atom) bool { return slices.Contains(k.Columns, v) }
	if isScan(k) {
		order = promote(order, k.Columns[0])
	} else if len(k.Rows) > 0 {
		order = slices.DeleteFunc(order, func(v *index.Atom) bool { return isColumn(v) && v.Size < fewColumns })
	}
	if len(order) == 0 {
		return nil
	}

	budget := w.budget()
	first := budget
	switch {
	case isColumn(order[0]) && order[0].Size <= wholeRow:
		first = wholeRow
	case slices.ContainsFunc(order, isColumn) && !isColumn(order[0]):
		first = w.pick(w.shareOfRows(), 32) // leaves the programs many, and each a long run of terms
		order = promote(order, order[slices.IndexFunc(order, isColumn)])
	case len(k.Columns) == 0:
		for _, a := range accesses[1:] {
			if i := slices.IndexFunc(order, func(v *index.Atom) bool { return strideOf(a, v) == 1 }); i > 0 && strideOf(a, order[0]) > 1 {
				first, order = min(transposing, budget/16), promote(order, order[i])
				break
			}
		}
	}
	for i, v := range order[:min(len(order), mostAxes)] {
		size := min(tiling.Cover(v.Size), budget)
		if i == 0 {
			size = w.fit(v.Size, first, isColumn(v))
		}
		if i == 0 && !w.GPU() && v.Size <= min(first, shortest) && isChannel(k, v) {
			size = v.Size
		}
		if len(order) == 1 && v.Size < shortest {
			size = shortest
		}
		if size > 1 || isScan(k) && isColumn(v) {
			tiles = append(tiles, tile{v, size})
		}
		budget = max(budget/tiling.Cover(size), 1)
	}
	slices.Reverse(tiles)
	return tiles
}

// shareOfRows returns how many neighbouring sums a CPU's program takes, so that a large reduction has a program for each core.
func (w *writer) shareOfRows() int {
	const most, least, large = 256, 16, 1 << 16
	rows, columns := prim.Product(batch(w.kernel.Rows).sizes()), prim.Product(batch(w.kernel.Columns).sizes())
	if rows*columns < large {
		return most
	}
	return min(max(tiling.Cover(cdiv(rows, w.Units)), least), most)
}

func (w *writer) pick(onCPU, onGPU int) int {
	if w.GPU() {
		return onGPU
	}
	return onCPU
}

// budget returns the elements of a tile. A GPU needs several programs on each unit to hide its latency.
func (w *writer) budget() int {
	const programsPerUnit = 4
	iterations := 1
	for _, v := range slices.Concat(w.kernel.Rows, w.kernel.Columns) {
		iterations *= v.Size
	}
	switch large := 2048; {
	case !w.GPU():
		return 4096
	case iterations < large*programsPerUnit*w.Units:
		return 512
	case len(w.kernel.Columns) > 0:
		return 2 * large
	default:
		return large
	}
}

// fit returns the tile for a contiguous axis. Sizes that models choose get their own, and others share a few.
func (w *writer) fit(size, most int, whole bool) int {
	const round, least, vector = 32, 64, 16
	if !w.GPU() && !whole && size%vector == 0 && size <= min(most, shortest) {
		return size
	}
	if size <= most && size%round == 0 && size%(tiling.Cover(size)/8) == 0 {
		return size
	}
	tile := min(tiling.Cover(size), most)
	for !whole && tile > least && cdiv(size, tile)*tile > size+size/4 {
		tile /= 2
	}
	return tile
}

// promote moves v to the second place, unless it is first.
func promote(order []*index.Atom, v *index.Atom) []*index.Atom {
	if i := slices.Index(order, v); i > 1 {
		return slices.Insert(slices.Delete(order, i, i+1), 1, v)
	}
	return order
}

// isScan also holds for a sort, which likewise has its one column in every tile.
func isScan(k *fuse.Kernel) bool {
	return k.Stores[0].Value.Kind == fuse.Scan || k.Stores[0].Value.Kind == fuse.Sort
}

// heavyAccesses returns the addresses of the accesses that move most elements, with the one that counts most first.
func heavyAccesses(k *fuse.Kernel) []index.Form {
	var addresses []index.Form
	for _, s := range k.Stores {
		addresses = append(addresses, s.Address)
	}
	k.Walk(func(e *fuse.Expr) {
		if e.Kind == fuse.Load {
			addresses = append(addresses, e.Address)
		}
	})
	weight := func(address index.Form) int {
		count := 1
		for _, v := range fuse.VariablesOf(address) {
			count *= v.Size
		}
		return count
	}
	most := weight(slices.MaxFunc(addresses, func(a, b index.Form) int { return weight(a) - weight(b) }))
	return slices.DeleteFunc(addresses, func(a index.Form) bool { return weight(a) < most })
}

// strideOf returns about how far an address moves with a variable, or a great distance if it does not.
func strideOf(address index.Form, v *index.Atom) int {
	const none = math.MaxInt / 2
	stride := none
	for _, t := range address.Terms {
		if size := max(t.Coef, -t.Coef); t.Atom == v || strideOf(t.Of, v) != none {
			stride = min(stride, size)
		}
	}
	return stride
}
