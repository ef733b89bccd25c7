package plan

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Access is the record of a load, a store or an atomic.
type Access struct {
	Decision
	Layout layout.Layout // in which the threads do it
	Axis   int           // of the tile, along which memory is contiguous
	Vector []int         // the bits of registers that one instruction covers
	Narrow Reason        // why they are not more, where a thread has enough elements for that to matter
	Flags  thread.Flags
	Unused bool // nothing reads the result of an atomic
	Fenced bool // its instructions are relaxed, and share the fences that its order needs

	Map   TensorMap // for TMA
	Boxes Boxes     // for a store by TMA
	Form  BlockForm // for Block
	Rows  Rows      // for Realigned
}

// FillsRing reports whether a load is done by the ring.copy that takes it, and gives no registers.
func (a *Access) FillsRing() bool { return a.Way == TMA || a.Way == AsyncCopy || a.Way == LinearCopy }

// accessOf plans an access between global memory and registers.
func accessOf(k *Kernel, l *layouts, op *ir.Op, scratch int) *Access {
	p := patternOf(k, op)
	a := &Access{Decision: Decision{Way: Registers}, Axis: p.axis, Flags: flagsOf(k, op)}
	switch op.Code {
	case ir.OpAtomic, ir.OpCAS:
		planAtomic(k, op, a, l.of(op.Result()))
		return a
	case ir.OpLoad, ir.OpViewLoad:
		planLoad(k, op, a, l.of(op.Result()), scratch)
	default:
		planStore(k, op, a, storedLayout(k, l, op), scratch)
	}
	a.Vector = p.vectorIn(a.Layout)
	if (a.Way == Registers || a.Way == Realigned) && a.Layout.Len() > 1<<p.vector {
		a.Narrow = p.narrow
	}
	return a
}

func planLoad(k *Kernel, op *ir.Op, a *Access, in layout.Layout, scratch int) {
	p := patternOf(k, op)
	a.Layout = in
	if tryBlocks(k, op, a) {
		return
	}
	if in.Copies() == 0 && !p.suits(in) {
		a.Layout = p.coalescedLike(in, k.Machine)
	}
	tryRealigning(k, op, a, scratch)
}

func planStore(k *Kernel, op *ir.Op, a *Access, in layout.Layout, scratch int) {
	p := patternOf(k, op)
	a.Layout = in
	if in.Copies() == 0 && tryBlocks(k, op, a) {
		return
	}
	if !p.suits(in) { // the tile has to pass through shared memory, so TMA can take it from there
		if k.Target.BulkCopy && tryTMAStore(k, op, a, scratch) {
			return
		}
		a.Layout = p.coalescedLike(in, k.Machine)
	}
	tryRealigning(k, op, a, scratch)
}

func tryTMAStore(k *Kernel, op *ir.Op, a *Access, scratch int) bool {
	var refused Reason
	a.Map, a.Boxes, refused = tmaStore(k, op, a.Layout, scratch)
	return a.Try(TMA, refused)
}

// planAtomic updates several neighbours at once where the target can, which gives no old values.
func planAtomic(k *Kernel, op *ir.Op, a *Access, in layout.Layout) {
	p := patternOf(k, op)
	a.Layout, a.Unused = in, k.Uses[op.Result().ID] == 0
	switch whole := p.size<<p.vector == k.Target.VectorBytes; {
	case !p.suits(in):
		a.Layout = p.coalesced(k.Machine)
	case whole && len(p.vectorIn(in)) < p.vector && in.Len() > 1<<p.vector:
		a.Layout = p.coalescedLike(in, k.Machine) // unlike stores, narrow updates are slow even if they fill their sectors
	}
	a.Vector = p.vectorIn(a.Layout)
	a.Fenced = k.Target.Fences && a.Layout.Len() > 1<<len(a.Vector)
}

// ringCopyOf plans the load whose tile a ring.copy takes. It returns nil if the copy must go through registers after all,
// Because cleaning has folded the load away, or has left it no longer known to be wide enough.
func ringCopyOf(k *Kernel, op *ir.Op) *Access {
	x := op.Args[2]
	if x.Def == nil || !x.Def.IsLoad() {
		return nil
	}
	load, p := x.Def, patternOf(k, x.Def)
	a := &Access{Decision: Decision{Way: CopyWay(k.Target)}, Axis: p.axis, Flags: flagsOf(k, load) & thread.Overhangs}
	switch {
	case async.RingOf(op).TMA:
		m, refused := tensorMapOf(k, load)
		if refused != "" {
			panic(fmt.Sprintf("%v: TMA cannot fill a ring, since %s", load.Pos, refused))
		}
		if async.Of(op).Multicast {
			m.Box[1] /= k.Cores
		} else if len(p.shape) == 2 {
			rows := 1 - p.axis
			m.Box[slices.Index(m.Axes, load.ViewAccess().Leading()+rows)] = layout.Filled(p.shape, p.axis, p.size, false)[rows]
		}
		a.Way, a.Map, a.Flags = TMA, m, flagsOf(k, load)&thread.Streaming
	case k.Uses[x.ID] != 1 || CopyRefusal(k, load) != "" || PaddingRefusal(load) != "" || p.axis != async.Of(op).Axis:
		return nil
	case a.Way == AsyncCopy:
		a.Layout = p.coalesced(k.Machine)
		a.Vector = p.vectorIn(a.Layout)
		if a.Layout.Len() > 1<<p.vector {
			a.Narrow = p.narrow
		}
	default:
		order := layout.PanelsOf(p.shape, p.axis, p.size).Order()
		a.Vector = order[:layout.Log(linearBytes(k, load)/p.size)]
		a.Layout = k.Machine.Blocked(order, len(a.Vector))
	}
	return a
}

// storedLayout returns the layout of the first operand of a store that has one, or else the one that suits the store.
func storedLayout(k *Kernel, l *layouts, op *ir.Op) layout.Layout {
	for _, v := range []*ir.Value{op.Args[1], op.Args[0], op.Args[len(op.Args)-1]} {
		if l.needsClass(v) {
			return l.of(v)
		}
	}
	return patternOf(k, op).coalesced(k.Machine)
}

func flagsOf(k *Kernel, op *ir.Op) thread.Flags {
	switch {
	case op.Has(ir.Volatile):
		return thread.Volatile
	case op.Has(ir.Overhangs):
		return thread.Overhangs
	case op.Has(ir.Streaming):
		return thread.Streaming
	case op.IsLoad() && k.Memory.ReadOnly(op):
		return thread.ReadOnly
	}
	return 0
}

// width says, for a note, how much one instruction of an access moves.
func width(op *ir.Op, a *Access) string {
	switch {
	case a.Way == Realigned:
		return string(a.Way)
	case len(a.Vector) == 0:
		return "an element at a time"
	}
	return fmt.Sprintf("%d bytes at a time", op.Args[0].Type.Pointee.Bytes()<<len(a.Vector))
}

// Rows says how long rows of narrow elements, which may start anywhere, pass through shared memory. A row's copy there
// starts as far into a vector as the row does, so that global memory sees whole, aligned vectors but for the two ends.
type Rows struct {
	Warps []int // the bits that tell apart the rows, each of which belongs to whole warps
	Bytes int   // of the copy of one
}

// leastRealignedBytes is the length of row from which wide accesses make up for the way through shared memory.
const leastRealignedBytes = 1024

// MayRealign reports whether a load is of a kind and a size that could go the way [Realigned].
func MayRealign(load *ir.Op) bool {
	return load.IsViewAccess() && layout.Bytes(load.Result()) >= leastRealignedBytes
}

func tryRealigning(k *Kernel, op *ir.Op, a *Access, scratch int) {
	p, in, vector := patternOf(k, op), a.Layout, k.Target.VectorBytes
	if !op.IsViewAccess() || op.Has(ir.Volatile) || p.elem == ir.I1 || p.run == 0 || p.size<<p.vector >= 4 ||
		p.size*p.shape[p.axis] < leastRealignedBytes || k.Target.WarpSize < 2*vector/p.size {
		return
	}
	view, along := op.ViewAccess(), p.shape.Axis(p.axis)
	a.Rows = Rows{layout.Without(in.Warps, along), layout.RoundUp(p.size*p.shape[p.axis], vector) + vector}
	var refused Reason
	switch {
	case len(layout.Without(slices.Concat(in.Regs, in.Lanes), along)) > 0 || in.Copies() != 0:
		refused = "its rows do not each have warps of their own"
	case a.Rows.Bytes<<len(a.Rows.Warps) > scratch:
		refused = "shared memory has no room for its rows"
	case k.Facts.Range(view.Offsets[view.Leading()+p.axis]).Min < 0:
		refused = "its tile may lie across the start of the rows"
	}
	a.Try(Realigned, refused)
}
