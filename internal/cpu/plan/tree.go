package plan

import "github.com/tilego/tilego/internal/ir"

// Tree finishes the reductions of many rows together, as a binary tree that is laid out in a queue. Its leaves are each
// row's running vector. A node takes two vectors from the head, and puts one with half as many lanes for each row at the
// tail. So the totals come out last, side by side, for about one node a row.
type Tree struct {
	Leaves  int       // the number of rows, rounded up to whole vectors
	Buffers []*Buffer // the queue, for each operand
}

// treeFor returns the tree of an op in a nest, or nil if it is no reduction along rows or each row is best finished alone.
func treeFor(op *ir.Op, sizes []int, lanes int, scratch *arena) *Tree {
	last := len(sizes) - 1
	if op.Code != ir.OpReduce || !RunsAlongRows(op) || last == 0 || 2*sizes[last-1] < lanes {
		return nil
	}
	if _, hasIdentity := IdentityOf(op); !hasIdentity && sizes[last] < lanes {
		return nil
	}
	t := &Tree{Leaves: RoundUp(sizes[last-1], lanes)}
	for _, x := range op.Args {
		kind := StoredAs(x.Type.Elem)
		t.Buffers = append(t.Buffers, &Buffer{Span: scratch.take(2 * t.Leaves * lanes * kind.Bytes()), Kind: kind})
	}
	return t
}

// IdentityOf returns the element that op's combiner ignores, if it is known to have one.
func IdentityOf(op *ir.Op) (bits uint64, ok bool) {
	code, simple := op.Combiner()
	if !simple {
		return 0, false
	}
	return ir.Identity(code, op.Args[0].Type.Elem)
}
