// Package explain shows how a kernel was compiled, as text, or as one HTML page that needs nothing else.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
)

// Report is the account of one compilation.
type Report struct {
	kernel, target string
	stages         *compile.Explanation
	notes          []compile.Note // by file and line
}

// New returns the report on a kernel.
func New(kernel, target string, stages *compile.Explanation) *Report {
	var notes []compile.Note
	for _, note := range stages.Notes {
		note.Pos.Col = 0 // so that two accesses of a line with one fate get one note
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	slices.SortStableFunc(notes, func(a, b compile.Note) int {
		return cmp.Or(strings.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line))
	})
	return &Report{kernel, target, stages, notes}
}

// summary says what a program takes of a GPU.
func (r *Report) summary() string {
	k, gpu := r.stages.Kernel, r.stages.GPU
	if k == nil {
		return ""
	}
	text := fmt.Sprintf("%d warps of %d threads, and %d of %d bytes of shared memory", k.Warps, gpu.WarpSize, k.SharedBytes, gpu.SharedBytes)
	if k.Cluster > 1 {
		text += fmt.Sprintf(", on each of %d cores of a cluster", k.Cluster)
	}
	return text
}

// Text returns a heading, and then the notes of each file, a line each:
//
//	Product for sm_90: 4 warps of 32 threads, and 24576 of 232448 bytes of shared memory
//	product.go:
//	line 12: loaded through registers, since rows of 4095 f16 do not start at multiples of 16 bytes
func (r *Report) Text() string {
	lines := []string{strings.TrimSuffix(fmt.Sprintf("%s for %s: %s", r.kernel, r.target, r.summary()), ": ")}
	file := ""
	for _, note := range r.notes {
		if note.Pos.File != file {
			file = note.Pos.File
			lines = append(lines, file+":")
		}
		if note.Pos.Line == 0 {
			lines = append(lines, note.Text)
		} else {
			lines = append(lines, fmt.Sprintf("line %d: %s", note.Pos.Line, note.Text))
		}
	}
	if len(r.notes) == 0 {
		lines = append(lines, "no fast path was refused")
	}
	return strings.Join(lines, "\n") + "\n"
}
