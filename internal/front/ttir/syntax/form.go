package syntax

import (
	"math"
)

// Form is how an op is written.
type Form struct {
	Custom []string                  // the words of its custom custom: see customOperation
	Parse  func(*Parser, *Operation) // reads what follows those words, or infers result types

	Least, Most int // operands
	Results     int // or AnyNumber
	Regions     int
	Successors  int
	Ends        bool // it ends a block
}

// AnyNumber stands for a count that is not fixed.
const AnyNumber = math.MaxInt

func (info *Form) checkCounts(op *Operation) {
	switch n := len(op.Operands); {
	case n < info.Least || n > info.Most:
		Fail(op.Pos, "%s cannot have %d operands", op.Name, n)
	case len(op.Types) != info.Results && info.Results != AnyNumber:
		Fail(op.Pos, "%s has %d results, want %d", op.Name, len(op.Types), info.Results)
	case len(op.Regions) != info.Regions:
		Fail(op.Pos, "%s has %d regions, want %d", op.Name, len(op.Regions), info.Regions)
	case len(op.Successors) != info.Successors:
		Fail(op.Pos, "%s has %d successors, want %d", op.Name, len(op.Successors), info.Successors)
	}
}
