package prove

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Tensor is the values that stand for a tensor parameter in the kernel.
type Tensor struct {
	Base           *ir.Value
	Sizes, Strides []*ir.Value
}

// Tensors is the parameters whose buffers hold just their elements. An access within their sizes needs no proof.
type Tensors []Tensor

// axis is an axis of an access: the sizes that its index is known to be below, and its stride.
type axis struct {
	sizes  []*ir.Value
	stride *ir.Value
}

// isTensor reports whether base is a tensor parameter with these axes, in any order.
func (ts Tensors) isTensor(base *ir.Value, axes []axis) bool {
	i := slices.IndexFunc(ts, func(t Tensor) bool { return t.Base == base })
	if i < 0 || len(ts[i].Sizes) != len(axes) {
		return false
	}
	for own, size := range ts[i].Sizes {
		at := slices.IndexFunc(axes, func(a axis) bool { return a.stride == ts[i].Strides[own] && slices.Contains(a.sizes, size) })
		if at < 0 {
			return false
		}
		axes = slices.Delete(axes, at, at+1)
	}
	return true
}

// ContainView reports whether a view's own bounds are those of a tensor parameter.
func (ts Tensors) ContainView(a ir.ViewAccess) bool {
	axes := make([]axis, len(a.Sizes))
	for i := range axes {
		axes[i] = axis{a.Sizes[i : i+1], a.Strides[i]}
	}
	return a.Inside == 0 && ts.isTensor(a.Base, axes)
}

// Contain is the same for pointers of the form base + Σ index·stride, with 0 ≤ index < size in the mask.
func (ts Tensors) Contain(k *Kernel, pointer, mask *ir.Value) bool {
	conditions := k.conjuncts(condition{anyElement(mask, 1), true})
	var axes []axis
	p := anyElement(pointer, 1).source()
	for ; p.v.Is(ir.OpAddPtr) && p.v.Type.Pointee == pointer.Type.Pointee; p = p.arg(0).source() {
		offset := p.arg(1).source()
		if !offset.v.Is(ir.OpMul) || offset.v.Type.Elem != ir.I64 {
			return false
		}
		index, a, natural := offset.arg(0).source(), axis{stride: offset.arg(1).source().v}, false
		for _, c := range conditions {
			x, pred, y, ok := c.comparison()
			switch {
			case ok && pred == ir.Lt && x.source() == index:
				a.sizes = append(a.sizes, y.source().v)
			case ok && pred == ir.Le && y.source() == index:
				natural = natural || isZero(x.v)
			}
		}
		if !natural {
			return false
		}
		axes = append(axes, a)
	}
	return p.v.Type.Pointee == pointer.Type.Pointee && ts.isTensor(p.v, axes)
}

func isZero(v *ir.Value) bool {
	n, known := v.ConstInt()
	return known && n == 0
}
