package plan

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

// Updates says how a step goes through a tile of atomics.
type Updates uint8

// The ways. The last two give no old values.
const (
	OneByOne Updates = iota
	WhereSet         // a vector of the mask says which elements to visit
	InPairs          // two neighbours are added with one compare-and-swap, which a float needs anyway
)

func (u Updates) String() string {
	return [...]string{
		"done an element at a time, since two may have the same address",
		"done an element at a time, for those that vectors find to need it",
		"done two elements at a time, since they are neighbours",
	}[u]
}

func updatesOf(p *Plan, op *ir.Op) Updates {
	v, pointers := op.Result(), op.Args[0]
	if affine.IsSingle(v) || p.Of(v).use.owner != nil {
		return OneByOne
	}
	along := affine.AlongRows(v)
	atomic, _ := op.Attr.(ir.Atomic)
	switch {
	case op.Code == ir.OpAtomic && atomic.Update == ir.Add && v.Type.Elem == ir.F32 &&
		affine.Squeeze(v.Type.Shape)[along.Axis]%2 == 0 && p.Facts.Slope(pointers, along).Is(4):
		return InPairs
	case op.Mask().Splat() == nil:
		return WhereSet
	}
	return OneByOne
}
