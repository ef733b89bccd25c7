package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// action is what a step does. Each comment gives the operands.
type action uint8

const (
	_ action = iota

	open  // (): makes the ring
	shut  // (): ends it
	fetch // (x, slot): starts to copy what the load x reads to the ring's member
	take  // (slot): gives the tile of the ring's member, which may not be read until it has arrived

	commit // (): closes a trip's fetches by threads
	gather // (): waits for all but count trips of those, and for the threads that read the trip before
	rejoin // (): only waits for the other threads

	consumes // (): whether the thread is one of those that share tiles
	produces // (): whether it is the one that fetches for them
	reserve  // (slot, phase): the producer waits until the slot is free
	await    // (slot, phase): a consumer waits until it is full
	free     // (slot): a consumer has finished with it; a negative slot is none

	settle // (x): waits until at most count dots are running, and gives x. A dot under a settle does not wait by itself.

	rank    // (): the number of the core among those that share a program
	collect // (x): the tiles x of all those cores, side by side along the axis that member names
	muster  // (): a barrier among them

	unknown // (): stands for a value that the producer cannot work out
)

// step is the Attr of the ops with which pipelines are written in tile IR, between rewriting and emitting.
type step struct {
	action action
	ring   *ring
	member int
	count  int
}

func (step) String() string     { return "step" }
func (step) Check(*ir.Op) error { return nil }

func (s step) Effects() ir.Effects {
	if s.action == unknown || s.action == settle || s.action == rank {
		return 0
	}
	return ir.Reads | ir.Writes
}

func stepOf(op *ir.Op) step {
	if op == nil {
		return step{}
	}
	s, _ := op.Attr.(step)
	return s
}

// ring is a queue in shared memory. Each slot has room for one tile of each member.
type ring struct {
	members   []member
	slots     int
	slotBytes int
	bulk      bool // filled by bulk copies, and guarded by a full and an empty mbarrier for each slot

	buffer *buffer
}

type member struct {
	layout.Panels
	of        ir.Type
	offset    int
	multicast bool // each core of a cluster fetches a part of it for all
}

// add makes room for the tiles that a load gives, and returns the member's number.
func (r *ring) add(load *ir.Op, axis int) int {
	v := load.Result()
	r.members = append(r.members, member{layout.PanelsOf(shapeOf(v), axis, sizeOf(v.Type)), v.Type, r.slotBytes, false})
	r.slotBytes += roundUp(bytesOf(v), panelAlignment)
	return len(r.members) - 1
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

func (r *ring) multicasts() bool {
	return slices.ContainsFunc(r.members, func(m member) bool { return m.multicast })
}

const mbarrierBytes = 8

func (r *ring) bytes() int { return r.slots * r.slotBytes }

// next returns the slot after one, and whether that is the first again.
func (r *ring) next(b *ir.Builder, slot *ir.Value) (next, wrapped *ir.Value) {
	wrapped = b.Cmp(ir.Eq, slot, b.Int(slot.Type, int64(r.slots-1)))
	return b.Select(wrapped, b.Int(slot.Type, 0), b.Arith(ir.OpAdd, slot, b.Int(slot.Type, 1))), wrapped
}

func (l *lowering) memberAt(s step, slot *ir.Value) stored {
	m := s.ring.members[s.member]
	addr := l.Arith(ir.OpAdd, l.plus(s.ring.buffer.addr, m.offset), l.with(ir.OpMul, l.scalar(slot), s.ring.slotBytes))
	return stored{Panels: m.Panels, addr: addr, shape: m.of.Shape.Dims(), element: m.of.Element()}
}

func (l *lowering) step(op *ir.Op, s step) {
	switch s.action {
	case open:
		s.ring.buffer = l.claim(s.ring.bytes(), panelAlignment)
	case shut:
		if !s.ring.bulk {
			l.AsyncWait(0)
		}
		l.release(s.ring.buffer)
	case fetch:
		if s.ring.bulk {
			l.bulkLoad(op.Args[0].Def, l.memberAt(s, op.Args[1]), l.mbarrier(s.ring, op.Args[1], false), s.ring.members[s.member].multicast)
		} else {
			l.copyAhead(op.Args[0], l.memberAt(s, op.Args[1]))
		}
	case take:
		l.stored[op.Result()] = l.memberAt(s, op.Args[0])
	case commit:
		l.AsyncCommit()
	case gather:
		l.AsyncWait(s.count)
		l.barrier()
	case rejoin:
		l.barrier()
	case rank:
		l.setScalar(op.Result(), l.ClusterRank())
	case collect:
		l.collect(op, s.member)
	case muster:
		l.ClusterBarrier()
	case settle:
		l.settle(op, s.count)
	default:
		l.teamStep(op, s)
	}
}

// copyAhead starts to copy what a load reads, with zeros where it reads nothing. If the load has been folded away, or
// can no longer be seen to be wide enough, the copy goes through registers.
func (l *lowering) copyAhead(v *ir.Value, to stored) {
	if !l.fetched[v] {
		l.write(to, l.home(v), nil, nil)
		l.publish()
		return
	}
	p := l.patternOf(v.Def, l.facts)
	if !l.target.AsyncCopy {
		l.copyLinear(v.Def, p, to)
		return
	}
	in := p.coalesced(l.machine)
	group := p.vectorIn(in)
	bytes, locate, address := p.size<<len(group), l.locate(v.Def, in), l.addresses(to, to.Of(in.Threads()))
	var pointer *ir.Value // padding takes that of the element before, and reads nothing
	for reg := range in.Len() {
		index := in.Index(reg)
		if index&layout.Mask(group) != 0 {
			continue
		}
		size := l.I32(0)
		if p.shape.Holds(index) {
			var on *ir.Value
			pointer, on = locate(index)
			size = l.pick(on, l.I32(bytes), size)
		}
		l.AsyncCopy(bytes, address(index), pointer, size, l.threadIs(in.Copies(), 0))
	}
}

// findFetched notes the loads that are not emitted because only a fetch wants them, and the dots that are settled.
func (l *lowering) findFetched(f *ir.Func) {
	for op := range f.All() {
		switch s := stepOf(op); s.action {
		case fetch:
			v := op.Args[0]
			isLoad := v.Is(ir.OpLoad) || v.Is(ir.OpViewLoad)
			l.fetched[v] = s.ring.bulk || isLoad && l.uses[v.ID] == 1 && l.copiesAhead(v.Def, l.facts) &&
				l.patternOf(v.Def, l.facts).axis == s.ring.members[s.member].Axis
		case settle:
			l.running[op.Args[0]] = &running{}
		default:
		}
	}
}
