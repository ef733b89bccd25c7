package prove

import (
	"maps"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// form is an affine expression whose low bits are those of an element. That of a pointer is its address.
type form struct {
	terms  []term
	offset number
}

// term is a multiple of a variable, such as a program's id, an index within the tile, or the count of a loop's
// iterations so far. A variable is known by the address of its span.
type term struct {
	variable *span
	scale    number
}

func (f form) wild() bool {
	return f.offset.wild || slices.ContainsFunc(f.terms, func(t term) bool { return t.variable.wild() })
}

func (f form) find(variable *span) int {
	return slices.IndexFunc(f.terms, func(t term) bool { return t.variable == variable })
}

func (p *prover) variable(s span) form {
	if s.lo == s.hi {
		return form{offset: s.lo}
	}
	return form{terms: []term{{&s, p.literal(1)}}, offset: p.literal(0)}
}

// plus returns x + factor·y.
func (p *prover) plus(x form, factor number, y form) form {
	sum := form{slices.Clone(x.terms), p.add(x.offset, p.mul(y.offset, factor))}
	for _, t := range y.terms {
		t.scale = p.mul(t.scale, factor)
		if i := sum.find(t.variable); i >= 0 {
			sum.terms[i].scale = p.add(sum.terms[i].scale, t.scale)
		} else {
			sum.terms = append(sum.terms, t)
		}
	}
	sum.terms = slices.DeleteFunc(sum.terms, func(t term) bool { return t.scale.is(0) && t.scale.ok.IsTrue() })
	return sum
}

func (p *prover) times(x form, factor number) form {
	return p.plus(form{offset: p.literal(0)}, factor, x)
}
func (p *prover) minus(x, y form) form { return p.plus(x, p.literal(-1), y) }

// formOf returns the form of an integer or a pointer.
func (p *prover) formOf(e element) form {
	e = p.unchanged(e)
	if f, seen := p.forms[e]; seen {
		return f
	}
	if x, known := p.known(e.v); known {
		return form{offset: x}
	}
	*p.budget--
	var f form
	ok := *p.budget > 0
	if ok {
		f, ok = p.expand(e)
	}
	if !ok || isFalse(f.offset.ok) {
		f = p.opaque(e.v)
	}
	p.forms[e] = f // a limit may refer to what it limits
	if f.wild() {
		p.forms[e] = p.limited(e, f)
	}
	return p.forms[e]
}

// exact returns a form that equals an element, read as signed, and not only in its low bits.
func (p *prover) exact(e element) form {
	f := p.formOf(e)
	if k := e.v.Type.Elem; k.Bits() < 64 {
		f.offset = p.provided(f.offset, p.fits(span{p.end(f, false), p.end(f, true)}, analysis.RangeOfKind(k)))
	}
	return f
}

// opaque returns the form of a value that cannot be taken apart.
func (p *prover) opaque(v *ir.Value) form {
	if s, ok := p.extremes(v); ok {
		return p.variable(s)
	}
	return p.variable(p.fixed(p.Facts.Range(v)))
}

func (p *prover) expand(e element) (_ form, ok bool) {
	if slot, carried := p.carried[e.v]; carried {
		return p.ofLoop(e, slot)
	}
	op := e.v.Def
	if op == nil || len(op.Args) > 0 && op.Args[0].Type.Elem.IsFloat() {
		return form{}, false
	}
	switch op.Code {
	case ir.OpIota:
		index := e.indices[op.Axis()]
		return p.shared(index, func() span { return span{p.literal(0), p.literal(int64(e.v.Type.Shape.Dim(op.Axis()) - 1))} }), true
	case ir.OpProgramID:
		return p.shared(op.Attr, func() span { return p.programs(op) }), true
	case ir.OpAdd:
		return p.plus(p.formOf(e.arg(0)), p.literal(1), p.formOf(e.arg(1))), true
	case ir.OpSub:
		return p.minus(p.formOf(e.arg(0)), p.formOf(e.arg(1))), true
	case ir.OpNeg:
		return p.times(p.formOf(e.arg(0)), p.literal(-1)), true
	case ir.OpAddPtr:
		return p.plus(p.formOf(e.arg(0)), p.literal(int64(e.v.Type.Pointee.Bytes())), p.exact(e.arg(1))), true
	case ir.OpNarrow:
		return p.formOf(e.arg(0)), true
	case ir.OpSExt:
		return p.exact(e.arg(0)), isInteger(op.Args[0])
	case ir.OpZExt:
		f := p.exact(e.arg(0))
		f.offset = p.provided(f.offset, p.proves(p.literal(0), p.end(f, false)))
		return f, isInteger(op.Args[0])
	case ir.OpMul:
		x, y := p.formOf(e.arg(0)), p.formOf(e.arg(1))
		if len(x.terms) == 0 {
			return p.times(y, x.offset), true
		}
		if len(y.terms) == 0 {
			return p.times(x, y.offset), true
		}
	case ir.OpShl:
		if n, known := op.Args[1].Const(); known && n < 62 {
			return p.times(p.formOf(e.arg(0)), p.literal(1<<n)), true
		}
	}
	s, ok := p.nonlinear(e)
	if !ok {
		return form{}, false
	}
	return p.variable(s), true
}

// shared returns the one variable that goes by a name.
func (p *prover) shared(name any, bounds func() span) form {
	f, seen := p.variables[name]
	if !seen {
		f = p.variable(bounds())
		p.variables[name] = f
	}
	return f
}

// nonlinear bounds an element by the bounds of the operands that it comes from.
func (p *prover) nonlinear(e element) (_ span, ok bool) {
	op := e.v.Def
	switch op.Code {
	case ir.OpSelect:
		return p.union(p.spanOf(e.arg(1)), p.spanOf(e.arg(2))), true
	case ir.OpIf:
		i := slices.Index(op.Results, e.v)
		return p.union(p.spanOf(e.of(op.Blocks[0].Yields[i])), p.spanOf(e.of(op.Blocks[1].Yields[i]))), true
	case ir.OpReshape, ir.OpSlice:
		return p.spanOf(p.unrelated(op.Args[0])), true
	}
	if !op.Code.IsElementwise() || len(op.Args) != 2 || !isInteger(e.v) {
		return span{}, false
	}
	s, valid := p.binary(op, p.spanOf(e.arg(0)), p.spanOf(e.arg(1)))
	if isFalse(valid) {
		return span{}, false
	}
	return span{p.provided(s.lo, valid), p.provided(s.hi, valid)}, true
}

// binary bounds the result of an op on two integers, and says when that is valid.
func (p *prover) binary(op *ir.Op, x, y span) (_ span, valid *ir.Value) {
	zero, one := p.literal(0), p.literal(1)
	natural := func(s span) *ir.Value { return p.proves(zero, s.lo) }
	valid = p.yes()
	switch op.Code {
	case ir.OpUDiv, ir.OpURem, ir.OpLShr, ir.OpAShr, ir.OpOr, ir.OpXor, ir.OpUMax:
		valid = p.and(natural(x), natural(y))
	}
	switch op.Code {
	case ir.OpMul:
		return p.union(p.scaled(x, y.lo), p.scaled(x, y.hi)), valid
	case ir.OpSMin:
		return span{p.min(x.lo, y.lo), p.tighter(x.hi, y.hi, true)}, valid
	case ir.OpSMax, ir.OpUMax:
		return span{p.tighter(x.lo, y.lo, false), p.max(x.hi, y.hi)}, valid
	case ir.OpSDiv, ir.OpUDiv:
		return span{p.min(p.div(x.lo, y.lo), p.div(x.lo, y.hi)), p.max(p.div(x.hi, y.lo), p.div(x.hi, y.hi))}, p.and(valid, p.proves(one, y.lo))
	case ir.OpSRem, ir.OpURem:
		largest := p.sub(y.hi, one)
		return span{p.tighter(p.min(x.lo, zero), p.neg(largest), false), p.tighter(p.max(x.hi, zero), largest, true)}, p.and(valid, p.proves(one, y.lo))
	case ir.OpLShr, ir.OpAShr:
		if n, known := op.Args[1].Const(); known && n < 62 {
			return span{p.div(x.lo, p.literal(1<<n)), p.div(x.hi, p.literal(1<<n))}, valid
		}
	case ir.OpAnd:
		if y.wild() || y.hi.within.Max < 0 {
			y = x
		}
		return span{zero, y.hi}, natural(y)
	case ir.OpOr, ir.OpXor:
		if p.Facts.Range(op.Result()).Max > wildFrom {
			return span{zero, p.add(x.hi, y.hi)}, valid
		}
	}
	return span{}, p.no()
}

// unrelated returns an element of v of which no mask speaks.
func (p *prover) unrelated(v *ir.Value) element {
	p.names += ir.MaxRank
	return anyElement(v, 1+p.names)
}

// ofLoop returns the form of a counted loop's counter, of a value that it carries, or of one that it gives.
func (p *prover) ofLoop(e element, s slot) (_ form, ok bool) {
	loop := s.loop
	step := p.exact(element{v: loop.Step()})
	if len(step.terms) > 0 || p.runsInside(loop) {
		return form{}, false
	}
	from := p.exact(element{v: loop.From()})
	length := p.minus(p.exact(element{v: loop.To()}), from)
	count := func(length number) number {
		return p.div(p.add(p.max(length, p.literal(0)), p.sub(step.offset, p.literal(1))), step.offset)
	}
	var iterations form
	switch {
	case e.v.Def == nil:
		iterations = p.shared(loop, func() span {
			return span{p.literal(0), p.max(p.sub(count(p.bound(length, true)), p.literal(1)), p.literal(0))}
		})
	case len(length.terms) == 0:
		iterations = form{offset: count(length.offset)}
	default:
		iterations = p.variable(span{p.literal(0), count(p.bound(length, true))})
	}
	if s.index < 0 {
		return p.plus(from, step.offset, iterations), true
	}
	increment, ok := p.increment(e, s)
	if !ok {
		return form{}, false
	}
	return p.plus(p.formOf(e.of(loop.Init()[s.index])), increment, iterations), true
}

// increment returns what each iteration adds to an element that a loop carries, if that is always the same.
func (p *prover) increment(e element, s slot) (_ number, ok bool) {
	carried := e.of(s.loop.Carried()[s.index])
	before := p.variable(p.fixed(analysis.RangeOfKind(e.v.Type.Elem)))
	body := newProver(p.Kernel, p.scope)
	body.budget, body.names, body.assumed = p.budget, p.names, maps.Clone(p.assumed)
	body.assumed[carried] = before
	body.forms = maps.Clone(body.assumed)
	change := p.minus(body.formOf(e.of(s.loop.Next()[s.index])), before)
	return change.offset, len(change.terms) == 0
}
