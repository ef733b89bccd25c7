package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Values pass in and out of blocks in two ways: a single element as a scalar of the vector IR's own control flow, and
// a tile in a buffer. A list of such buffers has a nil for each scalar.

func (l *lowering) newBuffers(values []*ir.Value) []*buffer {
	buffers := make([]*buffer, len(values))
	for i, v := range values {
		if !isSingle(v) {
			buffers[i] = l.newBuffer(v.Type)
		}
	}
	return buffers
}

func (l *lowering) buffersOf(values []*ir.Value) []*buffer {
	buffers := make([]*buffer, len(values))
	for i, v := range values {
		buffers[i] = l.buffers[v.ID]
	}
	return buffers
}

// bind says where values are.
func (l *lowering) bind(values []*ir.Value, scalars []*ir.Value, buffers []*buffer) {
	for i, v := range values {
		if l.buffers[v.ID] = buffers[i]; buffers[i] == nil {
			l.scalars[v.ID], scalars = scalars[0], scalars[1:]
		}
	}
}

// enter copies the tiles among a loop's first values to their buffers, and returns the scalars.
func (l *lowering) enter(values []*ir.Value, buffers []*buffer) (scalars []*ir.Value) {
	for i, v := range values {
		if buffers[i] == nil {
			scalars = append(scalars, l.scalars[v.ID])
		} else {
			l.copyTile(buffers[i], v)
		}
	}
	return scalars
}

// inner emits a block whose parameters are in from and whose yields go to to, and returns the scalars among those.
func (l *lowering) inner(seq *sequence, scalars []*ir.Value, from, to []*buffer) []*ir.Value {
	return l.within(false, func() []*ir.Value {
		l.bind(seq.block.Params, scalars, from)
		return l.sequence(seq, to)
	})
}

func (l *lowering) control(s *step) {
	op := s.ops[0]
	results := l.buffersOf(op.Results)
	var scalars []*ir.Value
	if outer := l.loops; op.Code != ir.OpIf {
		l.loops = append(l.loops, op)
		defer func() { l.loops = outer }()
	}
	switch op.Code {
	case ir.OpIf:
		scalars = l.If(l.scalars[op.Args[0].ID],
			func() []*ir.Value { return l.inner(s.blocks[0], nil, nil, results) },
			func() []*ir.Value { return l.inner(s.blocks[1], nil, nil, results) })
	case ir.OpFor:
		bounds := l.enter(op.Args[:3], make([]*buffer, 3))
		scalars = l.For(bounds[0], bounds[1], bounds[2], l.enter(op.Init(), results), func(i *ir.Value, carried []*ir.Value) []*ir.Value {
			l.Poll()
			return l.inner(s.blocks[0], append([]*ir.Value{i}, carried...), append([]*buffer{nil}, results...), results)
		})
	case ir.OpWhile:
		carried := l.newBuffers(op.Args)
		scalars = l.While(l.enter(op.Args, carried),
			func(params []*ir.Value) []*ir.Value {
				l.Poll()
				return l.inner(s.blocks[0], params, carried, append([]*buffer{nil}, results...))
			},
			func(params []*ir.Value) []*ir.Value { return l.inner(s.blocks[1], params, results, carried) })
		l.releaseAll(carried)
	}
	l.bind(op.Results, scalars, results)
}

func (l *lowering) releaseAll(buffers []*buffer) {
	for _, b := range buffers {
		if b != nil {
			l.arena.release(b.span)
		}
	}
}

// yield moves what a block yields to the given buffers, all as if at once, and returns the scalars.
func (l *lowering) yield(values []*ir.Value, to []*buffer) (scalars []*ir.Value) {
	from := l.buffersOf(values)
	var spares []*buffer
	for i, b := range from {
		if j := slices.Index(to, b); b != nil && j >= 0 && j < i && from[j] != b {
			from[i] = l.allocate(&buffer{span: span{0, b.end - b.start}, kind: b.kind, strides: b.strides, padded: b.padded})
			l.copyBuffer(from[i], b)
			spares = append(spares, from[i])
		}
	}
	for i, v := range values {
		switch {
		case to[i] == nil:
			scalars = append(scalars, l.scalars[v.ID])
		case from[i] == to[i]:
		case slices.Equal(from[i].strides, to[i].strides):
			l.copyBuffer(to[i], from[i])
		default:
			l.step = &step{}
			l.serial++
			l.copyTile(to[i], v)
		}
	}
	l.releaseAll(spares)
	return scalars
}

// copyBuffer copies between buffers of one layout, as far as the shorter goes.
func (l *lowering) copyBuffer(to, from *buffer) {
	l.repeat(min(to.end-to.start, from.end-from.start), l.ISA.Bytes(), func(i coord) {
		l.Store(indexed(l.startOf(to.span), i, 1), l.Load(l.Vector(ir.I32), indexed(l.startOf(from.span), i, 1), nil), nil)
	})
}
