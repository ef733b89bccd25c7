package eval

import (
	"go/ast"
	"go/types"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
)

func functionValue(c *compiler, id *ast.Ident, obj *types.Func) sym.Value {
	f := &sym.Closure{Fn: c.Function(obj)}
	if f.Fn == nil {
		c.At(id.Pos())
		c.Failf("a kernel cannot use %s", id.Name)
	}
	f.Types = bindTypes(c, f.Fn.Signature.TypeParams(), c.Frame.Fn.Info.Instances[id].TypeArgs, c.Frame.Types)
	return sym.Value{Form: sym.FunctionForm, Static: f}
}

func bindTypes(c *compiler, params *types.TypeParamList, args *types.TypeList, env *sym.TypeBinding) (bound *sym.TypeBinding) {
	for i := range params.Len() {
		bound = &sym.TypeBinding{Param: params.At(i), Arg: c.ResolveIn(args.At(i), env), Outer: bound}
	}
	return bound
}

func funcLit(c *compiler, e *ast.FuncLit) sym.Value {
	fn := c.Program.FuncLit(e, c.Frame.Fn)
	return sym.Value{Form: sym.FunctionForm, Static: &sym.Closure{Fn: fn, Types: c.Frame.Types, Scope: c.Scope, Entry: c.Frame.Entry}}
}

// methodValue binds a method to its receiver. The receiver's type is always known, if only through a type argument.
func methodValue(c *compiler, e *ast.SelectorExpr, selection *types.Selection) sym.Value {
	owner := c.typeOf(e.X)
	if owner.Source != nil && load.Pointee(owner.Source) != owner.Source {
		owner = c.ResolveIn(load.Pointee(owner.Source), owner.Env)
	}
	method, path := selection.Obj(), selection.Index()
	if types.IsInterface(load.Pointee(selection.Recv())) && owner.Source != nil {
		method, path, _ = types.LookupFieldOrMethod(owner.Source, true, method.Pkg(), method.Name())
	}
	var fn *load.Function
	if method, ok := method.(*types.Func); ok {
		fn = c.Function(method)
	}
	if fn == nil {
		c.At(e.Sel.Pos())
		c.Fail(diag.Advise(c.Errorf("a kernel cannot call a method through an interface"), "take a type parameter or a function instead"))
	}

	f := &sym.Closure{Fn: fn}
	if named, ok := types.Unalias(load.Pointee(method.(*types.Func).Signature().Recv().Type())).(*types.Named); ok && named.TypeArgs().Len() > 0 {
		f.Types = bindTypes(c, fn.Signature.RecvTypeParams(), named.TypeArgs(), owner.Env)
	}
	receiver := c.Field(c.place(e.X), path[:len(path)-1])
	f.Receiver = c.ValueAt(receiver)
	switch t := fn.Signature.Recv().Type(); {
	case f.Receiver.Form == sym.AddressForm && load.Pointee(t) == t:
		f.Receiver = c.Operand(c.Indirect(receiver))
	case f.Receiver.Form != sym.AddressForm && load.Pointee(t) != t:
		f.Receiver = sym.AddressOf(c.Indirect(receiver))
	default:
		f.Receiver = c.Operand(receiver)
	}
	return sym.Value{Form: sym.FunctionForm, Static: f}
}
