package compile

import (
	"slices"
	"unique"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/safety"
	"github.com/tilego/tilego/internal/opt/safety/guard"
	"github.com/tilego/tilego/internal/opt/safety/prove"
)

// Setting is what the checks of a kernel depend on, besides its launch.
type Setting struct {
	Host bool // it runs in the host's memory, where not even Triton IR may leave its arguments

	Unproved bool              // for a Spec that is of no launch: it keeps the checks that a launch could prove
	Computes func(*ir.Op) bool // as in safety.Config
}

func (u *Unit) rules(k front.Kernel, s Setting) (_ safety.Rules, lenient bool) {
	_, lenient = k.(front.Lenient)
	switch {
	case u.Options.Checked:
		return safety.Strict, lenient
	case u.Options.Unchecked || lenient && !s.Host:
		return safety.Unchecked, lenient
	case lenient:
		return safety.Confined, lenient
	}
	return safety.Default, lenient
}

// addChecks gives u its guard, and the checks that this cannot rule out. The facts of spec have made some parameters constants.
func (u *Unit) addChecks(k front.Kernel, spec Spec, from []Origin, constants ir.Mapping) error {
	config := safety.Config{ZeroDivisors: u.Options.ZeroDivisors, Computes: spec.Computes}
	config.Rules, config.Lenient = u.rules(k, spec.Setting)
	values := constants.All(u.Func.Body.Params)
	for i, o := range from {
		if o.Role == AsSize && o.Axis == 0 {
			config.Tensors = append(config.Tensors, prove.Tensor{Base: values[i-1], Sizes: values[i:][:o.Rank], Strides: values[i+o.Rank:][:o.Rank]})
		}
	}
	separations := Separations(k, u.Func)
	markTilings(u.Func, config.Tensors)
	plan := safety.Prepare(u.Func, config)
	u.Guard = &LaunchGuard{plan.Guard, u.Limits, separations, k}
	u.Holds = u.Guard.assume(spec.Unproved)
	if l := spec.launch; l != nil {
		holds, err := u.Guard.run(l)
		if err != nil {
			return err
		}
		u.Holds = slices.Clone(holds)
	}
	for _, pointer := range plan.Apply(u.Holds) {
		u.Checked = append(u.Checked, from[pointer].Param)
	}
	return nil
}

// Bounds returns the memory to which checks hold the accesses through an argument. In Go that lies between the
// argument's own ends, as for a slice. A pointer of Triton's may reach all that its argument is a view of.
func (l *Launch) Bounds(param int) Span {
	if l.lenient {
		return l.args[param].Reach(l.params[param].Class)
	}
	return l.args[param].Reach(front.Tensor)
}

// LaunchGuard is what must be computed before each launch of a unit. Units with one Launch.Key and the same options
// have the same.
type LaunchGuard struct {
	*guard.Guard
	limits      Limits
	separations []Separation
	kernel      front.Kernel
}

// assume returns which claims a usual launch proves. The author's assertions stay.
func (g *LaunchGuard) assume(unproved bool) []bool {
	holds := make([]bool, len(g.Claims))
	for i, claim := range g.Claims {
		holds[i] = g.Func.Body.Yields[i].IsTrue() || !unproved && !claim.Asserted && g.Provable(i)
	}
	return holds
}

func (g *LaunchGuard) run(l *Launch) (holds []bool, err error) {
	args := append(l.guard.Args[:0], l.Values...)
	args = append(args, uint64(l.grid[0]), uint64(l.grid[1]), uint64(l.grid[2]))
	for i, arg := range l.args {
		if arg.InMemory {
			bounds := l.Bounds(i)
			args = append(args, bounds.Start, bounds.End)
		}
	}
	l.guard.Args = args
	holds, err = g.Run(&l.guard)
	for i := 0; i < len(g.separations) && err == nil; i++ {
		err = g.separations[i].check(g.kernel, l.args)
	}
	if err == nil && slices.Contains(l.grid[:], 0) {
		holds = g.assume(false) // any code will do, so take what is likely to be needed anyway
	}
	return holds, err
}

// Verdict refuses a launch that is outside the kernel's limits, or that fails one of its assertions, which is a
// *report.Failure. Otherwise it returns a name that is equal for launches with one Key just if they need the same checks.
func (g *LaunchGuard) Verdict(l *Launch) (Key, error) {
	if err := g.limits.Check(g.kernel, l.Values); err != nil || g.Idle() && len(g.separations) == 0 {
		return Key{}, err
	}
	holds, err := g.run(l)
	l.text = l.text[:0]
	for _, proved := range holds {
		l.text = append(l.text, flag(proved))
	}
	return unique.Make(string(l.text)), err
}
