package tile

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// ToWords packs neighbouring elements into at most four values for one access.
func ToWords(b *Builder, elements ...*ir.Value) []*ir.Value {
	k, words := layout.StoredKind(elements[0].Type), slices.Clone(elements)
	for i, x := range words {
		if x.Type.Elem == ir.I1 {
			x = b.Convert(ir.OpZExt, x, k)
		}
		words[i] = b.Cast(x, ir.Scalar(k))
	}
	if k.Bytes() >= 4 || len(words) == 1 {
		return words
	}
	return PackEach(b, words, 4/k.Bytes())
}

// PackEach packs each n elements into one value.
func PackEach(b *Builder, elements []*ir.Value, n int) (words []*ir.Value) {
	for part := range slices.Chunk(elements, n) {
		words = append(words, b.Pack(part...))
	}
	return words
}

// WordsFor returns the kind and number of the values that ToWords makes of n elements.
func WordsFor(t ir.Type, n int) (ir.Kind, int) {
	k := layout.StoredKind(t)
	if k.Bytes() >= 4 || n == 1 {
		return k, n
	}
	return ir.IntKind(min(n*k.Bits(), 32)), max(n*k.Bytes()/4, 1)
}

// FromWords is the reverse of ToWords.
func FromWords(b *Builder, words []*ir.Value, t ir.Type) (elements []*ir.Value) {
	for _, word := range words {
		elements = append(elements, b.Unpack(word, layout.StoredKind(t))...)
	}
	for i, x := range elements {
		if t.Elem == ir.I1 {
			elements[i] = b.CmpImm(ir.Ne, b.Convert(ir.OpZExt, x, ir.I32), 0)
		} else {
			elements[i] = b.Cast(x, t.Element())
		}
	}
	return elements
}

// shuffle is Shuffle for masks too.
func shuffle(b *Builder, code thread.Code, x, n *ir.Value) *ir.Value {
	if x.Type.Elem == ir.I1 {
		return b.CmpImm(ir.Ne, b.Shuffle(code, b.Convert(ir.OpZExt, x, ir.I32), n), 0)
	}
	return b.Shuffle(code, x, n)
}
