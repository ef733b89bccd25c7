package lower

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// fact is what the definition of a tile tells of it.
type fact struct {
	reindexing *reindexing // if the tile only rearranges another
	slopes     []slope     // by extent, or nil if none is known
	cost       int         // the number of ops in its expression, if it is cheap
	cheap      bool        // index arithmetic, which is computed anew wherever it is wanted
}

// slope says how integers or pointers change along an axis: by the same amount at each step, modulo their width.
// That may hold only over a run, whose length [lowering.guard] works out when the kernel runs.
type slope struct {
	by       int64 // in bytes for pointers
	known    bool
	guarded  bool // a run may end, as where a narrow index wraps before it is widened
	periodic bool // and another follows soon, as after a division
}

// Bounds that keep recomputation linear and slope arithmetic clear of overflow.
const (
	maxCost  = 200
	maxSlope = 1 << 24
)

// facts holds a fact for each value of a function.
type facts struct {
	byID   []fact
	lanes  int
	ranges *analysis.Facts
}

func (f *facts) of(v *ir.Value) *fact {
	if v.ID >= len(f.byID) {
		return &fact{} // of a value that a rewrite has made since
	}
	return &f.byID[v.ID]
}

// slope returns v's slope along one of its extents.
func (f *facts) slope(v *ir.Value, axis int) slope {
	if slopes := f.of(v).slopes; slopes != nil {
		return slopes[axis]
	}
	return slope{}
}

// slopeAt returns v's slope from lane to lane.
func (f *facts) slopeAt(v *ir.Value, at *index) slope {
	if at.along == nil {
		return slope{known: true}
	}
	s := f.slope(v, at.axis)
	s.by *= int64(at.step)
	return s
}

func (s slope) is(by int) bool { return s.known && s.by == int64(by) }

// times scales the slope of v.
func (s slope) times(n int64, v *ir.Value) slope {
	if s.by != 0 && (n < -maxSlope || n > maxSlope) {
		return slope{}
	}
	s.by *= n
	return s.within(v)
}

// within forgets a slope that is too steep to be of use, or to be read as a signed number of v's kind.
func (s slope) within(v *ir.Value) slope {
	if limit := min(maxSlope, int64(1)<<min(v.Type.Elem.Bits(), 32)/4); !s.known || s.by < -limit || s.by > limit {
		return slope{}
	}
	return s
}

func (s slope) plus(t slope) slope {
	return slope{s.by + t.by, s.known && t.known, s.guarded || t.guarded, s.periodic || t.periodic}
}

// learn records the facts of op's result, given those of its arguments.
func (f *facts) learn(op *ir.Op) {
	if len(op.Results) != 1 || !op.Result().Type.IsTile() {
		return
	}
	v, rank := op.Result(), len(extents(op.Result().Type.Shape))
	learnt := fact{reindexing: reindexingOf(op), slopes: make([]slope, rank), cost: 1}
	cheapArgs := 0
	for _, arg := range op.Args {
		if known := f.of(arg); known.cheap || isSingle(arg) {
			learnt.cost += known.cost
			cheapArgs++
		}
	}
	switch {
	case op.Code == ir.OpIota:
		for axis := range rank {
			learnt.slopes[axis].known = true
		}
		if axis := extentOf(v.Type.Shape, op.Axis()); axis >= 0 {
			learnt.slopes[axis].by = 1
		}
		learnt.cheap = true
	case learnt.reindexing != nil && op.Code != ir.OpGather:
		for axis, m := range learnt.reindexing.moves {
			if learnt.slopes[axis].known = true; m.by != 0 {
				learnt.slopes[axis] = f.slope(op.Args[0], m.axis).times(int64(m.by), v)
			}
		}
		learnt.cheap = cheapArgs == 1 || hasSlope(learnt.slopes)
	case isIndexArithmetic(op):
		for axis := range rank {
			learnt.slopes[axis] = f.slopeOf(op, axis).within(v)
		}
		isConjunction := op.Code == ir.OpAnd && v.Type.Elem == ir.I1
		learnt.cheap = cheapArgs == len(op.Args) || hasSlope(learnt.slopes) || isConjunction && cheapArgs > 0
	}
	if !learnt.cheap || learnt.cost > maxCost || rank == 0 {
		learnt = fact{reindexing: learnt.reindexing}
	}
	*f.of(v) = learnt
}

func hasSlope(slopes []slope) bool {
	return slices.ContainsFunc(slopes, func(s slope) bool { return s.known })
}

func isIndexArithmetic(op *ir.Op) bool {
	return op.Code.IsElementwise() && !op.Result().Type.Elem.IsFloat() && !op.Args[len(op.Args)-1].Type.Elem.IsFloat()
}

// slopeOf returns the slope of an elementwise op's result along an axis. Each rule that sets guarded has its
// counterpart in [lowering.guard].
func (f *facts) slopeOf(op *ir.Op, axis int) slope {
	var args [3]slope
	all, level := slope{known: true}, true
	for i, arg := range op.Args {
		args[i] = f.slope(arg, axis)
		all, level = all.plus(args[i]), level && args[i].by == 0
	}
	if !all.known || level {
		return all
	}
	v, x, y := op.Result(), args[0], args[1]
	switch op.Code {
	case ir.OpAdd, ir.OpBitcast, ir.OpNarrow:
		return all
	case ir.OpSub:
		return x.plus(y.times(-1, v))
	case ir.OpNeg:
		return x.times(-1, v)
	case ir.OpMul:
		for i, arg := range op.Args {
			if n, ok := arg.ConstInt(); ok {
				return args[1-i].times(n, v)
			}
		}
	case ir.OpShl:
		if n, ok := op.Args[1].Const(); ok && n < 32 {
			return x.times(1<<n, v)
		}
	case ir.OpAddPtr:
		y.guarded = y.guarded || y.by != 0 && op.Args[1].Type.Elem != ir.I64 && f.mayWrap(op.Args[1], true)
		return x.plus(y.times(int64(v.Type.Pointee.Bytes()), v))
	case ir.OpSExt, ir.OpZExt:
		x.guarded = x.guarded || f.mayWrap(op.Args[0], op.Code == ir.OpSExt)
		return x
	case ir.OpSelect:
		if y.by == args[2].by {
			all.by = y.by
			return all
		}
	case ir.OpSDiv, ir.OpUDiv, ir.OpLShr, ir.OpAShr, ir.OpSRem, ir.OpURem, ir.OpAnd:
		return f.slopeOfDivision(op, all, y)
	}
	return slope{}
}

// mayWrap reports whether a slope might take x past an end of its kind, read as signed or not. A slope is at most a
// quarter of the kind's range, so that would take values in both outer quarters.
func (f *facts) mayWrap(x *ir.Value, signed bool) bool {
	known, quarter := f.ranges.Of(x), int64(1)<<max(x.Type.Elem.Bits()-2, 0)
	return known.Min < 0 && (!signed || known.Min < -quarter && known.Max >= quarter) || x.Type.Elem == ir.I1
}

// isSmall reports whether x lies between 0 and the greatest i32.
func (f *facts) isSmall(x *ir.Value) bool {
	known := f.ranges.Of(x)
	return known.Min >= 0 && known.Max <= math.MaxInt32
}

// slopeOfDivision knows that, between two multiples of the divisor, a quotient stays the same and a remainder follows
// the dividend.
func (f *facts) slopeOfDivision(op *ir.Op, dividend, divisor slope) slope {
	period, constant := periodOf(op)
	if divisor.by != 0 || !constant && !isDivision(op) || constant && period < int64(f.lanes)*max(dividend.by, -dividend.by) {
		return slope{}
	}
	if op.Code != ir.OpSRem && op.Code != ir.OpURem && op.Code != ir.OpAnd {
		dividend.by = 0
	}
	dividend.guarded, dividend.periodic = true, true
	return dividend
}

func isDivision(op *ir.Op) bool { return ir.OpSDiv <= op.Code && op.Code <= ir.OpURem }

// periodOf returns the constant by which op divides, be it with a shift or a mask.
func periodOf(op *ir.Op) (period int64, ok bool) {
	n, ok := op.Args[1].ConstInt()
	switch op.Code {
	case ir.OpLShr, ir.OpAShr:
		return 1 << (n & 63), ok && 0 <= n && n < int64(op.Result().Type.Elem.Bits())-1
	case ir.OpAnd:
		return n + 1, ok && n > 0 && bits.OnesCount64(uint64(n)+1) == 1
	}
	return n, ok
}

// learnAll returns the facts of f's values.
func learnAll(f *ir.Func, lanes int, ranges *analysis.Facts) *facts {
	known := &facts{byID: make([]fact, f.NumValues()), lanes: lanes, ranges: ranges}
	for op := range f.All() {
		known.learn(op)
	}
	return known
}
