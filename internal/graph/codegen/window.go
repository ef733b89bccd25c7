package codegen

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// loadPadded writes a choice between a load and a constant as a masked load, which a CPU decides for a whole row at once.
func (f *frame) loadPadded(e *fuse.Expr) (x value, ok bool) {
	load, fill, guards := paddedLoad(e)
	if load == nil || load.Buffer.Elem != fill.Elem {
		return x, false
	}
	if last := len(f.axes) - 1; last >= 0 && slices.ContainsFunc(guards, func(b index.Bound) bool { return b.Coef(f.axes[last].Atom) != 0 }) {
		return x, false // a mask that fails at the start of a row would slow all of it
	}
	x, ok = f.windowPointer(load.Access, guards)
	if !ok {
		x = f.pointer(f.view(load.Access, fill.Elem))
		inside := allOf(f.holds(guards))
		x.text, x.isTile = x.text+".Mask("+inside.text+")", x.isTile || inside.isTile
	}
	return value{fmt.Sprintf("%s.Pad(%s).Load()", x.text, f.literal(fill.Elem, fill.Bits).text), fill.Elem, x.isTile}, true
}

// windowPointer makes each guard, such as one on 2·x + tap − 1, an axis of a tensor, whose own bounds are then the mask.
func (f *frame) windowPointer(load fuse.Access, guards []index.Bound) (x value, ok bool) {
	if !load.Address.IsAffine() {
		return x, false
	}
	rest, used := load.Address, map[*index.Atom]bool{}
	var forms []index.Form
	arg := Arg{Elem: load.Buffer.Elem, Buffer: load.Buffer}
	addAxis := func(b index.Bound) {
		stride := rest.Coef(b.Terms[0].Atom) / b.Terms[0].Coef
		rest, forms = rest.Add(-stride, b.Form), append(forms, b.Form)
		arg.Sizes, arg.Strides = append(arg.Sizes, int64(b.Size)), append(arg.Strides, int64(stride))
	}
	for _, b := range guards {
		if len(b.Terms) == 0 || !b.IsAffine() || indexType(b.Form) != prim.Int32 {
			return x, false
		}
		addAxis(b)
		for _, t := range b.Terms {
			if used[t.Atom] || rest.Coef(t.Atom) != 0 {
				return x, false
			}
			used[t.Atom] = true
		}
	}
	for _, t := range rest.Terms {
		addAxis(index.Bound{Form: t.Form(), Size: t.Size})
	}
	arg.Offset = rest.Const
	low, high := arg.Offset, arg.Offset
	for axis, size := range arg.Sizes {
		reach := int((size - 1) * arg.Strides[axis])
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	if low < 0 || high >= load.Buffer.Len() { // as where other guards keep the load inside
		return x, false
	}
	var indices []string
	for _, form := range forms {
		i := f.form(form)
		indices, x.isTile = append(indices, i.text), x.isTile || i.isTile
	}
	x.text = f.tensor(arg) + ".Elem(" + list(indices) + ")"
	return x, true
}

// paddedLoad takes apart choices between one load and one constant, if some guard depends on several variables.
func paddedLoad(e *fuse.Expr) (load, fill *fuse.Expr, guards []index.Bound) {
	for e.Kind == fuse.Elementwise && e.Op == prim.Select && e.Args[0].Kind == fuse.Inside && e.Args[2].Kind == fuse.Scalar {
		if fill != nil && fill.Bits != e.Args[2].Bits {
			return nil, nil, nil
		}
		e, fill, guards = e.Args[1], e.Args[2], append(guards, e.Args[0].Guards...)
	}
	if e.Kind != fuse.Load || !slices.ContainsFunc(guards, func(b index.Bound) bool { return len(b.Terms) > 1 }) {
		return nil, nil, nil
	}
	return e, fill, guards
}

// isChannel reports whether k reads padded windows that do not move along v. A model then fixes v's size, and so a tile may have just that.
func isChannel(k *fuse.Kernel, v *index.Atom) bool {
	windows, moves := false, false
	k.Walk(func(e *fuse.Expr) {
		for _, b := range e.Guards {
			if len(b.Terms) > 1 {
				windows, moves = true, moves || b.Coef(v) != 0
			}
		}
	})
	return windows && !moves
}
