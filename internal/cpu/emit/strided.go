package emit

import (
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// loadStrided loads a vector whose lanes are stride bytes apart. A nil mask is true.
func loadStrided(b *builder, method plan.Method, k ir.Kind, first vec.Address, stride int, mask *ir.Value) *ir.Value {
	if mask != nil {
		method = method.Masked()
	}
	switch method {
	case plan.Contiguous:
		return b.Load(b.Vector(k), first, mask)
	case plan.Reversed:
		return reversed(b, b.Load(b.Vector(k), first.Plus((b.ISA.Lanes-1)*stride), nil))
	case plan.Interleaved:
		return loadInterleaved(b, k, first, stride/k.Bytes())
	case plan.Uniform:
		return b.Splat(b.Load(ir.Scalar(k), first, nil))
	}
	return b.Gather(k, laneAddresses(b, first, stride), mask)
}

// storeStrided stores a vector whose lanes are stride bytes apart. A nil mask is true.
func storeStrided(b *builder, method plan.Method, first vec.Address, stride int, x, mask *ir.Value) {
	if mask != nil {
		method = method.Masked()
	}
	switch method {
	case plan.Contiguous:
		b.Store(first, x, mask)
	case plan.Reversed:
		b.Store(first.Plus((b.ISA.Lanes-1)*stride), reversed(b, x), nil)
	case plan.Interleaved:
		storeInterleaved(b, first, stride/x.Type.Elem.Bytes(), x)
	default:
		b.Scatter(laneAddresses(b, first, stride), x, mask)
	}
}

// laneAddresses returns the addresses of lanes that are stride bytes apart.
func laneAddresses(b *builder, first vec.Address, stride int) vec.Address {
	first = b.offset(first, coord{v: first.Index}, max(first.Scale, 1))
	first.Index = b.steps(0, stride)
	return first
}

func reversed(b *builder, x *ir.Value) *ir.Value {
	return b.Shuffle(x, nil, func(lane int) int { return b.ISA.Lanes - 1 - lane })
}

// loadInterleaved loads every step-th element. It reads those between them too, but none past the last.
func loadInterleaved(b *builder, k ir.Kind, first vec.Address, step int) *ir.Value {
	lanes := b.ISA.Lanes
	x, place := b.Load(b.Vector(k), first, nil), func(lane int) int { return lane * step }
	for part := 1; part < step; part++ {
		start := min(part*lanes, (lanes-1)*(step-1))
		x = b.Shuffle(x, b.Load(b.Vector(k), first.Plus(start*k.Bytes()), nil), func(lane int) int {
			if lane*step < part*lanes {
				return place(lane)
			}
			return lanes + min(lane*step-start, lanes-1)
		})
		place = func(lane int) int { return lane }
	}
	return x
}

// storeInterleaved stores x to every step-th element.
func storeInterleaved(b *builder, first vec.Address, step int, x *ir.Value) {
	for start := 0; start < step*b.ISA.Lanes; start += b.ISA.Lanes {
		spaced := b.Shuffle(x, nil, func(lane int) int { return (start + lane) / step })
		b.Store(first.Plus(start*x.Type.Elem.Bytes()), spaced, b.lanesWhere(func(lane int) bool { return (start+lane)%step == 0 }))
	}
}
