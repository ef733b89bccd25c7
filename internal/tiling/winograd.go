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
	const transformCost, weightCost = 8, 6 // for an element of the left operand and of the right, in multiply-adds
	return remembered(m, [3]int{squares, channels, filters}, func() Plan {
		best, p := newChoice(), Product{Batches: 1, M: squares, N: filters}
		for _, bm := range upTo(squares, stepping(6, 64, 1)...) {
			for _, bn := range upTo(filters, 16, 32, 48, 64, 96, 128, 192, 256) {
				t := Plan{BM: bm, BN: bn, BK: winogradStep(channels)}
				t.Programs = p.tiles(t)
				best.offer(t, float64(cdiv(t.Programs, m.Units)*(bm*bn+transformCost*bm+weightCost*bn)))
			}
		}
		return best.plan
	})
}
