package load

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

var loadPrelude = sync.OnceValue(func() *prelude {
	fset, p := token.NewFileSet(), &prelude{unit: newUnit(), math: mathConstants()}
	var files []*ast.File
	for _, name := range must(fs.Glob(tl.Source(), "*.go")) {
		file := must(parser.ParseFile(fset, name, must(fs.ReadFile(tl.Source(), name)), parser.SkipObjectResolution))
		files, p.files = append(files, file), append(p.files, fset.File(file.Pos()))
	}
	p.tl = must(new(types.Config).Check(tlPath, fset, files, p.info))

	for _, file := range files {
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.FuncDecl); ok {
				p.declare(decl, p.tl).Library = true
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
	// Arithmetic on constants is exact, so these need all the digits that package math gives them.
	for name, digits := range map[string]string{
		"E":       "2.71828182845904523536028747135266249775724709369995957496696763",
		"Pi":      "3.14159265358979323846264338327950288419716939937510582097494459",
		"Phi":     "1.61803398874989484820458683436563811772030917980576286213544862",
		"Sqrt2":   "1.41421356237309504880168872420969807856967187537694807317667974",
		"SqrtE":   "1.64872127070012814684865078781416357165377610071014801157507931",
		"SqrtPi":  "1.77245385090551602729816748334114518279754945612238712821380779",
		"SqrtPhi": "1.27201964951406896425242246173749149171560804184009624861664038",
		"Ln2":     "0.693147180559945309417232121458176568075500134360255254120680009",
		"Ln10":    "2.30258509299404568401799145468436420760110148862877297603332790",
	} {
		add(name, types.UntypedFloat, constant.MakeFromLiteral(digits, token.FLOAT, 0))
	}
	for inverse, name := range map[string]string{"Log2E": "Ln2", "Log10E": "Ln10"} {
		add(inverse, types.UntypedFloat, constant.BinaryOp(constant.MakeFloat64(1), token.QUO, pkg.Scope().Lookup(name).(*types.Const).Val()))
	}
	for name, x := range map[string]float64{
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
