package schedule

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// producerStages is the default with a producer, for which stages cost nothing but shared memory.
const producerStages = 6

// mostGroups is how many warp groups with accumulators a core has the registers for.
const mostGroups = 3

// leastBesideRings is the shared memory that a program takes for its mbarriers, a store and the driver.
const leastBesideRings = 10 << 10

// scratchForTwo returns the scratch space that leaves room for a second program on the core, if any does.
func scratchForTwo(f *ir.Func, c plan.Config, s *Schedule) int {
	room := c.Target.SharedPerCore/2 - s.RingBytes - stagedBytes(f)
	if 1<<c.Machine.Warps > target.GroupWarps || room < leastBesideRings {
		return maxScratch
	}
	return scratchWithin(room - minScratch)
}

// stagedBytes returns the size of the largest right operand that is worked out, and so passes through a buffer of its own.
func stagedBytes(f *ir.Func) (bytes int) {
	for op := range f.All() {
		if op.Code != ir.OpDot {
			continue
		}
		if v := layout.Untransposed(op.Args[1]); v.Def == nil || !v.Def.IsLoad() {
			bytes = max(bytes, layout.Bytes(v))
		}
	}
	return bytes
}

// Span is the ops of a block, by their places, during which the consumers read a slot of a ring.
type Span struct {
	Ring        *Ring
	First, Last int

	// WaitAgain asks for a second wait for the slot, before the last op. It always passes, but its branch keeps the assembler
	// from moving the wait for a dot up past the arithmetic that is meant to hide it.
	WaitAgain bool
}

// ringPlanner gives the loads of each dot a ring that a producer fills. Loads of the same shapes share a ring unless it is
// busy, so that the producer can run on into the next loop.
type ringPlanner struct {
	k     *kernel
	s     *Schedule
	feeds map[*ir.Op]*ir.Op
	outer map[*Ring]bool // those that are filled in loops, but in no innermost one
}

func scheduleProducer(k *kernel, s *Schedule, feeds map[*ir.Op]*ir.Op, room int) {
	reach := reachOf(k)
	for load, refused := range producerRefusals(k, feeds, reach) {
		s.Loads[load].Try(plan.TMA, refused)
	}
	s.Unknown, s.Spans = reach.unknown, map[*ir.Block][]Span{}
	p := ringPlanner{k, s, feeds, map[*Ring]bool{}}
	p.assign(k.Func.Body, nil, false)
	for loop := range k.Func.All() {
		if loop.Code != ir.OpFor {
			continue
		}
		for load := range loop.Body().All() {
			if p.usesTMA(load) && s.Loads[load].Ring.Slots == 1 {
				p.outer[s.Loads[load].Ring] = true
			}
		}
	}
	p.deepen(room)
	s.Producer = producerOf(k, k.Target.SharedPerCore/(s.RingBytes+leastBesideRings))
	for loop := range k.Func.All() {
		if loop.Code == ir.OpFor && loop.Contains(p.usesTMA) {
			s.Loops[loop] = &Loop{}
			s.Loops[loop].Chained, s.Loops[loop].Unchained = chain(k, s, loop)
		}
	}
}

func (p ringPlanner) usesTMA(op *ir.Op) bool {
	return p.s.Loads[op] != nil && p.s.Loads[op].Way == plan.TMA
}

// assign gives rings to the loads in a block and inside it, other than the rings that are busy around it.
func (p ringPlanner) assign(block *ir.Block, busy []*Ring, inLoop bool) {
	groups := p.groupsOf(block)
	own, spans := make([]*Ring, len(groups)), make([]Span, len(groups))
	for place, op := range block.Ops {
		taken := slices.Clip(busy)
		for n, group := range groups {
			if group[0] == op {
				own[n] = p.ringFor(group, slices.Concat(busy, own), inLoop)
				spans[n] = spanOf(block, group, own[n])
			}
			if own[n] != nil && place <= spans[n].Last {
				taken = append(taken, own[n])
			}
		}
		for _, inner := range op.Blocks {
			p.assign(inner, taken, inLoop || op.IsInnermostLoop())
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return slices.Index(p.s.Rings, a.Ring) - slices.Index(p.s.Rings, b.Ring) })
	p.s.Spans[block] = spans
}

// groupsOf sorts a block's loads by the dot that they feed. A tile that is also read elsewhere lives longer, and stays apart.
func (p ringPlanner) groupsOf(block *ir.Block) (groups [][]*ir.Op) {
	places := map[*ir.Op]int{}
	for _, load := range block.Ops {
		if !p.usesTMA(load) {
			continue
		}
		key := p.feeds[load]
		if p.k.Uses[load.Result().ID] > 1 {
			key = load
		}
		if _, ok := places[key]; !ok {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], load)
	}
	return groups
}

func (p ringPlanner) ringFor(loads []*ir.Op, busy []*Ring, inLoop bool) *Ring {
	r := (&Ring{Slots: 1, TMA: true}).holding(p.k, loads)
	for i, load := range loads {
		r.Tiles[i].Multicast = plan.Multicasts(p.k.Kernel, load)
	}
	p.trim(r, loads[len(loads)-1])
	alike := func(old *Ring) bool {
		return !slices.Contains(busy, old) && slices.Equal(old.Tiles, r.Tiles) && old.SlotBytes == r.SlotBytes
	}
	if n := slices.IndexFunc(p.s.Rings, alike); n >= 0 {
		r = p.s.Rings[n]
	} else {
		p.s.Rings = append(p.s.Rings, r)
	}
	if inLoop {
		r.Slots = 2
	}
	for i, load := range loads {
		p.s.Loads[load].Ring, p.s.Loads[load].Tile = r, i
	}
	return r
}

// trim cuts the padding of their last tile off the slots of r, if nothing writes or reads that.
func (p ringPlanner) trim(r *Ring, last *ir.Op) {
	t, dot, v := r.Tiles[len(r.Tiles)-1], p.feeds[last], last.Result()
	if dot == nil || t.Multicast || t.Type.Shape.Rank() != 2 || layout.Untransposed(dot.Args[1]) != v ||
		p.k.Uses[v.ID] > 1 || p.k.Uses[dot.Args[1].ID] > 1 || !plan.SkipsPadding(p.k.Config, dot) {
		return
	}
	end := t.Offset + layout.Extent(layout.ShapeOf(v), t.Axis, layout.ElementBytes(v.Type))
	r.SlotBytes = min(r.SlotBytes, layout.RoundUp(end, layout.PanelAlignment))
}

// deepen gives the rings of loops as many slots as there is room for, beside what a store may need.
func (p ringPlanner) deepen(room int) {
	k, rings := p.k, p.s.Rings
	for _, r := range rings {
		room -= r.Bytes()
	}
	half := room - k.Target.SharedBytes + k.Target.SharedPerCore/2
	if k.Stages == 0 && 1<<k.Machine.Warps <= target.GroupWarps && fitsTwice(k) && half >= maxScratch/2 {
		room = min(room, half) // a second program on the core hides the start and the end of the first
	}
	room = p.doubleOuter(room)
	stages := cmp.Or(k.Stages, producerStages)
	if k.StagesHinted && stages < dotStages { // only with what a second program on the core leaves, if one fits
		stages = dotStages
		if half >= 0 {
			room = min(room, half)
		}
	}
	for slots := 2; slots < stages; slots++ {
		for _, r := range rings {
			if r.Slots == slots && !p.outer[r] && r.SlotBytes <= room-maxScratch/2 {
				r.Slots, room = slots+1, room-r.SlotBytes
			}
		}
	}
	for _, r := range rings {
		p.s.RingBytes += r.Bytes()
	}
	p.s.Overflows = room < 0
}

// doubleOuter gives a second slot to the rings of outer loops, such as that of attention's queries, unless a core would then hold
// fewer programs. A producer that waits for such a ring cannot start on the next task. It returns the room that is left.
func (p ringPlanner) doubleOuter(room int) int {
	bytes := leastBesideRings
	for _, r := range p.s.Rings {
		bytes += r.Bytes()
	}
	programs := func(bytes int) int {
		return min(p.k.Target.SharedPerCore/bytes, mostGroups*target.GroupWarps>>p.k.Machine.Warps)
	}
	for _, r := range p.s.Rings {
		if p.outer[r] && r.SlotBytes <= room-maxScratch/2 && programs(bytes+r.SlotBytes) == programs(bytes) {
			r.Slots, room, bytes = 2, room-r.SlotBytes, bytes+r.SlotBytes
		}
	}
	return room
}

// spanOf finds the ops that read the tiles of some loads. An asynchronous dot reads them until the wait for it.
func spanOf(block *ir.Block, loads []*ir.Op, r *Ring) Span {
	inRing := func(v *ir.Value) bool {
		return slices.ContainsFunc(loads, func(load *ir.Op) bool { return readsFrom(v, load) })
	}
	span := Span{Ring: r, First: len(block.Ops)}
	for place, op := range block.Ops {
		waits := async.Is(op, async.DotWait) && op.Args[0].Is(ir.OpDot) && slices.ContainsFunc(op.Args[0].Def.Args, inRing)
		onlyMoves := len(op.Results) == 1 && inRing(op.Result())
		if waits || !onlyMoves && slices.ContainsFunc(op.Inputs(), inRing) {
			span.First, span.Last = min(span.First, place), place
		}
	}
	reduces := slices.ContainsFunc(block.Ops[span.First:span.Last+1], func(op *ir.Op) bool { return op.Code == ir.OpReduce })
	branches := span.Last > 0 && async.Is(block.Ops[span.Last-1], async.Rescale) // which serves as well
	span.WaitAgain = reduces && async.Is(block.Ops[span.Last], async.DotWait) && !branches
	return span
}
