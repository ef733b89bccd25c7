package sim

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// elementwise compiles an op through package scalar, unless it is common enough to have a loop of its own.
func (c *compiler) elementwise(op *ir.Op, args []slot, result slot) step {
	x, y, z := args[0], args[min(1, len(args)-1)], args[len(args)-1]
	if op.Code == ir.OpSelect {
		return func(w *warp) { choose(w.at(result), w.at(x), w.at(y), w.at(z)) }
	}
	if loop := commonLoop(op); loop != nil {
		return func(w *warp) { loop(w.at(result), w.at(x), w.at(y)) }
	}
	f := scalar.Func(op)
	if f == nil {
		c.fail("no such function")
	}
	return func(w *warp) {
		out, xs, ys, zs := w.at(result), w.at(x), w.at(y), w.at(z)
		for lane := range w.active.all() {
			out[lane] = f(xs[lane], ys[lane], zs[lane])
		}
	}
}

func choose(out, cond, x, y []uint64) {
	cond, x, y = cond[:len(out)], x[:len(out)], y[:len(out)]
	for i := range out {
		out[i] = y[i] ^ (x[i]^y[i])&-cond[i]
	}
}

// loop computes every lane of out.
type loop = func(out, x, y []uint64)

// each is small enough that Go inlines it, and f with it.
func each(out, x, y []uint64, f func(x, y uint64) uint64) {
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		out[i] = f(x[i], y[i])
	}
}

func commonLoop(op *ir.Op) loop {
	from, to := op.Args[0].Type.Elem, op.Result().Type.Elem
	switch {
	case op.Code == ir.OpBitcast || op.Code == ir.OpZExt:
		return func(out, x, _ []uint64) { copy(out, x) }
	case op.Code == ir.OpAddPtr:
		spare, size := (64-op.Args[1].Type.Elem.Bits())&63, int64(op.Result().Type.Pointee.Bytes())
		return func(out, x, y []uint64) {
			each(out, x, y, func(p, n uint64) uint64 { return p + uint64(int64(n<<(spare&63))>>(spare&63)*size) })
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

func integerLoop(code ir.Code, from, to ir.Kind) loop {
	ones, sign := to.Wrap(math.MaxUint64), uint64(1)<<(from.Bits()-1)
	switch code {
	case ir.OpAdd:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return (x + y) & ones }) }
	case ir.OpSub:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return (x - y) & ones }) }
	case ir.OpMul:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return x * y & ones }) }
	case ir.OpAnd:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return x & y }) }
	case ir.OpOr:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return x | y }) }
	case ir.OpXor:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return x ^ y }) }
	case ir.OpShl:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return x << y & ones }) }
	case ir.OpLShr:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return x >> y }) }
	case ir.OpNarrow:
		return func(out, x, y []uint64) { each(out, x, y, func(x, _ uint64) uint64 { return x & ones }) }
	case ir.OpSExt:
		return func(out, x, y []uint64) {
			each(out, x, y, func(x, _ uint64) uint64 { return ((x ^ sign) - sign) & ones })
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
func comparisonLoop(pred ir.Pred, k ir.Kind) loop {
	var sign uint64
	if pred < ir.ULt {
		sign = 1 << (k.Bits() - 1)
	}
	negate := truth(pred == ir.Ne || pred == ir.Ge || pred == ir.UGe)
	switch pred {
	case ir.Eq, ir.Ne:
		return func(out, x, y []uint64) { each(out, x, y, func(x, y uint64) uint64 { return truth(x == y) ^ negate }) }
	case ir.Lt, ir.ULt, ir.Ge, ir.UGe:
		return func(out, x, y []uint64) {
			each(out, x, y, func(x, y uint64) uint64 { return truth(x^sign < y^sign) ^ negate })
		}
	}
	swapped := comparisonLoop(pred.Swapped(), k)
	return func(out, x, y []uint64) { swapped(out, y, x) }
}

func single(bits uint64) float32  { return math.Float32frombits(uint32(bits)) }
func singleBits(x float32) uint64 { return uint64(math.Float32bits(x)) }

func singleLoop(code ir.Code) loop {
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
	each(out, x, y, func(x, y uint64) uint64 { return singleBits(single(x) + single(y)) })
}

func subtractSingles(out, x, y []uint64) {
	each(out, x, y, func(x, y uint64) uint64 { return singleBits(single(x) - single(y)) })
}

func multiplySingles(out, x, y []uint64) {
	each(out, x, y, func(x, y uint64) uint64 { return singleBits(single(x) * single(y)) })
}
