package lower

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// vectorAt returns the address of the first lane of one of a stretch's vectors, given that of the start of the line.
func (l *lowering) vectorAt(start vec.Address, s *stretch, u, stride int) vec.Address {
	if stride == 1 || stride == 2 || stride == 4 || stride == 8 {
		return indexed(start, s.vector(u), stride)
	}
	return l.offset(start, s.vector(u), stride)
}

// spread returns the addresses of lanes that are stride bytes apart.
func (l *lowering) spread(first vec.Address, stride int) vec.Address {
	first = l.offset(first, coord{v: first.Index}, max(first.Scale, 1))
	first.Index = l.steps(0, stride)
	return first
}

func (l *lowering) reversed(x *ir.Value) *ir.Value {
	return l.Shuffle(x, nil, func(lane int) int { return l.ISA.Lanes - 1 - lane })
}

// loadStrided loads a vector whose lanes are stride bytes apart.
func (l *lowering) loadStrided(k ir.Kind, first vec.Address, stride int, mask *ir.Value) *ir.Value {
	switch {
	case stride == k.Bytes():
		return l.Load(l.Vector(k), first, mask)
	case stride == -k.Bytes() && mask == nil:
		return l.reversed(l.Load(l.Vector(k), first.Plus((l.ISA.Lanes-1)*stride), nil))
	case isClose(stride, k) && mask == nil:
		return l.loadClose(k, first, stride/k.Bytes())
	case stride == 0 && mask == nil:
		return l.Splat(l.Load(ir.Scalar(k), first, nil))
	}
	return l.Gather(k, l.spread(first, stride), mask)
}

// storeStrided stores a vector whose lanes are stride bytes apart.
func (l *lowering) storeStrided(first vec.Address, stride int, x, mask *ir.Value) {
	switch size := x.Type.Elem.Bytes(); {
	case stride == size:
		l.Store(first, x, mask)
	case stride == -size && mask == nil:
		l.Store(first.Plus((l.ISA.Lanes-1)*stride), l.reversed(x), nil)
	case isClose(stride, x.Type.Elem) && mask == nil && l.ISA.Masks > 0:
		l.storeClose(first, stride/size, x)
	default:
		l.Scatter(l.spread(first, stride), x, mask)
	}
}

// maxClose is the greatest step, in elements, at which whole vectors and shuffles beat a gather.
const maxClose = 4

func isClose(stride int, k ir.Kind) bool {
	return stride > k.Bytes() && stride <= maxClose*k.Bytes() && stride%k.Bytes() == 0
}

// loadClose loads every step-th element. It reads those between them too, but none past the last.
func (l *lowering) loadClose(k ir.Kind, first vec.Address, step int) *ir.Value {
	lanes := l.ISA.Lanes
	x, place := l.Load(l.Vector(k), first, nil), func(lane int) int { return lane * step }
	for part := 1; part < step; part++ {
		start := min(part*lanes, (lanes-1)*(step-1))
		x = l.Shuffle(x, l.Load(l.Vector(k), first.Plus(start*k.Bytes()), nil), func(lane int) int {
			if lane*step < part*lanes {
				return place(lane)
			}
			return lanes + min(lane*step-start, lanes-1)
		})
		place = func(lane int) int { return lane }
	}
	return x
}

// storeClose stores x to every step-th element.
func (l *lowering) storeClose(first vec.Address, step int, x *ir.Value) {
	for start := 0; start < step*l.ISA.Lanes; start += l.ISA.Lanes {
		spaced := l.Shuffle(x, nil, func(lane int) int { return (start + lane) / step })
		l.Store(first.Plus(start*x.Type.Elem.Bytes()), spaced, l.lanesWhere(func(lane int) bool { return (start+lane)%step == 0 }))
	}
}

// access is a load or a store of the kernel's memory, in the two ways that a vector of it can be done.
// Each function gives the vector that it loads, if any. A nil mask is true.
type access struct {
	pointers     *ir.Value
	masksAreSlow bool
	nothing      []*ir.Value // what it gives with no lanes
	strided      func(u int, first vec.Address, stride int, mask *ir.Value) []*ir.Value
	scattered    func(u int, lanes vec.Address, mask *ir.Value) []*ir.Value
}

// masksOf returns the lanes that take part in an access, with nil for all. In a fast stretch that is what the run
// cannot vouch for.
func (l *lowering) masksOf(mask *ir.Value, at *index) vectors {
	s, rest := at.along, []element{{mask, at}}
	if s.run != nil {
		rest = l.assume(s.run, mask, at)
	}
	return s.each(func(u int) *ir.Value {
		lanes := s.live
		for _, part := range rest {
			lanes = l.both(lanes, l.Splat(l.eval(part.v, part.at).at(u)))
		}
		return lanes
	})
}

// perform does an access for one vector of a stretch.
func (l *lowering) perform(a access, at *index, u int, mask *ir.Value) []*ir.Value {
	s, slope := at.along, l.facts.slopeAt(a.pointers, at)
	scattered := func() []*ir.Value { return a.scattered(u, l.lanesOf(a.pointers, at, u), mask) }
	if !slope.known {
		return scattered()
	}
	stride := int(slope.by)
	strided := func(mask *ir.Value) []*ir.Value {
		return a.strided(u, l.vectorAt(vec.Address{Base: l.scalar(a.pointers, at)}, s, u, stride), stride, mask)
	}
	if s.run != nil {
		l.guard(s.run, a.pointers, at)
		return strided(mask)
	}
	var here run
	l.guard(&here, a.pointers, at)
	return l.choose(l.covers(&here, l.ISA.Lanes), func() []*ir.Value {
		if mask == nil || mask.Def != nil && isConstant(mask.Def) {
			return strided(mask)
		}
		// Beyond an array's end may lie an absent page, where even an access of no lanes takes hundreds of cycles.
		masked := func() []*ir.Value {
			return l.choose(l.Any(mask), func() []*ir.Value { return strided(mask) }, func() []*ir.Value { return a.nothing })
		}
		if !a.masksAreSlow && !isClose(stride, a.pointers.Type.Pointee) {
			return masked()
		}
		return l.choose(l.All(mask), func() []*ir.Value { return strided(nil) }, masked)
	}, scattered)
}

// lanesOf returns the address of each lane, as narrow offsets from one base where the pointers were made so.
func (l *lowering) lanesOf(pointers *ir.Value, at *index, u int) vec.Address {
	if op := pointers.Def; pointers.Is(ir.OpAddPtr) && l.plan.isLazy(pointers) && op.Args[1].Type.Elem != ir.I1 {
		if base := l.eval(op.Args[0], at); base.isUniform() {
			return vec.Address{Base: base[0], Index: l.Splat(l.eval(op.Args[1], at).at(u)), Scale: pointers.Type.Pointee.Bytes()}
		}
	}
	return vec.Address{Base: l.long(0), Index: l.Splat(l.eval(pointers, at).at(u))}
}

func (l *lowering) load(op *ir.Op, at *index) vectors {
	kind := op.Result().Type.Elem
	if at.along == nil {
		return vectors{l.loadOne(op, at)}
	}
	a := access{
		pointers: op.Args[0], masksAreSlow: !l.ISA.MaskedAccess || kind.Bytes() < 4 && l.ISA.Masks == 0,
		nothing: []*ir.Value{l.Const(l.Vector(kind), 0)},
		strided: func(u int, first vec.Address, stride int, mask *ir.Value) []*ir.Value {
			if stride == kind.Bytes() {
				l.fetchOnward(op, at.along, u, first)
			}
			return []*ir.Value{l.loadStrided(kind, first, stride, mask)}
		},
		scattered: func(_ int, lanes vec.Address, mask *ir.Value) []*ir.Value {
			return []*ir.Value{l.Gather(kind, lanes, mask)}
		},
	}
	masks := l.masksOf(op.Args[1], at)
	bits, constant := op.Args[2].Const()
	return at.along.each(func(u int) *ir.Value {
		x := l.perform(a, at, u, masks[u])[0]
		if masks[u] == nil || masks[u] == at.along.live || constant && bits == 0 {
			return x
		}
		return l.Select(masks[u], x, l.Splat(l.eval(op.Args[2], at).at(u)))
	})
}

func (l *lowering) loadOne(op *ir.Op, at *index) *ir.Value {
	args, load := l.evalAll(op.Args, at), l.Load
	if op.Has(ir.Volatile) {
		load = l.LoadVolatile
	}
	return l.either(args[1][0],
		func() *ir.Value { return load(op.Result().Type.Element(), vec.Address{Base: args[0][0]}, nil) },
		func() *ir.Value { return args[2][0] })
}

func (l *lowering) store(op *ir.Op, at *index) {
	if at.along == nil {
		args := l.evalAll(op.Args, at)
		l.branch(args[2][0], func() { l.Store(vec.Address{Base: args[0][0]}, args[1][0], nil) }, func() {})
		return
	}
	masks := l.masksOf(op.Args[2], at)
	x := l.eval(op.Args[1], at)
	a := access{
		pointers: op.Args[0], masksAreSlow: l.ISA.Masks == 0,
		strided: func(u int, first vec.Address, stride int, mask *ir.Value) []*ir.Value {
			l.storeStrided(first, stride, l.Splat(x.at(u)), mask)
			return nil
		},
		scattered: func(u int, lanes vec.Address, mask *ir.Value) []*ir.Value {
			l.Scatter(lanes, l.Splat(x.at(u)), mask)
			return nil
		},
	}
	cached := func() {
		for u, mask := range masks {
			l.perform(a, at, u, mask)
		}
	}
	streams := l.streams(op, at, masks)
	if streams == nil {
		cached()
		return
	}
	l.guard(at.along.run, a.pointers, at) // here, since the run's conditions must move out of the loop
	l.branch(streams, func() { l.stream(op, at, x) }, cached)
}
