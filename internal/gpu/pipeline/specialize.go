package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/ir"
)

// Specialize splits a kernel in two:
//
//	for k { a = load(k); acc = dot(a, b, acc) }
//
// becomes
//
//	if consumer      { for k { wait until slot is full; acc = dot(read slot, b, acc); release slot } }
//	else if producer { for k { wait until slot is empty; copy load(k) to slot } }
//
// The producer is one extra thread. It goes through the same loops as the others but only starts TMA copies, as far ahead
// as the rings have room: into the next loop, or the next tile of a persistent kernel. The consumers do all the rest, and
// since they meet only at the rings, their warp groups drift apart and hide each other's waits.
func Specialize(f *ir.Func, s *schedule.Schedule) {
	source := f.TakeBody()
	b, p := ir.NewBuilder(f), s.Producer
	var rings []ring
	var values []*ir.Value
	for i, planned := range s.Rings {
		rings = append(rings, allocate(b, planned))
		values = append(values, rings[i].value)
	}
	async.Op{Code: async.Specialize, Warps: p.Warps, Registers: p.Start}.Do(b, values...)
	side := func() role {
		m := ir.Mapping{}
		m.Set(source.Body.Params, f.Body.Params)
		return role{b, s, rings, m}
	}
	start := func() cursors { return slices.Repeat([]*ir.Value{b.Int(i32, 0)}, 2*len(rings)) }
	setRegisters := func(code async.Code, n int) {
		if n > 0 {
			async.Op{Code: code, Registers: n}.Do(b)
		}
	}
	var consumers *ir.Block
	b.If(async.Op{Code: async.IsConsumer}.Value(b, ir.Scalar(ir.I1)), func() []*ir.Value {
		setRegisters(async.GrowRegisters, p.ConsumerRegisters)
		consumer{role: side()}.block(source.Body, start())
		consumers = b.Block
		return nil
	}, func() []*ir.Value {
		setRegisters(async.ShrinkRegisters, p.ProducerRegisters)
		return b.If(async.Op{Code: async.IsProducer}.Value(b, ir.Scalar(ir.I1)), func() []*ir.Value {
			producer{side()}.block(source.Body, start())
			return nil
		}, nil)
	})
	// The rare body of a kernel uses no ring, and comes last among the consumers' code, so it can have the rings' memory.
	if rare := plan.RareArm(consumers); rare != nil {
		rest := rare.Ops
		b.Block, rare.Ops = rare, nil
		defer func() { rare.Ops = append(rare.Ops, rest...) }()
	}
	for _, r := range rings {
		r.free(b)
	}
}

// cursors holds, for each ring, the next slot and its phase. Loops and ifs carry it along.
type cursors []*ir.Value

func (c cursors) slot(ring int) *ir.Value  { return c[2*ring] }
func (c cursors) phase(ring int) *ir.Value { return c[2*ring+1] }

// role copies the kernel for one side.
type role struct {
	*ir.Builder
	s     *schedule.Schedule
	rings []ring
	m     ir.Mapping
}

// ringOf returns the number of the ring that a load fills, or −1.
func (r role) ringOf(op *ir.Op) int {
	if load := r.s.Loads[op]; load != nil {
		return slices.Index(r.s.Rings, load.Ring)
	}
	return -1
}

func (r role) usesRings(op *ir.Op) bool {
	return op.Contains(func(inner *ir.Op) bool { return r.ringOf(inner) >= 0 })
}

// advanced returns the cursors after a slot of ring n.
func (r role) advanced(c cursors, n int) cursors {
	c = slices.Clone(c)
	next, wrapped := r.rings[n].next(r.Builder, c.slot(n))
	c[2*n], c[2*n+1] = next, r.Arith(ir.OpXor, c.phase(n), r.Convert(ir.OpZExt, wrapped, ir.I32))
	return c
}

// branch copies an if, with copyArm for its arms.
func (r role) branch(op *ir.Op, c cursors, copyArm func(*ir.Block, cursors) cursors) cursors {
	arm := func(block *ir.Block) func() []*ir.Value {
		return func() []*ir.Value {
			after := copyArm(block, c)
			return slices.Concat(r.m.All(block.Yields), after)
		}
	}
	all := r.If(r.m.Of(op.Args[0]), arm(op.Blocks[0]), arm(op.Blocks[1]))
	r.m.Set(op.Results, all)
	return all[len(op.Results):]
}

// loop copies a counted loop that also carries the added values, with copyBody for its body, and returns what becomes of those.
func (r role) loop(op *ir.Op, added []*ir.Value, copyBody func(added []*ir.Value) []*ir.Value) []*ir.Value {
	bounds, n := r.m.All(op.Bounds()), len(op.Results)
	all := r.For(bounds[0], bounds[1], bounds[2], slices.Concat(r.m.All(op.Init()), added), func(i *ir.Value, carried []*ir.Value) []*ir.Value {
		for place, v := range append([]*ir.Value{i}, carried[:n]...) {
			old := op.Body().Params[place]
			r.m[old], v.Name, v.Hint = v, old.Name, old.Hint
		}
		next := copyBody(carried[n:])
		return slices.Concat(r.m.All(op.Next()), next)
	})
	r.m.Set(op.Results, all)
	return all[n:]
}

type producer struct{ role }

func (p producer) block(block *ir.Block, c cursors) cursors {
	for _, op := range block.Ops {
		p.Pos = op.Pos
		switch {
		case p.ringOf(op) >= 0:
			c = p.load(op, c)
		case op.Code == ir.OpIf:
			c = p.branch(op, c, p.block)
		case op.Code == ir.OpFor:
			c = p.loop(op, c, func(c []*ir.Value) []*ir.Value { return p.block(op.Body(), c) })
		case len(op.Results) > 0 && !p.s.Unknown[op.Result()]:
			p.Copy(op, p.m)
		default:
			p.skip(op)
		}
	}
	return c
}

// skip gives zeros for what the producer cannot work out. The schedule has shown that no copy depends on them, so they are dead.
func (p producer) skip(op *ir.Op) {
	for _, v := range op.Results {
		if v.Type.Elem != ir.View {
			p.m[v] = p.Const(v.Type, 0)
		}
	}
}

// load takes a slot for the first tile of a ring, and moves on after the last.
func (p producer) load(op *ir.Op, c cursors) cursors {
	n, tile := p.ringOf(op), p.s.Loads[op].Tile
	r := p.rings[n]
	if tile == 0 {
		async.Op{Code: async.ProducerAcquire, Bytes: r.filledBytes()}.Do(p.Builder, r.value, c.slot(n), c.phase(n))
	}
	r.copy(p.Builder, c.slot(n), tile, p.Copy(op, p.m)[0])
	p.skip(op)
	if tile == len(r.Tiles)-1 {
		return p.advanced(c, n)
	}
	return c
}

type consumer struct {
	role
	chained *ir.Op      // in a loop whose dot runs on into the next iteration, the wait for it
	lagging []*ir.Value // and by ring, the slot that the dot before may still be reading, or −1
}

func (w consumer) block(block *ir.Block, c cursors) cursors {
	for place, op := range block.Ops {
		w.Pos = op.Pos
		for _, span := range w.s.Spans[block] {
			if n := slices.Index(w.s.Rings, span.Ring); place == span.First || place == span.Last && span.WaitAgain {
				async.Op{Code: async.ConsumerWait}.Do(w.Builder, w.rings[n].value, c.slot(n), c.phase(n))
			}
		}
		c = w.op(op, c)
		for _, span := range w.s.Spans[block] {
			if place == span.Last {
				c = w.release(slices.Index(w.s.Rings, span.Ring), c)
			}
		}
	}
	return c
}

// release moves on to the next slot of ring n. It gives up this one, or with a chained dot the one before.
func (w consumer) release(n int, c cursors) cursors {
	done := c.slot(n)
	if w.chained != nil {
		done, w.lagging[n] = w.lagging[n], done
	}
	async.Op{Code: async.ConsumerRelease}.Do(w.Builder, w.rings[n].value, done)
	return w.advanced(c, n)
}

func (w consumer) op(op *ir.Op, c cursors) cursors {
	switch n := w.ringOf(op); {
	case n >= 0:
		w.m[op.Result()] = w.rings[n].read(w.Builder, c.slot(n), w.s.Loads[op].Tile)
	case op == w.chained:
		w.m[op.Result()] = waitForDot(w.Builder, w.m.Of(op.Args[0]), 1)
	case !w.usesRings(op):
		w.Copy(op, w.m)
	case op.Code == ir.OpIf:
		c = w.branch(op, c, w.block)
		w.Block.Ops[len(w.Block.Ops)-1].Flags = op.Flags
	default:
		return w.pipelinedLoop(op, c)
	}
	return c
}

func (w consumer) pipelinedLoop(op *ir.Op, c cursors) cursors {
	chained := w.s.Loops[op].Chained
	var lagging []*ir.Value
	if chained != nil {
		lagging = slices.Repeat([]*ir.Value{w.Int(i32, -1)}, len(w.rings))
	}
	after := w.loop(op, slices.Concat(c, lagging), func(added []*ir.Value) []*ir.Value {
		inner := consumer{w.role, chained, slices.Clone(added[len(c):])}
		next := inner.block(op.Body(), added[:len(c)])
		return slices.Concat(next, inner.lagging)
	})
	if chained != nil {
		results := w.m.All(op.Results)
		finishChain(w.Builder, op, chained, results)
		w.m.Set(op.Results, results)
		for n, slot := range after[len(c):] {
			async.Op{Code: async.ConsumerRelease}.Do(w.Builder, w.rings[n].value, slot)
		}
	}
	return after[:len(c)]
}
