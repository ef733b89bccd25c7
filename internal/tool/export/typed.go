package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
	h "github.com/tilego/tilego/internal/tool/export/hostir"
)

// argument is the values that stand for one of the kernel's parameters in a typed function.
type argument struct {
	value          *h.Value // a number, or the data
	shape, strides *h.Value // of a tensor
	count          *h.Value // of a pointer
}

// typedFunction builds the function for one choice of element types.
type typedFunction struct {
	*exporter
	f       *h.Func
	first   *instance // which agrees with the others in its ranks
	written []bool    // by any instance
	context *h.Value
	args    []argument // by parameter
	grid    [3]*h.Value
}

func (e *exporter) what(p front.Param) string { return e.Kernel.Name() + ": argument " + p.Name }

// typedFunction takes bindings that differ only in their constants.
func (e *exporter) typedFunction(name string, bindings []front.Binding) (*typedFunction, error) {
	t := &typedFunction{exporter: e, f: &h.Func{Name: name}, written: make([]bool, len(e.params))}
	instances := make([]*instance, len(bindings))
	for i, b := range bindings {
		var err error
		if instances[i], err = e.instantiate(b); err != nil {
			return nil, err
		}
		if t.first = instances[0]; !slices.Equal(instances[i].ranks, t.first.ranks) {
			return nil, fmt.Errorf("%s: the ranks of its tensors depend on its constants; export each choice under its own name", e.Kernel.Name())
		}
		for param, written := range instances[i].written {
			t.written[param] = t.written[param] || written
		}
	}
	t.declare()
	t.checkMemory()
	t.f.Check(t.f.Call(e.platform.name+"_open", h.TextOf(e.Kernel.Name()), t.context))
	for _, in := range instances {
		if err := t.whenConstantsMatch(in); err != nil {
			return nil, err
		}
	}
	t.refuseConstants()
	e.typed = append(e.typed, t.f)
	return t, nil
}

// declare gives every parameter a suffix, which keeps it clear of C's keywords and macros.
func (t *typedFunction) declare() {
	t.context, t.args = t.f.Param("context", h.Type{Kind: h.Context}), make([]argument, len(t.params))
	var taken []string
	for i, p := range t.params {
		name := h.Identifier(p.Name)
		if name == "" || strings.ContainsAny(name[:1], "0123456789_") || strings.HasPrefix(name, "tilego") {
			name = "arg" + name
		}
		for slices.Contains(taken, name) {
			name += fmt.Sprint(i)
		}
		taken = append(taken, name)
		switch a, elem := &t.args[i], elemOf(p, t.first.Binding); {
		case inMemory(p):
			if a.value = t.f.Param(name+"_data", h.PointerTo(elem, !t.written[i])); p.Class == front.Pointer {
				a.count = t.f.Param(name+"_count", h.Type{Kind: h.Int})
			} else {
				a.shape, a.strides = t.f.Param(name+"_shape", h.Type{Kind: h.Dims}), t.f.Param(name+"_strides", h.Type{Kind: h.Dims})
			}
		case t.isArgument(p):
			a.value = t.f.Param(name+"_value", h.NumberOf(elem))
		default:
			a.value = h.IntOf(int64(t.first.Consts[p.Name]))
		}
	}
	for axis := range t.grid {
		if t.Grid == nil {
			t.grid[axis] = t.f.Param(gridNames[axis], h.Type{Kind: h.Int})
		}
	}
}

var gridNames = [3]string{"grid_x", "grid_y", "grid_z"}

func (t *typedFunction) bytesOf(param int) *h.Value {
	return h.IntOf(elemOf(t.params[param], t.first.Binding).Kind.Bytes())
}

// checkMemory emits the checks that C's types leave to be done, and works out the grid.
func (t *typedFunction) checkMemory() {
	f := t.f
	for i, p := range t.params {
		a, what := t.args[i], h.TextOf(t.what(p))
		if slices.Contains(compile.Rules(p), compile.IsAligned) {
			f.Check(f.Call("check_aligned", what, a.value, t.bytesOf(i), h.TextOf(compile.IsAligned.Remedy(p, a.value.Type.Elem))))
		}
		if a.shape != nil {
			f.Check(f.Call("check_shape", what, a.value, h.IntOf(t.first.ranks[i]), a.shape))
		} else if a.count != nil {
			f.Check(f.Call("check_pointer", what, a.value, a.count))
		}
	}
	for axis := range t.grid {
		if t.Grid == nil {
			break
		}
		t.grid[axis] = h.IntOf(1)
		for _, quotient := range t.Grid[axis] {
			t.grid[axis] = f.Call("times_quotient", t.grid[axis], t.term(quotient[0]), t.term(quotient[1]))
		}
	}
	f.Check(f.Call("check_grid", h.TextOf(t.Kernel.Name()), t.grid[0], t.grid[1], t.grid[2]))
}

func (t *typedFunction) term(term compile.Term) *h.Value {
	switch {
	case term.Param < 0:
		return h.IntOf(term.N)
	case t.params[term.Param].Class == front.Tensor:
		return t.f.Op(h.Size, t.args[term.Param].shape, h.IntOf(term.N))
	}
	return t.f.Op(h.Integer, t.args[term.Param].value)
}

// equals returns whether a constant that is an argument has a value.
func (t *typedFunction) equals(param int, value int32) *h.Value {
	return t.f.Call("within", t.f.Op(h.Integer, t.args[param].value), h.IntOf(int64(value)), h.IntOf(int64(value)))
}

func (t *typedFunction) whenConstantsMatch(in *instance) (err error) {
	var conditions []*h.Value
	for i, p := range t.params {
		if p.Class == front.Const && t.isArgument(p) {
			conditions = append(conditions, t.equals(i, in.Consts[p.Name]))
		}
	}
	t.f.If(conditions, func() { err = t.launch(in) })
	return err
}

// refuseConstants emits what is reached when no instance matched, since some constant has none of its values.
func (t *typedFunction) refuseConstants() {
	var refuse func(from int)
	refuse = func(from int) {
		varies := func(p front.Param) bool { return p.Class == front.Const && t.isArgument(p) }
		i := from + slices.IndexFunc(t.params[from:], varies)
		if i < from {
			return
		}
		values := choices(t.Bindings, constantOf(t.params[i].Name))
		for _, c := range values {
			if slices.ContainsFunc(t.params[i+1:], varies) {
				t.f.If([]*h.Value{t.equals(i, c.value)}, func() { refuse(i + 1) })
			}
		}
		remedy := wanted(values, func(n int32) string { return fmt.Sprint(n) })
		t.f.Return(t.f.Call("wrong_constant", h.TextOf(t.what(t.params[i])), t.f.Op(h.Integer, t.args[i].value), h.TextOf(remedy)))
	}
	refuse(0)
}

// launch emits the choice among an instance's variants, and the launch of each.
func (t *typedFunction) launch(in *instance) error {
	f := t.f
	values, words, addresses := t.flatten(in)
	pack, apart := f.Op(h.MakePack, addresses...), t.apart(in)
	for i, target := range t.Targets {
		for j, a := range t.assumptions() {
			spec := t.spec(in, a)
			unit, err := compile.Build(t.Kernel, spec, t.Options)
			if err != nil {
				return err
			}
			for _, l := range unit.Limits {
				if i+j == 0 {
					what := h.TextOf(fmt.Sprintf("%s: %v", t.what(t.params[l.Param]), l.Origin))
					f.Check(f.Call("check_range", what, f.Op(h.Integer, values[l.Index]), h.IntOf(l.Bounds.Min), h.IntOf(l.Bounds.Max)))
				}
			}
			code, err := t.code(unit, target)
			if err != nil {
				return err
			}
			conditions := append(t.conditions(spec, values, words), f.Call(t.platform.name+"_runs", t.context, code))
			if a.level >= separate {
				conditions = append(conditions, apart...)
			}
			f.If(conditions, func() { t.run(code, pack, unit.Report != nil) })
		}
	}
	f.Return(f.Call("wrong_target", h.TextOf(t.Kernel.Name()), h.TextOf(strings.Join(t.Targets, " or "))))
	return nil
}

// flatten returns for each parameter of the IR its value, its bits, and the address of those.
func (t *typedFunction) flatten(in *instance) (values, words, addresses []*h.Value) {
	for _, o := range in.origins {
		a := t.args[o.Param]
		value := a.value
		switch o.Role {
		case compile.AsSize:
			value = t.f.Op(h.Size, a.shape, h.IntOf(o.Axis))
		case compile.AsStride:
			value = t.f.Call("stride", h.IntOf(o.Rank), a.shape, a.strides, h.IntOf(o.Axis))
		}
		word := t.f.Op(h.Bits, value)
		values, words, addresses = append(values, value), append(words, word), append(addresses, t.f.Op(h.AddressOf, word))
	}
	return values, words, addresses
}

// conditions returns what must hold for a variant's facts to, but for those about overlap.
func (t *typedFunction) conditions(spec compile.Spec, values, words []*h.Value) (all []*h.Value) {
	within := func(v *h.Value, r ir.Range) {
		all = append(all, t.f.Call("within", t.f.Op(h.Integer, v), h.IntOf(r.Min), h.IntOf(r.Max)))
	}
	for i, fact := range spec.Facts {
		if r := fact.Class.Range(); r != nil {
			within(values[i], *r)
		}
		if v := values[i]; fact.Divisor > 1 && (v.Type.Kind != h.Pointer || fact.Divisor > int64(v.Type.Elem.Kind.Bytes())) {
			all = append(all, t.f.Call("divides", h.IntOf(fact.Divisor), words[i]))
		}
	}
	for axis, bound := range compile.SmallGrid() {
		if spec.SmallGrid {
			within(t.grid[axis], ir.Range{Max: int64(bound)})
		}
	}
	return all
}

// apart returns a condition for each pair of arguments of which one is written.
func (t *typedFunction) apart(in *instance) (all []*h.Value) {
	spans := make([]*h.Value, len(t.params))
	for i, a := range t.args {
		switch t.params[i].Class {
		case front.Tensor:
			spans[i] = t.f.Call("reach", a.value, t.bytesOf(i), h.IntOf(in.ranks[i]), a.shape, a.strides)
		case front.Pointer:
			spans[i] = t.f.Call("reach_count", a.value, t.bytesOf(i), a.count)
		default:
			continue
		}
		for j, other := range spans[:i] {
			if other != nil && (in.written[i] || in.written[j]) {
				all = append(all, t.f.Call("apart", other, spans[i]))
			}
		}
	}
	return all
}

func (t *typedFunction) run(code, pack *h.Value, asserts bool) {
	f, log := t.f, h.Literal(h.Address, "NULL")
	if asserts {
		log = f.Op(h.Scratch, h.IntOf(report.FailureSize))
	}
	status := f.Call(t.platform.name+"_launch", t.context, code, t.grid[0], t.grid[1], t.grid[2], pack, log)
	if asserts {
		f.Check(status)
		status = f.Call("check_log", code, log)
	}
	f.Return(status)
}
