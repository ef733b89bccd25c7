package scalar

import (
	"math"
	"math/big"

	"github.com/tilego/tilego/internal/ir"
)

func fdim(x, y float64) float64 {
	if x <= y {
		return 0
	}
	return x - y
}

func ilogb(x float64) float64 {
	if math.IsNaN(x) {
		return math.Inf(-1)
	}
	return math.Logb(x)
}

// nextAfter steps in f64 if k is that, and otherwise in f32.
func nextAfter(k ir.Kind, x, y float64) float64 {
	switch {
	case x == y:
		return y
	case k == ir.F64:
		return math.Nextafter(x, y)
	}
	return float64(math.Nextafter32(float32(x), float32(y)))
}

// exactBits is enough for any sum of a product of two f64s and a third.
const exactBits = 4400

// roundedOps holds for each op that has directed roundings its code, and whether its exact result is above (1), at (0)
// or below (−1) a finite r.
var roundedOps = map[string]struct {
	code ir.Code
	side func(x, y, z, r *big.Float) int
}{
	"add":  {ir.OpAdd, func(x, y, _, r *big.Float) int { return x.Add(x, y).Cmp(r) }},
	"mul":  {ir.OpMul, func(x, y, _, r *big.Float) int { return x.Mul(x, y).Cmp(r) }},
	"div":  {ir.OpDiv, func(x, y, _, r *big.Float) int { return x.Cmp(r.Mul(r, y)) * y.Sign() }},
	"sqrt": {ir.OpSqrt, func(x, _, _, r *big.Float) int { return x.Cmp(r.Mul(r, r)) }},
	"fma":  {ir.OpFMA, func(x, y, z, r *big.Float) int { return x.Add(x.Mul(x, y), z).Cmp(r) }},
}

// directed returns an op that rounds towards zero (rz), down (rd) or up (ru): to f64 if k is that, and otherwise to f32.
func directed(name, mode string, k ir.Kind) reference {
	op, isOp := roundedOps[name]
	goal, isMode := map[string]float64{"rz": 0, "rd": math.Inf(-1), "ru": math.Inf(1)}[mode]
	if !isOp || !isMode {
		return nil
	}
	k = max(k, ir.F32)
	arith := floatArith(op.code, k)
	nearest := func(x, y, z float64) float64 {
		return ToFloat(k, arith(FromFloat(k, x), FromFloat(k, y), FromFloat(k, z)))
	}
	exact := func(x float64) *big.Float { return big.NewFloat(x).SetPrec(exactBits) }
	return func(x, y, z float64) float64 {
		switch op.code {
		case ir.OpSqrt:
			y, z = 1, 0
		case ir.OpAdd, ir.OpMul, ir.OpDiv:
			z = 0
		}
		r, side := nearest(x, y, z), 0
		switch {
		case !isFinite(x) || !isFinite(y) || !isFinite(z) || math.IsNaN(r) || op.code == ir.OpDiv && y == 0:
		case math.IsInf(r, 0):
			side = -int(math.Copysign(1, r))
		default:
			side = op.side(exact(x), exact(y), exact(z), exact(r))
		}
		switch {
		case side > 0 && goal > r, side < 0 && goal < r:
			return nextAfter(k, r, goal)
		case side == 0 && goal < 0 && op.code == ir.OpAdd: // opposites add up to −0 when rounding down
			return -nearest(-x, -y, 0)
		case side == 0 && goal < 0 && op.code == ir.OpFMA:
			return -nearest(-x, y, -z)
		}
		return r
	}
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
