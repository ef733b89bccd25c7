package sim

import (
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

func (c *compiler) intrinsic(op *ir.Op, in thread.Intrinsic, args, results []slot) step {
	switch in.Code {
	case thread.ThreadID:
		return func(w *warp) {
			for lane := range w.size {
				w.at(results[0])[lane] = uint64(w.index*w.size + lane)
			}
		}
	case thread.ClusterRank:
		return func(w *warp) { fill(w.at(results[0]), uint64(w.program.rank)) }
	case thread.Pack:
		return pack(op.Args[0].Type.Elem, args, results[0])
	case thread.Unpack:
		return unpack(op.Result().Type.Elem, args[0], results)
	case thread.ConvertPair:
		return convertPair(in.Kind, args, results[0])

	case thread.Load, thread.Store, thread.LoadShared, thread.StoreShared, thread.LoadRemote, thread.StoreRemote:
		return c.access(op, in, args, results)
	case thread.Atomic, thread.CAS:
		c.communicates = true
		return globalAtomic(in, op.Result().Type.Elem, args, results[0])
	case thread.AtomicPair:
		return atomicPair(in.Kind, args)
	case thread.AtomicShared:
		c.accessesShared(4)
		return func(w *warp) { w.addShared(args, results[0]) }
	case thread.Fence, thread.FenceMbarrierInit, thread.PrefetchMap:
		return func(*warp) {}

	case thread.ShuffleXor, thread.ShuffleUp, thread.ShuffleDown, thread.ShuffleIndex:
		return func(w *warp) { w.shuffle(in.Code, w.at(results[0]), w.at(args[0]), w.at(args[1])) }
	case thread.Ballot:
		return func(w *warp) {
			w.converge()
			fill(w.at(results[0]), uint64(w.where(args[0])))
		}
	case thread.Elect:
		return func(w *warp) {
			w.converge()
			clear(w.at(results[0]))
			w.at(results[0])[w.active.first()] = 1
		}
	case thread.SyncWarp:
		return func(w *warp) {
			w.converge()
			w.synced = w.cluster.tick()
		}

	case thread.MMA:
		return c.warpProduct(in.Product, args, results)
	case thread.CooperativeLoad, thread.CooperativeStore, thread.CooperativeFill, thread.CooperativeMMA:
		return c.cooperativeStep(in, args, results)

	case thread.BlockLoad, thread.BlockStore:
		return c.blockAccess(op, in, args, results)
	case thread.LoadMatrix:
		return func(w *warp) { w.moveMatrices(args[0], results, in.Has(thread.Transposed), false) }
	case thread.LoadColumn:
		c.accessesShared(8)
		return func(w *warp) { w.loadColumn(args[0], results) }
	case thread.StoreMatrix:
		return func(w *warp) { w.moveMatrices(args[0], args[1:], in.Has(thread.Transposed), true) }
	case thread.Descriptor, thread.GroupMMA, thread.GroupFence, thread.GroupCommit, thread.GroupWait:
		return c.groupStep(op, in, args, results)
	case thread.LinearCopy, thread.AsyncCopy, thread.AsyncCommit, thread.AsyncWait, thread.FenceProxy,
		thread.TensorLoad, thread.TensorMulticast, thread.TensorStore, thread.BulkCommit, thread.BulkWait:
		return c.copyStep(in, args)
	}
	return c.syncStep(in, args)
}

func pack(k ir.Kind, parts []slot, whole slot) step {
	return func(w *warp) {
		out := w.at(whole)
		copy(out, w.at(parts[0]))
		for i := 1; i < len(parts); i++ {
			shift := i * k.Bits()
			each(out, out, w.at(parts[i]), func(low, part uint64) uint64 { return low | part<<(shift&63) })
		}
	}
}

func unpack(k ir.Kind, whole slot, parts []slot) step {
	ones := k.Wrap(^uint64(0))
	return func(w *warp) {
		for i, part := range parts {
			shift := i * k.Bits()
			each(w.at(part), w.at(whole), w.at(whole), func(x, _ uint64) uint64 { return x >> (shift & 63) & ones })
		}
	}
}

func convertPair(k ir.Kind, args []slot, pair slot) step {
	return func(w *warp) {
		each(w.at(pair), w.at(args[0]), w.at(args[1]), func(low, high uint64) uint64 {
			return scalar.FromFloat(k, float64(single(low))) | scalar.FromFloat(k, float64(single(high)))<<k.Bits()
		})
	}
}

func (w *warp) shuffle(code thread.Code, out, x, n []uint64) {
	w.converge()
	for lane := range out {
		source := int(n[lane]) & (w.size - 1)
		switch code {
		case thread.ShuffleXor:
			source ^= lane
		case thread.ShuffleUp:
			source = lane - source
		case thread.ShuffleDown:
			source += lane
		}
		if source < 0 || source >= w.size {
			source = lane
		}
		out[lane] = x[source]
	}
}
