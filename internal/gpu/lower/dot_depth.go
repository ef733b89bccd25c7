package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// This file feeds a warp's products on targets that cannot load whole fragments. It rests on one freedom: a sum may take
// its terms in any order, so an instruction's K may stand for any bits of a dot's depth, if for the same in A and in B.

// depthBases returns the bases of a fragment of A, or of B if side is 1, that run along K.
func depthBases(bases [][2]int, side int) (steps []int) {
	for _, base := range bases {
		if base[1-side] != 0 {
			steps = append(steps, base[1-side])
		}
	}
	return steps
}

// fittedTo returns p with K spread over the dot's depth so that A can stay where an earlier dot has left it, or else so
// that a lane has a whole vector to load.
func (p warpProduct) fittedTo(l *lowering, op *ir.Op) warpProduct {
	byLanes, a := depthBases(p.FragA.Lanes, 0), matrixOf(op.Args[0])
	if p.target.MatrixLoad || len(byLanes) == 0 || !slices.Equal(byLanes, depthBases(p.FragB.Lanes, 1)) {
		return p
	}
	first := min(layout.Log(p.target.VectorBytes/p.A.Bytes()), len(a.cols)-len(byLanes))
	lanes := layout.Span(first, first+len(byLanes))
	if v := op.Args[0]; l.plan.needsClass(v) && !l.arrives(v) {
		if held, ok := a.depthInLanes(l.plan.layoutOf(v), p.FragA); ok {
			lanes = held
		}
	}
	steps := map[int]int{0: 0}
	bits := slices.Concat(lanes, layout.Without(layout.Span(0, len(a.cols)), lanes))
	for i, step := range slices.Concat(byLanes, depthBases(p.FragA.Elements, 0)) {
		steps[step] = 1 << bits[i]
	}
	spread := func(bases [][2]int, side int) [][2]int {
		bases = slices.Clone(bases)
		for i := range bases {
			bases[i][1-side] = steps[bases[i][1-side]]
		}
		return bases
	}
	p.FragA = target.Fragment{Elements: spread(p.FragA.Elements, 0), Lanes: spread(p.FragA.Lanes, 0)}
	p.FragB = target.Fragment{Elements: spread(p.FragB.Elements, 1), Lanes: spread(p.FragB.Lanes, 1)}
	return p
}

// depthInLanes returns which of m's columns' bits a layout has in lanes, if its lanes are otherwise those of f.
func (m matrix) depthInLanes(in layout.Layout, f target.Fragment) (bits []int, ok bool) {
	for i, bit := range m.bitsOf(f.Lanes) {
		if held := slices.Index(m.cols, in.Lanes[i]); f.Lanes[i][1] != 0 && held >= 0 {
			bits = append(bits, held)
		} else if f.Lanes[i][1] != 0 || bit != in.Lanes[i] {
			return nil, false
		}
	}
	return bits, true
}

// depthMask returns the bits of the depth that one instruction sums over.
func (p warpProduct) depthMask() (mask int) {
	for _, step := range depthBases(slices.Concat(p.FragA.Elements, p.FragA.Lanes), 0) {
		mask |= step
	}
	return mask
}

// readsAcross reports whether fragments come quickly from a tile that is not contiguous along the depth.
func (d device) readsAcross(v *ir.Value) bool {
	size := sizeOf(v.Type)
	return size >= 4 || size == 2 && (d.target.MatrixLoad || d.target.TransposedLoad)
}

// noteDepths marks the tiles that a dot will have to write along its depth, or in padded lines.
func (p *plan) noteDepths(dot *ir.Op) {
	_, cooperative := p.productOf(dot).(cooperativeProduct)
	if _, ok := p.productOf(dot).(warpProduct); !cooperative && (!ok || p.target.MatrixLoad) {
		return
	}
	for side, v := range dot.Args[:2] {
		axis := v.Type.Shape.Rank() - 1 - side
		for axes, ok := transposes(v.Def); ok && slices.Contains(axes, axis); axes, ok = transposes(v.Def) {
			v, axis = v.Def.Args[0], slices.Index(axes, axis)
		}
		switch {
		case !p.needsClass(v):
		case cooperative:
			p.class(v).deep = neighbouringLines(shapeOf(v))
		case !p.readsAcross(v):
			bits := shapeOf(v).Axis(axis)
			p.class(v).deep = bits[:min(len(bits), layout.Log(8/sizeOf(v.Type)))]
		}
	}
}

// coalescedWith is coalesced with more bits in each thread, as far as it has registers for them. A thread that holds a
// block can transpose it on its way to shared memory.
func (p pattern) coalescedWith(bits []int, m layout.Machine) layout.Layout {
	order := p.shape.Order(p.axis)
	spare := len(order) - m.Lanes - m.Warps - p.vector
	if bits = layout.Without(bits, p.shape.Axis(p.axis)); len(bits) == 0 || spare <= 0 {
		return p.coalesced(m)
	}
	bits = bits[:min(len(bits), spare)]
	return m.Blocked(slices.Concat(order[:p.vector], bits, layout.Without(order[p.vector:], bits)), p.vector+len(bits))
}

// columnMove fits transposed loads to a layout whose first lanes count through neighbouring elements.
func columnMove(s stored, in layout.Layout) (m move, ok bool) {
	run := s.Run(2)
	rows := slices.DeleteFunc(slices.Clone(in.Regs), func(bit int) bool { return s.Shared[bit] == 0 })
	if sizeOf(s.element) != 2 || len(run) < 2 || len(rows) < 2 || !slices.Equal(in.Lanes[:2], run[:2]) {
		return m, false
	}
	return move{group: rows[:2], threads: s.Of(slices.Concat(in.Lanes[2:4], rows[:2], in.Lanes[4:], in.Warps)), columns: true}, true
}

// tileRegisters returns how many of a thread's registers tiles can have around a dot. Where lanes hold copies of each
// other's operands, fragments take twice the room.
func tileRegisters(t *target.Target) int {
	if len(t.Matrices) > 0 && slices.Contains(t.Matrices[0].FragA.Lanes, [2]int{}) {
		return t.MaxRegisters * 3 / 5
	}
	return t.MaxRegisters
}

// spareRegisters returns how many of a thread's registers can hold the tiles of a loop's next trip.
func (d device) spareRegisters(loop *ir.Op) int {
	most := d.target.MaxRegisters
	spare := tileRegisters(d.target) - most/6
	for _, op := range loop.Blocks[0].Ops {
		if op.Code == ir.OpDot {
			spare -= bytesOf(op.Result()) / 4 / d.threads()
		}
	}
	return min(spare, most/4)
}
