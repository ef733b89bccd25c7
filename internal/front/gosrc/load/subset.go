package load

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

// subset follows what kernels use, and collects the type errors there and the Go that a kernel cannot use.
type subset struct {
	*Program
	typeErrors []typeError
	compiled   map[*types.Package]bool // imported packages whose source is at hand
	nodes      map[types.Object]ast.Node
	states     map[ast.Node]visitState
	used       map[types.Object]bool
	errors     []*diag.Error
}

type visitState uint8

const (
	unseen visitState = iota
	visiting
	sound
	unsound
)

func newSubset(p *Program) *subset {
	return &subset{
		Program: p, compiled: map[*types.Package]bool{p.prelude.tl: true},
		nodes: map[types.Object]ast.Node{}, states: map[ast.Node]visitState{}, used: map[types.Object]bool{},
	}
}

type typeError struct {
	pos token.Pos
	*diag.Error
}

func (s *subset) recordTypeError(err error) {
	var e types.Error
	if !errors.As(err, &e) {
		return
	}
	if note, ok := strings.CutPrefix(e.Msg, "\t"); ok && len(s.typeErrors) > 0 {
		s.typeErrors[len(s.typeErrors)-1].Note(s.Position(e.Pos), "%s", note)
		return
	}
	message := strings.NewReplacer(`"`+tlPath+`"`, "tl", tlPath+".", "tl.").Replace(e.Msg)
	s.typeErrors = append(s.typeErrors, typeError{e.Pos, diag.Errorf(s.Position(e.Pos), "%s", message)})
}

func (s *subset) declare(decl ast.Decl) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		s.Program.declare(decl, s.prelude.tl)
		s.nodes[s.info.Defs[decl.Name]] = decl
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			for _, name := range specNames(spec) {
				s.nodes[s.info.Defs[name]] = spec
			}
		}
	}
	delete(s.nodes, nil)
}

func (s *subset) sound(decl ast.Node) bool { return s.states[decl] == sound }

// visit checks a top-level declaration and all that it uses, and reports whether they have no mistakes.
func (s *subset) visit(decl ast.Node) bool {
	if state := s.states[decl]; state != unseen {
		return state != unsound
	}
	s.states[decl] = visiting
	w := &walker{subset: s}
	ast.Inspect(decl, w.inspect)
	w.findRounded(decl)
	if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body == nil {
		w.refuse(fn.Name, "%s has no body to compile", fn.Name.Name)
	}
	for _, e := range s.typeErrors {
		if Within(e.pos, decl) && !w.refusedLines[e.Pos.Line] {
			s.explain(e.Error, decl)
			s.errors, w.failed = append(s.errors, e.Error), true
		}
	}
	s.states[decl] = sound
	if w.failed {
		s.states[decl] = unsound
	}
	return !w.failed
}

// Within reports whether pos lies in node.
func Within(pos token.Pos, node ast.Node) bool { return node.Pos() <= pos && pos <= node.End() }

// walker checks one declaration.
type walker struct {
	*subset
	failed       bool
	refusedLines map[int32]bool // one reason a line is enough
}

func (w *walker) refuse(at ast.Node, format string, args ...any) *diag.Error {
	err := diag.Errorf(w.Position(at.Pos()), format, args...)
	if w.refusedLines == nil {
		w.refusedLines = map[int32]bool{}
	}
	if !w.refusedLines[err.Pos.Line] {
		w.errors = append(w.errors, err)
	}
	w.failed, w.refusedLines[err.Pos.Line] = true, true
	return err
}

func (w *walker) inspect(node ast.Node) bool {
	if what, instead := w.unusable(node); what != "" {
		diag.Advise(w.refuse(node, "a kernel cannot use %s", what), "%s", instead)
		return false
	}
	switch node := node.(type) {
	case *ast.ForStmt, *ast.RangeStmt:
		if w.sharesLoopVariables(node) {
			diag.Advise(w.refuse(node, "a kernel cannot use a loop of Go before 1.22, whose iterations share their variables"),
				"raise the version in the file's //go:build line")
		}
	case *ast.TypeSpec:
		if name, ok := w.info.Defs[node.Name].(*types.TypeName); ok {
			w.defined[name] = w.info.TypeOf(node.Type)
		}
	case *ast.SelectorExpr:
		return w.qualified(node)
	case *ast.Ident:
		w.use(node)
	}
	return true
}

func (w *walker) use(id *ast.Ident) {
	obj := w.info.Uses[id]
	if fn, ok := obj.(*types.Func); ok {
		obj = fn.Origin()
	}
	decl, declared := w.nodes[obj]
	if !declared {
		return
	}
	w.used[obj] = true
	switch obj := obj.(type) {
	case *types.Var:
		diag.Advise(w.refuse(id, "a kernel cannot use the package-level variable %s", id.Name),
			"make it a constant, a parameter or a function")
		return
	case *types.Func:
		if w.states[decl] == visiting {
			diag.Advise(w.refuse(id, "a kernel cannot use recursion, and this leads back to %s", id.Name), "write it as a loop")
		}
	case *types.TypeName:
		defer w.visitMethodsForConstraints(obj)
	}
	if !w.visit(decl) {
		w.failed = true
	}
}

// visitMethodsForConstraints visits the methods of a type that generic code may call without naming the type.
func (w *walker) visitMethodsForConstraints(name *types.TypeName) {
	named, ok := name.Type().(*types.Named)
	if !ok {
		return
	}
	for method := range named.Methods() {
		if decl := w.nodes[method]; decl != nil && w.abstract()[method.Name()] {
			w.failed = !w.visit(decl) || w.failed
		}
	}
}

// abstract returns the names of the methods that are called through a constraint.
func (s *subset) abstract() map[string]bool {
	names := map[string]bool{}
	for e, selection := range s.info.Selections {
		if selection.Kind() != types.FieldVal && types.IsInterface(Pointee(selection.Recv())) {
			names[e.Sel.Name] = true
		}
	}
	return names
}

// findRounded notes the constants in decl that are computed from narrow floats. Those that it uses have been visited.
func (w *walker) findRounded(decl ast.Node) {
	for node := range ast.Preorder(decl) {
		switch node := node.(type) {
		case *ast.ValueSpec:
			for i, e := range node.Values[:min(len(node.Values), len(node.Names))] {
				if name, ok := w.info.Defs[node.Names[i]].(*types.Const); ok && w.UsesNarrowFloats(w.info, e) {
					w.Rounded[name] = e
				}
			}
		case *ast.ArrayType:
			if node.Len != nil && w.UsesNarrowFloats(w.info, node.Len) {
				diag.Advise(w.refuse(node.Len, "the length of an array cannot come from a narrow float, which Go does not round"), "compute it with integers")
			}
		}
	}
}
