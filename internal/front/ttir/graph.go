package ttir

import "slices"

// node is a block's place in its region's graph of branches.
type node struct {
	visited   bool
	order     int // in reverse postorder
	entrances int // branches to it from earlier blocks
	loops     bool
	dominator *block
	dominated []*block // immediately, in order
}

func (b *block) terminator() *operation {
	if n := len(b.ops); n > 0 && b.ops[n-1].info.ends {
		return b.ops[n-1]
	}
	return nil
}

func (b *block) successors() []*block {
	if end := b.terminator(); end != nil {
		return end.successors
	}
	return nil
}

// link builds the dominator tree of the blocks that can be reached.
func (r *region) link() {
	if r.linked {
		return
	}
	r.linked = true
	blocks := r.blocks[0].appendPostorder(nil)
	slices.Reverse(blocks)
	for i, b := range blocks {
		b.order = i
	}
	// Where every loop has one way in, backward branches change no dominator, and one sweep finds them all.
	for _, b := range blocks {
		if b.dominator != nil {
			b.dominator.dominated = append(b.dominator.dominated, b)
		}
		for _, next := range b.successors() {
			switch {
			case next.order > b.order && next.dominator == nil:
				next.dominator, next.entrances = b, 1
			case next.order > b.order:
				next.dominator = commonDominator(next.dominator, b)
				next.entrances++
			case commonDominator(next, b) != next:
				fail(b.terminator().pos, "the loop through %.40s has more than one way in", next.label)
			default:
				next.loops = true
			}
		}
	}
}

// appendPostorder visits the last successor first, so that the reverse order has a branch's true side first.
func (b *block) appendPostorder(blocks []*block) []*block {
	b.visited = true
	for _, next := range slices.Backward(b.successors()) {
		if !next.defined {
			fail(next.pos, "the block %.40s is not defined", next.label)
		}
		if !next.visited {
			blocks = next.appendPostorder(blocks)
		}
	}
	return append(blocks, b)
}

func commonDominator(a, b *block) *block {
	for a != b {
		if a.order > b.order {
			a = a.dominator
		} else {
			b = b.dominator
		}
	}
	return a
}
