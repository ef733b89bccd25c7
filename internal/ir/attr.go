package ir

import (
	"fmt"
	"math/bits"
	"strconv"
)

// Attr is the compile-time operand of an op. Attrs compare with ==.
type Attr interface{ String() string }

// Bits is a constant, as the bits of its kind with zeros above them.
type Bits uint64

func (b Bits) String() string { return fmt.Sprintf("%#x", uint64(b)) }

// Axis names an axis of a tile or of the grid.
type Axis int

func (a Axis) String() string { return strconv.Itoa(int(a)) }

// Axis returns the axis of an op whose Attr is one.
func (op *Op) Axis() int { return int(op.Attr.(Axis)) }

// Axes is a set of a view's axes, a bit each.
type Axes uint32

// Has reports whether axis is in the set.
func (a Axes) Has(axis int) bool { return a>>axis&1 != 0 }

func (a Axes) String() string {
	var list []int
	for rest := uint32(a); rest != 0; rest &= rest - 1 {
		list = append(list, bits.TrailingZeros32(rest))
	}
	return joinInts(list)
}

// Perm is an order of axes.
type Perm struct{ order Shape }

// PermOf returns the order whose axis i is order[i].
func PermOf(order ...int) Perm { return Perm{ShapeOf(order...)} }

// At returns the source of the result's axis.
func (p Perm) At(axis int) int { return p.order.Dim(axis) }

// Order returns the source of every axis in a new slice.
func (p Perm) Order() []int { return p.order.Dims() }

func (p Perm) String() string { return p.order.List() }

// Cut says where a slice starts.
type Cut struct{ Axis, Start int }

func (c Cut) String() string { return fmt.Sprintf("%d, %d", c.Axis, c.Start) }

// Text is a name, a message or a format.
type Text string

func (t Text) String() string { return strconv.Quote(string(t)) }

// Pred is a comparison.
type Pred uint8

// The comparisons. On floats all but Ne are false if either side is NaN.
const (
	Eq  Pred = iota
	Ne       // not Eq
	Lt       // signed or float, as are the next three
	Le       //
	Gt       //
	Ge       //
	ULt      // unsigned, as are the next three
	ULe
	UGt
	UGe
)

var predNames = []string{"eq", "ne", "lt", "le", "gt", "ge", "ult", "ule", "ugt", "uge"}

func (p Pred) String() string { return predNames[p] }

// Swapped returns the comparison that holds of (y, x) when p holds of (x, y).
func (p Pred) Swapped() Pred { return [...]Pred{Eq, Ne, Gt, Ge, Lt, Le, UGt, UGe, ULt, ULe}[p] }

// Update is the operation of an atomic.
type Update uint8

// The updates. Add and Exchange take integers or floats; Min and Max are signed, or as OpMinNum and OpMaxNum on floats.
const (
	Exchange Update = iota
	Add
	And
	Or
	Xor
	Min
	Max
	UMin
	UMax
)

var updateNames = []string{"exchange", "add", "and", "or", "xor", "min", "max", "umin", "umax"}

func (u Update) String() string { return updateNames[u] }

// Code returns the op with which u combines elements of kind k, or OpInvalid if there is none, as for Exchange.
func (u Update) Code(k Kind) Code {
	if k.IsFloat() {
		return [UMax + 1]Code{Add: OpAdd, Min: OpMinNum, Max: OpMaxNum}[u]
	}
	return [...]Code{Add: OpAdd, And: OpAnd, Or: OpOr, Xor: OpXor, Min: OpSMin, Max: OpSMax, UMin: OpUMin, UMax: OpUMax}[u]
}

// Order says which other accesses an atomic orders. It speaks for the whole program, not for one thread.
type Order uint8

// The orders, as in C++.
const (
	Relaxed Order = 0
	Acquire Order = 1
	Release Order = 2
	AcqRel        = Acquire | Release
)

var orderNames = []string{"relaxed", "acquire", "release", "acqrel"}

func (o Order) String() string { return orderNames[o] }

// Scope says who an atomic is atomic with.
type Scope uint8

// The scopes.
const (
	Device Scope = iota
	Program
	System
)

var scopeNames = []string{"device", "program", "system"}

func (s Scope) String() string { return scopeNames[s] }

// Atomic describes an atomic access.
type Atomic struct {
	Update Update
	Order  Order
	Scope  Scope
}

func (a Atomic) String() string { return fmt.Sprintf("%v, %v, %v", a.Update, a.Order, a.Scope) }

// Asm is inline PTX with LLVM's operand constraints. One copy of it handles Pack elements.
type Asm struct {
	Text, Constraints string
	Pack              int
	Pure              bool
}

func (a Asm) String() string {
	return fmt.Sprintf("%q, %q, %d, %t", a.Text, a.Constraints, a.Pack, a.Pure)
}

// Intrinsic is the Attr of an op that another package defines. Its String is what the parser hands back to that package.
type Intrinsic interface {
	Attr
	Effects() Effects
	Check(*Op) error
}
