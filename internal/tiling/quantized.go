package tiling

// mostVectors is the most columns for which the warps of a quantised product share the terms, and not the rows.
const mostVectors = 16

// offerVectors offers plans in which each warp takes its own terms of all of a program's rows. Those need no second launch.
func (m Machine) offerVectors(p Product, offer func(Plan, float64)) {
	const depth, beside = 128, 12 << 10 // a warp's terms in a step, and the bytes that a program takes beside its ring
	const inFlight = 64 << 10           // bytes of weights that keep a unit's share of memory busy; more only delay the first steps
	for _, bm := range upTo(p.M, 16, 32, 48, 64) {
		for _, warps := range []int{8, 4} {
			t := Plan{BM: bm, BN: Cover(p.N), BK: warps * depth, Ways: warps, Warps: warps, Programs: cdiv(p.M, bm)}
			each := cdiv(t.Programs, m.Units)
			together, slot := min(each, mostTogether), t.BK*(Cover(bm)*p.Bits/8+t.BN*p.Bytes)+1<<10
			room := (m.Shared/together - beside) / slot
			if room < 2 && (bm > 16 || warps > 4) || bm == 48 && warps == 4 && t.BN >= 8 { // whose padding takes too much room
				continue
			}
			t.Stages = max(min(room, cdiv(inFlight, together*t.BK*bm*p.Bits/8), 8), 2)

			terms, rate := float64(each*cdiv(p.K, t.BK)*t.BK), vectorRate
			if each > together { // the last programs have a unit to themselves
				terms *= 1 + 1.5/float64(each)
			}
			if together*warps < 8 {
				rate *= 0.65
			}
			if warps == 8 { // all of which wait for the same slot
				rate *= 0.9
			}
			load := float64(bm*p.Bits/8+t.BN*p.Bytes)/cacheRate + float64((t.BN-p.N)*p.Bytes)/vectorPaddingRate
			cost := terms*overlapped(float64(bm)/rate, load)*(1+0.1/float64(t.Stages)) + float64(each*tileCycles)
			last := float64(bm*t.BK) / rate // step, which no load hides
			offer(t, overlapped(cost, float64(p.M)*float64(p.K*p.Bits/8)/memoryRate/float64(m.Units))+last)
		}
	}
}
