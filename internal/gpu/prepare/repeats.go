package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// LoadOnce makes a dot's operand that reads each address several times in a row read it once, so that it takes that much
// less of a ring. Weights that are packed eight to a word are loaded so:
//
//	load p + (k/8)·stride + n : i32[128, 64]   =>   each row 8 times of (load p + (8k/8)·stride + n : i32[16, 64])
func LoadOnce(f *ir.Func) {
	feeds := plan.Feeders(f)
	if len(feeds) == 0 {
		return
	}
	facts, samples := analysis.Analyze(f), map[*ir.Op]sampling{}
	for load := range feeds {
		if s := repeatsOf(load, facts); s.step > 1 {
			samples[load] = s
		}
	}
	if len(samples) == 0 {
		return
	}
	ir.Rewrite(f, func(r *ir.Rewriter, load *ir.Op) {
		s, ok := samples[load]
		if !ok {
			return
		}
		known, shape := map[sampled]*ir.Value{}, load.Result().Type.Shape
		of := func(v *ir.Value) *ir.Value { return s.of(&r.Builder, v, known) }
		x := r.Load(of(load.Args[0]), of(load.Mask()), of(load.Fill()))
		x.Def.Flags = load.Flags
		split := func(n int) ir.Shape { return ir.ShapeOf(slices.Insert(x.Type.Shape.Dims(), s.axis+1, n)...) }
		r.Replace(load, r.Reshape(r.Broadcast(r.Reshape(x, split(1)), split(s.step)), shape))
	})
	opt.Clean(f)
}

// sampling takes the first of every step elements along an axis.
type sampling struct{ axis, step int }

type sampled struct {
	v    *ir.Value
	axis int
}

func repeatsOf(load *ir.Op, facts *analysis.Facts) sampling {
	shape := load.Result().Type.Shape
	if load.Code != ir.OpLoad || load.Has(ir.Volatile) || shape.Rank() != 2 {
		return sampling{}
	}
	for axis, length := range shape.Dims() {
		s := sampling{axis, length}
		for _, v := range load.Args {
			s.step = min(s.step, int(facts.Of(v).Constancy[axis]))
		}
		known := map[sampled]bool{}
		if 1 < s.step && s.step < length && length&(length-1) == 0 && !slices.ContainsFunc(load.Args, func(v *ir.Value) bool { return !s.can(v, known) }) {
			return s
		}
	}
	return sampling{}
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
