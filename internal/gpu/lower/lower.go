// Package lower turns tile IR into thread IR.
package lower

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Options never change what a kernel means. Zero leaves the choice to the lowering.
type Options struct{ Warps, Stages int }

// Lower returns the thread IR of f, which has been optimised. It changes f.
func Lower(f *ir.Func, t *target.Target, _ Options) (*thread.Kernel, error) {
	return nil, fmt.Errorf("%s cannot be lowered for %s", f.Name, t.Name)
}
