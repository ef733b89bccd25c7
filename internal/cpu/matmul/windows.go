package matmul

import (
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// Level is one loop of a walk through memory: so many steps, each of so many elements.
type Level struct{ Count, Stride int }

// Walk is nested loops, the outermost first.
type Walk []Level

// Len returns how many elements the walk visits.
func (w Walk) Len() int {
	n := 1
	for _, level := range w {
		n *= level.Count
	}
	return n
}

// Offset returns how far from its start the walk is at its i-th element.
func (w Walk) Offset(i int) (offset int) {
	for j, level := range w {
		offset += i / w[j+1:].Len() % level.Count * level.Stride
	}
	return offset
}

// Windows is the intrinsic that makes a left operand of a flat tile and a start for each row. All rows take the same walk from
// there, as the patches of a convolution do. Only a [Microkernel] can read its result, and it reads the tile instead.
type Windows struct{ Walk Walk }

// WindowsOf returns the intrinsic that makes v, or nil.
func WindowsOf(v *ir.Value) *Windows {
	if v.Def == nil {
		return nil
	}
	w, _ := v.Def.Attr.(*Windows)
	return w
}

func (w *Windows) String() string {
	var levels []string
	for _, level := range w.Walk {
		levels = append(levels, fmt.Sprintf("%d by %d", level.Count, level.Stride))
	}
	return "windows of " + strings.Join(levels, ", ")
}

// Effects says that there are none.
func (*Windows) Effects() ir.Effects { return 0 }

// Check applies the type rule.
func (w *Windows) Check(op *ir.Op) error {
	if len(op.Args) != 2 || len(op.Results) != 1 || op.Args[0].Type.Shape.Rank() != 1 || op.Args[1].Type.Elem != ir.I32 ||
		op.Result().Type != ir.Tile(op.Args[0].Type.Elem, op.Args[1].Type.Shape.Size(), w.Walk.Len()) {
		return fmt.Errorf("%v cannot turn %v into %v", w, ir.TypesOf(op.Args), ir.TypesOf(op.Results))
	}
	return nil
}
