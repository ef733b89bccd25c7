package library

import "github.com/tilego/tilego/tl"

// The reductions.
const (
	Sum = iota
	Average
	Greatest
	Least
	Reductions // how many there are
)

// Reduce reduces the last two axes of in, which has four, in the type of divisor. out is [first, second, parts], and each
// part takes a share of the tiles. An Average is divided by divisor. A program keeps rows elements of the second axis.
func Reduce[O, T, S tl.Number](out tl.Tensor[O], in tl.Tensor[T], divisor S, kind, rows, block tl.Const) {
	r := reductionOf(out, in, rows, block)
	all := tl.Full(neutral[S](kind), rows, block)
	for step := r.start; step < r.end; step++ {
		x := S(in.Permute(0, 2, 1, 3).At(r.outer, step/r.across).Tiles(rows, block).Load(r.row, step%r.across))
		all = combined(all, masked(x, step%r.across*block+tl.Cols(block) < in.Dim(3), kind), kind)
	}
	storeReduced(out, r, reduced(all, 1, kind), divisor, kind)
}

// ReduceInOrder is [Reduce] as a CPU runs it fastest. Its tiles run along memory, which is along the second axis if turned.
// Otherwise each tile is reduced at once, so that the running values stay in registers.
func ReduceInOrder[O, T, S tl.Number](out tl.Tensor[O], in tl.Tensor[T], divisor S, kind, rows, block tl.Const, turned tl.Flag) {
	r := reductionOf(out, in, rows, block)
	height, width := rows, tl.Const(1)
	if turned {
		height, width = block, rows
	}
	all := tl.Full(neutral[S](kind), height, width)
	for line := r.start / r.across; line*r.across < r.end; line++ {
		matrix := in.Permute(0, 2, 1, 3).At(r.outer, line)
		for j := max(r.start-line*r.across, 0); j < min(r.end-line*r.across, r.across); j++ {
			if turned {
				all = combined(all, loadTerms[S](matrix.Permute(1, 0).Tiles(block, rows), j, r.row, j*block+tl.Rows(block) < in.Dim(3), kind), kind)
			} else {
				all = combined(all, reduced(loadTerms[S](matrix.Tiles(rows, block), r.row, j, j*block+tl.Cols(block) < in.Dim(3), kind), 1, kind), kind)
			}
		}
	}
	if turned {
		storeReduced(out, r, tl.Trans(reduced(all, 0, kind)), divisor, kind)
	} else {
		storeReduced(out, r, all, divisor, kind)
	}
}

// reduction is a program's share: its place in the result, and its steps, of which each line of the input has across.
type reduction struct{ outer, row, part, across, start, end int32 }

func reductionOf[O, T tl.Number](out tl.Tensor[O], in tl.Tensor[T], rows, block tl.Const) reduction {
	parts, blocks := max(out.Dim(2), 1), max(tl.CDiv(in.Dim(1), rows), 1)
	part, across := tl.ProgramID(0)%parts, max(tl.CDiv(in.Dim(3), block), 1)
	steps := in.Dim(2) * across
	each := tl.CDiv(steps, parts)
	return reduction{tl.ProgramID(0) / parts / blocks, tl.ProgramID(0) / parts % blocks, part, across, part * each, min(part*each+each, steps)}
}

func storeReduced[O, S tl.Number](out tl.Tensor[O], r reduction, column, divisor S, kind tl.Const) {
	if kind == Average {
		column /= divisor
	}
	out.At(r.outer).Tiles(tl.Shape(column)[0], 1).Store(O(column), r.row, r.part)
}

// loadTerms returns a tile that is neutral where it is not inside.
func loadTerms[S, T tl.Number](tiles tl.Tiles[T], i, j int32, inside bool, kind tl.Const) S {
	if tl.SameType[S, T]() {
		return S(tiles.Pad(T(neutral[S](kind))).Load(i, j))
	}
	return masked(S(tiles.Load(i, j)), inside, kind)
}

// masked replaces the zeros with which a tile is padded, where they would count.
func masked[S tl.Number](x S, inside bool, kind tl.Const) S {
	if kind == Greatest || kind == Least {
		return tl.Where(inside, x, neutral[S](kind))
	}
	return x
}

func combined[S tl.Number](x, y S, kind tl.Const) S {
	switch kind {
	case Greatest:
		return max(x, y)
	case Least:
		return min(x, y)
	}
	return x + y
}

func reduced[S tl.Number](x S, axis, kind tl.Const) S {
	switch kind {
	case Greatest:
		return tl.ReduceMax(x, axis)
	case Least:
		return tl.ReduceMin(x, axis)
	}
	return tl.ReduceSum(x, axis)
}

// neutral is for float32, float64 and integers.
func neutral[S tl.Number](kind tl.Const) S {
	float := tl.SameType[S, float32]() || tl.SameType[S, float64]()
	switch {
	case kind == Greatest && float:
		return S(-tl.Inf[float32]())
	case kind == Least && float:
		return S(tl.Inf[float32]())
	case kind == Greatest:
		return tl.MinFinite[S]()
	case kind == Least:
		return tl.MaxFinite[S]()
	}
	return 0
}
