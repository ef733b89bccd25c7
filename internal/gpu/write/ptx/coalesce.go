package ptx

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// groups says which values share a register.
type groups struct {
	partition
	inPlace []bool // by value ID: the register may be reused after the value's last use; nil if none is
}

// partition is a union-find over value IDs.
type partition []int32

func newPartition(n int) partition {
	p := make(partition, n)
	for i := range p {
		p[i] = int32(i)
	}
	return p
}

func (p partition) leader(id int) int {
	for int(p[id]) != id {
		p[id] = p[p[id]]
		id = int(p[id])
	}
	return id
}

func (p partition) join(a, b int) { p[p.leader(b)] = int32(p.leader(a)) }

// copies are pairs of values between which the writer would put a move.
type copies [][2]*ir.Value

func (c *copies) add(to, from []*ir.Value) {
	for i, v := range from {
		if !v.Is(ir.OpConst) && v.Type.Elem != ir.I1 {
			*c = append(*c, [2]*ir.Value{to[i], v})
		}
	}
}

// coalesce puts a loop's results into the registers of its parameters, and then removes the moves round the products
// of warp groups: it merges the two ends of each move unless their lifetimes overlap, innermost needs first.
func coalesce(f *ir.Func) groups {
	g := groups{partition: newPartition(f.NumValues())}
	var tied, yielded, entering copies
	for op := range f.All() {
		switch op.Code {
		case ir.OpIntrinsic:
			tied.add(op.Results, thread.Tied(op))
		case ir.OpIf:
			yielded.add(op.Results, op.Blocks[0].Yields)
			yielded.add(op.Results, op.Blocks[1].Yields)
		case ir.OpFor:
			g.joinAll(op.Results, op.Carried())
			yielded.add(op.Results, op.Blocks[0].Yields)
			entering.add(op.Results, op.Init())
		case ir.OpWhile:
			g.joinAll(op.Results, op.Blocks[1].Params)
			yielded.add(op.Results, op.Blocks[0].Yields[1:])
			yielded.add(op.Blocks[0].Params, op.Blocks[1].Yields)
			entering.add(op.Blocks[0].Params, op.Args)
		}
	}
	if len(tied) == 0 {
		return g
	}
	moves := slices.Concat(tied, yielded, entering)
	g.inPlace = g.connected(tied, moves)
	lives := lifetimes(f, g)
	for _, move := range moves {
		a, b := g.leader(move[0].ID), g.leader(move[1].ID)
		if a != b && g.inPlace[a] && !lives[a].overlaps(lives[b]) {
			g.join(a, b)
			lives[a] = append(lives[a], lives[b]...).tidy()
		}
	}
	return g
}

func (g groups) joinAll(a, b []*ir.Value) {
	for i := range a {
		g.join(a[i].ID, b[i].ID)
	}
}

// connected returns, by ID, whether moves link a value to one of seeds.
func (g groups) connected(seeds, moves copies) []bool {
	webs, linked := slices.Clone(g.partition), make([]bool, len(g.partition))
	for _, move := range moves {
		webs.join(move[0].ID, move[1].ID)
	}
	for _, seed := range seeds {
		linked[webs.leader(seed[0].ID)] = true
	}
	for id := range linked {
		linked[id] = linked[webs.leader(id)]
	}
	return linked
}

// lifetime is the moments at which a register is taken. The nth op of the text reads at 2n and writes at 2n+1.
type lifetime []interval

// interval includes both ends.
type interval struct{ from, to int }

// tidy sorts the intervals, and merges those that touch.
func (l lifetime) tidy() lifetime {
	slices.SortFunc(l, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	merged := l[:0]
	for _, next := range l {
		if last := len(merged) - 1; last >= 0 && next.from <= merged[last].to+1 {
			merged[last].to = max(merged[last].to, next.to)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func (l lifetime) overlaps(m lifetime) bool {
	for len(l) > 0 && len(m) > 0 {
		switch {
		case l[0].to < m[0].from:
			l = l[1:]
		case m[0].to < l[0].from:
			m = m[1:]
		default:
			return true
		}
	}
	return false
}

// liveness walks a function in the order of its text.
type liveness struct {
	groups
	lives []lifetime // by leader
	born  []birth    // by value ID
	open  []openBlock
	now   int
}

type birth struct{ at, depth int }

type openBlock struct {
	owner, start int   // the moments of the op that holds the block, and of the block's beginning
	loop         bool  // whether the owner is one
	outside      []int // values from before the loop that it uses
}

// lifetimes returns the lifetime of each group of values that are updated in place. A value is not alive in the
// branch of an if that does not lead to a use of it, and one that a loop uses is alive throughout that loop.
func lifetimes(f *ir.Func, g groups) []lifetime {
	l := &liveness{groups: g, lives: make([]lifetime, f.NumValues()), born: make([]birth, f.NumValues())}
	l.block(f.Body, openBlock{}, nil)
	for id := range l.lives {
		l.lives[id] = l.lives[id].tidy()
	}
	return l.lives
}

func (l *liveness) take(id, from, to int) {
	if !l.inPlace[id] {
		return
	}
	life := &l.lives[l.leader(id)]
	if n := len(*life); n > 0 && from <= (*life)[n-1].to+1 && (*life)[n-1].from <= to+1 {
		last := &(*life)[n-1]
		last.from, last.to = min(last.from, from), max(last.to, to)
		return
	}
	*life = append(*life, interval{from, to})
}

func (l *liveness) write(values []*ir.Value, at int) {
	for _, v := range values {
		l.take(v.ID, at, at)
	}
}

func (l *liveness) define(values []*ir.Value, at int) {
	l.write(values, at)
	for _, v := range values {
		l.born[v.ID] = birth{at, len(l.open) - 1}
	}
}

func (l *liveness) use(values []*ir.Value, at int) {
	for _, v := range values {
		if !l.inPlace[v.ID] {
			continue
		}
		until, born := at, l.born[v.ID]
		for depth := len(l.open) - 1; depth > born.depth; depth-- {
			inner := &l.open[depth]
			if inner.loop {
				inner.outside = append(inner.outside, v.ID)
			}
			l.take(v.ID, inner.start, until)
			until = inner.owner
		}
		l.take(v.ID, born.at, until)
	}
}

// block walks b, whose yields are moved to receivers, and returns what it used from outside if it is a loop's.
func (l *liveness) block(b *ir.Block, open openBlock, receivers []*ir.Value) (outside []int) {
	l.now += 2
	open.start = l.now
	l.open = append(l.open, open)
	l.define(b.Params, l.now)
	for _, op := range b.Ops {
		l.now += 2
		l.op(op)
	}
	l.now += 2
	l.use(b.Yields, l.now)
	l.write(receivers, l.now+1)
	last := len(l.open) - 1
	outside, l.open = l.open[last].outside, l.open[:last]
	return outside
}

func (l *liveness) op(op *ir.Op) {
	at := l.now
	l.use(op.Args, at)
	loop := openBlock{owner: at, loop: true}
	var outside []int
	switch tied := len(thread.Tied(op)); {
	case op.Code == ir.OpIf:
		l.block(op.Blocks[0], openBlock{owner: at}, op.Results)
		l.block(op.Blocks[1], openBlock{owner: at}, op.Results)
	case op.Code == ir.OpFor:
		l.write(op.Results, at+1)
		outside = l.block(op.Blocks[0], loop, op.Results)
		l.use([]*ir.Value{op.To(), op.Step()}, l.now+1)
		l.take(op.Counter().ID, at, l.now+1)
	case op.Code == ir.OpWhile:
		test := op.Blocks[0]
		l.write(test.Params, at+1)
		outside = append(l.block(test, loop, op.Results), l.block(op.Blocks[1], loop, test.Params)...)
	case tied > 0:
		l.use(op.Args[:len(op.Args)-tied], at+1) // read after any moves into the results
	case !op.Code.IsElementwise():
		l.write(op.Results, at) // may be written before every operand is read
	}
	for _, id := range outside {
		l.take(id, at, l.now+1)
	}
	l.define(op.Results, l.now+1)
}
