// Package plan makes the GPU back end's decisions, and changes no IR. Each load, store, dot and loop gets a record of how
// it is done, and of why each faster way that the target has was refused. For
//
//	%a = viewload %v, %pad, %i, %k : f16[64, 64]
//
// in the loop of a matrix product on sm_90, where the view's rows are 4100 elements apart, the record says "by
// cp.async", with TMA refused since the rows do not start at multiples of 16 bytes.
//
// Planning takes three steps, because each needs the rewrites that the one before it has asked for:
//
//   - [Strategy] says whether producer warps load for the others, and which loops are rotated;
//   - [Schedule] says which loads run ahead, through which rings, and which dots run on into the next iteration;
//   - [Plan] gives each tile of the pipelined kernel a layout, and each access and dot its instructions.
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
	Stages    int            // the most slots that a ring may have, or 0 to leave that to the plan
	Arguments []uint64       // of a launch, for reasons to quote; may be nil

	Unraised     map[diag.Pos]Reason // why the accesses at a place have no [Window]
	StagesHinted bool                // Stages was chosen for another compiler, and is no bound
}

// Threads returns how many threads hold tiles.
func (c Config) Threads() int { return 1 << (c.Machine.Lanes + c.Machine.Warps) }

// kernel is a function with what every step needs to know of it.
type kernel struct {
	Config
	f        *ir.Func
	facts    *analysis.Facts
	memory   *analysis.Aliases
	uses     []int               // by value ID
	patterns map[*ir.Op]*pattern // see patternOf

	tileRegisters int // see registers
}

func analyze(f *ir.Func, c Config) *kernel {
	return &kernel{Config: c, f: f, facts: analysis.Analyze(f), memory: analysis.Memory(f), uses: f.UseCounts(), patterns: map[*ir.Op]*pattern{}}
}

// paramIndex returns the place of the parameter that v is or extends, or −1.
func (k *kernel) paramIndex(v *ir.Value) int {
	if v.Is(ir.OpSExt) {
		v = v.Def.Args[0]
	}
	return slices.Index(k.f.Body.Params, v)
}

// quote returns the value of an integer that is a constant or an argument of the launch.
func (k *kernel) quote(v *ir.Value) (n int64, ok bool) {
	if i := k.paramIndex(v); i >= 0 && i < len(k.Arguments) {
		return k.f.Body.Params[i].Type.Elem.Signed(k.Arguments[i]), true
	}
	return v.ConstInt()
}

// divisor returns a power of two that divides a scalar, or for a pointer its address.
func (k *kernel) divisor(v *ir.Value) int64 { return min(k.facts.Of(v).Divisibility[0], 1<<10) }
