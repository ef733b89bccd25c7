package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// block is the part of a product that the microkernel holds in registers.
type block struct{ rows, vectors int }

// maxBlockRows leaves a scalar register for the address of each row.
const maxBlockRows = 8

// chooseBlock returns the block that covers an m×n product in the fewest cycles.
func chooseBlock(m, n int, k ir.Kind, isa *vec.ISA) block {
	width := k.Bytes() / 4 // registers in a vector
	spare := 1             // for the element of a
	if k == ir.I32 && !isa.DotQuads {
		spare++ // and for the products, which are added apart
	}
	vectors := roundUp(n, isa.Lanes) / isa.Lanes
	best, least := block{}, 0
	for rows := min(m, maxBlockRows); rows > 0; rows-- {
		for across := 1; across <= vectors && (rows*across+across+spare)*width <= isa.Registers; across++ {
			cost := func(rows int) int {
				return vectors/across*blockCost(rows, across*width) + blockCost(rows, vectors%across*width)
			}
			if total := m/rows*cost(rows) + cost(m%rows); least == 0 || total < least {
				best, least = block{rows, across}, total
			}
		}
	}
	return best
}

// blockCost returns the time of one step along the depth, in sixteenths of a cycle. Two multiplications start in a cycle
// and take four, and two loads. Loads and the loop also take turns from a thread that shares the core, and most of all
// those that stream from the second cache.
func blockCost(rows, registers int) int {
	if rows == 0 || registers == 0 {
		return 0
	}
	return 8*max(rows*registers, rows+registers, 9) + 5*registers + 3*rows + 4
}

// microkernel emits the blocks of one dot.
type microkernel struct {
	*lowering
	packing packing
	acc     *ir.Value
	result  *buffer
	ahead   []region // fetched over the whole dot
	next    []region // fetched over each strip
}

// The steps along the depth in one trip of a block's loop. Blocks at the edges are few, and get less code.
const (
	wholeUnroll = 4
	edgeUnroll  = 2
)

// dot goes through a a strip at a time, which stays in the first cache while all panels of b stream past it.
func (l *lowering) dot(op *ir.Op) {
	p := op.Args[1].Def.Attr.(packing)
	k := microkernel{lowering: l, packing: p, acc: op.Args[2], result: l.buffers[op.Result().ID], ahead: l.regionsAhead(l.step)}
	a := l.rowsOf(op.Args[0], p.rowAxis(), p.block.rows)
	defer a.done()
	l.repeat(p.batch, 1, func(batch coord) {
		panels := l.offset(l.startOf(l.buffers[op.Args[1].ID].span), batch, p.batchBytes())
		strip := func(row coord, count int) {
			start := p.matrixAt(batch, row)
			addresses := a.from(start, count, false)
			k.next = a.stripAt(row.plus(count), count)
			l.overPanels(p, func(column coord, width int) {
				corner := (&index{coords: start}).moved(len(start)-1, column).coords
				k.multiply(addresses, l.offset(panels, column, p.panelBytes()/p.width()), corner, roundUp(width, p.lanes)/p.lanes)
			})
		}
		rest := p.m % p.block.rows
		l.repeat(p.m-rest, p.block.rows, func(row coord) { strip(row, p.block.rows) })
		if rest > 0 {
			strip(coord{n: p.m - rest}, rest)
		}
	})
}

// Working out a prefetch's address takes a dozen instructions, so a block does it once in each leg of its loop.
// A leg asks for only a few lines of a region, since more would stall it.
const (
	longestLeg  = 32
	linesPerLeg = 4
)

// leg returns how many steps along the depth a whole block takes between prefetches.
func (k microkernel) leg() int {
	p, leg := k.packing, longestLeg
	perStrip := max(p.n/p.width(), 1) * p.depth()
	limit := func(regions []region, steps int) {
		for _, r := range regions {
			for leg > wholeUnroll && steps/leg < r.rows*max(r.bytes/cacheLine/linesPerLeg, 1) {
				leg /= 2
			}
		}
	}
	limit(k.next, perStrip)
	limit(k.ahead, p.m/p.block.rows*perStrip)
	return leg
}

// prefetch emits the share of the leg that starts at a depth, of the whole block at corner.
func (k microkernel) prefetch(corner []coord, depth *ir.Value, leg int) {
	p := k.packing
	perPanel := roundUp(p.depth()/wholeUnroll*wholeUnroll, leg) / leg
	perStrip := max(p.n/p.width(), 1) * perPanel
	// after adds the trips of the blocks that come before a position.
	after := func(position coord, size, trips int, trip *ir.Value) *ir.Value {
		return k.add(k.with(ir.OpMul, k.quotient(k.number(position), size), trips), trip)
	}
	trip := after(corner[len(corner)-1], p.width(), perPanel, k.quotient(depth, leg))
	for _, r := range k.next {
		k.fetch(r, trip, perStrip)
	}
	for _, r := range k.ahead {
		k.fetch(r, after(corner[p.rowAxis()], p.block.rows, perStrip, trip), p.m/p.block.rows*perStrip)
	}
}

// places returns the addresses of a block's vectors in a buffer, row by row.
func (k microkernel) places(b *buffer, corner []coord, size block) (addresses []vec.Address) {
	start := k.addressIn(b, corner)
	for row := range size.rows {
		for v := range size.vectors {
			addresses = append(addresses, start.Plus(row*b.strides[k.packing.rowAxis()]+v*k.ISA.Lanes*b.kind.Bytes()))
		}
	}
	return addresses
}

// multiply emits the block of the result at corner, from the given rows of a and a panel of b.
func (k microkernel) multiply(a []vec.Address, panel vec.Address, corner []coord, vectors int) {
	p, size := k.packing, block{len(a), vectors}
	sums := make([]*ir.Value, size.rows*size.vectors)
	if splat := k.acc.Splat(); splat != nil {
		for i := range sums {
			sums[i] = k.Splat(k.scalars[splat.ID])
		}
	} else {
		for i, at := range k.places(k.buffers[k.acc.ID], corner, size) {
			sums[i] = k.Load(k.Vector(p.kind), at, nil)
		}
	}
	unroll, leg := edgeUnroll, 0
	if size == p.block {
		unroll = wholeUnroll
		if len(k.next)+len(k.ahead) > 0 {
			leg = k.leg()
		}
	}
	looped := p.depth() / unroll * unroll
	// The address in the panel is carried along, as the last value.
	trip := func(i *ir.Value, state []*ir.Value) []*ir.Value {
		if leg == unroll {
			k.prefetch(corner, i, leg)
		}
		sums, row := state[:len(sums)], state[len(sums)]
		for step := range unroll {
			sums = k.accumulate(sums, a, vec.Address{Base: row, Disp: step * p.rowBytes()}, coord{i, step})
		}
		return append(sums, k.with(ir.OpAdd, row, unroll*p.rowBytes()))
	}
	body, stride := trip, max(leg, unroll)
	if leg > unroll {
		body = func(i *ir.Value, state []*ir.Value) []*ir.Value {
			k.prefetch(corner, i, leg)
			return k.loop(i, k.with(ir.OpSMin, k.with(ir.OpAdd, i, leg), looped), unroll, state, trip)
		}
	}
	if looped > 0 {
		sums = k.loop(k.long(0), k.long(looped), stride, append(sums, k.number(coord{panel.Base, panel.Disp})), body)[:len(sums)]
	}
	for step := looped; step < p.depth(); step++ {
		sums = k.accumulate(sums, a, panel.Plus(step*p.rowBytes()), coord{n: step})
	}
	for i, at := range k.places(k.result, corner, size) {
		k.Store(at, sums[i], nil)
	}
}

// accumulate returns sums plus the outer product at one depth, where the panel has the given row.
func (k microkernel) accumulate(sums []*ir.Value, a []vec.Address, row vec.Address, depth coord) []*ir.Value {
	p, sums := k.packing, slices.Clone(sums)
	b := make([]*ir.Value, len(sums)/len(a))
	for v := range b {
		b[v] = k.Load(k.Vector(p.kind), row.Plus(v*p.lanes*p.kind.Bytes()), nil)
	}
	for i, start := range a {
		x := k.Splat(k.Load(ir.Scalar(p.kind), indexed(start, depth, p.kind.Bytes()), nil))
		for v, y := range b {
			sum := &sums[i*len(b)+v]
			switch p.group {
			case 1:
				*sum = k.Arith(ir.OpFMA, x, y, *sum)
			case 2:
				*sum = k.DotPairs(*sum, x, y)
			default:
				*sum = k.DotQuads(*sum, y, x)
			}
		}
	}
	return sums
}
