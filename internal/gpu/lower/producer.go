package lower

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Registers that a producer keeps when it trades, and the accumulators that a consumer can have without trading.
const (
	producerRegisters = 40
	modestRegisters   = 64
	groupWarps        = 4
)

// isModest reports whether a core has the registers for two programs.
func (d device) isModest(f *ir.Func) bool {
	return sumsOf(f) <= modestRegisters*2*groupWarps*d.target.WarpSize
}

// hire adds the producer's warp to the kernel. Where the consumers need most of a core's registers it comes with a whole
// warp group, which hands its own over.
func (l *lowering) hire(f *ir.Func) {
	l.helpers = 1
	if l.target.MoveRegisters && l.kernel.Warps > groupWarps && (!l.isModest(f) || l.kernel.Warps > 2*groupWarps) {
		l.helpers = groupWarps
		l.kernel.MaxRegisters = l.target.RegistersPerCore / ((l.kernel.Warps + l.helpers) * l.target.WarpSize) &^ 7
	}
	l.kernel.Warps += l.helpers
}

func (l *lowering) mbarrier(r *ring, slot *ir.Value, empty bool) *ir.Value {
	first := l.mbarriers[r]
	if empty {
		first = l.plus(first, r.slots*mbarrierBytes)
	}
	return l.Arith(ir.OpAdd, first, l.with(ir.OpMul, l.scalar(slot), mbarrierBytes))
}

// meet makes the mbarriers of the rings, before the threads part.
func (l *lowering) meet(rings []*ring) {
	slots := 0
	for _, r := range rings {
		slots += r.slots
	}
	b := l.claim(2*slots*mbarrierBytes, mbarrierBytes)
	l.lasting, slots = append(l.lasting, b), 0
	for _, r := range rings {
		l.mbarriers[r] = l.plus(b.addr, 2*slots*mbarrierBytes)
		slots += r.slots
	}
	l.when(l.compare(ir.Eq, l.tid, 0), func() {
		for _, r := range rings {
			for slot := range r.slots {
				l.MbarrierInit(l.plus(l.mbarriers[r], slot*mbarrierBytes), nil, 1)
				l.MbarrierInit(l.plus(l.mbarriers[r], (r.slots+slot)*mbarrierBytes), nil, l.readersOf(r)<<l.machine.Warps)
			}
		}
		l.FenceMbarrierInit()
		l.setUp = l.Block
	})
	if l.cores > 1 {
		l.ClusterBarrier()
	} else {
		l.Barrier()
	}
}

// prefetchMaps has the thread that makes the mbarriers first ask for the tensor maps, which are known only at the end.
func (l *lowering) prefetchMaps() {
	b := thread.NewBuilder(l.Func)
	b.Block = &ir.Block{}
	for n := range l.kernel.TensorMaps {
		b.PrefetchMap(n, nil)
	}
	l.setUp.Ops = append(b.Block.Ops, l.setUp.Ops...)
}

// readersOf returns how many cores must have read a slot before it is filled again.
func (l *lowering) readersOf(r *ring) int {
	if r.multicasts() {
		return l.cores
	}
	return 1
}

func (l *lowering) teamStep(op *ir.Op, s step) {
	switch s.action {
	case consumes:
		l.setScalar(op.Result(), l.compare(ir.Lt, l.uniformThread(), l.threads()))
		l.fork = op.Result()
	case produces:
		l.setScalar(op.Result(), l.both(l.compare(ir.Eq, l.uniformThread(), l.threads()), l.Elect()))
	case reserve:
		bytes := 0
		for _, m := range s.ring.members {
			bytes += sizeOf(m.of) << layout.Shape(m.of.Shape.Dims()).Bits()
		}
		l.MbarrierWait(l.mbarrier(s.ring, op.Args[0], true), l.with(ir.OpXor, l.scalar(op.Args[1]), 1))
		l.MbarrierExpect(l.mbarrier(s.ring, op.Args[0], false), nil, l.I32(bytes))
	case await:
		l.MbarrierWait(l.mbarrier(s.ring, op.Args[0], false), l.scalar(op.Args[1]))
	case free:
		lane := l.with(ir.OpAnd, l.tid, l.target.WarpSize-1)
		on := l.compare(ir.Lt, lane, l.readersOf(s.ring))
		if l.facts.Of(op.Args[0]).Min < 0 {
			on = l.both(on, l.compare(ir.Ge, l.scalar(op.Args[0]), 0))
		}
		l.SyncWarp()
		if empty := l.mbarrier(s.ring, op.Args[0], true); s.ring.multicasts() {
			l.MbarrierRemote(empty, on, lane)
		} else {
			l.MbarrierArrive(empty, on)
		}
	default:
		panic(fmt.Sprintf("no lowering for step %d", s.action))
	}
}

// trade moves registers from the producer's warp group to the consumers, at the start of one side's work.
func (l *lowering) trade(consumer bool) {
	switch spare := (l.kernel.MaxRegisters - producerRegisters) * l.helpers; {
	case l.kernel.MaxRegisters == 0:
	case consumer:
		l.GrowRegisters((l.kernel.MaxRegisters + spare>>l.machine.Warps) &^ 7)
	default:
		l.ShrinkRegisters(producerRegisters)
	}
}
