package plan

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Window is the record of an access to a matrix that TMA can reach, although no launch knows where its tensor starts or ends.
type Window struct {
	Pointers   *ir.Value
	Anchor     *ir.Value // a parameter in the same memory
	Axis       int       // the contiguous one
	Stride     analysis.Slope
	Limits     []analysis.Limit
	Conditions []*ir.Value
	Unwrapped  ir.Mapping
}

// Pointers is an access spelled out as a tile of pointers and a mask.
type Pointers struct{ Pointers, Mask *ir.Value }

// WantsWindows reports whether a producer could serve f, and only windows would let it do some loop's loads.
func WantsWindows(f *ir.Func, c Config, b Budget) bool {
	if !c.Target.BulkCopy || c.Cores > 1 {
		return false
	}
	feeds, k := Feeders(f), &kernel{Config: c, f: f}
	if len(feeds) == 0 || specializationRefusal(k, b) != "" {
		return false
	}
	for loop := range f.All() {
		if loop.IsInnermostLoop() && loop.Contains(func(op *ir.Op) bool { return feeds[op] != nil && NeedsWindow(f, op) }) {
			return true
		}
	}
	return false
}

// NeedsWindow reports whether op loads or stores a matrix through pointers, or in a tensor that the kernel works out.
func NeedsWindow(f *ir.Func, op *ir.Op) bool {
	if !op.IsLoad() && op.Code != ir.OpStore && op.Code != ir.OpViewStore || op.Args[0].Type.Shape.Rank() != 2 {
		return false
	}
	computed := func(v *ir.Value) bool { return !v.Is(ir.OpConst) && (&kernel{f: f}).paramIndex(v) < 0 }
	return !op.IsViewAccess() || slices.ContainsFunc(op.Args[0].Def.Args, computed)
}

// Windows plans the given accesses that are stores, or loads that feed dots, and says why each of the others of those has no window.
func Windows(f *ir.Func, c Config, accesses map[*ir.Op]Pointers) (windows map[*ir.Op]*Window, refused map[*ir.Op]Reason) {
	k, feeds := analyze(f, c), Feeders(f)
	windows, refused = map[*ir.Op]*Window{}, map[*ir.Op]Reason{}
	rare, stores := rareOps(f), 0
	for op := range accesses {
		if !op.IsLoad() && !rare[op] {
			stores++
		}
	}
	for op, spelled := range accesses {
		if op.IsLoad() && feeds[op] == nil || rare[op] {
			continue
		}
		if !op.IsLoad() && stores > 1 {
			refused[op] = "the kernel stores several matrices, and each would keep shared memory from the loads"
		} else if w, why := windowOf(k, op, spelled); why != "" {
			refused[op] = why
		} else {
			windows[op] = w
		}
	}
	return windows, refused
}

func windowOf(k *kernel, op *ir.Op, spelled Pointers) (*Window, Reason) {
	r, affine, bounded := k.facts.RectangleOf(spelled.Pointers, spelled.Mask)
	axis := slices.Index(r.Slopes[:], analysis.Slope{Scale: 1})
	switch {
	case !affine:
		return nil, "its addresses are not known to take equal steps along each axis"
	case axis < 0:
		return nil, notContiguous
	case !bounded:
		return nil, "its mask does more than cut off the last rows and columns"
	case op.Has(ir.Volatile):
		return nil, "it is volatile"
	}
	for _, wrap := range r.Wraps {
		if !op.IsLoad() || !k.facts.Discards(k.f, op.Result(), wrap) {
			return nil, "its indices wrap, and no mask of a store is known to discard what comes of those"
		}
	}
	w := &Window{spelled.Pointers, nil, axis, r.Slopes[1-axis], slices.Concat(r.Limits, r.Wraps), r.Conditions, r.Unwrapped}
	var unanchored Reason
	w.Anchor, unanchored = anchorOf(k, op, r.Narrow)
	if op.IsLoad() {
		unanchored = cmp.Or(unanchored, paddingRefusal(op))
	}
	return w, cmp.Or(w.strideRefusal(k, r.Narrow), w.alignmentRefusal(k), boxRefusal(w), unanchored)
}

func (w *Window) strideRefusal(k *kernel, narrow bool) Reason {
	most := int64(maxTMAStride)
	if narrow {
		most = ir.CompactElements
	}
	if w.Stride.Factor != nil && k.paramIndex(w.Stride.Factor) < 0 {
		return "the distance between its rows is worked out in the kernel, and is no argument"
	}
	if !k.facts.SlopeRange(w.Stride).Within(analysis.Interval{Min: 1, Max: most}) {
		return because("the distance between its rows is not known to be from 1 to 2^%d", layout.Log(int(most)))
	}
	return ""
}

func (w *Window) alignmentRefusal(k *kernel) Reason {
	vector, step := int64(tmaAlignment/w.Pointers.Type.Pointee.Bytes()), w.Stride.Scale
	if w.Stride.Factor != nil {
		step *= k.divisor(w.Stride.Factor)
	}
	if step%vector != 0 || k.facts.DivisibilityAt(w.Pointers, w.Axis, int(vector)) < tmaAlignment {
		return because("the rows of addresses are not known to start at multiples of %d bytes", tmaAlignment)
	}
	for _, l := range w.Limits {
		if l.Axis != w.Axis {
			continue
		}
		along := slices.IndexFunc(l.Index.Type.Shape.Dims(), func(n int) bool { return n > 1 })
		if l.Inclusive || l.Index.Type.Shape.Size() != w.Pointers.Type.Shape.Dim(w.Axis) ||
			min(k.divisor(l.Bound), k.facts.DivisibilityAt(l.Index, along, int(vector))) < vector {
			return because("its rows are not known to end at multiples of %d bytes", tmaAlignment)
		}
	}
	return ""
}

func boxRefusal(w *Window) Reason {
	t := w.Pointers.Type
	if t.Shape.Dim(w.Axis)*t.Pointee.Bytes()%tmaAlignment != 0 {
		return because("the tile's rows of %d %v are no multiple of %d bytes", t.Shape.Dim(w.Axis), t.Pointee, tmaAlignment)
	}
	return ""
}

// overflowRefusal says why the 32-bit offsets of an access might overflow between two of its elements. That would put
// them further apart than compact memory is long.
func overflowRefusal(k *kernel, op *ir.Op) Reason {
	for _, param := range k.f.Body.Params {
		if param.Type.Elem != ir.Ptr || k.memory.Origin(param)&k.memory.Touched(op) == 0 {
			continue
		}
		if param.Hint == nil || !param.Hint.Compact || param.Type.Pointee.Bytes() > op.Args[0].Type.Pointee.Bytes() {
			return because("its 32-bit offsets may overflow, and %s is not known to have at most 2^31 elements", cmp.Or(param.Name, "the tensor"))
		}
	}
	return ""
}

// anchorOf returns the parameter from which an access's window is measured.
func anchorOf(k *kernel, op *ir.Op, narrow bool) (anchor *ir.Value, refused Reason) {
	if refused := overflowRefusal(k, op); narrow && refused != "" {
		return nil, refused
	}
	origin, t := k.memory.Touched(op), op.Args[0].Type
	for _, param := range k.f.Body.Params {
		alike := param.Type.Elem == ir.Ptr && param.Type.Pointee == t.Pointee && param.Type.Space == t.Space
		if alike && origin != 0 && k.memory.Origin(param) == origin && k.divisor(param) >= tmaAlignment {
			return param, ""
		}
	}
	return nil, because("its addresses do not come from one argument that starts at a multiple of %d bytes", tmaAlignment)
}

const rarelyRuns Reason = "this copy of it runs only where an index that wraps starts below zero"

// RareArm returns the second body that a kernel has for launches which are valid but make no sense, or nil.
func RareArm(body *ir.Block) *ir.Block {
	for op := range body.All() {
		if op.Code == ir.OpIf && op.Has(ir.Likely) {
			return op.Blocks[1]
		}
	}
	return nil
}

func rareOps(f *ir.Func) map[*ir.Op]bool {
	ops := map[*ir.Op]bool{}
	if arm := RareArm(f.Body); arm != nil {
		for op := range arm.All() {
			ops[op] = true
		}
	}
	return ops
}

// fewIterations do not repay the start of a producer, nor the maps that each launch must encode.
const fewIterations = 4

// WindowsRefusal says why a kernel that has been given windows is better off without.
func WindowsRefusal(f *ir.Func, c Config, b Budget) Reason {
	k, feeds := analyze(f, c), Feeders(f)
	if refused := cmp.Or(specializationRefusal(k, b), loopsRefusal(k, feeds, producerRefusals(k, feeds, reachOf(k)))); refused != "" {
		return refused
	}
	if 1<<c.Machine.Warps < groupWarps {
		return because("a producer beside fewer than %d warps would leave room for fewer programs on a core", groupWarps)
	}
	for loop := range f.All() {
		if loop.Code != ir.OpFor || !loop.Contains(func(op *ir.Op) bool { return feeds[op] != nil }) {
			continue
		}
		if span := k.facts.Range(loop.To()).Plus(k.facts.Range(loop.From()).Negated()); span.Max/fewIterations > k.facts.Range(loop.Step()).Min {
			return ""
		}
	}
	return "its loop has too few iterations to repay a producer warp"
}
