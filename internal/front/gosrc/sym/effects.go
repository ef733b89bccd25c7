package sym

import (
	"github.com/tilego/tilego/internal/ir"
)

// EffectsOf returns all the effects of some ops.
func EffectsOf(ops []*ir.Op) (effects ir.Effects) {
	for _, op := range ops {
		effects |= op.Effects()
	}
	return effects
}

// IsHarmless reports whether a block may run where the source would skip it: it has no effect, cannot fail, and ends.
func IsHarmless(block *ir.Block) bool { return EffectsOf(block.Ops) == 0 && !MayFail(block) }

// MayFail reports whether a block might never end, or be stopped by a check.
func MayFail(block *ir.Block) bool {
	for op := range block.All() {
		if op.Code == ir.OpWhile || op.Code == ir.OpGather || op.MayDivideByZero() {
			return true
		}
	}
	return false
}
