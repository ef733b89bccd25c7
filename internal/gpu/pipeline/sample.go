package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// sampling takes the first of every step elements along an axis.
type sampling struct{ axis, step int }

type sampled struct {
	v    *ir.Value
	axis int
}

// in returns the sampling of the argument of op, which is elementwise or only moves elements. Its axis is −1 if the
// argument does not run along the axis, and ok is false for any other op.
func (s sampling) in(op *ir.Op) (_ sampling, ok bool) {
	if op.Code == ir.OpBroadcast {
		if from := op.Args[0].Type.Shape; from.Rank() == 0 || from.Dim(s.axis) == 1 {
			s.axis = -1
		}
		return s, true
	}
	if axes, ok := layout.Transposition(op); ok {
		return sampling{slices.Index(axes, s.axis), s.step}, true
	}
	return s, op.Code.IsElementwise()
}

// can reports whether v is index arithmetic as far as it changes along the axis, so that a sample can be worked out anew.
func (s sampling) can(v *ir.Value, known map[sampled]bool) bool {
	key := sampled{v, s.axis}
	if s.axis < 0 || v.Is(ir.OpIota) || known[key] {
		return true
	}
	if v.Def == nil {
		return false
	}
	inner, ok := s.in(v.Def)
	known[key] = ok && !slices.ContainsFunc(v.Def.Args, func(arg *ir.Value) bool { return !inner.can(arg, known) })
	return known[key]
}

func (s sampling) of(b *ir.Builder, v *ir.Value, known map[sampled]*ir.Value) *ir.Value {
	key, op := sampled{v, s.axis}, v.Def
	if s.axis < 0 {
		return v
	}
	if known[key] != nil {
		return known[key]
	}
	t := v.Type.WithShape(v.Type.Shape.WithDim(s.axis, v.Type.Shape.Dim(s.axis)/s.step))
	inner, _ := s.in(op)
	var args []*ir.Value
	for _, arg := range op.Args {
		args = append(args, inner.of(b, arg, known))
	}
	known[key] = b.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: args}, t)[0]
	if op.Code == ir.OpIota && op.Axis() == s.axis {
		known[key] = b.Arith(ir.OpMul, known[key], b.Int(t, int64(s.step)))
	}
	return known[key]
}
