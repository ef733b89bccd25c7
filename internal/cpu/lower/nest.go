package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// nest emits the loops that the ops of a step share. Reductions and scans along the last extent carry their running
// values round the innermost loops; those along another keep them in their results.
func (l *lowering) nest(s *step) {
	last := len(s.sizes) - 1
	ln, ahead := line{workload: l.workloadOf(s.ops), size: s.sizes[last]}, l.regionsAhead(s)
	ln.body = func(at *index, carried []*ir.Value) []*ir.Value {
		l.fetchInNest(ahead, s, at, l.unrolling(ln))
		return l.nestBody(s, at, carried)
	}
	queues := make([]*queue, len(s.ops))
	for i, op := range s.ops {
		queues[i] = l.queueFor(op, s.sizes)
	}
	if last == 0 {
		l.nestLine(s, ln, []coord{{}}, queues)
		return
	}
	l.overAll(s.sizes[:last-1], func(outer []coord) {
		l.repeat(s.sizes[last-1], 1, func(i coord) { l.nestLine(s, ln, append(slices.Clone(outer), i, coord{}), queues) })
		for _, q := range queues {
			if q != nil {
				q.finish(outer)
				l.releaseAll(q.buffers)
			}
		}
	})
}

// nestLine emits one line of a nest.
func (l *lowering) nestLine(s *step, ln line, start []coord, queues []*queue) {
	var carried []*ir.Value
	for _, op := range s.ops {
		if runsAlongLine(op) {
			carried = append(carried, l.startCombining(op)...)
		}
	}
	carried = l.walk(ln, start, carried)
	last := len(start) - 1
	for i, op := range s.ops {
		if !runsAlongLine(op) {
			continue
		}
		running := carried[:len(op.Args)]
		if queues[i] != nil {
			queues[i].put(start[last-1], running)
		} else if op.Code == ir.OpReduce {
			for j, total := range l.reduceLanes(op, running, min(ln.size, l.ISA.Lanes)) {
				l.keep(op.Results[j], &index{coords: start[:last]}, vectors{total})
			}
		}
		carried = carried[len(op.Args):]
	}
}

// runsAlongLine reports whether op is a reduction or a scan along the last extent.
func runsAlongLine(op *ir.Op) bool {
	if op.Code != ir.OpReduce && op.Code != ir.OpScan {
		return false
	}
	return op.Args[0].Type.Shape.Stride(op.Axis()) == 1
}

// nestBody emits one stretch of a nest.
func (l *lowering) nestBody(s *step, at *index, carried []*ir.Value) (next []*ir.Value) {
	if r := at.along.run; r != nil {
		// Selects on the same masks then fold, wherever they stand.
		for _, op := range s.ops {
			if op.Code == ir.OpLoad || op.Code == ir.OpStore {
				l.assume(r, maskOf(op), at)
			}
		}
	}
	for _, op := range s.ops {
		switch {
		case op.Code == ir.OpStore:
			l.store(op, at)
		case runsAlongLine(op):
			combine := l.reduceAlong
			if op.Code == ir.OpScan {
				combine = l.scanAlong
			}
			next = append(next, combine(op, at, carried[len(next):][:len(op.Args)])...)
		case op.Code == ir.OpReduce || op.Code == ir.OpScan:
			l.combineAcross(op, at)
		default:
			l.eval(op.Result(), at)
		}
	}
	// A result may lie where an operand did, so all reads come first.
	for _, op := range s.ops {
		for _, v := range op.Results {
			if op.Code != ir.OpReduce && l.buffers[v.ID] != nil {
				l.write(l.buffers[v.ID], at, l.eval(v, at))
			}
		}
	}
	return next
}

// keep records elements of a value that a step computes, if any other step wants them.
func (l *lowering) keep(v *ir.Value, at *index, x vectors) {
	if isSingle(v) {
		l.scalars[v.ID] = x[0]
	} else if b := l.buffers[v.ID]; b != nil {
		l.write(b, at, x)
	}
}

// concat copies each part to its place in the result.
func (l *lowering) concat(op *ir.Op) {
	v, start := op.Result(), 0
	if isSingle(v) {
		l.scalars[v.ID] = l.scalars[op.Args[0].ID]
		return
	}
	whole, extent := l.buffers[v.ID], extentOf(v.Type.Shape, op.Axis())
	for _, part := range op.Args {
		size := part.Type.Shape.Dim(op.Axis())
		window := buffer{span: whole.span, kind: whole.kind, strides: slices.Clone(whole.strides)}
		if extent >= 0 {
			window.start += start * whole.strides[extent]
			if size == 1 {
				window.strides = slices.Delete(window.strides, extent, extent+1)
			}
		}
		l.copyTile(&window, part)
		start += size
	}
}

// interleaves reports whether op joins a few tiles element by element. Its result then has no gaps, since its rows are
// written across and usually merged by a reshape.
func interleaves(op *ir.Op) bool {
	shape := op.Result().Type.Shape
	return op.Code == ir.OpConcat && shape.Stride(op.Axis()) == 1 && shape.Dim(op.Axis()) == len(op.Args) && len(op.Args) <= maxClose
}

// reshape lays out the argument with no gaps, in the memory of a result that has none either.
func (l *lowering) reshape(op *ir.Op) {
	x := op.Args[0]
	to := layOut(x.Type, 1)
	to.span = l.buffers[op.Result().ID].span
	if from := l.buffers[x.ID]; from != nil && !l.plan.isLazy(x) && slices.Equal(from.strides, to.strides) {
		l.copyBuffer(to, from)
		return
	}
	l.copyTile(to, x)
}
