package export

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
	h "github.com/tilego/tilego/internal/tool/export/hostir"
)

// launcher builds the part of a typed function that chooses among an instance's variants, and launches one.
type launcher struct {
	*typedFunction
	in            *instance
	values, words []*h.Value   // by parameter of the IR
	ends          [][]*h.Value // by parameter of the kernel: the words of its buffer's start and end, if it has one
	apart         []*h.Value   // whether nothing that is written overlaps another argument
	forGuards     *h.Value     // the pack that guards take
	limited       bool         // whether the kernel's limits have been checked
}

func (t *typedFunction) launch(in *instance) error {
	l := &launcher{typedFunction: t, in: in}
	l.flatten()
	l.findBuffers()
	l.checkSeparations()
	var grid []*h.Value
	for _, size := range t.grid {
		grid = append(grid, t.f.Op(h.Bits, size))
	}
	l.forGuards = l.pack(slices.Concat(l.words, grid, slices.Concat(l.ends...)))
	for _, target := range t.Targets {
		for _, a := range t.assumptions() {
			if err := l.try(target, a); err != nil {
				return err
			}
		}
	}
	t.f.Return(t.f.Call("wrong_target", h.TextOf(t.Kernel.Name()), h.TextOf(strings.Join(t.Targets, " or "))))
	return nil
}

// flatten finds the value of each parameter of the IR, and its bits.
func (l *launcher) flatten() {
	for _, o := range l.in.origins {
		a := l.args[o.Param]
		value := a.value
		switch o.Role {
		case compile.AsSize:
			value = l.f.Op(h.Size, a.shape, h.IntOf(o.Axis))
		case compile.AsStride:
			value = l.f.Call("stride", h.IntOf(o.Rank), a.shape, a.strides, h.IntOf(o.Axis))
		}
		l.values, l.words = append(l.values, value), append(l.words, l.f.Op(h.Bits, value))
	}
}

func (l *launcher) findBuffers() {
	spans := make([]*h.Value, len(l.params))
	l.ends = make([][]*h.Value, len(l.params))
	for i, a := range l.args {
		switch l.params[i].Class {
		case front.Tensor:
			spans[i] = l.f.Call("reach", a.value, l.bytesOf(i), h.IntOf(l.in.ranks[i]), a.shape, a.strides)
		case front.Pointer:
			spans[i] = l.f.Call("reach_count", a.value, l.bytesOf(i), a.count)
		default:
			continue
		}
		l.ends[i] = []*h.Value{l.f.Call("start", spans[i]), l.f.Call("end", spans[i])}
		for j, other := range spans[:i] {
			if other != nil && (l.in.written[i] || l.in.written[j]) {
				l.apart = append(l.apart, l.f.Call("apart", other, spans[i]))
			}
		}
	}
}

func (l *launcher) checkSeparations() {
	layout := func(i int) *h.Value {
		return l.f.Call("layout_of", l.args[i].value, l.bytesOf(i), h.IntOf(l.in.ranks[i]), l.args[i].shape, l.args[i].strides)
	}
	for _, s := range compile.Separations(l.Kernel, l.in.f) {
		breach := h.TextOf(l.Kernel.Name() + ": " + diag.Errorf(s.Pos, "%s", s.Breach(l.Kernel)).Error())
		switch {
		case s.Within:
			l.f.Check(l.f.Call("check_distinct", breach, layout(s.Out)))
		case s.OrSame:
			l.f.Check(l.f.Call("check_in_place", breach, layout(s.Out), layout(s.In)))
		default:
			l.f.Check(l.f.Call("check_apart", breach, layout(s.Out), layout(s.In)))
		}
	}
}

func (l *launcher) pack(words []*h.Value) *h.Value {
	addresses := make([]*h.Value, len(words))
	for i, word := range words {
		addresses[i] = l.f.Op(h.AddressOf, word)
	}
	return l.f.Op(h.MakePack, addresses...)
}

// try emits the variant for an assumption. If that needs a proof of its accesses, one that checks them itself follows.
func (l *launcher) try(target string, a assumption) error {
	spec := l.spec(l.in, a)
	spec.Unproved = a.level == nothing
	needsProof, err := l.variant(target, a, spec)
	if err != nil || !needsProof {
		return err
	}
	spec.Unproved = true
	_, err = l.variant(target, a, spec)
	return err
}

func (l *launcher) variant(target string, a assumption, spec compile.Spec) (needsProof bool, _ error) {
	f := l.f
	unit, err := compile.Build(l.Kernel, spec, l.Options)
	if err != nil {
		return false, err
	}
	l.checkLimits(unit.Limits)
	code, modest, err := l.codes.code(unit, target)
	if err != nil {
		return false, err
	}
	conditions, words := append(l.conditions(spec), f.Call(l.platform.name+"_runs", l.context, code)), slices.Clone(l.words)
	if a.level >= separate {
		conditions = append(conditions, l.apart...)
	}
	for _, param := range unit.Checked {
		words = append(words, l.ends[param]...)
	}
	proofs := l.codes.proofs(unit.Guard.Func, unit.Holds)
	if proofs != nil {
		conditions = append(conditions, f.Call("passes", proofs, l.forGuards))
	}
	f.If(conditions, func() {
		guard := l.codes.preconditions(unit.Guard.Func)
		if guard != nil {
			f.Check(f.Call("check_guard", h.TextOf(l.Kernel.Name()), guard, l.forGuards))
		}
		l.run(code, l.pack(words), unit.Report != nil)
	})
	if modest == "" || modest == target {
		return proofs != nil, nil
	}
	// If the tiles are too large for smaller cards, a call there says that they run none of the targets.
	if _, err := l.variant(modest, a, spec); err != nil && !errors.Is(err, thread.ErrTooLarge) {
		return false, err
	}
	return proofs != nil, nil
}

// checkLimits acts only once, since all variants have the same.
func (l *launcher) checkLimits(limits compile.Limits) {
	if l.limited {
		return
	}
	l.limited = true
	for _, limit := range limits {
		what := h.TextOf(fmt.Sprintf("%s: %v", l.what(l.params[limit.Param]), limit.Origin))
		l.f.Check(l.f.Call("check_range", what, l.f.Op(h.Integer, l.values[limit.Index]), h.IntOf(limit.Bounds.Min), h.IntOf(limit.Bounds.Max)))
	}
}

// conditions returns what must hold for a variant's facts to, but for those about overlap.
func (l *launcher) conditions(spec compile.Spec) (all []*h.Value) {
	within := func(v *h.Value, r ir.Range) {
		all = append(all, l.f.Call("within", l.f.Op(h.Integer, v), h.IntOf(r.Min), h.IntOf(r.Max)))
	}
	for i, fact := range spec.Facts {
		if r := fact.Class.Range(); r != nil {
			within(l.values[i], *r)
		}
		if v := l.values[i]; fact.Divisor > 1 && (v.Type.Kind != h.Pointer || fact.Divisor > int64(v.Type.Elem.Kind.Bytes())) {
			all = append(all, l.f.Call("divides", h.IntOf(fact.Divisor), l.words[i]))
		}
	}
	for axis, bound := range compile.SmallGrid() {
		if spec.SmallGrid {
			within(l.grid[axis], ir.Range{Max: int64(bound)})
		}
	}
	return all
}

func (l *launcher) run(code, pack *h.Value, asserts bool) {
	f, log := l.f, h.Literal(h.Address, "NULL")
	if asserts {
		log = f.Op(h.Scratch, h.IntOf(report.FailureSize))
	}
	status := f.Call(l.platform.name+"_launch", l.context, code, l.grid[0], l.grid[1], l.grid[2], pack, log)
	if asserts {
		f.Check(status)
		status = f.Call("check_log", code, log)
	}
	f.Return(status)
}
