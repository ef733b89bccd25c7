package sym

import (
	"go/constant"
	"go/types"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Type is a Go type with the type parameters filled in, as far as it takes to make its zero value and find its methods.
type Type struct {
	Form  form
	Elem  typed.Elem // of a number
	Parts []*Type    // of a struct or an array
	size  int        // its parts, all the way down

	Source types.Type   // what it was resolved from,
	Env    *TypeBinding // and with which type arguments
}

// TypeBinding is a list of the type arguments in force.
type TypeBinding struct {
	Param *types.TypeParam
	Arg   *Type
	Outer *TypeBinding
}

// NumberType returns the type of numbers with the given elements.
func NumberType(elem typed.Elem) *Type { return &Type{Form: NumberForm, Elem: elem, size: 1} }

// Resolve fills in the type arguments of the current call.
func (e *emitter) Resolve(t types.Type) *Type { return e.ResolveIn(t, e.Frame.Types) }

// ResolveIn fills in the given type arguments.
func (e *emitter) ResolveIn(t types.Type, env *TypeBinding) *Type {
	e.Spend()
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		for ; env != nil; env = env.Outer {
			if env.Param == param {
				return env.Arg
			}
		}
	}
	resolved := &Type{size: 1, Source: t, Env: env}
	add := func(part *Type) {
		resolved.Parts, resolved.size = append(resolved.Parts, part), resolved.size+part.size
		if resolved.size > MaxParts+1 {
			e.Fail(diag.Advise(e.Errorf("%s has more than %d parts", load.TypeString(t), MaxParts), "hold that many numbers in a tile"))
		}
	}
	switch under := t.Underlying().(type) {
	case *types.Basic:
		if elem, ok := e.ElemOf(t); ok {
			resolved.Form, resolved.Elem = NumberForm, elem
		} else if under.Info()&types.IsString != 0 {
			resolved.Form = StringForm
		} else if under.Info()&types.IsComplex != 0 {
			e.Fail(diag.Advise(e.Errorf("a kernel cannot use complex numbers"), "keep the two parts in a struct"))
		}
	case *types.Struct:
		if name := e.LibraryType(e.DeclaredAs(t)); name == "Tensor" || name == "Tiles" || name == "Ptr" {
			break
		}
		resolved.Form = RecordForm
		for field := range under.Fields() {
			add(e.ResolveIn(field.Type(), env))
		}
	case *types.Array:
		resolved.Form = RecordForm
		elem := e.ResolveIn(under.Elem(), env)
		for range under.Len() {
			add(elem)
		}
	}
	return resolved
}

// Zero returns a type's zero value, whose numbers have no shape yet.
func (e *emitter) Zero(t *Type) Value {
	switch t.Form {
	case NumberForm:
		zero := NumberOf(e.Typed.Bits(t.Elem, 0))
		zero.Open = true
		return zero
	case RecordForm:
		parts := make([]Value, len(t.Parts))
		for i, part := range t.Parts {
			e.Spend()
			parts[i] = e.Zero(part)
		}
		return RecordOf(parts...)
	case StringForm:
		return Value{Form: StringForm, Static: ""}
	}
	return Value{}
}

// Literal returns a Go constant as a value of type t, which for an interface is the constant's default type.
func (e *emitter) Literal(v constant.Value, t *Type) Value {
	var bits uint64
	switch {
	case v.Kind() == constant.String:
		return Value{Form: StringForm, Static: constant.StringVal(v)}
	case v.Kind() == constant.Bool:
		return e.Boolean(constant.BoolVal(v))
	case t.Form != NumberForm:
		e.Failf("a kernel cannot turn the number %v into a %s", v, load.TypeString(t.Source))
	case t.Elem.Kind.IsFloat():
		return NumberOf(e.Typed.Float(t.Elem.Kind, roundConstant(v, t.Elem.Kind)))
	case constant.Sign(v) < 0:
		n, _ := constant.Int64Val(constant.ToInt(v))
		bits = uint64(n)
	default:
		bits, _ = constant.Uint64Val(constant.ToInt(v))
	}
	return NumberOf(e.Typed.Bits(t.Elem, bits))
}

// roundConstant returns the value that Go gives a constant of a float type. Go's constants have no negative zero.
func roundConstant(v constant.Value, kind ir.Kind) float64 {
	x, _ := constant.Float64Val(constant.ToFloat(v))
	if kind != ir.F64 {
		single, _ := constant.Float32Val(constant.ToFloat(v))
		x = float64(single)
	}
	if x == 0 {
		return 0
	}
	return x
}
