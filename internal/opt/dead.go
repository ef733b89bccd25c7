package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// removeDead leaves only what an effect or the function's results depend on. It marks from those backwards, so a value
// that a loop carries only to compute its own next value goes too.
func removeDead(f *ir.Func) {
	l := liveness{live: make([]bool, f.NumValues()), slots: map[*ir.Value]slot{}, kept: map[*ir.Op]bool{}}
	l.markEffects(f.Body)
	l.mark(f.Body.Yields...)
	for len(l.pending) > 0 {
		last := len(l.pending) - 1
		v := l.pending[last]
		l.pending = l.pending[:last]
		l.markSources(v)
	}
	l.sweep(f.Body)
}

type liveness struct {
	live    []bool // by value ID
	pending []*ir.Value
	slots   map[*ir.Value]slot // for the results and block parameters of loops and ifs
	kept    map[*ir.Op]bool    // the loops and ifs that hold an effect
}

// slot is one of the values that a loop or an if passes along.
type slot struct {
	op      *ir.Op
	index   int
	carried bool // whether it is a parameter of a while's test, not one that the test passes on
}

func isControl(op *ir.Op) bool {
	return op.Code == ir.OpFor || op.Code == ir.OpWhile || op.Code == ir.OpIf
}

func (l *liveness) mark(values ...*ir.Value) {
	for _, v := range values {
		if !l.live[v.ID] {
			l.live[v.ID], l.pending = true, append(l.pending, v)
		}
	}
}

// markEffects marks what the block's effects use, and reports whether it has any.
func (l *liveness) markEffects(block *ir.Block) (found bool) {
	for _, op := range block.Ops {
		if !isControl(op) {
			if op.Effects()&ir.Writes != 0 {
				l.mark(op.Args...)
				found = true
			}
			continue
		}
		l.noteSlots(op)
		kept := op.Code == ir.OpWhile // it may never end, and then what follows must not run
		for _, inner := range op.Blocks {
			kept = l.markEffects(inner) || kept
		}
		if kept {
			l.kept[op], found = true, true
			l.markControl(op)
		}
	}
	return found
}

func (l *liveness) noteSlots(op *ir.Op) {
	note := func(values []*ir.Value, carried bool) {
		for i, v := range values {
			l.slots[v] = slot{op, i, carried}
		}
	}
	note(op.Results, false)
	switch op.Code {
	case ir.OpFor:
		note(op.Carried(), false)
	case ir.OpWhile:
		note(op.Blocks[0].Params, true)
		note(op.Blocks[1].Params, false)
	}
}

// markControl marks what decides which of op's blocks run.
func (l *liveness) markControl(op *ir.Op) {
	switch op.Code {
	case ir.OpFor:
		l.mark(op.Bounds()...)
	case ir.OpWhile:
		l.mark(op.Blocks[0].Yields[0])
	default:
		l.mark(op.Args[0])
	}
}

func (l *liveness) markSources(v *ir.Value) {
	if v.Def != nil && !isControl(v.Def) {
		l.mark(v.Def.Args...)
		for _, combiner := range v.Def.Blocks {
			l.mark(combiner.Yields...)
		}
		return
	}
	s, ok := l.slots[v]
	if !ok {
		return
	}
	op, i := s.op, s.index
	l.markControl(op)
	switch {
	case op.Code == ir.OpIf:
		l.mark(op.Blocks[0].Yields[i], op.Blocks[1].Yields[i])
	case op.Code == ir.OpFor:
		l.mark(op.Init()[i], op.Next()[i], op.Carried()[i], op.Results[i])
	case s.carried:
		l.mark(op.Args[i], op.Blocks[1].Yields[i])
	default:
		l.mark(op.Blocks[0].Yields[1+i], op.Blocks[1].Params[i], op.Results[i])
	}
}

func (l *liveness) isLive(v *ir.Value) bool { return l.live[v.ID] }

func (l *liveness) sweep(block *ir.Block) {
	block.Ops = slices.DeleteFunc(block.Ops, func(op *ir.Op) bool {
		if slices.ContainsFunc(op.Results, l.isLive) {
			return false
		}
		if isControl(op) {
			return !l.kept[op]
		}
		return op.Effects()&ir.Writes == 0
	})
	for _, op := range block.Ops {
		for _, inner := range op.Blocks {
			l.sweep(inner)
		}
		if isControl(op) {
			l.sweepSlots(op)
		}
	}
}

func (l *liveness) sweepSlots(op *ir.Op) {
	// keep removes from list, whose tail lines up with slots, the places of the dead slots.
	keep := func(list *[]*ir.Value, slots []*ir.Value) {
		head := len(*list) - len(slots)
		kept := slices.Clone((*list)[:head])
		for i, v := range slots {
			if l.isLive(v) {
				kept = append(kept, (*list)[head+i])
			}
		}
		*list = kept
	}
	first, last, results := op.Blocks[0], op.Blocks[len(op.Blocks)-1], op.Results
	keep(&op.Results, results)
	keep(&first.Yields, results)
	switch op.Code {
	case ir.OpIf:
		keep(&last.Yields, results)
	case ir.OpFor:
		keep(&op.Args, results)
		keep(&first.Params, results)
	default:
		keep(&last.Params, results)
		keep(&op.Args, first.Params)
		keep(&last.Yields, first.Params)
		keep(&first.Params, first.Params)
	}
}
