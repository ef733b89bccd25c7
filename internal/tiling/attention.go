package tiling

import "slices"

// Attention is a problem for template.Attention.
type Attention struct {
	Heads, Group    int // heads of keys in the whole batch, and heads of queries for each
	Queries, Keys   int
	Size, ValueSize int // of a head
	Bytes           int // of an element

	Seen     int  // how many keys a query sees on average, if not all
	Page     int  // if not 0, the keys lie in pages of so many
	Gathered bool // an operand is unaligned
	Unsplit  bool // the kernel cannot split the keys
}

// AttentionPlan takes BM queries of BG heads, and BN keys at a time, of one of Parts parts. BK and BV cover the sizes of
// the heads.
type AttentionPlan struct {
	Plan
	BG, BV int
	Band   int // how many rows of programs, one for BG heads, should run together to find their keys in the cache
}

// cacheShare is the bytes of the L2 cache that a unit can count on.
const cacheShare = 128 << 10

// Attention returns the plan for a.
func (m Machine) Attention(a Attention) AttentionPlan {
	a.Heads, a.Group, a.Queries, a.Keys = max(a.Heads, 1), max(a.Group, 1), max(a.Queries, 1), max(a.Keys, 1)
	if a.Seen <= 0 || a.Seen > a.Keys {
		a.Seen = a.Keys
	}
	p := AttentionPlan{BV: headTile(a.ValueSize)}
	p.Plan = remembered(m, a, func() Plan {
		best := newChoice()
		m.offerAttention(a, best.offer)
		return best.plan
	})
	p.BG, p.BM = a.cut(p.BM)
	p.Band = max(m.Units*cacheShare/(a.Keys*(p.BK+p.BV)*a.Bytes), 1) * cdiv(a.Group, p.BG)
	p.Band = min(p.Band, a.Heads*cdiv(a.Group, p.BG))
	return p
}

func headTile(size int) int { return cdiv(max(size, 1), 16) * 16 }

// cut shares a tile's rows between heads and queries. The heads of a group read the same keys, so they fill the rows that
// the queries would leave empty.
func (a Attention) cut(rows int) (heads, queries int) {
	heads = min(max(rows/Cover(a.Queries), 1), Cover(a.Group))
	return heads, rows / heads
}

func (m Machine) offerAttention(a Attention, offer func(Plan, float64)) {
	d, dv := headTile(a.Size), headTile(a.ValueSize)
	rows, keys, least := []int{16, 32, 64}, []int{16, 32, 64}, 1
	switch {
	case !m.GPU():
		rows, keys = []int{1, 2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128}, []int{16, 32, 48, 64, 80, 96, 112, 128}
	case m.Producer && a.Bytes == 2 && !a.Gathered:
		rows, keys = []int{16, 32, 64, 128}, []int{16, 32, 64, 128}
		least = 64 // which a warp group's instruction takes
	}
	for _, bm := range upTo(max(Cover(a.Queries)*Cover(a.Group), least), rows...) {
		for _, bn := range upTo(a.Keys, keys...) {
			t := Plan{BM: bm, BN: bn, BK: d}
			if m.GPU() {
				t.Warps = max(bm/16, 4)
				shared := (bm*Cover(d) + 2*bn*(Cover(d)+Cover(dv))) * a.Bytes
				if !m.Producer || a.Bytes > 2 {
					shared *= 2
				}
				if (shared > m.Shared*7/8 || bm*(dv+bn+bn/2) > 224*32*t.Warps) && bm*bn > 16*16 {
					continue
				}
			}
			if m.Producer && a.Bytes == 2 && bm >= 64 {
				t.Stages = 2
			}
			heads, queries := a.cut(bm)
			programs, steps := a.Heads*cdiv(a.Group, heads)*cdiv(a.Queries, queries), cdiv(a.Keys, bn)
			for _, waves := range []int{0, 1, 2, 3, 4} {
				t.Parts = cdiv(steps, cdiv(steps, max(waves*m.Units/programs, 1)))
				t.Programs = programs * t.Parts
				if t.Parts == 1 || !a.Unsplit {
					offer(m.persistentAttention(t), m.attentionCost(a, t))
				}
			}
		}
	}
}

// persistentAttention gives a unit one program if it has room for no more, so that a producer loads the next queries while
// the last results are stored.
func (m Machine) persistentAttention(t Plan) Plan {
	if m.Producer && t.Warps == 8 {
		t.Programs = min(t.Programs, m.Units)
	}
	return t
}

// load returns how many tasks the busiest unit has, and their mean number of steps.
func (m Machine) load(a Attention, t Plan) (tasks, steps float64) {
	if a.Seen <= 0 || a.Seen >= a.Keys {
		return float64(cdiv(t.Programs, m.Units)), float64(cdiv(cdiv(a.Keys, t.BN), t.Parts))
	}
	// Tasks of all lengths even out, but a mask's edge cuts through whole tiles.
	_, queries := a.cut(t.BM)
	steps = min(float64(a.Seen+max(queries, t.BN)/2)/float64(t.BN), float64(cdiv(a.Keys, t.BN))) / float64(t.Parts)
	longest := float64(min(2*a.Seen, a.Keys)) / float64(a.Seen)
	return max(float64(t.Programs)/float64(m.Units), longest), max(steps, 1)
}

func (m Machine) attentionCost(a Attention, t Plan) float64 {
	bm, bn, width := float64(t.BM), float64(t.BN), float64(t.BK+headTile(a.ValueSize))
	waves, steps := m.load(a, t)
	if !m.GPU() {
		step := bm*bn*(width+60) + loadCost*bn*width + sumCost*bm*width + stepCost
		if t.BM > maxVectors {
			step += packCost * bn * width
		} else {
			step += loadCost * bm * bn * width // each row is a pass of its own
		}
		cost := waves * (steps*step + 2*sumCost*bm*width)
		if t.Parts > 1 {
			cost += wakeCost
		}
		return cost
	}
	multiply := 2*max(bm, 32)*bn*width/m.flopRate(a.Bytes, false)*(1+8/bm+8/bn) + bm*bn/40
	step := max(multiply, bn*width*float64(a.Bytes)/cacheRate) + 250
	if a.Page%t.BN != 0 {
		step *= 1.2
	}
	cost := waves * (steps*step + 1000 + bm*width/16)
	cost = max(cost, float64(a.Heads)*float64(a.Seen)*width*float64(a.Bytes)/memoryRate/float64(m.Units)) + cost/16
	if t.Parts > 1 {
		cost += launchCycles + 4*bm*width*float64(t.Programs)/cacheRate/float64(m.Units)
	}
	return cost
}

// BackwardPlan has a plan for the programs that take keys, and one for those that take queries.
type BackwardPlan struct {
	Keys, Queries AttentionPlan

	// Alone gives a head's keys to one program, which then sums the queries' gradient too, with five dots in place of seven.
	Alone bool
}

// AttentionBackward returns the plan for the gradients of a.
func (m Machine) AttentionBackward(a Attention) BackwardPlan {
	d, dv := headTile(a.Size), headTile(a.ValueSize)
	width := Cover(d) + Cover(dv)
	keys := Plan{BM: 64, BN: 64, BK: d}
	switch {
	case !m.GPU():
		keys.BM, keys.BN = snug(a.Queries), snug(a.Keys)
	case m.Producer && a.Bytes == 2 && !a.Gathered && width <= 256:
		keys.BN, keys.Warps = 128, 8
	default:
		for keys.BN > 16 && (4*keys.BN*width*a.Bytes > m.Shared || keys.BN*width > 64*256) {
			keys.BN /= 2
		}
		keys.BM, keys.Warps = min(keys.BN, 32), 4
	}
	queries := keys
	if m.GPU() {
		queries.BM, queries.BN = keys.BN, keys.BM
	}

	// A band of heads should find in the cache the so many rows that each goes through.
	finish := func(t Plan, heads, rows int) AttentionPlan {
		t.BM, t.BN = min(t.BM, max(Cover(a.Queries), 16)), min(t.BN, max(Cover(a.Keys), 16))
		return AttentionPlan{Plan: t, BG: 1, BV: dv, Band: max(min(m.Units*cacheShare/max(rows*width*a.Bytes, 1), heads), 1)}
	}
	p := BackwardPlan{Keys: finish(keys, a.Heads, a.Group*a.Queries), Queries: finish(queries, a.Heads*a.Group, a.Keys)}
	p.Keys.Programs, p.Queries.Programs = a.Heads*cdiv(a.Keys, p.Keys.BN), a.Heads*a.Group*cdiv(a.Queries, p.Queries.BM)
	p.Keys.Plan, p.Queries.Plan = m.persistentAttention(p.Keys.Plan), m.persistentAttention(p.Queries.Plan)
	if !m.GPU() && 5*cdiv(a.Heads, m.Units)*m.Units < 7*a.Heads {
		p.Alone, p.Keys.Programs = true, a.Heads
	}
	return p
}

// snug returns the side of a CPU's tile that covers n with the least work, of which each tile adds a little.
func snug(n int) int {
	work := func(side int) int { return cdiv(n, side)*(side+4) + side/4 }
	return slices.MinFunc([]int{48, 64, 80, 96, 112}, func(a, b int) int { return work(a) - work(b) })
}
