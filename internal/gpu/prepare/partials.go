package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// CarryPartialSums lets each lane keep its own part of the running sum of an online softmax, so that lanes exchange
// their parts once, and not in every iteration:
//
//	for { sum = sum·decay + reduce(p) }   =>   for { parts = parts·decay + (the lane's own p) }; sum = reduce(parts)
//
// The decay is at most 1, so this changes no more than the order of a sum does.
func CarryPartialSums(f *ir.Func, c plan.Config) {
	found := runningSumsOf(f, c)
	if len(found) == 0 {
		return
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch s := found[op]; {
		case s == nil:
		case op == s.loop:
			r.Replace(op, s.wholeLoop(&r.Builder)...)
		default:
			r.Replace(op, s.step(&r.Builder))
		}
	})
	opt.Clean(f)
}

// runningSum is a value that a loop carries and only updates, as fma(sum, decay, the sums of the rows of some terms).
type runningSum struct {
	loop         *ir.Op
	place        int // among the carried values
	decay, terms *ir.Value
	run, lanes   int // in a row of a dot's result, so many lanes take turns to hold a run of neighbours
}

// runningSumsOf finds one in each loop with an asynchronous dot, and lists it under the loop and the fma.
func runningSumsOf(f *ir.Func, c plan.Config) map[*ir.Op]*runningSum {
	found := map[*ir.Op]*runningSum{}
	var uses []int
	for loop := range f.All() {
		if loop.Code != ir.OpFor || !loop.IsInnermostLoop() {
			continue
		}
		for place, next := range loop.Next() {
			s := runningSumOf(loop, place)
			if s == nil || found[loop] != nil {
				continue
			}
			if uses == nil {
				uses = f.UseCounts()
			}
			likeTerms := func(op *ir.Op) bool { return plan.IsAsyncDot(c, op) && op.Result().Type == s.terms.Type }
			if uses[next.ID] != 1 || uses[loop.Carried()[place].ID] != 1 || !loop.Contains(likeTerms) {
				continue
			}
			s.run, s.lanes = rowPattern(c.Target.GroupMatrices[0].FragC)
			if s.terms.Type.Shape.Dim(1)%(s.run*s.lanes) == 0 {
				found[loop], found[next.Def] = s, s
			}
		}
	}
	return found
}

func runningSumOf(loop *ir.Op, place int) *runningSum {
	fma := loop.Next()[place].Def
	if !slices.Contains(loop.Body().Ops, fma) || fma.Code != ir.OpFMA {
		return nil
	}
	side, added := slices.Index(fma.Args[:2], loop.Carried()[place]), fma.Args[2]
	if added.Is(ir.OpReshape) {
		added = added.Def.Args[0]
	}
	if side < 0 || !isDecay(fma.Args[1-side]) || !added.Is(ir.OpReduce) {
		return nil
	}
	reduce := added.Def
	shape := layout.ShapeOf(reduce.Args[0])
	if code, ok := reduce.Combiner(); !ok || code != ir.OpAdd || len(shape) != 2 || reduce.Axis() != 1 || shape.Padded(0) || shape.Padded(1) {
		return nil
	}
	return &runningSum{loop: loop, place: place, decay: fma.Args[1-side], terms: reduce.Args[0]}
}

// isDecay reports whether v is 2^(c·(x − max(x, y))) for a positive c, or the square of that.
func isDecay(v *ir.Value) bool {
	if v.Is(ir.OpMul) && v.Def.Args[0] == v.Def.Args[1] {
		v = v.Def.Args[0]
	}
	if !v.Is(ir.OpMath) || v.Def.Attr != ir.Text("exp2") || v.Type.Elem != ir.F32 {
		return false
	}
	v = v.Def.Args[0]
	if v.Is(ir.OpMul) && isModerate(floatOf(v.Def.Args[1])) {
		v = v.Def.Args[0]
	}
	if !v.Is(ir.OpSub) {
		return false
	}
	x, top := v.Def.Args[0], v.Def.Args[1]
	return (top.Is(ir.OpMax) || top.Is(ir.OpMaxNum)) && slices.Contains(top.Def.Args, x)
}

// rowPattern returns how many neighbours in a row of a fragment a lane holds, and how many lanes share the row.
func rowPattern(f target.Fragment) (run, lanes int) {
	along := slices.DeleteFunc(slices.Clone(f.Lanes), func(step [2]int) bool { return step[1] == 0 })
	return along[0][1], 1 << len(along)
}

func (s *runningSum) partsType() ir.Type { return ir.Tile(ir.F32, s.terms.Type.Shape.Dim(0), s.lanes) }

// spread repeats a number for each row among the parts of that row.
func (s *runningSum) spread(b *ir.Builder, rows *ir.Value) *ir.Value {
	shape := s.partsType().Shape
	return b.Broadcast(b.Reshape(rows, shape.WithDim(1, 1)), shape)
}

// step makes the carried value the parts, and returns the next ones.
func (s *runningSum) step(b *ir.Builder) *ir.Value {
	parts, shape := s.loop.Carried()[s.place], s.terms.Type.Shape
	parts.Type = s.partsType()
	own := b.Reshape(s.terms, ir.ShapeOf(shape.Dim(0), shape.Dim(1)/(s.lanes*s.run), s.lanes, s.run))
	own = b.Reduce(ir.OpAdd, b.Reduce(ir.OpAdd, own, 3), 1)
	return b.Arith(ir.OpFMA, parts, s.spread(b, s.decay), b.Reshape(own, parts.Type.Shape))
}

// wholeLoop emits the loop with the sum so far as its first part, and returns its results with the parts added up.
func (s *runningSum) wholeLoop(b *ir.Builder) []*ir.Value {
	t, sum := s.partsType(), s.loop.Init()[s.place]
	first := b.Cmp(ir.Eq, b.Iota(t.Shape, 1), b.Int(t.WithElem(ir.I32), 0))
	s.loop.Init()[s.place], s.loop.Results[s.place].Type = b.Select(first, s.spread(b, sum), b.Const(t, 1<<31)), t // −0 adds nothing
	results := slices.Clone(b.Copy(s.loop, ir.Mapping{}))
	results[s.place] = b.Reshape(b.Reduce(ir.OpAdd, results[s.place], 1), sum.Type.Shape)
	return results
}
