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
	parts, blocks := max(out.Dim(2), 1), max(tl.CDiv(in.Dim(1), rows), 1)
	part, i, outer := tl.ProgramID(0)%parts, tl.ProgramID(0)/parts%blocks, tl.ProgramID(0)/parts/blocks
	across := max(tl.CDiv(in.Dim(3), block), 1)
	steps := in.Dim(2) * across
	each := tl.CDiv(steps, parts)

	all := tl.Full(neutral[S](kind), rows, block)
	for step := part * each; step < min(part*each+each, steps); step++ {
		x := S(in.Permute(0, 2, 1, 3).At(outer, step/across).Tiles(rows, block).Load(i, step%across))
		inside := step%across*block+tl.Cols(block) < in.Dim(3)
		switch kind {
		case Greatest:
			all = tl.Where(inside, max(all, x), all)
		case Least:
			all = tl.Where(inside, min(all, x), all)
		default:
			all += x
		}
	}
	result := out.At(outer).Tiles(rows, 1)
	switch kind {
	case Sum:
		result.Store(O(tl.ReduceSum(all, 1)), i, part)
	case Average:
		result.Store(O(tl.ReduceSum(all, 1)/divisor), i, part)
	case Greatest:
		result.Store(O(tl.ReduceMax(all, 1)), i, part)
	case Least:
		result.Store(O(tl.ReduceMin(all, 1)), i, part)
	}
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
