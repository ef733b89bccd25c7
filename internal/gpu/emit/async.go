package emit

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// asyncOp emits an op of the asynchronous dialect. A ring's value becomes the address of its buffer.
func asyncOp(e *emitter, op *ir.Op, a async.Op) {
	switch a.Code {
	case async.RingAlloc:
		e.setScalar(op.Result(), e.Claim(a.Slots*a.Bytes, layout.PanelAlignment))
	case async.RingFree:
		e.Release(e.scalar(op.Args[0]))
	case async.RingCopy:
		ringCopy(e, op, a)
	case async.RingRead:
		e.inRings[op.Result()] = tileInRing(e, op, op.Result())
	case async.CopyCommit:
		e.AsyncCommit()
	case async.CopyWait:
		e.AsyncWait(a.Pending)
	case async.Sync:
		e.Sync()
	case async.Specialize:
		e.kernel.Warps, e.kernel.MaxRegisters, e.Users.All = e.kernel.Warps+a.Warps, a.Registers, false
		e.rings.initBarriers(e, op.Args)
	case async.IsConsumer:
		e.setScalar(op.Result(), e.CmpImm(ir.Lt, e.WarpStart(), e.plan.Threads()))
	case async.IsProducer:
		e.setScalar(op.Result(), e.And(e.CmpImm(ir.Eq, e.WarpStart(), e.plan.Threads()), e.Elect()))
	case async.ProducerAcquire:
		e.MbarrierWait(e.rings.empty(e, op), e.Imm(ir.OpXor, e.scalar(op.Args[2]), 1))
		e.MbarrierExpect(e.rings.full(e, op), nil, e.I32(a.Bytes))
	case async.ConsumerWait:
		e.MbarrierWait(e.rings.full(e, op), e.scalar(op.Args[2]))
	case async.ConsumerRelease:
		e.rings.release(e, op)
	case async.GrowRegisters:
		e.GrowRegisters(a.Registers)
	case async.ShrinkRegisters:
		e.ShrinkRegisters(a.Registers)
	case async.DotWait:
		dotWait(e, op, a.Pending)
	case async.Rescale:
		rescale(e, op)
	case async.Shift:
		shiftRows(e, op, a.Axis)
	case async.ClusterRank:
		e.setScalar(op.Result(), e.ClusterRank())
	case async.ClusterAllGather:
		allGather(e, op, a.Axis)
	case async.ClusterBarrier:
		e.ClusterBarrier()
	default:
		panic(fmt.Sprintf("no lowering for %v", op.Attr))
	}
}

// tileInRing returns the place that a ring.copy or a ring.read names, for a tile like v.
func tileInRing(e *emitter, op *ir.Op, v *ir.Value) tile.Shared {
	a, shape := async.Of(op), layout.ShapeOf(v)
	addr := e.Arith(ir.OpAdd, e.AddImm(e.scalar(op.Args[0]), a.Offset), e.Imm(ir.OpMul, e.scalar(op.Args[1]), async.RingOf(op).Bytes))
	return tile.Shared{Panels: layout.PanelsOf(shape, a.Axis, layout.ElementBytes(v.Type)), Shape: shape, Element: v.Type.Element(), Addr: addr}
}

func ringCopy(e *emitter, op *ir.Op, a async.Op) {
	x := op.Args[2]
	switch to, access := tileInRing(e, op, x), e.plan.Accesses[x.Def]; {
	case access == nil || !access.FillsRing():
		to.Write(e.Builder, e.planned(x))
		e.Publish()
	case access.Way == plan.TMA:
		tmaLoad(e, x.Def, access, to, e.rings.full(e, op), a.Multicast)
	case access.Way == plan.AsyncCopy:
		asyncCopy(e, x.Def, access, to)
	default:
		linearCopy(e, x.Def, access, to)
	}
}

// allGather gives each thread the elements that the same thread has in every core.
func allGather(e *emitter, op *ir.Op, axis int) {
	own, v := e.planned(op.Args[0]), op.Result()
	shape, bits := layout.ShapeOf(v), own.Shape.Bits()
	s := tile.NewShared(e.Builder, own.Shape, v.Type, layout.Dense(layout.Span(0, bits), bits, layout.ElementBytes(v.Type)), layout.Bytes(op.Args[0]), 16)
	s.Write(e.Builder, own)
	e.ClusterBarrier()
	address, back := s.Addresses(e.Builder, s.Of(own.Threads())), shape.Into(own.Shape)
	e.set(v, e.fill(v, own.Map(own.Shape.Into(shape), shape.Bits()), func(index int) *ir.Value {
		core := e.I32(shape.Coordinate(index, axis))
		return tile.FromWords(e.Builder, e.LoadRemote(layout.StoredKind(v.Type), 1, address(layout.Deposit(index, back)), nil, core), v.Type)[0]
	}))
	e.ClusterBarrier()
	e.Release(s.Buffer)
}

const mbarrierBytes = 8

// rings holds the mbarriers of the rings that a producer fills: for each, those that say a slot is full, then those that say it is empty.
type rings struct {
	buffer    *ir.Value
	mbarriers map[*ir.Value]*ir.Value // by ring, the address of its first
	setUp     *ir.Block               // where one thread initialises them

	unfenced map[*ir.Value]bool // the rings that threads have read since the last release
}

// noteRead records that the threads read the result of a ring.read themselves, and not through a descriptor.
func (r *rings) noteRead(v *ir.Value) { r.unfenced[v.Def.Args[0]] = true }

// initBarriers runs before the producer and the consumers part.
func (r *rings) initBarriers(e *emitter, all []*ir.Value) {
	starts := []int{0}
	for i, ring := range all {
		starts = append(starts, starts[i]+2*async.Of(ring.Def).Slots*mbarrierBytes)
	}
	r.buffer, r.mbarriers = e.Claim(starts[len(all)], mbarrierBytes), map[*ir.Value]*ir.Value{}
	for i, ring := range all {
		r.mbarriers[ring] = e.AddImm(r.buffer, starts[i])
	}
	e.When(e.CmpImm(ir.Eq, e.Thread, 0), func() {
		for _, ring := range all {
			a := async.Of(ring.Def)
			for slot := range a.Slots {
				e.MbarrierInit(e.AddImm(r.mbarriers[ring], slot*mbarrierBytes), nil, 1)
				e.MbarrierInit(e.AddImm(r.mbarriers[ring], (a.Slots+slot)*mbarrierBytes), nil, readingCores(e, a)<<e.Machine.Warps)
			}
		}
		e.FenceMbarrierInit()
		r.setUp = e.Block
	})
	if e.plan.Cores > 1 {
		e.ClusterBarrier()
	} else {
		e.Barrier()
	}
}

// readingCores returns how many cores must have read a slot before it is filled again.
func readingCores(e *emitter, ring async.Op) int {
	if ring.Multicast {
		return e.plan.Cores
	}
	return 1
}

// full returns the mbarrier that says that the slot which op names is full.
func (r *rings) full(e *emitter, op *ir.Op) *ir.Value { return r.mbarrier(e, op, 0) }

func (r *rings) empty(e *emitter, op *ir.Op) *ir.Value {
	return r.mbarrier(e, op, async.RingOf(op).Slots)
}

func (r *rings) mbarrier(e *emitter, op *ir.Op, first int) *ir.Value {
	return e.Arith(ir.OpAdd, e.AddImm(r.mbarriers[op.Args[0]], first*mbarrierBytes), e.Imm(ir.OpMul, e.scalar(op.Args[1]), mbarrierBytes))
}

// release has one lane of the warp arrive at the slot's empty mbarrier in each core that fills it.
func (r *rings) release(e *emitter, op *ir.Op) {
	ring, slot, lane := async.RingOf(op), op.Args[1], e.Lane()
	on := e.CmpImm(ir.Lt, lane, readingCores(e, ring))
	if e.mayBeNegative(slot) {
		on = e.And(on, e.CmpImm(ir.Ge, e.scalar(slot), 0))
	}
	if r.unfenced[op.Args[0]] {
		// The arrival alone does not order the threads' loads before the next copy, which is in another proxy.
		e.FenceProxy()
		delete(r.unfenced, op.Args[0])
	}
	e.SyncWarp()
	if ring.Multicast {
		e.MbarrierRemote(r.empty(e, op), on, lane)
	} else {
		e.MbarrierArrive(r.empty(e, op), on)
	}
}

// finish has the thread that initialises the mbarriers first prefetch the tensor maps, which are known only at the end.
func (r *rings) finish(e *emitter) {
	if r.buffer == nil {
		return
	}
	b := thread.NewBuilder(e.Func)
	b.Block = &ir.Block{}
	for n := range e.kernel.TensorMaps {
		b.PrefetchMap(n, nil)
	}
	r.setUp.Ops = append(b.Block.Ops, r.setUp.Ops...)
	if e.plan.Cores > 1 {
		e.ClusterBarrier() // no core may leave while another can still arrive at its mbarriers
	}
	e.Release(r.buffer)
}
