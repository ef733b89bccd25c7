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
	Plain    bool // the scores are only scaled, and masked by their places
}

// AttentionPlan takes BM queries of BG heads, and BN keys at a time, of one of Parts parts. BK and BV cover the sizes of
// the heads.
type AttentionPlan struct {
	Plan
	BG, BV int
	Band   int // how many rows of programs, one for BG heads, should run together to find their keys in the cache

	OneLoop bool // a masked tile should share the loop of the others
}

// cacheShare is the bytes of the L2 cache that a unit can count on.
const cacheShare = 128 << 10

// briefSteps is so few that a small program gains by staying for several tasks, and loading the next one's first tiles early.
const briefSteps = 12

// Attention returns the plan for a.
func (m Machine) Attention(a Attention) AttentionPlan {
	a.Heads, a.Group, a.Queries, a.Keys = max(a.Heads, 1), max(a.Group, 1), max(a.Queries, 1), max(a.Keys, 1)
	if a.Seen <= 0 || a.Seen > a.Keys {
		a.Seen = a.Keys
	}
	p := AttentionPlan{BV: headTile(a.ValueSize)}
	p.Plan = remembered(m, a, func() Plan {
		return m.ranked(func(offer func(Plan, float64)) { m.offerAttention(a, offer) })
	})
	fast := m.Producer && a.Plain && a.Bytes == 2 && !a.Gathered
	p.OneLoop = fast && (p.BM < 64 || p.BK+p.BV <= 256) // a larger head leaves no registers to overlap two steps
	brief := fast && p.BM == 64 && p.BN == 64 && p.BK == 64 && p.BV == 64 && a.Seen == a.Keys && a.Keys <= briefSteps*p.BN
	p.BG, p.BM = a.cut(p.BM)
	p.Band = max(m.Units*cacheShare/(a.Keys*(p.BK+p.BV)*a.Bytes), 1) * cdiv(a.Group, p.BG)
	m.share(&p, a.Heads*cdiv(a.Group, p.BG), cdiv(a.Queries, p.BM)*p.Parts, cdiv(a.Keys, p.BN), a.triangular() && p.Parts == 1)
	if places := mostTogether * m.Units; brief && p.Programs >= 2*places {
		p.Programs = places
	}
	return p
}

// triangular reports whether queries see about half of the keys, as under a causal mask.
func (a Attention) triangular() bool { return 3*a.Seen >= a.Keys && 3*a.Seen <= 2*a.Keys }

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
		rows, keys = a.sidesOnCPU()
	case m.Producer && a.Bytes == 2 && !a.Gathered:
		rows, keys = []int{16, 32, 64, 128}, []int{16, 32, 64, 128}
		least = 64       // which a warp group's instruction takes
		if d+dv <= 128 { // small heads gain most from several programs on a unit
			rows = rows[:3]
		}
		if d+dv <= 128 && a.Keys <= 1024 && a.Queries >= least { // and from still more, if each has few steps
			keys = keys[:3]
		}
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
			heads, queries := a.cut(bm)
			programs, steps := a.Heads*cdiv(a.Group, heads)*cdiv(a.Queries, queries), cdiv(a.Keys, bn)
			for _, waves := range []int{0, 1, 2, 3, 4} {
				t.Parts = cdiv(steps, cdiv(steps, max(waves*m.Units/programs, 1)))
				t.Programs = programs * t.Parts
				oneWave := 4*t.Programs >= 3*m.Units && t.Programs <= 2*m.Units
				t.Stages = 0
				if m.Producer && a.Bytes == 2 && (bm >= 64 || !a.Gathered && bn >= 64 && oneWave) {
					t.Stages = 2 // more keys in flight would only delay the first step
				}
				if t.Parts == 1 || !a.Unsplit {
					offer(t, m.attentionCost(a, t))
				}
			}
		}
	}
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
	if !m.GPU() {
		return m.attentionCycles(a, t)
	}
	bm, bn, width := float64(t.BM), float64(t.BN), float64(t.BK+headTile(a.ValueSize))
	waves, steps := m.load(a, t)
	// A warp group's softmax is hidden only by the dots of others.
	groups, multiply := m.groups(a, t, waves), 2*bm*bn*width/m.flopRate(a.Bytes, false)*0.7
	if t.BM < 64 && m.Producer {
		multiply *= 5.5
	}
	step := max(multiply+bm*bn*(0.034+0.055/(groups*groups))+470/groups*max(bm/64, 1), bn*width*float64(a.Bytes)/keyRate)
	if a.Page%t.BN != 0 {
		step *= 1.2
	}
	bytes := float64(a.Heads) * float64(a.Seen+a.Group*a.Queries) * width * float64(a.Bytes)
	cost := overlapped(waves*(steps*step+2900/groups+bm*width/12), bytes/memoryRate/float64(m.Units))
	if t.Parts > 1 {
		cost += launchCycles + bm*width*float64(t.Programs)/partialRate/float64(m.Units)/4
	}
	return cost
}

// keyRate is the bytes of keys and values that a unit takes in a cycle.
const keyRate = 42.0

// groups returns how many warp groups run together on a unit that has so many tasks.
func (m Machine) groups(a Attention, t Plan, tasks float64) float64 {
	if t.Warps == 8 {
		return 2
	}
	most := 2 // by their registers
	if t.BM == 64 && t.BK+t.BN <= 128 {
		most = mostTogether
	}
	shared := (t.BM*Cover(t.BK)+2*t.BN*(Cover(t.BK)+Cover(a.ValueSize)))*a.Bytes + 10<<10
	return max(min(float64(min(most, m.Shared/shared)), tasks), 1)
}

// share chooses the band and the grid for rows of so many tasks. A unit with room for just one program is best given just one,
// whose producer loads the next operands while the last results are stored. But under a causal mask the tasks of a row get
// shorter and shorter, from so many steps down, and only some bands share them evenly.
func (m Machine) share(p *AttentionPlan, rows, each, steps int, uneven bool) {
	p.Programs, p.Band = rows*each, max(min(p.Band, rows), 1)
	if !m.Producer || p.Warps != 8 || p.Programs <= m.Units {
		return
	}
	if !uneven || p.Programs > 64*m.Units {
		p.Programs = m.Units
		return
	}
	const restart = 0.8 // steps that a new program loses
	length := func(task int) float64 { return 1 + float64(steps*(each-task))/float64(each) }
	best := max(float64(p.Programs)*(length(each/2)+restart)/float64(m.Units), length(0)) * 1.02
	least, most := cdiv(p.Band, 2), min(2*p.Band, rows)
	for band := most; band >= least; band -= cdiv(most-least+1, 16) {
		loads := make([]float64, m.Units)
		for id := range rows * each { // as template.Share and tl.Swizzle deal them
			unit, first := id%m.Units, id/(band*each)*band
			if id/m.Units%2 == 1 {
				unit = m.Units - 1 - unit
			}
			loads[unit] += length(id % (band * each) / min(rows-first, band))
		}
		if longest := slices.Max(loads); longest < best {
			best, p.Band, p.Programs = longest, band, m.Units
		}
	}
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
	keys, wide := Plan{BM: 64, BN: 64, BK: d}, false
	switch {
	case !m.GPU():
		keys.BM, keys.BN = a.backwardOnCPU()
	case m.Producer && a.Bytes == 2 && !a.Gathered && width <= 256:
		keys.BN, keys.Warps = 128, 8
	case m.Producer && a.Bytes == 2 && !a.Gathered && width <= 512:
		keys.Warps, keys.Stages, wide = 8, 2, true // each warp group has registers for half of the two sums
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
	if wide {
		queries.BM, queries.BN, queries.Stages = 128, 32, 3
	}
	small := func() { keys.BN, keys.Warps, keys.Stages = 64, 4, 2 } // several such programs fill a unit better
	if keys.Warps == 8 && width <= 128 {
		small()
	}
	keys.Parts = m.groupParts(a, keys)
	enough := 5 * m.Units / 2
	if a.triangular() { // a long task and a short one fill a unit
		enough = 7 * m.Units / 4
	}
	if keys.Warps == 8 && !wide && keys.Parts == 1 && a.Heads*cdiv(a.Keys, keys.BN) < enough {
		small()
	}

	// A band of heads should find in the cache the so many rows that each goes through.
	finish := func(t Plan, rows int) AttentionPlan {
		t.BM, t.BN = min(t.BM, max(Cover(a.Queries), 16)), min(t.BN, max(Cover(a.Keys), 16))
		return AttentionPlan{Plan: t, BG: 1, BV: dv, Band: m.Units * cacheShare / max(rows*width*a.Bytes, 1)}
	}
	p := BackwardPlan{Keys: finish(keys, a.Group/keys.Parts*a.Queries), Queries: finish(queries, a.Keys)}
	m.share(&p.Keys, a.Heads*keys.Parts, cdiv(a.Keys, p.Keys.BN), a.Group/keys.Parts*cdiv(a.Queries, p.Keys.BM), a.triangular())
	m.share(&p.Queries, a.Heads*a.Group, cdiv(a.Queries, p.Queries.BM), cdiv(a.Keys, p.Queries.BN), a.triangular())
	if m.GPU() && a.triangular() {
		m.widen(&p.Keys, a.Heads*keys.Parts, cdiv(a.Keys, p.Keys.BN))
	}
	if !m.GPU() && 5*cdiv(a.Heads, m.Units)*m.Units < 7*a.Heads {
		p.Alone, p.Keys.Programs = true, a.Heads
	}
	return p
}

// groupParts returns into how many equal parts to cut a group of heads, so that there are enough tasks of keys for a GPU. Under
// a causal mask each unit needs two, a long and a short one. A short task would not repay the sum of the parts.
func (m Machine) groupParts(a Attention, keys Plan) int {
	const leastSteps = 8
	parts, enough := 1, 7*m.Units/8
	if a.triangular() {
		enough *= 2
	}
	for more := 2; more <= a.Group && m.GPU() && a.Heads*cdiv(a.Keys, keys.BN)*parts < enough; more++ {
		if a.Group%more == 0 && a.Group/more*cdiv(a.Queries, keys.BM) >= leastSteps {
			parts = more
		}
	}
	return parts
}
