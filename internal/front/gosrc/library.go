package gosrc

import (
	"fmt"
	"go/ast"
	"go/types"
	"io/fs"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Library is a package of plain functions in the kernel language. It is safe for use by many goroutines.
type Library struct {
	program   *program
	functions map[string]*function
}

// LoadLibrary checks every function in the Go files of system.
func LoadLibrary(system fs.FS) (*Library, error) {
	l, err := readSystems([]fs.FS{system})
	if err != nil {
		return nil, err
	}
	decls := l.listedFunctions(func(*ast.FuncDecl, *sourceFile) bool { return true })
	if l.check(decls); len(l.errors) > 0 {
		return nil, newErrors(l.errors, l.sources)
	}
	library := &Library{l.program, map[string]*function{}}
	for _, decl := range decls {
		library.functions[decl.Name.Name] = l.functions[l.info.Defs[decl.Name].(*types.Func)]
	}
	return library, nil
}

// Build returns new IR for a function of scalars, whose body yields its results. Spare type arguments are ignored.
func (l *Library) Build(name string, typeArgs ...typed.Elem) (*ir.Func, error) {
	fn := l.functions[name]
	if fn == nil {
		return nil, fmt.Errorf("the library has no function %s", name)
	}
	elems := map[string]typed.Elem{}
	for i := range min(len(typeArgs), fn.signature.TypeParams().Len()) {
		elems[fn.signature.TypeParams().At(i).Obj().Name()] = typeArgs[i]
	}
	c := newCompiler(l.program, fn)
	c.run(func() {
		callee := &closure{fn: fn, types: c.bindTypeParams(fn, elems)}
		c.frame.types = callee.types
		var args []value
		for param := range fn.signature.Params().Variables() {
			args = append(args, c.mapLeaves(c.zero(c.resolve(param.Type())), func(leaf value) value {
				return leaf.with(c.Func.AddParam(param.Name(), leaf.IR.Type))
			}))
		}
		c.Func.Body.Yields = c.leaves(c.inline(callee, args))
	})
	return c.result()
}
