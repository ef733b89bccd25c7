package lower

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// streamFrom is how many bytes a store must write over a launch to go past the caches. With as much read, little of
// the output would still be in a last cache of the usual size, and each line of it would have been read in for nothing.
const streamFrom = 12 << 20

// streamable returns the stores that may go past the caches: those of whole lines. A kernel that reads what it writes
// has the lines already, and one whose programs meet needs its stores in order, so neither has any.
func streamable(f *ir.Func) map[*ir.Op]bool {
	aliases, found := analysis.Memory(f), map[*ir.Op]bool{}
	for op := range f.All() {
		switch {
		case op.Code == ir.OpAtomic, op.Code == ir.OpCAS, op.Code == ir.OpLoad && !aliases.ReadOnly(op):
			return nil
		case op.Code == ir.OpStore && !isSingle(op.Args[0]):
			sizes, size := extents(op.Args[0].Type.Shape), op.Args[0].Type.Pointee.Bytes()
			found[op] = size >= 4 && sizes[len(sizes)-1]*size%cacheLine == 0
		}
	}
	return found
}

// streamsFrom returns whether a store is streamed from an address on: that must start a line, and the store must write
// enough over the launch, going by the grid and the loops around it.
func (l *lowering) streamsFrom(store *ir.Op, address *ir.Value) *ir.Value {
	t := store.Args[0].Type
	times := l.long(1)
	for axis := range 3 {
		times = l.Arith(ir.OpMul, times, l.Convert(ir.OpZExt, l.Value(ir.OpNumPrograms, ir.Scalar(ir.I32), ir.Axis(axis)), ir.I64))
	}
	needed := l.long(streamFrom / (t.Shape.Size() * t.Pointee.Bytes()))
	for _, loop := range l.loops {
		if loop.Code == ir.OpFor {
			bounds := each(loop.Args[:3], func(v *ir.Value) *ir.Value { return l.Convert(ir.OpSExt, l.scalars[v.ID], ir.I64) })
			times = l.Arith(ir.OpMul, times, l.Arith(ir.OpAbs, l.sub(bounds[1], bounds[0])))
			needed = l.Arith(ir.OpMul, needed, l.Arith(ir.OpAbs, bounds[2]))
		}
	}
	return l.Arith(ir.OpAnd, l.Cmp(ir.UGe, times, needed), l.Cmp(ir.Eq, l.with(ir.OpAnd, address, cacheLine-1), l.long(0)))
}

// streams returns whether a stretch of a store goes past the caches, or nil if it cannot.
func (l *lowering) streams(store *ir.Op, at *index, masks vectors) *ir.Value {
	pointers, s := store.Args[0], at.along
	size := pointers.Type.Pointee.Bytes()
	if !l.streamable[store] || s.run == nil || masks[0] != nil || s.count*s.lanes*size%cacheLine != 0 || !l.facts.slopeAt(pointers, at).is(size) {
		return nil
	}
	return l.streamsFrom(store, l.with(ir.OpAdd, l.scalar(pointers, at), s.position.n*size))
}

// stream stores a stretch for which streams holds.
func (l *lowering) stream(store *ir.Op, at *index, x vectors) {
	start := vec.Address{Base: l.scalar(store.Args[0], at)}
	for u := range at.along.count {
		l.Stream(l.vectorAt(start, at.along, u, store.Args[0].Type.Pointee.Bytes()), l.Splat(x.at(u)))
	}
}
