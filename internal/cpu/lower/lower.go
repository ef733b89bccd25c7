// Package lower turns tile IR into vector IR. It is only the list of passes, which come in three phases:
//
//	prepare   rewrites the tile IR, until it has only the forms that the planner knows
//	plan      decides what shares a loop, how each access is done and where each tile lies, as data that prints
//	emit      follows the plan in one sweep
//
// Each asks a [vec.ISA] what it can do, so one lowering serves every instruction set.
package lower

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/cpu/emit"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/prepare"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// Options say who looks on. They never change the code.
type Options struct {
	Watch     ir.Watcher              // sees the IR after each pass
	WatchPlan func(plan fmt.Stringer) // if set, sees the plan
	Notes     *[]diag.Note            // if set, gets how each line is done and why, in the order of the source
}

// Program is one program of a kernel, in vector IR.
type Program struct {
	Func    *ir.Func
	Scratch int // the bytes of scratch memory that it needs
}

// Lower translates f, which has been optimised and which it leaves as it is.
func Lower(f *ir.Func, isa *vec.ISA, o Options) (*Program, error) {
	if err := prepare.Check(f); err != nil {
		return nil, err
	}
	f = f.Clone()
	var notes []diag.Note
	var err error
	ir.RunPasses(f, []ir.Pass{
		{Name: "groups", Run: func(f *ir.Func) { prepare.SumInGroups(f, isa) }},
		{Name: "unpacking", Run: prepare.WidenUnpacking},
		{Name: "edges", Run: prepare.SplitAtEdges},
		{Name: "views", Run: prepare.ExpandViews},
		{Name: "offsets", Run: func(f *ir.Func) { opt.CarryOffsets(f, nil) }},
		{Name: "flatten", Run: prepare.FlattenExchanges},
		{Name: "orient", Run: func(f *ir.Func) { prepare.OrientAccesses(f, isa) }},
		{Name: "windows", Run: func(f *ir.Func) { prepare.FindWindows(f, isa) }},
		{Name: "dots", Run: func(f *ir.Func) { notes = prepare.SimplifyDots(f, isa) }},
		{Name: "panels", Run: func(f *ir.Func) { prepare.PackPanels(f, isa) }},
		{Name: "bytes", Run: func(f *ir.Func) { prepare.MultiplyBytes(f, isa) }},
		{Name: "pairs", Run: prepare.MultiplyPairs},
		{Name: "atomics", Run: prepare.ThinAtomics},
		{Name: "histograms", Run: func(f *ir.Func) { prepare.CountByComparing(f, isa) }},
		{Name: "legalize", Run: func(f *ir.Func) { err = prepare.Legalize(f, isa) }},
		{Name: "clean", Run: opt.Clean},
		{Name: "scans", Run: prepare.SimplifyScans},
		{Name: "pack", Run: func(f *ir.Func) { prepare.PackOperands(f, isa) }},
	}, o.Watch)
	if err != nil {
		return nil, err
	}

	p, err := plan.Make(f, isa)
	if err != nil {
		return nil, err
	}
	if o.WatchPlan != nil {
		o.WatchPlan(p)
	}
	if o.Notes != nil {
		*o.Notes = inSourceOrder(append(notes, p.Notes()...))
	}

	out := emit.Emit(p)
	o.Watch.After("emit", out)
	return &Program{out, p.Scratch}, nil
}

// inSourceOrder sorts notes, and drops the repeats that come of a line that is compiled more than once.
func inSourceOrder(notes []diag.Note) (sorted []diag.Note) {
	for _, note := range notes {
		if !slices.Contains(sorted, note) {
			sorted = append(sorted, note)
		}
	}
	slices.SortStableFunc(sorted, func(a, b diag.Note) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Col, b.Pos.Col))
	})
	return sorted
}
