package sym

import (
	"go/ast"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Arm is one side of a run-time choice.
type Arm struct {
	Block   *ir.Block
	Changes []Change
}

// Arm runs build, which may be nil, in a block of its own, and undoes its assignments.
func (m *Machine) Arm(build func()) Arm {
	a := Arm{Block: &ir.Block{}}
	if build != nil {
		a.Changes = m.InBlock(a.Block, build)
	}
	return a
}

// Merge emits an if, with a result for each leaf on which its arms disagree.
func (m *Machine) Merge(cond Value, then, otherwise Arm) {
	op := &ir.Op{Code: ir.OpIf, Args: []*ir.Value{cond.IR}, Blocks: []*ir.Block{then.Block, otherwise.Block}, Pos: m.Pos}
	outer := m.Block
	for _, changed := range sortChanges(slices.Concat(then.Changes, otherwise.Changes)) {
		v := changed.Variable
		a, _ := ValueAfter(v, then.Changes)
		b, _ := ValueAfter(v, otherwise.Changes)
		m.Set(v, m.Zip(a, b, v.Name(), func(x, y Value) Value {
			if x.IR == y.IR {
				x.Open = x.Open && y.Open
				return x
			}
			shape := m.eitherShape(v, x, y)
			for i, leaf := range []Value{x, y} {
				m.Block = op.Blocks[i]
				m.Block.Yields = append(m.Block.Yields, m.Broadcast(leaf.IR, shape))
			}
			result := m.Func.NewValue(x.IR.Type.WithShape(shape))
			m.Block, result.Def, op.Results = outer, op, append(op.Results, result)
			return x.With(result)
		}))
	}
	if len(op.Results)+len(then.Block.Ops)+len(otherwise.Block.Ops) > 0 {
		outer.Ops = append(outer.Ops, op)
	}
}

// eitherShape returns the shape of a leaf of v that is x or y, depending on the path taken at run time.
func (m *Machine) eitherShape(v *Variable, x, y Value) ir.Shape {
	shape, ok := typed.CommonShape(x.Shape(), y.Shape())
	if !ok {
		m.FailUnknown(m.Errorf("%s cannot choose at run time between shapes %v and %v", v.Name(), x.Shape(), y.Shape()), Value{})
	}
	return shape
}

// Enter starts something that a jump can leave.
func (m *Machine) Enter(kind targetKind, label string) {
	alive := m.NewVariable("the jump", m.Boolean(true))
	m.Frame.targets = append(m.Frame.targets, target{kind, label, alive})
}

// Alive returns the flag that says whether the next statement runs.
func (m *Machine) Alive() *Variable { return m.Frame.targets[len(m.Frame.targets)-1].alive }

// Jump leaves the innermost target that matches, and those inside it.
func (m *Machine) Jump(label *ast.Ident, kinds ...targetKind) {
	for _, t := range slices.Backward(m.Frame.targets) {
		m.Set(t.alive, m.Boolean(false))
		if slices.Contains(kinds, t.kind) && (label == nil || label.Name == t.label) {
			return
		}
	}
}

// IfAlive runs part unless a jump has been taken.
func (m *Machine) IfAlive(part func()) {
	switch alive := m.Alive().Value; {
	case m.Exited || alive.Is(false):
	case alive.Is(true):
		part()
	default:
		running := m.Arm(func() {
			m.markRunning()
			part()
		})
		m.Try(func() { m.Merge(alive, running, m.Arm(nil)) })
	}
}

// markRunning records that no jump has been taken, in a block that runs only then.
func (m *Machine) markRunning() {
	for _, t := range m.Frame.targets {
		if !t.alive.Value.Is(true) {
			m.Set(t.alive, m.Boolean(true))
		}
	}
}
