package codegen

import (
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/tiling"
)

// History is the tiles that a model's products and attention have had, by their problems without the sizes that inputs
// mostly change. A new shape that takes one of those compiles nothing. It is safe for use by many goroutines.
type History struct {
	mu    sync.Mutex
	plans map[any][]tiling.Plan
}

// Bounds on what is worth using again.
const (
	worstReused = 2.0 // the time, as a multiple of the best plan's
	mostKnown   = 1 << 10
)

// choose returns the fastest plan that like makes of an earlier one, or else best. It notes the loss in w.
func (w *writer) choose(family any, best tiling.Plan, like func(earlier tiling.Plan) (tiling.Plan, float64)) tiling.Plan {
	h := w.History
	h.mu.Lock()
	defer h.mu.Unlock()
	chosen, ratio := best, worstReused
	if !w.Tuned {
		for _, earlier := range h.plans[family] {
			if plan, r := like(earlier); r < ratio {
				chosen, ratio = plan, r
			}
		}
	}
	if ratio < worstReused {
		w.loss = max(1-1/ratio, 0)
		return chosen
	}
	if h.plans == nil || len(h.plans) > mostKnown {
		h.plans = map[any][]tiling.Plan{}
	}
	best.Programs, best.Whole, best.Finishers, best.Parts = 0, 0, 0, min(best.Parts, 2)
	if !slices.Contains(h.plans[family], best) {
		h.plans[family] = append(h.plans[family], best)
	}
	return chosen
}

func (w *writer) planProduct(p tiling.Product) tiling.Plan {
	family := p
	family.Batches, family.M = min(p.Batches, 2), 0 // a batch has another kernel anyway
	return w.choose(family, w.Product(p), func(earlier tiling.Plan) (tiling.Plan, float64) { return w.ProductLike(p, earlier) })
}

func (w *writer) planAttention(a tiling.Attention) tiling.AttentionPlan {
	plan, family := w.Attention(a), a
	family.Heads, family.Queries, family.Keys = 0, 0, 0
	plan.Plan = w.choose(family, plan.Plan, func(earlier tiling.Plan) (tiling.Plan, float64) { return w.AttentionLike(a, earlier) })
	return plan
}
