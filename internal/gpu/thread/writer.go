package thread

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// CheckElementwise refuses an op that is not an operation on scalars which t has. It serves writers that skip [Verify].
func CheckElementwise(op *ir.Op, t *target.Target) error {
	if !op.Code.IsElementwise() || !op.Result().Type.IsScalar() || !t.Native(op) {
		return fmt.Errorf("%s has no instruction for %v of %v", t.Name, op.Code, ir.TypesOf(op.Args))
	}
	return nil
}

// StepsForward reports whether a counted loop's step is known to be positive. If it is not, a writer must test it,
// since a loop with any other step makes no iteration.
func StepsForward(loop *ir.Op) bool {
	step, known := loop.Step().ConstInt()
	return known && step > 0
}
