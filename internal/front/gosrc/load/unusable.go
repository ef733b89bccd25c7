package load

import (
	"go/ast"
	"go/token"
	"go/types"
	"go/version"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

const (
	noGoroutines = "the programs of a grid already run in parallel, and meet through atomics"
	noAllocation = "make a tile with tl.Zeros, join tiles with tl.Concat, or pass a tensor from the host"
	noInterfaces = "use a type parameter"
	noMaps       = "use a tensor, an array or a switch"
)

// unusable names a construct that no kernel can use, and a way out.
func (w *walker) unusable(node ast.Node) (what, instead string) {
	switch node := node.(type) {
	case *ast.GoStmt:
		return "a go statement", noGoroutines
	case *ast.ChanType, *ast.SendStmt, *ast.SelectStmt:
		return "channels", noGoroutines
	case *ast.DeferStmt:
		return "defer", "make the call before each return"
	case *ast.MapType:
		return "maps", noMaps
	case *ast.TypeAssertExpr, *ast.TypeSwitchStmt:
		return "type assertions", "test a type parameter with tl.SameType or tl.BitSize"
	case *ast.RangeStmt:
		if t := w.info.TypeOf(node.X); t != nil {
			if _, isFunction := t.Underlying().(*types.Signature); isFunction {
				return "range over a function", "pass it the body as a function literal"
			}
		}
	case *ast.BinaryExpr:
		if node.Op != token.OR && w.comparesInterfaces(node.X, node.Y) { // | joins the terms of a constraint
			return "comparisons of interfaces", noInterfaces
		}
	case *ast.SwitchStmt:
		if node.Tag != nil && w.comparesInterfaces(node.Tag) {
			return "a switch on an interface", noInterfaces
		}
	case *ast.CaseClause:
		if w.comparesInterfaces(node.List...) {
			return "comparisons of interfaces", noInterfaces
		}
	case *ast.BranchStmt:
		if node.Tok == token.GOTO {
			return "goto", "use a loop, with break or continue and a label"
		}
	case *ast.CallExpr:
		if builtin, ok := w.info.Uses[NameIn(node.Fun)].(*types.Builtin); ok {
			return w.unusableBuiltin(builtin.Name(), node)
		}
	}
	return "", ""
}

func (w *walker) unusableBuiltin(name string, call *ast.CallExpr) (what, instead string) {
	switch name {
	case "len", "min", "max":
		return "", ""
	case "cap":
		return name, "use len: slices in a kernel never grow"
	case "make", "new", "append":
		if len(call.Args) > 0 {
			what, instead = w.unusable(call.Args[0])
			if what != "" {
				return what, instead
			}
		}
		return name + ", which allocates memory", noAllocation
	case "panic", "recover":
		return name, "stop with tl.Assert, which the host sees as an error"
	case "print", "println":
		return name, "use tl.Printf"
	case "complex", "real", "imag":
		return "complex numbers", "keep the two parts in a struct"
	}
	return name, "assign to the elements of an array"
}

// comparesInterfaces reports whether one of the operands is an interface, whose dynamic type a kernel does not keep.
func (w *walker) comparesInterfaces(operands ...ast.Expr) bool {
	return slices.ContainsFunc(operands, func(e ast.Expr) bool {
		t := w.info.TypeOf(e)
		_, isParam := types.Unalias(t).(*types.TypeParam)
		return t != nil && !isParam && types.IsInterface(t)
	})
}

// sharesLoopVariables reports whether a loop is in a file that asks for an old Go, and might capture its variables.
func (w *walker) sharesLoopVariables(loop ast.Node) bool {
	for file := range w.info.FileVersions {
		if Within(loop.Pos(), file) && file.GoVersion != "" && version.Compare(file.GoVersion, "go1.22") < 0 {
			return slices.ContainsFunc(slices.Collect(ast.Preorder(loop)), func(node ast.Node) bool {
				_, isClosure := node.(*ast.FuncLit)
				unary, _ := node.(*ast.UnaryExpr)
				return isClosure || unary != nil && unary.Op == token.AND
			})
		}
	}
	return false
}

// qualified refuses the members of packages whose source is not at hand.
func (w *walker) qualified(e *ast.SelectorExpr) bool {
	id, _ := e.X.(*ast.Ident)
	name, ok := w.info.Uses[id].(*types.PkgName)
	if !ok || w.compiled[name.Imported()] || w.info.Uses[e.Sel] != nil {
		return true
	}
	importPath := name.Imported().Path()
	err := w.refuse(e, "a kernel cannot use %s.%s, which is outside the kernels' source", id.Name, e.Sel.Name)
	switch same := strings.TrimRight(e.Sel.Name, "0123456789"); {
	case importPath == "fmt" || importPath == "log":
		diag.Advise(err, "use tl.Printf")
	case strings.HasPrefix(importPath, "math/rand"):
		diag.Advise(err, "use tl.Rand")
	case strings.HasPrefix(importPath, "sync"):
		diag.Advise(err, "use tl.AtomicAdd and its kin")
	case importPath == "math" && (e.Sel.Name == "Min" || e.Sel.Name == "Max"):
		diag.Advise(err, "use the built-in %s", strings.ToLower(e.Sel.Name))
	case importPath == "math" && w.prelude.tl.Scope().Lookup(e.Sel.Name) != nil:
		diag.Advise(err, "use tl.%s", e.Sel.Name)
	case importPath == "math/bits" && w.prelude.tl.Scope().Lookup(same) != nil:
		diag.Advise(err, "use tl.%s", same)
	default:
		diag.Advise(err, "compute it on the host, or load the source of %q along with the kernel", importPath)
	}
	return false
}
