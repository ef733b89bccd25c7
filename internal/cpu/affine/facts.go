package affine

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// Facts is what the definitions of a function's tiles tell of them.
type Facts struct {
	byID   []fact
	lanes  int
	ranges *analysis.Facts
}

type fact struct {
	indexMap *Map    // if the tile only rearranges another
	slopes   []Slope // by squeezed axis, or nil if none is known
	cost     int     // the number of ops in its expression, if it is cheap
	cheap    bool
}

// maxCost bounds a cheap expression, so that computing it again at each use keeps the code linear in size.
const maxCost = 200

// Analyze returns the facts of f's values, for vectors of the given length. Ranges spare guards, and may be empty.
func Analyze(f *ir.Func, lanes int, ranges *analysis.Facts) *Facts {
	known := &Facts{byID: make([]fact, f.NumValues()), lanes: lanes, ranges: ranges}
	for op := range f.All() {
		known.analyze(op)
	}
	return known
}

func (f *Facts) of(v *ir.Value) *fact {
	if v.ID >= len(f.byID) {
		return &fact{} // of a value that a rewrite has made since
	}
	return &f.byID[v.ID]
}

// slope returns v's slope along one of its Squeeze.
func (f *Facts) slope(v *ir.Value, axis int) Slope {
	if slopes := f.of(v).slopes; slopes != nil {
		return slopes[axis]
	}
	return Slope{}
}

// Map returns how v's op rearranges its first argument, or nil. For a gather it leaves out the gathered axis.
func (f *Facts) Map(v *ir.Value) *Map { return f.of(v).indexMap }

// IsCheap reports whether v is index arithmetic, which is better computed again at each use than stored.
func (f *Facts) IsCheap(v *ir.Value) bool { return f.of(v).cheap }

// Slope returns how v changes with each step in a direction.
func (f *Facts) Slope(v *ir.Value, d Direction) Slope {
	if d.By == 0 {
		return Slope{Known: true}
	}
	s := f.slope(v, d.Axis)
	s.By *= int64(d.By)
	return s
}

// IsGuarded reports whether any of v's slopes is guarded.
func (f *Facts) IsGuarded(v *ir.Value) bool {
	return slices.ContainsFunc(f.of(v).slopes, func(s Slope) bool { return s.Guarded })
}

// IsBound reports whether scalar code can tell how far a mask holds in a direction: the mask stays the same, or it
// compares something that has a slope with a limit.
func (f *Facts) IsBound(mask *ir.Value, d Direction) bool {
	if f.Slope(mask, d).Known {
		return true
	}
	if !mask.Is(ir.OpCmp) || !f.IsCheap(mask) || mask.Def.Attr.(ir.Pred) <= ir.Ne || mask.Def.Args[0].Type.Elem == ir.Ptr {
		return false
	}
	x, y := f.Slope(mask.Def.Args[0], d), f.Slope(mask.Def.Args[1], d)
	return x.Known && y.Is(0) || y.Known && x.Is(0)
}

// MayWrap reports whether a slope might take x past an end of its kind, read as signed or not. A slope is at most a
// quarter of the kind's range, so that would take values in both outer quarters.
func (f *Facts) MayWrap(x *ir.Value, signed bool) bool {
	known, quarter := f.ranges.Of(x), int64(1)<<max(x.Type.Elem.Bits()-2, 0)
	return known.Min < 0 && (!signed || known.Min < -quarter && known.Max >= quarter) || x.Type.Elem == ir.I1
}

// IsSmall reports whether x lies between 0 and the greatest i32.
func (f *Facts) IsSmall(x *ir.Value) bool {
	known := f.ranges.Of(x)
	return known.Min >= 0 && known.Max <= math.MaxInt32
}

// IsPositive reports whether x is at least 1.
func (f *Facts) IsPositive(x *ir.Value) bool { return f.ranges.Of(x).Min > 0 }

// IsLane reports whether x lies between 0 and the last lane of a vector.
func (f *Facts) IsLane(x *ir.Value) bool {
	known := f.ranges.Of(x)
	return known.Min >= 0 && known.Max < int64(f.lanes)
}

// analyze records the facts of op's result, given those of its arguments.
func (f *Facts) analyze(op *ir.Op) {
	if len(op.Results) != 1 || !op.Result().Type.IsTile() {
		return
	}
	v, rank := op.Result(), len(Squeeze(op.Result().Type.Shape))
	found := fact{indexMap: mapOf(op), slopes: make([]Slope, rank), cost: 1}
	cheapArgs := 0
	for _, arg := range op.Args {
		if known := f.of(arg); known.cheap || IsSingle(arg) {
			found.cost += known.cost
			cheapArgs++
		}
	}
	switch {
	case op.Code == ir.OpIota:
		for axis := range rank {
			found.slopes[axis].Known = true
		}
		if axis := SqueezedAxis(v.Type.Shape, op.Axis()); axis >= 0 {
			found.slopes[axis].By = 1
		}
		found.cheap = true
	case found.indexMap != nil && op.Code != ir.OpGather:
		for axis, m := range found.indexMap.Directions {
			found.slopes[axis].Known = true
			if m.By != 0 {
				found.slopes[axis] = f.slope(op.Args[0], m.Axis).times(int64(m.By), v)
			}
		}
		found.cheap = cheapArgs == 1 || hasSlope(found.slopes)
	case IsIndexArithmetic(op):
		for axis := range rank {
			found.slopes[axis] = f.slopeOf(op, axis).within(v)
		}
		isConjunction := op.Code == ir.OpAnd && v.Type.Elem == ir.I1
		found.cheap = cheapArgs == len(op.Args) || hasSlope(found.slopes) || isConjunction && cheapArgs > 0
	}
	if !found.cheap || found.cost > maxCost || rank == 0 {
		found = fact{indexMap: found.indexMap}
	}
	*f.of(v) = found
}

func hasSlope(slopes []Slope) bool {
	return slices.ContainsFunc(slopes, func(s Slope) bool { return s.Known })
}

// IsIndexArithmetic reports whether op is elementwise on integers, masks or pointers.
func IsIndexArithmetic(op *ir.Op) bool {
	return op.Code.IsElementwise() && !op.Result().Type.Elem.IsFloat() && !op.Args[len(op.Args)-1].Type.Elem.IsFloat()
}
