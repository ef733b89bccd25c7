package prepare

import (
	"fmt"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// Dots widens or splits operands to a kind that the target can multiply, and cuts dots whose operands would not fit in shared memory.
// It returns the notes on how each dot is done.
func Dots(f *ir.Func, c plan.Config) []diag.Note {
	d := dots{config: c}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpDot {
			return
		}
		d.Builder, d.op = &r.Builder, op
		acc, kind := op.Args[2], op.Result().Type.Elem
		if kind.IsNarrowFloat() {
			acc = r.Convert(ir.OpFConvert, acc, ir.F32)
		}
		multiply := d.inPieces
		if d.splits() {
			multiply = d.inParts
		} else if d.swaps() {
			multiply = d.swapped
		}
		r.Replace(op, r.Convert(ir.OpFConvert, multiply(op.Args[0], op.Args[1], acc), kind))
	})
	return d.notes
}

type dots struct {
	*ir.Builder
	config plan.Config
	op     *ir.Op // the dot being rewritten
	notes  []diag.Note
}

func (d *dots) notef(format string, args ...any) {
	d.notes = append(d.notes, diag.Note{Pos: d.op.Pos, Text: fmt.Sprintf(format, args...)})
}

// inPieces widens each piece by itself, since one may be too shallow for the matrix unit that suits the whole.
func (d *dots) inPieces(x, y, acc *ir.Value) *ir.Value {
	x, y, decision := d.widened(x, y, acc)
	t, last := d.config.Target, x.Type.Shape.Rank()-1
	k := x.Type.Shape.Dim(last)
	// A product with a vector has too few sums to occupy the threads, so they share each sum.
	if shape := acc.Type.Shape; decision.Way == plan.Scalar && x.Type.Elem == acc.Type.Elem && shape.Size()*k <= d.config.Threads()*t.MaxRegisters/2 {
		switch {
		case shape.Dim(last-1) == 1:
			return d.Arith(ir.OpAdd, acc, d.Reshape(d.TimesVector(y, last-1, x), shape))
		case shape.Dim(last) == 1:
			return d.Arith(ir.OpAdd, acc, d.Reshape(d.TimesVector(x, last, y), shape))
		}
	}
	if room := t.SharedBytes * 3 / 4; layout.Bytes(x)+layout.Bytes(y) > room && k > 1 {
		d.notef("multiplied in pieces, since its operands do not fit in %d bytes of shared memory", room)
		half := 1 << (layout.Log(k) - 1)
		acc = d.inPieces(d.Slice(x, last, 0, half), d.Slice(y, last-1, 0, half), acc)
		return d.inPieces(d.Slice(x, last, half, k), d.Slice(y, last-1, half, k), acc)
	}
	d.notes = append(d.notes, decision.Notes(d.op)...)
	return d.Dot(x, y, acc, d.op.Flags&^splitFlags)
}

// widened returns operands that the target can multiply, and how it will. Narrow floats that no matrix unit takes become
// f16 if one takes that, and otherwise f32.
func (d *dots) widened(x, y, acc *ir.Value) (_, _ *ir.Value, decision plan.Decision) {
	convert := func(k ir.Kind) { x, y = d.Convert(ir.OpFConvert, x, k), d.Convert(ir.OpFConvert, y, k) }
	decide := func() plan.Decision {
		return plan.DecideDot(d.config, &ir.Op{Code: ir.OpDot, Flags: d.op.Flags, Args: []*ir.Value{x, y, acc}, Results: []*ir.Value{acc}})
	}
	kind, written := x.Type.Elem, decide()
	if written.Way != plan.Scalar || !kind.IsNarrowFloat() {
		return x, y, written
	}
	if kind.Bits() == 8 {
		convert(ir.F32)
		convert(ir.F16)
	}
	if decide().Way == plan.Scalar {
		convert(ir.F32)
	}
	decision = decide()
	if decision.Way == plan.Scalar {
		return x, y, written // whose reasons speak of the author's kinds
	}
	d.notef("widened from %v to %v, since %s", kind, x.Type.Elem, written.Refused[len(written.Refused)-1].Reason)
	return x, y, decision
}
