package tiling

// vectors returns the plan for a product of quantised weights with a few columns, in which the warps of a program share the terms.
func (m Machine) vectors(p Product) Plan {
	t := Plan{BM: 16, BN: Cover(p.N), BK: 1024, Ways: 4, Warps: 4, Stages: 4}
	for t.BM < 64 && (cdiv(p.M, t.BM) > 3*m.Units || t.BM < 4*t.BN) {
		t.BM, t.BK, t.Ways = 2*t.BM, t.BK/2, t.Ways/2
	}
	t.Programs = cdiv(p.M, t.BM)
	return t
}
