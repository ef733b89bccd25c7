package conformance

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/format/safetensors"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/tool/replay"
)

// computeOnSubnormals are the launches that a Vulkan driver cannot reproduce if it lacks shaderDenormPreserveFloat32 or
// shaderDenormPreserveFloat64, as lavapipe does.
var computeOnSubnormals = []string{
	"language/cast-bf16-to-floats", "language/cast-f32-to-floats", "language/cast-f64-to-floats",
	"language/float-arith-compare-f32", "language/float-arith-compare-f64",
}

// judgeFlushed shows that subnormals are all that is wrong: without them, the device agrees with the interpreter.
func judgeFlushed(t *testing.T, dev *device.Device, f *launch.File, source bool, options device.Options) error {
	reference, err := device.Open("interp")
	if err != nil {
		return err
	}
	defer reference.Close()
	flush(f.Before)
	f.After, err = replay.Run(t.Context(), f, reference, source, options)
	if err != nil {
		return err
	}
	got, err := replay.Run(t.Context(), f, dev, source, options)
	if err != nil {
		return err
	}
	flush(f.After)
	flush(got)
	return f.Judge(got)
}

// flush turns the subnormals of f32, bf16 and f64 into zeros of their sign.
func flush(tensors []safetensors.Tensor) {
	least := map[ir.Kind]float64{ir.BF16: 0x1p-126, ir.F32: 0x1p-126, ir.F64: 0x1p-1022}
	for _, tensor := range tensors {
		k := tensor.Elem.Kind
		for element := range slices.Chunk(tensor.Data, k.Bytes()) {
			var word [8]byte
			copy(word[:], element)
			if least[k] > 0 && math.Abs(scalar.ToFloat(k, binary.LittleEndian.Uint64(word[:]))) < least[k] {
				clear(element[:len(element)-1])
				element[len(element)-1] &= 0x80
			}
		}
	}
}
