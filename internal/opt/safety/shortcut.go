package safety

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// addShortcuts gives each check of a tile a scalar that holds if the tile's extremes are inside its buffer. That is
// computed before as many of the loops around the access as it can be, and then speaks for all their iterations.
func (w *checkWriter) addShortcuts() {
	w.shortcuts = map[*check]*ir.Value{}
	places := placesIn(w.f)
	before := map[*ir.Op]calculator{}
	for _, c := range w.checks {
		origin := w.origins.only(c.pointer)
		if w.open[c.op] == nil || origin == nil || !w.reports(c) || c.pointer.Type.IsScalar() {
			continue
		}
		for _, anchor := range append(slices.Clip(c.loops), c.op) {
			if before[anchor].Builder == nil {
				before[anchor] = newCalculator(w.f, &ir.Block{})
				before[anchor].Pos = anchor.Pos
			}
			s := programScope{before[anchor], w.kernel, places, anchor, c}
			p := newProver(w.kernel, s)
			p.assume(c)
			if inside := p.inside(c, w.buffers[origin]); !isFalse(inside) {
				w.shortcuts[c] = p.or(p.unreached, inside)
				break
			}
		}
	}
	if len(before) == 0 {
		return
	}
	ir.Rewrite(w.f, func(r *ir.Rewriter, op *ir.Op) {
		if c, ok := before[op]; ok {
			r.Block.Ops = append(r.Block.Ops, c.Block.Ops...)
		}
	})
}

// places says which block defines each value, and which op holds each block.
type places struct {
	values map[*ir.Value]*ir.Block
	ops    map[*ir.Op]*ir.Block
	owners map[*ir.Block]*ir.Op
}

func placesIn(f *ir.Func) places {
	p := places{map[*ir.Value]*ir.Block{}, map[*ir.Op]*ir.Block{}, map[*ir.Block]*ir.Op{}}
	p.note(f.Body)
	return p
}

func (p places) note(block *ir.Block) {
	for _, v := range block.Params {
		p.values[v] = block
	}
	for _, op := range block.Ops {
		p.ops[op] = block
		for _, v := range op.Results {
			p.values[v] = block
		}
		for _, inner := range op.Blocks {
			p.owners[inner] = op
			p.note(inner)
		}
	}
}

// encloses reports whether op is in block, at any depth.
func (p places) encloses(block *ir.Block, op *ir.Op) bool {
	for at := p.ops[op]; at != nil; at = p.ops[p.owners[at]] {
		if at == block {
			return true
		}
	}
	return false
}

// programScope writes a proof into the kernel, just before an op. It has all the scalars that are defined by then.
type programScope struct {
	calculator
	kernel *kernel
	places
	anchor *ir.Op
	check  *check
}

func (s programScope) calc() calculator            { return s.calculator }
func (s programScope) runsInside(loop *ir.Op) bool { return s.encloses(loop.Body(), s.anchor) }

// defined needs no look at the order within a block, since a proof only goes back from the check through operands.
func (s programScope) defined(v *ir.Value) bool { return s.encloses(s.values[v], s.anchor) }

func (s programScope) value(v *ir.Value) (_, sure *ir.Value) {
	if !v.Type.IsScalar() || !s.defined(v) {
		return nil, nil
	}
	return v, s.yes()
}

func (s programScope) programs(id *ir.Op) span {
	n := s.widen(s.op(id.Code, id.Result().Type, id.Attr), s.kernel.facts.Range(id.Result()))
	return span{n, n}
}

// extremes looks at a tile if that is less work than looking at the access.
func (s programScope) extremes(v *ir.Value) (span, bool) {
	pays := s.anchor != s.check.op || 8*v.Type.Shape.Size() <= s.check.pointer.Type.Shape.Size()
	if !isInteger(v) || !s.defined(v) || !pays {
		return span{}, false
	}
	within := s.kernel.facts.Range(v)
	return span{s.widen(s.ReduceAll(ir.OpSMin, v), within), s.widen(s.ReduceAll(ir.OpSMax, v), within)}, true
}
