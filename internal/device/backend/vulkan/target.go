package vulkan

import (
	"math/bits"
	"slices"

	driver "github.com/tilego/tilego/internal/device/driver/vulkan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// targetOf describes a card as its driver does.
func targetOf(card driver.Card) *target.Target {
	t, has := target.Vulkan(), card.Has
	t.WarpSize, t.MaxThreads, t.SharedBytes = card.SubgroupSize, min(card.MaxThreads, t.MaxThreads), card.SharedBytes
	t.SharedPerCore, t.SlowCompiler = 2*card.SharedBytes, card.Software
	floats := func(offered [3]bool) (kinds []ir.Kind) {
		for i, k := range []ir.Kind{ir.F16, ir.F32, ir.F64} {
			if offered[i] {
				kinds = append(kinds, k)
			}
		}
		return kinds
	}
	t.SPIRV = &target.SPIRV{
		ParamBytes: card.PushBytes, Float64: has[driver.Float64], Atomics64: has[driver.Atomics64],
		Global8: has[driver.Storage8], Global16: has[driver.Storage16],
		SharedViews:  has[driver.SharedViews] && has[driver.SharedViews8] && has[driver.SharedViews16],
		OrdersZeros:  card.Vendor == driver.NVIDIA, // Vulkan does not demand it, and only these have been tested
		KeepSpecials: floats(card.KeepSpecials), KeepSubnormals: floats(card.KeepSubnormals), RoundToEven: floats(card.RoundToEven),
	}
	switch {
	case has[driver.FMA32] && (has[driver.FMA64] || !has[driver.Float64]):
		t.SPIRV.FMA = target.FMAGuaranteed
	case card.Software:
		t.SPIRV.FMA = target.FMASplit
	}
	t.SPIRV.LoadsInIdleBranches = card.Software
	// Where its vectors are wider than the processor's, lavapipe gets ties wrong.
	t.Arithmetic.NoRounding = card.Software
	// A conversion that may truncate, or lose subnormals, is better done on the bits.
	if !has[driver.Float16] || !card.RoundToEven[0] || !card.KeepSubnormals[0] {
		t.Arithmetic.Converted = nil
	}
	if has[driver.AtomicAdd32] {
		t.Arithmetic.AtomicAdd = append(t.Arithmetic.AtomicAdd, ir.F32)
	}
	if has[driver.AtomicAdd64] {
		t.Arithmetic.AtomicAdd = append(t.Arithmetic.AtomicAdd, ir.F64)
	}
	t.Cooperative = cooperativeProducts(card)
	return t
}

// cooperativeProducts returns the card's products that a dot can use, the largest first.
func cooperativeProducts(card driver.Card) (products []target.Product) {
	forms := map[[2]driver.Component]struct {
		operand, sum ir.Kind
		usable       bool
	}{
		{driver.F16, driver.F32}:  {ir.F16, ir.F32, card.Has[driver.Float16]},
		{driver.BF16, driver.F32}: {ir.BF16, ir.F32, card.Has[driver.BFloat16] && card.Has[driver.BFloat16Dot]},
		{driver.I8, driver.I32}:   {ir.I8, ir.I32, card.Has[driver.Int8]},
	}
	for _, m := range card.Matrices {
		form := forms[[2]driver.Component{m.A, m.C}]
		p := target.Product{M: int(m.M), N: int(m.N), K: int(m.K), A: form.operand, B: form.operand, C: form.sum}
		regular := bits.OnesCount(uint(p.M*p.N*p.K)) == 1 && min(p.M, p.N, p.K) >= 4 && p.M*p.N >= card.SubgroupSize
		// Lavapipe also offers its products to subgroups wider than their rows, and then crashes on them.
		if form.usable && m.A == m.B && m.C == m.Result && regular && (!card.Software || p.M == card.SubgroupSize) {
			products = append(products, p)
		}
	}
	slices.SortStableFunc(products, func(a, b target.Product) int { return b.M*b.N*b.K - a.M*a.N*a.K })
	return products
}
