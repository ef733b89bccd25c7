// Package lanes copies code over scalars so that it runs once for each element of a shape, all at once. That is how
// front ends compile a function of single elements, such as the combiner of a reduction.
//
// Both sides of a branch run, and selects pick between them. A loop runs until no element is still in it. Accesses,
// assertions and divisions do no harm on the elements that would not have reached them.
package lanes

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Run emits block for each element of args, which have the given shape, and returns what it yields in that shape.
// fail gets what the block does that cannot be done so, and must not return.
func Run(b *ir.Builder, block *ir.Block, args []*ir.Value, shape ir.Shape, fail func(format string, args ...any)) []*ir.Value {
	pos := b.Pos
	results := lanes{Builder: b, fail: fail, shape: shape, copies: ir.Mapping{}}.run(block, args)
	b.Pos = pos
	return results
}

type lanes struct {
	*ir.Builder
	fail   func(format string, args ...any)
	shape  ir.Shape
	copies ir.Mapping
	active *ir.Value // the elements that reach this code, or nil for all
}

func (l lanes) where(active *ir.Value) lanes {
	l.active = active
	return l
}

// and narrows mask to the active elements.
func (l lanes) and(mask *ir.Value) *ir.Value {
	if l.active == nil {
		return mask
	}
	return l.Arith(ir.OpAnd, l.active, mask)
}

// widened returns the copy of each scalar. One from outside the block is the same for every element.
func (l lanes) widened(scalars []*ir.Value) []*ir.Value {
	copies := make([]*ir.Value, len(scalars))
	for i, v := range scalars {
		copies[i] = l.Broadcast(l.copies.Of(v), l.widenedType(v.Type).Shape)
	}
	return copies
}

// widenedType lets a tile of one element pass as a scalar: torch.compile's helpers make those.
func (l lanes) widenedType(t ir.Type) ir.Type {
	if t.Shape.Size() != 1 || t.Elem == ir.View {
		l.fail("its region may compute only with scalars, not with %v", t)
	}
	return t.WithShape(l.shape)
}

// BecomesElementwise reports whether [Run] copies an op as elementwise ops only.
func BecomesElementwise(code ir.Code) bool {
	return code.IsElementwise() || code == ir.OpConst || code == ir.OpIf || code == ir.OpBroadcast || code == ir.OpReshape
}

func (l lanes) run(block *ir.Block, args []*ir.Value) []*ir.Value {
	l.copies.Set(block.Params, args)
	for _, op := range block.Ops {
		l.Pos = op.Pos
		l.copies.Set(op.Results, l.copy(op, l.widened(op.Args)))
	}
	return l.widened(block.Yields)
}

func (l lanes) copy(op *ir.Op, args []*ir.Value) []*ir.Value {
	switch op.Code {
	case ir.OpConst, ir.OpProgramID, ir.OpNumPrograms:
		return l.Copy(op, ir.Mapping{})
	case ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpReduce, ir.OpScan: // of one element
		return args
	case ir.OpIota:
		return []*ir.Value{l.Int(l.widenedType(op.Result().Type), 0)}
	case ir.OpIf:
		then := l.where(l.and(args[0])).run(op.Blocks[0], nil)
		return l.blend(args[0], then, l.where(l.and(l.Not(args[0]))).run(op.Blocks[1], nil))
	case ir.OpFor:
		return l.countedLoop(op, args)
	case ir.OpWhile:
		return l.testedLoop(op, args)
	}
	if l.active != nil {
		l.predicate(op, args)
	}
	types := ir.TypesOf(op.Results)
	for i, t := range types {
		types[i] = l.widenedType(t)
	}
	return l.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: args}, types...)
}

// predicate changes an op's arguments so that it does no harm on the elements that are not active.
func (l lanes) predicate(op *ir.Op, args []*ir.Value) {
	switch op.Code {
	case ir.OpLoad:
		args[1] = l.and(args[1])
	case ir.OpStore, ir.OpAtomic, ir.OpCAS:
		args[len(args)-1] = l.and(args[len(args)-1])
	case ir.OpAssert:
		args[0] = l.Arith(ir.OpOr, args[0], l.Not(l.active))
	default:
		if op.MayDivideByZero() {
			args[1] = l.Select(l.active, args[1], l.Int(args[1].Type, 1))
		} else if op.Effects() != 0 {
			l.fail("its region cannot %v for only some of the elements", op.Code)
		}
	}
}

func (l lanes) blend(cond *ir.Value, x, y []*ir.Value) []*ir.Value {
	blended := make([]*ir.Value, len(x))
	for i := range x {
		blended[i] = l.Select(cond, x[i], y[i])
	}
	return blended
}

// countedLoop carries which elements go on, their counters, and the loop's own values.
func (l lanes) countedLoop(op *ir.Op, args []*ir.Value) []*ir.Value {
	from, to, step := args[0], args[1], args[2]
	goesOn := func(i, next *ir.Value) *ir.Value {
		return l.Arith(ir.OpAnd, l.Cmp(ir.Gt, next, i), l.Cmp(ir.Lt, next, to))
	}
	starts := l.and(l.Arith(ir.OpAnd, l.Cmp(ir.Gt, step, l.Int(step.Type, 0)), l.Cmp(ir.Lt, from, to)))
	test := func(state []*ir.Value) []*ir.Value {
		return append([]*ir.Value{l.ReduceAll(ir.OpOr, state[0])}, state...)
	}
	body := func(state []*ir.Value) []*ir.Value {
		active, i := state[0], state[1]
		carried := l.blend(active, l.where(active).run(op.Blocks[0], state[1:]), state[2:])
		next := l.Arith(ir.OpAdd, i, step)
		return append([]*ir.Value{l.Arith(ir.OpAnd, active, goesOn(i, next)), next}, carried...)
	}
	return l.While(append([]*ir.Value{starts, from}, args[3:]...), test, body)[2:]
}

// testedLoop carries which elements go on, what each last passed out of the test, and the loop's own values.
func (l lanes) testedLoop(op *ir.Op, args []*ir.Value) []*ir.Value {
	var passed []*ir.Value
	for _, result := range op.Results {
		passed = append(passed, l.Const(l.widenedType(result.Type), 0))
	}
	test := func(state []*ir.Value) []*ir.Value {
		active, before, carried := state[0], state[1:1+len(passed)], state[1+len(passed):]
		yields := l.where(active).run(op.Blocks[0], carried)
		goesOn := l.Arith(ir.OpAnd, active, yields[0])
		return append([]*ir.Value{l.ReduceAll(ir.OpOr, goesOn), goesOn}, l.blend(active, yields[1:], before)...)
	}
	body := func(state []*ir.Value) []*ir.Value {
		return slices.Concat(state, l.where(state[0]).run(op.Blocks[1], state[1:]))
	}
	return l.While(slices.Concat([]*ir.Value{l.and(l.Bool(l.shape, true))}, passed, args), test, body)[1:]
}
