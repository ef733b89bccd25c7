package prove

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Launch writes the guard's function. It has a copy of each scalar that follows from the launch alone.
type Launch struct {
	calculator
	computes func(*ir.Op) bool
	copies   map[*ir.Value]copied
	grid     [3]*ir.Value
	buffers  map[*ir.Value]Buffer // by pointer parameter of the kernel
	granted  *ir.Value            // whether the likely conditions so far are proved
}

type copied struct {
	value *ir.Value
	// sure is whether every device gets the same. It may round a float or divide by zero in its own way. Nor is an
	// address sure that may have wrapped.
	sure *ir.Value
	varies
}

// varies says what a copy depends on, besides the arguments.
type varies uint8

const (
	byGrid    varies = 1 << iota
	byProgram        // the copy is that of the first program, in the first iteration of its loops
)

// NewLaunch starts the guard of f, and moves to it the assertions that follow from the launch. If computes is not nil
// it says which elementwise ops the guard may have.
func NewLaunch(f *ir.Func, computes func(*ir.Op) bool) *Launch {
	g := ir.NewFunc(f.Name)
	s := &Launch{calculator: newCalculator(g, g.Body), computes: computes, copies: map[*ir.Value]copied{}, buffers: map[*ir.Value]Buffer{}}
	for _, param := range f.Body.Params {
		s.copies[param] = copied{value: g.AddParam(param.Name, param.Type), sure: s.yes()}
	}
	for axis := range s.grid {
		s.grid[axis] = g.AddParam("grid", ir.Scalar(ir.I32))
	}
	for _, param := range f.Body.Params {
		if param.Type.Elem == ir.Ptr {
			s.buffers[param] = AddBuffer(g, param)
		}
	}
	s.hoist(f.Body, copied{value: s.yes()})
	s.granted = s.yes()
	return s
}

// Prove writes a proof, and returns whether it succeeds, or nil if it never can. The proofs that follow one of a likely
// condition take that for granted, and so fail where it does.
func (s *Launch) Prove(k *Kernel, c *Obligation) *ir.Value {
	p := newProver(k, s)
	p.assume(c)
	proof := p.no()
	if c.Pointer == nil {
		proof = p.certain(condition{anyElement(c.OK, 1), true})
	} else if c.Origin != nil {
		proof = p.inside(c, s.buffers[c.Origin])
	}
	if isFalse(proof) && !p.unreached.IsTrue() {
		return nil
	}
	proof = p.and(s.granted, p.or(p.unreached, proof))
	if c.Op.Has(ir.Likely) {
		s.granted = proof
		k.TakeForGranted(c.Op.Result())
	}
	return proof
}

func (s *Launch) calc() calculator                { return s.calculator }
func (s *Launch) extremes(*ir.Value) (span, bool) { return span{}, false }
func (s *Launch) runsInside(*ir.Op) bool          { return false }

func (s *Launch) value(v *ir.Value) (_, sure *ir.Value) {
	if s.copies[v].varies&byProgram != 0 {
		return nil, nil
	}
	return s.copies[v].value, s.copies[v].sure
}

func (s *Launch) programs(id *ir.Op) span {
	count := s.widen(s.grid[id.Axis()], analysis.Interval{Min: 1, Max: analysis.RangeOfKind(ir.I32).Max})
	return span{s.literal(0), s.sub(count, s.literal(1))}
}

// hoist copies what follows from the launch, and moves out the assertions that do. If the launch decides whether
// programs enter the block then reached says so, and else it has no value. It returns the same for the block's end.
func (s *Launch) hoist(block *ir.Block, reached copied) copied {
	block.Ops = slices.DeleteFunc(block.Ops, func(op *ir.Op) bool {
		switch op.Code {
		case ir.OpAssert:
			return s.precondition(op, reached)
		case ir.OpExit:
			reached = copied{value: s.no()}
		case ir.OpIf:
			reached = s.hoistFromIf(op, reached)
		case ir.OpFor, ir.OpWhile:
			reached = s.hoistFromLoop(op, reached)
		default:
			s.copy(op)
		}
		return false
	})
	return reached
}

// both returns the conjunction of two conditions, if the launch decides both.
func (s *Launch) both(x, y copied, want bool) copied {
	if x.value == nil || y.value == nil {
		return copied{}
	}
	return copied{value: s.and(x.value, s.equals(y.value, want)), varies: x.varies | y.varies}
}

func (s *Launch) hoistFromIf(op *ir.Op, reached copied) copied {
	cond := s.copies[op.Args[0]]
	then, otherwise := s.hoist(op.Blocks[0], s.both(reached, cond, true)), s.hoist(op.Blocks[1], s.both(reached, cond, false))
	for i, result := range op.Results {
		s.copy(&ir.Op{Code: ir.OpSelect, Args: []*ir.Value{op.Args[0], op.Blocks[0].Yields[i], op.Blocks[1].Yields[i]}, Results: []*ir.Value{result}})
	}
	switch {
	case !op.ContainsCode(ir.OpExit):
		return reached
	case cond.value == nil || then.value == nil || otherwise.value == nil:
		return copied{}
	}
	return copied{value: s.or(then.value, otherwise.value), varies: then.varies | otherwise.varies}
}

func (s *Launch) hoistFromLoop(op *ir.Op, reached copied) copied {
	if op.Code == ir.OpWhile {
		test, body := op.Blocks[0], op.Blocks[1]
		s.startFrom(test.Params, op.Args)
		tested := s.hoist(test, reached)
		s.startFrom(body.Params, test.Yields[1:])
		s.hoist(body, s.both(tested, s.copies[test.Yields[0]], true))
	} else {
		from, to, step := s.copies[op.From()], s.copies[op.To()], s.copies[op.Step()]
		var runs copied
		if from.value != nil && to.value != nil && step.value != nil {
			runs.value = s.and(s.Cmp(ir.Lt, from.value, to.value), s.Cmp(ir.Gt, step.value, s.Int(step.value.Type, 0)))
			runs.varies = from.varies | to.varies | step.varies
		}
		s.startFrom(op.Carried(), op.Init())
		s.hoist(op.Body(), s.both(reached, runs, true))
	}
	if op.ContainsCode(ir.OpExit) {
		return copied{}
	}
	return reached
}

// startFrom gives the values that a loop carries their copies for its first iteration, which no break has ended yet.
func (s *Launch) startFrom(carried, initial []*ir.Value) {
	for i, v := range initial {
		if c, ok := s.copies[v]; ok {
			c.varies |= byProgram
			s.copies[carried[i]] = c
		}
	}
}

// operands returns the copies of values that are scalars, or tiles of one scalar, if the launch gives them all.
func (s *Launch) operands(values []*ir.Value) (copies []*ir.Value, all copied, ok bool) {
	if slices.ContainsFunc(values, func(v *ir.Value) bool { return s.copies[v].value == nil }) {
		return nil, all, false
	}
	all.sure = s.yes()
	for _, v := range values {
		c := s.copies[v]
		copies, all.sure, all.varies = append(copies, c.value), s.and(all.sure, c.sure), all.varies|c.varies
	}
	return copies, all, true
}

// nearOffsets are those of which no straight-line code has enough to wrap an address.
var nearOffsets = analysis.Interval{Min: -1 << 40, Max: 1 << 40}

func (s *Launch) copy(op *ir.Op) {
	switch op.Code {
	case ir.OpConst:
		s.copies[op.Result()] = copied{value: s.op(ir.OpConst, op.Result().Type, op.Attr), sure: s.yes()}
		return
	case ir.OpNumPrograms:
		s.copies[op.Result()] = copied{s.grid[op.Axis()], s.yes(), byGrid}
		return
	case ir.OpProgramID:
		s.copies[op.Result()] = copied{s.op(ir.OpConst, op.Result().Type, ir.Bits(0)), s.yes(), byProgram}
		return
	case ir.OpBroadcast, ir.OpReshape, ir.OpPermute:
		if c, ok := s.copies[op.Args[0]]; ok {
			s.copies[op.Result()] = c
		}
		return
	}
	if !op.Code.IsElementwise() {
		return
	}
	args, result, ok := s.operands(op.Args)
	if !ok || scalar.Func(op) == nil || s.computes != nil && !s.computes(op) {
		return
	}
	t := op.Result().Type.Element()
	result.value = s.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: args}, t)[0]
	switch divisor, _ := args[len(args)-1].Const(); {
	case t.Elem.IsFloat(), op.IsPromise() && op.Result().Type.IsTile():
		result.sure = s.no()
	case op.Code == ir.OpAddPtr && args[1].Type.Elem == ir.I64:
		offset := s.widen(args[1], analysis.Unbounded())
		result.sure = s.and(result.sure, s.fits(span{offset, offset}, nearOffsets))
	case op.Code.IsDivision() && divisor == 0:
		result.sure = s.and(result.sure, s.Cmp(ir.Ne, args[1], s.Int(t, 0)))
	}
	s.copies[op.Result()] = result
}

// precondition gives the guard an assertion that follows from the launch, and reports whether the kernel can do without.
// If only some programs reach it, the guard speaks for the first, and the others are left to a proof.
//
// An empty grid has no program to fail. It answers only to the author's assertions about the grid, since it is the
// commonest way to skip a tail.
func (s *Launch) precondition(op *ir.Op, reached copied) bool {
	shown, _, ok := s.operands(op.Args[1:])
	if !ok || reached.value == nil {
		return false
	}
	holds := s.copies[op.Args[0]]
	if holds.value == nil || holds.varies&byProgram != 0 {
		return false
	}
	applies := reached.value
	if op.Has(ir.Continues) || holds.varies|reached.varies != byGrid {
		for _, size := range s.grid {
			applies = s.and(applies, s.op(ir.OpCmp, truth, ir.Gt, size, s.op(ir.OpConst, size.Type, ir.Bits(0))))
		}
	}
	s.Pos = op.Pos
	s.Do(ir.OpAssert, op.Attr, slices.Insert(shown, 0, s.or(s.equals(applies, false), holds.value))...)
	return reached.varies&byProgram == 0
}
