package plan

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// sectorBytes is the least that a warp should take from one place in global memory.
const sectorBytes = 32

// pattern is what is known of how an access lies in global memory.
type pattern struct {
	shape  layout.Shape
	elem   ir.Kind
	size   int    // of an element
	axis   int    // along which elements are most likely to be neighbours
	run    int    // how many bits of that axis are known to count through neighbours
	vector int    // and how many of those one instruction can cover
	narrow Reason // why that is less than the target's widest access
}

func patternOf(k *Kernel, op *ir.Op) *pattern {
	if p, ok := k.patterns[op]; ok {
		return p
	}
	address := op.Args[0].Type
	p := &pattern{shape: address.Shape.Dims(), elem: address.Pointee, size: address.Pointee.Bytes(), axis: address.Shape.Rank() - 1}
	if len(p.shape) == 0 {
		return p
	}
	p.vector = layout.Log(max(k.Target.VectorBytes/p.size, 1))
	if op.IsViewAccess() {
		p.fitView(k, op.ViewAccess())
	} else {
		p.fitPointers(k, op)
	}
	length := p.shape[p.axis]
	p.limit(k, int64(length&-length), func() Reason {
		return Because("the tile's rows of %d %v are no multiple of %d bytes", length, p.elem, k.Target.VectorBytes)
	})
	if op.Code == ir.OpAtomic || op.Code == ir.OpCAS {
		p.vector = min(p.vector, layout.Log(atomicWidth(k, op)))
	}
	k.patterns[op] = p
	return p
}

// ContiguousAxis returns the axis of an access's tile along which elements are most likely to be neighbours, or −1 for a scalar.
func ContiguousAxis(k *Kernel, op *ir.Op) int { return patternOf(k, op).axis }

// limit keeps a vector to the given number of elements. The first reason that narrows it is the one to be told.
func (p *pattern) limit(k *Kernel, elements int64, why func() Reason) {
	if elements*int64(p.size) < int64(k.Target.VectorBytes) {
		p.vector = min(p.vector, layout.Log(int(max(elements, 1))))
		p.narrow = cmp.Or(p.narrow, why())
	}
}

// atomicWidth returns how many neighbours one instruction of an atomic could update.
func atomicWidth(k *Kernel, op *ir.Op) int {
	if op.Code != ir.OpAtomic || op.Attr.(ir.Atomic).Update != ir.Add || k.Uses[op.Result().ID] > 0 {
		return 1
	}
	return k.Target.AtomicAddWidth(op.Result().Type.Elem)
}

func (p *pattern) fitPointers(k *Kernel, op *ir.Op) {
	pointers, mask := op.Args[0], op.Mask()
	for axis, run := range k.Facts.Of(pointers).Contiguity {
		if bits := layout.Log(int(run)); bits > 0 && bits >= p.run || p.run == 0 && p.shape[axis] > 1 {
			p.axis, p.run = axis, bits
		}
	}
	p.limit(k, 1<<p.run, p.shortRun)
	if op.Has(ir.Overhangs) {
		return
	}
	aligned := 1 << p.vector
	for aligned > 1 && k.Facts.DivisibilityAt(pointers, p.axis, aligned) < int64(aligned*p.size) {
		aligned /= 2
	}
	p.limit(k, int64(aligned), func() Reason {
		return Because("the rows of addresses are not known to start at multiples of %d bytes", k.Target.VectorBytes)
	})
	p.limit(k, k.Facts.Of(mask).Constancy[p.axis], func() Reason {
		return Because("the mask is not known to change only at multiples of %d elements", k.Target.VectorBytes/p.size)
	})
}

func (p *pattern) fitView(k *Kernel, a ir.ViewAccess) {
	for axis, length := range p.shape {
		switch {
		case length > 1 && a.HasUnitStride(axis):
			p.axis, p.run = axis, layout.Log(length)
		case length > 1 && p.run == 0:
			p.axis = axis
		}
	}
	p.limit(k, 1<<p.run, p.shortRun)
	for axis, stride := range a.Strides {
		own, step := axis-a.Leading(), k.divisor(stride)
		if own == p.axis {
			continue
		}
		if own < 0 || p.shape[own] == 1 {
			step *= k.divisor(a.Offsets[axis])
		}
		p.limit(k, step, func() Reason { return p.unalignedRows(k, stride, "start") })
	}
	inner := a.Leading() + p.axis
	if !a.Inside.Has(inner) {
		p.limit(k, k.divisor(a.Sizes[inner]), func() Reason { return p.unalignedRows(k, a.Sizes[inner], "end") })
	}
	p.limit(k, k.divisor(a.Base)/int64(p.size), func() Reason { return unalignedBase(k, a.Base) })
	p.limit(k, k.divisor(a.Offsets[inner]), func() Reason { return unalignedOffset(k) })
}

// Reasons that several ways share.
const (
	throughPointers Reason = "it goes through pointers, and no loop of the kernel has needed TMA for those"
	notContiguous   Reason = "its elements are not known to be neighbours in memory along any axis"
	notAMatrix      Reason = "its tile is no matrix whose sizes are powers of two"
)

func (p *pattern) shortRun() Reason {
	if p.run == 0 {
		return notContiguous
	}
	return Because("its elements are known to be neighbours in memory only %d at a time", 1<<p.run)
}

// unalignedRows is the reason for a stride or a size of n elements that is not known to be a multiple of a vector.
func (p *pattern) unalignedRows(k *Kernel, n *ir.Value, edge string) Reason {
	if length, ok := k.quote(n); ok && length*int64(p.size)%int64(k.Target.VectorBytes) != 0 {
		return Because("rows of %d %v do not %s at multiples of %d bytes", length, p.elem, edge, k.Target.VectorBytes)
	}
	return Because("its rows of %v are not known to %s at multiples of %d bytes", p.elem, edge, k.Target.VectorBytes)
}

func unalignedBase(k *Kernel, base *ir.Value) Reason {
	return Because("%s is not known to start at a multiple of %d bytes", cmp.Or(base.Name, "the tensor"), k.Target.VectorBytes)
}

func unalignedOffset(k *Kernel) Reason {
	return Because("the tile is not known to start a multiple of %d bytes into its rows", k.Target.VectorBytes)
}

// coalesced returns the layout in which a warp's lanes take neighbouring vectors. Warps keep to rows of their own where
// there are enough, so that work along a row needs no barrier.
func (p *pattern) coalesced(m layout.Machine) layout.Layout {
	order := p.shape.Order(p.axis)
	vector := min(p.vector, max(len(order)-m.Lanes-m.Warps, layout.Log(max(4/p.size, 1))))
	if first := vector + m.Lanes; first < len(order) {
		across := layout.Without(order[first:], p.shape.Axis(p.axis))
		across = across[:min(len(across), m.Warps)]
		order = slices.Concat(order[:first], across, layout.Without(order[first:], across))
	}
	return m.Blocked(order, vector)
}

// coalescedLike is coalesced, but leaves each element in the warp that has it in another layout, if whole lines of the cache are.
func (p *pattern) coalescedLike(in layout.Layout, m layout.Machine) layout.Layout {
	order := layout.Without(p.shape.Order(p.axis), in.Warps)
	line := p.shape.Axis(p.axis)[:min(p.run, layout.Log(4*sectorBytes/p.size))]
	if in.Copies() != 0 || len(layout.Without(line, in.Warps)) < len(line) || len(order) < m.Lanes+p.vector {
		return p.coalesced(m)
	}
	like := layout.Machine{Lanes: m.Lanes}.Blocked(slices.Concat(line, layout.Without(in.Lanes, line), layout.Without(order, line, in.Lanes)), p.vector)
	like.Warps = in.Warps
	return like
}

// coalescedWith is coalesced with more bits in each thread, as far as it has registers for them. A thread that holds a
// block can transpose it on its way to shared memory.
func (p *pattern) coalescedWith(bits []int, m layout.Machine) layout.Layout {
	order := p.shape.Order(p.axis)
	spare := len(order) - m.Lanes - m.Warps - p.vector
	bits = layout.Without(bits, p.shape.Axis(p.axis))
	if len(bits) == 0 || spare <= 0 {
		return p.coalesced(m)
	}
	bits = bits[:min(len(bits), spare)]
	return m.Blocked(slices.Concat(order[:p.vector], bits, layout.Without(order[p.vector:], bits)), p.vector+len(bits))
}

// vectorIn returns the bits of registers that one instruction can cover.
func (p *pattern) vectorIn(in layout.Layout) []int {
	if p.vector == 0 {
		return nil
	}
	return in.Vector(p.shape.Axis(p.axis), 1<<p.vector)
}

// suits reports whether an access in a layout wastes too little to be worth a conversion.
func (p *pattern) suits(in layout.Layout) bool {
	if p.run == 0 || in.Len() <= 2 {
		return true
	}
	bits, n := p.shape.Axis(p.axis)[:p.run], len(p.vectorIn(in))
	for p.size<<n >= sectorBytes/2 && n < len(bits) && slices.Contains(in.Regs, bits[n]) && slices.Contains(in.Lanes, bits[min(n+1, len(bits)-1)]) {
		n++ // two instructions share each sector
	}
	for n < len(bits) && slices.Contains(in.Lanes, bits[n]) {
		n++
	}
	return n == len(bits) || p.size<<n >= sectorBytes
}

// PaddingRefusal says why a load cannot be done by hardware that gives zeros where it reads nothing.
func PaddingRefusal(load *ir.Op) Reason {
	if !load.Fill().IsZero() {
		return "it is padded with something other than zero"
	}
	return ""
}
