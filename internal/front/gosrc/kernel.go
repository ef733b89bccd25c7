package gosrc

import (
	"go/ast"
	"go/types"
	"sync"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc/eval"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
)

// kernel implements front.Kernel.
type kernel struct {
	*load.Program
	fn         *load.Function
	params     []front.Param
	typeParams func() []front.TypeParam // worked out once, when first asked for
	called     bool                     // other kernels use it as a helper too
}

// newKernel returns nil if fn's parameters show it to be a helper, or are mistaken.
func newKernel(p *load.Program, fn *load.Function, called bool) (*kernel, []*diag.Error) {
	k := &kernel{Program: p, fn: fn, called: called}
	k.typeParams = sync.OnceValue(k.describeTypeParams)
	var mistakes []*diag.Error
	for i := range fn.Signature.Params().Len() {
		v := fn.Signature.Params().At(i)
		param, t := front.Param{Name: v.Name()}, v.Type()
		if _, isFunc := t.Underlying().(*types.Signature); isFunc {
			return nil, nil
		}
		switch p.LibraryType(t) {
		case "Tiles":
			return nil, nil
		case "Tensor":
			param.Class, t = front.Tensor, types.Unalias(t).(*types.Named).TypeArgs().At(0)
		case "Ptr":
			param.Class, t = front.Pointer, types.Unalias(t).(*types.Named).TypeArgs().At(0)
		}
		if fn.Marked[i] {
			param.Class = front.Const
		}
		if typeParam, ok := types.Unalias(t).(*types.TypeParam); ok {
			param.TypeParam = typeParam.Obj().Name()
		} else if elem, ok := p.ElemOf(t); ok {
			param.Elem = elem
		} else {
			err := diag.Errorf(p.Position(v.Pos()), "parameter %s of kernel %s cannot have type %s", v.Name(), fn.Name, load.TypeString(t))
			mistakes = append(mistakes, diag.Advise(err, "a kernel takes tl.Tensor, tl.Ptr, numbers, bool, tl.Const and tl.Flag"))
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

func (k *kernel) Name() string { return k.fn.Name }

func (k *kernel) Params() []front.Param { return k.params }

func (k *kernel) TypeParams() []front.TypeParam { return k.typeParams() }

func (k *kernel) describeTypeParams() (params []front.TypeParam) {
	for param := range k.fn.Signature.TypeParams().TypeParams() {
		described := front.TypeParam{Name: param.Obj().Name()}
		for _, elem := range load.Elems {
			if k.Allows(param, elem.Elem) {
				described.Allowed = append(described.Allowed, elem.Elem)
			}
		}
		params = append(params, described)
	}
	return params
}

func (k *kernel) Build(binding front.Binding) (*ir.Func, error) {
	return k.compile(binding).Result()
}

func (k *kernel) compile(binding front.Binding) *sym.Machine {
	return eval.RunKernel(k.Program, k.fn, k.params, binding)
}

// IsUnexported reports whether k is a Go function that only its own package can name.
func IsUnexported(k front.Kernel) bool {
	_, isGo := k.(*kernel)
	return isGo && !ast.IsExported(k.Name())
}
