package opt

import (
	"hash/maphash"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// knownOps holds the ops whose results are in reach, so that an equal op can use them: common subexpression elimination.
type knownOps struct {
	seed   maphash.Seed
	byHash map[uint64]knownOp
	added  []uint64 // the hashes in order, to forget those of a block when it ends
	writes int      // counts the ops that may have changed memory
}

type knownOp struct {
	op     *ir.Op
	writes int // for a load, the count when it ran
}

func newKnownOps(size int) *knownOps {
	return &knownOps{seed: maphash.MakeSeed(), byHash: make(map[uint64]knownOp, size/2)}
}

func (k *knownOps) open() (scope int) { return len(k.added) }

func (k *knownOps) close(scope int) {
	for _, hash := range k.added[scope:] {
		delete(k.byHash, hash)
	}
	k.added = k.added[:scope]
}

// merge returns the results of an earlier op that equals op. If there is none it remembers op, and returns nil.
func (k *knownOps) merge(op *ir.Op) []*ir.Value {
	entry := knownOp{op: op}
	switch effects := op.Effects(); {
	case effects&ir.Writes != 0:
		k.writes++
		return nil
	case effects != 0 && !op.Code.IsAccess():
		return nil // a back end that reads twice does so to free a register
	case effects != 0:
		entry.writes = k.writes
	}
	if len(op.Results) == 0 {
		return nil
	}
	hash := k.hash(entry)
	if earlier, ok := k.byHash[hash]; ok && earlier.writes == entry.writes && equalOps(earlier.op, op) {
		return slices.Clone(earlier.op.Results)
	}
	k.byHash[hash], k.added = entry, append(k.added, hash)
	return nil
}

func (k *knownOps) hash(entry knownOp) uint64 {
	op := entry.op
	t := op.Result().Type
	hash := uint64(op.Code) | uint64(t.Elem)<<8 | uint64(t.Pointee)<<12 | uint64(op.Flags)<<16 | uint64(entry.writes)<<32
	mix := func(n uint64) { hash = (hash ^ hash>>29 + n) * 0x9e3779b97f4a7c15 }
	mix(0)
	if op.Result().Hint != nil {
		mix(1)
	}
	for axis := range t.Shape.Rank() {
		mix(uint64(t.Shape.Dim(axis)))
	}
	args := op.Args
	if op.Code.Commutes() {
		mix(uint64(min(args[0].ID, args[1].ID))<<32 | uint64(max(args[0].ID, args[1].ID)))
		args = args[2:]
	}
	for _, arg := range args {
		mix(uint64(arg.ID))
	}
	if op.Attr != nil {
		mix(maphash.Comparable(k.seed, op.Attr))
	}
	if len(op.Blocks) > 0 {
		code, _ := op.Combiner()
		mix(uint64(code))
	}
	return hash
}

// equalOps reports whether the results of earlier can stand for those of op. Hints must match too: that of an op which
// has left a loop or an if may hold only for the uses that it had there.
func equalOps(earlier, op *ir.Op) bool {
	sameResult := func(a, b *ir.Value) bool { return a.Type == b.Type && a.Hint == b.Hint }
	if earlier.Code != op.Code || earlier.Flags != op.Flags || earlier.Attr != op.Attr || !slices.EqualFunc(earlier.Results, op.Results, sameResult) {
		return false
	}
	if len(op.Blocks) > 0 {
		a, simpleA := earlier.Combiner()
		if b, simpleB := op.Combiner(); !simpleA || !simpleB || a != b {
			return false
		}
	}
	a, b := earlier.Args, op.Args
	return slices.Equal(a, b) || op.Code.Commutes() && a[0] == b[1] && a[1] == b[0] && slices.Equal(a[2:], b[2:])
}
