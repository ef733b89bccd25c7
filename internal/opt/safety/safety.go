package safety

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
	"github.com/tilego/tilego/internal/opt/safety/guard"
	"github.com/tilego/tilego/internal/opt/safety/prove"
	"github.com/tilego/tilego/internal/opt/safety/provenance"
)

// Rules say what a kernel is held to, besides its own assertions.
type Rules uint8

// The rules.
const (
	// Unchecked adds nothing.
	Unchecked Rules = iota
	// Confined is for Triton IR in the host's memory: a store outside its argument fails, a load gives zero, and hints
	// are not believed.
	Confined
	// Default is for Go: an access outside its argument fails, and so do a false hint, a scalar division by zero and a
	// scalar index out of range. In a tile, a zero divisor counts as one, and an index out of range gives zero.
	Default
	// Strict is checked mode. It also fails those two in a tile, an address that is not aligned, and one made from an
	// integer that is in no argument or, in Triton IR, is null. It proves nothing, and a program ends at its first failure.
	Strict
)

// Config says what to check.
type Config struct {
	Rules        Rules
	ZeroDivisors bool // under Strict, a division by zero is let through
	Lenient      bool // the kernel is Triton's, whose hints are dropped where Go's are checked
	Tensors      prove.Tensors

	// Computes, if set, says which elementwise ops the host can compute for the guard.
	Computes func(*ir.Op) bool
}

// Plan is a kernel whose checks have been found, but not yet added.
type Plan struct {
	Guard *guard.Guard
	*kernel
}

type kernel struct {
	Config
	f       *ir.Func
	known   *prove.Kernel
	origins provenance.Origins
	views   map[*ir.Op]prove.Obligation
	clamps  map[*ir.Op]*ir.Value // that keep divisors from zero, each with the condition under which it does nothing
	checks  []*check
}

// check is an access or an assertion that may fail, a clamp that may be needed, or a likely condition.
type check struct {
	prove.Obligation
	claim int // in the guard, or −1
}

// Prepare moves f's preconditions to a guard, and lets that prove what it can. The facts of the launch must be in f already.
func Prepare(f *ir.Func, config Config) *Plan {
	k := &kernel{Config: config, f: f, clamps: map[*ir.Op]*ir.Value{}}
	if k.Rules != Unchecked {
		k.checkHints()
	}
	if k.Rules >= Default {
		k.checkArithmetic()
	}
	k.known = prove.NewKernel(f)
	if k.Rules != Unchecked {
		k.spellOutViews()
		k.origins = provenance.Find(f)
	}
	launch := prove.NewLaunch(f, k.Computes)
	k.collect(f.Body, nil, nil)
	claims := k.prove(launch)
	return &Plan{guard.New(launch.Func, f, claims), k}
}

// maxGiven is how many of the conditions around and before a check its proof may use.
const maxGiven = 8

// collect lists the checks of a block.
func (k *kernel) collect(block *ir.Block, given []prove.Assumption, loops []*ir.Op) {
	with := func(v *ir.Value, holds bool) []prove.Assumption {
		return append(slices.Clip(given[max(len(given)+1-maxGiven, 0):]), prove.Assumption{Cond: v, Holds: holds})
	}
	add := func(o prove.Obligation) {
		o.Given, o.Loops = given, loops
		k.checks = append(k.checks, &check{o, -1})
	}
	for _, op := range block.Ops {
		switch {
		case op.Code == ir.OpAssert:
			add(prove.Obligation{Op: op, OK: op.Args[0]})
			if !op.Has(ir.Continues) {
				given = with(op.Args[0], true)
			}
		case k.clamps[op] != nil:
			add(prove.Obligation{Op: op, OK: k.clamps[op]})
		case op.Has(ir.Likely):
			add(prove.Obligation{Op: op, OK: op.Args[0]})
		case op.Code.IsAccess() && k.Rules != Unchecked:
			if o, ok := k.accessObligation(op); ok {
				add(o)
			}
		case op.Code == ir.OpFor:
			k.collect(op.Body(), given, append(slices.Clip(loops), op))
		case op.Code == ir.OpWhile:
			k.collect(op.Blocks[0], given, loops)
			k.collect(op.Blocks[1], given, loops)
		case op.Code == ir.OpIf:
			k.collect(op.Blocks[0], with(op.Args[0], true), loops)
			k.collect(op.Blocks[1], with(op.Args[0], false), loops)
			if side := slices.IndexFunc(op.Blocks, exits); side >= 0 {
				given = with(op.Args[0], side == 1)
			}
		}
	}
}

func exits(block *ir.Block) bool {
	return slices.ContainsFunc(block.Ops, func(op *ir.Op) bool { return op.Code == ir.OpExit })
}

// prove writes a proof of each check into the guard, and returns the claims that these make. Checks with the same
// proof share a claim.
func (k *kernel) prove(launch *prove.Launch) (claims []guard.Claim) {
	if len(k.checks) == 0 || k.Rules == Strict {
		return nil
	}
	k.known.Analyze()
	type key struct {
		proof    *ir.Value
		asserted bool
	}
	places := map[key]int{}
	for _, c := range k.checks {
		proof := launch.Prove(k.known, &c.Obligation)
		if proof == nil {
			continue
		}
		id := key{proof, guard.IsAuthorsAssertion(c.Op)}
		if _, seen := places[id]; !seen {
			places[id], claims = len(claims), append(claims, guard.Claim{Asserted: id.asserted})
			launch.Block.Yields = append(launch.Block.Yields, proof)
		}
		c.claim = places[id]
	}
	return claims
}

// Apply leaves the kernel with the checks whose claims do not hold. For each pointer parameter that those need, it
// appends two i64 parameters: the addresses at which its buffer starts and ends. It returns the places of those pointers.
func (p *Plan) Apply(holds []bool) (pointers []int) {
	w := &checkWriter{kernel: p.kernel, buffers: map[*ir.Value]prove.Buffer{}, open: map[*ir.Op]*check{}, stops: p.Rules == Strict || p.mayRunAway()}
	proved := map[*ir.Op]bool{}
	for _, c := range p.checks {
		proved[c.Op] = c.claim >= 0 && holds[c.claim]
		if !proved[c.Op] {
			w.open[c.Op] = c
		}
	}
	w.grantProved()
	if len(p.checks) == 0 {
		return nil
	}
	for i, param := range p.f.Body.Params {
		if param.Type.Elem == ir.Ptr && w.needs(param) {
			pointers, w.params = append(pointers, i), append(w.params, param)
			w.buffers[param] = prove.AddBuffer(p.f, param)
		}
	}
	w.prepare()
	ir.Rewrite(p.f, func(r *ir.Rewriter, op *ir.Op) {
		switch c := w.open[op]; {
		case op.Code == ir.OpAssert && proved[op]:
			r.Replace(op)
		case op.Has(ir.Likely) && proved[op]:
			r.Replace(op, r.Bool(ir.Shape{}, true))
		case op.Has(ir.Likely), p.clamps[op] != nil && proved[op]:
			r.Replace(op, op.Args[0])
		case op.Code == ir.OpAssert && w.stops:
			op.Flags &^= ir.Continues
		case c != nil && c.Pointer != nil:
			w.access(r, c)
		}
	})
	return pointers
}

// mayRunAway reports whether a program that goes on after a failure, with wrong values, might never end. Loops that
// wait for other programs do not count, since they watch for failures.
func (k *kernel) mayRunAway() bool {
	for op := range k.f.All() {
		breaks := op.Code == ir.OpFor && slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type == ir.Scalar(ir.I1) })
		if breaks || op.Code == ir.OpWhile && !report.Spins(op) && !k.known.IsCorner(op) {
			return true
		}
	}
	return false
}
