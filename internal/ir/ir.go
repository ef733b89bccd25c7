// Package ir is the tile IR: SSA with structured control flow, in which a value is a scalar, a tile or a view.
//
// This kernel doubles the 64 floats at p:
//
//	func @double(%p: ptr<f32>) {
//		%n = const<64> : i64
//		%one = const<1> : i64
//		%at = const<0> : i64
//		%pad = const<0> : f32
//		%v = view %p, %n, %one : view<f32>[64]
//		%x = viewload %v, %pad, %at : f32[64]
//		%y = add %x, %x : f32[64]
//		viewstore %v, %y, %at
//	}
//
// Every value is defined once, before its uses, in the block of the use or one around it. Nothing broadcasts or
// converts by itself. A view is always the result of a view op: it is never carried by a loop, an if or a select.
//
// Two accesses of one program to the same memory, one of them a write, are ordered only by a barrier between them.
// A pass puts in the barriers that a kernel's source implies, so back ends need no alias analysis to be right.
//
// Values keep no lists of their uses. A pass is a sweep with [Rewrite], and so takes linear time.
package ir

import (
	"iter"

	"github.com/tilego/tilego/internal/diag"
)

// Func is a kernel or a library function. Calls do not exist: front ends inline them.
type Func struct {
	Name string
	Body *Block // its Params are the function's, and a kernel's Yields are empty

	// Separations are for the launch to check, before any pass. They are neither printed nor cloned.
	Separations []Separation

	numValues int
	values    arena[Value]
	lists     arena[*Value]
}

// arena hands out parts of larger allocations, since allocating is much of the time that compiling takes.
type arena[T any] []T

func (a *arena[T]) take(n int) []T {
	if len(*a) < n {
		*a = make([]T, max(n, 64))
	}
	part := (*a)[:n:n]
	*a = (*a)[n:]
	return part
}

// Separation says that two tensor parameters have no element in common, or that no two elements of one share an address.
type Separation struct {
	Out, In int  // the places of their bases among the parameters
	OrSame  bool // they may also be the very same view
	Within  bool // it speaks of Out alone
	Pos     diag.Pos
}

// Block is a run of ops with the values that it is given and those that it gives back.
type Block struct {
	Params []*Value
	Ops    []*Op
	Yields []*Value

	partial bool // whether a Rewrite has taken its ops out, and not yet put them all back
}

// Op is one operation. The comment on its Code says what Args, Results, Blocks and Attr hold.
type Op struct {
	Code    Code
	Flags   Flags
	Attr    Attr
	Args    []*Value
	Results []*Value
	Blocks  []*Block
	Pos     diag.Pos
}

// Value is the result of an op or the parameter of a block.
type Value struct {
	ID   int // dense within its Func, for tables indexed by value
	Type Type
	Def  *Op    // nil for a parameter
	Name string // the source's name for it, if any
	Hint *Hint  // nil if nothing is promised
}

// Hint is what the author or the launch promises of a value. It never changes once attached.
type Hint struct {
	// Along each axis (a scalar counts as one axis), cut at multiples of the given length, the value runs up by one
	// for Contiguity elements and stays the same for Constancy elements. Each contiguous run starts at a multiple of
	// Divisibility, in bytes for pointers. An empty list promises nothing.
	Divisibility, Contiguity, Constancy []int64

	Range *Range // nil if the value is unbounded

	// Alias groups pointer parameters: those with different non-zero groups never overlap.
	Alias int

	// Compact says that a pointer parameter's memory has at most [CompactElements].
	Compact bool
}

// CompactElements is so few that an offset of 32 bits which overflows between two neighbours leaves such memory.
const CompactElements = 1 << 31

// Range bounds an integer read as signed. Both ends are included.
type Range struct{ Min, Max int64 }

// NewFunc returns a function with no parameters and no ops.
func NewFunc(name string) *Func { return &Func{Name: name, Body: &Block{}} }

// NumValues returns a bound on the IDs of f's values.
func (f *Func) NumValues() int { return f.numValues }

// NewValue returns a value that is yet to become a result or a parameter.
func (f *Func) NewValue(t Type) *Value {
	v := &f.values.take(1)[0]
	v.ID, v.Type = f.numValues, t
	f.numValues++
	return v
}

// NewBlock returns an empty block with parameters of the given types.
func (f *Func) NewBlock(params ...Type) *Block {
	block := &Block{}
	for _, t := range params {
		block.Params = append(block.Params, f.NewValue(t))
	}
	return block
}

// AddParam appends a parameter to f.
func (f *Func) AddParam(name string, t Type) *Value {
	param := f.NewValue(t)
	param.Name = name
	f.Body.Params = append(f.Body.Params, param)
	return param
}

// All visits f's ops in source order, each before the ops in its blocks.
func (f *Func) All() iter.Seq[*Op] { return f.Body.All() }

// All visits the block's ops in source order, each before the ops in its blocks.
func (b *Block) All() iter.Seq[*Op] {
	return func(visit func(*Op) bool) { b.walk(visit) }
}

func (b *Block) walk(visit func(*Op) bool) bool {
	b.mustBeWhole()
	for _, op := range b.Ops {
		if !visit(op) {
			return false
		}
		for _, inner := range op.Blocks {
			if !inner.walk(visit) {
				return false
			}
		}
	}
	return true
}

// UseCounts returns, by value ID, how many times each value is an argument or is yielded.
func (f *Func) UseCounts() []int {
	uses := make([]int, f.numValues)
	count := func(values []*Value) {
		for _, v := range values {
			uses[v.ID]++
		}
	}
	count(f.Body.Yields)
	for op := range f.All() {
		count(op.Args)
		for _, block := range op.Blocks {
			count(block.Yields)
		}
	}
	return uses
}

// Result returns the op's first result.
func (op *Op) Result() *Value { return op.Results[0] }

// Is reports whether v is the result of an op with the given code.
func (v *Value) Is(code Code) bool { return v.Def != nil && v.Def.Code == code }

// Splat returns the scalar of which every element of v is a copy, or nil. For a scalar that is v itself.
func (v *Value) Splat() *Value {
	for !v.Type.IsScalar() {
		if !v.Is(OpBroadcast) && !v.Is(OpReshape) && !v.Is(OpPermute) {
			return nil
		}
		v = v.Def.Args[0]
	}
	return v
}

// Const returns the bits of a constant scalar, or of a tile filled with one.
func (v *Value) Const() (bits uint64, ok bool) {
	v = v.Splat()
	if v == nil || !v.Is(OpConst) {
		return 0, false
	}
	return uint64(v.Def.Attr.(Bits)), true
}

// ConstInt is Const for integers, read as signed.
func (v *Value) ConstInt() (n int64, ok bool) {
	bits, ok := v.Const()
	return v.Type.Elem.Signed(bits), ok && v.Type.Elem.IsInt()
}

// IsZero reports whether v is a constant with no bit set.
func (v *Value) IsZero() bool {
	bits, ok := v.Const()
	return ok && bits == 0
}

// IsTrue reports whether v is a mask known to hold everywhere.
func (v *Value) IsTrue() bool {
	bits, ok := v.Const()
	return ok && bits == 1 && v.Type.Elem == I1
}

// TypesOf returns the types of values.
func TypesOf(values []*Value) []Type {
	types := make([]Type, len(values))
	for i, v := range values {
		types[i] = v.Type
	}
	return types
}
