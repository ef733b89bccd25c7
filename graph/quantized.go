package graph

import "github.com/tilego/tilego/internal/graph/prim"

// Dequantize returns the matrices of floats that quantised weights stand for. codes is Uint8, and holds unsigned codes of 4, 6 or 8
// bits along its last axis, the first in the lowest bits. Each row is cut into as many groups as scales has columns: of 32, 64 or
// 128 codes, or 16 of over 4 bits. A weight is code·scale + offset, or with no offsets (code − 2^(bits−1))·scale.
//
// If all three are constants, x.MatMul(w.Transpose()) and w.Take read the codes, and the floats are never in memory.
func Dequantize(elem Elem, bits int, codes, scales Value, offsets ...Value) Value {
	return op(prim.Dequantize, &prim.Attr{Type: typeOf(elem, nil), Size: bits}, append([]Value{codes, scales}, offsets...)...)
}
