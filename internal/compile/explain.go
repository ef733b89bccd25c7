package compile

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
	"github.com/tilego/tilego/internal/ir"
)

// Explanation is a kernel at each stage of its way to a target.
type Explanation struct {
	Written              *ir.Func // before the optimiser
	Tile, Thread, Target []diag.Line
	Notes                []Note // in the order of the source

	// For a GPU only.
	GPU     *target.Target
	Kernel  *thread.Kernel
	Choices lower.Choices
}

// Note says how a line of a kernel is done and why no faster way was taken, in its author's terms.
type Note = diag.Note

// Explain compiles u for an instruction set or else a GPU, and keeps every stage. A GPU needs the writer of its assembly.
// Given the Values of a [Launch], the notes quote sizes and strides.
func (u *Unit) Explain(isa *vec.ISA, gpu *target.Target, assembly Writer, values ...uint64) (e *Explanation, err error) {
	e = &Explanation{Written: u.Func.Clone(), GPU: gpu}
	if err := u.Optimize(gpu); err != nil {
		return nil, err
	}
	e.Tile = ir.Listing(u.Func)

	if isa != nil {
		u.notes = &e.Notes
		text, err := u.Listing(isa)
		u.notes, e.Thread = nil, diag.Lines(string(text), nil)
		return e, err
	}
	e.Choices.Arguments, u.choices = values, &e.Choices
	e.Kernel, err = u.lower(e.GPU)
	if err != nil {
		return nil, err
	}
	e.Notes, e.Thread = e.Choices.Notes, ir.Listing(e.Kernel.Func)
	e.Target, err = generate(u, "the writer for "+gpu.Name, func() ([]diag.Line, error) {
		if e.GPU.PTX != (target.PTX{}) {
			return ptx.Listing(e.Kernel, e.GPU)
		}
		text, err := assembly(e.Kernel, e.GPU)
		return diag.Lines(string(text), nil), err
	})
	return e, err
}
