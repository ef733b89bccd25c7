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
	a, b := linesOf(l.home(op.Args[0])), linesOf(l.home(op.Args[1]))
	shared := l.claim(a.bytes+b.bytes, linesChunk)
	a.addr, b.addr = shared.addr, l.plus(shared.addr, a.bytes)
	l.stageLines(a, p.Product, op, thread.RoleA, acc.Layout)
	l.stageLines(b, p.Product, op, thread.RoleB, acc.Layout)
	if l.barrier(); l.before != nil {
		sinkLoads(l.Block)
	}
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
	l.release(shared)
	return x.tile(l, x.leave(&l.Builder.Builder, sums))
}

// skipMasks gives each load of a matrix from a view a path without masks, for a tile that lies wholly inside. With no
// asynchronous copies, the masks would take a fifth of a product's time.
func skipMasks(f *ir.Func) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpViewLoad || op.Result().Type.Shape.Rank() < 2 {
			return
		}
		offsets, sizes := op.Args[2:], op.Args[0].Def.Args[1:]
		extents := slices.Concat(slices.Repeat([]int{1}, len(offsets)-op.Result().Type.Shape.Rank()), shapeOf(op.Result()))
		inside := r.Bool(ir.Shape{}, true)
		for axis, offset := range offsets {
			last := r.Arith(ir.OpSub, sizes[axis], r.Int(offset.Type, int64(extents[axis])))
			inside = r.Arith(ir.OpAnd, inside, r.Arith(ir.OpAnd, r.Cmp(ir.Ge, offset, r.Int(offset.Type, 0)), r.Cmp(ir.Le, offset, last)))
		}
		load := func(promised ir.Attr) func() []*ir.Value {
			return func() []*ir.Value {
				return r.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: promised, Args: slices.Clone(op.Args)}, op.Result().Type)
			}
		}
		r.Replace(op, r.If(inside, load(ir.Axes(1<<len(offsets)-1)), load(op.Attr))...)
	})
}

// sinkLoads moves the loads that the block's last op, a barrier, does not wait for to just after it. Those that run a
// trip ahead then fill the registers which staging has just emptied, and are in flight during the products.
func sinkLoads(block *ir.Block) {
	stays := func(op *ir.Op) bool {
		in, _ := op.Attr.(thread.Intrinsic)
		return len(op.Blocks) == 0 && op.Effects() != 0 && (in.Code != thread.Load || !in.Has(thread.ReadOnly))
	}
	var early, late []*ir.Op
	needed := map[*ir.Value]bool{}
	for _, op := range slices.Backward(block.Ops) {
		if !stays(op) && !contains(op, stays) && !slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return needed[v] }) {
			late = append(late, op)
			continue
		}
		early = append(early, op)
		uses := op.Args
		for _, inner := range op.Blocks {
			uses = slices.Concat(uses, outerValues(inner))
		}
		for _, v := range uses {
			needed[v] = true
		}
	}
	block.Ops = slices.Concat(late, early)
	slices.Reverse(block.Ops)
}

// lines is an operand in shared memory. A matrix can be loaded only from lines at equal distances, so where other tiles
// are swizzled this one is padded, and the offsets of an index's bits add up.
type lines struct {
	matrix
	from          tile
	addr          *ir.Value
	axis          int // the contiguous one
	stride, bytes int
	offsets       []int // by bit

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
	sum := l.I32(0)
	for i, bit := range threads {
		if bit != layout.None {
			sum = l.Arith(ir.OpAdd, sum, l.with(ir.OpMul, l.with(ir.OpAnd, l.with(ir.OpLShr, l.tid, i), 1), s.offsets[bit]))
		}
	}
	return l.Arith(ir.OpAdd, sum, s.addr)
}

// Lines of some length are padded by a chunk, which puts neighbours in different banks.
const linesChunk, shortestPadded = 16, 64

// neighbouringLines returns the bits that count four lines, whichever axis those lie along. With these in one thread,
// the short lines that a warp writes at once are four apart, and the padding puts them in different banks.
func neighbouringLines(shape layout.Shape) (bits []int) {
	for axis := len(shape) - 2; axis < len(shape); axis++ {
		along := shape.Axis(axis)
		bits = append(bits, along[:min(len(along), 2)]...)
	}
	return bits
}

func linesOf(t tile) *lines {
	s := &lines{matrix: matrixIn(t.shape), from: t, axis: max(contiguousAxis(t), len(t.shape)-2), offsets: make([]int, t.shape.Bits())}
	size, along := sizeOf(t.element()), len(t.shape.Axis(s.axis))
	if s.stride = size << along; s.stride >= shortestPadded {
		s.stride += linesChunk
	}
	for i, bit := range t.shape.Order(s.axis) {
		if s.offsets[bit] = size << i; i >= along {
			s.offsets[bit] = s.stride << (i - along)
		}
	}
	s.bytes = s.stride << (len(s.offsets) - along)
	return s
}

// stageLines writes one operand of a dot, with zeros for the padding that would be summed. The caller publishes it.
func (l *lowering) stageLines(s *lines, p target.Product, op *ir.Op, role int, acc layout.Layout) {
	t := s.from
	last, size, along := len(t.shape)-1, sizeOf(t.element()), t.shape.Axis(s.axis)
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
	base := s.start(l, slices.Concat(slices.Repeat([]int{layout.None}, l.machine.Lanes), warps))
	next := s.offset(p.K << t.shape.Start(depth) & layout.Mask(t.shape.Axis(depth)))
	s.at = func(step *ir.Value) func(int) *ir.Value {
		start, loaded := l.Arith(ir.OpAdd, base, l.with(ir.OpMul, step, next)), map[int]*ir.Value{}
		return func(first int) *ir.Value {
			if loaded[first] == nil {
				loaded[first] = l.CooperativeLoad(p, role, s.axis != last, l.plus(start, s.offset(first)), s.stride)
			}
			return loaded[first]
		}
	}
}
