package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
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
