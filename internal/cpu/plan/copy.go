package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

// Copy writes a whole value to a buffer.
type Copy struct {
	Value *ir.Value
	To    *Buffer
	From  *Buffer // if set, it holds the value in the same layout, and its bytes are copied as they are
	Loop  RowLoop // otherwise, what computes or reads each row

	Partner *ir.Value // if set, its elements go in the gaps between the value's, so that whole vectors are stored
}

func copyTo(p *Plan, to *Buffer, v *ir.Value) Copy {
	if affine.IsSingle(v) {
		return Copy{Value: v, To: to}
	}
	return Copy{Value: v, To: to, Loop: rowLoopOf(p, v)}
}

// copiesTo returns a copy for each of values that has a buffer.
func copiesTo(p *Plan, buffers []*Buffer, values []*ir.Value) (copies []Copy) {
	for i, v := range values {
		if buffers[i] != nil {
			copies = append(copies, copyTo(p, buffers[i], v))
		}
	}
	return copies
}

func rearrangingCopies(p *Plan, op *ir.Op) []Copy {
	if op.Code == ir.OpConcat {
		return concatCopies(p, op)
	}
	return []Copy{reshapeCopy(p, op)}
}

// concatCopies copies each part to its window in the result.
func concatCopies(p *Plan, op *ir.Op) (copies []Copy) {
	v, start := op.Result(), 0
	whole, axis := p.Of(v).Buffer, affine.SqueezedAxis(v.Type.Shape, op.Axis())
	for _, part := range op.Args {
		size := part.Type.Shape.Dim(op.Axis())
		window := &Buffer{Span: whole.Span, Kind: whole.Kind, Strides: slices.Clone(whole.Strides)}
		if axis >= 0 {
			window.Start += start * whole.Strides[axis]
			if size == 1 {
				window.Strides = slices.Delete(window.Strides, axis, axis+1)
			}
		}
		copies = append(copies, copyTo(p, window, part))
		start += size
	}
	if first := copies[0]; affine.Interleaves(op) && len(copies) == 2 && !affine.IsSingle(first.Value) && first.Loop.Size%p.ISA.Lanes == 0 {
		first.Partner, first.Loop = op.Args[1], workloadOf(p, nil, op.Args...).rowLoop(first.Loop.Size, p.ISA)
		return []Copy{first}
	}
	return copies
}

// reshapeCopy lays out the argument with no gaps, in the memory of a result that has none either. The end of each row
// spills into the next, which is written later, or into the room after the last.
func reshapeCopy(p *Plan, op *ir.Op) Copy {
	x := op.Args[0]
	to := layOut(x.Type, 1)
	to.Span, to.Padded = p.Of(op.Result()).Buffer.Span, true
	if from := p.Of(x).Buffer; from != nil && !p.isInline(x) && slices.Equal(from.Strides, to.Strides) {
		return Copy{Value: x, From: from, To: to}
	}
	return copyTo(p, to, x)
}
