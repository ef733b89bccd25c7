package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// microkernel emits the blocks of one dot.
type microkernel struct {
	*evaluator
	packing matmul.Packing
	acc     *ir.Value
	result  *plan.Buffer
	ahead   []region // prefetched over the whole dot
	next    []region // prefetched over each strip
}

// The steps along the depth in one iteration of a block's loop. Blocks at the edges are few, and get less code.
const (
	wholeUnroll = 4
	edgeUnroll  = 2
)

// dot goes through the left operand a strip at a time, which stays in the L1 cache while all the panels stream past it.
func dot(e *evaluator, op *ir.Op) {
	p := op.Attr.(matmul.Microkernel).Packing
	k := microkernel{evaluator: e, packing: p, acc: op.Args[2], result: e.plan.Of(op.Result()).Buffer, ahead: regionsAhead(e)}
	left := strips{e, e.step.Rows}
	e.repeat(p.Batch, 1, func(batch coord) {
		panels := e.offset(e.scratch.start(e.plan.Of(op.Args[1]).Buffer.Span), batch, p.MatrixBytes())
		strip := func(row coord, count int) {
			start := matrixAt(p, batch, row)
			addresses := left.from(start, count, false)
			k.next = k.stripRegions(row.plus(count), count)
			overPanels(e.builder, p, func(column coord, width int) {
				corner := withCoord(start, len(start)-1, column)
				k.multiply(addresses, e.offset(panels, column, p.PanelBytes()/p.Width()), corner, plan.RoundUp(width, p.Lanes)/p.Lanes)
			})
		}
		rest := p.M % p.Block.Rows
		e.repeat(p.M-rest, p.Block.Rows, func(row coord) { strip(row, p.Block.Rows) })
		if rest > 0 {
			strip(coord{n: p.M - rest}, rest)
		}
	})
}

// places returns the addresses of a block's vectors in a buffer, row by row.
func (k microkernel) places(b *plan.Buffer, corner []coord, size matmul.Block) (addresses []vec.Address) {
	start := k.scratch.address(b, corner)
	for row := range size.Rows {
		for v := range size.Vectors {
			addresses = append(addresses, start.Plus(row*b.Strides[k.packing.RowAxis()]+v*k.ISA.Lanes*b.Kind.Bytes()))
		}
	}
	return addresses
}

// multiply emits the block of the result at corner, from the given rows of a and a panel of b.
func (k microkernel) multiply(a []vec.Address, panel vec.Address, corner []coord, vectors int) {
	p, size := k.packing, matmul.Block{Rows: len(a), Vectors: vectors}
	sums := make([]*ir.Value, size.Rows*size.Vectors)
	if splat := k.acc.Splat(); splat != nil {
		for i := range sums {
			sums[i] = k.Splat(k.scalars[splat.ID])
		}
	} else {
		for i, at := range k.places(k.plan.Of(k.acc).Buffer, corner, size) {
			sums[i] = k.Load(k.Vector(p.Instruction.Sum), at, nil)
		}
	}
	unroll, interval := edgeUnroll, 0
	if size == p.Block {
		unroll = wholeUnroll
		if len(k.next)+len(k.ahead) > 0 {
			interval = k.prefetchInterval()
		}
	}
	looped := p.Depth() / unroll * unroll
	// The address in the panel is carried along, as the last value.
	iteration := func(i *ir.Value, state []*ir.Value) []*ir.Value {
		if interval == unroll {
			k.prefetch(corner, i, interval)
		}
		sums, row := state[:len(sums)], state[len(sums)]
		for step := range unroll {
			sums = k.accumulate(sums, a, vec.Address{Base: row, Disp: step * p.RowBytes()}, coord{i, step})
		}
		return append(sums, k.with(ir.OpAdd, row, unroll*p.RowBytes()))
	}
	body, stride := iteration, max(interval, unroll)
	if interval > unroll {
		body = func(i *ir.Value, state []*ir.Value) []*ir.Value {
			k.prefetch(corner, i, interval)
			return k.loop(i, k.with(ir.OpSMin, k.with(ir.OpAdd, i, interval), looped), unroll, state, iteration)
		}
	}
	if looped > 0 {
		sums = k.loop(k.long(0), k.long(looped), stride, append(sums, k.number(coord{panel.Base, panel.Disp})), body)[:len(sums)]
	}
	for step := looped; step < p.Depth(); step++ {
		sums = k.accumulate(sums, a, panel.Plus(step*p.RowBytes()), coord{n: step})
	}
	for i, at := range k.places(k.result, corner, size) {
		k.Store(at, sums[i], nil)
	}
}

// accumulate returns sums plus the outer product at one depth, where the panel has the given row.
func (k microkernel) accumulate(sums []*ir.Value, a []vec.Address, row vec.Address, depth coord) []*ir.Value {
	in, sums := k.packing.Instruction, slices.Clone(sums)
	b := make([]*ir.Value, len(sums)/len(a))
	for v := range b {
		b[v] = k.Load(k.Vector(in.Sum), row.Plus(v*k.ISA.Lanes*in.Sum.Bytes()), nil)
	}
	for i, start := range a {
		x := k.Splat(k.Load(ir.Scalar(in.Sum), indexed(start, depth, in.Sum.Bytes()), nil))
		for v, y := range b {
			sum := &sums[i*len(b)+v]
			switch {
			case in.Op == vec.None:
				*sum = k.Arith(ir.OpFMA, x, y, *sum)
			case in.UnsignedRight:
				*sum = k.Intrinsic(in.Op, x.Type, *sum, y, x)
			default:
				*sum = k.Intrinsic(in.Op, x.Type, *sum, x, y)
			}
		}
	}
	return sums
}

// stripRegions returns the memory from which some rows of the left operand are loaded.
func (k microkernel) stripRegions(row coord, count int) (regions []region) {
	for _, load := range k.step.NextStrip {
		if r, ok := regionOf(thisTime(k.evaluator), load, row); ok {
			r.rows = count
			regions = append(regions, r)
		}
	}
	return regions
}

// Working out a prefetch's address takes a dozen instructions, so a block does it only once in each interval of steps
// along the depth. It then asks for only a few cache lines of a region, since more would stall it.
const (
	maxInterval      = 32
	linesPerInterval = 4
)

// prefetchInterval returns how many steps along the depth a whole block takes between prefetches.
func (k microkernel) prefetchInterval() int {
	p, interval := k.packing, maxInterval
	perStrip := max(p.N/p.Width(), 1) * p.Depth()
	limit := func(regions []region, steps int) {
		for _, r := range regions {
			for interval > wholeUnroll && steps/interval < r.rows*max(r.bytes/plan.CacheLine/linesPerInterval, 1) {
				interval /= 2
			}
		}
	}
	limit(k.next, perStrip)
	limit(k.ahead, p.M/p.Block.Rows*perStrip)
	return interval
}

// prefetch emits the share of the interval that starts at a depth, in the whole block at corner.
func (k microkernel) prefetch(corner []coord, depth *ir.Value, interval int) {
	p := k.packing
	perPanel := plan.RoundUp(p.Depth()/wholeUnroll*wholeUnroll, interval) / interval
	perStrip := max(p.N/p.Width(), 1) * perPanel
	// after adds the parts of the blocks that come before a position.
	after := func(position coord, size, parts int, part *ir.Value) *ir.Value {
		return k.add(k.with(ir.OpMul, k.quotient(k.number(position), size), parts), part)
	}
	part := after(corner[len(corner)-1], p.Width(), perPanel, k.quotient(depth, interval))
	for _, r := range k.next {
		r.prefetch(k.builder, part, perStrip)
	}
	for _, r := range k.ahead {
		r.prefetch(k.builder, after(corner[p.RowAxis()], p.Block.Rows, perStrip, part), p.M/p.Block.Rows*perStrip)
	}
}
