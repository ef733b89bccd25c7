package prim

import (
	"errors"
	"fmt"
	"slices"
)

// BlockBits is the room of the fewest codes that share a scale, which is one vector of a GPU's thread.
const BlockBits = 128

// LargestGroup is the most codes that share a scale. It divides the depth of every product's tile.
const LargestGroup = 128

func dequantizeType(args []*Node, a *Attr) (Type, error) {
	codes, scales, bits := args[0], args[1], a.Size
	last := codes.Rank() - 1
	switch {
	case bits != 4 && bits != 6 && bits != 8:
		return Type{}, fmt.Errorf("a code has 4, 6 or 8 bits, not %d", bits)
	case !a.Type.Elem.IsFloat() || !scales.Elem.IsFloat():
		return Type{}, errors.New("the scales and the result must be floats")
	case codes.Elem != Uint8 || last < 1 || !codes.IsStatic():
		return Type{}, errors.New("the codes must be matrices of uint8, of known sizes")
	case len(args) > 3 || !args[len(args)-1].Equal(scales.Type):
		return Type{}, errors.New("there may be one tensor of offsets, of the type and shape of the scales")
	case scales.Rank() != codes.Rank() || !slices.Equal(scales.Shape[:last], codes.Shape[:last]) || scales.Shape[last] < 1:
		return Type{}, errors.New("the scales must have a row for each row of codes")
	}
	terms := codes.Shape[last] * 8 / bits
	group, least := terms/scales.Shape[last], BlockBits/((bits+3)&^3) // a GPU's registers hold six bits in eight
	if group*scales.Shape[last]*bits != 8*codes.Shape[last] || group < least || LargestGroup%group != 0 {
		return Type{}, fmt.Errorf("%d codes do not make %d groups of a power of two from %d to %d", terms, scales.Shape[last], least, LargestGroup)
	}
	return Type{a.Type.Elem, codes.WithDim(last, terms).Shape}, nil
}
