package thread

import "github.com/tilego/tilego/internal/ir"

// PairedFMA returns x·y + z for the two floats of kind k in each word.
func (b *Builder) PairedFMA(k ir.Kind, x, y, z *ir.Value) *ir.Value {
	return b.value(Intrinsic{Code: PairedFMA, Kind: k}, i32, x, y, z)
}

// PickBytes returns a word of the listed bytes, of which 0 to 3 are those of x and 4 to 7 those of y.
func (b *Builder) PickBytes(x, y *ir.Value, bytes [4]int) *ir.Value {
	return b.value(Intrinsic{Code: PickBytes}, i32, x, y, b.I32(bytes[0]|bytes[1]<<4|bytes[2]<<8|bytes[3]<<12))
}
