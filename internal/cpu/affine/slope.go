package affine

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// Slope says how integers or pointers change along an axis: by the same amount at each step, modulo their width.
type Slope struct {
	By       int64 // in bytes for pointers
	Known    bool
	Guarded  bool // it holds only over a run, which may end, as where a narrow index wraps before it is widened
	Periodic bool // another run follows soon, as after a division
}

// maxSlope keeps the arithmetic on slopes clear of overflow.
const maxSlope = 1 << 24

// Is reports whether s is known to be the given amount.
func (s Slope) Is(by int) bool { return s.Known && s.By == int64(by) }

// times scales the slope of v.
func (s Slope) times(n int64, v *ir.Value) Slope {
	if s.By != 0 && (n < -maxSlope || n > maxSlope) {
		return Slope{}
	}
	s.By *= n
	return s.within(v)
}

// within forgets a slope that is too steep to be of use, or to be read as a signed number of v's kind.
func (s Slope) within(v *ir.Value) Slope {
	if limit := min(maxSlope, int64(1)<<min(v.Type.Elem.Bits(), 32)/4); !s.Known || s.By < -limit || s.By > limit {
		return Slope{}
	}
	return s
}

func (s Slope) plus(t Slope) Slope {
	return Slope{s.By + t.By, s.Known && t.Known, s.Guarded || t.Guarded, s.Periodic || t.Periodic}
}

// slopeOf returns the slope of an elementwise op's result along an axis. Each rule that sets Guarded has its
// counterpart in package emit, which finds where the run ends.
func (f *Facts) slopeOf(op *ir.Op, axis int) Slope {
	var args [3]Slope
	all, uniform := Slope{Known: true}, true
	for i, arg := range op.Args {
		args[i] = f.slope(arg, axis)
		all, uniform = all.plus(args[i]), uniform && args[i].By == 0
	}
	if !all.Known || uniform {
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
		y.Guarded = y.Guarded || y.By != 0 && op.Args[1].Type.Elem != ir.I64 && f.MayWrap(op.Args[1], true)
		return x.plus(y.times(int64(v.Type.Pointee.Bytes()), v))
	case ir.OpSExt, ir.OpZExt:
		x.Guarded = x.Guarded || f.MayWrap(op.Args[0], op.Code == ir.OpSExt)
		return x
	case ir.OpSelect:
		if y.By == args[2].By {
			all.By = y.By
			return all
		}
	case ir.OpSDiv, ir.OpUDiv, ir.OpLShr, ir.OpAShr, ir.OpSRem, ir.OpURem, ir.OpAnd:
		return f.slopeOfDivision(op, all, y)
	}
	return Slope{}
}

// slopeOfDivision knows that, between two multiples of the divisor, a quotient stays the same and a remainder follows
// the dividend.
func (f *Facts) slopeOfDivision(op *ir.Op, dividend, divisor Slope) Slope {
	period, constant := Period(op)
	if divisor.By != 0 || !constant && !op.Code.IsDivision() || constant && period < int64(f.lanes)*max(dividend.By, -dividend.By) {
		return Slope{}
	}
	if op.Code != ir.OpSRem && op.Code != ir.OpURem && op.Code != ir.OpAnd {
		dividend.By = 0
	}
	dividend.Guarded, dividend.Periodic = true, true
	return dividend
}

// Period returns the constant by which op divides, be it with a shift or a mask.
func Period(op *ir.Op) (period int64, ok bool) {
	n, ok := op.Args[1].ConstInt()
	switch op.Code {
	case ir.OpLShr, ir.OpAShr:
		return 1 << (n & 63), ok && 0 <= n && n < int64(op.Result().Type.Elem.Bits())-1
	case ir.OpAnd:
		return n + 1, ok && n > 0 && bits.OnesCount64(uint64(n)+1) == 1
	}
	return n, ok
}
