package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/coop"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// cooperativeDot multiplies matrices whose layout only the driver knows, so they all come from shared memory.
func cooperativeDot(e *emitter, op *ir.Op, d *plan.Dot, acc tile.Distributed) tile.Distributed {
	c, accumulator := layout.MatrixOf(op.Result()), coop.NewAccumulator(acc, d.Matrix)
	sums := accumulator.Pack(e.Builder, acc)
	a, b := coop.NewOperand(e.planned(op.Args[0]), thread.RoleA), coop.NewOperand(e.planned(op.Args[1]), thread.RoleB)
	buffer := e.Claim(a.Bytes+b.Bytes, coop.Alignment)
	second := e.AddImm(buffer, a.Bytes)
	left := a.Write(e.Builder, buffer, d.Product, c.Operand(d.Acc, a.Matrix, 0).Warps)
	right := b.Write(e.Builder, second, d.Product, c.Operand(d.Acc, b.Matrix, 1).Warps)
	e.Sync()
	if e.Preheader() != nil {
		sinkLoads(e.Block)
	}
	multiply := func(step *ir.Value, sums []*ir.Value) []*ir.Value {
		x, y := left(step), right(step)
		for i, first := range accumulator.Firsts() {
			batch, row, col := c.Split(first)
			sums[i] = e.CooperativeMMA(d.Product, x(a.Index(batch, row, 0)), y(b.Index(batch, 0, col)), sums[i])
		}
		return sums
	}
	if steps := (plan.Depth(op) + d.K - 1) / d.K; d.Step < plan.Depth(op) {
		sums = e.For(e.I32(0), e.I32(steps), e.I32(1), sums, multiply)
	} else {
		for step := range steps {
			sums = multiply(e.I32(step), sums)
		}
	}
	e.Release(buffer)
	return accumulator.Unpack(e.Builder, sums)
}

// sinkLoads moves the loads that the block's last op, a barrier, does not wait for to just after it. Those that run an
// iteration ahead then fill the registers which staging has just emptied, and are in flight during the products.
func sinkLoads(block *ir.Block) {
	stays := func(op *ir.Op) bool {
		in, _ := op.Attr.(thread.Intrinsic)
		return len(op.Blocks) == 0 && op.Effects() != 0 && (in.Code != thread.Load || !in.Has(thread.ReadOnly))
	}
	var early, late []*ir.Op
	needed := map[*ir.Value]bool{}
	for _, op := range slices.Backward(block.Ops) {
		if !stays(op) && !op.Contains(stays) && !slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return needed[v] }) {
			late = append(late, op)
			continue
		}
		early = append(early, op)
		for _, v := range op.Inputs() {
			needed[v] = true
		}
	}
	block.Ops = slices.Concat(late, early)
	slices.Reverse(block.Ops)
}
