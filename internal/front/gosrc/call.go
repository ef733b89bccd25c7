package gosrc

import (
	"go/ast"
	"go/types"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// closure is a function value.
type closure struct {
	fn       *function
	types    *typeBinding
	scope    *variable // what a function literal sees
	receiver value
	entry    *function // for a literal inside tl, the function that the user called
}

// frame is one inlined call.
type frame struct {
	fn       *function
	types    *typeBinding
	results  []*variable
	targets  []target  // what a jump can leave, outermost first
	operands []operand // what the current statement has read, in no order with the calls to come

	caller *frame
	site   diag.Pos
	depth  int
	entry  *function // in tl, the function that the user called
}

func (c *compiler) function(obj *types.Func) *function {
	if obj.Pkg() == c.prelude.tl {
		return c.prelude.functions[obj.Origin()]
	}
	return c.functions[obj.Origin()]
}

func (c *compiler) functionValue(id *ast.Ident, obj *types.Func) value {
	f := &closure{fn: c.function(obj)}
	if f.fn == nil {
		c.at(id.Pos())
		c.failf("a kernel cannot use %s", id.Name)
	}
	f.types = c.bindTypes(f.fn.signature.TypeParams(), c.frame.fn.info.Instances[id].TypeArgs, c.frame.types)
	return value{form: functionForm, static: f}
}

func (c *compiler) bindTypes(params *types.TypeParamList, args *types.TypeList, env *typeBinding) (bound *typeBinding) {
	for i := range params.Len() {
		bound = &typeBinding{params.At(i), c.resolveIn(args.At(i), env), bound}
	}
	return bound
}

func (c *compiler) funcLit(e *ast.FuncLit) value {
	info := c.frame.fn.info
	fn := &function{
		name: "the function literal", info: info, signature: info.TypeOf(e).Underlying().(*types.Signature), syntax: e.Type, body: e.Body,
		marked: markedParams(e.Type, info, c.prelude.tl), library: c.frame.fn.library,
	}
	return value{form: functionForm, static: &closure{fn: fn, types: c.frame.types, scope: c.scope, entry: c.frame.entry}}
}

// methodValue binds a method to its receiver. The receiver's type is always known, if only through a type argument.
func (c *compiler) methodValue(e *ast.SelectorExpr, selection *types.Selection) value {
	owner := c.typeOf(e.X)
	if owner.source != nil && pointee(owner.source) != owner.source {
		owner = c.resolveIn(pointee(owner.source), owner.env)
	}
	method, path := selection.Obj(), selection.Index()
	if types.IsInterface(pointee(selection.Recv())) && owner.source != nil {
		method, path, _ = types.LookupFieldOrMethod(owner.source, true, method.Pkg(), method.Name())
	}
	var fn *function
	if method, ok := method.(*types.Func); ok {
		fn = c.function(method)
	}
	if fn == nil {
		c.at(e.Sel.Pos())
		c.fail(advise(c.errorf("a kernel cannot call a method through an interface"), "take a type parameter or a function instead"))
	}

	f := &closure{fn: fn}
	if named, ok := types.Unalias(pointee(method.(*types.Func).Signature().Recv().Type())).(*types.Named); ok && named.TypeArgs().Len() > 0 {
		f.types = c.bindTypes(fn.signature.RecvTypeParams(), named.TypeArgs(), owner.env)
	}
	receiver := c.field(c.place(e.X), path[:len(path)-1])
	f.receiver = c.load(receiver)
	switch t := fn.signature.Recv().Type(); {
	case f.receiver.form == addressForm && pointee(t) == t:
		f.receiver = c.operand(c.indirect(receiver))
	case f.receiver.form != addressForm && pointee(t) != t:
		f.receiver = addressOf(c.indirect(receiver))
	default:
		f.receiver = c.operand(receiver)
	}
	return value{form: functionForm, static: f}
}

func (c *compiler) call(e *ast.CallExpr) value {
	info := c.frame.fn.info
	if info.Types[e.Fun].IsType() {
		return c.conversion(e)
	}
	if builtin, ok := info.Uses[nameIn(e.Fun)].(*types.Builtin); ok {
		return c.builtin(builtin.Name(), e)
	}
	earlier := len(c.frame.operands)
	callee, args := c.expr(e.Fun), c.arguments(e)
	c.frame.operands = c.frame.operands[:earlier] // a call comes after its own operands
	c.atCall(e)
	f := c.closure(callee)
	if fixed := f.fn.signature.Params().Len() - 1; f.fn.signature.Variadic() && !e.Ellipsis.IsValid() {
		var rest value // nil, if there are no more arguments
		if len(args) > fixed {
			rest = value{form: listForm, parts: args[fixed:]}
		}
		args = append(args[:fixed:fixed], rest)
	}
	result := c.invoke(f, args, e)
	c.checkOrder()
	if f.fn.library && !c.frame.fn.library {
		c.checkDefaultType(e, f.fn, result)
	}
	return result
}

// atCall moves to a call: to the method's name in a chain of them, and else to its start.
func (c *compiler) atCall(e *ast.CallExpr) {
	if selector, ok := e.Fun.(*ast.SelectorExpr); ok && c.frame.fn.info.Selections[selector] != nil {
		c.at(selector.Sel.Pos())
	} else {
		c.at(e.Pos())
	}
}

func (c *compiler) closure(v value) *closure {
	if v.form != functionForm {
		c.failf("this calls a nil function")
	}
	return v.static.(*closure)
}

func (c *compiler) arguments(e *ast.CallExpr) []value {
	count := len(e.Args)
	if count == 1 {
		if results, ok := c.frame.fn.info.TypeOf(e.Args[0]).(*types.Tuple); ok {
			count = results.Len()
		}
	}
	return c.exprs(e.Args, count)
}

// invoke calls f with an argument for each parameter. The syntax of the call is for messages, and may be nil.
func (c *compiler) invoke(f *closure, args []value, syntax *ast.CallExpr) value {
	call := &call{compiler: c, callee: f, args: args, syntax: syntax, name: f.fn.title()}
	if c.frame.fn.library && f.fn.library {
		call.name = c.frame.entry.title()
	}
	if f.fn.library {
		for i, arg := range args {
			args[i] = c.snapshot(arg)
		}
	}
	for i, marked := range f.fn.marked {
		if marked {
			call.checkKnown(i)
		}
	}
	if f.fn.intrinsic != nil {
		outer := c.operation
		c.operation = call.name
		defer func() { c.operation = outer }()
		return f.fn.intrinsic(call)
	}
	return c.inline(f, args)
}

// inline runs the body of a function.
func (c *compiler) inline(f *closure, args []value) value {
	for active := c.frame; active.depth > 0; active = active.caller {
		if active.fn == f.fn && f.scope != nil || active.depth >= maxDepth {
			c.fail(advise(c.errorf("a kernel cannot use recursion, and this call leads back to itself"), "write it as a loop"))
		}
	}
	caller, scope, failures := c.frame, c.scope, c.failures
	callee := &frame{fn: f.fn, types: f.types, caller: caller, site: c.Pos, depth: caller.depth + 1, entry: f.entry}
	if caller.fn.library {
		callee.entry = caller.entry
	} else if callee.entry == nil {
		callee.entry = f.fn
	}
	c.frame, c.scope = callee, f.scope

	signature := f.fn.signature
	if signature.Recv() != nil {
		c.declare(signature.Recv(), f.receiver)
	}
	for i, arg := range args {
		arg.open = false
		c.declare(signature.Params().At(i), arg)
	}
	for result := range signature.Results().Variables() {
		declared := c.declare(result, c.zero(c.resolve(result.Type())))
		declared.what, callee.results = "the result of "+f.fn.name, append(callee.results, declared)
	}
	c.enter(funcTarget, "")
	c.block(f.fn.body.List, nil)
	c.frame, c.scope, c.Pos = caller, scope, callee.site

	if c.failures > failures {
		panic(badStmt)
	}
	results := make([]value, len(callee.results))
	for i, result := range callee.results {
		results[i] = result.value
	}
	if len(results) == 1 {
		return results[0]
	}
	return recordOf(results...)
}

// checkDefaultType refuses a tile whose type was inferred from untyped constants alone, as in Where(m, 1.0, 0.0).
func (c *compiler) checkDefaultType(e *ast.CallExpr, fn *function, result value) {
	info, signature := c.frame.fn.info, fn.signature
	_, inferred := ast.Unparen(e.Fun).(*ast.SelectorExpr)
	if result.form != numberForm || result.Shape().Rank() == 0 || result.IR.Type.Elem.Bits() != 64 || !inferred {
		return
	}
	param, generic := signature.Results().At(0).Type().(*types.TypeParam)
	if !generic || signature.Recv() != nil || signature.TypeParams().Len() == 0 {
		return
	}
	untyped := false
	mentions := paramsWith(signature, param)
	for i, arg := range e.Args {
		if mentions[min(i, len(mentions)-1)] {
			if untyped = isUntypedConstant(info, arg); !untyped {
				return
			}
		}
	}
	if !untyped {
		return
	}
	better := "float32"
	if result.IR.Type.Elem == ir.I64 {
		better = "int32"
	}
	c.atCall(e)
	c.fail(advise(c.errorf("%s gives a tile of %v only because its constants are untyped", fn.title(), info.TypeOf(e)),
		"name the type, as in %s[%s](…)", fn.title(), better))
}

// paramsWith tells for each parameter whether its type holds the type parameter, as T and Ptr[T] hold T.
func paramsWith(signature *types.Signature, param *types.TypeParam) (mentions []bool) {
	var args []types.Type
	for other := range signature.TypeParams().TypeParams() {
		args = append(args, other)
	}
	args[param.Index()] = types.Typ[types.Bool]
	changed, _ := types.Instantiate(nil, signature, args, false) // only validation fails
	for i := range signature.Params().Len() {
		mentions = append(mentions, !types.Identical(signature.Params().At(i).Type(), changed.(*types.Signature).Params().At(i).Type()))
	}
	return mentions
}
