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
	panels  *region  // likewise, but a line in each iteration
	next    []region // prefetched over each strip
	band    coord    // the first column of the present band
}

// corner is where a block starts.
type corner struct{ batch, row, column coord }

// The steps along the depth in one iteration of a block's loop. Blocks at the edges are few, and get less code.
const (
	wholeUnroll = 4
	edgeUnroll  = 2
)

// dot goes through the left operand a strip at a time, which stays in the L1 cache while a band of panels streams past it
// from the L2 cache.
func dot(e *evaluator, op *ir.Op) {
	p := op.Attr.(matmul.Microkernel).Packing
	k := microkernel{evaluator: e, packing: p, acc: op.Args[2], result: e.plan.Of(op.Result()).Buffer, ahead: regionsAhead(e)}
	k.panels = nextPanels(e, op)
	left := strips{e, e.step.Rows}
	switch {
	case p.ByRows && p.Transposed:
		k.innerProducts()
		return
	case p.ByRows:
		strips{e, e.step.Panels}.fillTable(p.K, func(i coord) []coord { return []coord{i, {}} })
	case p.InPlace():
		count := p.N / matmul.PanelColumns
		strips{e, e.step.Panels}.fillTable(count, func(i coord) []coord { return squeezed(count, i, coord{}) })
	}
	e.repeat(p.Batch, 1, func(batch coord) {
		strip := func(row coord, count int) {
			var rows []vec.Address
			var even evenRows
			if start := k.coordsOf(corner{batch: batch, row: row}); p.Instruction.OnTiles() {
				even = left.evenly(start, count)
			} else {
				rows = left.from(start, count, false)
			}
			k.next = k.stripRegions(row.plus(count), count)
			overBand(e.builder, p, k.band, func(column coord, width int) {
				at := corner{batch, row, column}
				panels := k.panelsAt(op.Args[1], at, width)
				if p.Instruction.OnTiles() {
					k.multiplyTiles(even, panels, at, count, width)
				} else {
					k.multiply(rows, panels, at, plan.RoundUp(width, p.Lanes)/p.Lanes)
				}
			})
		}
		rest := p.M % p.Block.Rows
		e.repeat(max(p.N-p.N%p.Width(), 1), p.Band, func(band coord) {
			k.band = band
			e.repeat(p.M-rest, p.Block.Rows, func(row coord) { strip(row, p.Block.Rows) })
			if rest > 0 {
				strip(coord{n: p.M - rest}, rest)
			}
		})
	})
}

// squeezed returns the coordinates of an element in a matrix of so many rows.
func squeezed(rows int, row, column coord) []coord {
	if rows == 1 {
		return []coord{column}
	}
	return []coord{row, column}
}

// coordsOf returns the coordinates of a corner in the sums. With a column of zero they serve for the left operand.
func (k microkernel) coordsOf(at corner) []coord {
	if k.packing.Batch > 1 {
		return []coord{at.batch, at.row, at.column}
	}
	return squeezed(k.packing.M, at.row, at.column)
}

// panelsAt returns the addresses of the panels that hold the columns of a block.
func (k microkernel) panelsAt(right *ir.Value, at corner, width int) (panels []*ir.Value) {
	p := k.packing
	if p.ByRows {
		return nil
	}
	if !p.InPlace() {
		matrix := k.offset(k.packed[right], at.batch, p.MatrixBytes())
		panel := k.offset(matrix, at.column, p.PanelBytes()/p.Width())
		return []*ir.Value{k.number(coord{panel.Base, panel.Disp})}
	}
	first := k.quotient(k.number(at.column), matmul.PanelColumns)
	for i := range width / matmul.PanelColumns {
		panels = append(panels, strips{k.evaluator, k.step.Panels}.fromTable(coord{first, i}).Base)
	}
	return panels
}

// inPanels returns the address of a column of a block, some rows past the given rows of its panels.
func (k microkernel) inPanels(panels []*ir.Value, rows, column int) vec.Address {
	p := k.packing
	return vec.Address{Base: panels[column/p.PanelWidth()], Disp: rows*p.RowBytes() + column%p.PanelWidth()*p.Instruction.Sum.Bytes()}
}

// advanced returns the addresses that are some rows further on in each panel.
func (k microkernel) advanced(panels []*ir.Value, rows int) []*ir.Value {
	return each(panels, func(row *ir.Value) *ir.Value { return k.with(ir.OpAdd, row, rows*k.packing.RowBytes()) })
}

// lookAhead prefetches what lies some way past a row of panels that are read where they lie. Such a row is a cache line.
func (k microkernel) lookAhead(panels []*ir.Value, row int) {
	p := k.packing
	if !p.InPlace() {
		return
	}
	for _, panel := range panels {
		k.Prefetch(vec.Address{Base: panel, Disp: row*p.RowBytes() + plan.PanelLookaheadBytes}, false)
	}
}

// places returns the addresses of a block's vectors in a buffer, row by row.
func (k microkernel) places(b *plan.Buffer, at corner, size matmul.Block) (addresses []vec.Address) {
	start := k.scratch.address(b, k.coordsOf(at))
	for row := range size.Rows {
		for v := range size.Vectors {
			addresses = append(addresses, start.Plus(row*b.Strides[k.packing.RowAxis()]+v*k.ISA.Lanes*b.Kind.Bytes()))
		}
	}
	return addresses
}

// firstSums returns the vectors of a block before anything is added to them.
func (k microkernel) firstSums(origin corner, size matmul.Block) (sums []*ir.Value) {
	if splat := k.acc.Splat(); splat != nil {
		return slices.Repeat([]*ir.Value{k.Splat(k.scalars[splat.ID])}, size.Rows*size.Vectors)
	}
	for _, at := range k.places(k.plan.Of(k.acc).Buffer, origin, size) {
		sums = append(sums, k.Load(k.Vector(k.packing.Instruction.Sum), at, nil))
	}
	return sums
}

// multiply emits the block of the result at a corner, from the given rows of a and panels of b.
func (k microkernel) multiply(a []vec.Address, panels []*ir.Value, origin corner, vectors int) {
	p, size := k.packing, matmul.Block{Rows: len(a), Vectors: vectors}
	sums := k.firstSums(origin, size)
	switch {
	case k.step.Rows.Source == plan.Windows:
		sums = k.walkWindows(sums, a, panels, origin, size == p.Block)
	case p.ByRows:
		sums = k.downRows(sums, a, origin, size)
	default:
		sums = k.alongRows(sums, a, panels, origin, size)
	}
	for i, at := range k.places(k.result, origin, size) {
		k.Store(at, sums[i], nil)
	}
}

// alongRows returns the sums of the block at a corner, after all of the depth.
func (k microkernel) alongRows(sums []*ir.Value, a []vec.Address, panels []*ir.Value, origin corner, size matmul.Block) []*ir.Value {
	p, vectors := k.packing, size.Vectors
	unroll, interval, accumulate := edgeUnroll, 0, k.accumulate
	inSquares := p.Instruction.Op == vec.DotSquares
	if inSquares {
		if len(a)%2 != 0 { // the last row is done twice
			a, sums = append(slices.Clone(a), a[len(a)-1]), append(sums, sums[len(sums)-vectors:]...)
		}
		unroll, accumulate, sums = wholeUnroll, k.accumulateSquares, k.swapSquares(sums, vectors)
	}
	if size == p.Block {
		unroll = wholeUnroll
		if len(k.next)+len(k.ahead) > 0 {
			interval = k.prefetchInterval()
		}
	}
	looped := p.Depth() / unroll * unroll
	parts := plan.RoundUp(looped, max(interval, 1)) / max(interval, 1)
	// The addresses in the panels are carried along, after the sums, and then any that is prefetched.
	var later paced
	if size == p.Block && looped > 0 {
		later = k.shareOfPanels(origin, looped/unroll)
	}
	iteration := func(i *ir.Value, state []*ir.Value) []*ir.Value {
		if interval == unroll {
			k.prefetch(origin, k.quotient(i, interval), parts)
		}
		sums, rows := state[:len(sums)], state[len(sums):][:len(panels)]
		for step := range unroll {
			k.lookAhead(rows, step) // a burst for the whole iteration would fill the buffers that loads need
			sums = accumulate(sums, a, rows, coord{i, step})
		}
		next := append(sums, k.advanced(rows, unroll)...)
		return append(next, later.prefetch(k.builder, state[len(next):])...)
	}
	body, stride := iteration, max(interval, unroll)
	if interval > unroll {
		body = func(i *ir.Value, state []*ir.Value) []*ir.Value {
			k.prefetch(origin, k.quotient(i, interval), parts)
			return k.loop(i, k.with(ir.OpSMin, k.with(ir.OpAdd, i, interval), looped), unroll, state, iteration)
		}
	}
	if looped > 0 {
		sums = k.loop(k.long(0), k.long(looped), stride, slices.Concat(sums, panels, later.start), body)[:len(sums)]
	}
	for step := looped; step < p.Depth(); step++ {
		sums = accumulate(sums, a, panels, coord{n: step})
	}
	if inSquares {
		sums = k.swapSquares(sums, vectors)
	}
	return sums
}

// accumulate returns sums plus the products of one row of the panels. That is depth.n rows past the given addresses.
func (k microkernel) accumulate(sums []*ir.Value, a []vec.Address, panels []*ir.Value, depth coord) []*ir.Value {
	in, sums := k.packing.Instruction, slices.Clone(sums)
	b, parts := make([]*ir.Value, len(sums)/len(a)), k.packing.Group()/in.Group()
	for part := range parts {
		for v := range b {
			b[v] = k.rightVector(k.inPanels(panels, depth.n, v*k.ISA.Lanes), part)
		}
		for i, start := range a {
			x := k.Splat(k.Load(ir.Scalar(in.Sum), indexed(start.Plus(part*in.Sum.Bytes()), depth, parts*in.Sum.Bytes()), nil))
			for v, y := range b {
				sum := &sums[i*len(b)+v]
				switch {
				case in.Op == vec.None:
					*sum = k.Arith(ir.OpFMA, x, y, *sum)
				case in.Excess != 0:
					*sum = k.Intrinsic(in.Op, x.Type, *sum, y, x)
				default:
					*sum = k.Intrinsic(in.Op, x.Type, *sum, x, y)
				}
			}
		}
	}
	return sums
}

// rightVector loads a vector of a panel for the instruction. Where its elements must be widened, it gives one part of
// each lane.
func (k microkernel) rightVector(at vec.Address, part int) *ir.Value {
	in, stored := k.packing.Instruction, k.packing.Panels
	if !k.packing.InPlace() || stored == in.Operand && in.Op != vec.DotQuads {
		return k.Load(k.Vector(in.Sum), at, nil)
	}
	lanes := k.Load(k.Vector(ir.I32), at, nil)
	switch {
	case in.Op == vec.DotQuads:
		return k.Arith(ir.OpXor, lanes, k.Const(lanes.Type, 0x80808080))
	case in.Operand == ir.I16:
		return k.WidenPair(lanes, part)
	case stored == ir.I8:
		return k.Convert(ir.OpSToF, k.with(ir.OpAShr, k.with(ir.OpShl, lanes, 24-8*part), 24), ir.F32)
	case stored == ir.F16:
		half := k.Convert(ir.OpNarrow, k.with(ir.OpLShr, lanes, 16*part), ir.I16)
		return k.Convert(ir.OpFConvert, k.Convert(ir.OpBitcast, half, ir.F16), ir.F32)
	case part == 0:
		return k.Convert(ir.OpBitcast, k.with(ir.OpShl, lanes, 16), ir.F32)
	}
	return k.Convert(ir.OpBitcast, k.with(ir.OpAnd, lanes, -1<<16), ir.F32)
}

// paced is memory that a loop prefetches as it goes, so many bytes in each iteration. The loop carries its address, if it has one.
type paced struct {
	start []*ir.Value
	pace  int
}

// prefetch emits an iteration's part, and returns the address for the next.
func (p paced) prefetch(b *builder, carried []*ir.Value) []*ir.Value {
	return each(carried, func(at *ir.Value) *ir.Value {
		for offset := 0; offset < p.pace; offset += plan.CacheLine {
			b.Prefetch(vec.Address{Base: at, Disp: offset}, true)
		}
		return b.with(ir.OpAdd, at, p.pace)
	})
}

// shareOfPanels returns a whole block's share of the next panels.
func (k microkernel) shareOfPanels(at corner, iterations int) paced {
	p, r := k.packing, k.panels
	if r == nil {
		return paced{}
	}
	strips, across := p.M/p.Block.Rows, max(p.N/p.Width(), 1)
	block := k.add(k.with(ir.OpMul, k.quotient(k.number(at.column), p.Width()), strips), k.quotient(k.number(at.row), p.Block.Rows))
	perPanel := max(strips*across/r.rows, 1)
	pace := (r.bytes + perPanel*iterations - 1) / (perPanel * iterations)
	panel := k.with(ir.OpUMin, k.quotient(block, perPanel), r.rows-1)
	start := k.add(k.add(r.start, k.Arith(ir.OpMul, panel, r.pitch)), k.with(ir.OpMul, k.with(ir.OpURem, block, perPanel), r.bytes/perPanel))
	return paced{[]*ir.Value{start}, pace}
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
	limit(k.next, p.Band/p.Width()*p.Depth())
	limit(k.ahead, p.M/p.Block.Rows*perStrip)
	return interval
}

// prefetch emits one of the perPanel shares of the whole block at a corner.
func (k microkernel) prefetch(at corner, share *ir.Value, perPanel int) {
	p := k.packing
	perStrip := max(p.N/p.Width(), 1) * perPanel
	// after adds the parts of the blocks that come before a position.
	after := func(position coord, size, parts int, part *ir.Value) *ir.Value {
		return k.add(k.with(ir.OpMul, k.quotient(k.number(position), size), parts), part)
	}
	part := after(at.column, p.Width(), perPanel, share)
	for _, r := range k.next {
		r.prefetch(k.builder, after(k.advance(at.column, k.band, -1), p.Width(), perPanel, share), p.Band/p.Width()*perPanel)
	}
	for _, r := range k.ahead {
		r.prefetch(k.builder, after(at.row, p.Block.Rows, perStrip, part), p.M/p.Block.Rows*perStrip)
	}
}
