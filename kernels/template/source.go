// Package template holds the loops of products, convolution and attention, as helpers for kernels. Each takes functions
// that load its operands and store its results, so a kernel adds only what is its own:
//
//	func Linear(out, x, w tl.Tensor[float32], bm, bn, bk tl.Const) {
//		p := template.Product{Batches: 1, M: x.Dim(0), N: w.Dim(1), K: x.Dim(1), BM: bm, BN: bn, BK: bk}
//		template.Accumulate(p, func(t template.Tile, k int32, sum float32) float32 {
//			return tl.Dot(x.Tiles(bm, bk).Load(t.Row, k), w.Tiles(bk, bn).Load(k, t.Col), sum)
//		}, func(t template.Tile, sum float32) {
//			out.Tiles(t.Rows, t.Cols).Store(max(sum, 0), t.Row, t.Col)
//		})
//	}
//
// The functions are inlined, and cost nothing. Package [github.com/tilego/tilego/kernels/ops] is built on these.
package template

import (
	"embed"
	"io/fs"
)

//go:embed product.go attention.go backward.go convolution.go winograd.go
var files embed.FS

// Source returns the files of this package. Give them to [github.com/tilego/tilego.Load] beside the kernels that import it.
func Source() fs.FS { return files }
