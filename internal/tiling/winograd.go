package tiling

// Squares returns how many squares of 2×2 outputs cover so many images, planes, rows and columns.
func Squares(extent [4]int) int {
	return extent[0] * extent[1] * cdiv(extent[2], 2) * cdiv(extent[3], 2)
}

// SuitsWinograd reports whether template.Winograd gains on a CPU. Its weights are 16/9 as large, so each must be used often.
func SuitsWinograd(extent [4]int, channels, filters int) bool {
	const leastChannels, leastSquares = 32, 32
	squares, pixels := Squares(extent), extent[0]*extent[1]*extent[2]*extent[3]
	return min(winogradStep(channels), filters) >= leastChannels && squares >= leastSquares && 3*squares <= pixels
}

// winogradStep returns the channels of a step, few enough for four tiles of transformed inputs to stay in the caches.
func winogradStep(channels int) int {
	step := max(min(channels, 256), 1)
	for channels%step != 0 {
		step--
	}
	return step
}

// Winograd returns the plan for template.Winograd, whose rows are squares.
func (m Machine) Winograd(squares, channels, filters int) Plan {
	return remembered(m, [3]int{squares, channels, filters}, func() Plan {
		best := newChoice()
		for _, bm := range upTo(squares, stepping(6, 64, 1)...) {
			for _, bn := range upTo(filters, 16, 32, 48, 64, 96, 128, 192, 256) {
				best.offer(m.WinogradWith(squares, channels, filters, Plan{BM: bm, BN: bn, BK: winogradStep(channels)}))
			}
		}
		return best.plan
	})
}

// WinogradWith returns the plan that has a given tile, and its cost.
func (m Machine) WinogradWith(squares, channels, filters int, t Plan) (Plan, float64) {
	p := Product{Batches: 1, M: squares, N: filters, K: channels, Bytes: 4, Packed: true}
	t.Programs = p.tiles(t)
	waves := float64(cdiv(t.Programs, m.Units))
	if m.Units > 1 {
		waves += straggling / 2
	}
	return t, waves * m.winogradCycles(p, t)
}

// winogradCycles is for one of the four products of a step, with its share of the transforms.
func (m Machine) winogradCycles(p Product, t Plan) float64 {
	const inputCycles, outputCycles, rowCycles = 5, 6, 12 // for a vector of each transform, and for a row of the first
	lanes := float64(m.isa().Lanes)
	transforms := float64(t.BM) * ((inputCycles*float64(t.BK)+outputCycles*float64(t.BN))/lanes + rowCycles)
	uses := 1 // of the weights, while they stay in the second cache
	if 16*p.K*t.BN*p.Bytes <= m.isa().Caches.Second/2 {
		uses = min(cdiv(p.M, t.BM), cdiv(t.Programs, m.Units))
	}
	return m.microkernel(p, t.BM, t.BN).cycles*float64(t.BK) + transforms + (fetchCycles+streamCycles/float64(uses))*lines(p.Bytes*t.BK*t.BN)
}
