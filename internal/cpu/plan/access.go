package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Method is how the lanes of a vector get to or from memory.
type Method uint8

// The methods. All but OneElement and Irregular have lanes that are evenly apart.
const (
	OneElement  Method = iota // no vector: a scalar access
	Contiguous                // one access of a whole vector
	Reversed                  // that, and a shuffle
	Interleaved               // a few whole vectors, and shuffles
	Uniform                   // one element for all lanes
	Strided                   // a gather or a scatter, at constant offsets
	Irregular                 // a gather or a scatter, at offsets that are computed for each vector
)

func (m Method) String() string {
	return [...]string{"one element", "contiguous", "reversed", "interleaved", "uniform", "strided", "irregular"}[m]
}

// Masked returns the method for a vector in which only some lanes take part.
func (m Method) Masked() Method {
	if m == Contiguous {
		return m
	}
	return Strided
}

// LoadMethod returns how to load a vector of a kind whose lanes are stride bytes apart.
func LoadMethod(stride int, k ir.Kind) Method {
	switch {
	case stride == k.Bytes():
		return Contiguous
	case stride == -k.Bytes():
		return Reversed
	case affine.IsInterleaved(stride, k):
		return Interleaved
	case stride == 0:
		return Uniform
	}
	return Strided
}

// StoreMethod is LoadMethod for a store. One that leaves gaps needs masks that cost little.
func StoreMethod(stride int, k ir.Kind, isa *vec.ISA) Method {
	m := LoadMethod(stride, k)
	if m == Uniform || m == Interleaved && isa.Masks == 0 {
		return Strided
	}
	return m
}

// Access says how a load or a store is done. Where a guarded slope does not hold, a vector falls back to Irregular.
type Access struct {
	Method    Method
	Direction affine.Direction // from lane to lane
	Stride    int              // in bytes, from lane to lane

	TestsMask bool // the general loop looks whether a mask is all true, since the access is much faster without one
	Streams   bool // a store that bypasses the caches if, over the launch, it writes StreamFrom bytes
	Staged    bool // an irregular load of narrow elements, which no processor gathers, goes through LoadStage
	Lookahead bool // a load that prefetches what lies LookaheadBytes on

	Padding  *Padding // if set, what a load reads for a row that its mask turns off
	NextTile bool     // it prefetches what lies NextTileBytes on
}

// StreamFrom is how many bytes a store must write over a launch to bypass the caches. With as much read, little of the
// output would still be in a last-level cache of the usual size, and each line of it would have been read in for nothing.
const StreamFrom = 12 << 20

// chooseAccesses follows the lanes of each step down to the loads that it computes inline, and plans each access for the
// direction that they have there.
func chooseAccesses(p *Plan) {
	c := accessChooser{Plan: p, mayStream: mayStream(p.Func), seen: make([]bool, len(p.values))}
	p.Body.walk(func(b *Block) {
		for _, s := range b.Steps {
			for _, op := range s.Ops {
				switch s.Kind {
				case Nest:
					c.op(op, affine.AlongRows(loopsOver(op)))
				case Scalar, Atomic:
					c.op(op, affine.Direction{})
				default:
					for _, arg := range op.Args {
						c.value(arg, affine.AlongRows(arg))
					}
				}
			}
		}
	})
}

type accessChooser struct {
	*Plan
	mayStream bool
	seen      []bool // by value ID; what is reached twice has no inline load under it
}

func (c accessChooser) value(v *ir.Value, d affine.Direction) {
	if c.isInline(v) && !c.seen[v.ID] && matmul.WindowsOf(v) == nil {
		c.seen[v.ID] = true
		c.op(v.Def, d)
	}
}

func (c accessChooser) op(op *ir.Op, d affine.Direction) {
	switch {
	case op.Code == ir.OpLoad, op.Code == ir.OpStore:
		c.accesses[op] = c.choose(op, d)
	case op.Code == ir.OpGather:
		c.value(op.Args[1], d)
		return
	case len(op.Results) == 1 && c.Facts.Map(op.Result()) != nil:
		d = c.Facts.Map(op.Result()).Follow(d)
	}
	for _, arg := range op.Args {
		c.value(arg, d)
	}
}

func (c accessChooser) choose(op *ir.Op, d affine.Direction) *Access {
	pointers, isa := op.Args[0], c.ISA
	kind, slope := pointers.Type.Pointee, c.Facts.Slope(pointers, d)
	a := &Access{Direction: d, Stride: int(slope.By)}
	switch {
	case d.By == 0:
		a.Method = OneElement
	case !slope.Known:
		a.Method = Irregular
		a.Staged = op.Code == ir.OpLoad && kind.Bytes() < 4 && op.Mask().IsTrue() && !op.Has(ir.Volatile) && isComputed(c.Plan, pointers)
	case op.Code == ir.OpLoad:
		a.Method = LoadMethod(a.Stride, kind)
		a.TestsMask = !isa.MaskedAccess || kind.Bytes() < 4 && isa.Masks == 0 || a.Method == Interleaved
	default:
		a.Method = StoreMethod(a.Stride, kind, isa)
		a.TestsMask = isa.Masks == 0 || a.Method == Interleaved
		rowBytes := affine.Squeeze(pointers.Type.Shape)[d.Axis] * kind.Bytes()
		a.Streams = c.mayStream && a.Method == Contiguous && kind.Bytes() >= 4 && rowBytes%CacheLine == 0
	}
	return a
}

// isComputed reports whether scalar code can work out any element of v from scalars alone.
func isComputed(p *Plan, v *ir.Value) bool {
	return affine.IsSingle(v) || p.isInline(v) && p.Facts.IsCheap(v) && !slices.ContainsFunc(v.Def.Args, func(arg *ir.Value) bool { return !isComputed(p, arg) })
}

// mayStream reports whether f's stores may bypass the caches. A kernel that reads what it writes has those cache lines
// already, and one whose programs communicate through atomics needs its stores in order.
func mayStream(f *ir.Func) bool {
	aliases := analysis.Memory(f)
	for op := range f.All() {
		if op.Code == ir.OpAtomic || op.Code == ir.OpCAS || op.Code == ir.OpLoad && !aliases.ReadOnly(op) {
			return false
		}
	}
	return true
}
