package gosrc

import (
	"go/types"
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// kernel implements front.Kernel.
type kernel struct {
	*program
	fn         *function
	params     []front.Param
	typeParams func() []front.TypeParam // worked out once, when first asked for
	called     bool                     // other kernels use it as a helper too
}

// newKernel returns nil if fn's parameters show it to be a helper, or are mistaken.
func (p *program) newKernel(fn *function, called bool) (*kernel, []*diag.Error) {
	k := &kernel{program: p, fn: fn, called: called}
	k.typeParams = sync.OnceValue(k.describeTypeParams)
	var mistakes []*diag.Error
	for i := range fn.signature.Params().Len() {
		v := fn.signature.Params().At(i)
		param, t := front.Param{Name: v.Name()}, v.Type()
		if _, isFunc := t.Underlying().(*types.Signature); isFunc {
			return nil, nil
		}
		switch p.libraryType(t) {
		case "Tiles":
			return nil, nil
		case "Tensor":
			param.Class, t = front.Tensor, types.Unalias(t).(*types.Named).TypeArgs().At(0)
		case "Ptr":
			param.Class, t = front.Pointer, types.Unalias(t).(*types.Named).TypeArgs().At(0)
		}
		if fn.marked[i] {
			param.Class = front.Const
		}
		if typeParam, ok := types.Unalias(t).(*types.TypeParam); ok {
			param.TypeParam = typeParam.Obj().Name()
		} else if param.Elem, ok = p.elemOf(t); !ok {
			err := diag.Errorf(p.position(v.Pos()), "parameter %s of kernel %s cannot have type %s", v.Name(), fn.name, typeString(t))
			mistakes = append(mistakes, advise(err, "a kernel takes tl.Tensor, tl.Ptr, numbers, bool, tl.Const and tl.Flag"))
		}
		k.params = append(k.params, param)
	}
	switch {
	case len(mistakes) == 0:
		return k, nil
	case called:
		return nil, nil
	}
	return nil, mistakes
}

func (k *kernel) Name() string { return k.fn.name }

func (k *kernel) Params() []front.Param { return k.params }

func (k *kernel) TypeParams() []front.TypeParam { return slices.Clone(k.typeParams()) }

func (k *kernel) describeTypeParams() (params []front.TypeParam) {
	for param := range k.fn.signature.TypeParams().TypeParams() {
		described := front.TypeParam{Name: param.Obj().Name()}
		for _, elem := range elems {
			if k.allows(param, elem.Elem) {
				described.Allowed = append(described.Allowed, elem.Elem)
			}
		}
		params = append(params, described)
	}
	return params
}

func (k *kernel) Build(binding front.Binding) (*ir.Func, error) {
	c := k.compile(binding)
	return c.result()
}

// tensorParam is what is known of a tensor parameter across attempts at a build.
type tensorParam struct {
	name    string
	rank    int
	settled bool // otherwise rank is only the least that the uses so far allow
}

// compile starts over whenever a use of a tensor shows that its rank was guessed too low.
func (k *kernel) compile(binding front.Binding) *compiler {
	tensors := make([]tensorParam, len(k.params))
	for i, param := range k.params {
		tensors[i] = tensorParam{name: param.Name, rank: 1}
		if rank, ok := binding.Ranks[param.Name]; ok {
			tensors[i].rank, tensors[i].settled = rank, true
		}
	}
	for {
		c := newCompiler(k.program, k.fn)
		c.isKernel = true
		c.run(func() {
			callee := &closure{fn: k.fn, types: c.bindTypeParams(k.fn, binding.Types)}
			args := make([]value, len(k.params))
			for i, param := range k.params {
				c.Pos = k.position(k.fn.signature.Params().At(i).Pos())
				args[i] = c.kernelArg(param, binding, &tensors[i])
			}
			c.inline(callee, args)
		})
		if c.stopped != newRank {
			return c
		}
	}
}

func (c *compiler) bindTypeParams(fn *function, elems map[string]typed.Elem) (bound *typeBinding) {
	for param := range fn.signature.TypeParams().TypeParams() {
		name := param.Obj().Name()
		c.Pos = c.position(param.Obj().Pos())
		elem, ok := elems[name]
		if !ok {
			c.failf("%s needs a type for %s", fn.name, name)
		}
		if !c.allows(param, elem) {
			c.failf("%s cannot be %s: %s takes %s", name, elemName(elem), fn.name, typeString(param.Constraint()))
		}
		bound = &typeBinding{param, numberType(elem), bound}
	}
	return bound
}

func (c *compiler) kernelArg(param front.Param, binding front.Binding, origin *tensorParam) value {
	elem := param.Elem
	if param.TypeParam != "" {
		elem = binding.Types[param.TypeParam]
	}
	switch param.Class {
	case front.Const:
		n, ok := binding.Consts[param.Name]
		if !ok {
			c.failf("%s needs a value for %s", c.Func.Name, param.Name)
		}
		if elem.Kind == ir.I1 {
			return c.boolean(n != 0)
		}
		return c.integer(elem.Kind, int64(n))
	case front.Scalar:
		return numberOf(c.typed.Param(param.Name, elem))
	}
	base := typed.PointerTo(c.typed, c.Func.AddParam(param.Name, ir.PointerTo(elem.Stored())), elem)
	if param.Class == front.Pointer {
		return pointerOf(base)
	}
	if origin.rank < 0 || origin.rank > ir.MaxRank {
		c.failf("%s has %d axes, but a tensor has at most %d", param.Name, origin.rank, ir.MaxRank)
	}
	return tensor{base: base, sizes: c.axisParams(origin, ".size"), strides: c.axisParams(origin, ".stride"), origin: origin}.value()
}
