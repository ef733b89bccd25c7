package matmul_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

func TestVerifierHoldsOperandsToTheirPacking(t *testing.T) {
	packing := matmul.Plan(matmul.Product{Batch: 1, M: 4, K: 6, N: 8, Operand: ir.I8, Sum: ir.I32}, vec.AVX2())
	wider := packing
	wider.Block.Vectors = 2
	for _, c := range []struct {
		left, right ir.Kind
		packedFor   matmul.Packing
		want        string
	}{
		{ir.I16, ir.I16, packing, ""},
		{ir.I16, ir.I8, packing, "pack, 8 wide cannot turn [i8[6, 8]]"},
		{ir.I8, ir.I16, packing, "i16 dot products cannot turn [i8[4, 6]"},
		{ir.I16, ir.I16, wider, "not packed for this microkernel"},
	} {
		f := ir.NewFunc("f")
		b := ir.NewBuilder(f)
		left, right, acc := f.AddParam("", ir.Tile(c.left, 4, 6)), f.AddParam("", ir.Tile(c.right, 6, 8)), f.AddParam("", ir.Tile(ir.I32, 4, 8))
		packed := b.Value(ir.OpIntrinsic, right.Type, matmul.Pack{Packing: c.packedFor}, right)
		b.Value(ir.OpIntrinsic, acc.Type, matmul.Microkernel{Packing: packing}, left, packed, acc)
		if err := ir.Verify(f); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
