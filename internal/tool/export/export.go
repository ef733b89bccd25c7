// Package export writes a kernel as C sources that need neither Go nor tilego.
//
// A launch from Go compiles for the facts of its arguments. An exported kernel cannot, so it holds a few variants for
// each choice of types and constants, from the one that assumes most to one that assumes nothing, and a call takes
// the first whose facts hold. Its functions are built as ops of package hostir, and stand on the small runtime in the
// folder c, which is written out as it is.
//
//	__tvm_ffi_NAME → tg_NAME_packed  checks tags, element types, ranks and devices, and unpacks
//	               → tg_NAME         checks addresses and sizes, picks a variant, and launches it
package export

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tool/export/hostir"
)

//go:embed c
var runtime embed.FS

// Request says what to export.
type Request struct {
	Kernel  front.Kernel
	Name    string   // of the functions and files, if not the kernel's
	Targets []string // all for CPUs of one architecture, or all for NVIDIA; a call takes the first that its device runs
	Options compile.Options

	// Bindings is every combination of some types and constants. A constant with several values stays an argument.
	Bindings []front.Binding

	Grid       *compile.GridFormula // if nil, the grid is three more arguments
	Transposed []string             // tensors that get fast code with their last two axes swapped too
}

// exporter is the state of one export.
type exporter struct {
	Request
	params   []front.Param
	platform platform
	symbol   string // the prefix of every name in C
	codes    codes
	typed    []*hostir.Func
}

// Files returns the sources by name. Those of the runtime are the same for every kernel, so that one folder can hold many.
func Files(r Request) (map[string][]byte, error) {
	name := hostir.Identifier(cmp.Or(r.Name, r.Kernel.Name()))
	e := &exporter{Request: r, params: r.Kernel.Params(), symbol: "tg_" + name}
	var err error
	e.platform, err = platformOf(r.Targets)
	if err != nil {
		return nil, err
	}
	e.codes = codes{kernel: r.Kernel.Name(), symbol: e.symbol, compile: e.platform.compile, names: map[string]string{}}
	if err := e.checkChoices(); err != nil {
		return nil, fmt.Errorf("%s: %w", r.Kernel.Name(), err)
	}
	packed, err := buildPacked(e)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{e.symbol + ".h": e.header(packed), e.symbol + ".c": e.source(packed, ffiFunction(name, packed))}
	for _, file := range []string{"tilego.h", "tilego_builtins.h", "tilego.c", "tilego_" + e.platform.name + ".c"} {
		files[file], err = runtime.ReadFile("c/" + file)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (e *exporter) checkChoices() error {
	if len(e.Bindings) == 0 {
		return errors.New("no types and constants to compile for")
	}
	for _, name := range slices.Sorted(maps.Keys(e.Bindings[0].Types)) {
		if len(choices(e.Bindings, typeOf(name))) > 1 && e.paramOfType(name) < 0 {
			return fmt.Errorf("no tensor has the type %s, so a call could not choose among several; export each under its own name", name)
		}
	}
	for _, name := range e.Transposed {
		if !slices.ContainsFunc(e.params, func(p front.Param) bool { return p.Name == name && p.Class == front.Tensor }) {
			return fmt.Errorf("cannot transpose %s, which is none of its tensors", name)
		}
	}
	return nil
}

// paramOfType returns the first parameter in memory whose elements are of a type parameter, or −1.
func (e *exporter) paramOfType(typeParam string) int {
	return slices.IndexFunc(e.params, func(p front.Param) bool { return p.TypeParam == typeParam && inMemory(p) })
}

func inMemory(p front.Param) bool { return p.Class == front.Pointer || p.Class == front.Tensor }

// isArgument reports whether callers give a value for p.
func (e *exporter) isArgument(p front.Param) bool {
	return p.Class != front.Const || len(choices(e.Bindings, constantOf(p.Name))) > 1
}

// argumentNames lists what the packed function takes.
func (e *exporter) argumentNames() (names []string) {
	for _, p := range e.params {
		if e.isArgument(p) {
			names = append(names, p.Name)
		}
	}
	if e.Grid == nil {
		names = append(names, gridNames[:]...)
	}
	return names
}

// withGrid returns the kernel's parameters, and those that give the grid.
func (e *exporter) withGrid() []front.Param {
	params := slices.Clone(e.params)
	for _, name := range gridNames {
		if e.Grid == nil {
			params = append(params, front.Param{Name: name, Elem: front.Elem{Kind: ir.I64}})
		}
	}
	return params
}

func (e *exporter) what(p front.Param) string { return e.Kernel.Name() + ": argument " + p.Name }

func typeOf(name string) func(front.Binding) front.Elem {
	return func(b front.Binding) front.Elem { return b.Types[name] }
}

func constantOf(name string) func(front.Binding) int32 {
	return func(b front.Binding) int32 { return b.Consts[name] }
}

// choice is the bindings that agree on one type or constant.
type choice[T comparable] struct {
	value    T
	bindings []front.Binding
}

// choices groups bindings by a key, in the order in which its values first appear.
func choices[T comparable](bindings []front.Binding, key func(front.Binding) T) (groups []choice[T]) {
	for _, b := range bindings {
		i := slices.IndexFunc(groups, func(c choice[T]) bool { return c.value == key(b) })
		if i < 0 {
			i, groups = len(groups), append(groups, choice[T]{value: key(b)})
		}
		groups[i].bindings = append(groups[i].bindings, b)
	}
	return groups
}

// wanted returns the end of the error for a value that is none of the choices.
func wanted[T comparable](groups []choice[T], name func(T) string) string {
	var names []string
	for _, c := range groups {
		names = append(names, name(c.value))
	}
	return ", want " + strings.Join(names, " or ")
}

const generated = "// Code generated by tilego export. DO NOT EDIT.\n\n"

func (e *exporter) header(packed *hostir.Func) []byte {
	text := fmt.Appendf(nil, generated+"#ifndef TILEGO_HAS_%s\n#define TILEGO_HAS_%[1]s\n\n#include \"tilego.h\"\n\n", e.symbol)
	text = append(text, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"...)
	text = append(text, "// Strides count elements, and null ones mean row-major order. A pointer's count is that of the elements which the\n"+
		"// kernel may reach through it, or negative to leave its accesses unchecked.\n"...)
	for _, f := range e.typed {
		text = fmt.Appendf(text, "%s;\n\n", f.Prototype())
	}
	text = fmt.Appendf(text, "// The arguments are %s.\n%s;\n\n", hostir.Quote(strings.Join(e.argumentNames(), ", ")), packed.Prototype())
	return append(text, "#ifdef __cplusplus\n}\n#endif\n#endif\n"...)
}

func (e *exporter) source(entries ...*hostir.Func) []byte {
	text := fmt.Appendf(nil, generated+"#include \"%s.h\"\n\n#include \"tilego_builtins.h\"\n\n%s", e.symbol, e.platform.preamble)
	text = append(text, e.codes.text...)
	for _, f := range slices.Concat(e.typed, entries) {
		text = fmt.Appendf(text, "\n%v", f)
	}
	return text
}
