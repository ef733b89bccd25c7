package sym

import (
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Machine is the state of one build. It turns assignments under run-time branches and loops into SSA form.
type Machine struct {
	variables
	Exited    bool // the current block has ended the program
	UnrollAll bool // in a function of single elements, which can hold no loop
	RawLoads  int  // how many loads have gone through a Ptr of the user's
}

// NewMachine starts the build of a function.
func NewMachine(p *load.Program, fn *load.Function) *Machine {
	m := &Machine{}
	m.Typed, m.Program, m.Frame = typed.NewBuilder(fn.Name), p, &Frame{Fn: fn}
	m.Builder, m.Typed.Fail, m.Typed.Count = m.Typed.IR, m.failShapes, m.Spend
	return m
}

// Result returns the IR, or the mistakes.
func (m *Machine) Result() (*ir.Func, error) {
	if len(m.Errors) > 0 {
		return nil, load.NewErrors(m.Errors, m.Sources)
	}
	if m.Failures > 0 || m.Stopped != 0 {
		panic("gosrc: a statement was abandoned without an error")
	}
	return m.Typed.Finish(), nil
}

// Try runs part of the user's code, and reports whether it had no mistake of its own.
func (m *Machine) Try(part func()) (ok bool) {
	if m.Frame.Fn.Library {
		part() // a mistake inside tl is the caller's
		return true
	}
	frame, targets, scope, block, unrollAll, reads := m.Frame, m.Frame.targets, m.Scope, m.Block, m.UnrollAll, m.Reads
	defer func() {
		if ok {
			return
		}
		if r := recover(); r != BadStatement {
			panic(r)
		}
		m.Frame, frame.targets, m.Scope, m.Block, m.UnrollAll, m.Reads = frame, targets, scope, block, unrollAll, reads
		m.Failures++
		if len(m.Errors) >= maxErrors {
			panic(GivenUp)
		}
	}()
	part()
	return true
}

// checkpoint is a state to return to, in the current block.
type checkpoint struct{ ops, journal, errors, Failures, Unknowns, Refused int }

// Checkpoint notes the present state.
func (m *Machine) Checkpoint() checkpoint {
	return checkpoint{len(m.Block.Ops), len(m.journal), len(m.Errors), m.Failures, m.Unknowns, m.Refused}
}

// RollBack undoes the ops, assignments and mistakes since a checkpoint.
func (m *Machine) RollBack(to checkpoint) {
	m.undo(to.journal)
	m.Block.Ops, m.Errors, m.Exited = m.Block.Ops[:to.ops], m.Errors[:to.errors], false
	m.Failures, m.Unknowns, m.Refused = to.Failures, to.Unknowns, to.Refused
}

// InBlock emits into a block that may or may not run. It undoes what build assigns to the variables from outside,
// and returns that instead, oldest variable first. A block that ends the program changes nothing.
func (m *Machine) InBlock(block *ir.Block, build func()) (changes []Change) {
	outer, scope, pos, mark, declared := m.Block, m.Scope, m.Pos, len(m.journal), m.declared
	m.Block = block
	build()
	for _, old := range m.journal[mark:] {
		if old.Variable.id <= declared && !m.Exited {
			changes = append(changes, Change{old.Variable, old.Variable.Value})
		}
	}
	m.undo(mark)
	m.Block, m.Scope, m.Pos, m.Exited = outer, scope, pos, false
	return sortChanges(changes)
}
