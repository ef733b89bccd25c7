package mach

import "slices"

// openRegion is a loop or an if that the allocator is inside.
type openRegion struct {
	*span
	region
	outerLoop     *openRegion
	inFirstBranch bool

	holds   holding // at a loop's head, before an if, or after its first branch
	passing locks   // registers whose values a loop does not use
	places  []Reg   // the real register of each parameter or result, or None for its slot
	label   int64   // of the loop's head, or of the next place in an if
}

func (a *allocator) enter(in *Inst) *openRegion {
	open := &openRegion{span: &a.live.spans[in.Imm], region: a.f.regions[in.Imm], outerLoop: a.loop, label: a.f.NewLabel()}
	a.open = append(a.open, open)
	return open
}

func (a *allocator) leave() *openRegion {
	open := a.open[len(a.open)-1]
	a.open, a.loop = a.open[:len(a.open)-1], open.outerLoop
	return open
}

// dropDead empties the registers whose values have no more uses.
func (a *allocator) dropDead() {
	for in, r := range a.holds {
		if r != None && a.nextUse(r) == never {
			a.holds[in] = None
		}
	}
}

func (a *allocator) beginLoop(in *Inst) {
	loop := a.enter(in)
	a.live.measure(a.f, loop.span)
	before := a.holds
	entering := a.planHead(loop)
	a.restore(&before)
	a.transfer(entering, &loop.holds)
	a.restore(&loop.holds)
	a.loop = loop

	head := Inst{Kind: Label, Imm: loop.label}
	if loop.innermost {
		head.Traits = Aligned
	}
	a.out = append(a.out, head)
	for i, param := range loop.params {
		a.define(param, loop.places[i])
	}
}

// planHead decides what the registers hold at a loop's head, and returns the moves that lead there. Parameters come
// first, then what the loop uses most, and last what only passes through.
func (a *allocator) planHead(loop *openRegion) (moves []transfer) {
	room, kept := a.chooseResidents(loop)
	before := a.holds
	var idle []Reg
	for _, r := range before {
		if next := a.nextUse(r); r != None && next != never && next > loop.end {
			idle = append(idle, r)
		}
	}
	slices.SortStableFunc(idle, func(x, y Reg) int { return int(a.nextUse(x) - a.nextUse(y)) })

	for _, r := range kept {
		if in := a.regOf(r); in != None {
			loop.holds[in] = r
		}
	}
	for _, r := range idle {
		if class := a.class(r); room[class] > 0 {
			room[class]--
			loop.holds[a.regOf(r)] = r
			loop.passing.add(a.regOf(r))
		}
	}
	a.holds = loop.holds
	loop.places = a.place(loop.params, loop.sources[0], &before)
	for _, r := range kept {
		if a.regOf(r) == None {
			in := a.free(r, &locks{})
			a.put(r, in)
			moves = append(moves, transfer{to: in, value: r})
		}
	}
	loop.holds = a.holds
	return append(moves, transfers(loop.params, loop.places, loop.sources[0])...)
}

// chooseResidents returns the values from outside that a loop keeps in registers, and how many registers are left.
func (a *allocator) chooseResidents(loop *openRegion) (room [NumClasses]int, kept []Reg) {
	slices.SortStableFunc(loop.outside, func(x, y outsideUse) int {
		return y.priority() - x.priority()
	})
	for class := range NumClasses {
		room[class] = len(a.order[class]) - loop.pressure[class]
		candidates := slices.DeleteFunc(slices.Clone(loop.outside), func(u outsideUse) bool { return a.class(u.reg) != class })
		if rest := candidates[min(max(room[class], 0), len(candidates)):]; slices.ContainsFunc(rest, func(u outsideUse) bool { return u.loaded }) {
			room[class]-- // for loading the rest
		}
		for _, u := range candidates {
			if room[class] > 0 {
				room[class]--
				kept = append(kept, u.reg)
			}
		}
	}
	return room, kept
}

func (u outsideUse) priority() int {
	if u.loaded {
		return 2 * u.weight
	}
	return u.weight
}

// place finds empty registers for values, at best those in which their sources are. What does not fit gets None.
func (a *allocator) place(values, sources []Reg, before *holding) []Reg {
	places := make([]Reg, len(values))
	for i, source := range sources {
		if in := a.state[source].in; in != None && before[in] == source && a.holds[in] == None {
			places[i] = in
			a.put(values[i], in)
		}
	}
	for i, r := range values {
		if places[i] == None {
			places[i] = a.free(r, &locks{})
			if places[i] != None {
				a.put(r, places[i])
			}
		}
	}
	return places
}

func (a *allocator) endLoop(in *Inst) {
	loop := a.leave()
	moves, after := transfers(loop.params, loop.places, loop.sources[1]), loop.holds
	for real, r := range loop.holds {
		switch {
		case r == None || a.live.def[r] == loop.begin || a.holds[real] == r:
		case loop.passing.has(Reg(real)):
			after[real] = None
		default:
			moves = append(moves, transfer{to: Reg(real), value: r})
		}
	}
	a.transfer(moves, &after)
	a.out = append(a.out, Inst{Kind: Branch, Cond: in.Cond, Imm: loop.label})
	a.restore(&after)
	for i, result := range loop.results {
		if loop.places[i] == None {
			a.state[result].slotOf = loop.params[i]
		}
		a.define(result, loop.places[i])
	}
	a.dropDead()
}

func (a *allocator) beginIf(in *Inst) {
	choice := a.enter(in)
	choice.holds, choice.inFirstBranch = a.holds, true
	a.out = append(a.out, Inst{Kind: Branch, Cond: in.Cond ^ 1, Imm: choice.label})
	a.dropDead()
}

// beginElse ends the first branch, which decides where the results go.
func (a *allocator) beginElse() {
	choice := a.open[len(a.open)-1]
	before := a.holds
	a.dropDead()
	choice.places = a.place(choice.results, choice.sources[0], &before)
	after := a.holds
	a.restore(&before)
	a.transfer(transfers(choice.results, choice.places, choice.sources[0]), &after)
	for i, result := range choice.results {
		a.state[result].born = choice.places[i]
	}

	join := a.f.NewLabel()
	a.out = append(a.out, Inst{Kind: Jump, Imm: join}, Inst{Kind: Label, Imm: choice.label})
	a.restore(&choice.holds)
	choice.holds, choice.label, choice.inFirstBranch = after, join, false
	for in, r := range a.holds {
		if r != None && a.live.nextUse(r, a.at) == never {
			a.holds[in] = None
		}
	}
}

// endIf keeps the values that both branches leave in the same register.
func (a *allocator) endIf() {
	choice := a.leave()
	after := choice.holds
	for in, r := range after {
		if r != None && a.holds[in] != r && a.live.def[r] != choice.end {
			after[in] = None
		}
	}
	a.transfer(transfers(choice.results, choice.places, choice.sources[1]), &after)
	a.out = append(a.out, Inst{Kind: Label, Imm: choice.label})
	a.restore(&after)
	for i, result := range choice.results {
		a.define(result, choice.places[i])
	}
	a.dropDead()
}
