package syntax

import (
	"slices"
)

// node is a block's place in its region's graph of branches.
type node struct {
	visited   bool
	order     int // in reverse postorder
	Entrances int // branches to it from earlier blocks
	Loops     bool
	dominator *Block
	Dominated []*Block // immediately, in order
}

// Terminator returns the op that ends b, or nil.
func (b *Block) Terminator() *Operation {
	if n := len(b.Ops); n > 0 && b.Ops[n-1].Form.Ends {
		return b.Ops[n-1]
	}
	return nil
}

func (b *Block) successors() []*Block {
	if end := b.Terminator(); end != nil {
		return end.Successors
	}
	return nil
}

// Link builds the dominator tree of the blocks that can be reached.
func (r *Region) Link() {
	if r.linked {
		return
	}
	r.linked = true
	blocks := r.Blocks[0].appendPostorder(nil)
	slices.Reverse(blocks)
	for i, b := range blocks {
		b.order = i
	}
	// Where every loop has one way in, backward branches change no dominator, and one sweep finds them all.
	for _, b := range blocks {
		if b.dominator != nil {
			b.dominator.Dominated = append(b.dominator.Dominated, b)
		}
		for _, next := range b.successors() {
			switch {
			case next.order > b.order && next.dominator == nil:
				next.dominator, next.Entrances = b, 1
			case next.order > b.order:
				next.dominator = commonDominator(next.dominator, b)
				next.Entrances++
			case commonDominator(next, b) != next:
				Fail(b.Terminator().Pos, "the loop through %.40s has more than one way in", next.label)
			default:
				next.Loops = true
			}
		}
	}
}

// appendPostorder visits the last successor first, so that the reverse order has a branch's true side first.
func (b *Block) appendPostorder(blocks []*Block) []*Block {
	b.visited = true
	for _, next := range slices.Backward(b.successors()) {
		if !next.defined {
			Fail(next.Pos, "the block %.40s is not defined", next.label)
		}
		if !next.visited {
			blocks = next.appendPostorder(blocks)
		}
	}
	return append(blocks, b)
}

func commonDominator(a, b *Block) *Block {
	for a != b {
		if a.order > b.order {
			a = a.dominator
		} else {
			b = b.dominator
		}
	}
	return a
}
