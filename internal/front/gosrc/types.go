package gosrc

import (
	"go/constant"
	"go/types"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// elems lists the element types by their names in Go or in tl.
var elems = []struct {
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

func elemName(elem typed.Elem) string {
	for _, known := range elems {
		if known.Elem == elem && elem.Kind.IsNarrowFloat() {
			return "tl." + known.name
		} else if known.Elem == elem {
			return known.name
		}
	}
	return elem.Kind.String()
}

func typeString(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// libraryType returns the name of a type of package tl, and "" for any other.
func (p *program) libraryType(t types.Type) string {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() == p.prelude.tl {
		return named.Obj().Name()
	}
	return ""
}

// declaredAs follows the user's type declarations, which unlike Underlying stops at tl's types.
func (p *program) declaredAs(t types.Type) types.Type {
	for {
		named, ok := types.Unalias(t).(*types.Named)
		if !ok || p.defined[named.Obj()] == nil {
			return t
		}
		t = p.defined[named.Obj()]
	}
}

func (p *program) elemOf(t types.Type) (typed.Elem, bool) {
	basic, ok := t.Underlying().(*types.Basic)
	if !ok {
		return typed.Elem{}, false
	}
	if name := p.libraryType(p.declaredAs(t)); name != "" {
		for _, known := range elems {
			if known.name == name {
				return known.Elem, true
			}
		}
	}
	kind := basicKinds[basic.Kind()]
	return typed.Elem{Kind: kind, Unsigned: basic.Info()&types.IsUnsigned != 0}, kind != ir.Invalid
}

// allows reports whether an element type satisfies a type parameter's constraint.
func (p *program) allows(param *types.TypeParam, elem typed.Elem) bool {
	for _, known := range elems {
		if known.Elem == elem {
			_, obj := p.prelude.tl.Scope().LookupParent(known.name, 0)
			return types.Satisfies(obj.Type(), param.Underlying().(*types.Interface))
		}
	}
	return false
}

// typ is a Go type with the type parameters filled in, as far as it takes to make its zero value and find its methods.
type typ struct {
	form  form
	elem  typed.Elem // of a number
	parts []*typ     // of a struct or an array
	size  int        // its parts, all the way down

	source types.Type   // what it was resolved from,
	env    *typeBinding // and with which type arguments
}

// typeBinding is a list of the type arguments in force.
type typeBinding struct {
	param *types.TypeParam
	arg   *typ
	outer *typeBinding
}

func numberType(elem typed.Elem) *typ { return &typ{form: numberForm, elem: elem, size: 1} }

func (c *compiler) resolve(t types.Type) *typ { return c.resolveIn(t, c.frame.types) }

func (c *compiler) resolveIn(t types.Type, env *typeBinding) *typ {
	c.step()
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		for ; env != nil; env = env.outer {
			if env.param == param {
				return env.arg
			}
		}
	}
	resolved := &typ{size: 1, source: t, env: env}
	add := func(part *typ) {
		if resolved.parts, resolved.size = append(resolved.parts, part), resolved.size+part.size; resolved.size > maxParts+1 {
			c.fail(advise(c.errorf("%s has more than %d parts", typeString(t), maxParts), "hold that many numbers in a tile"))
		}
	}
	switch under := t.Underlying().(type) {
	case *types.Basic:
		if elem, ok := c.elemOf(t); ok {
			resolved.form, resolved.elem = numberForm, elem
		} else if under.Info()&types.IsString != 0 {
			resolved.form = stringForm
		} else if under.Info()&types.IsComplex != 0 {
			c.fail(advise(c.errorf("a kernel cannot use complex numbers"), "keep the two parts in a struct"))
		}
	case *types.Struct:
		if name := c.libraryType(c.declaredAs(t)); name == "Tensor" || name == "Tiles" || name == "Ptr" {
			break
		}
		resolved.form = recordForm
		for field := range under.Fields() {
			add(c.resolveIn(field.Type(), env))
		}
	case *types.Array:
		resolved.form = recordForm
		elem := c.resolveIn(under.Elem(), env)
		for range under.Len() {
			add(elem)
		}
	}
	return resolved
}

func pointee(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// zero returns a type's zero value, whose numbers have no shape yet.
func (c *compiler) zero(t *typ) value {
	switch t.form {
	case numberForm:
		zero := numberOf(c.typed.Bits(t.elem, 0))
		zero.open = true
		return zero
	case recordForm:
		parts := make([]value, len(t.parts))
		for i, part := range t.parts {
			c.step()
			parts[i] = c.zero(part)
		}
		return recordOf(parts...)
	case stringForm:
		return value{form: stringForm, static: ""}
	}
	return value{}
}

// literal returns a Go constant as a value of type t, which for an interface is the constant's default type.
func (c *compiler) literal(v constant.Value, t *typ) value {
	var bits uint64
	switch {
	case v.Kind() == constant.String:
		return value{form: stringForm, static: constant.StringVal(v)}
	case v.Kind() == constant.Bool:
		return c.boolean(constant.BoolVal(v))
	case t.form != numberForm:
		c.failf("a kernel cannot turn the number %v into a %s", v, typeString(t.source))
	case t.elem.Kind.IsFloat():
		return numberOf(c.typed.Float(t.elem.Kind, roundConstant(v, t.elem.Kind)))
	case constant.Sign(v) < 0:
		n, _ := constant.Int64Val(constant.ToInt(v))
		bits = uint64(n)
	default:
		bits, _ = constant.Uint64Val(constant.ToInt(v))
	}
	return numberOf(c.typed.Bits(t.elem, bits))
}
