package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// cooperativeProduct does a dot with matrices whose layout only the driver knows. So they come from shared memory and
// go back to it, and the accumulator's layout in registers is ours to choose: each lane has a run of a row.
type cooperativeProduct struct{ warpProduct }

// cooperativeProductOf returns the first of the target's products that is no larger than the dot.
func (d device) cooperativeProductOf(op *ir.Op) (p cooperativeProduct, ok bool) {
	a, b := matrixOf(op.Args[0]), matrixOf(op.Args[1])
	i := slices.IndexFunc(d.target.Cooperative, func(p target.Product) bool {
		return p.A == op.Args[0].Type.Elem && p.B == op.Args[1].Type.Elem && p.M <= 1<<len(a.rows) && p.K <= 1<<len(a.cols) && p.N <= 1<<len(b.cols)
	})
	if i < 0 {
		return p, false
	}
	p.device, p.Product = d, d.target.Cooperative[i]
	var bases [][2]int
	for place := 1; place < p.M*p.N; place *= 2 {
		bases = append(bases, [2]int{place / p.N, place % p.N})
	}
	own := len(bases) - d.machine.Lanes
	p.FragC = target.Fragment{Elements: bases[:own], Lanes: bases[own:]}
	return p, true
}

func (p cooperativeProduct) emit(l *lowering, op *ir.Op, acc tile) tile {
	c, x := matrixOf(op.Result()), passage{p.Product, &fragments{Layout: acc.Layout, shape: acc.shape, own: len(p.FragC.Elements)}}
	sums := slices.Clone(x.enter(&l.Builder.Builder, x.real(acc)))
	tiles := []tile{l.home(op.Args[0]), l.home(op.Args[1])}
	a, b := l.stageLines(p.Product, op, thread.RoleA, tiles[0], acc.Layout), l.stageLines(p.Product, op, thread.RoleB, tiles[1], acc.Layout)
	l.barrier()
	trip := func(step *ir.Value, sums []*ir.Value) []*ir.Value {
		left, right := a.at(step), b.at(step)
		for i, first := range x.firsts() {
			batch, row, col := c.split(first)
			sums[i] = l.CooperativeMMA(p.Product, left(a.index(batch, row, 0)), right(b.index(batch, 0, col)), sums[i])
		}
		return sums
	}
	if steps := (depthOf(op) + p.K - 1) / p.K; l.target.SlowCompiler && steps > 1 {
		sums = l.For(l.I32(0), l.I32(steps), l.I32(1), sums, trip)
	} else {
		for step := range steps {
			sums = trip(l.I32(step), sums)
		}
	}
	l.release(a.buffer)
	l.release(b.buffer)
	return x.tile(l, x.leave(&l.Builder.Builder, sums))
}

// lines is an operand in shared memory. A matrix can be loaded only from lines at equal distances, so where other tiles
// are swizzled this one is padded, and the offsets of an index's bits add up.
type lines struct {
	matrix
	buffer  *buffer
	offsets []int // by bit

	// at returns what loads the matrices of one step along K, given the index of a matrix in the first.
	at func(step *ir.Value) func(first int) *ir.Value
}

func (s *lines) offset(index int) (sum int) {
	for bit, offset := range s.offsets {
		sum += index >> bit & 1 * offset
	}
	return sum
}

// start returns the address that a thread's bits give, if they stand for the listed bits of the index.
func (s *lines) start(l *lowering, threads []int) *ir.Value {
	sum := s.buffer.addr
	for i, bit := range threads {
		if bit != layout.None {
			sum = l.Arith(ir.OpAdd, sum, l.with(ir.OpMul, l.with(ir.OpAnd, l.with(ir.OpLShr, l.tid, i), 1), s.offsets[bit]))
		}
	}
	return sum
}

// stageLines writes one operand of a dot, with zeros for the padding that would be summed. The caller publishes it.
func (l *lowering) stageLines(p target.Product, op *ir.Op, role int, t tile, acc layout.Layout) *lines {
	const chunk, shortestPadded = 16, 64
	last, size := len(t.shape)-1, sizeOf(t.element())
	axis, s := max(contiguousAxis(t), last-1), &lines{matrix: matrixIn(t.shape), offsets: make([]int, t.shape.Bits())}
	along := t.shape.Axis(axis)
	stride := size << len(along)
	if stride >= shortestPadded {
		stride += chunk
	}
	for i, bit := range t.shape.Order(axis) {
		if s.offsets[bit] = size << i; i >= len(along) {
			s.offsets[bit] = stride << (i - len(along))
		}
	}
	s.buffer = l.claim(stride<<(len(s.offsets)-len(along)), chunk)

	width := 0
	for width < len(along) && size<<width < l.target.VectorBytes && slices.Contains(t.Regs, along[width]) {
		width++
	}
	own, on, places, depth := s.start(l, t.Threads()), l.threadIs(t.Copies(), 0), l.placesOf(t.shape, t.Layout), last-role
	elements := make([]*ir.Value, 1<<width)
	for reg := range t.regs {
		if first := t.Index(reg); first&layout.Mask(along[:width]) == 0 {
			for i := range elements {
				index := first | layout.Deposit(i, along[:width])
				elements[i] = l.pick(places.realAlong(index, depth), t.at(index), l.zero(t.element()))
			}
			l.StoreShared(l.plus(own, s.offset(first)), on, l.toWords(elements)...)
		}
	}

	warps := acc.Map(matrixOf(op.Result()).onto(s.matrix, role == thread.RoleA), t.shape.Bits(), false).Warps
	base, next := s.start(l, slices.Concat(slices.Repeat([]int{layout.None}, l.machine.Lanes), warps)), s.offset(p.K<<t.shape.Start(depth)&layout.Mask(t.shape.Axis(depth)))
	s.at = func(step *ir.Value) func(int) *ir.Value {
		start, loaded := l.Arith(ir.OpAdd, base, l.with(ir.OpMul, step, next)), map[int]*ir.Value{}
		return func(first int) *ir.Value {
			if loaded[first] == nil {
				loaded[first] = l.CooperativeLoad(p, role, axis != last, l.plus(start, s.offset(first)), stride)
			}
			return loaded[first]
		}
	}
	return s
}
