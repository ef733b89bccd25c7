package thread

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// row is all that is known of an intrinsic but for how it is written and simulated.
type row struct {
	name    string
	args    kinds // the operands that are always there
	results kinds
	// rest checks the operands after args, and the results. Without it there are no others than those listed.
	rest    func(in Intrinsic, rest, results []*ir.Value) error
	flags   Flags
	options options
	counts  span // what Count may be
	effects ir.Effects
	needs   func(*target.Target, Intrinsic, *ir.Op) bool // nil if every target has it
}

type kinds []ir.Kind

// span is the numbers from least to most in steps.
type span struct{ least, most, step int }

// options is a set of the fields of an Intrinsic, other than Flags and Count.
type options uint8

const (
	takesKind options = 1 << iota
	takesAtomic
	takesMap
	takesProduct
	takesLayout
)

const (
	i1, i16, i32, i64, f32, ptr = ir.I1, ir.I16, ir.I32, ir.I64, ir.F32, ir.Ptr

	reads, writes, both = ir.Reads, ir.Writes, ir.Reads | ir.Writes
)

var (
	pendingGroups  = span{0, 63, 1}
	barrierThreads = span{32, 1024, 32}
	registerCounts = span{24, 256, 8}
)

var table = [NumCodes]row{
	None: {name: "none"},

	ThreadID:    {name: "threadid", results: kinds{i32}},
	Pack:        {name: "pack", rest: checkPack},
	Unpack:      {name: "unpack", rest: checkUnpack},
	ConvertPair: {name: "convertpair", args: kinds{f32, f32}, rest: checkPair, options: takesKind, needs: hasPair},
	PairedFMA:   {name: "pairedfma", args: kinds{i32, i32, i32}, results: kinds{i32}, options: takesKind, needs: hasPairedFMA},
	PickBytes:   {name: "pickbytes", args: kinds{i32, i32, i32}, results: kinds{i32}, needs: picksBytes},

	Load:         {name: "load", args: kinds{ptr, i1}, rest: checkLoad, flags: Volatile | Streaming | ReadOnly | Overhangs, effects: reads},
	Store:        {name: "store", args: kinds{ptr, i1}, rest: checkStore, flags: Streaming, effects: writes},
	LoadShared:   {name: "shared.load", args: kinds{i32, i1}, rest: checkLoad, effects: reads},
	StoreShared:  {name: "shared.store", args: kinds{i32, i1}, rest: checkStore, effects: writes},
	Atomic:       {name: "atomic", args: kinds{ptr, i1}, rest: checkAtomic, options: takesAtomic, effects: both, needs: hasAtomic},
	CAS:          {name: "cas", args: kinds{ptr, i1}, rest: checkAtomic, options: takesAtomic, effects: both, needs: hasAtomic},
	AtomicVector: {name: "atomic.vector", args: kinds{ptr, i1}, rest: checkWords, options: takesAtomic | takesKind, effects: both, needs: hasAtomicVector},
	Fence:        {name: "fence", options: takesAtomic, effects: both, needs: hasFences},
	AtomicShared: {name: "shared.add", args: kinds{i32, i1, i32}, results: kinds{i32}, effects: both},

	ShuffleXor:   {name: "shuffle.xor", rest: checkShuffle},
	ShuffleUp:    {name: "shuffle.up", rest: checkShuffle},
	ShuffleDown:  {name: "shuffle.down", rest: checkShuffle},
	ShuffleIndex: {name: "shuffle.index", rest: checkShuffle},
	Ballot:       {name: "ballot", args: kinds{i1}, rest: checkBallot, needs: hasBallot},
	SyncWarp:     {name: "syncwarp", effects: writes},
	// Electing counts as a read so that it stays by its use, where the assembler can tell that one lane is active.
	Elect: {name: "elect", results: kinds{i1}, effects: reads, needs: hasElect},

	MMA:         {name: "mma", rest: checkMMA, options: takesProduct, needs: hasMMA},
	LoadMatrix:  {name: "matrix.load", args: kinds{i32}, rest: checkMatrices, flags: Transposed, effects: reads, needs: hasMatrixLoad},
	StoreMatrix: {name: "matrix.store", args: kinds{i32}, rest: checkMatrices, flags: Transposed, effects: writes, needs: hasMatrixStore},
	LoadColumn:  {name: "column.load", args: kinds{i32}, results: kinds{i32, i32}, effects: reads, needs: hasColumnLoad},

	LinearCopy: {name: "linear.copy", args: kinds{i32, ptr, i1}, counts: span{4, 16, 4}, effects: both, needs: hasLinearCopy},
	CooperativeLoad: {
		name: "cooperative.load", args: kinds{i32}, rest: checkStrided, flags: Transposed, counts: span{RoleA, RoleC, 1},
		options: takesProduct | takesLayout, effects: reads, needs: hasCooperative,
	},
	CooperativeStore: {
		name: "cooperative.store", args: kinds{i32}, rest: checkStrided,
		options: takesProduct | takesLayout, effects: writes, needs: hasCooperative,
	},
	CooperativeFill: {name: "cooperative.fill", rest: checkFill, options: takesProduct, needs: hasCooperative},
	CooperativeMMA:  {name: "cooperative.mma", args: kinds{i64, i64, i64}, results: kinds{i64}, options: takesProduct, needs: hasCooperative},

	BlockLoad: {name: "block.load", args: blockOperands, rest: checkBlockLoad, flags: Transposed, options: takesProduct, counts: span{0, 1, 1},
		effects: reads, needs: hasBlocks},
	BlockStore: {name: "block.store", args: blockOperands, rest: checkBlockStore, options: takesProduct, effects: writes, needs: hasBlocks},

	AsyncCopy:   {name: "async.copy", flags: Overhangs, args: kinds{i32, ptr, i32, i1}, rest: checkCopy, counts: span{4, 16, 4}, effects: both, needs: hasAsync},
	AsyncCommit: {name: "async.commit", effects: writes, needs: hasCopies},
	AsyncWait:   {name: "async.wait", counts: pendingGroups, effects: writes, needs: hasCopies},

	BarrierSync: {name: "barrier.sync", args: kinds{i32}, counts: barrierThreads, effects: writes, needs: hasNamedBarriers},

	MbarrierInit:      {name: "mbarrier.init", args: kinds{i32, i1}, counts: span{1, 1<<20 - 1, 1}, effects: writes, needs: hasBulk},
	MbarrierArrive:    {name: "mbarrier.arrive", args: kinds{i32, i1}, effects: writes, needs: hasBulk},
	MbarrierExpect:    {name: "mbarrier.expect", args: kinds{i32, i1, i32}, effects: writes, needs: hasBulk},
	MbarrierRemote:    {name: "mbarrier.remote", args: kinds{i32, i1, i32}, effects: writes, needs: hasClusters},
	MbarrierWait:      {name: "mbarrier.wait", args: kinds{i32, i32}, effects: both, needs: hasBulk},
	FenceMbarrierInit: {name: "fence.mbarrierinit", effects: writes, needs: hasBulk},
	FenceProxy:        {name: "fence.proxy", effects: writes, needs: hasBulk},

	TensorLoad:      {name: "tensor.load", args: kinds{i32, i1, i32}, rest: checkBox, flags: Streaming, options: takesMap, effects: both, needs: hasBulk},
	TensorMulticast: {name: "tensor.multicast", args: kinds{i32, i1, i32, i16}, rest: checkBox, options: takesMap, effects: both, needs: hasClusters},
	TensorStore:     {name: "tensor.store", args: kinds{i32, i1}, rest: checkBox, options: takesMap, effects: both, needs: hasBulk},
	PrefetchMap:     {name: "tensor.prefetchmap", args: kinds{i1}, options: takesMap, effects: writes, needs: hasBulk},
	BulkCommit:      {name: "bulk.commit", effects: writes, needs: hasBulk},
	BulkWait:        {name: "bulk.wait", flags: ReadOnly, counts: pendingGroups, effects: writes, needs: hasBulk},

	Descriptor: {name: "descriptor", args: kinds{i32}, rest: checkDescriptor, options: takesLayout, needs: hasGroups},
	GroupMMA: {
		name: "group.mma", args: kinds{i1, i64}, rest: checkGroupMMA, flags: TransposedA | TransposedB,
		options: takesProduct, effects: both, needs: hasGroupMMA,
	},
	GroupFence:  {name: "group.fence", rest: checkPassed, effects: writes, needs: hasGroups},
	GroupCommit: {name: "group.commit", effects: writes, needs: hasGroups},
	GroupWait:   {name: "group.wait", rest: checkPassed, counts: pendingGroups, effects: writes, needs: hasGroups},

	GrowRegisters:   {name: "registers.grow", counts: registerCounts, effects: writes, needs: movesRegisters},
	ShrinkRegisters: {name: "registers.shrink", counts: registerCounts, effects: writes, needs: movesRegisters},

	ClusterRank:   {name: "cluster.rank", results: kinds{i32}, needs: hasClusters},
	ClusterArrive: {name: "cluster.arrive", effects: writes, needs: hasClusters},
	ClusterWait:   {name: "cluster.wait", effects: writes, needs: hasClusters},
	LoadRemote:    {name: "remote.load", args: kinds{i32, i1, i32}, rest: checkLoad, effects: reads, needs: hasClusters},

	LaunchWait: {name: "launch.wait", effects: both, needs: overlaps},
	LaunchNext: {name: "launch.next", effects: writes, needs: overlaps},
}

// Rest returns the operands of an intrinsic after those that it always has: fills, stored values or coordinates.
func Rest(op *ir.Op) []*ir.Value { return op.Args[len(table[CodeOf(op)].args):] }

func hasElect(t *target.Target, _ Intrinsic, _ *ir.Op) bool         { return t.Elect }
func hasMatrixLoad(t *target.Target, _ Intrinsic, _ *ir.Op) bool    { return t.MatrixLoad }
func hasMatrixStore(t *target.Target, _ Intrinsic, _ *ir.Op) bool   { return t.MatrixStore }
func hasAsync(t *target.Target, _ Intrinsic, _ *ir.Op) bool         { return t.AsyncCopy }
func hasNamedBarriers(t *target.Target, _ Intrinsic, _ *ir.Op) bool { return t.NamedBarriers > 1 }
func hasBulk(t *target.Target, _ Intrinsic, _ *ir.Op) bool          { return t.BulkCopy }
func hasClusters(t *target.Target, _ Intrinsic, _ *ir.Op) bool      { return t.MaxCluster > 1 }
func hasGroups(t *target.Target, _ Intrinsic, _ *ir.Op) bool        { return len(t.GroupMatrices) > 0 }
func overlaps(t *target.Target, _ Intrinsic, _ *ir.Op) bool         { return t.Overlap }
func movesRegisters(t *target.Target, _ Intrinsic, _ *ir.Op) bool   { return t.MoveRegisters }

func hasColumnLoad(t *target.Target, _ Intrinsic, _ *ir.Op) bool { return t.TransposedLoad }
func hasCopies(t *target.Target, _ Intrinsic, _ *ir.Op) bool {
	return t.AsyncCopy || len(t.LinearCopy) > 0
}

func hasLinearCopy(t *target.Target, in Intrinsic, _ *ir.Op) bool {
	return slices.Contains(t.LinearCopy, in.Count)
}

func hasAtomicVector(t *target.Target, in Intrinsic, op *ir.Op) bool {
	n := 4 * len(op.Args[2:]) / max(in.Kind.Bytes(), 1)
	return in.Atomic.Update == ir.Add && 1 < n && n <= t.AtomicAddWidth(in.Kind)
}

func picksBytes(t *target.Target, _ Intrinsic, _ *ir.Op) bool { return t.PickBytes }
func hasFences(t *target.Target, _ Intrinsic, _ *ir.Op) bool  { return t.Fences }

func hasPairedFMA(t *target.Target, in Intrinsic, _ *ir.Op) bool {
	return t.Arithmetic.PairedFMA && slices.Contains(t.Arithmetic.Computed, in.Kind)
}

func hasPair(t *target.Target, in Intrinsic, _ *ir.Op) bool { return t.Converts(in.Kind) }

func hasBallot(t *target.Target, _ Intrinsic, op *ir.Op) bool {
	return op.Result().Type.Elem.Bits() == max(t.WarpSize, 32)
}

func hasAtomic(t *target.Target, in Intrinsic, op *ir.Op) bool {
	k := op.Result().Type.Elem
	if in.Code == CAS {
		return k.Bits() >= t.Arithmetic.CASBits
	}
	return t.HasAtomic(in.Atomic.Update, k)
}

func hasMMA(t *target.Target, in Intrinsic, op *ir.Op) bool {
	p := in.Product
	m, ok := t.MatrixOf(p)
	a, b := m.Words()
	return ok && len(op.Results)*t.WarpSize == p.M*p.N && len(op.Args) == a+b+len(op.Results)
}

func hasGroupMMA(t *target.Target, in Intrinsic, op *ir.Op) bool {
	p := in.Product
	m, ok := t.GroupMatrix(p.A, p.B, p.N)
	return ok && m.Product == p && len(op.Results)*m.FragC.Threads() == p.M*p.N && (m.Transposes || in.Flags == 0)
}
