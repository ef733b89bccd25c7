package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// versionBySign gives a kernel a second body for when a few scalars are not negative, if that widens the loads of a loop
// with a dot. Triton's matrix products wrap their columns as (start + iota) % n, which is contiguous unless start is
// negative. In a sensible launch it never is, but it comes from a division that does not show so.
func versionBySign(f *ir.Func, facts *analysis.Facts) {
	version(f, facts, func() bool { return loadWidths(f, analysis.Analyze(f)) > loadWidths(f, facts) })
}

// VersionBySign gives f that second body whatever it does for the widths of loads, unless f has it already.
func VersionBySign(f *ir.Func) { version(f, analysis.Analyze(f), func() bool { return true }) }

// version asks gains while f has the hints of the second body.
func version(f *ir.Func, facts *analysis.Facts, gains func() bool) {
	starts := doubtfulStarts(f, facts)
	if len(starts) == 0 {
		return
	}
	swapHints := func() {
		for i := range starts {
			starts[i].value.Hint, starts[i].hint = starts[i].hint, starts[i].value.Hint
		}
	}
	swapHints()
	defer swapHints()
	if !gains() {
		return
	}
	general := &ir.Block{Ops: f.Body.Ops, Yields: f.Body.Yields}
	f.Body.Ops = nil
	b, copies := ir.NewBuilder(f), ir.Mapping{}
	natural := b.Bool(ir.Shape{}, true)
	for _, start := range starts {
		v := recompute(b, start.value, copies)
		natural = b.Arith(ir.OpAnd, natural, b.Cmp(ir.ULe, v, b.Int(v.Type, start.value.Hint.Range.Max)))
	}
	fast := b.NewBlock(nil, func([]*ir.Value) []*ir.Value { return b.Inline(general, nil, ir.Mapping{}) })
	f.Body.Yields = b.Emit(&ir.Op{Code: ir.OpIf, Flags: ir.Likely, Args: []*ir.Value{natural}, Blocks: []*ir.Block{fast, general}}, ir.TypesOf(general.Yields)...)
}

// start is a scalar with the hint that it has in the other version.
type start struct {
	value *ir.Value
	hint  *ir.Hint
}

// doubtfulStarts returns the scalars that keep the dividend of a remainder from being known not to be negative.
func doubtfulStarts(f *ir.Func, facts *analysis.Facts) (starts []start) {
	for _, op := range f.Body.Ops {
		if op.Code != ir.OpSRem || op.Result().Type.IsScalar() || facts.Range(op.Args[0]).Min >= 0 {
			continue
		}
		sum := analysis.LinearOf(facts, op.Args[0], func(*ir.Value) bool { return true })
		if len(sum.Terms) != 1 || sum.Terms[0].Scale != 1 || !sum.Rest.Within(analysis.Interval{Min: 0, Max: ir.MaxElements}) {
			continue
		}
		v, budget := sum.Terms[0].Value, analysis.MaxLinearOps*4
		limit := analysis.RangeOfKind(v.Type.Elem).Max - sum.Rest.Max
		if v.Def != nil && v.Hint == nil && limit > 0 && isRecomputable(v, &budget) && !slices.ContainsFunc(starts, func(s start) bool { return s.value == v }) {
			starts = append(starts, start{v, &ir.Hint{Range: &ir.Range{Max: limit}}})
		}
	}
	return starts
}

func isRecomputable(v *ir.Value, budget *int) bool {
	*budget--
	return v.Def == nil || *budget > 0 && v.Type.IsScalar() && v.Def.Effects() == 0 && len(v.Def.Blocks) == 0 &&
		!slices.ContainsFunc(v.Def.Args, func(arg *ir.Value) bool { return !isRecomputable(arg, budget) })
}

// recompute emits the ops that give v, without their hints, some of which are what is to be tested.
func recompute(b *ir.Builder, v *ir.Value, copies ir.Mapping) *ir.Value {
	if v.Def != nil && copies[v] == nil {
		for _, arg := range v.Def.Args {
			recompute(b, arg, copies)
		}
		b.Copy(v.Def, copies)[0].Hint = nil
	}
	return copies.Of(v)
}

// loadWidths sums the logarithms of how many aligned elements, up to 16, each load of a loop with a dot can take at once.
func loadWidths(f *ir.Func, facts *analysis.Facts) (sum int) {
	for loop := range f.All() {
		if loop.Code != ir.OpFor || !isInnermostWithDot(loop.Body()) {
			continue
		}
		for op := range loop.Body().All() {
			if op.Code == ir.OpLoad {
				sum += min(facts.AlignedRun(op.Args[0]), 4)
			}
		}
	}
	return sum
}
