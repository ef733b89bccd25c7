package prove

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Program writes proofs into a kernel, from the scalars of the program that runs them.
type Program struct {
	kernel *Kernel
	places places
	before map[*ir.Op]calculator // the code that is to go before each op
}

// NewProgram starts the proofs in k's function, which must not change until Insert.
func NewProgram(k *Kernel) *Program { return &Program{k, placesIn(k.f), map[*ir.Op]calculator{}} }

// Inside returns a scalar that holds if the extremes of an access are inside a buffer, or nil. That is computed before
// as many of the loops around the access as it can be, and then speaks for all their iterations.
func (g *Program) Inside(c *Obligation, b Buffer) *ir.Value {
	for _, anchor := range append(slices.Clip(c.Loops), c.Op) {
		if g.before[anchor].Builder == nil {
			g.before[anchor] = newCalculator(g.kernel.f, &ir.Block{})
			g.before[anchor].Pos = anchor.Pos
		}
		p := newProver(g.kernel, programScope{g.before[anchor], g.kernel, g.places, anchor, c})
		p.assume(c)
		if inside := p.inside(c, b); !isFalse(inside) {
			return p.or(p.unreached, inside)
		}
	}
	return nil
}

// Insert puts the proofs into the function.
func (g *Program) Insert() {
	if len(g.before) == 0 {
		return
	}
	ir.Rewrite(g.kernel.f, func(r *ir.Rewriter, op *ir.Op) {
		if c, ok := g.before[op]; ok {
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
	kernel *Kernel
	places
	anchor *ir.Op
	access *Obligation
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
	n := s.widen(s.op(id.Code, id.Result().Type, id.Attr), s.kernel.Facts.Range(id.Result()))
	return span{n, n}
}

// extremes looks at a tile if that is less work than looking at the access.
func (s programScope) extremes(v *ir.Value) (span, bool) {
	pays := s.anchor != s.access.Op || 8*v.Type.Shape.Size() <= s.access.Pointer.Type.Shape.Size()
	if !isInteger(v) || !s.defined(v) || !pays {
		return span{}, false
	}
	within := s.kernel.Facts.Range(v)
	return span{s.widen(s.ReduceAll(ir.OpSMin, v), within), s.widen(s.ReduceAll(ir.OpSMax, v), within)}, true
}
