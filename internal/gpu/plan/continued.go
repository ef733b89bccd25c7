package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Continues reports whether an asynchronous dot may add to the sum of the one before without waiting for it, given how
// often values are used. The one before must not read a tile as it was loaded, for its wait is what frees a ring's slot.
func Continues(c Config, dot *ir.Op, uses []int) bool {
	if !IsAsyncDot(c, dot) || dot.Args[2].Def == nil {
		return false
	}
	before := dot.Args[2].Def
	loaded := func(v *ir.Value) bool {
		def := layout.Untransposed(v).Def
		return def == nil || def.IsLoad() || inRing(v)
	}
	return IsAsyncDot(c, before) && uses[before.Result().ID] == 1 && !slices.ContainsFunc(before.Args[:2], loaded) &&
		productOf(c, before).Product == productOf(c, dot).Product
}
