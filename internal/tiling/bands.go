package tiling

import "slices"

// widen joins bands of rows whose tasks get shorter and shorter, if each task has its own program. A device starts those in
// order, so a narrow last band would start its long tasks when all else is nearly done.
func (m Machine) widen(p *AttentionPlan, rows, each int) {
	const fewWaves, worthwhile = 8, 0.95
	places := m.Units
	if p.Warps <= 4 {
		places *= 2
	}
	if p.Programs != rows*each || p.Programs > fewWaves*places {
		return
	}
	best := makespan(rows, each, p.Band, places)
	for bands := cdiv(rows, p.Band); bands > 0; bands /= 2 {
		band := cdiv(rows, bands)
		length := makespan(rows, each, band, places)
		if length < worthwhile*best {
			best, p.Band = length, band
		}
	}
}

// makespan returns when the last task ends, if each goes in the order of tl.Swizzle to the place that is free first.
func makespan(rows, each, band, places int) float64 {
	ends := make([]int, places)
	for id := range rows * each {
		first := id / (band * each) * band
		ends[slices.Index(ends, slices.Min(ends))] += each - id%(band*each)/min(rows-first, band)
	}
	return float64(slices.Max(ends))
}
