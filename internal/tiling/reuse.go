package tiling

import "math"

// ProductLike returns the plan for p that runs the same kernel as an earlier plan for another number of rows, and its cost
// as a multiple of the best plan's. That is infinite if there is none.
func (m Machine) ProductLike(p Product, earlier Plan) (Plan, float64) {
	cost := m.costOnCPU
	if m.GPU() {
		cost = m.costOnGPU
	}
	like := newChoice()
	m.splits(p, earlier.tile(), func(t Plan) {
		if t.Parts > 1 == (earlier.Parts > 1) {
			t = m.persistent(p, t)
			t.Stages = earlier.Stages
			if t.Parts > 1 {
				t.Strip, t.Finishers = earlier.Strip, t.Finishers*t.Strip/earlier.Strip
			}
			like.offer(t, cost(p, t))
		}
	})
	return like.plan, like.cost / cost(p, m.Product(p))
}

// AttentionLike is ProductLike for attention that has no groups and is not split.
func (m Machine) AttentionLike(a Attention, earlier Plan) (Plan, float64) {
	cost := func(t Plan) float64 {
		t.Programs = a.Heads * cdiv(a.Queries, t.BM)
		return m.attentionCost(a, t)
	}
	if earlier.Parts > 1 {
		return earlier, math.Inf(1)
	}
	return earlier, cost(earlier) / cost(m.Attention(a).Plan)
}
