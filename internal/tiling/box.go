package tiling

// Box returns the sides of a template.Box of so many pixels, a power of two, that covers the given images, planes, rows and
// columns with the fewest boxes, and their number. Of equals it takes the widest.
func Box(pixels int, extent [4]int) (sides [4]int, count int) {
	for width := pixels; width >= 1; width /= 2 {
		for height := pixels / width; height >= 1; height /= 2 {
			for depth := pixels / width / height; depth >= 1; depth /= 2 {
				box, n := [4]int{pixels / width / height / depth, depth, height, width}, 1
				for axis, side := range box {
					n *= cdiv(max(extent[axis], 1), side)
				}
				if count == 0 || n < count {
					sides, count = box, n
				}
			}
		}
	}
	return sides, count
}

// Slide returns the plan for a window, so many taps wide, that slides over each channel of some planes by itself. extent is
// their height, width and channels, and BM, BN and BK are a tile's. Memory runs along the channels, or else the height.
func (m Machine) Slide(extent [3]int, planes int, byChannels bool, taps int) Plan {
	return remembered(m, [3]any{extent, planes, [2]any{byChannels, taps}}, func() Plan {
		best, sizes := newChoice(), []int{256}
		if m.GPU() {
			sizes = []int{256, 512}
		}
		if m.GPU() && byChannels { // otherwise each element is a load of its own, with its own registers
			sizes = append(sizes, 1024)
		}
		tallest := Cover(extent[0])
		if !m.GPU() && byChannels && extent[2] >= 32 { // which then reads memory in order
			tallest = 1
		}
		for _, size := range sizes {
			for _, width := range upTo(extent[1], 1, 2, 4, 7) {
				for height := 1; height <= min(tallest, size); height *= 2 {
					t := Plan{BM: height, BN: width, BK: min(size/height, Cover(extent[2]))}
					if !m.GPU() {
						t.BK = EvenChannels(extent[2], t.BK)
					}
					if !byChannels && !m.GPU() { // whose vectors run along one axis
						t.BK = 1
					}
					t.Programs = planes * cdiv(extent[0], t.BM) * cdiv(extent[1], t.BN) * cdiv(extent[2], t.BK)
					best.offer(t, m.slideCost(t, byChannels, taps))
				}
			}
		}
		return best.plan
	})
}

// EvenChannels returns how many of n channels a CPU's tile takes, if it may take so many. The vectors of a tile that overhangs are slow.
func EvenChannels(n, most int) int { return min(evenSide(n, 16, most), most, Cover(n)) }

func (m Machine) slideCost(t Plan, byChannels bool, taps int) float64 {
	run, across := float64(t.BK), float64(t.BM)
	if !byChannels {
		run, across = across, run
	}
	// A load has a cost of its own, which a long run shares out. The rows of a tile find each other's loads in the cache.
	loads, elements := float64(t.BN+2*taps-1), run*across
	each := loads*(2+32/min(run, 128)+0.5/float64(t.BM)) + float64(t.BN*taps)
	if !m.GPU() {
		return float64(cdiv(t.Programs, m.Units)) * (elements*each + 100*loads)
	}
	// A thread's loads are as wide as its share of the tile, and cost the same at any width.
	const threads, enough = 128, 2 // programs that keep a unit busy
	return float64(max(cdiv(t.Programs, m.Units), enough)) * (max(elements, threads)*each + 16*threads*loads)
}

// MostJoined is the most channels for which a CPU takes a row of a window as one run. Longer steps would gain less than it costs to
// copy the runs that start or end in the padding.
const MostJoined = 256

// Band returns how many of its rows a CPU's program takes of one of some planes, if it reads so many pixels for each.
func (m Machine) Band(rows, pixels, planes int) int {
	const mostPixels, leastPixels = 800, 200
	bands := max(cdiv(rows*pixels, mostPixels), min(cdiv(m.Units, planes), rows*pixels/leastPixels))
	return cdiv(rows, bands)
}

// GradientPlan is for the gradient of a sliding window's weights. A program takes so many Rows and Cols of the window, and one
// of Parts shares of the tiles, which have Ways times BM rows.
type GradientPlan struct {
	Plan
	Rows, Cols int
}

// SlideGradient is [Machine.Slide] for the gradient of the weights of a window of the given depth, height and width.
func (m Machine) SlideGradient(extent [3]int, planes int, byChannels bool, window [3]int) GradientPlan {
	const mostTaps, mostSums, threads = 64, 100, 128 // of a program, and of a thread
	p := GradientPlan{Rows: window[1], Cols: window[2]}
	if p.Rows*p.Cols > mostTaps {
		p.Rows = 1
	}
	if p.Cols > mostTaps {
		p.Cols = 1
	}
	if !m.GPU() {
		return m.gradientOnCPU(p, extent, planes, window)
	}
	taps := p.Rows * p.Cols
	p.Plan = remembered(m, [4]any{extent, planes, byChannels, window}, func() Plan {
		best := newChoice()
		for each := 1; each == 1 || each <= 4 && each*taps <= mostSums; each *= 2 {
			for _, shape := range [][2]int{{1, 1}, {1, 2}, {1, 4}, {1, 7}, {2, 4}, {2, 7}} {
				for height := 1; height <= min(Cover(extent[0]), each*threads); height *= 2 {
					deep, width := shape[0], shape[1]
					t := Plan{BM: height, BN: width, BK: min(each*threads/height, Cover(extent[2])), Ways: deep, Warps: 4, Stages: 1}
					tiles := max(planes*cdiv(extent[0], deep*t.BM)*cdiv(extent[1], t.BN), 1)
					blocks := cdiv(extent[2], t.BK) * window[0] * window[1] * window[2] / taps
					together := mostTogether
					if each*taps > mostSums/2 {
						together = 2
					}
					t.Parts = cdiv(tiles, cdiv(tiles, max(together*m.Units/blocks, 1)))
					t.Programs = t.Parts * blocks
					run := t.BK
					if !byChannels {
						run = t.BM / deep / deep // rows that are apart load slowly
					}
					// A load costs a few instructions at any width, and more if its run is short.
					loads := float64(deep*width + (p.Rows+deep-1)*(width+p.Cols-1))
					step := float64(each*deep*width*taps) + loads*(float64(each)*(1+32/float64(min(max(run, 1), 64)))+10+2/float64(height))
					if !byChannels && each*deep*width > 16 { // each element has an address of its own
						step *= 1.5
					}
					end := float64(12 * each * taps)
					best.offer(t, float64(cdiv(t.Programs, m.Units))*(float64(cdiv(tiles, t.Parts))*step+end)+partCycles/3*float64(t.Parts))
				}
			}
		}
		return best.plan
	})
	return p
}
