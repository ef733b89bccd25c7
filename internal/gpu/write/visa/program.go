package visa

import "github.com/tilego/tilego/internal/gpu/target"

// inst is one instruction. Its row of the table says what the operands are.
type inst struct {
	op       opcode
	result   operand
	operands []operand

	guard    operand // a predicate, which may be negated
	saturate bool

	size   int  // how many channels it runs on
	first  int  // the lane whose mask and guard the first channel obeys
	noMask bool // it runs even for lanes that control flow has turned off
}

func (in *inst) row() *descriptor { return &table[in.op] }

// program is the code of one hardware thread.
type program struct {
	target   *target.Target
	lanes    int
	register int // the size of one, which holds a dword for each lane

	code      []*inst
	variables []*variable
	inputs    []operand // what the launch provides: the lanes' thread numbers, the grid's sizes, and the parameters

	predicates, addresses, labels int
}

// maxFlags is under vISA's limit on the predicates of a kernel, and on its addresses.
const maxFlags = 4000

func newProgram(t *target.Target) *program {
	return &program{target: t, lanes: t.WarpSize, register: 4 * t.WarpSize}
}

// fresh returns count elements in a new variable.
func (p *program) fresh(t dataType, count int) operand {
	o := operand{form: region, typ: t, pitch: t.slot(), count: count}
	o.of = &variable{id: len(p.variables), bytes: count * o.pitch}
	p.variables = append(p.variables, o.of)
	if count == 1 {
		o.pitch = 0
	}
	return o
}

// freshFlags returns a predicate. None is needed for long, so their names can go round, as can those of addresses.
func (p *program) freshFlags(count int) operand {
	p.predicates++
	return operand{form: flags, of: &variable{id: (p.predicates - 1) % maxFlags}, count: count}
}

func (p *program) freshAddress() operand {
	p.addresses++
	return operand{form: pointers, typ: typeUW, of: &variable{id: (p.addresses - 1) % maxFlags}, count: p.lanes}
}

func (p *program) freshLabel() operand {
	p.labels++
	return number(p.labels)
}

// alignment returns what a region's first byte is sure to be a multiple of. Only variables of a register or more
// start at one.
func (p *program) alignment(o operand) int {
	start := o.offset | min(o.of.bytes, p.register)
	return start & -start
}

// emit appends an instruction, whose size follows from its operands. Only one that has a channel for each lane can obey
// the lanes' mask.
func (p *program) emit(op opcode, result operand, operands ...operand) *inst {
	in := &inst{op: op, result: result, operands: operands}
	switch row := in.row(); row.sizeFrom {
	case fromResult:
		in.size = result.count
	case fromAddresses:
		in.size = operands[lscAddress].count
	case fromLanes:
		in.size = p.lanes
	case justOne:
		in.size = 1
	}
	in.noMask = in.size > 0 && in.size != p.lanes && in.row().masking != alwaysMasked
	p.code = append(p.code, in)
	return in
}

// reads calls visit for each variable that in reads, once for each operand.
func (in *inst) reads(visit func(*variable)) {
	for _, o := range in.operands {
		if o.form == region {
			visit(o.of)
		}
	}
}
