package pipeline

import (
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// OrderCopies makes full barriers of those flagged [ir.Tiling] that a pass has copied with their stores, as [Rotate] does. Each
// copy of a store gets a layout of its own, so another warp may have written an element before.
func OrderCopies(f *ir.Func) {
	seen := map[diag.Pos]*ir.Op{}
	for op := range f.All() {
		if op.Code != ir.OpBarrier || !op.Has(ir.Tiling) {
			continue
		}
		if other := seen[op.Pos]; other != nil {
			other.Flags &^= ir.Tiling
			op.Flags &^= ir.Tiling
		}
		seen[op.Pos] = op
	}
}
