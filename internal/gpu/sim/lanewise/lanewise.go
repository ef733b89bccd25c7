// Package lanewise does the simulator's commonest arithmetic for all the lanes of a warp at once, which is much faster than
// package scalar's call for each. An element is held in a uint64, as there: adding i8 lanes {255, 1} and {1, 1} gives {0, 2}.
package lanewise

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

// Select sets each lane of out to that of x where cond is 1, and of y where it is 0.
func Select(out, cond, x, y []uint64) {
	cond, x, y = cond[:len(out)], x[:len(out)], y[:len(out)]
	for i := range out {
		out[i] = y[i] ^ (x[i]^y[i])&-cond[i]
	}
}

// Loop computes every lane of out.
type Loop = func(out, x, y []uint64)

// Each sets each lane of out to f of those of x and y. It is small enough that Go inlines it, and f with it.
func Each(out, x, y []uint64, f func(x, y uint64) uint64) {
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		out[i] = f(x[i], y[i])
	}
}

// Of returns the loop for an elementwise op of one or two operands, or nil if it has none.
func Of(op *ir.Op) Loop {
	from, to := op.Args[0].Type.Elem, op.Result().Type.Elem
	switch {
	case op.Code == ir.OpBitcast || op.Code == ir.OpZExt:
		return func(out, x, _ []uint64) { copy(out, x) }
	case op.Code == ir.OpAddPtr:
		spare, size := (64-op.Args[1].Type.Elem.Bits())&63, int64(op.Result().Type.Pointee.Bytes())
		return func(out, x, y []uint64) {
			Each(out, x, y, func(p, n uint64) uint64 { return p + uint64(int64(n<<(spare&63))>>(spare&63)*size) })
		}
	case op.Code == ir.OpCmp && from.IsInt():
		return comparisonLoop(op.Attr.(ir.Pred), from)
	case from.IsInt() && to.IsInt():
		return integerLoop(op.Code, from, to)
	case from == ir.F32 && to == ir.F32:
		return singleLoop(op.Code)
	}
	return nil
}

func integerLoop(code ir.Code, from, to ir.Kind) Loop {
	ones, sign := to.Wrap(math.MaxUint64), uint64(1)<<(from.Bits()-1)
	switch code {
	case ir.OpAdd:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return (x + y) & ones }) }
	case ir.OpSub:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return (x - y) & ones }) }
	case ir.OpMul:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return x * y & ones }) }
	case ir.OpAnd:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return x & y }) }
	case ir.OpOr:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return x | y }) }
	case ir.OpXor:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return x ^ y }) }
	case ir.OpShl:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return x << y & ones }) }
	case ir.OpLShr:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return x >> y }) }
	case ir.OpNarrow:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, _ uint64) uint64 { return x & ones }) }
	case ir.OpSExt:
		return func(out, x, y []uint64) {
			Each(out, x, y, func(x, _ uint64) uint64 { return ((x ^ sign) - sign) & ones })
		}
	}
	return nil
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

// comparisonLoop reduces every comparison of integers to == or to the unsigned <.
func comparisonLoop(pred ir.Pred, k ir.Kind) Loop {
	var sign uint64
	if pred < ir.ULt {
		sign = 1 << (k.Bits() - 1)
	}
	negate := truth(pred == ir.Ne || pred == ir.Ge || pred == ir.UGe)
	switch pred {
	case ir.Eq, ir.Ne:
		return func(out, x, y []uint64) { Each(out, x, y, func(x, y uint64) uint64 { return truth(x == y) ^ negate }) }
	case ir.Lt, ir.ULt, ir.Ge, ir.UGe:
		return func(out, x, y []uint64) {
			Each(out, x, y, func(x, y uint64) uint64 { return truth(x^sign < y^sign) ^ negate })
		}
	}
	swapped := comparisonLoop(pred.Swapped(), k)
	return func(out, x, y []uint64) { swapped(out, y, x) }
}

// Single reads a lane as an f32.
func Single(bits uint64) float32 { return math.Float32frombits(uint32(bits)) }

// SingleBits is the reverse of Single.
func SingleBits(x float32) uint64 { return uint64(math.Float32bits(x)) }

func singleLoop(code ir.Code) Loop {
	switch code {
	case ir.OpAdd:
		return addSingles
	case ir.OpSub:
		return subtractSingles
	case ir.OpMul:
		return multiplySingles
	}
	return nil
}

func addSingles(out, x, y []uint64) {
	Each(out, x, y, func(x, y uint64) uint64 { return SingleBits(Single(x) + Single(y)) })
}

func subtractSingles(out, x, y []uint64) {
	Each(out, x, y, func(x, y uint64) uint64 { return SingleBits(Single(x) - Single(y)) })
}

func multiplySingles(out, x, y []uint64) {
	Each(out, x, y, func(x, y uint64) uint64 { return SingleBits(Single(x) * Single(y)) })
}
