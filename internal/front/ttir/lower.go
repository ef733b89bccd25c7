package ttir

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// lowerer turns one kernel, and the functions that it calls, into tile IR.
type lowerer struct {
	*ir.Builder
	*module
	frame *frame
	op    *syntax.Operation // the one under way, for messages
	depth int               // of tile IR blocks

	// Values with an ID from here on run whenever the current op does, so what it promises of them holds for good.
	certainFrom int
}

// frame is one inlined call.
type frame struct {
	*syntax.Function
	values  []value // by slot; those with no type are not in scope
	inScope []syntax.Slot
	caller  diag.Pos
	kernel  bool
}

// value is a Triton value.
type value struct {
	typ   *syntax.Type
	parts []*ir.Value
}

// fail reports a fault in the current op, at its place in the text and, if known, in Python.
func (l *lowerer) fail(format string, args ...any) {
	err := diag.Errorf(l.op.Pos, "%s: %s", l.op.Name, fmt.Sprintf(format, args...))
	if l.Pos.Known() && l.Pos != l.op.Pos {
		err = err.Note(l.Pos, "it comes from this line")
	}
	panic(err)
}

// check sees every op that is emitted. Triton's type rules are then the tile IR's, and are written once.
func (l *lowerer) check(op *ir.Op) []*ir.Value {
	l.emitted += 1 + len(op.Args) + len(op.Results)
	if l.emitted > MaxUnrolled {
		l.fail("the kernel grows past the limit of %d ops and operands", MaxUnrolled)
	}
	if err, ok := errors.AsType[*diag.Error](ir.Check(op)); ok {
		l.fail("%s", err.Message)
	}
	return nil
}

func (l *lowerer) bind(s syntax.Slot, v value, pos diag.Pos) {
	if l.frame.values[s].typ != nil {
		syntax.Fail(pos, "%.40v is defined twice", l.frame.Names[s])
	}
	l.frame.values[s], l.frame.inScope = v, append(l.frame.inScope, s)
}

// scoped runs body and then forgets the names that it defined.
func (l *lowerer) scoped(body func()) {
	f, height := l.frame, len(l.frame.inScope)
	body()
	for _, s := range f.inScope[height:] {
		f.values[s] = value{}
	}
	f.inScope = f.inScope[:height]
}

// start makes op the current one and looks up its operands.
func (l *lowerer) start(op *syntax.Operation) instance {
	source, _ := op.Loc.Resolve(0)
	l.op, l.Pos = op, syntax.BetterPos(source, l.frame.caller)
	if !l.Pos.Known() {
		l.Pos = op.Pos
	}
	args := make([]value, len(op.Operands))
	for i, operand := range op.Operands {
		args[i] = l.frame.values[operand.Slot]
		switch {
		case args[i].typ == nil:
			l.fail("%.40v is not defined here", l.frame.Names[operand.Slot])
		case operand.Type != nil && operand.Type != args[i].typ:
			l.fail("%.40v is %v, not %v", l.frame.Names[operand.Slot], args[i].typ, operand.Type)
		}
	}
	return instance{op, args}
}

func (l *lowerer) operation(op *syntax.Operation) {
	var parts []*ir.Value
	started, info := l.start(op), l.dialect[op.Name]
	if info.computes && started.hasFNUZ() {
		parts = inF32(l, started)
	} else {
		parts = info.lower(l, started)
	}
	for i, result := range l.assemble(op.Types, parts) {
		if i == 0 {
			applyHints(l, result, op.Attrs, op.Pos)
		}
		if len(op.Results) > 0 {
			l.bind(op.Results[i], result, op.Pos)
		}
	}
}

// assemble groups parts into values of the given types.
func (l *lowerer) assemble(types []*syntax.Type, parts []*ir.Value) []value {
	values, rest := make([]value, len(types)), parts
	var room [1]ir.Type
	for i, t := range types {
		want := t.AppendParts(room[:0])
		if len(rest) < len(want) || !slices.EqualFunc(rest[:len(want)], want, func(v *ir.Value, t ir.Type) bool { return v.Type == t }) {
			l.fail("gives %v, not %v", ir.TypesOf(parts), types)
		}
		values[i], rest = value{t, rest[:len(want):len(want)]}, rest[len(want):]
	}
	if len(rest) > 0 {
		l.fail("gives %v, not %v", ir.TypesOf(parts), types)
	}
	return values
}

// flatten returns the parts of values, which must have the given types.
func (l *lowerer) flatten(role string, values []value, types []*syntax.Type) []*ir.Value {
	var parts []*ir.Value
	got := make([]*syntax.Type, len(values))
	for i, v := range values {
		parts, got[i] = append(parts, v.parts...), v.typ
	}
	if !slices.Equal(got, types) {
		l.fail("%s %v, want %v", role, got, types)
	}
	return parts
}

// plain returns the scalar or tile that v must be.
func (l *lowerer) plain(v value) *ir.Value {
	if v.typ.Class != syntax.Plain {
		l.fail("cannot take %v", v.typ)
	}
	return v.parts[0]
}

func (l *lowerer) plains(values []value) []*ir.Value {
	parts := make([]*ir.Value, len(values))
	for i, v := range values {
		parts[i] = l.plain(v)
	}
	return parts
}

// optional returns the plain operand at index i, or nil if there are fewer.
func (l *lowerer) optional(op instance, i int) *ir.Value {
	if i >= len(op.args) {
		return nil
	}
	return l.plain(op.args[i])
}

// block is NewBlock for a block of Triton's ops, which leaves the current op as it was.
func (l *lowerer) block(params []ir.Type, body ir.Body) *ir.Block {
	op, certainFrom := l.op, l.certainFrom
	l.depth++
	if l.depth > syntax.MaxNesting {
		l.fail("loops and branches are nested more than %d deep", syntax.MaxNesting)
	}
	l.certainFrom = l.Func.NumValues()
	block := l.NewBlock(params, body)
	l.op, l.certainFrom, l.depth = op, certainFrom, l.depth-1
	return block
}

func (l *lowerer) zeros(types []ir.Type) []*ir.Value {
	zeros := make([]*ir.Value, len(types))
	for i, t := range types {
		zeros[i] = l.Const(t, 0)
	}
	return zeros
}

// axis returns the op's attribute of that name, which must be an axis of x.
func (l *lowerer) axis(op instance, x *ir.Value) int {
	axis := op.integer("axis")
	if axis < 0 || axis >= x.Type.Shape.Rank() {
		l.fail("%v has no axis %d", op.args[0].typ, axis)
	}
	return axis
}
