package interp

import (
	"slices"
	"time"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// meaningOf returns the function that runs ops with the given code.
func meaningOf(code ir.Code) func(*machine, *ir.Op) error {
	switch code {
	case ir.OpConst, ir.OpProgramID, ir.OpNumPrograms:
		return fillConstant
	case ir.OpIota:
		return fillIota
	case ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpSlice:
		return moveElements
	case ir.OpConcat:
		return concat
	case ir.OpGather:
		return gather
	case ir.OpHistogram:
		return histogram
	case ir.OpReduce, ir.OpScan:
		return combine
	case ir.OpDot:
		return dot
	case ir.OpLoad:
		return load
	case ir.OpStore:
		return store
	case ir.OpAtomic, ir.OpCAS:
		return atomic
	case ir.OpView:
		return func(*machine, *ir.Op) error { return nil } // its users read its arguments
	case ir.OpViewLoad, ir.OpViewStore:
		return viewAccess
	case ir.OpBarrier:
		return barrier
	case ir.OpPrint:
		return printLines
	case ir.OpAssert:
		return assert
	case ir.OpExit:
		return func(*machine, *ir.Op) error { return errExit }
	case ir.OpClock:
		return readClock
	case ir.OpFor:
		return countedLoop
	case ir.OpWhile:
		return whileLoop
	case ir.OpIf:
		return branch
	case ir.OpAsm:
		return func(_ *machine, op *ir.Op) error {
			return diag.Errorf(op.Pos, "inline assembly is PTX, and runs only on an NVIDIA GPU")
		}
	case ir.OpIntrinsic:
		return func(_ *machine, op *ir.Op) error { return diag.Errorf(op.Pos, "%v is no op of the tile IR", op.Attr) }
	}
	if code.IsElementwise() {
		return elementwise
	}
	return nil
}

func execute(m *machine, op *ir.Op) error { return meaningOf(op.Code)(m, op) }

func elementwise(m *machine, op *ir.Op) error {
	meaning := &m.meanings[op.Result().ID]
	if *meaning == nil {
		*meaning = scalar.Func(op)
		if *meaning == nil {
			return diag.Errorf(op.Pos, "the maths library has no function %v", op.Attr)
		}
	}
	f, last, out := *meaning, len(op.Args)-1, m.of(op.Result())
	x, y, z := m.of(op.Args[0]), m.of(op.Args[min(1, last)]), m.of(op.Args[last])
	for i := range out {
		out[i] = f(x[i], y[i], z[i])
	}
	return nil
}

var clockStart = time.Now()

func readClock(m *machine, op *ir.Op) error {
	m.of(op.Result())[0] = uint64(time.Since(clockStart))
	return nil
}

func fillConstant(m *machine, op *ir.Op) error {
	switch out := m.of(op.Result()); op.Code {
	case ir.OpProgramID:
		out[0] = uint64(m.program[op.Axis()])
	case ir.OpNumPrograms:
		out[0] = uint64(m.grid[op.Axis()])
	default:
		out[0] = uint64(op.Attr.(ir.Bits))
	}
	return nil
}

// passValues sets each of to from the value at its place in from, all at once: a loop may swap the values that it carries.
func passValues(m *machine, to, from []*ir.Value) {
	m.passing = m.passing[:0]
	for _, v := range from {
		m.passing = append(m.passing, m.of(v)...)
	}
	rest := m.passing
	for _, v := range to {
		rest = rest[copy(m.of(v), rest):]
	}
}

func (m *machine) same(a, b *ir.Value) bool { return slices.Equal(m.of(a), m.of(b)) }

func countedLoop(m *machine, op *ir.Op) error {
	from, to, step := m.integer(op.From()), m.integer(op.To()), m.integer(op.Step())
	body, carried := op.Body(), op.Init()
	counter := op.Counter()
	// After a break, iterations compute nothing and change nothing. Two such in a row do not depend on the counter, so all
	// the rest would be the same.
	for i, idle := from, 0; step > 0 && i < to && idle < 2; i += step {
		steps := m.steps
		passValues(m, op.Carried(), carried)
		m.of(counter)[0] = counter.Type.Elem.Wrap(uint64(i))
		if err := m.block(body, op.Pos); err != nil {
			return err
		}
		carried = body.Yields
		idle++
		if m.steps != steps || !slices.EqualFunc(carried, op.Carried(), m.same) {
			idle = 0
		}
		if uint64(to-i) <= uint64(step) {
			break // before the counter can wrap
		}
	}
	passValues(m, op.Results, carried)
	return nil
}

func whileLoop(m *machine, op *ir.Op) error {
	test, body := op.Blocks[0], op.Blocks[1]
	for carried := op.Args; ; carried = body.Yields {
		passValues(m, test.Params, carried)
		if err := m.block(test, op.Pos); err != nil {
			return err
		}
		if m.of(test.Yields[0])[0] == 0 {
			passValues(m, op.Results, test.Yields[1:])
			return nil
		}
		passValues(m, body.Params, test.Yields[1:])
		if err := m.block(body, op.Pos); err != nil {
			return err
		}
	}
}

func branch(m *machine, op *ir.Op) error {
	chosen := op.Blocks[1-m.of(op.Args[0])[0]]
	if err := m.block(chosen, op.Pos); err != nil {
		return err
	}
	passValues(m, op.Results, chosen.Yields)
	return nil
}
