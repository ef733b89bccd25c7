package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// splitLoops cuts a loop in two where a select starts to matter, so that the first loop has none. In attention,
//
//	where(col < n && col <= row, s, −∞)
//
// keeps all of s until the tile of columns reaches n or the diagonal. Only innermost loops with a dot repay their copy.
// One that carries on from such a loop has been cut off by its author, and is left as it is.
func splitLoops(f *ir.Func, facts *analysis.Facts) {
	carriesOn := func(v *ir.Value) bool { return v.Is(ir.OpFor) && isInnermostWithDot(v.Def.Body()) }
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpFor || !isInnermostWithDot(op.Body()) || slices.ContainsFunc(op.Init(), carriesOn) {
			return
		}
		step, ok := constantStep(op, facts)
		if !ok {
			return
		}
		s := splitter{loop: analysis.LoopOf(op), facts: facts}
		for _, inner := range op.Body().Ops {
			if inner.Code == ir.OpSelect && inner.Args[0].Splat() == nil && !s.findDecided(inner.Args[0], true, maxMaskDepth) {
				s.findDecided(inner.Args[0], false, maxMaskDepth)
			}
		}
		if len(s.decided) > 0 {
			s.split(&r.Builder, step)
		}
	})
}

func isInnermostWithDot(body *ir.Block) (found bool) {
	for op := range body.All() {
		if op.IsLoop() && !op.Has(ir.Cold) {
			return false
		}
		found = found || op.Code == ir.OpDot
	}
	return found
}

const maxMaskDepth = 10

type splitter struct {
	loop    *analysis.Loop
	facts   *analysis.Facts
	decided []decidedMask
}

// decidedMask is a comparison that has one value in all its elements below a threshold.
type decidedMask struct {
	mask  *ir.Value
	value bool
	below threshold
}

// findDecided adds the comparisons that give all of mask the wanted value in the first iterations, and reports whether there are such.
func (s *splitter) findDecided(mask *ir.Value, want bool, depth int) (ok bool) {
	op, before := mask.Def, len(s.decided)
	if op == nil || depth == 0 {
		return false
	}
	part := func(i int) bool { return s.findDecided(op.Args[i], want, depth-1) }
	switch op.Code {
	case ir.OpBroadcast, ir.OpReshape, ir.OpPermute:
		ok = part(0)
	case ir.OpXor:
		ok = op.Args[1].IsTrue() && s.findDecided(op.Args[0], !want, depth-1)
	case ir.OpAnd, ir.OpOr:
		if want == (op.Code == ir.OpAnd) {
			ok = part(0) && part(1)
		} else {
			ok = part(0) || part(1)
		}
	case ir.OpCmp:
		var below threshold
		below, ok = thresholdOf(op, want, s.loop, s.facts)
		s.decided = append(s.decided, decidedMask{mask, want, below})
	}
	if !ok {
		s.decided = s.decided[:before]
	}
	return ok
}

// MaxScale bounds, either way, the scales that a back end can fold into an exponent: two have a product that is a normal number.
const MaxScale = 0x1p60

// clampedScale is the scalar on one side of a product whose other side is a dot's result.
type clampedScale struct {
	product *ir.Value
	side    int
	clamped *ir.Value // broadcast
	holds   *ir.Value // whether clamping changes nothing
}

// clampScales finds the scales of the loop's masked dots. The first loop runs only if they are positive and within
// [MaxScale], and shows that by using them clamped, so that folding them needs no test in each iteration.
func (s *splitter) clampScales(b *ir.Builder) (scales []clampedScale) {
	ops := s.loop.Op.Body().Ops
	for _, op := range ops {
		if op.Code != ir.OpSelect || !op.Args[1].Is(ir.OpMul) || op.Result().Type.Elem != ir.F32 {
			continue
		}
		product := op.Args[1].Def
		for side, v := range product.Args {
			k := v.Splat()
			if k != nil && !k.Is(ir.OpConst) && s.loop.Invariant(k) && isDot(product.Args[1-side]) && slices.Contains(ops, product) {
				clamped := b.Arith(ir.OpMinNum, b.Arith(ir.OpMaxNum, k, b.Float(k.Type, 1/MaxScale)), b.Float(k.Type, MaxScale))
				scales = append(scales, clampedScale{product.Result(), side, b.Broadcast(clamped, v.Type.Shape), b.Cmp(ir.Eq, clamped, k)})
			}
		}
	}
	return scales
}

// split emits the first loop, and makes the old one start where that ends.
func (s *splitter) split(b *ir.Builder, step int64) {
	s.loop.Counter.Hint = counterHint(s.loop.Counter, s.facts)
	end := widened(b, s.loop.Op.To())
	values := make([]*ir.Value, len(s.decided))
	for i, c := range s.decided {
		end = b.Arith(ir.OpSMin, end, c.below.emit(b, s.loop))
		values[i] = b.Bool(c.mask.Type.Shape, c.value)
	}
	scales := s.clampScales(b)
	for _, c := range scales {
		end = b.Select(c.holds, end, widened(b, s.loop.Op.From()))
	}
	first, copies := cutLoop(b, s.loop.Op, end, step)
	known := ir.Mapping{}
	for i, c := range s.decided {
		known[copies.Of(c.mask)] = values[i]
	}
	first.Body().ReplaceUses(known)
	for _, c := range scales {
		copies.Of(c.product).Def.Args[c.side] = c.clamped
	}
}

// cutLoop emits a copy of a loop that runs up to an i64 end, and makes the loop itself carry on from there.
func cutLoop(b *ir.Builder, loop *ir.Op, end *ir.Value, step int64) (first *ir.Op, copies ir.Mapping) {
	end, copies = clampToLoop(b, end, loop), ir.Mapping{}
	carried := b.Copy(loop, copies)
	first = b.Block.Ops[len(b.Block.Ops)-1]
	first.SetBounds(first.From(), end, first.Step())

	if step > 1 {
		from := widened(b, loop.From())
		iterations := ceilDiv(b, b.Arith(ir.OpSub, widened(b, end), from), step)
		end = clampToLoop(b, b.Arith(ir.OpAdd, from, b.Arith(ir.OpMul, iterations, b.Int(from.Type, step))), loop)
	}
	loop.SetBounds(end, loop.To(), loop.Step())
	copy(loop.Init(), carried)
	return first, copies
}
