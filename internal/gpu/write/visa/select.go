package visa

import (
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// selector turns expanded thread IR into instructions.
type selector struct {
	*program
	values []operand // by value ID; set early for a value that has a place in a tuple
	uses   []int
	blocks []*ir.Block // by value ID: where it is defined

	threadID operand
	end      operand // the label at which lanes that exit wait
}

const controlRegister = "%cr0"

// keepSubnormals is the bits of the control register that do so for f64, f32 and f16.
const keepSubnormals = 1<<6 | 1<<7 | 1<<10

// The inputs that come before the parameters.
const (
	inputThreads = 0
	inputGrid    = 1
	inputParams  = inputGrid + 3
)

func selectAll(p *program, f *ir.Func) {
	s := &selector{program: p, values: make([]operand, f.NumValues()), uses: f.UseCounts(), blocks: make([]*ir.Block, f.NumValues())}
	control := s.predefined(controlRegister, 4)
	s.emit(opOr, control, control, dword(keepSubnormals))
	s.threadID = s.value(opMov, typeUD, s.input(typeUW, s.lanes))
	for range 3 {
		s.input(typeUD, 1)
	}
	for _, param := range f.Body.Params {
		t := typeOf(param)
		if param.Type.Elem == ir.I1 {
			s.values[param.ID] = s.value(opCmp, t, word("ne"), s.value(opMov, t, s.input(typeUB, 1)), dword(0))
		} else {
			s.values[param.ID] = s.input(unsignedType(t.bytes()), 1).as(t)
		}
	}
	s.end = s.freshLabel()
	s.block(f.Body)
	s.emit(opLabel, operand{}, s.end)
}

func (s *selector) input(t dataType, count int) operand {
	o := s.fresh(t, count)
	o.pitch, o.of.bytes = min(o.pitch, t.bytes()), count*t.bytes()
	s.inputs = append(s.inputs, o)
	return o
}

func (s *selector) predefined(name string, bytes int) operand {
	o := s.fresh(typeUD, 1)
	o.of.fixed, o.of.bytes = name, bytes
	return o
}

// typeOf returns the type in which a value is kept. Narrow floats are only bits.
func typeOf(v *ir.Value) dataType {
	switch k := v.Type.Elem; k {
	case ir.I1:
		return typeUD
	case ir.F32:
		return typeF
	case ir.F64:
		return typeDF
	default:
		return unsignedType(k.Bytes())
	}
}

func (s *selector) of(v *ir.Value) operand { return s.values[v.ID] }

func (s *selector) all(values []*ir.Value) []operand {
	operands := make([]operand, len(values))
	for i, v := range values {
		operands[i] = s.of(v)
	}
	return operands
}

// width returns how many channels it takes to compute with operands: one, unless they differ between lanes.
func (s *selector) width(operands ...operand) int {
	for _, o := range operands {
		if o.form != keyword && !o.isScalar() {
			return s.lanes
		}
	}
	return 1
}

// place returns where v goes, which is a new variable of count elements unless it has a place already.
func (s *selector) place(v *ir.Value, count int) operand {
	if s.values[v.ID].form == absent {
		s.values[v.ID] = s.fresh(typeOf(v), count)
	}
	return s.of(v)
}

// result returns where an elementwise op's result goes.
func (s *selector) result(op *ir.Op) operand { return s.place(op.Result(), s.width(s.all(op.Args)...)) }

// define makes v the same as o, with a move only if v has a place already.
func (s *selector) define(v *ir.Value, o operand) {
	if s.values[v.ID].form == absent {
		s.values[v.ID] = o.as(typeOf(v))
	} else {
		s.move(s.of(v), o)
	}
}

// value emits an instruction into a new variable.
func (s *selector) value(op opcode, t dataType, operands ...operand) operand {
	result := s.fresh(t, s.width(operands...))
	s.emit(op, result, operands...)
	return result
}

// move copies bits.
func (s *selector) move(to, from operand) {
	t := unsignedType(to.typ.bytes())
	from = from.as(t)
	if t == typeUQ && !s.target.VISA.Int64 {
		s.move(to.part(0, typeUD), from.part(0, typeUD))
		s.move(to.part(4, typeUD), from.part(4, typeUD))
	} else if !to.samePlace(from) {
		s.emit(opMov, to.as(t), from)
	}
}

func (s *selector) block(block *ir.Block) {
	s.planTuples(block)
	for _, op := range block.Ops {
		switch op.Code {
		case ir.OpConst:
			s.define(op.Result(), constantOf(op.Result()))
		case ir.OpProgramID:
			s.move(s.result(op), s.predefined("%r0", 32).part(4*[...]int{1, 6, 7}[op.Axis()], typeUD))
		case ir.OpNumPrograms:
			s.define(op.Result(), s.inputs[inputGrid+op.Axis()])
		case ir.OpFor:
			s.countedLoop(op)
		case ir.OpWhile:
			s.whileLoop(op)
		case ir.OpIf:
			s.branch(op)
		case ir.OpExit:
			s.emit(opJump, operand{}, s.end)
		case ir.OpBarrier:
			s.emit(opFence, operand{}, shared, word(fences[ir.Program]))
			if !op.Has(ir.SharedOnly) {
				s.emit(opFence, operand{}, global, word(fences[ir.Program]))
			}
			s.emit(opBarrier, operand{})
		case ir.OpIntrinsic:
			s.intrinsic(op, op.Attr.(thread.Intrinsic))
		default:
			s.elementwise(op)
		}
	}
}

func constantOf(v *ir.Value) operand {
	bits, _ := v.Const()
	if v.Type.Elem == ir.I1 {
		return dword(-int(bits))
	}
	return constant(typeOf(v), bits)
}

// test returns a predicate of count channels.
func (s *selector) test(count int, relation string, x, y operand) operand {
	p := s.freshFlags(count)
	s.emit(opTest, p, word(relation), x, y)
	return p
}

// holds returns the i1 v as a predicate. The chip has few of those, so each is made where it is needed.
func (s *selector) holds(v *ir.Value, count int) operand {
	if v.Is(ir.OpCmp) && s.uses[v.ID] == 1 {
		relation, x, y := s.comparison(v.Def)
		return s.test(count, relation, x, y)
	}
	return s.test(count, "ne", s.of(v), dword(0))
}
