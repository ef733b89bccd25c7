package tiling

// Product is a batch of products of an M×K and a K×N matrix, as template.Product runs them.
type Product struct {
	Batches, M, N, K int
	Bytes            int  // of an operand's element
	Fast             bool // operands of four bytes may use tensor cores

	Gathered bool // an operand is gathered or unaligned, so that a GPU's threads must load it themselves
	Skew     int  // if not 0, an operand's rows start only at multiples of so many bytes, which is less than a [Line]
	Rescaled bool // each step's product is scaled before it joins the sum, which takes a second accumulator
	Bits     int  // if not 0, the left operand is packed in so many bits
	Pairs    bool // the kernel can share a tile's rows between two units, which then load its right operand once
	Ways     bool // the kernel can also share a step's terms among its warps
	Bare     bool // the operands have one type, and the sums are only stored, which leaves registers for larger tiles
	Unsplit  bool // the kernel cannot split its sums

	BK            int // if not 0, the only depth that the kernel takes
	BKDivides     int // if not 0, a multiple of 16 that the depth must divide
	BNDivides     int // likewise for the columns
	PowersOfTwo   bool
	Packed        bool // the right operand is in panels, for tl.FromPanels
	RightByRows   bool // the right operand's rows are contiguous, and not its columns
	LeftByColumns bool // likewise, the left operand's columns
	ByColumns     bool // and the result's
}

// Product returns the plan for p.
func (m Machine) Product(p Product) Plan {
	return remembered(m, p, func() Plan {
		p.Batches, p.M, p.N, p.K = max(p.Batches, 1), max(p.M, 1), max(p.N, 1), max(p.K, 1)
		return m.ranked(func(offer func(Plan, float64)) {
			switch {
			case m.Producer && p.Ways && p.N <= mostVectors && p.Bytes == 2 && !p.Gathered:
				m.offerVectors(p, offer)
			case m.GPU():
				m.offerOnGPU(p, offer)
			default:
				m.offerOnCPU(p, offer)
			}
		})
	})
}

// Refit returns the plan for p that has the tile of another.
func (m Machine) Refit(p Product, tile Plan) Plan {
	best := newChoice()
	m.splits(p, tile.tile(), func(t Plan) { best.offer(m.persistent(p, t), m.costOnGPU(p, t)) })
	return best.plan
}

func (p Product) tiles(t Plan) int { return p.Batches * cdiv(p.M, t.BM) * cdiv(p.N, t.BN) }

// depths returns those of the sizes that the kernel takes.
func (p Product) depths(sizes ...int) []int {
	if p.BK > 0 {
		return []int{p.BK}
	}
	if p.Bits > 0 { // whole blocks of words
		return []int{128, 256}
	}
	return dividing(p.BKDivides, upTo(p.K, sizes...))
}

// dividing cuts each size down to its greatest divisor that also divides n.
func dividing(n int, sizes []int) []int {
	if n == 0 {
		return sizes
	}
	divisors := make([]int, len(sizes))
	for i, size := range sizes {
		for rest := n; rest != 0; {
			size, rest = rest, size%rest
		}
		divisors[i] = size
	}
	return divisors
}

// splits offers t whole, and with the tiles of its last wave cut into parts that fill that wave.
func (m Machine) splits(p Product, t Plan, offer func(Plan)) {
	tiles, steps := p.tiles(t), cdiv(p.K, t.BK)
	t.Programs, t.Whole, t.Parts, t.Short = tiles, tiles, 1, steps == 1 && !m.GPU()
	offer(t)
	places := m.Units / t.cores()
	cut, waves := tiles%places, []int{1, 2, 4}      // in halves
	if p.Bits > 0 && m.GPU() && tiles < 2*m.Units { // a unit needs several programs
		cut, waves = tiles, []int{2, 4, 6, 8}
	}
	if cut == 0 || p.Unsplit {
		return
	}
	t.Whole, t.Strip = tiles-cut, t.BN
	for m.GPU() && t.Strip%16 == 0 && (t.Strip*t.BM > 4096 || cut*t.BN/t.Strip < m.Units) {
		t.Strip = min(t.Strip/2, t.Strip&-t.Strip)
	}
	for !m.GPU() && t.Strip%16 == 0 && t.Strip > 16 && cut*t.BN/t.Strip < m.Units { // 16 sums fill a cache line
		t.Strip = min(t.Strip/2, t.Strip&-t.Strip)
	}
	t.Finishers = cut * t.BN / t.Strip
	var counts []int
	for _, halves := range waves {
		counts = append(counts, max(halves*places/2/cut, 1))
	}
	for fewer := 4; m.GPU() && fewer < counts[0]; fewer *= 2 { // which are sooner added up
		counts = append(counts, fewer)
	}
	for _, count := range counts {
		t.Parts = cdiv(steps, cdiv(steps, count)) // none is empty
		t.Programs = t.Whole + t.Partials()
		if t.Parts > 1 {
			offer(t)
		}
	}
}

// longest returns the steps and the tiles of the unit that has the most to do.
func (m Machine) longest(p Product, t Plan) (steps, tiles float64) {
	places := m.Units / t.cores()
	each, waves, partWaves := cdiv(p.K, t.BK), cdiv(t.Whole, places), cdiv(t.Partials(), places)
	return float64(waves*each + partWaves*cdiv(each, t.Parts)), float64(waves + partWaves)
}
