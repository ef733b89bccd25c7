package emit

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

func (b *builder) long(n int) *ir.Value { return b.Int(ir.Scalar(ir.I64), int64(n)) }

func (b *builder) add(x, y *ir.Value) *ir.Value { return b.Arith(ir.OpAdd, x, y) }

func (b *builder) sub(x, y *ir.Value) *ir.Value { return b.Arith(ir.OpSub, x, y) }

// with applies a binary op to integers and a constant.
func (b *builder) with(code ir.Code, x *ir.Value, n int) *ir.Value {
	if n == 0 && code == ir.OpAdd || n == 1 && code == ir.OpMul {
		return x
	}
	return b.Arith(code, x, b.Int(x.Type, int64(n)))
}

// both returns the conjunction of two vector masks, either of which may be nil for true.
func (b *builder) both(x, y *ir.Value) *ir.Value {
	switch {
	case x == nil || x.IsTrue():
		x = y
	case y != nil:
		x = b.Arith(ir.OpAnd, x, y)
	}
	if x != nil && x.IsTrue() {
		return nil
	}
	return x
}

// steps returns the i32 vector of first, first + step and so on.
func (b *builder) steps(first, step int) *ir.Value {
	return b.Table(ir.I32, func(lane int) uint64 { return uint64(first + lane*step) })
}

// lanesWhere returns a constant mask.
func (b *builder) lanesWhere(holds func(lane int) bool) *ir.Value {
	return b.Table(ir.I1, func(lane int) uint64 {
		if holds(lane) {
			return 1
		}
		return 0
	})
}

// quotient divides a small count by a constant. It may be one too great for counts in the millions.
func (b *builder) quotient(n *ir.Value, by int) *ir.Value {
	if bits.OnesCount(uint(by)) == 1 {
		return b.with(ir.OpUDiv, n, by)
	}
	return b.with(ir.OpLShr, b.Arith(ir.OpMul, n, b.Int(n.Type, 1<<32/int64(by)+1)), 32)
}

// widen makes all of values vectors if any is one, and returns their shape.
func (b *builder) widen(values []*ir.Value) ir.Shape {
	for _, v := range values {
		if v.Type.IsTile() {
			for i := range values {
				values[i] = b.Splat(values[i])
			}
			return b.Shape
		}
	}
	return ir.Shape{}
}

func (b *builder) splats(values []*ir.Value) []*ir.Value {
	return each(values, b.Splat)
}

func each[T any](values []T, change func(T) T) []T {
	changed := make([]T, len(values))
	for i, v := range values {
		changed[i] = change(v)
	}
	return changed
}

// selectAll picks between two lists of vectors. A nil condition is true.
func (b *builder) selectAll(cond *ir.Value, x, y []*ir.Value) []*ir.Value {
	if cond == nil {
		return x
	}
	picked := make([]*ir.Value, len(x))
	for i := range picked {
		picked[i] = b.Select(cond, x[i], y[i])
	}
	return picked
}

func (b *builder) shuffleAll(values []*ir.Value, source func(lane int) int) []*ir.Value {
	return each(values, func(x *ir.Value) *ir.Value { return b.Shuffle(x, nil, source) })
}
