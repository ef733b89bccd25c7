package guard

import (
	"context"
	"errors"
	"slices"

	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/opt/report"
	"github.com/tilego/tilego/internal/opt/safety/provenance"
)

// An assertion may follow from the launch and yet be beyond the guard's straight line: it speaks of tiles, or of what a
// loop computes. So the host interprets the slice of the first program that leads to such assertions. They stay in the
// kernel too, since the host gives up on a long slice.

// sliceBudget is how many elements the host computes of a slice, in about a millisecond.
const sliceBudget = 1 << 17

// dependence is the most that a value depends on.
type dependence uint8

const (
	onLaunch dependence = iota
	onProgram
	onMemory
)

// slicer cuts a kernel down to its assertions about the launch.
type slicer struct {
	f       *ir.Func
	depends map[*ir.Value]dependence
	grew    bool
	grid    [3]*ir.Value
}

// sliceAssertions returns what of f the author's assertions about the launch need, or nil if there are none or that
// is too much. It takes the three sizes of the grid after f's parameters.
func sliceAssertions(f *ir.Func) *ir.Func {
	if !hasAuthorsAssertion(f) {
		return nil
	}
	s := slicer{f: f.Clone(), depends: map[*ir.Value]dependence{}, grew: true}
	for s.grew {
		s.grew = false
		s.spread(s.f.Body)
	}
	for axis := range s.grid {
		s.grid[axis] = s.f.AddParam("grid", ir.Scalar(ir.I32))
	}
	ir.Rewrite(s.f, s.cut)
	if !hasAuthorsAssertion(s.f) {
		return nil
	}
	opt.Clean(s.f)
	elements := 0
	for op := range s.f.All() {
		for _, v := range op.Results {
			elements += v.Type.Shape.Size()
		}
	}
	if elements > sliceBudget {
		return nil
	}
	return s.f
}

// IsAuthorsAssertion reports whether op is an assertion that ends its program, as those of a kernel's author do.
func IsAuthorsAssertion(op *ir.Op) bool { return op.Code == ir.OpAssert && !op.Has(ir.Continues) }

func hasAuthorsAssertion(f *ir.Func) bool {
	return slices.ContainsFunc(slices.Collect(f.All()), IsAuthorsAssertion)
}

func (s *slicer) of(values ...*ir.Value) (most dependence) {
	for _, v := range values {
		most = max(most, s.depends[v])
	}
	return most
}

func (s *slicer) raise(to dependence, values ...*ir.Value) {
	for _, v := range values {
		if to > s.depends[v] {
			s.depends[v], s.grew = to, true
		}
	}
}

// own returns what all of op's results depend on: for a loop or an if, that which decides what runs.
func (s *slicer) own(op *ir.Op) dependence {
	switch {
	case op.Code == ir.OpFor:
		return s.of(op.Bounds()...)
	case op.Code == ir.OpWhile:
		return s.of(op.Blocks[0].Yields[0])
	case op.Code == ir.OpProgramID:
		return onProgram
	case op.Code == ir.OpIf, op.Code == ir.OpAssert, op.Code == ir.OpExit:
	case op.Code == ir.OpAsm || op.Effects() != 0:
		return onMemory
	}
	return s.of(op.Args...)
}

func (s *slicer) spread(block *ir.Block) {
	for _, op := range block.Ops {
		s.raise(s.own(op), op.Results...)
		for _, inner := range op.Blocks {
			s.raise(s.own(op), inner.Params...)
			s.spread(inner)
		}
		provenance.Passed(op, func(from, to *ir.Value) { s.raise(s.of(from), to) })
	}
}

// cut puts zeros in the place of what depends on memory, and ends the slice where memory decides whether the program goes on.
// A print ends it too: its author wants to see what leads to a failure.
func (s *slicer) cut(r *ir.Rewriter, op *ir.Op) {
	switch {
	case op.Code == ir.OpNumPrograms:
		r.Replace(op, s.grid[op.Axis()])
	case op.Code == ir.OpAssert:
		if !IsAuthorsAssertion(op) || s.of(op.Args[0]) != onLaunch || s.own(op) == onMemory {
			r.Replace(op)
		}
	case s.own(op) == onMemory && op.Code != ir.OpView:
		if op.Code == ir.OpPrint || op.ContainsCode(ir.OpPrint) || op.ContainsCode(ir.OpExit) {
			r.Do(ir.OpExit, nil)
		}
		var zeros []*ir.Value
		for _, v := range op.Results {
			zeros = append(zeros, r.Const(v.Type, 0))
		}
		s.raise(onMemory, zeros...)
		r.Replace(op, zeros...)
	}
}

// runSlice returns the failure of an assertion in a slice, given the arguments of a guard.
func runSlice(slice *ir.Func, args []uint64) error {
	args = slices.Clone(args[:len(slice.Body.Params)])
	if slices.Contains(args[len(args)-3:], 0) {
		return nil // the grid is empty
	}
	_, err := interp.Call(context.Background(), slice, slices.Collect(slices.Chunk(args, 1)), nil, interp.Options{Budget: sliceBudget})
	if errors.Is(err, interp.ErrBudget) {
		return nil
	}
	if failure, ok := errors.AsType[*report.Failure](err); ok {
		failure.Kernel = slice.Name
	}
	return err
}
