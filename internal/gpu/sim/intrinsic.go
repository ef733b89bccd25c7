package sim

import (
	"github.com/tilego/tilego/internal/gpu/sim/lanewise"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

func intrinsicStep(c *compiler, op *ir.Op, in thread.Intrinsic, args, results []slot) step {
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
	case thread.PickBytes:
		return pickBytes(args, results[0])
	case thread.PairedFMA:
		return pairedFMA(in.Kind, args, results[0])

	case thread.Load, thread.Store, thread.LoadShared, thread.StoreShared, thread.LoadRemote:
		return accessStep(c, op, in, args, results)
	case thread.Atomic, thread.CAS:
		c.communicates = true
		return globalAtomic(in, op.Result().Type.Elem, args, results[0])
	case thread.AtomicVector:
		return atomicVector(in.Kind, args)
	case thread.AtomicShared:
		c.accessesShared(4)
		return func(w *warp) { w.addShared(args, results[0]) }
	case thread.Fence, thread.FenceMbarrierInit, thread.PrefetchMap, thread.LaunchWait, thread.LaunchNext:
		return func(*warp) {}

	case thread.ShuffleXor, thread.ShuffleUp, thread.ShuffleDown, thread.ShuffleIndex:
		return func(w *warp) { shuffle(w, in.Code, w.at(results[0]), w.at(args[0]), w.at(args[1])) }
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
		return warpProduct(c, in.Product, args, results)
	case thread.CooperativeLoad, thread.CooperativeStore, thread.CooperativeFill, thread.CooperativeMMA:
		return cooperativeStep(c, in, args, results)

	case thread.BlockLoad, thread.BlockStore:
		return blockAccess(c, op, in, args, results)
	case thread.LoadMatrix:
		return func(w *warp) { moveMatrices(w, args[0], results, in.Has(thread.Transposed), false) }
	case thread.LoadColumn:
		c.accessesShared(8)
		return func(w *warp) { loadColumn(w, args[0], results) }
	case thread.StoreMatrix:
		return func(w *warp) { moveMatrices(w, args[0], args[1:], in.Has(thread.Transposed), true) }
	case thread.Descriptor, thread.GroupMMA, thread.GroupFence, thread.GroupCommit, thread.GroupWait:
		return groupStep(c, op, in, args, results)
	case thread.LinearCopy, thread.AsyncCopy, thread.AsyncCommit, thread.AsyncWait, thread.FenceProxy,
		thread.TensorLoad, thread.TensorMulticast, thread.TensorStore, thread.BulkCommit, thread.BulkWait:
		return copyStep(c, in, args)
	}
	return syncStep(c, in, args)
}

func pack(k ir.Kind, parts []slot, whole slot) step {
	return func(w *warp) {
		out := w.at(whole)
		copy(out, w.at(parts[0]))
		for i := 1; i < len(parts); i++ {
			shift := i * k.Bits()
			lanewise.Each(out, out, w.at(parts[i]), func(low, part uint64) uint64 { return low | part<<(shift&63) })
		}
	}
}

func unpack(k ir.Kind, whole slot, parts []slot) step {
	ones := k.Wrap(^uint64(0))
	return func(w *warp) {
		for i, part := range parts {
			shift := i * k.Bits()
			lanewise.Each(w.at(part), w.at(whole), w.at(whole), func(x, _ uint64) uint64 { return x >> (shift & 63) & ones })
		}
	}
}

func convertPair(k ir.Kind, args []slot, pair slot) step {
	return func(w *warp) {
		lanewise.Each(w.at(pair), w.at(args[0]), w.at(args[1]), func(low, high uint64) uint64 {
			return scalar.FromFloat(k, float64(lanewise.Single(low))) | scalar.FromFloat(k, float64(lanewise.Single(high)))<<k.Bits()
		})
	}
}

func pickBytes(args []slot, word slot) step {
	return func(w *warp) {
		for lane, which := range w.at(args[2]) {
			both, picked := w.at(args[0])[lane]|w.at(args[1])[lane]<<32, uint64(0)
			for i := range 4 {
				picked |= both >> (which >> (4 * i) & 7 * 8) & 0xff << (8 * i)
			}
			w.at(word)[lane] = picked
		}
	}
}

func pairedFMA(k ir.Kind, args []slot, pair slot) step {
	half := &ir.Value{Type: ir.Scalar(k)}
	fma := scalar.Func(&ir.Op{Code: ir.OpFMA, Args: []*ir.Value{half, half, half}, Results: []*ir.Value{half}})
	return func(w *warp) {
		x, y, z := w.at(args[0]), w.at(args[1]), w.at(args[2])
		for lane := range x {
			w.at(pair)[lane] = fma(k.Wrap(x[lane]), k.Wrap(y[lane]), k.Wrap(z[lane])) | fma(x[lane]>>16, y[lane]>>16, z[lane]>>16)<<16
		}
	}
}

func shuffle(w *warp, code thread.Code, out, x, n []uint64) {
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

// elementwiseStep compiles an op through package scalar, unless it is common enough to have a loop of its own.
func elementwiseStep(c *compiler, op *ir.Op, args []slot, result slot) step {
	x, y, z := args[0], args[min(1, len(args)-1)], args[len(args)-1]
	if op.Code == ir.OpSelect {
		return func(w *warp) { lanewise.Select(w.at(result), w.at(x), w.at(y), w.at(z)) }
	}
	if loop := lanewise.Of(op); loop != nil {
		return func(w *warp) { loop(w.at(result), w.at(x), w.at(y)) }
	}
	f := scalar.Func(op)
	if f == nil {
		c.fail("no such function")
	}
	return func(w *warp) {
		out, xs, ys, zs := w.at(result), w.at(x), w.at(y), w.at(z)
		for lane := range w.active.all() {
			out[lane] = f(xs[lane], ys[lane], zs[lane])
		}
	}
}
