package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// stagedCopy is a value that has been written to shared memory for a dot. It can be used while its block is open.
type stagedCopy struct {
	stored
	block *ir.Block
}

// anyAxis lets a tile be contiguous along whichever axis is the cheapest to write.
const anyAxis = -1

// transposes returns the axis of op's result for each axis of its source, if it only reorders axes or adds and drops
// those of size 1.
func transposes(op *ir.Op) (axes []int, ok bool) {
	if op == nil || op.Code != ir.OpPermute && op.Code != ir.OpReshape || sourceBits(op) == nil {
		return nil, false
	}
	from, to, bits := shapeOf(op.Args[0]), shapeOf(op.Result()), sourceBits(op)
	axes = slices.Repeat([]int{anyAxis}, len(from))
	for axis, size := range to {
		if size == 1 {
			continue
		}
		source := slices.IndexFunc(layout.Span(0, len(from)), func(i int) bool { return from[i] > 1 && from.Start(i) == bits[to.Start(axis)] })
		if source < 0 || from[source] != size {
			return nil, false
		}
		axes[source] = axis
	}
	return axes, len(from) > 0
}

// arrives reports whether v is in shared memory from the start.
func (l *lowering) arrives(v *ir.Value) bool {
	if _, ok := transposes(v.Def); ok {
		return l.arrives(v.Def.Args[0])
	}
	_, ok := l.stored[v]
	return ok
}

// stage returns v in shared memory, contiguous along the given axis. What a loop does not change is written before it.
// If dirty, the caller must publish the writes.
func (l *lowering) stage(v *ir.Value, axis int) (s stored, dirty bool) {
	if axes, ok := transposes(v.Def); ok && (axis == anyAxis || slices.Contains(axes, axis)) {
		if axis != anyAxis {
			axis = slices.Index(axes, axis)
		}
		s, dirty = l.stage(v.Def.Args[0], axis)
		s.Shared, s.shape, s.Axis = s.Of(sourceBits(v.Def)), shapeOf(v), axes[s.Axis]
		return s, dirty
	}
	if s, ok := l.stored[v]; ok && (axis == anyAxis || axis == s.Axis) {
		return s, false
	}
	for _, c := range l.staged[v] {
		if l.isOpen(c.block) && (axis == anyAxis || axis == c.Axis) {
			return c.stored, false
		}
	}
	block, here := l.Block, l.Block
	if copies := l.copies[v.ID]; len(copies) > 0 && l.isOpen(copies[0].block) && l.before != nil && !l.frugal && bytesOf(v) <= l.target.SharedBytes/3 {
		if depth := slices.Index(l.open, copies[0].block); depth <= slices.Index(l.open, l.before) {
			block = l.open[max(depth, slices.Index(l.open, l.before))]
		}
	}
	l.at(block, func() {
		var t tile
		if old, ok := l.stored[v]; ok {
			t = l.tile(v, l.turning(old, axis))
		} else {
			t = l.home(v)
		}
		if axis == anyAxis {
			axis = contiguousAxis(t)
		}
		s = stored{Panels: layout.PanelsOf(t.shape, axis, sizeOf(v.Type)), shape: t.shape, element: v.Type.Element()}
		if axis != contiguousAxis(t) && !l.target.MatrixLoad {
			s.Shared = s.Folded()
		}
		s.buffer = l.claim(bytesOf(v), panelAlignment)
		s.addr = s.buffer.addr
		l.write(s, t, nil, nil)
		if block != here {
			l.publish()
		}
	})
	l.staged[v] = append(l.staged[v], stagedCopy{s, block})
	return s, block == here
}

// turning returns the layout in which to rewrite s so that it is contiguous along another axis. Each thread takes blocks
// that are vectors both ways, and neighbouring lanes differ along both axes, which spreads them over the banks.
func (d device) turning(s stored, axis int) layout.Layout {
	const side = 2
	from, to := s.shape.Axis(s.Axis), s.shape.Axis(axis)
	var order []int
	for i := range max(len(from), len(to)) {
		order = slices.Concat(order, to[min(i, len(to)):min(i+1, len(to))], from[min(i, len(from)):min(i+1, len(from))])
	}
	order = append(order, layout.Without(layout.Span(0, s.shape.Bits()), order)...)
	return d.machine.Blocked(order, min(2*side, max(len(order)-d.machine.Lanes-d.machine.Warps, 0)))
}

// panelAlignment is the period of the widest swizzle.
const panelAlignment = 1024

// contiguousAxis returns the axis along which a thread, or else a warp, has neighbours.
func contiguousAxis(t tile) int {
	for _, bit := range slices.Concat(t.Regs[:min(len(t.Regs), 1)], t.Lanes) {
		for axis, size := range t.shape {
			if size > 1 && bit == t.shape.Start(axis) {
				return axis
			}
		}
	}
	return len(t.shape) - 1
}

// publish lets every thread and matrix unit see what has been staged.
func (l *lowering) publish() {
	if len(l.target.GroupMatrices) > 0 {
		l.FenceProxy()
	}
	l.barrier()
}

// inRegisters reports whether v can be had in a layout without shared memory.
func (l *lowering) inRegisters(v *ir.Value, in layout.Layout) bool {
	return !l.arrives(v) && (!l.plan.needsClass(v) || l.plan.layoutOf(v).SameThreads(in))
}
