package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

// String returns the function and then its steps, which name its values. Under each step are the loads that it computes
// inline and then its own ops, each with where its result goes:
//
//	nest [1000]: split loop ×4
//		%x = load through %p: contiguous → scratch[256:4288]
//		%top = reduce
func (p *Plan) String() string {
	w := &printer{Plan: p, names: ir.Names(p.Func)}
	fmt.Fprintf(&w.text, "%s\nplan for %s, with %d bytes of scratch memory\n", ir.Print(p.Func), p.ISA.Name, p.Scratch)
	w.block(p.Body)
	return w.text.String()
}

type printer struct {
	*Plan
	text  strings.Builder
	names map[*ir.Value]string
	depth int
}

func (w *printer) line(format string, args ...any) {
	fmt.Fprintf(&w.text, strings.Repeat("\t", w.depth)+format+"\n", args...)
}

func (w *printer) block(b *Block) {
	for _, s := range b.Steps {
		switch {
		case s.Kind == Scalar && len(s.work.accesses) == 0:
			continue // these are most of the steps, and nothing is decided of them
		case s.Kind == Nest:
			w.line("nest %v: %v", ir.ShapeOf(s.Sizes...), s.Loop)
		default:
			w.line("%v", s.Kind)
		}
		w.depth++
		w.step(s)
		w.depth--
	}
	w.copies(b.Copies)
}

func (w *printer) step(s *Step) {
	for _, op := range accessesOf(w.Plan, s) {
		if !slices.Contains(s.Ops, op) {
			w.line("inline %s", w.op(op))
		}
	}
	for i, op := range s.Ops {
		w.line("%s", w.op(op))
		if s.Kind == Nest && s.Trees[i] != nil {
			for _, b := range s.Trees[i].Buffers {
				w.line("\tfinished by a tree in %v", b.Span)
			}
		}
	}
	for _, r := range []*Rows{s.Rows, s.Panels} {
		if r != nil && r.Source == Stored {
			w.line("rows of %s: %v", w.names[r.Value], r.Source)
		} else if r != nil {
			w.line("rows of %s: %v, with a %v into %v", w.names[r.Value], r.Source, r.Loop, r.Strip)
		}
	}
	if s.Shared != nil {
		w.line("shared between programs in %v, with room for %d", s.Shared.Slots, s.Shared.Count)
	}
	if s.Unrolled {
		w.line("unrolled")
	}
	if s.RowsAtOnce > 1 && !s.Unrolled {
		w.line("%d rows at once", s.RowsAtOnce)
	}
	for _, v := range s.Held {
		w.line("hold %s in registers", w.names[v])
	}
	if s.Counts != nil {
		w.line("counts in %v", s.Counts.Span)
	}
	for _, prefetch := range s.Prefetches {
		when := "this time"
		if prefetch.Next {
			when = "next time"
		}
		w.line("prefetch the %v through %s, for %s", prefetch.Access.Code, w.names[prefetch.Access.Args[0]], when)
	}
	for _, load := range s.NextStrip {
		w.line("prefetch the next strip of %s", w.names[load.Result()])
	}
	w.copies(s.Copies)
	for i, b := range s.Blocks {
		w.line("block %d", i)
		w.depth++
		w.block(b)
		w.depth--
	}
}

func (w *printer) op(op *ir.Op) string {
	var names, places []string
	for _, v := range op.Results {
		names = append(names, w.names[v])
		if b := w.Of(v).Buffer; b != nil {
			places = append(places, b.Span.String())
		}
	}
	text := op.Code.String()
	if op.Code == ir.OpIntrinsic {
		text = op.Attr.String()
	}
	if len(names) > 0 {
		text = strings.Join(names, ", ") + " = " + text
	}
	if a := w.Access(op); a != nil {
		text += fmt.Sprintf(" through %s: %v", w.names[op.Args[0]], a)
	}
	if len(places) > 0 {
		text += " → " + strings.Join(places, ", ")
	}
	return text
}

func (w *printer) copies(copies []Copy) {
	for _, c := range copies {
		switch {
		case c.From != nil:
			w.line("copy %s → %v from %v", w.names[c.Value], c.To.Span, c.From.Span)
		case c.Partner != nil:
			w.line("interleave %s and %s → %v with a %v", w.names[c.Value], w.names[c.Partner], c.To.Span, c.Loop)
		case affine.IsSingle(c.Value):
			w.line("copy %s → %v", w.names[c.Value], c.To.Span)
		default:
			w.line("copy %s → %v with a %v", w.names[c.Value], c.To.Span, c.Loop)
		}
	}
}

func (a *Access) String() string {
	text := a.Method.String()
	if a.Method == Interleaved || a.Method == Strided {
		text += fmt.Sprintf(" by %d bytes", a.Stride)
	}
	if a.Streams {
		text += ", may stream"
	}
	if a.Padding != nil {
		text += ", padded from " + a.Padding.Span.String()
	}
	if a.Lookahead {
		text += ", looks ahead"
	}
	return text
}

// accessesOf returns the loads and stores that a step does itself, and not in its blocks.
func accessesOf(p *Plan, s *Step) []*ir.Op {
	if s.Kind == Control {
		return workloadOf(p, nil, s.Ops[0].Args...).accesses
	}
	return s.work.accesses
}
