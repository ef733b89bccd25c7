package eval

import (
	"go/ast"
	"go/types"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
)

// checkDefaultType refuses a tile whose type was inferred from untyped constants alone, as in Where(m, 1.0, 0.0).
func checkDefaultType(c *compiler, e *ast.CallExpr, fn *load.Function, result sym.Value) {
	info, signature := c.Frame.Fn.Info, fn.Signature
	_, inferred := ast.Unparen(e.Fun).(*ast.SelectorExpr)
	if result.Form != sym.NumberForm || result.Shape().Rank() == 0 || result.IR.Type.Elem.Bits() != 64 || !inferred {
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
			untyped = load.IsUntypedConstant(info, arg)
			if !untyped {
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
	c.Fail(diag.Advise(c.Errorf("%s gives a tile of %v only because its constants are untyped", fn.Title(), info.TypeOf(e)),
		"name the type, as in %s[%s](…)", fn.Title(), better))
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
