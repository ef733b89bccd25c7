package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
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

// buildTyped takes bindings that differ only in their constants.
func buildTyped(e *exporter, name string, bindings []front.Binding) (*typedFunction, error) {
	t := &typedFunction{exporter: e, f: &h.Func{Name: name}, written: make([]bool, len(e.params))}
	instances := make([]*instance, len(bindings))
	for i, b := range bindings {
		var err error
		instances[i], err = e.instantiate(b)
		if err != nil {
			return nil, err
		}
		t.first = instances[0]
		if !slices.Equal(instances[i].ranks, t.first.ranks) {
			return nil, fmt.Errorf("%s: the ranks of its tensors depend on its constants; export each choice under its own name", e.Kernel.Name())
		}
		for param, written := range instances[i].written {
			t.written[param] = t.written[param] || written
		}
	}
	t.declare()
	t.checkArguments()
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
			a.value = t.f.Param(name+"_data", h.PointerTo(elem, !t.written[i]))
			if p.Class == front.Pointer {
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

// checkArguments emits the checks that C's types leave to be done, and works out the grid.
func (t *typedFunction) checkArguments() {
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
		} else if elem := a.value.Type.Elem; elem.Kind.IsFloat() && elem.Kind.Bits() < 32 {
			f.Check(f.Call("check_real", what, a.value, h.ElemOf(elem)))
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
