package gosrc

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"math"
	"sync"

	"github.com/tilego/tilego/tl"
)

const tlPath = "github.com/tilego/tilego/tl"

// prelude is the packages that every kernel can import. It never changes once built.
type prelude struct {
	unit
	tl, math *types.Package
	files    []*token.File
}

// unit is type-checked source.
type unit struct {
	info      *types.Info
	functions map[*types.Func]*function
}

func newUnit() unit {
	return unit{
		info: &types.Info{
			Types:      map[ast.Expr]types.TypeAndValue{},
			Defs:       map[*ast.Ident]types.Object{},
			Uses:       map[*ast.Ident]types.Object{},
			Instances:  map[*ast.Ident]types.Instance{},
			Selections: map[*ast.SelectorExpr]*types.Selection{},
		},
		functions: map[*types.Func]*function{},
	}
}

var loadPrelude = sync.OnceValue(func() *prelude {
	fset, p := token.NewFileSet(), &prelude{unit: newUnit(), math: mathConstants()}
	var files []*ast.File
	for _, name := range must(fs.Glob(tl.Source(), "*.go")) {
		file := must(parser.ParseFile(fset, name, must(fs.ReadFile(tl.Source(), name)), parser.SkipObjectResolution))
		files, p.files = append(files, file), append(p.files, fset.File(file.Pos()))
	}
	p.tl = must(new(types.Config).Check(tlPath, fset, files, p.info))

	table := intrinsics()
	for _, file := range files {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok {
				fn := p.declare(decl, p.tl)
				fn.library, fn.intrinsic = true, table[fn.name]
			}
		}
	}
	return p
})

func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("gosrc: the embedded package tl is broken: %v", err))
	}
	return v
}

// mathConstants returns package math without its functions.
func mathConstants() *types.Package {
	pkg := types.NewPackage("math", "math")
	add := func(name string, kind types.BasicKind, v constant.Value) {
		pkg.Scope().Insert(types.NewConst(token.NoPos, pkg, name, types.Typ[kind], v))
	}
	for name, x := range map[string]float64{
		"E": math.E, "Pi": math.Pi, "Phi": math.Phi, "Sqrt2": math.Sqrt2, "SqrtE": math.SqrtE, "SqrtPi": math.SqrtPi,
		"SqrtPhi": math.SqrtPhi, "Ln2": math.Ln2, "Log2E": math.Log2E, "Ln10": math.Ln10, "Log10E": math.Log10E,
		"MaxFloat32": math.MaxFloat32, "SmallestNonzeroFloat32": math.SmallestNonzeroFloat32,
		"MaxFloat64": math.MaxFloat64, "SmallestNonzeroFloat64": math.SmallestNonzeroFloat64,
	} {
		add(name, types.UntypedFloat, constant.MakeFloat64(x))
	}
	for suffix, bits := range map[string]int{"8": 8, "16": 16, "32": 32, "64": 64, "": 64} {
		add("MaxInt"+suffix, types.UntypedInt, constant.MakeInt64(math.MaxInt64>>(64-bits)))
		add("MinInt"+suffix, types.UntypedInt, constant.MakeInt64(math.MinInt64>>(64-bits)))
		add("MaxUint"+suffix, types.UntypedInt, constant.MakeUint64(math.MaxUint64>>(64-bits)))
	}
	pkg.MarkComplete()
	return pkg
}
