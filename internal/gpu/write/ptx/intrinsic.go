package ptx

import (
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// plain gives the intrinsics that are one instruction with no operand but, at a #, their Count.
var plain = [thread.NumCodes]struct {
	template string
	counted  bool
}{
	thread.SyncWarp:          {template: "bar.warp.sync -1"},
	thread.AsyncCommit:       {template: "cp.async.commit_group"},
	thread.AsyncWait:         {template: "cp.async.wait_group #", counted: true},
	thread.FenceMbarrierInit: {template: "fence.mbarrier_init.release.cluster"},
	thread.FenceProxy:        {template: "fence.proxy.async.shared::cta"},
	thread.BulkCommit:        {template: "cp.async.bulk.commit_group"},
	thread.GroupFence:        {template: "wgmma.fence.sync.aligned"},
	thread.GroupCommit:       {template: "wgmma.commit_group.sync.aligned"},
	thread.GroupWait:         {template: "wgmma.wait_group.sync.aligned #", counted: true},
	thread.GrowRegisters:     {template: "setmaxnreg.inc.sync.aligned.u32 #", counted: true},
	thread.ShrinkRegisters:   {template: "setmaxnreg.dec.sync.aligned.u32 #", counted: true},
	thread.ClusterArrive:     {template: "barrier.cluster.arrive.aligned"},
	thread.LaunchWait:        {template: "griddepcontrol.wait"},
	thread.LaunchNext:        {template: "griddepcontrol.launch_dependents"},
	thread.ClusterWait:       {template: "barrier.cluster.wait.aligned"},
}

// shuffles gives each shuffle's mode, and the lane beyond which it keeps its own value.
var shuffles = [...]struct {
	mode  string
	bound int
}{
	thread.ShuffleXor: {"bfly", 31}, thread.ShuffleUp: {"up", 0}, thread.ShuffleDown: {"down", 31}, thread.ShuffleIndex: {"idx", 31},
}

func intrinsic(w *writer, op *ir.Op, in thread.Intrinsic) {
	args, count := op.Args, number(in.Count)
	switch in.Code {
	case thread.ThreadID:
		w.line("mov.u32 #, %tid.x", w.def(op.Result()))
	case thread.ClusterRank:
		w.line("mov.u32 #, %cluster_ctarank", w.def(op.Result()))
	case thread.Pack:
		pack(w, op)
	case thread.Unpack:
		unpack(w, op)
	case thread.ConvertPair:
		convertPair(w, in.Kind, w.def(op.Result()), w.held(args[0]), w.held(args[1]))
	case thread.PickBytes:
		w.line("prmt.b32 #, #, #, #", w.def(op.Result()), w.source(args[0]), w.source(args[1]), w.source(args[2]))
	case thread.PairedFMA:
		w.line("fma.rn.#x2 #, #, #, #", typeName(in.Kind), w.def(op.Result()), w.held(args[0]), w.held(args[1]), w.held(args[2]))

	case thread.Load, thread.LoadShared, thread.LoadRemote:
		load(w, op, in)
	case thread.Store, thread.StoreShared:
		store(w, op, in)
	case thread.Atomic, thread.CAS:
		atomic(w, op, in)
	case thread.AtomicVector:
		atomicVector(w, op, in)
	case thread.Fence:
		w.line("fence.acq_rel.#", verbatim(scopes[in.Atomic.Scope]))
	case thread.AtomicShared:
		guard := w.guard(args[1])
		fill(w, guard, op.Results, nil)
		w.guarded(guard, "atom.relaxed.cta.shared.add.u32 #, [#], #", w.def(op.Result()), w.shared(args[0]), w.source(args[2]))
	case thread.AsyncCopy:
		asyncCopy(w, op, in.Count)

	case thread.ShuffleXor, thread.ShuffleUp, thread.ShuffleDown, thread.ShuffleIndex:
		s := shuffles[in.Code]
		w.line("shfl.sync.#.b32 #, #, #, #, -1", verbatim(s.mode), w.def(op.Result()), w.held(args[0]), w.source(args[1]), number(s.bound))
	case thread.Ballot:
		w.line("vote.sync.ballot.b32 #, #, -1", w.def(op.Result()), w.held(args[0]))
	case thread.Elect:
		w.line("elect.sync _|#, -1", w.def(op.Result()))

	case thread.MMA:
		warpProduct(w, op, in.Product)
	case thread.LoadMatrix:
		w.line("ldmatrix.sync.aligned.m8n8.x##.shared.b16 #, [#]",
			number(len(op.Results)), when(in.Has(thread.Transposed), ".trans"), w.list(op.Results), w.shared(args[0]))
	case thread.StoreMatrix:
		w.line("stmatrix.sync.aligned.m8n8.x##.shared.b16 [#], #",
			number(len(args)-1), when(in.Has(thread.Transposed), ".trans"), w.shared(args[0]), w.list(args[1:]))
	case thread.Descriptor:
		descriptor(w, op, in.DescriptorBits())
	case thread.GroupMMA:
		groupProduct(w, op, in)

	case thread.BarrierSync:
		w.line("bar.sync #, #", w.source(args[0]), count)
	case thread.MbarrierInit, thread.MbarrierArrive, thread.MbarrierExpect, thread.MbarrierRemote:
		mbarrier(w, op, in)
	case thread.MbarrierWait:
		mbar, parity, retry, done := w.shared(args[0]), w.source(args[1]), w.newLabel(), w.temp(predicate)
		w.place(retry)
		w.line("mbarrier.try_wait.parity.shared::cta.b64 #, [#], #", done, mbar, parity)
		w.line("@!# bra #", done, retry)

	case thread.TensorLoad, thread.TensorMulticast, thread.TensorStore:
		tensorCopy(w, op, in)
	case thread.PrefetchMap:
		w.guarded(w.guard(args[0]), "prefetch.tensormap [#]", w.tensorMaps[in.Map])
	case thread.BulkWait:
		w.line("cp.async.bulk.wait_group# #", when(in.Has(thread.ReadOnly), ".read"), count)

	default:
		w.assign(op.Results, thread.Tied(op))
		if p := plain[in.Code]; p.counted {
			w.line(p.template, count)
		} else {
			w.line(p.template)
		}
	}
}

func mbarrier(w *writer, op *ir.Op, in thread.Intrinsic) {
	guard := w.guard(op.Args[1])
	if in.Code == thread.MbarrierRemote {
		w.guarded(guard, "mbarrier.arrive.shared::cluster.b64 _, [#]", w.remote(op.Args[0], op.Args[2]))
		return
	}
	switch mbar := w.shared(op.Args[0]); in.Code {
	case thread.MbarrierInit:
		w.guarded(guard, "mbarrier.init.shared::cta.b64 [#], #", mbar, number(in.Count))
	case thread.MbarrierArrive:
		w.guarded(guard, "mbarrier.arrive.shared::cta.b64 _, [#]", mbar)
	case thread.MbarrierExpect:
		w.guarded(guard, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [#], #", mbar, w.source(op.Args[2]))
	}
}

func tensorCopy(w *writer, op *ir.Op, in thread.Intrinsic) {
	const load = "cp.async.bulk.tensor.#d.shared::#.global.mbarrier::complete_tx::bytes"
	guard, box, tensor := w.guard(op.Args[1]), w.shared(op.Args[0]), w.tensorMaps[in.Map]
	rank, at := number(len(thread.Rest(op))), w.list(thread.Rest(op))
	switch in.Code {
	case thread.TensorLoad:
		space := "cluster"
		if w.target.PTX.Most >= target.PTXLocalTMA { // for sm_120, ptxas guards a copy to any program's memory with a call
			w.needs(target.PTXLocalTMA)
			space = "cta"
		}
		if in.Has(thread.Streaming) {
			policy := w.temp(double)
			w.line("createpolicy.fractional.L2::evict_first.b64 #, 1.0", policy)
			w.guarded(guard, load+".L2::cache_hint [#], [#, #], [#], #", rank, verbatim(space), box, tensor, at, w.shared(op.Args[2]), policy)
			return
		}
		w.guarded(guard, load+" [#], [#, #], [#]", rank, verbatim(space), box, tensor, at, w.shared(op.Args[2]))
	case thread.TensorMulticast:
		w.guarded(guard, load+".multicast::cluster [#], [#, #], [#], #", rank, verbatim("cluster"), box, tensor, at, w.shared(op.Args[2]), w.held(op.Args[3]))
	default:
		w.guarded(guard, "cp.async.bulk.tensor.#d.global.shared::cta.bulk_group [#, #], [#]", rank, tensor, at, box)
	}
}

func operandType(k ir.Kind) operand {
	if k == ir.F32 {
		return verbatim("tf32")
	}
	return typeName(k)
}

func warpProduct(w *writer, op *ir.Op, p target.Product) {
	words := len(op.Args) - len(op.Results)
	if p.A.IsFloat() && p.A.Bits() == 8 {
		w.needs(target.PTXFloat8MMA)
	}
	split := words * p.M / (p.M + p.N)
	w.line("mma.sync.aligned.m#n#k#.row.col.#.#.#.# #, #, #, #", number(p.M), number(p.N), number(p.K),
		typeName(p.C), operandType(p.A), operandType(p.B), typeName(p.C),
		w.list(op.Results), w.list(op.Args[:split]), w.list(op.Args[split:words]), w.list(op.Args[words:]))
}

func descriptor(w *writer, op *ir.Op, bits uint64) {
	start, wide := w.temp(word), w.temp(double)
	w.line("bfe.u32 #, #, 4, 14", start, w.sharedValue(op.Args[0]))
	w.line("cvt.u64.u32 #, #", wide, start)
	w.line("or.b64 #, #, #", w.def(op.Result()), wide, operand{form: integer, n: bits})
}

func groupProduct(w *writer, op *ir.Op, in thread.Intrinsic) {
	p, words := in.Product, op.Args[2:len(op.Args)-len(op.Results)]
	transposed := func(flag thread.Flags) string {
		if in.Has(flag) {
			return ", 1"
		}
		return ", 0"
	}
	var a operand
	var options string // the signs of A and B, and then whether each shared operand is transposed
	if len(words) == 1 {
		a, options = w.held(words[0]), ", 1, 1"+transposed(thread.TransposedA)+transposed(thread.TransposedB)
	} else {
		a, options = w.list(words), ", 1, 1"+transposed(thread.TransposedB)
	}
	if p.A.IsInt() {
		options = ""
	} else if p.A.Bits() != 16 {
		options = ", 1, 1"
	}
	w.assign(op.Results, thread.Tied(op))
	w.line("wgmma.mma_async.sync.aligned.m#n#k#.#.#.# #, #, #, ##", number(p.M), number(p.N), number(p.K),
		typeName(p.C), operandType(p.A), operandType(p.B), w.list(op.Results), a, w.held(op.Args[1]), w.held(op.Args[0]), verbatim(options))
}
