package ir

import (
	"iter"
	"slices"
)

// IsLoop reports whether op is a for or a while.
func (op *Op) IsLoop() bool { return op.Code == OpFor || op.Code == OpWhile }

// IsInnermostLoop reports whether op is a loop with no other inside it, but for cold ones.
func (op *Op) IsInnermostLoop() bool {
	return op.IsLoop() && !op.Contains(func(inner *Op) bool { return inner.IsLoop() && !inner.Has(Cold) })
}

// IsLoad reports whether op is a load, through pointers or from a view.
func (op *Op) IsLoad() bool { return op.Code == OpLoad || op.Code == OpViewLoad }

// IsViewAccess reports whether op is a viewload or a viewstore.
func (op *Op) IsViewAccess() bool { return op.Code == OpViewLoad || op.Code == OpViewStore }

// IsPromise reports whether op only carries an author's hint, which the Go front end puts on a bitcast to the same type.
func (op *Op) IsPromise() bool {
	return op.Code == OpBitcast && op.Result().Hint != nil && op.Result().Type == op.Args[0].Type
}

// MayDivideByZero reports whether op is a division or a remainder of integers, by anything but a constant other than 0.
func (op *Op) MayDivideByZero() bool {
	if !op.Code.IsDivision() {
		return false
	}
	divisor, known := op.Args[1].Const()
	return !known || divisor == 0
}

// Mask returns the mask of an access through pointers.
func (op *Op) Mask() *Value {
	if op.Code == OpLoad {
		return op.Args[1]
	}
	return op.Args[len(op.Args)-1]
}

// Fill returns what a load gives where it reads nothing: a tile for pointers, and a scalar for a view.
func (op *Op) Fill() *Value {
	if op.Code == OpViewLoad {
		return op.Args[1]
	}
	return op.Args[2]
}

// Contains reports whether any op inside op's blocks, at any depth, is wanted.
func (op *Op) Contains(wanted func(*Op) bool) bool {
	return slices.ContainsFunc(op.Blocks, func(block *Block) bool {
		return !block.walk(func(inner *Op) bool { return !wanted(inner) })
	})
}

// ContainsCode reports whether any op inside op's blocks, at any depth, has the given code.
func (op *Op) ContainsCode(code Code) bool {
	return op.Contains(func(inner *Op) bool { return inner.Code == code })
}

// Flows visits, for a loop or an if, the values that stand for one another on different edges, such as a result and each
// value that is yielded to it. Each comes with the first of its set.
func (op *Op) Flows() iter.Seq2[*Value, *Value] {
	var sets [][][]*Value
	switch op.Code {
	case OpFor:
		sets = [][][]*Value{{op.Results, op.Init(), op.Carried(), op.Next()}}
	case OpWhile:
		test, body := op.Blocks[0], op.Blocks[1]
		sets = [][][]*Value{{test.Params, op.Args, body.Yields}, {op.Results, body.Params, test.Yields[1:]}}
	case OpIf:
		sets = [][][]*Value{{op.Results, op.Blocks[0].Yields, op.Blocks[1].Yields}}
	}
	return func(visit func(first, other *Value) bool) {
		for _, lists := range sets {
			for _, list := range lists[1:] {
				for i, v := range list {
					if !visit(lists[0][i], v) {
						return
					}
				}
			}
		}
	}
}

// Inputs returns op's arguments, and then the values from outside that its blocks use. The caller must not change the list.
func (op *Op) Inputs() []*Value {
	inputs := op.Args
	for _, block := range op.Blocks {
		inputs = slices.Concat(inputs, block.FreeValues())
	}
	return inputs
}

// FreeValues returns the values that a block uses and does not define, in the order of their first uses.
func (b *Block) FreeValues() (free []*Value) {
	seen := map[*Value]bool{}
	note := func(values []*Value, used bool) {
		for _, v := range values {
			if used && !seen[v] {
				free = append(free, v)
			}
			seen[v] = true
		}
	}
	var visit func(*Block)
	visit = func(block *Block) {
		note(block.Params, false)
		for _, op := range block.Ops {
			note(op.Args, true)
			for _, inner := range op.Blocks {
				visit(inner)
			}
			note(op.Results, false)
		}
		note(block.Yields, true)
	}
	visit(b)
	return free
}
