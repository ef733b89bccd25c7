package codegen

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/prim"
)

// mayBeRough reports whether a kernel rounds all that it stores to 16 bits or fewer, and decides nothing by a float.
// A GPU's approximate instructions then lose little, where the exact functions could take longer than a product.
func mayBeRough(k *fuse.Kernel) bool {
	rough := !slices.ContainsFunc(k.Stores, func(s *fuse.Store) bool { return !s.Buffer.Elem.IsNarrow() })
	k.Walk(func(e *fuse.Expr) {
		if e.Kind == fuse.Elementwise && e.Args[0].Elem.IsFloat() && (isExact(e.Op) || !e.Elem.IsFloat()) {
			rough = false
		}
	})
	return rough
}

// approximate returns the cheaper form of an op on float32, if it has one.
func (w *writer) approximate(e *fuse.Expr, x, y value) (text string, ok bool) {
	if !w.rough || wide(e.Elem) != prim.Float32 {
		return "", false
	}
	a, b := w.convert(x, prim.Float32).text, w.convert(y, prim.Float32).text
	switch {
	case e.Op == prim.Div:
		return fmt.Sprintf("tl.FastDiv(%s, %s)", a, b), true
	case e.Name == "tanh":
		return fmt.Sprintf("tl.FastTanh(%s)", a), true
	case e.Name == "erf": // within 4e-5, before the error of the tangent
		square := w.let("min(%s*%s, 16)", a, a)
		return fmt.Sprintf("tl.FastTanh(%s * (1.1281436 + %s*(0.10408286-0.0017880925*%s)))", a, square, square), true
	}
	return "", false
}
