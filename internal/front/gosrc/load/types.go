package load

import (
	"go/types"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Elems lists the element types by their names in Go or in tl.
var Elems = []struct {
	name string
	typed.Elem
}{
	{"float32", typed.Elem{Kind: ir.F32}},
	{"F16", typed.Elem{Kind: ir.F16}},
	{"BF16", typed.Elem{Kind: ir.BF16}},
	{"float64", typed.Elem{Kind: ir.F64}},
	{"F8E4M3", typed.Elem{Kind: ir.F8E4M3}},
	{"F8E5M2", typed.Elem{Kind: ir.F8E5M2}},
	{"int32", typed.Elem{Kind: ir.I32}},
	{"int64", typed.Elem{Kind: ir.I64}},
	{"int16", typed.Elem{Kind: ir.I16}},
	{"int8", typed.Elem{Kind: ir.I8}},
	{"uint32", typed.Elem{Kind: ir.I32, Unsigned: true}},
	{"uint64", typed.Elem{Kind: ir.I64, Unsigned: true}},
	{"uint16", typed.Elem{Kind: ir.I16, Unsigned: true}},
	{"uint8", typed.Elem{Kind: ir.I8, Unsigned: true}},
	{"bool", typed.Elem{Kind: ir.I1}},
}

var basicKinds = [...]ir.Kind{
	types.Bool: ir.I1, types.UntypedBool: ir.I1,
	types.Int8: ir.I8, types.Uint8: ir.I8,
	types.Int16: ir.I16, types.Uint16: ir.I16,
	types.Int32: ir.I32, types.Uint32: ir.I32, types.UntypedRune: ir.I32,
	types.Int64: ir.I64, types.Uint64: ir.I64, types.Int: ir.I64, types.Uint: ir.I64, types.Uintptr: ir.I64, types.UntypedInt: ir.I64,
	types.Float32: ir.F32, types.Float64: ir.F64, types.UntypedFloat: ir.F64,
	types.UntypedNil: ir.Invalid,
}

// ElemName returns an element type's name as a kernel would write it.
func ElemName(elem typed.Elem) string {
	for _, known := range Elems {
		if known.Elem == elem && elem.Kind.IsNarrowFloat() {
			return "tl." + known.name
		} else if known.Elem == elem {
			return known.name
		}
	}
	return elem.Kind.String()
}

// TypeString names a type for a message.
func TypeString(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// Pointee returns what a pointer type points at, and any other type itself.
func Pointee(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// LibraryType returns the name of a type of package tl, and "" for any other.
func (p *Program) LibraryType(t types.Type) string {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() == p.prelude.tl {
		return named.Obj().Name()
	}
	return ""
}

// DeclaredAs follows the user's type declarations, which unlike Underlying stops at tl's types.
func (p *Program) DeclaredAs(t types.Type) types.Type {
	for {
		named, ok := types.Unalias(t).(*types.Named)
		if !ok || p.defined[named.Obj()] == nil {
			return t
		}
		t = p.defined[named.Obj()]
	}
}

// ElemOf returns the element type that t is, if it is a number or a bool.
func (p *Program) ElemOf(t types.Type) (typed.Elem, bool) {
	basic, ok := t.Underlying().(*types.Basic)
	if !ok {
		return typed.Elem{}, false
	}
	if name := p.LibraryType(p.DeclaredAs(t)); name != "" {
		for _, known := range Elems {
			if known.name == name {
				return known.Elem, true
			}
		}
	}
	kind := basicKinds[basic.Kind()]
	return typed.Elem{Kind: kind, Unsigned: basic.Info()&types.IsUnsigned != 0}, kind != ir.Invalid
}

// Allows reports whether an element type satisfies a type parameter's constraint.
func (p *Program) Allows(param *types.TypeParam, elem typed.Elem) bool {
	for _, known := range Elems {
		if known.Elem == elem {
			_, obj := p.prelude.tl.Scope().LookupParent(known.name, 0)
			return types.Satisfies(obj.Type(), param.Underlying().(*types.Interface))
		}
	}
	return false
}
