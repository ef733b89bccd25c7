package gosrc

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"go/version"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

// subset follows what kernels use, and collects the type errors there and the Go that a kernel cannot use.
type subset struct {
	*program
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

func newSubset(p *program) *subset {
	return &subset{
		program: p, compiled: map[*types.Package]bool{p.prelude.tl: true},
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
		s.typeErrors[len(s.typeErrors)-1].Note(s.position(e.Pos), "%s", note)
		return
	}
	message := strings.NewReplacer(`"`+tlPath+`"`, "tl", tlPath+".", "tl.").Replace(e.Msg)
	s.typeErrors = append(s.typeErrors, typeError{e.Pos, diag.Errorf(s.position(e.Pos), "%s", message)})
}

func (s *subset) declare(decl ast.Decl) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		s.program.declare(decl, s.prelude.tl)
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
		if within(e.pos, decl) && !w.refusedLines[e.Pos.Line] {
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

func within(pos token.Pos, node ast.Node) bool { return node.Pos() <= pos && pos <= node.End() }

// walker checks one declaration.
type walker struct {
	*subset
	failed       bool
	refusedLines map[int32]bool // one reason a line is enough
}

func (w *walker) refuse(at ast.Node, format string, args ...any) *diag.Error {
	err := diag.Errorf(w.position(at.Pos()), format, args...)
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
		advise(w.refuse(node, "a kernel cannot use %s", what), "%s", instead)
		return false
	}
	switch node := node.(type) {
	case *ast.ForStmt, *ast.RangeStmt:
		if w.sharesLoopVariables(node) {
			advise(w.refuse(node, "a kernel cannot use a loop of Go before 1.22, whose iterations share their variables"),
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

func advise(err *diag.Error, format string, args ...any) *diag.Error {
	return err.Note(diag.Pos{}, format, args...)
}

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
		if w.comparesInterfaces(node.X, node.Y) {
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
		if builtin, ok := w.info.Uses[nameIn(node.Fun)].(*types.Builtin); ok {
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
			if what, instead = w.unusable(call.Args[0]); what != "" {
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
		advise(err, "use tl.Printf")
	case strings.HasPrefix(importPath, "math/rand"):
		advise(err, "use tl.Rand")
	case strings.HasPrefix(importPath, "sync"):
		advise(err, "use tl.AtomicAdd and its kin")
	case importPath == "math" && (e.Sel.Name == "Min" || e.Sel.Name == "Max"):
		advise(err, "use the built-in %s", strings.ToLower(e.Sel.Name))
	case importPath == "math" && w.prelude.tl.Scope().Lookup(e.Sel.Name) != nil:
		advise(err, "use tl.%s", e.Sel.Name)
	case importPath == "math/bits" && w.prelude.tl.Scope().Lookup(same) != nil:
		advise(err, "use tl.%s", same)
	default:
		advise(err, "compute it on the host, or load the source of %q along with the kernel", importPath)
	}
	return false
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
		advise(w.refuse(id, "a kernel cannot use the package-level variable %s", id.Name),
			"make it a constant, a parameter or a function")
		return
	case *types.Func:
		if w.states[decl] == visiting {
			advise(w.refuse(id, "a kernel cannot use recursion, and this leads back to %s", id.Name), "write it as a loop")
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
		if decl := w.nodes[method]; decl != nil && w.abstract()[method.Name()] && !w.visit(decl) {
			w.failed = true
		}
	}
}

// abstract returns the names of the methods that are called through a constraint.
func (s *subset) abstract() map[string]bool {
	names := map[string]bool{}
	for e, selection := range s.info.Selections {
		if selection.Kind() != types.FieldVal && types.IsInterface(pointee(selection.Recv())) {
			names[e.Sel.Name] = true
		}
	}
	return names
}

// explain adds a way out to the type errors that untyped constants cause.
func (s *subset) explain(err *diag.Error, decl ast.Node) {
	words := strings.FieldsFunc(err.Message, func(r rune) bool { return strings.ContainsRune(" ()\n", r) })
	for _, kind := range []types.BasicKind{types.Int, types.Float64} {
		t := types.Typ[kind]
		if !slices.Contains(words, t.Name()) {
			continue
		}
		for node := range ast.Preorder(decl) {
			id, ok := node.(*ast.Ident)
			if v, isVar := s.info.Uses[id].(*types.Var); ok && isVar && v.Type() == t &&
				s.position(id.Pos()).Line == err.Pos.Line && s.explainDefault(err, v, decl) {
				return
			}
		}
	}
	if strings.Contains(err.Message, "int does not satisfy") {
		advise(err, "an untyped constant became an int: give it a type, as in int32(1) or float32(1)")
	}
}

// explainDefault points at the declaration of v, if that is where an untyped constant gave it its type.
func (s *subset) explainDefault(err *diag.Error, v *types.Var, decl ast.Node) bool {
	better := strings.TrimSuffix(v.Type().String(), "64") + "32"
	explain := func(name, from ast.Expr, format string) bool {
		if id, ok := name.(*ast.Ident); !ok || s.info.Defs[id] != v || !isUntypedConstant(s.info, from) {
			return false
		}
		err.Note(s.position(from.Pos()), "%s is %v only by default: write "+format, v.Name(), v.Type(), better, types.ExprString(from))
		return true
	}
	for node := range ast.Preorder(decl) {
		switch node := node.(type) {
		case *ast.RangeStmt:
			if explain(node.Key, node.X, "range %s(%s)") {
				return true
			}
		case *ast.AssignStmt:
			for i := range min(len(node.Lhs), len(node.Rhs)) {
				if explain(node.Lhs[i], node.Rhs[i], "%s(%s)") {
					return true
				}
			}
		}
	}
	return false
}

func isUntypedConstant(info *types.Info, e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.BasicLit:
		return true
	case *ast.UnaryExpr:
		return isUntypedConstant(info, e.X)
	case *ast.BinaryExpr:
		return isUntypedConstant(info, e.X) && isUntypedConstant(info, e.Y)
	}
	named, ok := info.Uses[nameIn(e)].(*types.Const)
	if !ok {
		return false
	}
	basic, ok := named.Type().(*types.Basic)
	return ok && basic.Info()&types.IsUntyped != 0
}

// findRounded notes the constants in decl that are computed from narrow floats. Those that it uses have been visited.
func (w *walker) findRounded(decl ast.Node) {
	for node := range ast.Preorder(decl) {
		switch node := node.(type) {
		case *ast.ValueSpec:
			for i, e := range node.Values[:min(len(node.Values), len(node.Names))] {
				if name, ok := w.info.Defs[node.Names[i]].(*types.Const); ok && w.roundsOnTheWay(w.info, e) {
					w.rounded[name] = e
				}
			}
		case *ast.ArrayType:
			if node.Len != nil && w.roundsOnTheWay(w.info, node.Len) {
				advise(w.refuse(node.Len, "the length of an array cannot come from a narrow float, which Go does not round"), "compute it with integers")
			}
		}
	}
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
		if within(loop.Pos(), file) && file.GoVersion != "" && version.Compare(file.GoVersion, "go1.22") < 0 {
			return slices.ContainsFunc(slices.Collect(ast.Preorder(loop)), func(node ast.Node) bool {
				_, isClosure := node.(*ast.FuncLit)
				unary, _ := node.(*ast.UnaryExpr)
				return isClosure || unary != nil && unary.Op == token.AND
			})
		}
	}
	return false
}
