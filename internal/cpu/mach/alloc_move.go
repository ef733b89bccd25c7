package mach

// transfer is one of several moves that happen at once.
type transfer struct {
	to    Reg // a real register, or None for the slot of owner
	owner Reg
	value Reg
}

func transfers(owners, places, values []Reg) []transfer {
	moves := make([]transfer, len(owners))
	for i := range moves {
		moves[i] = transfer{places[i], owners[i], values[i]}
	}
	return moves
}

// location is a real register or memory.
type location struct {
	reg Reg
	mem Mem
}

// transfer emits moves in an order in which none overwrites what another has yet to read. It changes no register that
// is in use after them.
func (a *allocator) transfer(moves []transfer, after *holding) {
	type step struct {
		to, from location
		class    Class
	}
	var pending []step
	readers, toMemory := map[location]int{}, false
	for _, m := range moves {
		to, from := location{reg: m.to}, location{reg: a.regOf(m.value)}
		if m.to == None {
			to.mem, toMemory = Mem{Place: slot, Disp: int32(m.owner)}, true
		}
		if from.reg == None {
			from.mem = a.home(m.value)
		}
		if to != from {
			pending = append(pending, step{to, from, a.class(m.value)})
			readers[from]++
		}
	}
	for len(pending) > 0 {
		blocked := pending[:0]
		for _, s := range pending {
			if readers[s.to] > 0 {
				blocked = append(blocked, s)
				continue
			}
			a.copy(s.to, s.from, s.class, after)
			readers[s.from]--
		}
		if len(blocked) == len(pending) { // only cycles are left: break one
			s := &blocked[0]
			aside := location{reg: a.idle(s.class, after)}
			if aside.reg == None || readers[aside] > 0 || toMemory { // a move within memory borrows the idle register
				aside = location{mem: a.newSlot(s.class)}
			}
			a.copy(aside, s.from, s.class, after)
			readers[s.from]--
			readers[aside]++
			s.from = aside
		}
		pending = blocked
	}
}

func (a *allocator) newSlot(class Class) Mem { return Mem{Place: slot, Disp: int32(a.f.newReg(class))} }

// idle returns a register that holds nothing now or after, or None.
func (a *allocator) idle(class Class, after *holding) Reg {
	for _, in := range a.order[class] {
		if a.holds[in] == None && after[in] == None {
			return in
		}
	}
	return None
}

func (a *allocator) copy(to, from location, class Class, after *holding) {
	switch {
	case to.reg != None && from.reg != None:
		a.move(to.reg, from.reg)
	case to.reg != None:
		a.load(to.reg, from.mem)
	case from.reg != None:
		a.out = append(a.out, Inst{Kind: Spill, Mem: to.mem}.With(from.reg))
	default:
		via := location{reg: a.idle(class, after)}
		if via.reg == None {
			saved := location{mem: a.newSlot(class)}
			via.reg = a.order[class][0]
			a.copy(saved, via, class, after)
			defer a.copy(via, saved, class, after)
		}
		a.copy(via, from, class, after)
		a.copy(to, via, class, after)
	}
}
