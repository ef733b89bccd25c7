package codegen

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// Preparing a vector for quantised weights costs as much as multiplying it by several rows. So such a matVec has just the programs
// that fill the device, and each goes through its rows a few at a time, in turns, while a producer copies the next.
// Floats gain more from many short programs with no ring: those start while the launch before them ends, whereas a unit must
// drain before it can give more of its cache to shared memory.

// panelWords is how many words fill a row of the box that TMA copies.
const panelWords = 32

func fillPanels(weights []*fuse.Expr) bool {
	isRagged := func(p plane) bool { return p.words.Size%panelWords != 0 }
	return !slices.ContainsFunc(weights, func(e *fuse.Expr) bool { return slices.ContainsFunc(planesOf(e), isRagged) })
}

// planTurns returns a plan whose BM is the rows of a turn, and divides the even ones among all the rows.
func (w *writer) planTurns(even, all, blocks int, weights []*fuse.Expr) (p tiling.Plan, turns int) {
	const warp, inUnit, inTurn, mostHeld = 32, 16, 4, 32 // unpacking needs so many warps in a unit; a thread has inTurn blocks in a turn
	padded, matrices, first := tiling.Cover(blocks), len(weights), weights[0]
	held := padded * prim.BlockBits / w.kernel.MatVec // the registers of the vector
	if w.inHalves(first) {
		held /= 2
	}
	p.Warps = min(max(padded/warp, 1), inUnit/2)
	if held > mostHeld*p.Warps*warp {
		p.Warps = inUnit
	}
	p.BM = min(max(inTurn*p.Warps*warp/padded/matrices, 1), even&-even)
	together := inUnit / p.Warps
	turns = min(cdiv(all/p.BM, together*w.Units), even/p.BM, mostTurns(blocks))

	blockBytes := 16 * first.Packing.Bits / w.kernel.MatVec
	for _, ofGroups := range first.Args[1:] {
		blockBytes += ofGroups.Elem.Bytes()
	}
	p.Stages = max(min(w.Shared*8/9/together/(matrices*p.BM*padded*blockBytes), turns), 2)
	return p, turns
}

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

// mostTurns returns how many neighbouring threads can sum their blocks in each turn. One of them keeps each turn's sum.
func mostTurns(blocks int) int { return min(blocks&-blocks, 32) }

// multiplyInTurns defines the products. The turns need no barrier, so each warp goes through them at its own pace.
func (m *matVec) multiplyInTurns(products, weights []*fuse.Expr) {
	rows, blocks, lanes := m.axes[0], m.axes[1], tiling.Cover(m.turns)
	calls, kept := make([]string, len(products)), make([]string, len(products))
	for i, e := range products {
		calls[i], kept[i] = m.sumsOfBlocks(productOf(e)), m.let("tl.Zeros[float32](%d, %s, 1)", m.rows, blocks.tile)
	}
	turns := m.let("min((%s - %s*%s)/%d, %d)", m.size(rows.Size), rows.block, rows.tile, m.rows, m.turns)
	m.block("for turn := range "+turns, func() {
		for _, e := range weights {
			for i, arg := range e.Args {
				m.line("%s := %s", m.loaded[arg], m.loadTurn(e, i))
			}
		}
		for i, call := range calls {
			m.line("%s = packed.Keep(%[1]s, %s, %d, turn)", kept[i], call, lanes)
		}
	}, "}")
	for i, e := range products {
		m.defineAll(e, value{m.let("packed.SumKept(%s, %d, %d)", kept[i], lanes, m.turns), prim.Float32, true})
	}
}

// loadTurn loads a turn's part of argument i of an Unpack, as one tile of a view, which a producer can then copy ahead.
func (m *matVec) loadTurn(e *fuse.Expr, i int) string {
	a, blocks := e.Args[i].Access, m.axes[1]
	rows := axis{Atom: m.axes[0].Atom, tile: strconv.Itoa(m.rows), block: fmt.Sprintf("%s*%d + turn", m.axes[0].block, m.turns)}
	scalars := m.newFrame(m.fixed) // for what picks the matrix, which beside an axis of size 1 would become a tile
	for _, t := range a.Address.Terms {
		if t.Kind != index.Variable {
			m.line("_ = %s", scalars.atom(t.Atom).text)
		}
	}
	load := func(a fuse.Access, axes ...axis) string {
		f := &frame{m.writer, append([]axis{rows}, axes...), m.fixed, scalars.values}
		tiles, at := f.tiles(f.view(a, a.Buffer.Elem))
		return fmt.Sprintf("%s.Streaming().Load(%s)", tiles, at)
	}
	if i > 0 {
		return fmt.Sprintf("packed.ForBlocks(%s, %s)", load(a, wholeAxis(e.Packing.Groups, m.constant(e.Packing.Groups.Size))), blocks.tile)
	}
	return loadBlocks(e, blocks.tile, func(p plane) string {
		panel, word := &index.Atom{Size: p.words.Size / panelWords}, &index.Atom{Size: panelWords}
		p.Address = p.Address.Add(-1, p.words.Form()).Add(word.Size, panel.Form()).Add(1, word.Form())
		words := load(p.Access, wholeAxis(panel, m.constant(panel.Size)), wholeAxis(word, strconv.Itoa(word.Size)))
		return fmt.Sprintf("tl.Reshape(%s, %d, -1, 4)", words, m.rows)
	})
}
