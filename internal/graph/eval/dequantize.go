package eval

import "github.com/tilego/tilego/internal/graph/prim"

func dequantize(out *prim.Array, a *prim.Attr, args []*prim.Array) {
	codes, scales, bits := args[0], args[1], a.Size
	group := out.Len() / scales.Len()
	for i := range out.Len() {
		first, last := i*bits, (i+1)*bits-1
		code := float64((codes.At(first/8) | codes.At(last/8)<<8) >> (first % 8) & (1<<bits - 1))
		scale := scales.Elem.Float(scales.At(i / group))
		offset := -float64(int(1)<<(bits-1)) * scale
		if len(args) > 2 {
			offset = scales.Elem.Float(args[2].At(i / group))
		}
		out.Set(i, out.Elem.Bits(code*scale+offset))
	}
}
