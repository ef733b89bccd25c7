package analysis

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Fact is what is known of a value in every run of the kernel.
//
// Cut an axis (a scalar has one) at multiples of Contiguity: within each piece, the last of which may be short, the value
// runs up by one, or by one pointee, and each piece starts at a multiple of Divisibility, in bytes for pointers. Cut it at
// multiples of Constancy: within each piece the value stays the same. All three are powers of two, and a length that
// covers the axis is its size rounded up. So for 48 elements from a multiple of 16, Contiguity is 64 and Divisibility 16.
//
// Integers wrap within a piece as they do anywhere. Pointers are exact but for one case: consecutive i32 offsets are
// taken not to wrap, which would put two neighbours 2³² elements apart.
type Fact struct {
	Contiguity, Divisibility, Constancy []int64

	Min, Max int64 // bound an integer read as signed, so that a true i1 is −1
}

// Facts holds a Fact for each value of a function. It stays true while ops are added, moved or replaced by equals.
type Facts struct {
	values []fact

	arena   []axisFact // room for the axes of values yet to be seen
	scratch []axisFact
	inLoop  bool
	round   int  // how often the outermost loop has been gone through
	changed bool // whether a carried value lost a fact in this round
}

// fact is a Fact with logarithms for lengths.
type fact struct {
	axes []axisFact
	Interval
}

type axisFact struct {
	run, same, align uint8 // of Contiguity, Constancy and Divisibility
	unit             uint8 // of the step within a run: the size of a pointee, or 1
}

// maxLog stands for no limit, as of the divisibility of zero.
const maxLog = 32

// at returns the alignment of the elements whose index is a multiple of 2^group.
func (a axisFact) at(group uint8) uint8 {
	if group >= a.run {
		return a.align
	}
	return min(a.align, group+a.unit)
}

// cut returns a with runs of at most 2^run elements.
func (a axisFact) cut(run uint8) axisFact {
	a.align, a.run = a.at(run), min(a.run, run)
	return a
}

// either returns what holds of a value that is a or b.
func (a axisFact) either(b axisFact) axisFact {
	run := min(a.run, b.run)
	return axisFact{run: run, same: min(a.same, b.same), align: min(a.at(run), b.at(run)), unit: a.unit}
}

// every returns the alignment of all elements.
func (x fact) every() (align uint8) {
	for _, a := range x.axes {
		align = max(align, a.at(0))
	}
	return align
}

func zeros(n int64) uint8 { return uint8(min(bits.TrailingZeros64(uint64(n)), maxLog)) }

// whole returns the logarithm of the length that covers an axis.
func whole(shape ir.Shape, axis int) uint8 {
	if shape.Rank() == 0 {
		return 0
	}
	return uint8(bits.Len(uint(shape.Dim(axis) - 1)))
}

func unitOf(t ir.Type) uint8 {
	if t.Elem != ir.Ptr {
		return 0
	}
	return zeros(int64(t.Pointee.Bytes()))
}

// Analyze finds the facts of f's values, starting from their hints.
func Analyze(f *ir.Func) *Facts {
	f.MustBeWhole()
	facts := &Facts{values: make([]fact, f.NumValues())}
	for _, param := range f.Body.Params {
		facts.set(param, facts.blank(param.Type))
	}
	facts.block(f.Body)
	return facts
}

// Of returns what is known of v. Of a value made since the analysis, that is nothing.
func (facts *Facts) Of(v *ir.Value) Fact {
	x := facts.of(v)
	n := len(x.axes)
	all := make([]int64, 3*n)
	for i, a := range x.axes {
		all[i], all[n+i], all[2*n+i] = 1<<a.run, 1<<a.align, 1<<a.same
	}
	return Fact{Contiguity: all[:n:n], Divisibility: all[n : 2*n : 2*n], Constancy: all[2*n:], Min: x.Min, Max: x.Max}
}

// DivisibilityAt returns a power of two that divides each element whose index along axis is a multiple of length, itself
// a power of two. For pointers it is the alignment of an access of that many elements.
func (facts *Facts) DivisibilityAt(v *ir.Value, axis, length int) int64 {
	return 1 << facts.of(v).axes[axis].at(zeros(int64(length)))
}

// Range returns the bounds of an integer read as signed.
func (facts *Facts) Range(v *ir.Value) Interval { return facts.of(v).Interval }

// Divisor returns a power of two that divides every element of v.
func (facts *Facts) Divisor(v *ir.Value) int64 { return 1 << facts.of(v).every() }

// AlignedRun returns the logarithm of how many consecutive, aligned elements the pointers p give along their best axis.
func (facts *Facts) AlignedRun(p *ir.Value) (log int) {
	for _, a := range facts.of(p).axes {
		log = max(log, min(int(a.run), int(a.align)-int(a.unit)))
	}
	return log
}

func (facts *Facts) of(v *ir.Value) fact {
	if v.ID < len(facts.values) && facts.values[v.ID].axes != nil {
		return facts.values[v.ID]
	}
	return unknown(v.Type, nil)
}

func unknown(t ir.Type, room []axisFact) fact {
	for range max(t.Shape.Rank(), 1) {
		room = append(room, axisFact{unit: unitOf(t)})
	}
	return fact{axes: room, Interval: RangeOfKind(t.Elem)}
}

// blank returns a fact that says nothing, to be filled in before the next call.
func (facts *Facts) blank(t ir.Type) fact {
	x := unknown(t, facts.scratch[:0])
	facts.scratch = x.axes
	return x
}

// set records x for v, once it has added v's hint and let its parts sharpen one another. It reports whether that is news.
func (facts *Facts) set(v *ir.Value, x fact) bool {
	if v.Hint != nil {
		x.promise(v)
	}
	every, isInt := x.every(), v.Type.Elem.IsInt()
	if isInt {
		x.Interval = x.multiplesOf(every)
	}
	for axis := range x.axes {
		a, full := &x.axes[axis], whole(v.Type.Shape, axis)
		if isInt && x.Min == x.Max {
			*a = axisFact{same: full, align: zeros(x.Min)}
		}
		a.run, a.same, a.align = min(a.run, full), min(a.same, full), min(max(a.align, every), maxLog)
	}
	old := &facts.values[v.ID]
	if old.Interval == x.Interval && slices.Equal(old.axes, x.axes) {
		return false
	}
	if old.axes == nil {
		if len(facts.arena) < len(x.axes) {
			facts.arena = make([]axisFact, 512)
		}
		old.axes, facts.arena = facts.arena[:len(x.axes)], facts.arena[len(x.axes):]
	}
	copy(old.axes, x.axes)
	old.Interval = x.Interval
	return true
}

// promise adds v's hint to x.
func (x *fact) promise(v *ir.Value) {
	hint, shape := v.Hint, v.Type.Shape
	if r := hint.Range; r != nil && r.Min <= x.Max && x.Min <= r.Max {
		x.Interval = Interval{max(x.Min, r.Min), min(x.Max, r.Max)}
	}
	length := func(lengths []int64, axis int) uint8 {
		switch {
		case axis >= len(lengths) || lengths[axis] < 1 || shape.Rank() == 0:
			return 0
		case lengths[axis] >= int64(shape.Dim(axis)):
			return whole(shape, axis)
		}
		return zeros(lengths[axis])
	}
	hasRuns := false
	for axis := range x.axes {
		a := &x.axes[axis]
		a.run, a.same = max(a.run, length(hint.Contiguity, axis)), max(a.same, length(hint.Constancy, axis))
		hasRuns = hasRuns || a.run > 0
	}
	for axis, divisor := range hint.Divisibility[:min(len(hint.Divisibility), len(x.axes))] {
		// A divisibility speaks of the runs that its author had in mind, which may be longer than those proved here.
		switch a := &x.axes[axis]; {
		case divisor < 1:
		case a.run > 0 && a.run == whole(shape, axis):
			a.align = max(a.align, zeros(divisor))
		case a.run > 0:
			a.align = max(a.align, min(zeros(divisor), a.run+a.unit))
		case !hasRuns && (shape.Size() == 1 || len(hint.Contiguity) > 0 || !mayHideRuns(v)):
			a.align = max(a.align, zeros(divisor))
		}
	}
}

// mayHideRuns reports whether v could be contiguous in practice where the analysis cannot prove it.
func mayHideRuns(v *ir.Value) bool {
	return !v.Is(ir.OpLoad) && !v.Is(ir.OpViewLoad) && !v.Is(ir.OpMul) && !v.Is(ir.OpShl) && v.Splat() == nil
}

func (facts *Facts) block(block *ir.Block) {
	for _, op := range block.Ops {
		switch op.Code {
		case ir.OpFor, ir.OpWhile:
			facts.loop(op)
		case ir.OpIf:
			facts.block(op.Blocks[0])
			facts.block(op.Blocks[1])
			for i, result := range op.Results {
				facts.set(result, facts.either(op.Blocks[0].Yields[i], op.Blocks[1].Yields[i]))
			}
		default:
			for _, result := range op.Results {
				facts.set(result, facts.transfer(op, result.Type))
			}
		}
	}
}

func (facts *Facts) either(a, b *ir.Value) fact {
	x, y, out := facts.of(a), facts.of(b), facts.blank(a.Type)
	for axis := range out.axes {
		out.axes[axis] = x.axes[axis].either(y.axes[axis])
	}
	out.Interval = x.Union(y.Interval)
	return out
}

// loop goes through a loop until the facts of its carried values hold for every iteration. Only the outermost loop of a nest
// repeats, and carried values only ever lose facts, so the time is linear however deep the nest.
func (facts *Facts) loop(op *ir.Op) {
	if facts.inLoop {
		facts.iterate(op)
		return
	}
	facts.inLoop, facts.changed = true, true
	for facts.round = 0; facts.changed; facts.round++ {
		facts.changed = false
		facts.iterate(op)
	}
	facts.inLoop = false
}

func (facts *Facts) iterate(op *ir.Op) {
	first := op.Blocks[0]
	if op.Code == ir.OpWhile {
		body := op.Blocks[1]
		facts.carry(first.Params, op.Args, false)
		facts.block(first)
		for i, passed := range first.Yields[1:] {
			facts.set(body.Params[i], facts.either(passed, passed))
			facts.set(op.Results[i], facts.either(passed, passed))
		}
		facts.block(body)
		facts.carry(first.Params, body.Yields, true)
		return
	}
	from, to, step := facts.of(op.From()), facts.of(op.To()), facts.of(op.Step())
	counter := facts.blank(op.Counter().Type)
	counter.axes[0].align, counter.Interval = min(from.every(), step.every()), Interval{from.Min, from.Min}
	if to.Max > from.Min {
		counter.Max = to.Max - 1
	}
	facts.set(op.Counter(), counter)
	facts.carry(op.Carried(), op.Init(), false)
	facts.block(first)
	facts.carry(op.Carried(), first.Yields, true)
	for i, result := range op.Results {
		facts.set(result, facts.either(op.Init()[i], op.Next()[i]))
	}
}

// After roundsToWiden a bound that still moves is dropped, and after roundsToGiveUp so is every fact of a carried value.
const (
	roundsToWiden  = 1
	roundsToGiveUp = 8
)

// carry weakens the facts of params until they also hold of values.
func (facts *Facts) carry(params, values []*ir.Value, backEdge bool) {
	for i, param := range params {
		old := facts.values[param.ID]
		if old.axes == nil {
			facts.set(param, facts.either(values[i], values[i]))
			continue
		}
		x, all := facts.either(param, values[i]), RangeOfKind(param.Type.Elem)
		if facts.round >= roundsToWiden && x.Min < old.Min {
			x.Min = all.Min
		}
		if facts.round >= roundsToWiden && x.Max > old.Max {
			x.Max = all.Max
		}
		if facts.round >= roundsToGiveUp {
			x = facts.blank(param.Type)
		}
		if facts.set(param, x) && backEdge {
			facts.changed = true
		}
	}
}
