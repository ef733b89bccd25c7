package ttir

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
)

// lowerer turns one kernel, and the functions that it calls, into tile IR.
type lowerer struct {
	*ir.Builder
	*module
	frame *frame
	op    *operation // the one under way, for messages
	depth int        // of tile IR blocks

	// Values with an ID from here on run whenever the current op does, so what it promises of them holds for good.
	certainFrom int
}

// frame is one inlined call.
type frame struct {
	*function
	values  []value // by slot; those with no type are not in scope
	inScope []slot
	caller  diag.Pos
	kernel  bool
}

// value is a Triton value.
type value struct {
	typ   *typ
	parts []*ir.Value
}

// instance is an op with the values of its operands.
type instance struct {
	*operation
	args []value
}

// result returns the type of an op's first result.
func (op *operation) result() ir.Type { return op.types[0].ir }

// fail reports a fault in the current op, at its place in the text and, if known, in Python.
func (l *lowerer) fail(format string, args ...any) {
	err := diag.Errorf(l.op.pos, "%s: %s", l.op.name, fmt.Sprintf(format, args...))
	if l.Pos.Known() && l.Pos != l.op.pos {
		err = err.Note(l.Pos, "it comes from this line")
	}
	panic(err)
}

// check sees every op that is emitted. Triton's type rules are then the tile IR's, and are written once.
func (l *lowerer) check(op *ir.Op) []*ir.Value {
	if l.emitted += 1 + len(op.Args) + len(op.Results); l.emitted > MaxUnrolled {
		l.fail("the kernel grows past the limit of %d ops and operands", MaxUnrolled)
	}
	if err, ok := errors.AsType[*diag.Error](ir.Check(op)); ok {
		l.fail("%s", err.Message)
	}
	return nil
}

func (name valueName) String() string {
	if name.index == 0 {
		return name.name
	}
	return name.name + "#" + strconv.Itoa(name.index)
}

func (l *lowerer) bind(s slot, v value, pos diag.Pos) {
	if l.frame.values[s].typ != nil {
		fail(pos, "%.40v is defined twice", l.frame.names[s])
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
func (l *lowerer) start(op *operation) instance {
	source, _ := op.loc.resolve(0)
	if l.op, l.Pos = op, better(source, l.frame.caller); !l.Pos.Known() {
		l.Pos = op.pos
	}
	args := make([]value, len(op.operands))
	for i, operand := range op.operands {
		switch args[i] = l.frame.values[operand.slot]; {
		case args[i].typ == nil:
			l.fail("%.40v is not defined here", l.frame.names[operand.slot])
		case operand.typ != nil && operand.typ != args[i].typ:
			l.fail("%.40v is %v, not %v", l.frame.names[operand.slot], args[i].typ, operand.typ)
		}
	}
	return instance{op, args}
}

func (l *lowerer) operation(op *operation) {
	var parts []*ir.Value
	if started := l.start(op); op.info.computes && started.hasFNUZ() {
		parts = l.inF32(started)
	} else {
		parts = op.info.lower(l, started)
	}
	for i, result := range l.assemble(op.types, parts) {
		if i == 0 {
			l.hint(result, op.attrs, op.pos)
		}
		if len(op.results) > 0 {
			l.bind(op.results[i], result, op.pos)
		}
	}
}

// assemble groups parts into values of the given types.
func (l *lowerer) assemble(types []*typ, parts []*ir.Value) []value {
	values, rest := make([]value, len(types)), parts
	var room [1]ir.Type
	for i, t := range types {
		want := t.appendParts(room[:0])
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
func (l *lowerer) flatten(role string, values []value, types []*typ) []*ir.Value {
	var parts []*ir.Value
	got := make([]*typ, len(values))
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
	if v.typ.class != plain {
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
	if l.depth++; l.depth > MaxNesting {
		l.fail("loops and branches are nested more than %d deep", MaxNesting)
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

func (op instance) integer(name string) int   { return op.attrs.get(name).integer(op.pos) }
func (op instance) string(name string) string { return op.attrs.get(name).string(op.pos) }
func (op instance) isSet(name string) bool    { return op.attrs.get(name).isSet() }

func (op instance) integers(name string) []int { return op.attrs.get(name).integers(op.pos) }

func (op instance) choice(name string, e enum) string { return op.attrs.get(name).choice(op.pos, e) }

// axis returns the op's attribute of that name, which must be an axis of x.
func (l *lowerer) axis(op instance, x *ir.Value) int {
	axis := op.integer("axis")
	if axis < 0 || axis >= x.Type.Shape.Rank() {
		l.fail("%v has no axis %d", op.args[0].typ, axis)
	}
	return axis
}
