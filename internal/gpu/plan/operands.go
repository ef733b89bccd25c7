package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Source is where a dot takes an operand from.
type Source uint8

// The sources. An operand that is to come from shared memory and is not in a ring is first staged: written there.
const (
	FromRegisters Source = iota // the threads hold its fragments already
	FromShared                  // the threads read what they need from shared memory
	ByDescriptor                // the instruction reads shared memory by itself
)

// AnyAxis lets a staged tile be contiguous along whichever axis is the cheapest to write.
const AnyAxis = layout.None

// Operand says how a dot gets its left or its right operand.
type Operand struct {
	Source Source
	Layout layout.Layout // of the fragments, for a matrix instruction that takes registers
	Axis   int           // along which it must be contiguous in shared memory, or AnyAxis
	Hoist  bool          // if a loop does not change it, it is staged once, before the loop
}

// unrolledProducts bounds the multiplications in one iteration of a scalar dot's loop.
const unrolledProducts = 512

// feedDot completes a dot's record, once the layouts of its operands are known.
func feedDot(k *Kernel, l *layouts, dot *ir.Op, d *Dot, frugal bool) {
	depth := Depth(dot)
	switch d.Way {
	case Scalar:
		d.Step, d.Fused = min(depth&-depth, max(unrolledProducts/d.Acc.Len(), 1)), dot.Result().Type.Elem.IsFloat() && !k.Target.EmulatesFMA()
		if k.Target.SlowCompiler {
			d.Step = 1
		}
	case Cooperative:
		d.Step = layout.RoundUp(depth, d.K)
		if k.Target.SlowCompiler {
			d.Step = d.K
		}
	case WarpMMA:
		fitDepth(k.Target, l, dot, d)
	}
	for side, v := range dot.Args[:2] {
		o := Operand{Source: FromShared, Axis: AnyAxis}
		switch d.Way {
		case WarpMMA:
			o = fragmentOperand(k.Target, l, dot, d, side)
		case GroupMMA:
			o = groupOperand(k.Target, l, dot, d, side)
		}
		o.Hoist = !frugal && layout.Bytes(v) <= k.Target.SharedBytes/3
		d.Operands[side] = o
	}
	d.Pinned = d.Operands[0].Source == ByDescriptor && depth >= manyDescriptors*d.K && outlives(dot.Args[0], dot.Args[1])
}

// manyDescriptors is how many of one operand are too many for the uniform registers.
const manyDescriptors = 8

// outlives reports whether the right operand of a dot comes from a ring, and the left from anywhere but the same ring.
func outlives(left, right *ir.Value) bool {
	ringOf := func(v *ir.Value) *ir.Value { return layout.Untransposed(v).Def.Args[0] }
	return inRing(right) && (!inRing(left) || ringOf(left) != ringOf(right))
}

// fragmentLayout returns the layout in which each warp holds the fragments of an operand that it needs.
func fragmentLayout(dot *ir.Op, d *Dot, side int) layout.Layout {
	m, fragment := layout.MatrixOf(dot.Args[side]), [2]target.Fragment{d.FragA, d.FragB}[side]
	return m.Tiled(fragment, layout.MatrixOf(dot.Result()).Operand(d.Acc, m, side).Warps)
}

func fragmentOperand(t *target.Target, l *layouts, dot *ir.Op, d *Dot, side int) Operand {
	v, o := dot.Args[side], Operand{Source: FromShared, Layout: fragmentLayout(dot, d, side), Axis: AnyAxis}
	switch {
	case inRing(v):
	case !l.needsClass(v) || l.of(v).SameThreads(o.Layout) || d.Way == WarpMMA && rearrangesRing(v):
		o.Source = FromRegisters
	case !readsAcross(t, v):
		o.Axis = v.Type.Shape.Rank() - 1 - side
	}
	return o
}

// groupOperand leaves an operand to the instruction, but for a left one that is in registers, or lies in a ring the wrong way round.
func groupOperand(t *target.Target, l *layouts, dot *ir.Op, d *Dot, side int) Operand {
	if v := dot.Args[0]; side == 0 {
		o := fragmentOperand(t, l, dot, d, side)
		if o.Source == FromRegisters || inRing(v) && !d.Transposes && arrivalAxis(v) != 1 {
			return o
		}
	}
	if d.Transposes {
		return Operand{Source: ByDescriptor, Axis: AnyAxis}
	}
	return Operand{Source: ByDescriptor, Axis: 1 - side}
}

func inRing(v *ir.Value) bool { return async.Is(layout.Untransposed(v).Def, async.RingRead) }

// rearrangesRing reports whether v is a ring's tile in another shape, which threads can read from there in any layout.
func rearrangesRing(v *ir.Value) bool {
	for (v.Is(ir.OpPermute) || v.Is(ir.OpReshape)) && !layout.Rearranges(v.Def) {
		v = v.Def.Args[0]
	}
	return async.Is(v.Def, async.RingRead)
}

// arrivalAxis returns the axis along which v is contiguous as it comes from a ring or a view, or else its last.
func arrivalAxis(v *ir.Value) int {
	from := layout.Untransposed(v)
	if inRing(v) {
		return layout.TransposedAxis(v, async.Of(from.Def).Axis)
	}
	if from.Is(ir.OpViewLoad) {
		a := from.Def.ViewAccess()
		if axis := slices.IndexFunc(layout.Span(0, a.Tile.Rank()), a.HasUnitStride); axis >= 0 && a.Tile.Dim(axis) > 1 {
			return layout.TransposedAxis(v, axis)
		}
	}
	return v.Type.Shape.Rank() - 1
}

// readsAcross reports whether fragments come quickly from a tile that is not contiguous along the depth.
func readsAcross(t *target.Target, v *ir.Value) bool {
	size := layout.ElementBytes(v.Type)
	return size >= 4 || size == 2 && (t.MatrixLoad || t.TransposedLoad)
}

// fitDepth serves targets that cannot load whole fragments. A sum may take its terms in any order, so an instruction's K
// may stand for any bits of a dot's depth, if for the same in A and in B. It picks them so that A can stay where an
// earlier dot has left it, or else so that a lane has a whole vector to load.
func fitDepth(t *target.Target, l *layouts, dot *ir.Op, d *Dot) {
	byLanes, v := depthSteps(d.FragA.Lanes, 0), dot.Args[0]
	if t.MatrixLoad || len(byLanes) == 0 || !slices.Equal(byLanes, depthSteps(d.FragB.Lanes, 1)) {
		return
	}
	a := layout.MatrixOf(v)
	first := min(layout.Log(t.VectorBytes/d.A.Bytes()), len(a.Cols)-len(byLanes))
	lanes := layout.Span(first, first+len(byLanes))
	if held, ok := depthInLanes(a, l.of(v), d.FragA); ok && l.needsClass(v) && !inRing(v) {
		lanes = held
	}
	steps := map[int]int{0: 0}
	bits := slices.Concat(lanes, layout.Without(layout.Span(0, len(a.Cols)), lanes))
	for i, step := range slices.Concat(byLanes, depthSteps(d.FragA.Elements, 0)) {
		steps[step] = 1 << bits[i]
	}
	moved := func(bases [][2]int, side int) [][2]int {
		bases = slices.Clone(bases)
		for i := range bases {
			bases[i][1-side] = steps[bases[i][1-side]]
		}
		return bases
	}
	d.FragA = target.Fragment{Elements: moved(d.FragA.Elements, 0), Lanes: moved(d.FragA.Lanes, 0)}
	d.FragB = target.Fragment{Elements: moved(d.FragB.Elements, 1), Lanes: moved(d.FragB.Lanes, 1)}
}

// depthSteps returns how far along K each base of a fragment of A, or of B if side is 1, moves, leaving out those that do not.
func depthSteps(bases [][2]int, side int) (steps []int) {
	for _, base := range bases {
		if base[1-side] != 0 {
			steps = append(steps, base[1-side])
		}
	}
	return steps
}

// depthInLanes returns which of the bits of a's columns a layout has in lanes, if its lanes are otherwise those of f.
func depthInLanes(a layout.Matrix, in layout.Layout, f target.Fragment) (bits []int, ok bool) {
	for i, bit := range a.BitsOf(f.Lanes) {
		if held := slices.Index(a.Cols, in.Lanes[i]); f.Lanes[i][1] != 0 && held >= 0 {
			bits = append(bits, held)
		} else if f.Lanes[i][1] != 0 || bit != in.Lanes[i] {
			return nil, false
		}
	}
	return bits, true
}

// DepthMask returns the bits of the depth that one instruction sums over.
func (d *Dot) DepthMask() (mask int) {
	for _, step := range depthSteps(slices.Concat(d.FragA.Elements, d.FragA.Lanes), 0) {
		mask |= step
	}
	return mask
}
