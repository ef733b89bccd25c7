package simplify

import "github.com/tilego/tilego/internal/graph/prim"

// rounded returns a float32 operand in the type of products, if that can be had beneath its views, and else x. So what was
// widened is read as it was, and an argument such as a weight in training is rounded once for all the ways in which it is read.
func (b *builder) rounded(x *node) *node {
	switch {
	case x.Op == prim.Convert && x.Args[0].Elem == b.Products:
		return x.Args[0]
	case x.Op == prim.Param:
		return b.convert(x, b.Products)
	case x.Op == prim.Reshape || x.Op == prim.Transpose:
		if inner := b.rounded(x.Args[0]); inner != x.Args[0] {
			return b.make(x.Op, x.Attr, inner)
		}
	}
	return x
}
