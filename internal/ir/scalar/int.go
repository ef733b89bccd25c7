package scalar

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

func intArith(code ir.Code, k ir.Kind) Fn {
	ones, spare := k.Wrap(^uint64(0)), uint(64-k.Bits())
	signed := func(x uint64) int64 { return int64(x<<spare) >> spare }
	switch code {
	case ir.OpAdd:
		return func(x, y, _ uint64) uint64 { return (x + y) & ones }
	case ir.OpSub:
		return func(x, y, _ uint64) uint64 { return (x - y) & ones }
	case ir.OpMul:
		return func(x, y, _ uint64) uint64 { return x * y & ones }
	case ir.OpNeg:
		return func(x, _, _ uint64) uint64 { return -x & ones }
	case ir.OpAbs:
		return func(x, _, _ uint64) uint64 { return uint64(max(signed(x), -signed(x))) & ones }
	case ir.OpSDiv:
		return func(x, y, _ uint64) uint64 {
			if y == 0 {
				return ones
			}
			return uint64(signed(x)/signed(y)) & ones
		}
	case ir.OpUDiv:
		return func(x, y, _ uint64) uint64 {
			if y == 0 {
				return ones
			}
			return x / y
		}
	case ir.OpSRem:
		return func(x, y, _ uint64) uint64 {
			if y == 0 {
				return x
			}
			return uint64(signed(x)%signed(y)) & ones
		}
	case ir.OpURem:
		return func(x, y, _ uint64) uint64 {
			if y == 0 {
				return x
			}
			return x % y
		}
	case ir.OpUMulHi:
		return func(x, y, _ uint64) uint64 {
			high, _ := bits.Mul64(x<<spare, y)
			return high
		}
	case ir.OpAnd:
		return func(x, y, _ uint64) uint64 { return x & y }
	case ir.OpOr:
		return func(x, y, _ uint64) uint64 { return x | y }
	case ir.OpXor:
		return func(x, y, _ uint64) uint64 { return x ^ y }
	case ir.OpShl:
		return func(x, n, _ uint64) uint64 { return x << n & ones }
	case ir.OpLShr:
		return func(x, n, _ uint64) uint64 { return x >> n }
	case ir.OpAShr:
		return func(x, n, _ uint64) uint64 { return uint64(signed(x)>>n) & ones }
	case ir.OpSMin:
		return func(x, y, _ uint64) uint64 { return uint64(min(signed(x), signed(y))) & ones }
	case ir.OpSMax:
		return func(x, y, _ uint64) uint64 { return uint64(max(signed(x), signed(y))) & ones }
	case ir.OpUMin:
		return func(x, y, _ uint64) uint64 { return min(x, y) }
	case ir.OpUMax:
		return func(x, y, _ uint64) uint64 { return max(x, y) }
	case ir.OpClz:
		return func(x, _, _ uint64) uint64 { return uint64(bits.LeadingZeros64(x)) - uint64(spare) }
	case ir.OpPopCount:
		return func(x, _, _ uint64) uint64 { return uint64(bits.OnesCount64(x)) }
	}
	return nil
}
