// Package compile takes a kernel from a front end to a target.
//
//	launch, err := compile.Specialise(kernel, grid, args, nil) // checks the arguments, and notes what they promise
//	unit, err := compile.Build(kernel, launch.Spec(), opts)    // tile IR as written, which the interpreter runs
//	lowered, err := unit.Lower(gpu)                            // optimised, and ready for a target's writer
//
// Code is specialised on a few facts about each launch: which strides are 0 or 1, which addresses, sizes, strides and
// integers keep 16-byte accesses aligned, which of them are small and positive, and which arguments overlap. Facts
// become constants and ir.Hints, so passes need not know of launches. They are coarse on purpose: a program whose
// shapes change all the time still compiles each kernel only a few times. Launch.Key names them for a cache.
//
// The parameters of the IR stay as the front end made them, even those that became constants. Two are appended for
// each pointer whose accesses are checked as the kernel runs, and then those of report.Instrument.
//
// A broken invariant anywhere in the compiler is a panic, which ends here as an error that names the stage and kernel.
package compile

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/inlineptx"
	"github.com/tilego/tilego/internal/gpu/lower"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
	"github.com/tilego/tilego/internal/opt/report"
)

// Options steer the compiler. Warps and Stages never change what a kernel means, and zero leaves them to the target.
type Options struct {
	Warps, Stages int
	Cores         int  // that should share a program, on a GPU with clusters
	WarpsHinted   bool // Warps was chosen for Triton, so the target may change it
	StagesHinted  bool // likewise
	Checked       bool // checked mode, with the rules of safety.Strict
	Unchecked     bool // only the kernel's own assertions are checked, unless Checked is set
	ZeroDivisors  bool // with Checked, a division by zero is let through
	Overlap       bool // the launch may start while the stream's previous one ends
	Verify        bool // the IR is verified after every pass

	// For NVIDIA's cards.
	MaxRegisters int // of a thread
	Start        thread.Start
	Lead         bool   // with Overlap, the next launch may start as soon as this one has
	Settled      uint64 // with Overlap, a bit for each tensor among the arguments, the first lowest: whether no queued launch writes it
	MayAbort     bool   // see [Unit.Aborts]
}

// Bounds on the options, beyond every target.
const (
	maxWarps  = 64
	maxStages = 32
	maxCores  = 16
)

// OrTritons fills in what o leaves open from a Triton launch's num_warps and num_stages.
func (o Options) OrTritons(warps, stages int) Options {
	if o.Warps == 0 {
		o.Warps, o.WarpsHinted = warps, true
	}
	if o.Stages == 0 {
		o.Stages, o.StagesHinted = stages, true
	}
	return o
}

// Check refuses options that no target takes.
func (o Options) Check() error {
	switch {
	case o.Warps < 0 || o.Warps > maxWarps || o.Warps&(o.Warps-1) != 0:
		return fmt.Errorf("warps is %d, want a power of two up to %d", o.Warps, maxWarps)
	case o.Cores < 0 || o.Cores > maxCores || o.Cores&(o.Cores-1) != 0:
		return fmt.Errorf("cores is %d, want a power of two up to %d", o.Cores, maxCores)
	case o.Stages < 0 || o.Stages > maxStages:
		return fmt.Errorf("stages is %d, want 1 to %d", o.Stages, maxStages)
	}
	return nil
}

// Unit is one kernel on its way to one target.
type Unit struct {
	Func     *ir.Func
	Options  Options
	Limits   Limits
	Accesses Accesses
	Guard    *LaunchGuard
	Holds    []bool        // which of the guard's claims the code relies on
	Checked  []int         // the kernel's parameters whose buffers' start and end follow the front end's parameters
	Report   *report.Table // set by Optimize if the kernel prints or asserts, for which it takes more parameters
	Watch    ir.Watcher    // sees the IR after each pass

	// Assembled has binaries that were made ahead of time, by the text that a writer may come to give.
	Assembled map[string][]byte

	// WatchPlan, if set, sees a back end's plan. That is the stage called "plan", which changes no IR.
	WatchPlan func(plan fmt.Stringer)

	name    string
	choices *lower.Choices // set by Explain
	notes   *[]Note        // likewise, for a CPU
}

// Build returns k's tile IR for one Spec.
func Build(k front.Kernel, spec Spec, options Options) (*Unit, error) {
	return BuildWatched(k, spec, options, nil)
}

// BuildWatched is Build for a unit whose Watch sees the first stages too.
func BuildWatched(k front.Kernel, spec Spec, options Options, watch ir.Watcher) (*Unit, error) {
	if err := options.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", k.Name(), err)
	}
	u := &Unit{Options: options, Watch: watch, name: k.Name()}
	err := u.stage("front", func() (err error) {
		u.Func, err = k.Build(spec.Binding)
		return err
	})
	if err != nil {
		return nil, err
	}
	return u, u.stage("specialize", func() error {
		from := Origins(k, u.Func)
		if spec.Facts == nil {
			spec.Facts = typicalFacts(k, u.Func, from)
		}
		u.Limits = limitsOf(u.Func, from)
		if len(spec.Facts) > len(from) {
			passComputed(u.Func)
		}
		if l := spec.launch; l != nil {
			if err := u.Limits.Check(k, l.Values); err != nil {
				return err
			}
		}
		constants := applyFacts(u.Func, spec.Facts)
		u.Accesses = accessesOf(u.Func, from, len(k.Params()))
		if spec.SmallGrid {
			opt.BoundGrid(u.Func, SmallGrid())
		}
		return u.addChecks(k, spec, from, constants)
	})
}

// Name returns the kernel's name in its source.
func (u *Unit) Name() string { return u.name }

// Aborts reports whether an optimised unit can be launched with no failure record, so that a failed assertion ends the
// driver's context. That is for launches which nobody waits for, such as those of another library's graph.
func (u *Unit) Aborts() bool {
	return u.Options.MayAbort && u.Report != nil && !u.Report.Prints() && !u.Report.Spins()
}

// TranslatePTX readies u for a device that cannot run inline PTX.
func (u *Unit) TranslatePTX() error {
	if !slices.ContainsFunc(u.Func.Body.Ops, func(op *ir.Op) bool { return op.Code == ir.OpAsm || op.ContainsCode(ir.OpAsm) }) {
		return nil
	}
	return u.stage("ptx", func() error {
		inlineptx.Translate(u.Func)
		return nil
	})
}

// Optimize readies u for a GPU's back end, or with nil for the CPU's: it runs the passes, and turns prints and asserts
// into writes to a log.
func (u *Unit) Optimize(gpu *target.Target) error {
	if gpu == nil || gpu.PTX == (target.PTX{}) {
		if err := u.TranslatePTX(); err != nil {
			return err
		}
	}
	err := u.stage("optimize", func() error {
		opt.Optimize(u.Func, u.afterPass)
		return nil
	})
	if err != nil {
		return err
	}
	return u.stage("report", func() error {
		u.Report = report.Instrument(u.Func)
		if u.Report != nil {
			opt.Clean(u.Func)
		}
		return nil
	})
}

// stage runs one step that changes u.Func.
func (u *Unit) stage(name string, run func() error) error {
	return Guard(u.name, name, func() error {
		if err := run(); err != nil {
			return err
		}
		u.afterPass(name, u.Func)
		return nil
	})
}

// afterPass is the [ir.Watcher] of every list of passes that u goes through.
func (u *Unit) afterPass(pass string, f *ir.Func) {
	u.Watch.After(pass, f)
	if !u.Options.Verify {
		return
	}
	if err := ir.Verify(f); err != nil {
		panic(fmt.Errorf("bad IR after %s: %w", pass, err))
	}
}

// InternalError is a fault of the compiler, not of the kernel.
type InternalError struct {
	Kernel, Stage string
	Cause         any
	Stack         []byte
}

func (e *InternalError) Error() string {
	return fmt.Sprintf("%s: internal error in %s: %v\nThis is a bug in tilego. Please report it with the kernel and this stack:\n%s",
		e.Kernel, e.Stage, e.Cause, e.Stack)
}

// Guard calls run, and turns a panic into an *InternalError.
func Guard(kernel, stage string, run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &InternalError{kernel, stage, cause, debug.Stack()}
		}
	}()
	return run()
}

// named puts the kernel's name before an error that has no place in the source.
func (u *Unit) named(err error) error {
	if mistake, ok := errors.AsType[*diag.Error](err); ok && mistake.Pos.Known() {
		return err
	}
	return fmt.Errorf("%s: %w", u.name, err)
}
