package safety

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt/report"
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
	// integer that is in no argument. It proves nothing, and a program ends at its first failure.
	Strict
)

// Config says what to check.
type Config struct {
	Rules        Rules
	ZeroDivisors bool     // under Strict, a division by zero is let through
	Lenient      bool     // the kernel is Triton's, whose hints are dropped where Go's are checked
	Tensors      []Tensor // the parameters whose buffers hold just their elements

	// Computes, if set, says which elementwise ops the host can compute for the guard.
	Computes func(*ir.Op) bool
}

// Plan is a kernel whose checks have been found, but not yet added.
type Plan struct {
	Guard *Guard
	*kernel
}

type kernel struct {
	Config
	f       *ir.Func
	facts   *analysis.Facts
	origins origins
	carried map[*ir.Value]slot
	views   map[*ir.Op]*check
	clamps  map[*ir.Op]*ir.Value // that keep divisors from zero, each with the condition under which it does nothing
	checks  []*check

	branches map[*ir.Value][]*ir.Op // by likely condition
	same     ir.Mapping             // what values are, given the likely conditions that have been taken for granted
}

// slot is the place of a value among those that a counted loop carries and gives, or −1 for its counter.
type slot struct {
	loop  *ir.Op
	index int
}

// check is an access or an assertion that may fail, a clamp that may be needed, or a likely condition.
type check struct {
	op            *ir.Op
	pointer, mask *ir.Value   // of an access
	index         *ir.Value   // of an access whose address may wrap: how many elements it is from its origin
	ok            *ir.Value   // of the others
	given         []condition // that hold where it is reached
	loops         []*ir.Op    // the counted loops around it, outermost first
	claim         int         // in the guard, or −1
}

func (c *check) subject() *ir.Value {
	if c.pointer != nil {
		return c.pointer
	}
	return c.ok
}

// Prepare moves f's preconditions to a guard, and lets that prove what it can. The facts of the launch must be in f already.
func Prepare(f *ir.Func, config Config) *Plan {
	k := &kernel{Config: config, f: f, carried: map[*ir.Value]slot{}, clamps: map[*ir.Op]*ir.Value{}, same: ir.Mapping{}}
	if k.Rules != Unchecked {
		k.checkHints()
	}
	if k.Rules >= Default {
		k.checkArithmetic()
	}
	launch := newLaunchScope(f, k.Computes)
	k.noteLoops()
	k.findBranches()
	if k.Rules != Unchecked {
		k.spellOutViews()
		k.origins = findOrigins(f)
	}
	launch.hoist(f.Body, copied{value: launch.yes()})
	k.collect(f.Body, nil, nil)
	claims := k.prove(launch)
	return &Plan{newGuard(launch.Func, sliceAssertions(f), claims), k}
}

func (k *kernel) noteLoops() {
	for op := range k.f.All() {
		if op.Code != ir.OpFor {
			continue
		}
		k.carried[op.Counter()] = slot{op, -1}
		for i, v := range op.Carried() {
			k.carried[v], k.carried[op.Results[i]] = slot{op, i}, slot{op, i}
		}
	}
}

// maxGiven is how many of the conditions around and before a check its proof may use.
const maxGiven = 8

// collect lists the checks of a block.
func (k *kernel) collect(block *ir.Block, given []condition, loops []*ir.Op) {
	with := func(v *ir.Value, holds bool) []condition {
		return append(slices.Clip(given[max(len(given)+1-maxGiven, 0):]), condition{anyElement(v, 1), holds})
	}
	for _, op := range block.Ops {
		switch {
		case op.Code == ir.OpAssert:
			k.checks = append(k.checks, &check{op: op, ok: op.Args[0], given: given, loops: loops, claim: -1})
			if !op.Has(ir.Continues) {
				given = with(op.Args[0], true)
			}
		case k.clamps[op] != nil:
			k.checks = append(k.checks, &check{op: op, ok: k.clamps[op], given: given, loops: loops, claim: -1})
		case isLikely(op):
			k.checks = append(k.checks, &check{op: op, ok: op.Args[0], given: given, loops: loops, claim: -1})
		case op.Code.IsAccess() && k.Rules != Unchecked:
			if c := k.accessCheck(op); c != nil {
				c.given, c.loops, c.claim = given, loops, -1
				k.checks = append(k.checks, c)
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
func (k *kernel) prove(launch *launchScope) (claims []Claim) {
	if len(k.checks) == 0 || k.Rules == Strict {
		return nil
	}
	k.facts = analysis.Analyze(k.f)
	type key struct {
		proof    *ir.Value
		asserted bool
	}
	places, granted := map[key]int{}, launch.yes()
	for _, c := range k.checks {
		p := newProver(k, launch)
		p.assume(c)
		proof := p.no()
		if c.pointer == nil {
			proof = p.certain(condition{anyElement(c.ok, 1), true})
		} else if origin := k.origins.only(c.pointer); origin != nil {
			proof = p.inside(c, launch.buffers[origin])
		}
		if isFalse(proof) && !p.unreached.IsTrue() {
			continue
		}
		proof = p.and(granted, p.or(p.unreached, proof))
		if isLikely(c.op) {
			granted = proof
			k.takeForGranted(c.op.Result())
		}
		id := key{proof, isAuthorsAssertion(c.op)}
		if _, seen := places[id]; !seen {
			places[id], claims = len(claims), append(claims, Claim{Asserted: id.asserted})
			launch.Block.Yields = append(launch.Block.Yields, proof)
		}
		c.claim = places[id]
	}
	return claims
}

// Apply leaves the kernel with the checks whose claims do not hold. For each pointer parameter that those need, it
// appends two i64 parameters: the addresses at which its buffer starts and ends. It returns the places of those pointers.
func (p *Plan) Apply(holds []bool) (pointers []int) {
	w := &checkWriter{kernel: p.kernel, buffers: map[*ir.Value]buffer{}, open: map[*ir.Op]*check{}, stops: p.Rules == Strict || p.mayRunAway()}
	proved := map[*ir.Op]bool{}
	for _, c := range p.checks {
		proved[c.op] = c.claim >= 0 && holds[c.claim]
		if !proved[c.op] {
			w.open[c.op] = c
		}
	}
	w.grantProved()
	if len(p.checks) == 0 {
		return nil
	}
	for i, param := range p.f.Body.Params {
		if param.Type.Elem == ir.Ptr && w.needs(param) {
			pointers, w.params = append(pointers, i), append(w.params, param)
			w.buffers[param] = addBuffer(p.f, param)
		}
	}
	w.prepare()
	ir.Rewrite(p.f, func(r *ir.Rewriter, op *ir.Op) {
		switch c := w.open[op]; {
		case op.Code == ir.OpAssert && proved[op]:
			r.Replace(op)
		case isLikely(op) && proved[op]:
			r.Replace(op, r.Bool(ir.Shape{}, true))
		case isLikely(op), p.clamps[op] != nil && proved[op]:
			r.Replace(op, op.Args[0])
		case op.Code == ir.OpAssert && w.stops:
			op.Flags &^= ir.Continues
		case c != nil && c.pointer != nil:
			w.access(r, c)
		}
	})
	return pointers
}

// mayRunAway reports whether a program that goes on after a failure, with wrong values, might never end. Loops that
// wait for other programs do not count, since they watch for failures.
func (k *kernel) mayRunAway() bool {
	for op := range k.f.All() {
		breaks := op.Code == ir.OpFor && slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type == truth })
		if breaks || op.Code == ir.OpWhile && !report.Spins(op) && !k.isCorner(op) {
			return true
		}
	}
	return false
}
