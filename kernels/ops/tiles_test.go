package ops

import (
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// Operands that pass through registers would make the large tile spill.
func TestOnlyAlignedAttentionGetsTheLargeTile(t *testing.T) {
	storage, err := tilego.Zeros[tilego.F16](tilegotest.Open(t, "sim:sm_90"), 1<<18)
	if err != nil {
		t.Fatal(err)
	}
	view := func(offset, row, column int) *tilego.Tensor[tilego.F16] {
		x, err := storage.Strided(offset, []int{3, 128, 128}, []int{128 * row, row, column})
		if err != nil {
			t.Fatal(err)
		}
		return x
	}
	dense := view(0, 128, 1)
	for _, c := range []struct{ offset, row, column, want int }{{8, 136, 1, 128}, {1, 128, 1, 64}, {0, 129, 1, 64}, {0, 256, 2, 64}} {
		got := attentionTiles(dense, dense, view(c.offset, c.row, c.column), sizes{'h': 3, 'm': 128, 'n': 128, 'd': 128})
		if got.m != c.want {
			t.Errorf("%+v: a tile has %d queries", c, got.m)
		}
	}
}
