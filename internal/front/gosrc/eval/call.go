package eval

import (
	"go/ast"
	"go/types"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/intrinsic"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
)

func (c *compiler) call(e *ast.CallExpr) sym.Value {
	info := c.Frame.Fn.Info
	if info.Types[e.Fun].IsType() {
		return conversion(c, e)
	}
	if builtin, ok := info.Uses[load.NameIn(e.Fun)].(*types.Builtin); ok {
		return callBuiltin(c, builtin.Name(), e)
	}
	earlier := len(c.Frame.Operands)
	callee, args := c.expr(e.Fun), c.arguments(e)
	c.Frame.Operands = c.Frame.Operands[:earlier] // a call comes after its own operands
	c.atCall(e)
	f := c.Closure(callee)
	if fixed := f.Fn.Signature.Params().Len() - 1; f.Fn.Signature.Variadic() && !e.Ellipsis.IsValid() {
		var rest sym.Value // nil, if there are no more arguments
		if len(args) > fixed {
			rest = sym.Value{Form: sym.ListForm, Parts: args[fixed:]}
		}
		args = append(args[:fixed:fixed], rest)
	}
	result := c.invoke(f, args, e)
	c.CheckOrder()
	if f.Fn.Library && !c.Frame.Fn.Library {
		checkDefaultType(c, e, f.Fn, result)
	}
	return result
}

// atCall moves to a call: to the method's name in a chain of them, and else to its start.
func (c *compiler) atCall(e *ast.CallExpr) {
	if selector, ok := e.Fun.(*ast.SelectorExpr); ok && c.Frame.Fn.Info.Selections[selector] != nil {
		c.At(selector.Sel.Pos())
	} else {
		c.At(e.Pos())
	}
}

func (c *compiler) arguments(e *ast.CallExpr) []sym.Value {
	count := len(e.Args)
	if count == 1 {
		if results, ok := c.Frame.Fn.Info.TypeOf(e.Args[0]).(*types.Tuple); ok {
			count = results.Len()
		}
	}
	return c.exprs(e.Args, count)
}

// invoke calls f with an argument for each parameter. The syntax of the call is for messages, and may be nil.
func (c *compiler) invoke(f *sym.Closure, args []sym.Value, syntax *ast.CallExpr) sym.Value {
	call := &intrinsic.Call{Machine: c.Machine, Callee: f, Args: args, Syntax: syntax, Name: f.Fn.Title()}
	if c.Frame.Fn.Library && f.Fn.Library {
		call.Name = c.Frame.Entry.Title()
	}
	if f.Fn.Library {
		for i, arg := range args {
			args[i] = c.Snapshot(arg)
		}
	}
	for i, marked := range f.Fn.Marked {
		if marked {
			call.CheckKnown(i)
		}
	}
	if compile := intrinsic.LookUp(f.Fn); compile != nil {
		call.Invoke = func(f *sym.Closure, args []sym.Value) sym.Value { return c.invoke(f, args, nil) }
		outer := c.Operation
		c.Operation = call.Name
		defer func() { c.Operation = outer }()
		return compile(call)
	}
	return c.inline(f, args)
}

// inline runs the body of a function.
func (c *compiler) inline(f *sym.Closure, args []sym.Value) sym.Value {
	for active := c.Frame; active.Depth > 0; active = active.Caller {
		if active.Fn == f.Fn && f.Scope != nil || active.Depth >= sym.MaxDepth {
			c.Fail(diag.Advise(c.Errorf("a kernel cannot use recursion, and this call leads back to itself"), "write it as a loop"))
		}
	}
	caller, scope, failures := c.Frame, c.Scope, c.Failures
	callee := &sym.Frame{Fn: f.Fn, Types: f.Types, Caller: caller, Site: c.Pos, Depth: caller.Depth + 1, Entry: f.Entry}
	if caller.Fn.Library {
		callee.Entry = caller.Entry
	} else if callee.Entry == nil {
		callee.Entry = f.Fn
	}
	c.Frame, c.Scope = callee, f.Scope

	signature := f.Fn.Signature
	if signature.Recv() != nil {
		c.Declare(signature.Recv(), f.Receiver)
	}
	for i, arg := range args {
		arg.Open = false
		c.Declare(signature.Params().At(i), arg)
	}
	for result := range signature.Results().Variables() {
		declared := c.Declare(result, c.Zero(c.Resolve(result.Type())))
		declared.What, callee.Results = "the result of "+f.Fn.Name, append(callee.Results, declared)
	}
	c.Enter(sym.FuncTarget, "")
	c.block(f.Fn.Body.List, nil)
	c.Frame, c.Scope, c.Pos = caller, scope, callee.Site

	if c.Failures > failures {
		panic(sym.BadStatement)
	}
	results := make([]sym.Value, len(callee.Results))
	for i, result := range callee.Results {
		results[i] = result.Value
	}
	if len(results) == 1 {
		return results[0]
	}
	return sym.RecordOf(results...)
}
