// Package hostir describes the host's side of a launch as typed ops, and prints it as C.
//
// Every op and every builtin has a row that declares its operands and its result, and is checked against that row when
// it is built. So a mistake is a panic at the line that made it, not an error of the user's C compiler. These ops
//
//	x := f.Op(Arg, args, IntOf(0))
//	f.Check(f.Call("check_tensor", TextOf("x"), x, TextOf(", want a tensor")))
//	data := f.As(PointerTo(f32, true), Data, f.Op(TensorOf, x))
//
// check the first packed argument and give its address as a const float *.
//
// Only a call that gives a Status has an effect, and it is checked or returned at once. All else may move or vanish.
package hostir

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Kind is a family of types.
type Kind uint8

// The kinds.
const (
	Status   Kind = iota // zero, or a failure
	Bool                 //
	Int                  // 64 bits, signed
	Word                 // the bits of an argument of a kernel
	Text                 //
	ElemType             // an element type, as DLPack has it
	Number               // a scalar of an element type; a narrow float is held wide
	Pointer              // to elements
	Dims                 // sizes or strides
	Span                 // a range of addresses
	Context              // where to run
	Tagged               // one packed argument
	Args                 // all of them
	Tensor               // a DLPack tensor
	Address              // of anything, or null
	Pack                 // a list of addresses
	Code                 // a compiled variant of a kernel
	Layout               // where a tensor's elements are
	Guard                // a function of a pack, which says what is wrong with it
	Packed               // a function of a context and packed arguments
	numKinds
)

// Type is the type of a value.
type Type struct {
	Kind     Kind
	Elem     front.Elem // of a Number or a Pointer
	ReadOnly bool       // of a Pointer
}

// NumberOf returns the type of a scalar.
func NumberOf(elem front.Elem) Type { return Type{Kind: Number, Elem: elem} }

// PointerTo returns the type of a buffer's data.
func PointerTo(elem front.Elem, readOnly bool) Type { return Type{Pointer, elem, readOnly} }

// Op names an intrinsic.
type Op uint8

// The intrinsics.
const (
	Arg       Op = iota // one of the packed arguments
	TensorOf            // a tagged value that has been checked to be one
	Data                // a tensor's data handle
	Shape               //
	Strides             // null for row-major order
	Size                // of one axis
	Scalar              // a tagged value that has been checked to fit, as a number
	Integer             // a whole number, widened
	Bits                // a number, an integer or a pointer as a kernel takes it
	Scratch             // zeroed bytes that last as long as the block
	AddressOf           //
	MakePack            // of any number of addresses
	call
	literal // also a parameter
	numOps
)

// kinds is a set of kinds.
type kinds uint32

func oneOf(list ...Kind) (set kinds) {
	for _, k := range list {
		set |= 1 << k
	}
	return set
}

var ops = [numOps]struct {
	name     string
	args     []kinds
	variadic bool // the one operand repeats
	result   Kind
}{
	Arg:       {name: "arg", args: []kinds{oneOf(Args), oneOf(Int)}, result: Tagged},
	TensorOf:  {name: "tensor", args: []kinds{oneOf(Tagged)}, result: Tensor},
	Data:      {name: "data", args: []kinds{oneOf(Tensor)}, result: Pointer},
	Shape:     {name: "shape", args: []kinds{oneOf(Tensor)}, result: Dims},
	Strides:   {name: "strides", args: []kinds{oneOf(Tensor)}, result: Dims},
	Size:      {name: "size", args: []kinds{oneOf(Dims), oneOf(Int)}, result: Int},
	Scalar:    {name: "scalar", args: []kinds{oneOf(Tagged)}, result: Number},
	Integer:   {name: "integer", args: []kinds{oneOf(Number, Int)}, result: Int},
	Bits:      {name: "bits", args: []kinds{oneOf(Number, Int, Pointer)}, result: Word},
	Scratch:   {name: "scratch", args: []kinds{oneOf(Int)}, result: Address},
	AddressOf: {name: "address", args: []kinds{oneOf(Word)}, result: Address},
	MakePack:  {name: "pack", args: []kinds{oneOf(Address)}, variadic: true, result: Pack},
}

// builtins holds the result and then the operands of each function of the C runtime, without its prefix.
var builtins = map[string][]Kind{
	"check_count":    {Status, Text, Args, Int, Int, Text},
	"check_number":   {Status, Text, Tagged, Text},
	"check_fits":     {Status, Text, Tagged, ElemType, Bool},
	"check_real":     {Status, Text, Number, ElemType},
	"check_tensor":   {Status, Text, Tagged, Text},
	"check_device":   {Status, Text, Tensor, Int, Context},
	"check_elem":     {Status, Text, Tensor, ElemType, Bool, Text},
	"check_bounded":  {Status, Text, Tensor},
	"check_rank":     {Status, Text, Tensor, Int, Text},
	"check_aligned":  {Status, Text, Pointer, Int, Text},
	"check_shape":    {Status, Text, Pointer, Int, Dims},
	"check_pointer":  {Status, Text, Pointer, Int},
	"check_range":    {Status, Text, Int, Int, Int},
	"check_grid":     {Status, Text, Int, Int, Int},
	"check_guard":    {Status, Text, Guard, Pack},
	"check_distinct": {Status, Text, Layout},
	"check_apart":    {Status, Text, Layout, Layout},
	"check_in_place": {Status, Text, Layout, Layout},
	"check_log":      {Status, Code, Address},
	"wrong_elem":     {Status, Text, Tensor, Text},
	"wrong_constant": {Status, Text, Int, Text},
	"wrong_target":   {Status, Text, Text},
	"call_from_ffi":  {Status, Packed, Args, Int},
	"cpu_open":       {Status, Text, Context},
	"cpu_runs":       {Bool, Context, Code},
	"cpu_launch":     {Status, Context, Code, Int, Int, Int, Pack, Address},
	"cuda_open":      {Status, Text, Context},
	"cuda_runs":      {Bool, Context, Code},
	"cuda_launch":    {Status, Context, Code, Int, Int, Int, Pack, Address},
	"has_elem":       {Bool, Tensor, ElemType, Bool},
	"passes":         {Bool, Guard, Pack},
	"within":         {Bool, Int, Int, Int},
	"divides":        {Bool, Int, Word},
	"apart":          {Bool, Span, Span},
	"count":          {Int, Tensor},
	"stride":         {Int, Int, Dims, Dims, Int},
	"times_quotient": {Int, Int, Int, Int},
	"start":          {Word, Span},
	"end":            {Word, Span},
	"layout_of":      {Layout, Pointer, Int, Int, Dims, Dims},
	"reach":          {Span, Pointer, Int, Int, Dims, Dims},
	"reach_count":    {Span, Pointer, Int, Int},
}

// Value is a parameter, a literal, or the result of an op.
type Value struct {
	Type Type
	op   Op
	args []*Value
	text string // the C of a literal, or the name of what is called
}

// statement defines, checks or returns a value, or else runs a block if all its conditions hold.
type statement struct {
	verb   verb
	values []*Value
	block  []statement
}

type verb uint8

const (
	defines verb = iota
	checks
	returns
	branches
)

// Func is a function that returns a Status, and the builder of its body.
type Func struct {
	Name   string // a C identifier
	params []*Value
	body   []statement
}

// Param adds a parameter. Its name is a C identifier that does not start with the letter v and a digit.
func (f *Func) Param(name string, t Type) *Value {
	f.params = append(f.params, &Value{Type: t, op: literal, text: name})
	return f.params[len(f.params)-1]
}

func (f *Func) define(v *Value) *Value {
	f.body = append(f.body, statement{verb: defines, values: []*Value{v}})
	return v
}

// Op emits an intrinsic whose result has no element type.
func (f *Func) Op(op Op, args ...*Value) *Value { return f.As(Type{Kind: ops[op].result}, op, args...) }

// As emits an intrinsic with a result of type t.
func (f *Func) As(t Type, op Op, args ...*Value) *Value {
	row := ops[op]
	if row.variadic {
		row.args = slices.Repeat(row.args, len(args))
	}
	verify(row.name, slices.EqualFunc(row.args, args, func(set kinds, v *Value) bool { return set&oneOf(v.Type.Kind) != 0 }), args)
	if hasElem := t.Kind == Number || t.Kind == Pointer; t.Kind != row.result || hasElem != (t.Elem.Kind != ir.Invalid) {
		panic(fmt.Sprintf("hostir: %s cannot give %v", row.name, t))
	}
	verify(row.name, (op != Integer || !args[0].Type.Elem.Kind.IsFloat()) && (op != Scratch || args[0].op == literal), args)
	return f.define(&Value{Type: t, op: op, args: args})
}

// Call emits the call of a builtin.
func (f *Func) Call(name string, args ...*Value) *Value {
	row, known := builtins[name]
	verify(name, known && slices.EqualFunc(row[1:], args, func(k Kind, v *Value) bool { return v.Type.Kind == k }), args)
	return f.define(&Value{Type: Type{Kind: row[0]}, op: call, args: args, text: "tilego_" + name})
}

// Invoke emits the call of another function.
func (f *Func) Invoke(callee *Func, args ...*Value) *Value {
	verify(callee.Name, slices.EqualFunc(callee.params, args, func(param, v *Value) bool { return param.Type == v.Type }), args)
	return f.define(&Value{Type: Type{Kind: Status}, op: call, args: args, text: callee.Name})
}

// Check returns the status that was defined last, if it is a failure.
func (f *Func) Check(status *Value) { f.finish(checks, status) }

// Return returns the status that was defined last, or OK.
func (f *Func) Return(status *Value) { f.finish(returns, status) }

func (f *Func) finish(how verb, status *Value) {
	latest := status.op == literal || len(f.body) > 0 && f.body[len(f.body)-1].verb == defines && f.body[len(f.body)-1].values[0] == status
	verify("a check or a return", status.Type.Kind == Status && latest, []*Value{status})
	f.body = append(f.body, statement{verb: how, values: []*Value{status}})
}

// If emits a block that runs when all the conditions hold. With none, it runs always.
func (f *Func) If(conditions []*Value, block func()) {
	if len(conditions) == 0 {
		block()
		return
	}
	verify("if", !slices.ContainsFunc(conditions, func(v *Value) bool { return v.Type.Kind != Bool }), conditions)
	outer := f.body
	f.body = nil
	block()
	outer = append(outer, statement{branches, conditions, f.body})
	f.body = outer
}

func verify(name string, ok bool, args []*Value) {
	if ok {
		return
	}
	types := make([]Type, len(args))
	for i, v := range args {
		types[i] = v.Type
	}
	panic(fmt.Sprintf("hostir: %s cannot take %v", name, types))
}
