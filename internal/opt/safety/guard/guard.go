// Package guard runs, on the host, what is computed before each launch of a kernel.
//
// A guard is straight-line code over the launch's arguments. It fails the launch if an assertion such as n ≤ 4096 does
// not hold, and otherwise says which claims do, such as that a store stays in its buffer. Assertions that need a tile or
// a loop are interpreted, from a slice of the kernel.
package guard

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/opt/report"
)

// Guard is what the host computes before a launch. It is safe for use by many goroutines.
type Guard struct {
	// Func has only assertions and elementwise ops on scalars, and yields whether each claim holds. It takes the
	// kernel's parameters, the three sizes of the grid, and for each pointer the addresses at which its buffer starts and ends.
	Func   *ir.Func
	Claims []Claim

	constants []uint64 // by value ID
	steps     []step
	asserts   []*ir.Op
	slice     *ir.Func // see sliceAssertions
}

// Claim is a reason to leave out some checks.
type Claim struct {
	Asserted bool // the checks are assertions by the kernel's author
}

type step struct {
	meaning         scalar.Fn
	result, x, y, z int32 // value IDs
}

// New returns the guard that runs f, which it cleans, and the assertions of kernel that are beyond f.
func New(f, kernel *ir.Func, claims []Claim) *Guard {
	opt.Clean(f)
	g := &Guard{Func: f.Clone(), Claims: claims, slice: sliceAssertions(kernel)}
	g.constants = make([]uint64, g.Func.NumValues())
	for _, op := range g.Func.Body.Ops {
		switch last := len(op.Args) - 1; op.Code {
		case ir.OpConst:
			g.constants[op.Result().ID], _ = op.Result().Const()
		case ir.OpAssert:
			g.asserts = append(g.asserts, op)
		default:
			g.steps = append(g.steps, step{scalar.Func(op), int32(op.Result().ID), int32(op.Args[0].ID), int32(op.Args[min(1, last)].ID), int32(op.Args[last].ID)})
		}
	}
	return g
}

// Provable reports whether some launch might prove a claim. None does if it depends on what is in memory.
func (g *Guard) Provable(claim int) bool {
	bits, known := g.Func.Body.Yields[claim].Const()
	return !known || bits != 0
}

// Idle reports whether there is nothing to run.
func (g *Guard) Idle() bool { return len(g.asserts) == 0 && len(g.Claims) == 0 && g.slice == nil }

// Room is the memory of a run, which the next can use again.
type Room struct {
	Args   []uint64 // for Func
	values []uint64
	holds  []bool
}

// Run returns which claims hold of a launch, or the first of its assertions that fails as a *report.Failure.
func (g *Guard) Run(room *Room) (holds []bool, err error) {
	room.values = append(room.values[:0], g.constants...)
	args, values := room.Args, room.values
	for i, param := range g.Func.Body.Params {
		values[param.ID] = args[i]
	}
	for _, s := range g.steps {
		values[s.result] = s.meaning(values[s.x], values[s.y], values[s.z])
	}
	if i := slices.IndexFunc(g.asserts, func(op *ir.Op) bool { return values[op.Args[0].ID] == 0 }); i >= 0 {
		op := g.asserts[i]
		shown := make([]uint64, len(op.Args)-1)
		for i, v := range op.Args[1:] {
			shown[i] = values[v.ID]
		}
		return nil, &report.Failure{Kernel: g.Func.Name, Pos: op.Pos, Message: report.Format(op, shown)}
	}
	if g.slice != nil {
		if err := runSlice(g.slice, args); err != nil {
			return nil, err
		}
	}
	room.holds = room.holds[:0]
	for _, v := range g.Func.Body.Yields {
		room.holds = append(room.holds, values[v.ID] != 0)
	}
	return room.holds, nil
}
