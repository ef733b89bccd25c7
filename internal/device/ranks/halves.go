//go:build !tilego_nogpu

package ranks

import (
	"encoding/binary"
	"math"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// widen converts floats of 16 bits to float32.
func widen(dst, src []byte, kind ir.Kind) {
	for i := range len(src) / 2 {
		half := binary.LittleEndian.Uint16(src[2*i:])
		bits := uint32(half) << 16
		if kind == ir.F16 {
			bits = math.Float32bits(float32(scalar.ToFloat(kind, uint64(half))))
		}
		binary.LittleEndian.PutUint32(dst[4*i:], bits)
	}
}

// narrow rounds float32 to floats of 16 bits.
func narrow(dst, src []byte, kind ir.Kind) {
	for i := range len(dst) / 2 {
		bits := binary.LittleEndian.Uint32(src[4*i:])
		half := uint16((bits + 0x7fff + bits>>16&1) >> 16)
		if x := float64(math.Float32frombits(bits)); kind == ir.F16 || math.IsNaN(x) {
			half = uint16(scalar.FromFloat(kind, x))
		}
		binary.LittleEndian.PutUint16(dst[2*i:], half)
	}
}
