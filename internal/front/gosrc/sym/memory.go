package sym

import (
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// PointerOf returns a tl.Ptr as a value.
func PointerOf(p typed.Pointer) Value {
	return Value{Form: PointerForm, Parts: []Value{SignedOf(p.Address), SignedOf(p.Mask), NumberOf(p.Fill)}, Static: p.Flags}
}

// PointerIn undoes PointerOf.
func PointerIn(v Value) typed.Pointer {
	return typed.Pointer{Address: v.Parts[0].IR, Mask: v.Parts[1].IR, Fill: v.Parts[2].Number, Flags: v.Static.(ir.Flags)}
}

// TensorParam is what is known of a tensor parameter across attempts at a build.
type TensorParam struct {
	Name      string
	IsParam   bool // otherwise it comes from tl.TensorOf
	Rank      int
	RankKnown bool // otherwise rank is only the least that the uses so far allow
}

// Tensor is a tl.Tensor. It keeps the axes that At has fixed, so that an access checks their bounds too.
type Tensor struct {
	Base           typed.Pointer
	Sizes, Strides []*ir.Value // of all axes
	Fixed          []*ir.Value // the indices of the leading ones
	Origin         *TensorParam
}

// AsValue returns t as a value.
func (t Tensor) AsValue() Value {
	return Value{Form: TensorForm, Parts: []Value{PointerOf(t.Base), ListOf(t.Sizes), ListOf(t.Strides), ListOf(t.Fixed)}, Static: t.Origin}
}

// TensorIn undoes AsValue.
func TensorIn(v Value) Tensor {
	return Tensor{PointerIn(v.Parts[0]), v.Parts[1].Numbers(), v.Parts[2].Numbers(), v.Parts[3].Numbers(), v.Static.(*TensorParam)}
}

// Rank returns the number of axes that are not fixed.
func (t Tensor) Rank() int { return len(t.Sizes) - len(t.Fixed) }
