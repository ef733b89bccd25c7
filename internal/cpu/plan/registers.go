package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// chooseRegisters keeps small tiles out of scratch memory in the two places where it would be on a loop's critical path:
// the tiles that an innermost loop carries, and the running values of a reduction down short rows.
func chooseRegisters(p *Plan) {
	p.Body.walk(func(b *Block) {
		for _, s := range b.Steps {
			switch {
			case s.Kind == Nest:
				holdColumns(p, s)
			case s.Ops[0].Code == ir.OpFor && isSmall(p, s.Blocks[0]):
				unrollLoop(p, s)
			}
		}
	})
}

// maxUnrolled bounds the ops on vectors in the body of a loop whose nests are written out in full.
const maxUnrolled = 320

// roomFor returns how many vectors can stay in registers beside those that arithmetic needs.
func roomFor(p *Plan) int { return p.ISA.Registers / 2 }

func vectorsOf(p *Plan, sizes []int) int {
	last := len(sizes) - 1
	return ir.ShapeOf(sizes[:last]...).Size() * RoundUp(sizes[last], p.ISA.Lanes) / p.ISA.Lanes
}

// isSmall reports whether a block has only scalar code and small nests that test no bounds.
func isSmall(p *Plan, b *Block) bool {
	ops := 0
	for _, s := range b.Steps {
		switch {
		case s.Kind == Scalar:
		case s.Kind != Nest || s.Loop.Form != Plain || vectorsOf(p, s.Sizes) > roomFor(p):
			return false
		default:
			ops += s.work.ops * vectorsOf(p, s.Sizes)
		}
	}
	return 0 < ops && ops <= maxUnrolled
}

// unrollLoop writes out the nests of a loop in full. Every vector then has a fixed place, which can be a register.
func unrollLoop(p *Plan, loop *Step) {
	body, op := loop.Blocks[0], loop.Ops[0]
	loop.Unrolled = true
	for _, s := range body.Steps {
		s.Unrolled, s.Loop.Straight = s.Kind == Nest, s.Kind == Nest
	}
	for i, next := range op.Next() {
		b := p.Of(op.Results[i]).Buffer
		copied := func(c Copy) bool { return c.To == b || p.Of(c.Value).Buffer == b }
		if b == nil || p.Of(next).Buffer != b || next.Def == nil || !next.Def.Code.IsElementwise() || slices.ContainsFunc(body.Copies, copied) {
			continue
		}
		strays := func(r read) bool { return p.Of(r.v).Buffer == b && !r.aligned }
		if !slices.ContainsFunc(body.Steps, func(s *Step) bool { return slices.ContainsFunc(s.reads, strays) }) {
			loop.Held = append(loop.Held, op.Results[i])
		}
	}
}

// holdColumns picks the reductions of a nest that go down its rows, if those are a few whole vectors.
func holdColumns(p *Plan, s *Step) {
	last := len(s.Sizes) - 1
	if last == 0 || s.Loop.Form != Plain || s.Sizes[last]%p.ISA.Lanes != 0 {
		return
	}
	for _, op := range s.Ops {
		if op.Code != ir.OpReduce || op.Args[0].Type.Shape.Stride(op.Axis()) != s.Sizes[last] {
			continue
		}
		if _, ok := IdentityOf(op); ok && (len(s.Held)+1)*s.Sizes[last]/p.ISA.Lanes <= roomFor(p) {
			s.Held, s.Loop.Straight = append(s.Held, op.Result()), true
		}
	}
	// A short row has as much scalar code as vector code, unless several share it.
	const mostOps = 96
	for rows := 4; len(s.Held) > 0 && rows > 1 && s.RowsAtOnce == 0; rows /= 2 {
		vectors := rows * s.Sizes[last] / p.ISA.Lanes
		if s.Sizes[last-1]%rows == 0 && vectors*s.work.ops <= mostOps && vectors*len(s.Held) <= roomFor(p) {
			s.RowsAtOnce = rows
		}
	}
}

// Broadcast returns the buffers of single short rows that a step with many rows reads, which it can keep in registers.
func (p *Plan) Broadcast(s *Step) map[*Buffer]bool {
	if s == nil || s.Unrolled || s.Kind != Nest && s.Kind != Rearrange {
		return nil
	}
	buffers := map[*Buffer]bool{}
	for _, r := range s.reads {
		if from := p.Of(r.v); !r.aligned && from.Step != s {
			buffers[from.Buffer] = true
		}
	}
	return buffers
}
