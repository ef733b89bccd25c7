package lower

import "github.com/tilego/tilego/internal/ir"

// forecast works out addresses before their turn, for prefetches. It may be wrong, as after the last trip of a loop.
type forecast struct {
	*lowering
	known map[*ir.Value]*ir.Value // the scalars so far, with nil for those that cannot be had yet
	later bool                    // the scalars that have been emitted may not hold
}

// present returns the forecast for the rest of the block that is being emitted.
func (l *lowering) present() forecast { return forecast{lowering: l, known: map[*ir.Value]*ir.Value{}} }

// future returns the forecast for the next trip of the innermost loop, or outside loops for the next program.
func (l *lowering) future() forecast {
	now, next := l.present(), l.present()
	next.later = true
	if len(l.loops) == 0 {
		id := l.Value(ir.OpProgramID, ir.Scalar(ir.I32), ir.Axis(0))
		// What follows the last program's memory may be unmapped, and a prefetch there is slow.
		last := l.with(ir.OpSub, l.Value(ir.OpNumPrograms, id.Type, ir.Axis(0)), 1)
		next.known[id] = l.Arith(ir.OpSMin, l.with(ir.OpAdd, id, 1), last)
		return next
	}
	loop := l.loops[len(l.loops)-1]
	if loop.Code != ir.OpFor {
		return next
	}
	body := loop.Blocks[0]
	next.known[body.Params[0]] = l.add(l.scalars[body.Params[0].ID], l.scalars[loop.Args[2].ID])
	for i, v := range body.Yields {
		if v.Type.IsScalar() && !v.Type.Elem.IsFloat() {
			next.known[body.Params[1+i]] = now.element(v, &index{})
		}
	}
	return next
}

// element returns an element of index arithmetic, or nil.
func (f forecast) element(v *ir.Value, at *index) *ir.Value {
	if !isSingle(v) {
		if !f.facts.of(v).cheap {
			return nil
		}
		return f.derive(v.Def, at)
	}
	x, seen := f.known[v]
	if seen {
		return x
	}
	if v.Def != nil && !v.Type.Elem.IsFloat() && (f.later || f.scalars[v.ID] == nil) {
		x = f.derive(v.Def, &index{})
	}
	if x == nil {
		x = f.scalars[v.ID]
	}
	f.known[v] = x
	return x
}

func (f forecast) derive(op *ir.Op, at *index) *ir.Value {
	switch {
	case op.Code == ir.OpProgramID:
		id := f.compute(op, at)[0]
		if moved := f.known[id]; moved != nil {
			return moved
		}
		return id
	case op.Code == ir.OpConst || op.Code == ir.OpIota:
		return f.compute(op, at)[0]
	case isIndexArithmetic(op):
		args := make([]*ir.Value, len(op.Args))
		for i, arg := range op.Args {
			if args[i] = f.element(arg, at); args[i] == nil {
				return nil
			}
		}
		return f.apply(op, args)
	case len(op.Results) == 1 && f.facts.of(op.Result()).reindexing != nil && op.Code != ir.OpGather:
		return f.element(op.Args[0], f.source(op, at))
	}
	return nil
}

// region is memory in rows of one length that are evenly apart.
type region struct {
	start, pitch *ir.Value
	rows, bytes  int
}

func (r region) size() int { return r.rows * r.bytes }

// regionOf returns what a line or a matrix of pointers covers, from the given row on, if its rows have no gaps.
func (f forecast) regionOf(pointers *ir.Value, row coord) (r region, ok bool) {
	sizes, size := extents(pointers.Type.Shape), pointers.Type.Pointee.Bytes()
	last := len(sizes) - 1
	if last < 0 || last > 1 || !f.facts.slope(pointers, last).is(size) {
		return r, false
	}
	rowStart := func(row coord) *ir.Value { return f.element(pointers, &index{coords: []coord{row, {}}[1-last:]}) }
	r = region{start: rowStart(row), pitch: f.long(0), rows: pointers.Type.Shape.Size() / sizes[last], bytes: sizes[last] * size}
	if r.start != nil && last > 0 {
		r.pitch = f.sub(rowStart(coord{n: 1}), rowStart(coord{}))
	}
	return r, r.start != nil
}
