package codegen

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Preparing a vector for quantised weights costs as much as multiplying it by several rows. So a matVec has just the programs that
// fill the device, and each goes through its rows a few at a time, in turns. Floats gain more from the balance of many short programs.

// warpsTogether is how many warps of such programs a unit has the registers for.
const warpsTogether = 16

// canTakeTurns reports whether nothing in k but its weights changes along both v and the columns, and no reduction needs a product.
func canTakeTurns(k *fuse.Kernel, v *index.Atom) bool {
	can := !slices.ContainsFunc(k.Stores, func(s *fuse.Store) bool { return hasAny(s.Address, v) && hasAny(s.Address, k.Columns...) })
	k.Walk(func(e *fuse.Expr) {
		if e.Kind != fuse.Reduce {
			return
		}
		terms := e.Args[0]
		if _, vector := productOf(e); vector != nil {
			terms = vector
		}
		can = can && !dependsOn(terms, v) && !contains(terms, func(inner *fuse.Expr) bool { return inner.Kind == fuse.Unpack })
	})
	return can
}

// mostTurns returns how many neighbouring threads sum their blocks in each turn. One of them keeps each turn's sum.
func mostTurns(blocks int) int { return min(blocks&-blocks, 32) }

// multiplyInTurns defines the products. The turns need no barrier, so each warp goes through them at its own pace.
func (m *matVec) multiplyInTurns(products, weights []*fuse.Expr) {
	rows, blocks := m.axes[0], m.axes[1]
	calls, kept := make([]string, len(products)), make([]string, len(products))
	for i, e := range products {
		calls[i], kept[i] = m.sumsOfBlocks(productOf(e)), m.let("tl.Zeros[float32](%d, %s, 1)", m.rows, blocks.tile)
	}
	turns := m.let("min((%s - %s*%s)/%d, %d)", m.size(rows.Size), rows.block, rows.tile, m.rows, m.turns)
	m.block("for turn := range "+turns, func() {
		sums := make([]string, len(products))
		for i, call := range calls {
			sums[i] = m.let("%s", call)
		}
		m.block("if turn+1 < "+turns, func() {
			for _, e := range weights {
				for _, arg := range e.Args {
					m.line("%s = %s", m.loaded[arg].name, m.loadRows(m.loaded[arg], "(turn+1)"))
				}
			}
		}, "}")
		for i := range kept {
			m.line("%s = packed.Keep(%[1]s, %s, %d, turn)", kept[i], sums[i], mostTurns(blocks.Size))
		}
	}, "}")
	for i, e := range products {
		m.defineAll(e, value{m.let("packed.SumKept(%s, %d, %d)", kept[i], mostTurns(blocks.Size), m.turns), prim.Float32, true})
	}
}
