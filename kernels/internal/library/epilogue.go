package library

import "github.com/tilego/tilego/tl"

// The activations.
const (
	Identity = iota
	ReLU
	GELU
	GELUTanh
	SiLU
	Activations // how many there are
)

// activate computes in float32, unless x is wider or an integer that needs no more than a comparison.
func activate[S tl.Number](x S, activation tl.Const) S {
	switch {
	case activation == Identity:
		return x
	case activation == ReLU:
		return max(x, 0)
	case tl.SameType[S, float64]():
		return S(curve(float64(x), activation))
	}
	return S(curve(float32(x), activation))
}

func curve[F float32 | float64](x F, activation tl.Const) F {
	const sqrtHalf, sqrt8OverPi = 0.7071067811865476, 1.5957691216057308
	switch activation {
	case GELU:
		return x * (0.5 + 0.5*tl.Erf(x*sqrtHalf))
	case GELUTanh:
		return x * tl.Sigmoid(sqrt8OverPi*x*(1+0.044715*x*x))
	}
	return x * tl.Sigmoid(x)
}

// The bits of a constant that says which axes of an optional matrix are longer than 1.
const (
	Present = 1 << iota
	HasRows
	HasCols
)

// loadBroadcast loads tile (i, j) of a matrix, with size 1 along the axes that it repeats on.
func loadBroadcast[T tl.Element](x tl.Tensor[T], form tl.Const, i, j int32, rows, cols tl.Const) T {
	if form&HasRows == 0 {
		i, rows = 0, 1
	}
	if form&HasCols == 0 {
		j, cols = 0, 1
	}
	return x.Tiles(rows, cols).Load(i, j)
}

// at fixes the first two axes of x. One of size 1 repeats, which unlike a stride of zero suits TMA.
func at[T tl.Element](x tl.Tensor[T], i, j int32) tl.Tensor[T] {
	return x.At(min(i, x.Dim(0)-1), min(j, x.Dim(1)-1))
}

// streaming keeps tiles that are read only once from pushing others out of the cache.
func streaming[T tl.Element](tiles tl.Tiles[T], once tl.Flag) tl.Tiles[T] {
	if once {
		return tiles.Streaming()
	}
	return tiles
}
