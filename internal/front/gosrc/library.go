package gosrc

import (
	"fmt"
	"io/fs"

	"github.com/tilego/tilego/internal/front/gosrc/eval"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Library is a package of plain functions in the kernel language. It is safe for use by many goroutines.
type Library struct {
	program   *load.Program
	functions map[string]*load.Function
}

// LoadLibrary checks every function in the Go files of system.
func LoadLibrary(system fs.FS) (*Library, error) {
	l, err := load.Systems([]fs.FS{system})
	if err != nil {
		return nil, err
	}
	functions, err := l.AllFunctions()
	if err != nil {
		return nil, err
	}
	return &Library{l.Program, functions}, nil
}

// Build returns new IR for a function of scalars, whose body yields its results. Spare type arguments are ignored.
func (l *Library) Build(name string, typeArgs ...typed.Elem) (*ir.Func, error) {
	fn := l.functions[name]
	if fn == nil {
		return nil, fmt.Errorf("the library has no function %s", name)
	}
	elems := map[string]typed.Elem{}
	for i := range min(len(typeArgs), fn.Signature.TypeParams().Len()) {
		elems[fn.Signature.TypeParams().At(i).Obj().Name()] = typeArgs[i]
	}
	return eval.RunFunction(l.program, fn, elems).Result()
}
