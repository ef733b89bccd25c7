package mach

import "slices"

// allocator gives virtual registers real ones in one walk over the instructions.
//
// When it runs out, it forgets the value whose next use is furthest away, which emits nothing. Only if that value is
// read again does it get a stack slot, and the store goes right after its definition. So a slot is valid wherever its
// value is, on every path, and a value that a loop has no room for is stored outside the loop. Constants are read from
// the pool instead. Each loop chooses at its head what stays in registers, and restores that before it repeats.
type allocator struct {
	f     *Func
	live  *liveness
	order [NumClasses][]Reg
	state []valueState // by virtual register

	out   []Inst
	at    int32   // the position being allocated
	holds holding // what is in the real registers now
	open  []*openRegion
	loop  *openRegion // the innermost
}

// holding says which virtual register each real one holds.
type holding [numReal]Reg

type valueState struct {
	in     Reg // the real register that holds it, if holds agrees
	born   Reg // the real register in which it was defined, or None if that was its slot
	bornAt int32
	slotOf Reg  // the value whose slot it uses
	follow Reg  // a value whose register it would best have
	read   bool // from its slot
	valued bool // false for a temporary
}

// locks is a set of real registers.
type locks [NumClasses]uint32

func (l *locks) add(r Reg)      { l[r.Class()] |= 1 << r.Number() }
func (l *locks) has(r Reg) bool { return l[r.Class()]>>r.Number()&1 != 0 }

func allocate(f *Func, registers [NumClasses][]uint8) {
	a := &allocator{f: f, live: analyze(f), state: make([]valueState, len(f.virtuals)), out: make([]Inst, 0, len(f.Insts)*5/4)}
	for class, numbers := range registers {
		for _, number := range numbers {
			a.order[class] = append(a.order[class], Real(Class(class), number))
		}
	}
	for r := range a.state {
		a.state[r].slotOf = Reg(r)
	}
	a.chooseFollowers()
	for i := range f.Insts {
		a.at = int32(i)
		switch in := &f.Insts[i]; in.Kind {
		case beginLoop:
			a.beginLoop(in)
		case endLoop:
			a.endLoop(in)
		case beginIf:
			a.beginIf(in)
		case beginElse:
			a.beginElse()
		case endIf:
			a.endIf()
		default:
			a.instruction(*in)
		}
	}
	f.Insts = a.withSpills()
}

// chooseFollowers points each value at the one that it flows into, so that the move between them vanishes.
func (a *allocator) chooseFollowers() {
	for i := range slices.Backward(a.f.Insts) {
		in := &a.f.Insts[i]
		switch {
		case in.Kind == endLoop || in.Kind == endIf:
			r := a.f.regions[in.Imm]
			for j, into := range r.results {
				if in.Kind == endLoop {
					a.state[r.params[j]].follow, into = into, r.params[j]
				}
				a.state[r.sources[0][j]].follow, a.state[r.sources[1][j]].follow = into, into
			}
		case in.Tied == 1 && in.Args[0] > None && a.state[in.Args[0]].follow == None:
			a.state[in.Args[0]].follow = in.Dst
		}
	}
}

// wanted returns the real register that r would best have, or None.
func (a *allocator) wanted(r Reg) Reg {
	for range 6 {
		r = a.state[r].follow
		if r == None || a.state[r].born != None {
			break
		}
	}
	return a.state[r].born
}

func (a *allocator) class(r Reg) Class { return a.f.virtuals[r].class }

// regOf returns the real register that holds r, or None.
func (a *allocator) regOf(r Reg) Reg {
	if in := a.state[r].in; in != None && a.holds[in] == r {
		return in
	}
	return None
}

func (a *allocator) put(r, in Reg) { a.holds[in], a.state[r].in = r, in }

func (a *allocator) restore(h *holding) {
	a.holds = *h
	for in, r := range h {
		a.state[r].in = Reg(in)
	}
}

// define records that r has just been given its value in a real register, or in its slot if that is None.
func (a *allocator) define(r, in Reg) {
	a.state[r].born, a.state[r].bornAt, a.state[r].valued = in, int32(len(a.out)), true
	if in != None {
		a.put(r, in)
		if a.nextUse(r) == never {
			a.holds[in] = None
		}
	}
}

// nextUse returns where r is next wanted in a register on the path at hand, or never.
func (a *allocator) nextUse(r Reg) int32 {
	next := a.live.nextUse(r, a.at)
	for _, open := range slices.Backward(a.open) {
		if next <= open.middle || next == never {
			break
		}
		if open.inFirstBranch && next <= open.end {
			next = a.live.nextUse(r, open.end)
		}
	}
	return next
}

// home returns the memory from which r can be read.
func (a *allocator) home(r Reg) Mem {
	if constant := a.f.virtuals[r].constant; constant != 0 {
		return Mem{Place: Pool, Disp: constant - 1}
	}
	a.state[r].read = true
	return Mem{Place: slot, Disp: int32(a.state[r].slotOf)}
}

// free returns an empty register for r, or None. It avoids those to which the loop's own values will return.
func (a *allocator) free(r Reg, locked *locks) Reg {
	if in := a.wanted(r); in != None && a.holds[in] == None && !locked.has(in) {
		return in
	}
	found := None
	for _, in := range a.order[a.class(r)] {
		switch {
		case a.holds[in] != None || locked.has(in):
		case a.loop == nil || a.loop.holds[in] == None:
			return in
		case found == None:
			found = in
		}
	}
	return found
}

// take returns a register for r, and empties one if it must.
func (a *allocator) take(r Reg, locked *locks) Reg {
	best := a.free(r, locked)
	if best != None {
		return best
	}
	var furthest int64 = -1
	for _, in := range a.order[a.class(r)] {
		if cost := a.distance(in); !locked.has(in) && cost > furthest {
			best, furthest = in, cost
		}
	}
	a.holds[best] = None
	return best
}

// distance says how cheap it is to empty a register.
func (a *allocator) distance(in Reg) int64 {
	r := a.holds[in]
	next := int64(a.nextUse(r))
	if loop := a.loop; loop != nil && a.live.def[r] < loop.begin && next >= int64(loop.end) && loop.holds[in] != r {
		next = never
	}
	if a.f.virtuals[r].constant != 0 || a.state[r].read {
		return 4 * (next - int64(a.at)) // it costs no store
	}
	return next - int64(a.at)
}

func (a *allocator) move(to, from Reg) {
	a.out = append(a.out, Inst{Kind: Move, Dst: to}.With(from))
}

func (a *allocator) load(to Reg, from Mem) {
	a.out = append(a.out, Inst{Kind: Move, Dst: to, Mem: from}.With(Memory))
}

func (a *allocator) instruction(in Inst) {
	virtuals, dst := in.Args, in.Dst
	locked := locks{General: in.Clobbers}
	if in.Clobbers != 0 {
		a.vacate(&locked)
	}
	fetched := a.placeOperands(&in, &locked)
	var dies uint8
	for i, r := range virtuals {
		if r > None && in.Args[i] != Memory && a.nextUse(r) == never {
			dies |= 1 << i
		}
	}
	switch {
	case dst == None:
	case in.Tied != 0:
		a.tie(&in, dies, fetched, &locked)
	case in.Traits&Early != 0:
		in.Dst = a.take(dst, &locked)
	}
	for i, real := range in.Args {
		if dies>>i&1 != 0 {
			a.holds[real] = None
		}
	}
	if dst != None && in.Tied == 0 && in.Traits&Early == 0 {
		in.Dst = a.result(dst, &in, dies)
	}
	a.out = append(a.out, in)
	if dst != None {
		a.define(dst, in.Dst)
	}
}

// result picks the register of a result that may share one with an operand.
func (a *allocator) result(dst Reg, in *Inst, dies uint8) Reg {
	locked := locks{General: in.Clobbers}
	if wanted := a.wanted(dst); wanted == None || a.holds[wanted] != None {
		for i, real := range in.Args {
			if dies>>i&1 != 0 && real.Class() == a.class(dst) && (a.loop == nil || a.loop.holds[real] == None) {
				return real
			}
		}
	}
	return a.take(dst, &locked)
}

// vacate moves values out of the locked registers.
func (a *allocator) vacate(locked *locks) {
	for _, in := range a.order[General] {
		if r := a.holds[in]; r != None && locked.has(in) {
			a.holds[in] = None
			if other := a.free(r, locked); other != None {
				a.move(other, in)
				a.put(r, other)
			}
		}
	}
}

// placeOperands gives in real operands, and returns the set of those that it had to load.
func (a *allocator) placeOperands(in *Inst, locked *locks) (fetched uint8) {
	for _, r := range in.Args {
		if r > None && a.regOf(r) != None {
			locked.add(a.regOf(r))
		}
	}
	for i, r := range slices.Backward(in.Args[:]) {
		if r <= None {
			continue
		}
		in.Args[i] = a.regOf(r)
		if in.Args[i] != None {
			continue
		}
		if in.Folds>>i&1 != 0 && in.Mem.Place == Nowhere {
			in.Args[i], in.Mem = Memory, a.home(r)
			continue
		}
		real := a.take(r, locked)
		if a.state[r].valued || a.f.virtuals[r].constant != 0 {
			a.load(real, a.home(r))
		}
		a.put(r, real)
		locked.add(real)
		in.Args[i], fetched = real, fetched|1<<i
	}
	return fetched
}

// tie makes Dst the register of a source that can be spared, or of a copy of one.
func (a *allocator) tie(in *Inst, dies, fetched uint8, locked *locks) {
	dst, wanted := in.Dst, a.wanted(in.Dst)
	best, bestScore := 0, -1
	for i, real := range in.Args[:MaskArg] {
		if in.Tied>>i&1 == 0 || real == Memory {
			continue
		}
		score := int(dies>>i&1)*4 + int(fetched>>i&1)
		if score > 0 && real == wanted {
			score += 2
		}
		if score >= bestScore {
			best, bestScore = i, score
		}
	}
	in.Dst = in.Args[best]
	if bestScore == 0 {
		in.Dst = a.take(dst, locked)
		a.move(in.Dst, in.Args[best])
		in.Args[best] = in.Dst
	}
}

// withSpills returns the output with a store after the definition of each value that is read from its slot.
func (a *allocator) withSpills() []Inst {
	var spilled []Reg
	for r, state := range a.state {
		if state.read && state.born != None {
			spilled = append(spilled, Reg(r))
		}
	}
	slices.SortStableFunc(spilled, func(x, y Reg) int { return int(a.state[x].bornAt - a.state[y].bornAt) })
	end := len(a.out)
	insts := slices.Grow(a.out, len(spilled))[:end+len(spilled)]
	for before, r := range slices.Backward(spilled) {
		at := int(a.state[r].bornAt)
		copy(insts[at+before+1:], insts[at:end])
		insts[at+before], end = Inst{Kind: Spill, Mem: a.home(r)}.With(a.state[r].born), at
	}
	return insts
}
