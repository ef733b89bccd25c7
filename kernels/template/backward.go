package template

import "github.com/tilego/tilego/tl"

// The backward pass of attention. With p the softmax, do the gradient of the result, and δ = Σ do·out for each query:
//
//	ds = p·(do·vᵀ − δ)     dv = pᵀ·do     dk = dsᵀ·q     dq = ds·k
//
// Each gradient is a sum over tiles, in a fixed order. The caller multiplies dk and dq by the scale of the scores.

// Softmax recomputes a tile of p from the products of its queries and keys, mostly as exp(score − [Attention.LogSumExp]), with
// zero for a key that a query does not see. slope is the derivative of the score by the scaled product, or 1.
type Softmax = func(products float32) (p, slope float32)

// KeyGradients is dk and dv for a tile of keys so far. One that is never read costs nothing.
type KeyGradients struct{ Keys, Values float32 }

// NewKeyGradients starts on so many keys, of a size, whose values have the given width.
func NewKeyGradients(keys, size, width tl.Const) KeyGradients {
	return KeyGradients{tl.Zeros[float32](keys, size), tl.Zeros[float32](keys, width)}
}

// AddQueries takes in a tile of queries, and their do. delta is δ as a row. The tiles of softmax are [keys, queries], and so is
// the result, dsᵀ.
func AddQueries[T tl.Float](g *KeyGradients, keys, values, queries, do T, delta float32, softmax Softmax) T {
	products := Dot(keys, tl.Trans(queries), float32(0), false)
	dp := Dot(values, tl.Trans(do), float32(0), false)
	p, slope := softmax(products)
	g.Values = Dot(T(p), do, g.Values, false)
	ds := T(p * (dp - delta) * slope)
	g.Keys = Dot(ds, queries, g.Keys, false)
	return ds
}

// AddKeys returns dq for a tile of queries, plus what a tile of keys adds to it. delta is δ as a column. The tiles of softmax
// are [queries, keys].
func AddKeys[T tl.Float](dq float32, keys, values, queries, do T, delta float32, softmax Softmax) float32 {
	products := Dot(queries, tl.Trans(keys), float32(0), false)
	dp := Dot(do, tl.Trans(values), float32(0), false)
	p, slope := softmax(products)
	return Dot(T(p*(dp-delta)*slope), keys, dq, false)
}
