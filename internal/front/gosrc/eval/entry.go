package eval

import (
	"strconv"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// compiler runs syntax on a machine.
type compiler struct {
	*sym.Machine
	isKernel bool
}

// RunKernel compiles a kernel. It starts over whenever a use of a tensor shows that its rank was guessed too low.
func RunKernel(p *load.Program, fn *load.Function, params []front.Param, binding front.Binding) *sym.Machine {
	tensors := make([]sym.TensorParam, len(params))
	for i, param := range params {
		tensors[i] = sym.TensorParam{Name: param.Name, IsParam: true, Rank: 1}
		if rank, ok := binding.Ranks[param.Name]; ok {
			tensors[i].Rank, tensors[i].RankKnown = rank, true
		}
	}
	for {
		c := &compiler{Machine: sym.NewMachine(p, fn), isKernel: true}
		c.Run(func() {
			callee := &sym.Closure{Fn: fn, Types: bindTypeParams(c, fn, binding.Types)}
			args := make([]sym.Value, len(params))
			for i, param := range params {
				c.Pos = p.Position(fn.Signature.Params().At(i).Pos())
				args[i] = kernelArg(c, param, binding, &tensors[i])
			}
			c.inline(callee, args)
		})
		if c.Stopped != sym.NewRank {
			return c.Machine
		}
	}
}

// RunFunction compiles a function of scalars, so that the body of the IR yields its results.
func RunFunction(p *load.Program, fn *load.Function, elems map[string]typed.Elem) *sym.Machine {
	c := &compiler{Machine: sym.NewMachine(p, fn)}
	c.Run(func() {
		callee := &sym.Closure{Fn: fn, Types: bindTypeParams(c, fn, elems)}
		c.Frame.Types = callee.Types
		var args []sym.Value
		for param := range fn.Signature.Params().Variables() {
			args = append(args, c.MapLeaves(c.Zero(c.Resolve(param.Type())), func(leaf sym.Value) sym.Value {
				return leaf.With(c.Func.AddParam(param.Name(), leaf.IR.Type))
			}))
		}
		c.Func.Body.Yields = c.Leaves(c.inline(callee, args))
	})
	return c.Machine
}

func bindTypeParams(c *compiler, fn *load.Function, elems map[string]typed.Elem) (bound *sym.TypeBinding) {
	for param := range fn.Signature.TypeParams().TypeParams() {
		name := param.Obj().Name()
		c.Pos = c.Position(param.Obj().Pos())
		elem, ok := elems[name]
		if !ok {
			c.Failf("%s needs a type for %s", fn.Name, name)
		}
		if !c.Allows(param, elem) {
			c.Failf("%s cannot be %s: %s takes %s", name, load.ElemName(elem), fn.Name, load.TypeString(param.Constraint()))
		}
		bound = &sym.TypeBinding{Param: param, Arg: sym.NumberType(elem), Outer: bound}
	}
	return bound
}

func kernelArg(c *compiler, param front.Param, binding front.Binding, origin *sym.TensorParam) sym.Value {
	elem := param.Elem
	if param.TypeParam != "" {
		elem = binding.Types[param.TypeParam]
	}
	switch param.Class {
	case front.Const:
		n, ok := binding.Consts[param.Name]
		if !ok {
			c.Failf("%s needs a value for %s", c.Func.Name, param.Name)
		}
		if elem.Kind == ir.I1 {
			return c.Boolean(n != 0)
		}
		return c.Integer(elem.Kind, int64(n))
	case front.Scalar:
		return sym.NumberOf(c.Typed.Param(param.Name, elem))
	}
	base := typed.PointerTo(c.Typed, c.Func.AddParam(param.Name, ir.PointerTo(elem.Stored())), elem)
	if param.Class == front.Pointer {
		return sym.PointerOf(base)
	}
	if origin.Rank < 0 || origin.Rank > ir.MaxRank {
		c.Failf("%s has %d axes, but a tensor has at most %d", param.Name, origin.Rank, ir.MaxRank)
	}
	return sym.Tensor{Base: base, Sizes: axisParams(c, origin, ".size"), Strides: axisParams(c, origin, ".stride"), Origin: origin}.AsValue()
}

func axisParams(c *compiler, origin *sym.TensorParam, suffix string) []*ir.Value {
	params := make([]*ir.Value, origin.Rank)
	for axis := range params {
		params[axis] = c.Func.AddParam(origin.Name+suffix+strconv.Itoa(axis), ir.Scalar(ir.I64))
	}
	return params
}
