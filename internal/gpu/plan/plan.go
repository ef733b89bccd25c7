// Package plan decides how the threads hold each tile and which instructions do each access and dot, and changes no IR. Each
// load, store and dot gets a record of how it is done, and of why each faster way that the target has was refused. For
//
//	%a = viewload %v, %pad, %i, %k : f16[64, 64]
//
// where the view's rows are 4095 elements apart, the record says that the threads load an element at a time, since the rows do
// not start at multiples of 16 bytes.
//
// [Tiles] makes the [Plan] of a kernel whose loops have been pipelined. Before that, package schedule asks here what
// the instructions allow, as with [TMARefusal], [CopyRefusal] and [IsAsyncDot].
//
// Records are keyed by the ops of the function that was planned, so they hold until a pass copies those ops.
package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Config is what a kernel is planned for.
type Config struct {
	Target    *target.Target
	Machine   layout.Machine // the warps that hold tiles
	Cores     int            // that share a program
	Stages    int            // the most slots that a ring may have, or 0 to leave that to the schedule
	Arguments []uint64       // of a launch, for reasons to quote; may be nil

	Unraised     map[diag.Pos]Reason // why the accesses at a place have no [Window]
	StagesHinted bool                // Stages was chosen for another compiler, and is no bound
}

// Threads returns how many threads hold tiles.
func (c Config) Threads() int { return 1 << (c.Machine.Lanes + c.Machine.Warps) }

// Kernel is a function with what planning needs to know of it. It holds until the function changes.
type Kernel struct {
	Config
	Func     *ir.Func
	Facts    *analysis.Facts
	Memory   *analysis.Aliases
	Uses     []int               // by value ID
	patterns map[*ir.Op]*pattern // see patternOf
}

// Analyze runs the analyses of f.
func Analyze(f *ir.Func, c Config) *Kernel {
	return &Kernel{Config: c, Func: f, Facts: analysis.Analyze(f), Memory: analysis.Memory(f), Uses: f.UseCounts(), patterns: map[*ir.Op]*pattern{}}
}

// paramIndex returns the place of the parameter that v is or extends, or −1.
func (k *Kernel) paramIndex(v *ir.Value) int {
	if v.Is(ir.OpSExt) {
		v = v.Def.Args[0]
	}
	return slices.Index(k.Func.Body.Params, v)
}

// quote returns the value of an integer that is a constant or an argument of the launch.
func (k *Kernel) quote(v *ir.Value) (n int64, ok bool) {
	if i := k.paramIndex(v); i >= 0 && i < len(k.Arguments) {
		return k.Func.Body.Params[i].Type.Elem.Signed(k.Arguments[i]), true
	}
	return v.ConstInt()
}

// divisor returns a power of two that divides a scalar, or for a pointer its address.
func (k *Kernel) divisor(v *ir.Value) int64 { return min(k.Facts.Of(v).Divisibility[0], 1<<10) }
