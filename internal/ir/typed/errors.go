package typed

import (
	"fmt"

	"github.com/tilego/tilego/internal/ir"
)

// ShapeError is two operands that do not broadcast to one shape.
type ShapeError struct{ A, B ir.Shape }

func (e *ShapeError) Error() string {
	if e.A.Rank() != e.B.Rank() {
		return fmt.Sprintf("cannot combine shapes %v and %v, whose ranks differ", e.A, e.B)
	}
	return fmt.Sprintf("cannot combine shapes %v and %v", e.A, e.B)
}

// SizeError is a tile beyond the limits of the IR.
type SizeError struct{ Shape ir.Shape }

func (e *SizeError) Error() string {
	return fmt.Sprintf("a tile of shape %v is too large: the limits are %d elements and %d axes", e.Shape, ir.MaxElements, ir.MaxRank)
}
