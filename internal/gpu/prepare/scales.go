package prepare

import (
	"cmp"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/opt"
)

// FoldScales takes the scale out of a softmax of a dot's result, which leaves one op for each element in place of three:
//
//	s = k·d; m = … max(s) …; exp2((s − m)·c)   =>   m = … k·max(d) …; exp2(fma(d, k·c, −m·c))
//
// The first holds only for a positive k, and the second rounds m·c, which a large m would turn into an overflow. So in
// those cases a rescale first does what the kernel says, and leaves nothing to fold.
func FoldScales(f *ir.Func, c plan.Config) {
	found := softmaxesOf(f, c)
	if len(found) == 0 {
		return
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch s := found[op]; {
		case s == nil:
		case op == s.reduce:
			r.Replace(op, s.greatest(&r.Builder))
		default:
			op.Args[0] = s.exponent(&r.Builder)
		}
	})
	opt.Clean(f)
}

// maxOffset bounds m·c, and so the error that rounding it adds to a power.
const maxOffset = 64

// softmax is the ops that take the greatest of some scaled scores, and the powers of the scores less an offset.
type softmax struct {
	product, mask    *ir.Op // the mask, a select of −∞, may be nil
	reduce, subtract *ir.Op
	base             float64 // c, the factor between the difference and exp2

	unscaled, scale *ir.Value // d and k, once greatest has made sure that k is positive
}

// softmaxesOf finds those beside asynchronous dots, which are fast enough for this arithmetic to matter. Each is listed
// under its reduction and its exp2.
func softmaxesOf(f *ir.Func, c plan.Config) map[*ir.Op]*softmax {
	found, reductions := map[*ir.Op]*softmax{}, map[*ir.Value]*ir.Op{}
	var uses []int
	var visit func(block *ir.Block)
	visit = func(block *ir.Block) {
		for _, op := range block.Ops {
			for _, inner := range op.Blocks {
				visit(inner)
			}
			if takesGreatest(op) {
				reductions[op.Args[0]] = op
			}
			if op.Attr != ir.Text("exp2") || op.Code != ir.OpMath || op.Result().Type.Elem != ir.F32 || len(reductions) == 0 {
				continue
			}
			if uses == nil {
				uses = f.UseCounts()
			}
			if s := softmaxOf(op, reductions, uses); s != nil && slices.Contains(block.Ops, s.reduce) && plan.IsAsyncDot(c, s.dot().Def) {
				found[op], found[s.reduce] = s, s
			}
		}
	}
	visit(f.Body)
	return found
}

func takesGreatest(op *ir.Op) bool {
	if op.Code != ir.OpReduce || len(op.Args) != 1 {
		return false
	}
	body := op.Blocks[0]
	if len(body.Ops) != 1 || body.Yields[0].Def != body.Ops[0] {
		return false
	}
	combine := body.Ops[0]
	return (combine.Code == ir.OpMax || combine.Code == ir.OpMaxNum) && slices.Equal(combine.Args, body.Params)
}

// softmaxOf works back from an exp2, through values that nothing else uses. It returns nil if they are no softmax.
func softmaxOf(power *ir.Op, reductions map[*ir.Value]*ir.Op, uses []int) *softmax {
	s, v := &softmax{base: 1}, power.Args[0]
	if v.Is(ir.OpMul) && uses[v.ID] == 1 {
		s.base, v = floatOf(v.Def.Args[1]), v.Def.Args[0]
	}
	if !isModerate(s.base) || !v.Is(ir.OpSub) || uses[v.ID] != 1 {
		return nil
	}
	s.subtract, v = v.Def, v.Def.Args[0]
	s.reduce = reductions[v]
	offset := s.subtract.Args[1]
	if s.reduce == nil || uses[v.ID] != 2 || !offset.Is(ir.OpBroadcast) || offset.Def.Args[0].Type != s.reduce.Result().Type {
		return nil
	}
	if v.Is(ir.OpSelect) && math.IsInf(floatOf(v.Def.Args[2]), -1) && uses[v.Def.Args[1].ID] == 1 {
		s.mask, v = v.Def, v.Def.Args[1]
	}
	if !v.Is(ir.OpMul) || !v.Def.Has(ir.Foldable) {
		return nil
	}
	s.product = v.Def
	if s.factor() == nil || !s.dot().Is(ir.OpDot) {
		return nil
	}
	return s
}

// floatOf returns the f32 constant that fills v, or NaN if there is none.
func floatOf(v *ir.Value) float64 {
	if bits, ok := v.Const(); ok {
		return scalar.ToFloat(ir.F32, bits)
	}
	return math.NaN()
}

func isModerate(factor float64) bool { return 1/opt.MaxScale <= factor && factor <= opt.MaxScale }

// isClamped reports whether v is held between two moderate constants, as in the first part of a loop that has been split.
func isClamped(v *ir.Value) bool {
	bounds := func(v *ir.Value, code ir.Code) bool { return v.Is(code) && isModerate(floatOf(v.Def.Args[1])) }
	return bounds(v, ir.OpMinNum) && bounds(v.Def.Args[0], ir.OpMaxNum)
}

func (s *softmax) dot() *ir.Value {
	if s.product.Args[0].Splat() != nil {
		return s.product.Args[1]
	}
	return s.product.Args[0]
}

func (s *softmax) factor() *ir.Value {
	return cmp.Or(s.product.Args[0].Splat(), s.product.Args[1].Splat())
}

// greatest returns what the reduction gives. Rounding never reverses an order, so that is exact.
func (s *softmax) greatest(b *ir.Builder) *ir.Value {
	s.unscaled, s.scale = s.dot(), s.factor()
	if t := s.scale.Type; !isModerate(floatOf(s.scale)) && !isClamped(s.scale) {
		moderate := b.Arith(ir.OpAnd, b.Cmp(ir.Ge, s.scale, b.Float(t, 1/opt.MaxScale)), b.Cmp(ir.Le, s.scale, b.Float(t, opt.MaxScale)))
		s.unscaled = rescale(b, s.unscaled, b.Not(moderate), s.scale, b.Float(t, 0))
		s.scale = b.Select(moderate, s.scale, b.Float(t, 1))
	}
	if s.mask != nil {
		s.unscaled = b.Select(s.mask.Args[0], s.unscaled, s.mask.Args[2])
	}
	top := b.Copy(s.reduce, ir.Mapping{s.reduce.Args[0]: s.unscaled})[0]
	return b.Arith(ir.OpMul, top, b.Broadcast(s.scale, top.Type.Shape))
}

// exponent returns the argument of the exp2.
func (s *softmax) exponent(b *ir.Builder) *ir.Value {
	m := s.subtract.Args[1].Def.Args[0]
	t, shape := m.Type, s.unscaled.Type.Shape
	offset := b.Arith(ir.OpMul, m, b.Float(t, -s.base))
	small := b.Cmp(ir.Lt, b.Arith(ir.OpAbs, offset), b.Float(t, maxOffset))
	folded := b.Broadcast(b.Arith(ir.OpMul, s.scale, b.Float(t.Element(), s.base)), t.Shape)
	factor, offset := b.Select(small, folded, b.Float(t, s.base)), b.Select(small, offset, b.Float(t, 0))
	return b.Arith(ir.OpFMA, rescale(b, s.unscaled, b.Not(small), s.scale, m), b.Broadcast(factor, shape), b.Broadcast(offset, shape))
}

func rescale(b *ir.Builder, x, when, factor, offset *ir.Value) *ir.Value {
	shape := x.Type.Shape
	return async.Op{Code: async.Rescale}.Value(b, x.Type, x, b.Broadcast(when, shape), b.Broadcast(factor, shape), b.Broadcast(offset, shape))
}
