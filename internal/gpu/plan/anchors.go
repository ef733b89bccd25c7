package plan

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// anchor is an op's wish for the layout of some tiles.
type anchor struct {
	values []*ir.Value
	rank   [3]int // the greatest goes first
	choose func() layout.Layout
}

// Layouts returns the layout that each value would have if the kernel were planned as it stands.
func Layouts(k *Kernel) func(*ir.Value) layout.Layout {
	return assignLayouts(k, productsOf(k.Func, k.Config)).of
}

// assignLayouts lets dots choose first and then accesses, from the largest down. It sets the Acc of each dot.
func assignLayouts(k *Kernel, dots map[*ir.Op]*Dot) *layouts {
	l := classesOf(k.Func, k.Machine)
	wholeRows := reusesRows(k.Func, l)
	boundRuns(k, l, k.Func.Body, 1)
	var anchors []anchor
	for op := range k.Func.All() {
		if d := dots[op]; d != nil {
			d.Acc = accumulatorLayout(k.Machine, op, d, wholeRows)
			wishForDepth(k, l, op, d)
			anchors = append(anchors, anchor{op.Results, [3]int{1, op.Result().Type.Shape.Size()}, func() layout.Layout { return d.Acc }})
			anchors = append(anchors, blockAnchors(k, op, d)...)
			anchors = append(anchors, turnedAnchors(op, d)...)
			anchors = append(anchors, spreadAnchors(op, d)...)
		}
		if op.Code.IsAccess() && op.Args[0].Type.Shape.Rank() > 0 {
			anchors = append(anchors, accessAnchor(k, l, op))
		}
		if async.Is(op, async.RingRead) {
			anchors = append(anchors, ringAnchor(k, l, op, dots))
		}
		if async.Is(op, async.Shift) {
			anchors = append(anchors, shiftAnchor(k, op))
		}
		anchors = appendPlain(anchors, l, op.Results)
		for _, block := range op.Blocks {
			anchors = appendPlain(anchors, l, block.Params)
		}
	}
	slices.SortStableFunc(anchors, func(a, b anchor) int { return slices.Compare(b.rank[:], a.rank[:]) })
	for _, a := range anchors {
		if slices.ContainsFunc(a.values, l.undecided) {
			chosen := a.choose()
			for _, v := range a.values {
				l.decide(v, chosen)
			}
		}
	}
	return l
}

// turnedAnchors wishes to work out the left operand of a dot that is done as its transpose in fragments, which is what
// it was turned for. That goes before the wishes of accesses of its size.
func turnedAnchors(dot *ir.Op, d *Dot) []anchor {
	v := dot.Args[0]
	source, turned := layout.Untransposed(v), layout.Untransposed(dot.Args[2]) != dot.Args[2]
	if d.Way != GroupMMA || !turned || source == v || source.Def == nil || !source.Def.Code.IsElementwise() {
		return nil
	}
	return []anchor{{dot.Args[:1], [3]int{0, v.Type.Shape.Size(), math.MaxInt}, func() layout.Layout { return fragmentLayout(dot, d, 0) }}}
}

// spreadAnchors wishes to work out in fragments a left operand that is unpacked from a smaller tile in a ring, as quantised
// weights are. A ring can be read in any layout, so nothing is then converted.
func spreadAnchors(dot *ir.Op, d *Dot) []anchor {
	v := dot.Args[0]
	for v.Is(ir.OpPermute) || v.Is(ir.OpReshape) {
		v = v.Def.Args[0]
	}
	if d.Way != GroupMMA && d.Way != WarpMMA || v.Def == nil || !v.Def.Code.IsElementwise() || !spreadsRing(v, maxSpreadOps) {
		return nil
	}
	return []anchor{{dot.Args[:1], [3]int{0, v.Type.Shape.Size(), math.MaxInt}, func() layout.Layout { return fragmentLayout(dot, d, 0) }}}
}

const maxSpreadOps = 32

// spreadsRing reports whether at most so many ops, each taking the one before as its first argument, make v from integers in a ring,
// which they broadcast and then reshape, perhaps more than once.
func spreadsRing(v *ir.Value, ops int) bool {
	switch op := v.Def; {
	case op == nil || ops == 0 || len(op.Args) == 0:
		return false
	case op.Code == ir.OpReshape && op.Args[0].Is(ir.OpBroadcast):
		source := op.Args[0].Def.Args[0]
		for source.Is(ir.OpReshape) {
			source = source.Def.Args[0]
		}
		return !source.Type.Elem.IsFloat() && (async.Is(source.Def, async.RingRead) || spreadsRing(source, ops-1))
	}
	return (v.Def.Code.IsElementwise() || v.Is(ir.OpReshape) && !v.Type.Elem.IsFloat()) && spreadsRing(v.Def.Args[0], ops-1)
}

// appendPlain adds the last resort of tiles that nothing else decides.
func appendPlain(anchors []anchor, l *layouts, values []*ir.Value) []anchor {
	for _, v := range values {
		if l.needsClass(v) {
			anchors = append(anchors, anchor{[]*ir.Value{v}, [3]int{0, v.Type.Shape.Size()}, func() layout.Layout { return l.of(v) }})
		}
	}
	return anchors
}

// accessAnchor wishes for a layout that one of the access's tiles has already, if that suits it, or else for a coalesced one.
func accessAnchor(k *Kernel, l *layouts, op *ir.Op) anchor {
	p, values := patternOf(k, op), slices.Concat(op.Results, op.Args)
	return anchor{values, [3]int{0, op.Args[0].Type.Shape.Size(), 1 + min(p.run, 1) + p.vector}, func() layout.Layout {
		for _, v := range values {
			if l.needsClass(v) && !l.undecided(v) && p.suits(l.of(v)) {
				return l.of(v)
			}
		}
		return p.coalescedFor(l.class(accessed(op)), k.Machine)
	}}
}

// ringAnchor wishes to read a ring's tile, for arithmetic, without bank conflicts: as the fragments of the dot that takes
// the outcome, which then needs no second pass through shared memory, or else in vectors along its contiguous axis.
func ringAnchor(k *Kernel, l *layouts, read *ir.Op, dots map[*ir.Op]*Dot) anchor {
	v, size := read.Result(), layout.ElementBytes(read.Result().Type)
	p := &pattern{shape: layout.ShapeOf(v), size: size, axis: async.Of(read).Axis}
	p.run = len(p.shape.Axis(p.axis))
	p.vector = min(p.run, layout.Log(k.Target.VectorBytes/size))
	return anchor{read.Results, [3]int{0, v.Type.Shape.Size(), 1 + min(p.run, 1) + p.vector}, func() layout.Layout {
		for op := range k.Func.All() {
			d := dots[op]
			if d == nil || d.Way != GroupMMA && d.Way != WarpMMA || !k.Target.MatrixLoad || size < 2 || l.class(op.Args[0]) != l.class(v) {
				continue
			}
			if fragments := fragmentLayout(op, d, 0); fragments.Copies() == 0 && !inRing(op.Args[0]) {
				return fragments
			}
		}
		return p.coalescedFor(l.class(v), k.Machine)
	}}
}

// reusesRows reports whether the rows of some dot's result are reduced or multiplied again, so that a warp should hold whole rows.
func reusesRows(f *ir.Func, l *layouts) bool {
	products := map[*node]bool{}
	for op := range f.All() {
		if op.Code == ir.OpDot {
			products[l.class(op.Result())] = true
		}
	}
	for op := range f.All() {
		alongRows := op.Code == ir.OpReduce && op.Axis() == op.Args[0].Type.Shape.Rank()-1
		if (op.Code == ir.OpDot || alongRows) && products[l.class(op.Args[0])] {
			return true
		}
	}
	return false
}

// wishForDepth marks the tiles that a dot will have to write to shared memory along its depth, or in padded lines.
func wishForDepth(k *Kernel, l *layouts, dot *ir.Op, d *Dot) {
	if d.Way != Cooperative && (d.Way != WarpMMA || k.Target.MatrixLoad) {
		return
	}
	for side, v := range dot.Args[:2] {
		axis := v.Type.Shape.Rank() - 1 - side
		for axes, ok := layout.Transposition(v.Def); ok && slices.Contains(axes, axis); axes, ok = layout.Transposition(v.Def) {
			v, axis = v.Def.Args[0], slices.Index(axes, axis)
		}
		switch {
		case !l.needsClass(v):
		case d.Way == Cooperative:
			l.class(v).deep = neighbouringLines(layout.ShapeOf(v))
		case !readsAcross(k.Target, v):
			bits := layout.ShapeOf(v).Axis(axis)
			l.class(v).deep = bits[:min(len(bits), layout.Log(8/layout.ElementBytes(v.Type)))]
		}
	}
}

// neighbouringLines returns the bits that count four lines, whichever axis those lie along. With these in one thread,
// the short lines that a warp writes at once are four apart, and the padding puts them in different banks.
func neighbouringLines(shape layout.Shape) (bits []int) {
	for axis := len(shape) - 2; axis < len(shape); axis++ {
		along := shape.Axis(axis)
		bits = append(bits, along[:min(len(along), 2)]...)
	}
	return bits
}
