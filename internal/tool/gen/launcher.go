package gen

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"unicode"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
)

// launcher is the pieces of Go from which a kernel's functions are made.
type launcher struct {
	Kernel, Signature  string
	Launch, Bind, Tune string // the functions' names
	TypeParams         string // with their brackets
	Params             string // each with a comma before it
	Args               []string
	Types              string // the argument for the type parameters that no other determines
}

func launchersOf(kernels []front.Kernel) (launchers []launcher, err error) {
	owners := map[string]string{}
	for _, k := range kernels {
		l, err := launcherOf(k)
		if err != nil {
			return nil, err
		}
		if other, taken := owners[l.Launch]; taken {
			return nil, fmt.Errorf("the kernels %q and %q would both be launched by %s; rename one, or move it to another package", other, k.Name(), l.Launch)
		}
		owners[l.Launch], launchers = k.Name(), append(launchers, l)
	}
	return launchers, nil
}

func launcherOf(k front.Kernel) (launcher, error) {
	verb, stem := func(verb string) string { return verb }, camelCase(k.Name())
	if gosrc.IsUnexported(k) {
		verb = strings.ToLower
	}
	l := launcher{
		Kernel: k.Name(), Signature: compile.Signature(k), Types: "nil",
		Launch: verb("Launch") + stem, Bind: verb("Bind") + stem, Tune: verb("Tune") + stem,
	}

	names, params := newScope(), k.Params()
	var typeParams, explicit []string
	renamed := map[string]string{}
	for _, p := range k.TypeParams() {
		if len(p.Allowed) == 0 {
			return l, fmt.Errorf("%s: no element type satisfies the constraint of %s", k.Name(), p.Name)
		}
		renamed[p.Name] = names.declare(p.Name)
		typeParams = append(typeParams, renamed[p.Name]+" "+constraint(p.Allowed))
		if !slices.ContainsFunc(params, func(q front.Param) bool { return q.TypeParam == p.Name }) {
			explicit = append(explicit, fmt.Sprintf("%q: *new(%s)", p.Name, renamed[p.Name]))
		}
	}
	for _, p := range params {
		name, t, inMemory := names.declare(p.Name), hostType(p.Elem), p.Class == front.Pointer || p.Class == front.Tensor
		switch kind := p.Elem.Kind; {
		case kind == ir.Ptr:
			return l, compile.ArgError(k, slices.Index(params, p), errors.New("no tensor holds pointers"))
		case p.TypeParam != "":
			t = renamed[p.TypeParam]
		case p.Class == front.Const && kind != ir.I1:
			t = "int" // as shapes and Configs are
		case p.Signless && inMemory && kind.IsInt() && kind != ir.I1:
			t = names.declare(camelCase(p.Name) + "Elem")
			typeParams = append(typeParams, t+" "+constraint([]front.Elem{{Kind: kind}, {Kind: kind, Unsigned: true}}))
		}
		if inMemory {
			t = "*tilego.Tensor[" + t + "]"
		}
		l.Params, l.Args = strings.TrimSuffix(l.Params, " "+t)+", "+name+" "+t, append(l.Args, name)
	}
	if len(typeParams) > 0 {
		l.TypeParams = "[" + strings.Join(typeParams, ", ") + "]"
	}
	if len(explicit) > 0 {
		l.Types = "map[string]any{" + strings.Join(explicit, ", ") + "}"
	}
	return l, nil
}

func hostType(elem front.Elem) string {
	if elem.Kind.IsNarrowFloat() {
		return "tilego." + compile.ElemName(elem)
	}
	return compile.ElemName(elem)
}

func constraint(allowed []front.Elem) string {
	const floats, all = int(ir.F64-ir.F8E4M3) + 1, 15
	if len(allowed) == all {
		return "tilego.Element"
	}
	var terms []string
	others := slices.DeleteFunc(slices.Clone(allowed), func(elem front.Elem) bool { return elem.Kind.IsFloat() })
	if len(allowed)-len(others) == floats {
		terms, allowed = []string{"tilego.Float"}, others
	}
	for _, elem := range allowed {
		terms = append(terms, hostType(elem))
	}
	return strings.Join(terms, " | ")
}

func notInWord(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// camelCase turns add_kernel into AddKernel, and drops whatever an identifier cannot hold.
func camelCase(name string) (joined string) {
	for word := range strings.FieldsFuncSeq(name, notInWord) {
		letters := []rune(word)
		joined += string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	return joined
}

// scope is the identifiers that are taken in a launcher.
type scope map[string]bool

func newScope() scope {
	s := scope{}
	for name := range strings.FieldsSeq("_ tilego context tilegoKernels stream grid options ctx configs config launch") {
		s[name] = true
	}
	return s
}

// declare returns a new identifier that is as close to name as may be.
func (s scope) declare(name string) string {
	name = strings.Join(strings.FieldsFunc(name, notInWord), "_")
	if !token.IsIdentifier(name) && !token.IsKeyword(name) {
		name = "arg" + name
	}
	for s[name] || token.IsKeyword(name) || types.Universe.Lookup(name) != nil {
		name += "_"
	}
	s[name] = true
	return name
}
