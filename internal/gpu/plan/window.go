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

// NeedsWindow reports whether op loads or stores a matrix through pointers, or in a tensor that the kernel works out.
func NeedsWindow(f *ir.Func, op *ir.Op) bool {
	if !op.IsLoad() && op.Code != ir.OpStore && op.Code != ir.OpViewStore || op.Args[0].Type.Shape.Rank() != 2 {
		return false
	}
	computed := func(v *ir.Value) bool { return !v.Is(ir.OpConst) && (&Kernel{Func: f}).paramIndex(v) < 0 }
	return !op.IsViewAccess() || slices.ContainsFunc(op.Args[0].Def.Args, computed)
}

// Windows plans the given accesses that are stores, or loads that feed dots, and says why each of the others of those has no window.
func Windows(f *ir.Func, c Config, accesses map[*ir.Op]Pointers) (windows map[*ir.Op]*Window, refused map[*ir.Op]Reason) {
	k, feeds := Analyze(f, c), Feeders(f)
	windows, refused = map[*ir.Op]*Window{}, map[*ir.Op]Reason{}
	rare, stores := RareOps(f), 0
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

func windowOf(k *Kernel, op *ir.Op, spelled Pointers) (*Window, Reason) {
	r, affine, bounded := k.Facts.RectangleOf(spelled.Pointers, spelled.Mask)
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
		if !op.IsLoad() || !k.Facts.Discards(k.Func, op.Result(), wrap) {
			return nil, "its indices wrap, and no mask of a store is known to discard what comes of those"
		}
	}
	w := &Window{spelled.Pointers, nil, axis, r.Slopes[1-axis], slices.Concat(r.Limits, r.Wraps), r.Conditions, r.Unwrapped}
	var unanchored Reason
	w.Anchor, unanchored = anchorOf(k, op, r.Narrow)
	if op.IsLoad() {
		unanchored = cmp.Or(unanchored, PaddingRefusal(op))
	}
	return w, cmp.Or(w.strideRefusal(k, r.Narrow), w.alignmentRefusal(k), boxRefusal(w), unanchored)
}

func (w *Window) strideRefusal(k *Kernel, narrow bool) Reason {
	most := int64(maxTMAStride)
	if narrow {
		most = ir.CompactElements
	}
	if w.Stride.Factor != nil && k.paramIndex(w.Stride.Factor) < 0 {
		return "the distance between its rows is worked out in the kernel, and is no argument"
	}
	if !k.Facts.SlopeRange(w.Stride).Within(analysis.Interval{Min: 1, Max: most}) {
		return Because("the distance between its rows is not known to be from 1 to 2^%d", layout.Log(int(most)))
	}
	return ""
}

func (w *Window) alignmentRefusal(k *Kernel) Reason {
	vector, step := int64(tmaAlignment/w.Pointers.Type.Pointee.Bytes()), w.Stride.Scale
	if w.Stride.Factor != nil {
		step *= k.divisor(w.Stride.Factor)
	}
	if step%vector != 0 || k.Facts.DivisibilityAt(w.Pointers, w.Axis, int(vector)) < tmaAlignment {
		return Because("the rows of addresses are not known to start at multiples of %d bytes", tmaAlignment)
	}
	for _, l := range w.Limits {
		if l.Axis != w.Axis {
			continue
		}
		along := slices.IndexFunc(l.Index.Type.Shape.Dims(), func(n int) bool { return n > 1 })
		if l.Inclusive || l.Index.Type.Shape.Size() != w.Pointers.Type.Shape.Dim(w.Axis) ||
			min(k.divisor(l.Bound), k.Facts.DivisibilityAt(l.Index, along, int(vector))) < vector {
			return Because("its rows are not known to end at multiples of %d bytes", tmaAlignment)
		}
	}
	return ""
}

func boxRefusal(w *Window) Reason {
	t := w.Pointers.Type
	if t.Shape.Dim(w.Axis)*t.Pointee.Bytes()%tmaAlignment != 0 {
		return Because("the tile's rows of %d %v are no multiple of %d bytes", t.Shape.Dim(w.Axis), t.Pointee, tmaAlignment)
	}
	return ""
}

// overflowRefusal says why the 32-bit offsets of an access might overflow between two of its elements. That would put
// them further apart than compact memory is long.
func overflowRefusal(k *Kernel, op *ir.Op) Reason {
	for _, param := range k.Func.Body.Params {
		if param.Type.Elem != ir.Ptr || k.Memory.Origin(param)&k.Memory.Touched(op) == 0 {
			continue
		}
		if param.Hint == nil || !param.Hint.Compact || param.Type.Pointee.Bytes() > op.Args[0].Type.Pointee.Bytes() {
			return Because("its 32-bit offsets may overflow, and %s is not known to have at most 2^31 elements", cmp.Or(param.Name, "the tensor"))
		}
	}
	return ""
}

// anchorOf returns the parameter from which an access's window is measured.
func anchorOf(k *Kernel, op *ir.Op, narrow bool) (anchor *ir.Value, refused Reason) {
	if refused := overflowRefusal(k, op); narrow && refused != "" {
		return nil, refused
	}
	origin, t := k.Memory.Touched(op), op.Args[0].Type
	for _, param := range k.Func.Body.Params {
		alike := param.Type.Elem == ir.Ptr && param.Type.Pointee == t.Pointee && param.Type.Space == t.Space
		if alike && origin != 0 && k.Memory.Origin(param) == origin && k.divisor(param) >= tmaAlignment {
			return param, ""
		}
	}
	return nil, Because("its addresses do not come from one argument that starts at a multiple of %d bytes", tmaAlignment)
}
